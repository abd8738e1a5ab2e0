package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const clusterLabel = "robotlb/cluster-id"

func TestLabelsNameTheClusterAndTheServiceAndOthersAreKept(t *testing.T) {
	w := start(t)
	var system corev1.Namespace
	w.must(w.kube.Get(w.ctx, client.ObjectKey{Name: "kube-system"}, &system))
	web := w.create("web")
	web.tamper(func(b *hetznersim.Balancer) {
		b.Labels["team"] = "x"
		delete(b.Labels, "robotlb/service-name")
	})
	w.wait(resync)

	labels := web.balancer().Labels
	for key, want := range map[string]string{
		clusterLabel: string(system.UID), "robotlb/service-namespace": w.namespace, "robotlb/service-name": "web", "team": "x",
	} {
		equal(t, key, labels[key], want)
	}
}

func TestLongestNamesFitHetznersRules(t *testing.T) {
	longest := strings.Repeat("a", 63)
	w := start(t, "ROBOTLB_CLUSTER_NAME="+longest)
	web := w.create(longest)
	web.wantServed(public(1, 2))
	equal(t, "length of the name", len(web.balancer().Name), 128)
}

func TestOfTwoBalancersWithOurLabelOneIsServedAndBothGo(t *testing.T) {
	w := start(t)
	web := w.create("web")
	address := web.address()
	duplicate := w.seed(hetznersim.Balancer{Name: "duplicate", Labels: web.balancer().Labels})
	w.wantNoWrites(func() { w.wait(resync) })
	web.wantIngress(address)
	web.wantEvent(notice.DuplicateBalancer, fmt.Sprint("hcloud load-balancer delete ", duplicate.ID))

	web.delete()
	w.wantBalancers(0)
}

func TestSecondServiceThatNamesABalancerNeitherGetsNorDeletesIt(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Annotations("balancer", "edge"))
	was := web.balancer()
	w.wantNoWrites(func() {
		db := w.create("db", fixtures.Ports(1433), fixtures.Annotations("balancer", "edge"))
		db.wantFailure(notice.BalancerConflict, "edge", w.namespace+"/web")
		db.wantIngress()
		db.delete()
		db.wantGone()
	})
	w.wantUntouched(was)
	web.wantServed(public(1, 2))
}

func TestServicesOfOneNameInTwoNamespacesHaveTheirOwnBalancers(t *testing.T) {
	w := start(t)
	first, second := w.create("web"), w.create("web", fixtures.Namespace(w.addNamespace()), fixtures.Ports(443))
	second.wantListeners(443)
	was := first.balancer()
	second.delete()
	w.wantUntouched(was)
	first.wantListeners(80)
}

func TestNamesDoNotDecideWhichBalancerIsTheServices(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Annotations("balancer", "edge"))
	web.tamper(func(b *hetznersim.Balancer) { b.Name = "renamed" })
	was := web.balancer()
	w.wantNoWrites(func() {
		web.edit(fixtures.Annotations("balancer", "front"))
		w.restart()
	})
	web.wantSameBalancer(was)
	web.wantServed(public(1, 2))
}

func TestHandMadeBalancerIsTakenOnlyWhenHandedOver(t *testing.T) {
	w := start(t)
	theirs := w.seed(handMade("terraform"))
	web := w.create("web", fixtures.Annotations("balancer", "terraform"), func(s *corev1.Service) { s.Spec.LoadBalancerIP = theirs.IPv4.Addr.String() })
	web.wantFailure(notice.BalancerConflict, "1 listeners", "replaced",
		fmt.Sprintf("robotlb adopt %s --balancer %d", web.key, theirs.ID))
	w.wait(time.Minute)
	w.wantUntouched(theirs)

	w.must(w.sim.EditBalancer(theirs.ID, func(b *hetznersim.Balancer) { b.Labels[ownerLabel] = string(web.uid) }))
	web.edit(fixtures.Annotations("allow-interruption", "true"))
	w.wait(time.Minute)
	web.wantSameBalancer(theirs)
	web.wantServed(public(1, 2))
	web.wantListeners(80)
	web.wantEvent(notice.BalancerAdopted)
}

func TestBalancerHandedToAnotherServiceSurvivesItsFormerOwner(t *testing.T) {
	w := start(t)
	old := w.create("old", fixtures.Annotations("balancer", "edge"))
	heir := w.create("heir", fixtures.Annotations("balancer", "edge"), fixtures.Ports(443))
	was := old.balancer()

	// The operator has not read the new label when the former owner goes.
	old.tamper(func(b *hetznersim.Balancer) { b.Labels[ownerLabel] = string(heir.uid) })
	w.wantNoWrites(old.delete)
	old.wantGone()

	w.wait(5 * time.Second)
	heir.wantSameBalancer(was)
	heir.wantListeners(443)
}

func TestRestoredServiceGetsItsOldBalancer(t *testing.T) {
	w := start(t)
	web := w.create("web")
	web.tamper(func(b *hetznersim.Balancer) { b.Labels["team"] = "x" })
	was := web.balancer()

	w.stop()
	web.vanish()
	restored := w.create("web")
	w.start()
	restored.wantSameBalancer(was)
	restored.wantServed(public(1, 2))
	restored.wantListeners(80)
	equal(t, "another label", restored.balancer().Labels["team"], "x")

	var forced *service
	w.together(func() {
		restored.vanish()
		forced = w.create("web", fixtures.Ports(443))
	})
	forced.wantSameBalancer(was)
	forced.wantListeners(443)
	w.wantBalancers(1)
}

