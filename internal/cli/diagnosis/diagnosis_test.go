package diagnosis

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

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

func TestACloudNodeOfAnIPv6OnlyServiceIsNotBlamed(t *testing.T) {
	path := trace(node(3, func(n *corev1.Node) { n.Spec.ProviderID = "hcloud://3" }), service(func(s *corev1.Service) { s.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol} }))
	if cause := path.Nodes[2].NotTarget; cause == nil || !strings.Contains(cause.Message, "ipFamilies") {
		t.Errorf("got %+v", cause)
	}
}
