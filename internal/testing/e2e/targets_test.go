package e2e

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const (
	autoscalerTaint = "ToBeDeletedByClusterAutoscaler"
	exclusionLabel  = "node.kubernetes.io/exclude-from-external-load-balancers"
)

func TestClusterPolicyFollowsAllNodesWhereverThePodsAre(t *testing.T) {
	w := start(t)
	web := w.create("web")
	web.runsOn(1)
	w.addNode(3)
	web.wantTargets(public(1, 2, 3))

	w.deleteNode(1)
	web.wantTargets(public(2, 3))

	w.editNode(2, fixtures.ExternalIPs(public(22)...))
	web.wantServed(public(22, 3))
}

func TestCordonedNodeIsDroppedWhileHalfOfTheNodesServe(t *testing.T) {
	w := start(t)
	w.addNode(3)
	web := w.create("web")
	w.editNode(1, fixtures.Cordoned)
	web.wantServed(public(2, 3))

	w.editNode(2, fixtures.NotReady)
	web.wantServed(public(1, 2, 3))
	w.editNode(2, fixtures.Ready)
	web.wantServed(public(2, 3))

	w.editNode(2, fixtures.Cordoned)
	w.wantNoRequests(func() { w.editNode(3, fixtures.Cordoned) })
	web.wantServed(public(1, 2, 3))
}

func TestCordonCostsLocalServicesNoRequest(t *testing.T) {
	w := start(t)
	w.growTo(4)
	all := []*service{
		w.create("plain", fixtures.Local, fixtures.Annotations("graceful", "false")),
		w.create("graceful", fixtures.Local, fixtures.Annotations("graceful", "true")),
		w.member("member", 443, fixtures.Local),
	}
	for _, s := range all {
		s.runsOn(1)
	}
	w.wantNoRequests(func() {
		w.editNode(1, fixtures.Cordoned)
		w.editNode(2, fixtures.Cordoned)
	})
	all[2].wantServed(public(1, 2, 3, 4))
}

func TestCordonedNodeIsSharedOnlyWhileALocalMemberHasAPodThere(t *testing.T) {
	w := start(t)
	w.addNode(3)
	web, ingress := w.member("web", 80), w.member("ingress", 443, fixtures.Local)
	ingress.runsOn(1)
	w.wait(time.Minute) // No target is removed before the new listeners' health has been read.
	w.wantNoRequests(func() {
		w.editNode(1, fixtures.Cordoned)
		ingress.setSlice("main", terminatingOn(1), endpointOn(2))
	})

	ingress.runsOn(2)
	web.wantServed(public(2, 3))
	ingress.runsOn(1, 2)
	web.wantServed(public(1, 2, 3))

	ingress.edit(fixtures.Annotations("ignore", "true"))
	ingress.runsOn(2)
	web.force()
	web.wantServed(public(1, 2, 3))
}

func TestLeavingNodesAreDroppedUnlessTheyServeALocalEndpoint(t *testing.T) {
	w := start(t)
	w.addNode(3, func(node *corev1.Node) { node.Finalizers = []string{"example.com/drain"} })
	web, ingress := w.create("web"), w.create("ingress", fixtures.Local, notGraceful)
	ingress.runsOn(1, 2)

	w.editNode(2, fixtures.Taint(autoscalerTaint))
	web.wantTargets(public(1, 3))
	ingress.wantTargets(public(1, 2))

	w.deleteNode(3)
	web.wantTargets(public(1))
}

func TestExclusionLabelExcludesUnlessItSaysFalse(t *testing.T) {
	w := start(t)
	w.addNode(3, fixtures.Label(exclusionLabel, ""))
	w.addNode(4, fixtures.Label(exclusionLabel, "true"))
	w.addNode(5, fixtures.Label(exclusionLabel, "false"))
	w.create("web").wantServed(public(1, 2, 5))
}

