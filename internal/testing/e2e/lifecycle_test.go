package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/controller"
	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func TestServiceGetsABalancerAndLosesItWhenDeleted(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Ports(80, 443))
	web.wantServed(public(1, 2))
	web.wantListeners(80, 443)
	equal(t, "finalizers", web.get().Finalizers, []string{finalizer})
	web.wantNoWarnings()

	web.delete()
	web.wantGone()
	w.wantBalancers(0)
	equal(t, "what is remembered", w.op.Reconciler.Entries(), controller.Entries{})
}

func TestNetworkByNameOrIDMakesInternalIPsTheTargets(t *testing.T) {
	w := start(t)
	for i, reference := range []string{network, fmt.Sprint(w.networkID)} {
		web := w.create(fmt.Sprint("web-", i), fixtures.Annotations("lb-network", reference))
		web.wantServed(private(1, 2))
		equal(t, "network", web.balancer().Network, w.networkID)
	}
}

func TestOnlyLoadBalancersOfNoClassOrOursAreServed(t *testing.T) {
	w := start(t)
	w.create("classless").wantReady()
	w.create("ours", fixtures.Class("robotlb")).wantReady()
	w.wantNoRequests(func() {
		w.create("metallb", fixtures.Class("metallb.io/metallb")).wantIgnored()
		w.create("internal", fixtures.Type(corev1.ServiceTypeClusterIP)).wantIgnored()
		w.create("node-port", fixtures.Type(corev1.ServiceTypeNodePort)).wantIgnored()
	})
}

func TestClassSettingsChooseTheServices(t *testing.T) {
	w := start(t, "ROBOTLB_LOAD_BALANCER_CLASS=example.com/edge", "ROBOTLB_REQUIRE_CLASS=true")
	w.create("ours", fixtures.Class("example.com/edge")).wantReady()
	w.create("classless").wantIgnored()
	w.create("default-class", fixtures.Class("robotlb")).wantIgnored()
	w.wantBalancers(1)
}

func (s *service) wantIgnored() {
	s.t.Helper()
	s.wantReleased()
	equal(s.t, "events of "+s.key.Name, s.events(), nil)
}

func (s *service) wantReleased() {
	s.t.Helper()
	object := s.get()
	equal(s.t, "finalizers of "+s.key.Name, object.Finalizers, nil)
	equal(s.t, "status of "+s.key.Name, object.Status, corev1.ServiceStatus{})
}

func TestMistakeInTheClassSettingsCostsNoAddress(t *testing.T) {
	w := start(t)
	web := w.create("web")
	was := web.balancer()

	w.restart("ROBOTLB_REQUIRE_CLASS=true")
	w.wantUntouched(was)
	web.wantCondition(notice.NoLongerServed, "ROBOTLB_REQUIRE_CLASS")
	web.wantIngress(web.address())

	w.restart("ROBOTLB_REQUIRE_CLASS=false")
	web.wantReady()
}

func TestPortEditsAreAppliedInPlace(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Ports(80, 443))
	was := web.balancer()

	web.edit(fixtures.Ports(443, 8080))
	web.wantListeners(443, 8080)

	// Another name is how a port gets another nodePort.
	old := web.nodePort(443)
	web.edit(fixtures.Ports(), fixtures.AddPort("tls", 443, corev1.ProtocolTCP))
	if web.nodePort(443) == old {
		t.Fatal("the nodePort has not changed")
	}
	web.wantListeners(443)
	equal(t, "checked port", web.listener(443).HealthCheck.Port, web.nodePort(443))
	web.wantSameBalancer(was)
}

func TestFinalizerIsOnBeforeTheCreateAndOffAfterTheDelete(t *testing.T) {
	w := start(t)
	held := make(chan bool, 10)
	w.sim.BeforeRequest(func(request hetznersim.Request) error {
		if request.Write {
			var live corev1.Service
			err := w.kube.Get(w.ctx, client.ObjectKey{Namespace: w.namespace, Name: "web"}, &live)
			held <- err == nil && slices.Contains(live.Finalizers, finalizer)
		}
		return nil
	})
	web := w.create("web")
	w.instantly(web.delete)
	equal(t, "the Service exists while the delete action runs", web.exists(), true)
	w.settle()
	web.wantGone()

	equal(t, "writes", len(held), 2)
	for range len(held) {
		equal(t, "the finalizer was on at a write", <-held, true)
	}
}

