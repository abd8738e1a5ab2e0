package hetznersim_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	sim "robotlb/internal/testing/hetznersim"
)

func TestQueuedActionsRunInTurn(t *testing.T) {
	p := newProject(t, sim.Switches{ActionDuration: time.Second, Busy: sim.BusyQueues, EffectAtEnd: true})
	lb := p.seed(sim.Balancer{})
	first, second := got(p.add(lb, robotIP)), got(p.add(lb, vSwitchIP))
	equal(t, "twin of a queued target", codeOf(p.add(lb, vSwitchIP)), "target_already_defined")
	p.clock.Step(time.Second)
	equal(t, "after a second", words(p.poll(first), p.poll(second), p.state(lb).TargetIPs()), "success running [203.0.113.1]")

	path := fmt.Sprintf("/load_balancers/%d/actions?status=running", lb.ID)
	p.raw(http.MethodGet, path, "").expect(t, 200, fmt.Sprintf(`{"actions":[{"id":%d,`, second.ID))
	p.raw(http.MethodGet, "/load_balancers/actions", "").expect(t, 200, `"total_entries":2`)

	p.clock.Step(time.Hour)
	p.ResetRequests()
	equal(t, "wait", errorCode(p.api.Action.WaitFor(p.ctx, first, second)), "ok")
	equal(t, "polls", p.Counts(), map[sim.Op]int{sim.OpListActions: 1})
	ended := got(p.api.Action.GetByID(p.ctx, second.ID))
	equal(t, "time taken", ended.Finished.Sub(ended.Started), 2*time.Second)
}

func TestUnknownActions(t *testing.T) {
	p := newProject(t, sim.Switches{})
	p.raw(http.MethodGet, "/actions", "").expect(t, 410, "deprecated_api_endpoint")
	p.raw(http.MethodGet, "/actions?id=1", "").expect(t, 200, `{"actions":[]}`)
	p.raw(http.MethodGet, "/actions/1", "").expect(t, 404, "404 page not found")
	equal(t, "action on no balancer", codeOf(p.add(&hcloud.LoadBalancer{ID: 1}, robotIP)), "not_found")
}

func TestActionFailsWhenItsBalancerGoes(t *testing.T) {
	p := newProject(t, sim.Switches{ActionDuration: time.Second, EffectAtEnd: true})
	lb := p.seed(sim.Balancer{})
	action := got(p.add(lb, robotIP))
	equal(t, "delete while busy", codeOf(p.lbs.DeleteWithResult(p.ctx, lb)), "locked")
	equal(t, "delete in the console", p.DeleteBalancer(lb.ID), nil)
	p.clock.Step(time.Second)
	equal(t, "action", p.poll(action), "not_found")
}

func TestActionFaults(t *testing.T) {
	for kind, want := range map[sim.FaultKind]string{
		sim.FailAction:            "running action_failed 0 ok action_failed 1",
		sim.StickAction:           "running running 0 locked success 1",
		sim.StickActionWithEffect: "running running 1 locked success 1",
	} {
		p := newProject(t, sim.Switches{})
		lb := p.seed(sim.Balancer{})
		p.Inject(sim.Fault{Kind: kind, Times: 1})
		equal(t, "a refused request does not use up the fault", codeOf(p.add(lb, "203.0.113.2")), "ip_not_owned")
		action := got(p.add(lb, robotIP))
		p.clock.Step(time.Hour)
		before := words(action.Status, p.poll(action), len(p.state(lb).Targets), codeOf(p.add(lb, vSwitchIP)))
		p.ClearFaults()
		equal(t, "course of the action", words(before, p.poll(action), len(p.state(lb).Targets)), want)
		equal(t, "still running", p.RunningActions(), 0)
	}
}
