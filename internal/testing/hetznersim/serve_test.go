package hetznersim_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	sim "robotlb/internal/testing/hetznersim"
)

func TestBudget(t *testing.T) {
	p := newProject(t, sim.Switches{})
	look := func() string {
		_, resp, err := p.api.Location.GetByID(p.ctx, 1)
		limit := resp.Meta.Ratelimit
		return words(errorCode(err), limit.Limit, limit.Remaining, limit.Reset.Sub(p.clock.Now()))
	}
	equal(t, "first request", look(), "ok 3600 3599 1s")
	p.Spend(3598)
	equal(t, "last request", look(), "ok 3600 0 1h0m0s")
	equal(t, "one too many", look(), "rate_limit_exceeded 3600 0 1h0m0s")
	p.clock.Step(10 * time.Second)
	equal(t, "ten seconds on", look(), "ok 3600 9 59m51s")
	p.clock.Step(2 * time.Hour)
	equal(t, "when full", p.Remaining(), 3600)
}

func TestTokens(t *testing.T) {
	p := newProject(t, sim.Switches{})
	lb := p.seed(sim.Balancer{})
	try := func(token string) string {
		lbs := &p.client(token).LoadBalancer
		return words(codeOf(lbs.GetByID(p.ctx, lb.ID)), codeOf(lbs.Update(p.ctx, lb, hcloud.LoadBalancerUpdateOpts{Name: token})))
	}
	p.AddReadOnlyToken("reader")
	equal(t, "read-only", try("reader"), "ok forbidden")
	p.RotateToken("new")
	equal(t, "new", try("new"), "ok ok")
	equal(t, "old", try(sim.DefaultToken), "unauthorized unauthorized")
	equal(t, "budget header on a 401", p.raw(http.MethodGet, "/locations", "").header.Get("RateLimit-Limit"), "")
	equal(t, "budget", p.Remaining(), 3596)
}

func TestRequestFaults(t *testing.T) {
	for _, tc := range []struct {
		fault           sim.Fault
		failure         string
		status, targets int
	}{
		{sim.Fault{Kind: sim.FailRequest, Code: sim.CodeMaintenance}, "maintenance", 403, 0},
		{sim.Fault{Kind: sim.BadGateway}, "status code 502", 502, 0},
		{sim.Fault{Kind: sim.DropRequest}, "connection reset", 0, 0},
		{sim.Fault{Kind: sim.Hang}, "deadline exceeded", 0, 0},
		{sim.Fault{Kind: sim.LoseAnswer}, "timeout", 504, 1},
		{sim.Fault{Kind: sim.DropAnswer}, "connection reset", 0, 1},
		{sim.Fault{Kind: sim.HangAnswer}, "deadline exceeded", 0, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := newProject(t, sim.Switches{})
			lb := p.seed(sim.Balancer{})
			tc.fault.Match, tc.fault.Times = sim.All(sim.Ops(sim.OpAddTarget), sim.OnBalancer(lb.ID)), 1
			p.Inject(tc.fault)
			p.read(lb)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			p.ctx = ctx
			if failure := codeOf(p.add(lb, robotIP)); !strings.Contains(failure, tc.failure) {
				t.Errorf("failure is %q, want %q", failure, tc.failure)
			}
			p.ctx = t.Context()
			equal(t, tc.failure, []int{p.Requests(sim.Writes)[0].Status, len(p.state(lb).Targets)}, []int{tc.status, tc.targets})
			equal(t, "next request", codeOf(p.add(lb, vSwitchIP)), "ok")
		})
	}
}

func TestDelayedRequestIsCarriedOutWhenItIsDue(t *testing.T) {
	p := newProject(t, sim.Switches{})
	lb := p.seed(sim.Balancer{})
	p.Inject(sim.Fault{Kind: sim.DelayRequest, Delay: 25 * time.Second, Match: sim.Writes})
	equal(t, "answer", codeOf(p.add(lb, robotIP)), "timeout")
	p.ClearFaults()
	p.clock.Step(24 * time.Second)
	equal(t, "targets before it is due", len(p.read(lb).Targets), 0)
	p.clock.Step(time.Second)
	equal(t, "targets when it is due", len(p.read(lb).Targets), 1)
}

func TestOmittedBalancerIsStillFoundByID(t *testing.T) {
	p := newProject(t, sim.Switches{})
	lb := p.seed(sim.Balancer{})
	p.Inject(sim.Fault{Kind: sim.OmitBalancers, Match: sim.Ops(sim.OpListBalancers), Times: 1})
	equal(t, "wrong list", len(must(p.api.LoadBalancer.All(p.ctx))), 0)
	equal(t, "found by ID", p.read(lb) != nil, true)
	equal(t, "next list", len(must(p.api.LoadBalancer.All(p.ctx))), 1)
}

func TestHookMayCallBackAndAbort(t *testing.T) {
	p := newProject(t, sim.Switches{})
	lb := p.seed(sim.Balancer{})
	errCrash := errors.New("crash")
	p.BeforeRequest(func(r sim.Request) error {
		if r.Write {
			return errCrash
		}
		return p.DeleteBalancer(r.BalancerID)
	})
	_, _, err := p.add(lb, robotIP)
	equal(t, "aborted", errors.Is(err, errCrash), true)
	equal(t, "found after the hook", p.read(lb) != nil, false)
	equal(t, "log", fmt.Sprint(p.Requests()), fmt.Sprintf("[GET /v1/load_balancers/%d -> 404 not_found]", lb.ID))
}

func TestLatencyOverlaps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &project{Sim: sim.New(sim.Options{Latency: time.Second}), t: t, ctx: t.Context()}
		start := time.Now()
		var clients sync.WaitGroup
		for range 5 {
			clients.Go(func() { p.raw(http.MethodGet, "/locations", "") })
		}
		clients.Wait()
		equal(t, "time for five requests", time.Since(start), time.Second)
	})
}

func TestConcurrentClientsOverASocket(t *testing.T) {
	p := newProject(t, sim.Switches{})
	server := httptest.NewServer(p.Sim)
	defer server.Close()
	p.lbs = &hcloud.NewClient(hcloud.WithEndpoint(server.URL+"/v1"), hcloud.WithHTTPClient(server.Client()), hcloud.WithToken(sim.DefaultToken)).LoadBalancer
	lb := p.seed(sim.Balancer{})
	sizes := make(chan int, 20)
	p.Observe(func(c sim.Change) { sizes <- len(c.After.Targets) })
	var clients sync.WaitGroup
	for i := range cap(sizes) {
		clients.Go(func() { got(p.add(lb, fmt.Sprint("10.1.1.", i))) })
	}
	clients.Wait()
	equal(t, "changes seen", len(sizes), cap(sizes))
	for want := range len(sizes) {
		equal(t, "order of the changes", <-sizes, want+1)
	}

	p.Inject(sim.Fault{Kind: sim.DropAnswer})
	_, _, err := p.add(lb, robotIP)
	equal(t, "failed, with the target added", words(err != nil, len(p.state(lb).Targets)), "true 21")
}

func BenchmarkListFullProject(b *testing.B) {
	p := &project{Sim: sim.New(sim.Options{}), ctx: b.Context()}
	full := sim.Balancer{Services: listeners(80, 443)}
	for i := range 25 {
		full.Targets = append(full.Targets, sim.IPTarget(fmt.Sprint("203.0.113.", i)))
	}
	for i := range 200 {
		full.Name = fmt.Sprint(i)
		must(p.AddBalancer(full))
	}
	for b.Loop() {
		p.SetRemaining(1)
		p.raw(http.MethodGet, "/load_balancers?per_page=50", "")
	}
}
