package e2e

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/fixtures"
)

// prepareBacklog adds 30 Services with two Pods each to the world's namespace. The function that it returns sets
// the budget, and moves one Pod of each, once. None of them ever lacks a live target.
func (w *world) prepareBacklog() (build func(remaining int)) {
	w.t.Helper()
	services := w.createLocals(30, w.ownNamespace)
	w.together(func() {
		for _, s := range services {
			s.runsOn(1, 2)
		}
	})
	return func(remaining int) {
		w.wait(25 * time.Minute)
		w.sim.SetRemaining(remaining)
		for _, s := range services {
			w.instantly(func() { s.runsOn(1, 3) })
			w.advance(2 * time.Second)
		}
		w.advance(time.Minute)
	}
}

func TestOutageGoesAheadOfItsNamespacesBacklog(t *testing.T) {
	t.Parallel()
	for name, remaining := range map[string]int{"below half": belowHalf, "empty": 0} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sim.SetQuota(50)
			w.startWithThreeNodes()
			down, buildBacklog := w.createLocal(w.namespace, "web-sole-pod", 1), w.prepareBacklog()
			buildBacklog(remaining)
			atMost(t, "time to the repair", down.repairDelay(2), repairTime)
		})
	}
}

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

	isDown := func(s *service) bool { return !slices.Contains(s.balancer().TargetIPs(), public(2)[0]) }
	delay := w.timeUntil(func() {
		w.deleteNode(1)
		for _, s := range down {
			s.runsOn(2)
		}
	}, func() bool { return !slices.ContainsFunc(down, isDown) })
	atMost(t, "time to the last repair", delay, repairTime)
}

// Until the listener is closed, the orphan's public address leads to the Service.
func TestOrphansListenerIsClosedAheadOfItsNamespacesBacklog(t *testing.T) {
	w := newWorld(t)
	w.sim.SetQuota(50)
	w.startWithThreeNodes()
	buildBacklog := w.prepareBacklog()
	orphan, http, _ := w.orphan()
	buildBacklog(belowHalf)
	delay := w.timeUntil(func() {
		w.create("db", fixtures.Type(corev1.ServiceTypeNodePort), fixtures.Ports(5432), fixtures.NodePorts(http))
	}, func() bool { return w.sim.Count(onDeleteListener) > 0 })
	atMost(t, "time for which the Service was exposed", delay, repairTime)
	w.settle()
	w.wantOpenPorts(orphan, 443)
}
