package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// These Services have the shapes that people copy from manuals, or that their platforms generate.

func TestServiceFromTheRustReadme(t *testing.T) {
	const controlPlane, arch = "node-role.kubernetes.io/control-plane", "beta.kubernetes.io/arch"
	w := start(t)
	w.editNode(1, fixtures.Label(arch, "amd64"), fixtures.Label(controlPlane, "true"))
	w.editNode(2, fixtures.Label(arch, "amd64"))
	w.addNode(3, fixtures.Label(arch, "amd64"), fixtures.Label(controlPlane, ""))
	w.addNode(4, fixtures.Label(arch, "arm64"))
	web := w.create("target", fixtures.Annotations(
		"balancer", "custom name", "lb-network", network, "lb-private-ip", "10.0.10.10", "node-selector", controlPlane+"!=true,"+arch+"=amd64",
		"lb-check-interval", "5", "lb-timeout", "3", "lb-retries", "3", "lb-proxy-mode", "false",
		"lb-location", "hel1", "lb-algorithm", "least-connection", "balancer-type", "lb11",
	))
	web.wantServed(private(2, 3))
	web.wantOptions(rustOptions{"lb11", "hel1", hetznersim.LeastConnections, 5, 3, 3, false, true, "VIP"})
	equal(t, "name", web.balancer().Name, "custom name")
	equal(t, "private address", web.balancer().PrivateIP.String(), "10.0.10.10")
	web.wantNoWarnings()
}

func TestServiceFromTheEarlyRustReadmeIsToldWhatToChange(t *testing.T) {
	w := start(t)
	web := w.create("target", fixtures.Annotations("lb-check-interval", "1", "lb-timeout", "10", "lb-retries", "3"))
	web.wantFailure(notice.InvalidAnnotation, "robotlb/lb-check-interval", "3 to 60")
	web.edit(fixtures.Annotations("lb-check-interval", "3"))
	web.wantFailure(notice.ConflictingSettings, "robotlb/lb-timeout", "robotlb/lb-check-interval")
	equal(t, "writes", w.sim.Count(hetznersim.Writes), 0)

	web.edit(fixtures.WithoutAnnotations("lb-timeout"))
	web.wantServed(public(1, 2))
}

func TestIngressDaemonSetOnK3sWithCloudControlPlanes(t *testing.T) {
	w := newWorld(t)
	apiServer := w.seed(handMade("k3s-api"))
	w.addNode(3, fixtures.InternalIPs("10.0.0.3"), fixtures.ProviderID("k3s://node-3"))
	w.start()
	ingress := w.create("ingress-nginx-controller", fixtures.Local, fixtures.Ports(80, 443),
		fixtures.Annotations("lb-network", network, "balancer-type", "lb11", "lb-algorithm", "least-connections"))
	ingress.runsOn(1, 2, 3)
	ingress.wantTargets(private(1, 2))
	ingress.wantIngress(ingress.address())
	ingress.wantEvent(notice.TargetRefused, nodeName(3), "vSwitch subnet")

	w.wantNoWrites(func() { w.wait(resync) })
	ingress.delete()
	w.wantUntouched(apiServer)
}

func TestClusterWithOnlyATokenIsToldThatNodesNeedAnExternalIP(t *testing.T) {
	w := start(t)
	w.editNode(1, fixtures.ExternalIPs())
	w.editNode(2, fixtures.ExternalIPs())
	web := w.create("web")
	web.wantCondition(notice.NoTargets, "ExternalIP", "robotlb/lb-network")
	equal(t, "location", web.balancer().Location, "hel1")

	w.editNode(1, fixtures.ExternalIPs(public(1)...))
	web.wantServed(public(1))
}

func TestIngressWithoutAnnotationsThatSwitchesToExternalIPs(t *testing.T) {
	w := start(t)
	ingress := w.create("root-ingress-controller", fixtures.Local, fixtures.Ports(80, 443))
	ingress.runsOn(1, 2)
	ingress.wantServed(public(1, 2))
	ingress.wantListeners(80, 443)

	ingress.edit(fixtures.Type(corev1.ServiceTypeClusterIP), func(s *corev1.Service) { s.Spec.ExternalIPs = public(1, 2) })
	ingress.wantReleased()
	w.wantBalancers(0)
}