func TestClusterOfExcludedNodesKeepsItsTargetsAndCanOverrideTheLabel(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.together(func() {
		w.editNode(1, fixtures.Label(exclusionLabel, ""))
		w.editNode(2, fixtures.Label(exclusionLabel, ""))
		w.addNode(3, fixtures.Label(exclusionLabel, ""))
	})
	web.wantTargets(public(1, 2))
	web.wantCondition(notice.NoTargets)
	web.wantEvent(notice.NoTargets, exclusionLabel, "all 3", "ROBOTLB_IGNORE_EXCLUSION_LABEL")

	w.restart("ROBOTLB_IGNORE_EXCLUSION_LABEL=true")
	web.wantServed(public(1, 2, 3))
}

func TestTargetsStayWhenTheLastNodeOrEndpointGoes(t *testing.T) {
	w := start(t)
	web, ingress := w.create("web"), w.create("ingress", fixtures.Local, notGraceful)
	ingress.runsOn(2)

	ingress.runsOn()
	ingress.wantTargets(public(2))
	ingress.wantCondition(notice.NoTargets, "no ready Pod")

	w.deleteNode(1)
	w.deleteNode(2)
	web.wantTargets(public(2))
	web.wantCondition(notice.NoTargets, "no Nodes")
	web.wantIngress(web.address())

	w.addNode(3)
	w.awaitNewTargets()
	web.wantServed(public(3))
}

func TestNoReconcileRunsUntilEveryCacheIsFilled(t *testing.T) {
	t.Parallel()
	for _, resource := range []string{"nodes", "endpointslices"} {
		t.Run(resource, func(t *testing.T) {
			w := newWorld(t)
			web, relay := w.create("web", fixtures.Local, notGraceful), w.newRelay()
			web.runsOn(2)
			relay.delayed.Store(resource)
			w.launch(relay.setting)
			w.op.queue.Resume()

			w.until("the Service is cached", func() bool { return len(w.op.Reconciler.Cache.Services()) == 1 })
			// No signal shows that a reconcile will not come. A slow machine can only hide a fault here, not invent one.
			time.Sleep(300 * time.Millisecond)
			equal(t, "reconciles", w.reconciles(), 0)

			relay.delayed.Store("")
			w.settle()
			web.wantServed(public(2))
			web.wantNoWarnings()
		})
	}
}

func TestLocalPolicyTargetsTheNodesWithAReadyEndpoint(t *testing.T) {
	w := start(t)
	// It has no selector, and the cluster has no Pods: the slices alone tell.
	web := w.create("web", fixtures.Local, notGraceful)
	web.runsOn(1)
	web.wantServed(public(1))

	starting := endpointOn(3)
	starting.Conditions = discoveryv1.EndpointConditions{Ready: new(false), Serving: new(false)}
	w.wantNoRequests(func() {
		w.addNode(3)
		web.setSlice("second", starting)
	})

	web.setSlice("second", endpointOn(3))
	web.wantTargets(public(1, 3))

	w.must(w.kube.Delete(w.ctx, web.slice("second")))
	w.settle()
	web.wantTargets(public(1))

	web.edit(func(s *corev1.Service) { s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyCluster })
	web.wantTargets(public(1, 2, 3))
}

func TestTerminatingEndpointServesUntilItStops(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Local, notGraceful)
	web.runsOn(1)

	draining := terminatingOn(1)
	web.setSlice("main", draining, endpointOn(2))
	web.wantTargets(public(1, 2))

	draining.Conditions.Serving = new(false)
	web.setSlice("main", draining, endpointOn(2))
	web.wantTargets(public(2))
}

func TestNewTargetsGoInBeforeOldOnesComeOut(t *testing.T) {
	w := start(t)
	web := w.create("web")
	writes := w.requests(func() {
		w.together(func() {
			w.deleteNode(1)
			w.deleteNode(2)
			w.addNode(3)
			w.addNode(4)
		})
		w.awaitNewTargets()
	}, hetznersim.Writes)
	web.wantServed(public(3, 4))
	equal(t, "order", operations(writes), []hetznersim.Op{"add_target", "add_target", "remove_target", "remove_target"})
}

