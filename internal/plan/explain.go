package plan

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// ExplainCheck says what a listener checks on some targets, from where, and why that may fail.
func ExplainCheck(b *balancer.Balancer, listener balancer.Listener, targets []balancer.Target, healthCheckNodePort int) string {
	check := listener.Check
	what := fmt.Sprintf("TCP port %d", check.Port)
	if check.Protocol == balancer.HTTP {
		what = fmt.Sprintf("%s on HTTP port %d", check.HTTP.Path, check.Port)
	}
	causes := []string{"a firewall (the Robot firewall or the node's own) blocks that"}
	if slices.ContainsFunc(targets, func(t balancer.Target) bool { return t.IP.IsValid() && t.Private() }) {
		causes = append(causes, "the nodes have no route back through the vSwitch, or its MTU is not 1400")
	}
	switch {
	case listener.ProxyProtocol && check.Port != listener.NodePort:
		causes = append(causes, "the check carries the PROXY header, which that port does not expect")
	case check.Port == healthCheckNodePort:
		causes = append(causes, "kube-proxy or its replacement does not serve the healthCheckNodePort")
	case check.Protocol == balancer.HTTP:
		causes = append(causes, "the answer is not the one that the check expects")
	}
	sources := strings.Join(slicex.Map(CheckSources(b, targets), netip.Addr.String), " and ")
	return fmt.Sprintf("Hetzner checks %s of the nodes from %s. Likely causes: %s; or no Pod is ready and listens on the targetPort.",
		what, cmp.Or(sources, "the balancer's address"), strings.Join(causes, "; "))
}

// CheckSources returns the addresses from which the balancer checks the targets, as far as it has them.
func CheckSources(b *balancer.Balancer, targets []balancer.Target) []netip.Addr {
	sources := slicex.Map(targets, func(target balancer.Target) netip.Addr {
		switch {
		case target.Private():
			return b.PrivateIP
		case target.IP.Is6():
			return b.IPv6.IP
		}
		return b.IPv4.IP
	})
	slices.SortFunc(sources, func(a, b netip.Addr) int { return cmp.Compare(a.String(), b.String()) })
	return slices.DeleteFunc(slices.Compact(sources), func(ip netip.Addr) bool { return !ip.IsValid() })
}