func TestDatabaseFailoverMovesTheSoleTargetAtOnce(t *testing.T) {
	w := start(t)
	db := w.create("postgres-external-write", fixtures.Local, notGraceful, fixtures.Ports(5432))
	namesake := w.create("postgres-external-write", fixtures.Local, notGraceful, fixtures.Ports(5432), fixtures.Namespace(w.addNamespace()))
	db.runsOn(1)
	namesake.runsOn(1)

	// For a moment there is no primary.
	db.runsOn()
	w.instantly(func() { db.runsOn(2) })
	db.wantTargets(public(1, 2))
	w.settle()
	db.wantServed(public(2))
	namesake.wantServed(public(1))
}

func TestVirtualMachineServices(t *testing.T) {
	w := start(t)
	otherProxy := func(s *corev1.Service) {
		s.Labels = map[string]string{"service.kubernetes.io/service-proxy-name": "cozy-proxy"}
	}
	w.create("no-ports", fixtures.Local, otherProxy, fixtures.Ports(), fixtures.AddPort("none", 65535, corev1.ProtocolSCTP)).wantCondition(notice.NoUsablePort, "SCTP")
	w.wantBalancers(0)

	whole := w.create("whole-ip", fixtures.Local, otherProxy, fixtures.Ports(65535))
	whole.runsOn(1)
	whole.wantListeners(65535)

	six := w.create("six-ports", fixtures.Local, otherProxy, fixtures.Ports(22, 25, 80, 443, 587, 993))
	six.runsOn(2)
	six.wantCondition(notice.TooManyPorts, "993", "robotlb/balancer-type")
	six.wantListeners(22, 25, 80, 443, 587)
	six.wantIngress(six.address())

	six.edit(fixtures.Annotations("balancer-type", "auto"))
	six.wantListeners(22, 25, 80, 443, 587, 993)
	six.wantServed(public(1, 2))
}

func TestTenantsMirrorServiceClaimsNothingAndGetsOneCompleteStatus(t *testing.T) {
	w := start(t, "ROBOTLB_IPV6_INGRESS=true")
	w.sim.SetSwitches(hetznersim.Switches{ActionDuration: 3 * actionTime, Addresses: hetznersim.AddressesWhenActionEnds})
	host := w.create("ingress", fixtures.Annotations("balancer", "edge"))
	was, tenant := host.balancer(), w.addNamespace()

	w.create("a0f3c1d2e4b5a6978", fixtures.Namespace(tenant), fixtures.Annotations("balancer", "edge", "service-uid", string(host.uid))).wantFailure(notice.BalancerConflict)
	w.create("a1f3c1d2e4b5a6978", fixtures.Namespace(tenant), fixtures.Annotations("lb-labels", ownerLabel+"="+string(host.uid))).wantFailure(notice.InvalidAnnotation)
	w.wantUntouched(was)

	// A watch from the latest version fails if the API server's cache does not reach that within 3 s.
	fromCache := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
	changes, err := w.kube.Watch(w.ctx, &corev1.ServiceList{}, client.InNamespace(tenant), fromCache)
	w.must(err)
	defer changes.Stop()
	mirror := w.create("a2f3c1d2e4b5a6978", fixtures.Namespace(tenant), fixtures.Annotations("lb-network", network, "lb-private-ip", "10.0.0.9", "lb-publish-private-ip", "true"))
	mirror.wantIngress(mirror.address(), mirror.balancer().IPv6.Addr.String(), "10.0.0.9")
	if t.Failed() {
		return
	}
	for change := range changes.ResultChan() {
		if seen, ok := change.Object.(*corev1.Service); ok && len(seen.Status.LoadBalancer.Ingress) > 0 {
			equal(t, "first status with an address", seen.Status.LoadBalancer, mirror.get().Status.LoadBalancer)
			return
		}
	}
	t.Error("the watch ended before it showed an address")
}

func TestPrivateServiceFromTheForksReadmeIsNeverPublic(t *testing.T) {
	w := start(t, onNetwork, "ROBOTLB_CLUSTER_NAME=prod")
	w.sim.Observe(func(change hetznersim.Change) {
		if change.After != nil && !change.After.PrivateOnly {
			t.Errorf("the balancer was public after %s", change.Cause)
		}
	})
	web := w.create("internal", fixtures.Class("robotlb"), fixtures.Annotations("lb-public-interface", "false"))
	web.wantReady()
	web.wantTargets(private(1, 2))
	equal(t, "name", web.balancer().Name, "prod."+web.defaultName())
	web.wantIngress(web.balancer().PrivateIP.String())
}
