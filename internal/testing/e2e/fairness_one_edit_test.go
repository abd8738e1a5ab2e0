package e2e

import (
	"testing"
	"time"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
)

func TestOneEditThatMakesABalancerPrivateIsNotSlowed(t *testing.T) {
	for name, remaining := range map[string]int{"above half": 3000, "below half": belowHalf} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.growTo(12)
			w.start()
			db := w.create("db")
			w.wait(25 * time.Minute)

			w.sim.SetRemaining(remaining)
			began := w.now()
			w.instantly(func() { db.edit(fixtures.Annotations("lb-network", network, "lb-public-interface", "false")) })
			for !db.balancer().PrivateOnly && w.now().Sub(began) < 15*time.Minute {
				w.advance(time.Second)
			}
			atMost(t, "time for which the balancer stayed public", w.now().Sub(began), time.Minute)
			db.wantNoEvent(notice.Throttled)
		})
	}
}
