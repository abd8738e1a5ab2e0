package e2e

import (
	"testing"
	"time"

	"robotlb/internal/testing/fixtures"
)

// No request can give a Service without Pods a live target, so its edits repair no outage.
func TestOutageGoesAheadOfEditsToServicesWithoutPods(t *testing.T) {
	w := start(t)
	w.sim.SetQuota(50)
	idle, down := w.createLocals(20, w.addNamespace), w.createLocal(w.namespace, "web-sole-pod", 1)
	w.together(func() {
		for _, s := range idle {
			s.runsOn()
		}
	})
	w.wait(25 * time.Minute)

	w.emptyBudget(w.create("reader"))
	w.instantly(func() {
		for _, s := range idle {
			s.edit(fixtures.Annotations("lb-algorithm", "round-robin"))
		}
	})
	w.advance(time.Second)
	atMost(t, "time to the repair", down.repairDelay(2), repairTime)
}
