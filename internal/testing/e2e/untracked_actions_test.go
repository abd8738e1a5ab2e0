package e2e

import (
	"strings"
	"testing"
	"time"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// The world fails any test in which a balancer loses its last target.
func TestActionFromBeforeARestartCannotHelpToEmptyABalancer(t *testing.T) {
	t.Parallel()
	takesTargets := hetznersim.Ops(hetznersim.OpRemoveTarget, hetznersim.OpDetachFromNetwork)
	for name, c := range map[string]struct {
		at, stuck, meanwhile []int
		edit                 []fixtures.ServiceOption
		want                 []string
	}{
		"it removes the node that is to stay":       {at: []int{1, 2}, stuck: []int{2}, meanwhile: []int{1}, want: private(1)},
		"it adds a target that detaching would cut": {stuck: []int{1}, edit: []fixtures.ServiceOption{fixtures.Annotations("lb-network", "none")}, want: private(1)},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, onNetwork)
			web := w.create("web", fixtures.Local, notGraceful)
			web.runsOn(c.at...)
			w.sim.SetSwitches(hetznersim.Switches{ActionDuration: actionTime, EffectAtEnd: true})
			w.sim.Inject(hetznersim.Fault{Kind: hetznersim.StickAction, Times: 1})
			w.instantly(func() { web.runsOn(c.stuck...) })
			equal(t, "running actions", w.sim.RunningActions(), 1)
			w.stop()
			web.runsOn(c.meanwhile...)
			web.edit(c.edit...)
			w.advance(time.Minute)

			// The worst moment for it to land is after the read, just before the write.
			w.sim.BeforeRequest(func(request hetznersim.Request) error {
				if takesTargets(request) {
					w.sim.ReleaseActions()
				}
				return nil
			})
			w.restart()
			w.wait(time.Minute)
			w.sim.ReleaseActions()
			w.wait(resync)
			web.wantTargets(c.want)
		})
	}
}

func TestOnlyTheFirstRemovalAfterARestartAsksForRunningActions(t *testing.T) {
	w := start(t)
	web := w.create("web")
	asked := func() int {
		return len(w.requests(func() { w.deleteNode(2) }, func(r hetznersim.Request) bool {
			return r.Op == hetznersim.OpListActions && strings.Contains(r.Path, "/load_balancers/")
		}))
	}
	equal(t, "questions about a balancer that this process made", asked(), 0)

	w.addNode(2)
	w.restart()
	equal(t, "questions after a restart", asked(), 1)
	web.wantServed(public(1))

	w.restart()
	w.addNode(2)
	equal(t, "questions once a target was added", asked(), 0)
}

func TestBusyBalancerIsNotAskedAgainAtOnce(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.sim.Inject(hetznersim.Fault{Kind: hetznersim.StickActionWithEffect, Times: 1})
	w.instantly(func() { web.edit(fixtures.Annotations("lb-algorithm", "round-robin")) })
	w.restart()
	// Writing the condition queues another reconcile, which must not cut the delay short.
	asked := w.requests(func() { w.deleteNode(2) }, hetznersim.Ops(hetznersim.OpListActions))
	equal(t, "questions for running actions", len(asked), 1)
}

func TestActionThatEndsJustBeforeARetryIsReadBeforeTheServiceIsReady(t *testing.T) {
	w := start(t, onNetwork)
	web := w.create("web")
	w.sim.SetSwitches(hetznersim.Switches{ActionDuration: actionTime, EffectAtEnd: true})
	w.sim.Inject(hetznersim.Fault{Kind: hetznersim.StickAction, Times: 1})
	w.instantly(func() { web.edit(saysPrivate) })
	equal(t, "running actions", w.sim.RunningActions(), 1)
	w.stop()
	web.edit(saysPublic, fixtures.Annotations("lb-algorithm", "round-robin"))

	tries := 0
	w.sim.BeforeRequest(func(request hetznersim.Request) error {
		if request.Op == hetznersim.OpChangeAlgorithm {
			if tries++; tries == 2 {
				w.sim.ReleaseActions()
			}
		}
		return nil
	})
	w.restart()
	w.wait(10 * time.Second)
	equal(t, "tries", tries, 2)
	equal(t, "private-only", web.balancer().PrivateOnly, false)
	web.wantReady()
}