func operations(requests []hetznersim.Request) []hetznersim.Op {
	var ops []hetznersim.Op
	for _, request := range requests {
		ops = append(ops, request.Op)
	}
	return ops
}

func TestEndpointThatNamesNoNodeMeansAllNodes(t *testing.T) {
	w := start(t)
	gateway := w.create("gateway", fixtures.Local)
	gateway.setSlice("main", discoveryv1.Endpoint{Addresses: []string{"192.0.2.192"}})
	w.awaitNewTargets()
	gateway.wantServed(public(1, 2))
}

func TestNodeSelectorNarrowsEitherPolicy(t *testing.T) {
	w := start(t)
	w.addNode(3, fixtures.Label("pool", "edge"))
	w.addNode(4, fixtures.Label("pool", "dmz"))
	w.addNode(5, fixtures.Label("pool", "edge"), fixtures.Label("spot", ""))
	selector := fixtures.Annotations("node-selector", "pool in (edge, dmz), !spot")
	web, ingress := w.create("web", selector), w.create("ingress", selector, fixtures.Local, notGraceful)
	ingress.runsOn(1, 3, 5)
	web.wantServed(public(3, 4))
	ingress.wantServed(public(3))

	w.editNode(1, fixtures.Label("pool", "edge"))
	web.wantTargets(public(1, 3, 4))
	ingress.wantTargets(public(1, 3))
}

func TestWithoutDynamicSelectionTheSelectorAloneDecides(t *testing.T) {
	w := start(t, "ROBOTLB_DYNAMIC_NODE_SELECTOR=false")
	w.addNode(3, fixtures.Label("pool", "edge"), fixtures.Taint(autoscalerTaint))
	selected, all := w.create("selected", fixtures.Local, fixtures.Annotations("node-selector", "pool=edge")), w.create("all", fixtures.Local)
	selected.runsOn(1)
	all.runsOn(1)
	selected.wantServed(public(3))
	all.wantServed(public(1, 2, 3))
}

func TestSelectorThatMatchesNoNodeSaysSo(t *testing.T) {
	w := start(t)
	web := w.create("web")
	web.edit(fixtures.Annotations("node-selector", "role=edge"))
	web.wantCondition(notice.NoTargets)
	web.wantEvent(notice.NoTargets, "0 of 2 Kubernetes Nodes", "role=edge")
	web.wantTargets(public(1, 2))
}

func families(families ...corev1.IPFamily) fixtures.ServiceOption {
	return func(s *corev1.Service) {
		if s.Spec.IPFamilies = families; len(families) > 1 {
			s.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyRequireDualStack)
		}
	}
}

func TestEachNodeGivesOneAddressOfTheServicesFamily(t *testing.T) {
	w := start(t)
	w.editNode(1, fixtures.ExternalIPs("2001:db8::1", public(1)[0], public(101)[0]))
	w.editNode(2, fixtures.ExternalIPs(public(2)[0], "2001:DB8:0::2"))
	w.create("four").wantServed(public(1, 2))
	w.create("both", families(corev1.IPv4Protocol, corev1.IPv6Protocol)).wantServed(public(1, 2))
	w.create("six", families(corev1.IPv6Protocol)).wantTargets([]string{"2001:db8::1", "2001:db8::2"})
	w.create("published", fixtures.Annotations("lb-ipv6", "true")).wantTargets(public(1, 2))
}

func TestIPv6EndpointMakesNoIPv4Target(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Local, fixtures.Annotations("graceful", "false"), families(corev1.IPv4Protocol, corev1.IPv6Protocol))
	web.runsOn(1)
	slice := web.slice("ipv6")
	slice.AddressType, slice.Endpoints = discoveryv1.AddressTypeIPv6, []discoveryv1.Endpoint{endpointOn(2)}
	slice.Endpoints[0].Addresses = []string{"fd00::10"}
	w.must(w.kube.Create(w.ctx, slice))
	w.settle()
	web.wantTargets(public(1))
}