func TestRetainedBalancerWaitsEmptyForTheNextServiceOfItsName(t *testing.T) {
	w := start(t)
	w.allowNoTargets()
	web := w.create("web", fixtures.Annotations("deletion-policy", "retain"))
	was := web.balancer()
	web.delete()
	web.wantGone()
	web.wantEvent(notice.BalancerRetained, was.IPv4.Addr.String(), "still billed")
	kept := w.wantRetained(was)

	w.create("other", fixtures.Annotations("balancer", was.Name)).wantFailure(notice.BalancerConflict, "retained")
	w.wantUntouched(kept)

	classed := w.create("web", fixtures.Class("robotlb"))
	classed.wantSameBalancer(was)
	classed.wantServed(public(1, 2))
	classed.wantListeners(80)
}

func (w *world) wantRetained(was hetznersim.Balancer) hetznersim.Balancer {
	w.t.Helper()
	kept, _ := w.sim.Balancer(was.ID)
	equal(w.t, "address", kept.IPv4, was.IPv4)
	equal(w.t, "listeners", kept.Services, nil)
	equal(w.t, "targets", kept.Targets, nil)
	equal(w.t, "owner", kept.Labels[ownerLabel], "")
	return kept
}

func TestRetainCanBeTheDefault(t *testing.T) {
	w := start(t, "ROBOTLB_DEFAULT_DELETION_POLICY=retain")
	w.allowNoTargets()
	kept, dropped := w.create("kept"), w.create("dropped", fixtures.Annotations("deletion-policy", "delete"))
	was := kept.balancer()
	kept.edit(fixtures.Type(corev1.ServiceTypeClusterIP))
	dropped.delete()
	kept.wantReleased()
	w.wantRetained(was)
	w.wantBalancers(1)
}

func TestDeleteProtectionKeepsTheBalancerAndReleasesTheService(t *testing.T) {
	w := start(t)
	w.allowNoTargets()
	web := w.create("web")
	web.tamper(func(b *hetznersim.Balancer) { b.Protected = true })
	was := web.balancer()

	web.delete()
	web.wantGone()
	web.wantEvent(notice.BalancerRetained, "delete protection")
	equal(t, "protected", w.wantRetained(was).Protected, true)
	w.create("web").wantSameBalancer(was)
}

// leftByAnotherCluster returns the balancer of a Service named web in a cluster with the same settings.
func (w *world) leftByAnotherCluster(retained bool) hetznersim.Balancer {
	w.t.Helper()
	web := w.create("web", fixtures.Annotations("deletion-policy", "retain"))
	id := web.balancer().ID
	if retained {
		w.allowNoTargets()
		web.delete()
	} else {
		w.together(web.vanish)
	}
	w.must(w.sim.EditBalancer(id, func(b *hetznersim.Balancer) { b.Labels[clusterLabel] = "another-cluster" }))
	w.restart()
	theirs, _ := w.sim.Balancer(id)
	return theirs
}

func TestAnotherClustersServiceOfTheSameNameKeepsItsBalancer(t *testing.T) {
	t.Parallel()
	for name, retained := range map[string]bool{"in use": false, "retained": true} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			theirs := w.leftByAnotherCluster(retained)
			web := w.create("web")
			web.wantServed(public(1, 2))
			web.wantEvent(notice.NameTaken, "another cluster")
			w.wantBalancers(2)
			web.delete()
			w.wantUntouched(theirs)
		})
	}
}

func TestRestoreDrillNeitherTakesNorDeletesTheProductionBalancer(t *testing.T) {
	w := start(t, "ROBOTLB_CLUSTER_NAME=prod")
	production := w.leftByAnotherCluster(false)

	drill := w.create("web", fixtures.Finalizers(finalizer))
	drill.wantFailure(notice.BalancerConflict, "another cluster", "robotlb adopt")
	drill.editStatus(fixtures.Ingress(production.IPv4.Addr.String()))
	w.wait(time.Minute)
	drill.delete()
	drill.wantGone()
	w.wantUntouched(production)
}

func TestClusterOfTheSameNameTakesARetainedBalancer(t *testing.T) {
	w := start(t, "ROBOTLB_CLUSTER_NAME=prod")
	theirs := w.leftByAnotherCluster(true)
	web := w.create("web")
	web.wantSameBalancer(theirs)
	web.wantServed(public(1, 2))
}

func TestWhatCannotChangeInPlaceIsReportedAndNeverRecreated(t *testing.T) {
	w := start(t, onNetwork)
	w.create("holder", fixtures.Annotations("lb-private-ip", "10.0.0.50"))
	web := w.create("web")
	was := web.balancer()

	web.edit(fixtures.Annotations("lb-location", "fsn1"))
	web.wantCondition(notice.ImmutableSetting)
	web.wantEvent(notice.ImmutableSetting, "fsn1", "hel1")

	web.edit(fixtures.WithoutAnnotations("lb-location"), fixtures.Annotations("lb-private-ip", "10.0.0.50"))
	web.wantFailure(notice.NetworkUnusable, "10.0.0.50", "taken")
	w.wantUntouched(was)
	web.wantIngress(web.address())
}
