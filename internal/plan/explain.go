package plan

import (
	"fmt"
	"slices"
	"strings"

	"robotlb/internal/balancer"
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
	return fmt.Sprintf("Hetzner checks %s of the nodes from %s. Likely causes: %s; or no Pod is ready and listens on the targetPort.",
		what, strings.Join(checkSources(b, targets), " and "), strings.Join(causes, "; "))
}

// checkSources lists the addresses from which the balancer connects to the targets.
func checkSources(b *balancer.Balancer, targets []balancer.Target) []string {
	var sources []string
	for _, target := range targets {
		source := b.IPv4.IP
		switch {
		case target.Private():
			source = b.PrivateIP
		case target.IP.Is6():
			source = b.IPv6.IP
		}
		if source.IsValid() {
			sources = append(sources, source.String())
		}
	}
	if len(sources) == 0 {
		return []string{"the balancer's address"}
	}
	slices.Sort(sources)
	return slices.Compact(sources)
}
