package e2e

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/fixtures"
)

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
	atMost(t, "time to the last repair", w.now().Sub(began), repairTime)
}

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
	w.instantly(func() {
		w.create("db", fixtures.Type(corev1.ServiceTypeNodePort), fixtures.Ports(5432), fixtures.NodePorts(http))
	})
	for w.sim.Count(onDeleteListener) == 0 && w.now().Sub(began) < 15*time.Minute {
		w.advance(time.Second)
	}
	atMost(t, "time for which the Service was exposed", w.now().Sub(began), repairTime)
	w.settle()
	w.wantOpenPorts(orphan, 443)
}
