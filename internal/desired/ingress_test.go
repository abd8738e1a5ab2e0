package desired_test

import (
	"net/netip"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/balancer"
)

func withAddresses(public bool) *balancer.Balancer {
	return &balancer.Balancer{
		Public: public, PrivateIP: netip.MustParseAddr("10.0.0.2"),
		IPv4: balancer.PublicAddress{IP: netip.MustParseAddr("203.0.113.1")}, IPv6: balancer.PublicAddress{IP: netip.MustParseAddr("2001:db8:f::1")},
	}
}

func TestWhatIsPublishedAndInWhichMode(t *testing.T) {
	network := annotated("lb-network=net")
	for name, c := range map[string]struct {
		edits []edit
		want  string
	}{
		"plain TCP in a network":           {[]edit{network}, "203.0.113.1 VIP"},
		"nodes reached from that address":  {nil, "203.0.113.1 Proxy"},
		"IPv6 is no source for IPv4 nodes": {[]edit{byDefault("lb-ipv6=true")}, "203.0.113.1 Proxy, 2001:db8:f::1 VIP"},
		"an IPv6-only Service":             {[]edit{families("IPv6")}, "203.0.113.1 VIP, 2001:db8:f::1 Proxy"},
		"IPv6-only, and told not to":       {[]edit{families("IPv6"), annotated("lb-ipv6=false")}, "203.0.113.1 VIP"},
		"IPv6-only, and off by default":    {[]edit{families("IPv6"), byDefault("lb-ipv6=false")}, "203.0.113.1 VIP"},
		"IPv6-only and private-only":       {[]edit{families("IPv6"), network, annotated("lb-public-interface=false")}, "10.0.0.2 Proxy"},
		"IPv6 first of two":                {[]edit{families("IPv6", "IPv4")}, "203.0.113.1 Proxy"},
		"a public InternalIP": {[]edit{network, nodes("b", func(n *corev1.Node) { n.Status.Addresses[2].Address = "192.0.2.2" })},
			"203.0.113.1 Proxy"},
		"PROXY protocol by default":   {[]edit{network, byDefault("lb-proxy-mode=true")}, "203.0.113.1 Proxy"},
		"PROXY protocol on one port":  {[]edit{network, annotated("lb-proxy-mode.22=true")}, "203.0.113.1 Proxy"},
		"an HTTP listener":            {[]edit{network, annotated("lb-protocol.https=http")}, "203.0.113.1 Proxy"},
		"overridden to VIP":           {[]edit{annotated("lb-proxy-mode=true", "ip-mode=VIP")}, "203.0.113.1 VIP"},
		"overridden to Proxy":         {[]edit{network, byDefault("ip-mode=Proxy")}, "203.0.113.1 Proxy"},
		"private beside public":       {[]edit{network, annotated("lb-publish-private-ip=true")}, "203.0.113.1 VIP, 10.0.0.2 Proxy"},
		"private with public targets": {[]edit{network, annotated("lb-publish-private-ip=true", "lb-private-targets=false")}, "203.0.113.1 Proxy, 10.0.0.2 VIP"},
		"private-only":                {[]edit{network, annotated("lb-public-interface=false"), byDefault("lb-ipv6=true")}, "10.0.0.2 Proxy"},
		"a hostname":                  {[]edit{annotated("lb-hostname=lb.example.com", "lb-ipv6=true")}, "lb.example.com"},
	} {
		// The balancer is public throughout, as it is until a change to private-only is done.
		ingress, _ := build(c.edits...).state().Publishing.Ingress(withAddresses(true))
		var got []string
		for _, entry := range ingress {
			if got = append(got, entry.IP+entry.Hostname); entry.IPMode != nil {
				got[len(got)-1] += " " + string(*entry.IPMode)
			}
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %s", name, got, c.want)
		}
	}
}

func TestNoStatusIsPublishedInPart(t *testing.T) {
	b := withAddresses(true)
	b.IPv6.IP = netip.Addr{}
	for _, annotations := range [][]string{{"lb-ipv6=true"}, {"lb-ipv6=true", "lb-hostname=lb.example.com"}} {
		if ingress, complete := build(annotated(annotations...)).state().Publishing.Ingress(b); complete || ingress != nil {
			t.Errorf("%v: got %v", annotations, ingress)
		}
	}
}

func TestTheAddressOfAnInterfaceThatIsOffIsNotPublished(t *testing.T) {
	if ingress, _ := build(annotated("lb-network=net")).state().Publishing.Ingress(withAddresses(false)); len(ingress) != 1 || ingress[0].IP != "10.0.0.2" {
		t.Errorf("got %v", ingress)
	}
}
