package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func TestNodeIsAddedOnceItIsReadyAndThenFlapsForFree(t *testing.T) {
	w := startWithChecks(t, 2)
	w.addNode(3, fixtures.NotReady)
	web, ingress := w.create("web"), w.createRunning("ingress", []int{1, 3, 4}, notGraceful)
	w.wantNoWrites(func() {
		w.addNode(4, fixtures.Condition(corev1.NodeReady, corev1.ConditionUnknown))
		w.restart()
	})
	web.wantServed(public(1, 2))
	ingress.wantServed(public(1))

	w.instantly(func() { w.editNode(3, fixtures.Ready) })
	web.wantTargets(public(1, 2, 3))
	ingress.wantTargets(public(1, 3))

	w.wait(time.Minute)
	w.wantNoRequests(func() {
		for range 3 {
			w.editNode(3, fixtures.NotReady)
			w.wait(20 * time.Second)
			w.editNode(3, fixtures.Ready)
			w.wait(20 * time.Second)
		}
	})
	web.wantServed(public(1, 2, 3))
	web.wantNoWarnings()
}

func TestBalancerWhoseNodesAreNotReadySaysSo(t *testing.T) {
	w := startWithChecks(t, 2)
	w.editNode(1, fixtures.NotReady)
	w.editNode(2, fixtures.NotReady)
	web := w.create("web")
	web.wantTargets(nil)
	web.wantCondition(notice.NoTargets, "Ready", nodeName(1))

	w.editNode(2, fixtures.Ready)
	web.wantServed(public(2))
}

func TestNodeThatBeginsToServeCutsABackoffShortAndAFlapDoesNot(t *testing.T) {
	w := startWithChecks(t, 2)
	web := w.createRunning("web", []int{1})
	w.addNode(3, fixtures.NotReady)
	w.addNode(4)
	w.answerWith(hetznersim.CodeInvalidInput, hetznersim.Ops(hetznersim.OpChangeAlgorithm))
	web.edit(fixtures.Annotations("lb-algorithm", "round-robin"))
	w.advance(160 * time.Second)
	web.wantFailure(notice.HetznerRefused)

	w.wantNoRequests(func() {
		w.editNode(1, fixtures.NotReady)
		w.editNode(1, fixtures.Ready)
		web.rollTo(1, 2)
		web.runsOn(2, 3)
	})

	w.instantly(func() { w.editNode(3, fixtures.Ready) })
	web.wantTargets(public(1, 2, 3))
	w.advance(160 * time.Second)

	w.instantly(func() { web.runsOn(2, 3, 4) })
	web.wantTargets(public(1, 2, 3, 4))
}

func TestOutOfServiceNodeGoes(t *testing.T) {
	w := startWithChecks(t, 3)
	services := []*service{w.create("web"), w.createRunning("local", []int{1, 2, 3}, notGraceful), w.createRunning("graceful", []int{1, 2})}
	w.editNode(1, fixtures.NotReady, fixtures.Taint(corev1.TaintNodeOutOfService))
	wantAllServed(services, public(2, 3))

	w.editNode(1, fixtures.Ready, func(node *corev1.Node) { node.Spec.Taints = nil })
	wantAllServed(services, public(1, 2, 3))
}

func TestLocalNodeThatLostItsPodGoesBeforeTheNewOneIsHealthy(t *testing.T) {
	w := startWithChecks(t, 2)
	web := w.createRunning("web", []int{1}, notGraceful)
	web.runsOn(2)
	web.wantServed(public(2))
	w.wait(resync)
	web.wantNoWarnings()
}
