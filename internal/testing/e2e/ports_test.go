package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func noNodePorts(s *corev1.Service) { s.Spec.AllocateLoadBalancerNodePorts = new(false) }

// Kubernetes allocates the nodePorts from 20000 to 20127 last, so the tests in this file can choose those.

func TestPortWithTCPAndUDPGetsOneListener(t *testing.T) {
	w := start(t)
	tcp, udp := fixtures.AddPort("https", 443, corev1.ProtocolTCP), fixtures.AddPort("quic", 443, corev1.ProtocolUDP)
	for name, changes := range map[string][]fixtures.ServiceOption{
		"tcp-first-same":   {fixtures.Ports(), tcp, udp, fixtures.NodePorts(20001, 20001)},
		"udp-first-same":   {fixtures.Ports(), udp, tcp, fixtures.NodePorts(20002, 20002)},
		"tcp-first-differ": {fixtures.Ports(), tcp, udp, fixtures.NodePorts(20003, 20004)},
		"udp-first-differ": {fixtures.Ports(), udp, tcp, fixtures.NodePorts(20005, 20006)},
	} {
		gateway := w.create(name, changes...)
		gateway.wantReady()
		gateway.wantListeners(443)
		gateway.wantEvent(notice.PortSkipped, "443/UDP")
	}
}

func TestServiceWithoutAUsablePortGetsNoBalancer(t *testing.T) {
	w := start(t)
	dns, bare := w.create("dns", fixtures.Ports(), fixtures.AddPort("dns", 53, corev1.ProtocolUDP)), w.create("bare", noNodePorts)
	w.wait(resync)
	dns.wantCondition(notice.NoUsablePort)
	dns.wantEvent(notice.NoUsablePort, "53/UDP")
	bare.wantEvent(notice.NoUsablePort, "80/TCP", "allocateLoadBalancerNodePorts")
	equal(t, "writes", w.sim.Count(hetznersim.Writes), 0)

	bare.edit(fixtures.NodePorts(20001))
	bare.wantServed(public(1, 2))
	bare.wantListeners(80)

	dns.delete()
	dns.wantGone()
}

func TestBalancerKeepsItsAddressWhileNoPortIsUsable(t *testing.T) {
	w := start(t)
	web := w.create("web")
	was := web.balancer()
	usable := web.get().Spec

	web.edit(noNodePorts, fixtures.Ports(81))
	web.wantCondition(notice.NoUsablePort)
	web.wantIngress()
	web.wantListeners()
	equal(t, "hashes", w.op.Reconciler.Entries().Memo, 0)

	// The very spec whose hash was once recorded.
	web.edit(func(s *corev1.Service) { s.Spec = usable })
	web.wantSameBalancer(was)
	web.wantServed(public(1, 2))
	web.wantListeners(80)
	web.wantNoEvent(notice.StatusOverwritten)
}

func TestFullBalancerCanStillSwapItsPorts(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Ports(1, 2, 3, 4, 5))
	web.edit(fixtures.Ports(1, 2, 3, 6, 7))
	web.wantListeners(1, 2, 3, 6, 7)
	web.wantNoWarnings()
}

func TestSourceRangesGetNoPublicBalancerUntilAcknowledged(t *testing.T) {
	w := start(t)
	field := w.create("field", fixtures.SourceRanges("192.0.2.0/24"))
	older := w.create("older", fixtures.Annotations("service.beta.kubernetes.io/load-balancer-source-ranges", "192.0.2.0/24"))
	w.wantBalancers(0)
	for _, s := range []*service{field, older} {
		s.wantFailure(notice.SourceRangesUnsupported, "loadBalancerSourceRanges", `robotlb/ignore-source-ranges: "true"`)
		s.edit(fixtures.Annotations("ignore-source-ranges", "true"))
		s.wantServed(public(1, 2))
	}
	w.create("everyone", fixtures.SourceRanges("0.0.0.0/0")).wantServed(public(1, 2))
}

func TestSourceRangesOnALiveServiceWarnAndCutNothing(t *testing.T) {
	w := start(t)
	web := w.create("web")
	web.edit(fixtures.SourceRanges("192.0.2.0/24"))
	web.wantEvent(notice.SourceRangesNotEnforced, "everyone")
	w.addNode(3)
	web.wantTargets(public(1, 2, 3))
	web.wantIngress(web.address())

	older := w.create("older")
	older.edit(fixtures.Annotations("service.beta.kubernetes.io/load-balancer-source-ranges", "192.0.2.0/24"))
	older.wantEvent(notice.SourceRangesNotEnforced)
}

func TestPrivateBalancerWithSourceRangesIsNotOpenedBySurprise(t *testing.T) {
	w := start(t, onNetwork)
	db := w.create("db", fixtures.SourceRanges("10.0.0.0/8"), fixtures.Annotations("lb-public-interface", "false"))
	db.edit(fixtures.WithoutAnnotations("lb-public-interface"))
	equal(t, "private only", db.balancer().PrivateOnly, true)
	db.wantCondition(notice.ChangeHeldBack, "robotlb/ignore-source-ranges")
}

func TestFieldsThatCannotBeHonouredAreNamed(t *testing.T) {
	w := start(t)
	web := w.create("web", func(s *corev1.Service) {
		s.Spec.SessionAffinity, s.Spec.LoadBalancerIP = corev1.ServiceAffinityClientIP, "192.0.2.7"
	})
	web.wantServed(public(1, 2))
	web.wantEvent(notice.UnsupportedField, "sessionAffinity")
	web.wantEvent(notice.UnsupportedField, "loadBalancerIP", "192.0.2.7")
}