func TestIPv6OnlyServiceGetsItsIPv6AddressBesideTheOneItHad(t *testing.T) {
	w := start(t)
	w.editNode(1, fixtures.ExternalIPs("2001:db8::1"))
	w.deleteNode(2)
	web := w.create("web", families(corev1.IPv6Protocol), fixtures.Annotations("lb-ipv6", "false"))
	b := web.balancer()
	web.wantIngress(b.IPv4.Addr.String())

	w.wantNoWrites(func() { web.edit(fixtures.WithoutAnnotations("lb-ipv6")) })
	web.wantIngress(b.IPv4.Addr.String(), b.IPv6.Addr.String())
	web.wantNoWarnings()
}

func TestNodeWithoutAnAddressAffectsNothingElse(t *testing.T) {
	w := start(t)
	w.addNode(3, fixtures.ExternalIPs())
	web := w.create("web")
	web.wantServed(public(1, 2))
	web.wantEvent(notice.NodeWithoutAddress, nodeName(3), "ExternalIP")
}

func TestRefusedNodeAffectsNothingElseAndIsAskedForAgain(t *testing.T) {
	t.Parallel()
	for code, ips := range map[hetznersim.Code]func(...int) []string{hetznersim.CodeIPNotOwned: public, hetznersim.CodeIPNotInVSwitchSubnet: private} {
		t.Run(string(code), func(t *testing.T) {
			w := newWorld(t)
			w.addNode(3)
			w.refuseTarget(ips(1), code)
			if code == hetznersim.CodeIPNotInVSwitchSubnet {
				w.start(onNetwork)
			} else {
				w.start()
			}
			web := w.create("web")
			web.wantTargets(ips(2, 3))
			web.wantIngress(web.address())
			web.wantCondition(notice.TargetRefused, nodeName(1), string(code), "IP <address> cannot be a target")

			tries := w.requests(func() { w.advance(2 * time.Minute) }, onAddTarget)
			equal(t, "seconds between tries", secondsBetween(tries), []float64{30, 30, 30})
			equal(t, "warnings", web.times(notice.TargetRefused), 1)
			web.wantNoEvent(notice.SyncLoadBalancerFailed)

			w.acceptTarget(ips(1))
			w.wait(30 * time.Second)
			web.wantServed(ips(1, 2, 3))
		})
	}
}

func TestNodeKeepsItsPublicTargetWhileItsPrivateOneIsRefused(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.refuseTarget(private(2), hetznersim.CodeIPNotInVSwitchSubnet)
	web.edit(fixtures.Annotations("lb-network", network))
	web.wantTargets(slices.Concat(private(1), public(2)))
	web.wantCondition(notice.TargetRefused, nodeName(2))
}

func TestPastTheTargetLimitAStableSubsetServes(t *testing.T) {
	w := newWorld(t)
	w.growTo(26)
	w.start()
	web := w.create("web")
	web.wantListeners(80)
	web.wantEvent(notice.TooManyTargets, "25", "robotlb/balancer-type")
	chosen := func() []int {
		targets := web.balancer().TargetIPs()
		return slices.DeleteFunc(upTo(27), func(n int) bool { return !slices.Contains(targets, public(n)[0]) })
	}
	first := chosen()
	equal(t, "targets", len(first), 25)

	w.wantNoWrites(func() {
		w.addNode(27)
		w.restart()
	})

	writes := w.requests(func() {
		w.together(func() {
			w.deleteNode(first[0])
			w.editNode(first[1], fixtures.NotReady)
		})
	}, hetznersim.Writes)
	equal(t, "one slot at a time", operations(writes), []hetznersim.Op{"remove_target", "add_target", "remove_target", "add_target"})
	equal(t, "nodes", chosen(), slices.DeleteFunc(upTo(27), func(n int) bool { return n == first[0] || n == first[1] }))

	web.edit(fixtures.Annotations("balancer-type", "lb21"))
	equal(t, "targets of a larger type while a node is not Ready", len(chosen()), 25)
	w.editNode(first[1], fixtures.Ready)
	equal(t, "targets of a larger type", len(chosen()), 26)
}
