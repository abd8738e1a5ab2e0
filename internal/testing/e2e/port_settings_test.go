package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
)

var istioPorts = edits(fixtures.Ports(80, 443), fixtures.AddPort("status-port", 15021, corev1.ProtocolTCP))

func TestProtocolNoneGivesAPortNoListener(t *testing.T) {
	w := start(t)
	gateway := w.create("gateway", append(istioPorts, fixtures.Annotations("lb-protocol.15021", "none"))...)
	gateway.wantListeners(80, 443)
	gateway.edit(fixtures.Annotations("lb-protocol.80", "none"))
	gateway.wantListeners(443)
	gateway.edit(fixtures.Annotations("lb-protocol", "none", "lb-protocol.80", "tcp"))
	gateway.wantListeners(80)
	gateway.wantReady()
	gateway.wantNoWarnings()

	gateway.edit(fixtures.WithoutAnnotations("lb-protocol.80"))
	gateway.wantListeners()
	gateway.wantCondition(notice.NoUsablePort, "robotlb/lb-protocol")
}

func TestCheckPortByNameAndByNumber(t *testing.T) {
	w := start(t)
	gateway := w.create("gateway", append(istioPorts, fixtures.Annotations("lb-protocol.status-port", "none", "lb-check-port", "status-port"))...)
	equal(t, "checked port", gateway.listener(443).HealthCheck.Port, gateway.nodePort(15021))
	gateway.wantNoWarnings()

	gateway.edit(fixtures.Annotations("lb-check-port", "15021"))
	gateway.awaitTest()
	equal(t, "checked port", gateway.listener(443).HealthCheck.Port, 15021)
	gateway.wantReady()
	gateway.wantEvent(notice.CheckPortAmbiguous, "15021", "status-port")

	w.wantNoWrites(func() { gateway.edit(fixtures.Annotations("lb-check-port", "status")) })
	gateway.wantFailure(notice.InvalidAnnotation, "robotlb/lb-check-port", "no TCP port of that name")
}

func TestTooManyPortsSuggestsALargerTypeOnlyIfOneHoldsThem(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Ports(upTo(30)...))
	web.wantCondition(notice.TooManyPorts, "larger type")
	web.edit(fixtures.Ports(upTo(31)...), fixtures.Annotations("balancer-type", "lb31"))
	web.wantCondition(notice.TooManyPorts, "second Service", "none")
	web.edit(fixtures.Annotations("lb-protocol.31", "none"))
	web.wantReady()
}
