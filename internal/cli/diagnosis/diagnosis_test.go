package diagnosis

import (
	"net/netip"
	"slices"
	"testing"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/testing/fixtures"
)

func TestABlockedAddressMattersOnlyWhileItIsPublic(t *testing.T) {
	for _, public := range []bool{true, false} {
		in := Input{Settings: desired.Settings{Defaults: annotation.BuiltInDefaults()}}
		in.Service, in.Role = fixtures.Service("shop", "web", fixtures.NodePorts(30080)), desired.Serve
		in.Balancer = &balancer.Balancer{Public: public, IPv4: balancer.PublicAddress{IP: netip.MustParseAddr("198.18.0.1"), Blocked: true}}
		findings := Trace(in).Findings
		if slices.ContainsFunc(findings, func(f Finding) bool { return f.Code == AddressBlocked }) != public {
			t.Errorf("with public %t, got %+v", public, findings)
		}
	}
}
