package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/fixtures"
)

// Until the listener is closed, the orphan's public address leads to the Service.
func TestOrphansListenerIsClosedAheadOfItsNamespacesBacklog(t *testing.T) {
	w := newWorld(t)
	w.sim.SetQuota(50)
	w.startWithThreeNodes()
	others := w.createLocals(30, w.ownNamespace)
	w.together(func() {
		for _, s := range others {
			s.runsOn(1, 2)
		}
	})
	orphan, http, _ := w.orphan()
	w.wait(25 * time.Minute)

	w.sim.SetRemaining(belowHalf)
	for _, s := range others {
		w.instantly(func() { s.runsOn(1, 3) })
		w.advance(2 * time.Second)
	}
	w.advance(time.Minute)
	began := w.now()
	var db *service
	w.instantly(func() {
		db = w.create("db", fixtures.Type(corev1.ServiceTypeNodePort), fixtures.Ports(5432), fixtures.NodePorts(http))
	})
	for w.sim.Count(onDeleteListener) == 0 && w.now().Sub(began) < 15*time.Minute {
		w.advance(time.Second)
	}
	t.Logf("events meanwhile: %v", db.events())
	atMost(t, "time for which the Service was exposed", w.now().Sub(began), repairTime)
	w.settle()
	w.wantOpenPorts(orphan, 443)
}
