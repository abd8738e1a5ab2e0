package e2e

import (
	"slices"
	"testing"
	"time"
)

// repairDelay moves the Service's only Pod, and returns how long its new node takes to become a target.
func (s *service) repairDelay(node int) time.Duration {
	s.t.Helper()
	began := s.w.now()
	s.w.instantly(func() { s.runsOn(node) })
	for !slices.Contains(s.balancer().TargetIPs(), public(node)[0]) && s.w.now().Sub(began) < 15*time.Minute {
		s.w.advance(time.Second)
	}
	return s.w.now().Sub(began)
}

// Each of the other Services has one of its two Pods moved, once, and never lacks a live target.
func TestOutageGoesAheadOfItsNamespacesBacklog(t *testing.T) {
	for name, remaining := range map[string]int{"below half": belowHalf, "empty": 0} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sim.SetQuota(50)
			w.startWithThreeNodes()
			down, others := w.createLocal(w.namespace, "web-sole-pod", 1), w.createLocals(30, w.ownNamespace)
			w.together(func() {
				for _, s := range others {
					s.runsOn(1, 2)
				}
			})
			w.wait(25 * time.Minute)

			w.sim.SetRemaining(remaining)
			for _, s := range others {
				w.instantly(func() { s.runsOn(1, 3) })
				w.advance(2 * time.Second)
			}
			w.advance(time.Minute)
			delay := down.repairDelay(2)
			t.Logf("%d requests are left", w.sim.Remaining())
			atMost(t, "time to the repair", delay, repairTime)
		})
	}
}
