package balancer

import (
	"fmt"
	"net/netip"
)

// Target is where a balancer sends traffic. Exactly one of IP, Server and
// Selector is set.
type Target struct {
	IP netip.Addr
	// Server is the ID of a Hetzner Cloud server.
	Server int64
	// Selector picks cloud servers by label. robotlb never makes such a target.
	Selector string
	// UsePrivateIP applies to Server and Selector.
	UsePrivateIP bool
}

// Private reports whether the balancer reaches the target through its network.
// Hetzner's networks use only the private IPv4 ranges.
func (t Target) Private() bool {
	return t.UsePrivateIP || t.IP.Is4() && t.IP.IsPrivate()
}

// IsNode reports whether the target is one machine, and not a label selector.
func (t Target) IsNode() bool { return t.Selector == "" }

// sharedAddressSpace is used by carrier-grade NAT and by VPNs such as Tailscale.
var sharedAddressSpace = netip.MustParsePrefix("100.64.0.0/10")

// IsPublic reports whether the internet routes an address.
func IsPublic(ip netip.Addr) bool {
	return ip.IsGlobalUnicast() && !ip.IsPrivate() && !sharedAddressSpace.Contains(ip)
}

func (t Target) String() string {
	switch {
	case t.IP.IsValid():
		return t.IP.String()
	case t.Selector != "":
		return fmt.Sprintf("servers labelled %q", t.Selector)
	case t.UsePrivateIP:
		return fmt.Sprintf("server %d (private)", t.Server)
	default:
		return fmt.Sprintf("server %d", t.Server)
	}
}
