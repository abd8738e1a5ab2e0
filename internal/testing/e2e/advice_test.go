package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func TestAdviceOnAnotherControllersAnnotationCostsNoRequest(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.wantNoRequests(func() { web.edit(fixtures.Annotations("metallb.universe.tf/allow-shared-ip", "edge")) })
	web.wantEvent(notice.ForeignAnnotation, "metallb.universe.tf/allow-shared-ip", "robotlb/shared-balancer")
	web.wantReady()
}

func TestAdviceOnAListenerThatContradictsItsPort(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Ports(443), fixtures.Annotations("lb-protocol", "http"), func(s *corev1.Service) { s.Spec.Ports[0].AppProtocol = new("https") })
	web.wantEvent(notice.ProtocolMismatch, "robotlb/lb-protocol.443: tcp")
	web.wantReady()
}

func TestAdviceForAnIPv6OnlyServiceOnCloudServers(t *testing.T) {
	w := newWorld(t)
	cloud := w.addCloudServer()
	w.deleteNode(1)
	w.deleteNode(2)
	w.addNode(3, fixtures.ProviderID("hcloud://"+idText(cloud)), fixtures.ExternalIPs("2001:db8::3"))
	w.start()
	var web *service
	w.wantNoRequests(func() { web = w.create("web", families(corev1.IPv6Protocol)) })
	web.wantFailure(notice.NoTargets, "Add IPv4 to ipFamilies")
	web.wantUnsaid("ExternalIP")
	w.wantBalancers(0)

	web.edit(families(corev1.IPv6Protocol, corev1.IPv4Protocol))
	web.wantAllTargets(hetznersim.Target{Server: cloud})
	web.wantReady()
}

func TestAdviceQuotesWhyHetznerRefusesATarget(t *testing.T) {
	w := newWorld(t)
	w.addNode(3, fixtures.ProviderID("hcloud://999998"))
	w.addNode(4, fixtures.ProviderID("hcloud://999999"))
	w.start()
	w.create("web").wantCondition(notice.TargetRefused, nodeName(3), nodeName(4), "server <ID> not found", "invalid_input")
}

func TestAdviceOnABrokenSettingDoesNotHideHetznersRefusal(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.answerWith(hetznersim.CodeInvalidInput, hetznersim.Ops(hetznersim.OpUpdateService))
	web.edit(fixtures.Annotations("lb-algorithm", "random", "lb-proxy-mode", "true"))
	web.wantFailure(notice.InvalidAnnotation, "robotlb/lb-algorithm", "invalid_input")
}

func TestAdviceForANewServiceWithoutAReadyPod(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Local)
	web.wantTargets(public(1, 2))
	web.wantCondition(notice.NoTargets, "has no ready Pod")
	web.wantUnsaid("No node qualifies")
}