func TestChangeOfTypeDeletesTheBalancer(t *testing.T) {
	w := start(t)
	web := w.create("web")
	web.edit(fixtures.Type(corev1.ServiceTypeNodePort))
	web.wantReleased()
	w.wantBalancers(0)
	equal(t, "what is remembered", w.op.Reconciler.Entries(), controller.Entries{})

	web.edit(fixtures.Type(corev1.ServiceTypeLoadBalancer))
	web.wantServed(public(1, 2))
}

func TestChangesWhileTheOperatorIsDownLeaveNoBalancer(t *testing.T) {
	w := start(t)
	retyped, reclassed, deleted := w.create("retyped"), w.create("reclassed"), w.create("deleted")

	w.stop()
	retyped.edit(fixtures.Type(corev1.ServiceTypeClusterIP))
	// Kubernetes lets the class change only by way of another type.
	reclassed.edit(fixtures.Type(corev1.ServiceTypeNodePort))
	reclassed.edit(fixtures.Type(corev1.ServiceTypeLoadBalancer), fixtures.Class("metallb.io/metallb"))
	deleted.delete()
	w.start()

	w.wantBalancers(0)
	retyped.wantReleased()
	reclassed.wantReleased()
	deleted.wantGone()
}

func TestCleanUpNeedsNoValidConfiguration(t *testing.T) {
	w := start(t)
	garbled, lost, gone := w.create("garbled"), w.create("lost", fixtures.Annotations("lb-network", network)), w.create("gone")
	garbled.edit(fixtures.Annotations("lb-retries", "many", "node-selector", "(("))
	w.must(w.sim.DeleteNetwork(w.networkID))
	w.must(w.sim.DeleteBalancer(gone.balancer().ID))

	for _, s := range []*service{garbled, lost, gone} {
		s.delete()
		s.wantGone()
	}
	w.wantBalancers(0)
}

func TestCleanUpWorksInANamespaceThatTakesNoMoreEvents(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.must(w.kube.Delete(w.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.namespace}}))
	web.delete()
	web.wantGone()
	w.wantBalancers(0)
}

func TestOtherFinalizersStay(t *testing.T) {
	const other = "example.com/keep"
	w := start(t)
	web := w.create("web", fixtures.Finalizers(other))
	equal(t, "finalizers", web.get().Finalizers, []string{other, finalizer})

	web.delete()
	w.wantBalancers(0)
	equal(t, "finalizers", web.get().Finalizers, []string{other})
	equal(t, "status", web.get().Status, corev1.ServiceStatus{})
}

func TestServiceDeletedDuringItsCreateLeavesNothing(t *testing.T) {
	w := start(t)
	var web *service
	w.instantly(func() { web = w.create("web") })
	web.delete()
	web.wantGone()
	w.wantBalancers(0)
}

func TestWholeLifeUnderEveryReadingOfTheAPI(t *testing.T) {
	t.Parallel()
	// Longer than the first poll, so that actions are seen running.
	for _, variant := range hetznersim.Variants(2 * time.Second) {
		t.Run(variant.Name, func(t *testing.T) {
			w := newWorld(t)
			w.sim.SetSwitches(variant.Switches)
			w.start(onNetwork)
			web := w.create("web", fixtures.Ports(80, 443))
			web.wantServed(private(1, 2))
			was := web.balancer()

			w.refuseTarget(private(4), hetznersim.CodeIPNotInVSwitchSubnet)
			w.together(func() {
				w.deleteNode(1)
				w.addNode(3)
				w.addNode(4)
				web.edit(fixtures.Ports(443, 8443), fixtures.Annotations("balancer-type", "lb21", "lb-check-interval", "5"))
			})
			web.wantTargets(private(2, 3))
			web.wantListeners(443, 8443)
			web.wantCondition(notice.TargetRefused, nodeName(4))
			w.deleteNode(4)

			web.edit(fixtures.Annotations("lb-private-ip", "10.0.0.77"))
			w.wait(time.Minute)
			web.wantServed(private(2, 3))
			equal(t, "private address", web.balancer().PrivateIP.String(), "10.0.0.77")
			web.edit(fixtures.WithoutAnnotations("lb-private-ip"), fixtures.Annotations("lb-network", "none"))
			w.awaitNewTargets()
			web.wantServed(public(2, 3))

			w.wantNoWrites(func() { w.wait(resync) })
			web.wantSameBalancer(was)
			web.delete()
			web.wantGone()
			web.wantNoEvent(notice.SyncLoadBalancerFailed)
			w.wantBalancers(0)
		})
	}
}
