package e2e

import (
	"fmt"
	"slices"
	"time"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const (
	// belowHalf stays below half of the budget while that recovers for a quarter of an hour.
	belowHalf = 900
	// slowedPerMinute is what all who are slowed may spend between them.
	slowedPerMinute = 30
	quietDelay      = 2 * time.Second
)

// startWithThreeNodes gives a Pod somewhere to move that is neither its last node nor the one before.
func (w *world) startWithThreeNodes() {
	w.t.Helper()
	w.addNode(3)
	w.start()
}

// createLocal adds a Service under externalTrafficPolicy: Local, with its Pods on the nodes. Its targets follow them.
func (w *world) createLocal(namespace, name string, nodes ...int) *service {
	w.t.Helper()
	var s *service
	w.together(func() {
		s = w.create(name, fixtures.Local, notGraceful, fixtures.Namespace(namespace))
		s.runsOn(nodes...)
	})
	return s
}

// createLocals adds Services whose only Pod is on node 1, each in the namespace that is returned for it.
func (w *world) createLocals(count int, namespace func() string) []*service {
	w.t.Helper()
	var all []*service
	for _, n := range upTo(count) {
		all = append(all, w.createLocal(namespace(), fmt.Sprint("local-", n), 1))
	}
	return all
}

func (w *world) ownNamespace() string { return w.namespace }

// repeat makes an edit at every interval, whatever the operator is doing, and returns all requests of that time.
func (w *world) repeat(interval, d time.Duration, edit func(n int)) []hetznersim.Request {
	w.t.Helper()
	return w.requests(func() {
		for n := range int(d / interval) {
			w.instantly(func() { edit(n) })
			w.advance(interval)
		}
	})
}

// movePods returns an edit that moves each Service's only Pod on to the next of three nodes.
func movePods(services ...*service) func(int) {
	moves := 0
	return func(int) {
		moves++
		for _, s := range services {
			s.runsOn(1 + moves%3)
		}
	}
}

// wantSlowed checks every 60 s of the requests, and that the spenders were not simply stopped.
func (w *world) wantSlowed(requests []hetznersim.Request) {
	w.t.Helper()
	most, first := 0, 0
	for last, request := range requests {
		for request.Time.Sub(requests[first].Time) >= time.Minute {
			first++
		}
		most = max(most, last-first+1)
	}
	atMost(w.t, "requests in the worst 60 s", most, slowedPerMinute)
	if len(matching(requests, hetznersim.Writes)) == 0 {
		w.t.Error("the spenders got no write at all")
	}
}

// wantSentWithin makes an edit, and checks that Hetzner accepts a write to the Service's balancer in time.
func (s *service) wantSentWithin(limit time.Duration, edit func()) {
	s.t.Helper()
	accepted := s.w.requests(func() {
		s.w.instantly(edit)
		s.w.advance(limit)
	}, hetznersim.Writes, hetznersim.OnBalancer(s.balancer().ID))
	if !slices.ContainsFunc(accepted, func(r hetznersim.Request) bool { return r.Code == "" }) {
		s.t.Errorf("no change of %s went out within %s; condition: %+v", s.key.Name, limit, s.condition())
	}
}

// emptyBudget lets the operator see an answer that shows no request left.
func (w *world) emptyBudget(reader *service) {
	w.t.Helper()
	w.sim.SetRemaining(1)
	w.instantly(reader.force)
	equal(w.t, "budget gauge", w.series("robotlb_hetzner_budget_remaining"), []float64{0})
}

func matching(requests []hetznersim.Request, match hetznersim.Match) []hetznersim.Request {
	return slices.DeleteFunc(slices.Clone(requests), func(r hetznersim.Request) bool { return !match(r) })
}

// repairDelay moves the Service's only Pod, and returns how long its new node takes to become a target.
func (s *service) repairDelay(node int) time.Duration {
	s.t.Helper()
	return s.w.timeUntil(func() { s.runsOn(node) }, func() bool { return slices.Contains(s.balancer().TargetIPs(), public(node)[0]) })
}

// timeUntil makes an edit, and returns how long it takes to have its effect. It gives up after a quarter of an hour.
func (w *world) timeUntil(edit func(), done func() bool) time.Duration {
	w.t.Helper()
	began := w.now()
	w.instantly(edit)
	for !done() && w.now().Sub(began) < 15*time.Minute {
		w.advance(time.Second)
	}
	return w.now().Sub(began)
}
