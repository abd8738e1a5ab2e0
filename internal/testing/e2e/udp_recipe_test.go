package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/fixtures"
)

// This follows "UDP beside robotlb" in docs/recipes.md. The test writes the status in MetalLB's place.
func TestUDPServiceOfAnotherClassIsLeftAloneBesideItsTCPService(t *testing.T) {
	const vSwitchAddress = "203.0.113.10"
	w := start(t)
	udp := w.create("dns-udp", fixtures.Class("metallb"), fixtures.Ports(), fixtures.AddPort("dns", 53, corev1.ProtocolUDP))
	tcp := w.create("dns-tcp", fixtures.Class("robotlb"), fixtures.Ports(53))
	w.wait(resync)
	udp.editStatus(fixtures.Ingress(vSwitchAddress))
	version := udp.get().ResourceVersion
	w.wait(2 * resync)

	tcp.wantReady()
	tcp.wantListeners(53)
	tcp.wantNoWarnings()
	w.wantBalancers(1)
	udp.wantIngress(vSwitchAddress)
	equal(t, "finalizers", udp.get().Finalizers, nil)
	equal(t, "conditions", udp.get().Status.Conditions, nil)
	equal(t, "events", len(udp.events()), 0)
	equal(t, "version of the Service", udp.get().ResourceVersion, version)
}
