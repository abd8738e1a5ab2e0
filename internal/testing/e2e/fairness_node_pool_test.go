package e2e

import (
	"slices"
	"testing"
	"time"
)

// Eight nodes join and one leaves. Later another goes, and with it the only target of three Services.
func TestOutageThatANodeCausesGoesAheadOfAdditions(t *testing.T) {
	w := newWorld(t)
	w.sim.SetQuota(50)
	w.startWithThreeNodes()
	w.createMany(30)
	down := w.createLocals(3, w.addNamespace)
	w.wait(25 * time.Minute)

	w.sim.SetRemaining(belowHalf)
	for n := 4; n <= 11; n++ {
		w.instantly(func() { w.addNode(n) })
		w.advance(10 * time.Second)
	}
	w.instantly(func() { w.deleteNode(3) })
	w.advance(2 * time.Minute)

	began := w.now()
	w.instantly(func() {
		w.deleteNode(1)
		for _, s := range down {
			s.runsOn(2)
		}
	})
	isDown := func(s *service) bool { return !slices.Contains(s.balancer().TargetIPs(), public(2)[0]) }
	for slices.ContainsFunc(down, isDown) && w.now().Sub(began) < 15*time.Minute {
		w.advance(time.Second)
	}
	t.Logf("%d requests are left", w.sim.Remaining())
	atMost(t, "time to the last repair", w.now().Sub(began), repairTime)
}
