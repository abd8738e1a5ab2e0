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
	faults := SetupFaultsOf(listener, healthCheckNodePort)
	causes = append(causes, faults.Connection, faults.Answer)
	if check.Protocol == balancer.HTTP && check.Port != healthCheckNodePort && check.Port != balancer.KubeProxyPort {
		causes = append(causes, "the answer is not the one that the check expects")
	}
	return strings.Join(slicex.Without(causes, func(cause string) bool { return cause == "" }), "; ")
}

// SetupFaults are the known ways in which a cluster's set-up breaks a health check. Each is a clause with its fix, or empty.
type SetupFaults struct {
	// Connection is why the check gets no connection, and Answer why it gets the wrong answer.
	Connection, Answer string
	// Hidden is why the nodePort may refuse while the check passes.
	Hidden string
}

// SetupFaultsOf chooses by the port and the request of a listener's check.
func SetupFaultsOf(listener balancer.Listener, healthCheckNodePort int) SetupFaults {
	const nftables = "kube-proxy in nftables mode opens nodePorts only on the node's primary address (add the target's with --nodeport-addresses)"
	var faults SetupFaults
	check := listener.Check
	switch check.Port {
	case healthCheckNodePort:
		return SetupFaults{Connection: "a firewall that lists single nodePorts lacks the healthCheckNodePort (add it); " +
			"kube-proxy's replacement, such as an older kube-router, does not serve it (upgrade that); " + nftables}
	case balancer.KubeProxyPort:
		return SetupFaults{Hidden: nftables, Connection: "kube-proxy serves that port only on 127.0.0.1, as on k3s (set --kube-proxy-arg=healthz-bind-address=0.0.0.0); " +
			"Cilium does not serve it (set kubeProxyReplacementHealthzBindAddr)"}
	case listener.NodePort:
		faults.Connection = nftables
	}
	if check.Protocol == balancer.HTTP && check.HTTP.Host == "" {
		faults.Answer = "the check has no Host header, which Envoy and Istio refuse (set robotlb/lb-check-host, or check over TCP)"
	}
	return faults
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
