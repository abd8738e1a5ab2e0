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
	causes := likelyCauses(listener, healthCheckNodePort)
	if slices.ContainsFunc(targets, func(t balancer.Target) bool { return t.IP.IsValid() && t.Private() }) {
		causes += "; the nodes have no route back through the vSwitch, or its MTU is not 1400"
	}
	return fmt.Sprintf("Hetzner checks %s of the nodes from %s. Likely causes: %s; or no Pod is ready and listens on the targetPort.",
		listener.Check, describeSources(b, targets), causes)
}

// likelyCauses says why a check may fail on a node that the balancer can reach.
func likelyCauses(listener balancer.Listener, healthCheckNodePort int) string {
	check, causes := listener.Check, []string{"a firewall (the Robot firewall or the node's own) blocks that"}
	if listener.ProxyProtocol && check.Protocol == balancer.HTTP && check.Port != listener.NodePort {
		causes = append(causes, "the check carries the PROXY header, which that port does not expect")
	}
	switch {
	case check.Port == healthCheckNodePort:
		causes = append(causes, "kube-proxy or its replacement does not serve the healthCheckNodePort")
	case check.Port == balancer.KubeProxyPort:
		causes = append(causes, "kube-proxy serves that port only on 127.0.0.1, as on k3s without --kube-proxy-arg=healthz-bind-address=0.0.0.0",
			"Cilium has no kubeProxyReplacementHealthzBindAddr")
	case check.Protocol == balancer.HTTP && check.HTTP.Host == "":
		causes = append(causes, "the answer is not the one that the check expects, perhaps for want of a Host header (robotlb/lb-check-host)")
	case check.Protocol == balancer.HTTP:
		causes = append(causes, "the answer is not the one that the check expects")
	}
	return strings.Join(causes, "; ")
}

func describeSources(b *balancer.Balancer, targets []balancer.Target) string {
	return cmp.Or(strings.Join(slicex.Map(CheckSources(b, targets), netip.Addr.String), " and "), "the balancer's address")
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
