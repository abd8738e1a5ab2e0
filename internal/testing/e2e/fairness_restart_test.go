package e2e

import (
	"testing"
	"time"

	"robotlb/internal/notice"
)

func TestOneNodeChangeThatPredatesARestartIsNotSlowed(t *testing.T) {
	w := start(t)
	w.sim.SetQuota(100)
	services := w.createMany(80)
	w.stop()
	w.addNode(3)
	w.sim.SetRemaining(belowHalf)
	w.start()
	w.wait(10 * time.Second)

	throttled := 0
	for _, s := range services {
		throttled += min(s.times(notice.Throttled), 1)
	}
	equal(t, "throttled Services", throttled, 0)
	equal(t, "targets added", w.sim.Count(onAddTarget), len(services))
}
