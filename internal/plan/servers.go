package plan

import (
	"net/netip"
	"slices"

	"robotlb/internal/balancer"
)

// identifyServers matches nodes with the project's cloud servers by address. Listing the servers
// costs a request, so it does that only on a sign that some node is one.
func (p *planner) identifyServers(network *balancer.Network) {
	isUnusable := p.unusableIn(network)
	if !slices.ContainsFunc(p.spec.Nodes, isUnusable) && !p.hasUnexplainedServerTargets() {
		return
	}
	p.needs(Servers)
	index := indexServers(p.snapshot.Servers)
	for i, node := range p.spec.Nodes {
		// Only Robot servers are in a vSwitch, even one whose ExternalIP is that of a cloud server for NAT.
		if network != nil && hasAddressIn(node, network.VSwitchRanges()) {
			continue
		}
		id := p.matchServer(node, index, network)
		if id == 0 {
			continue
		}
		p.spec.Nodes[i] = node.OnServer(id)
		p.plan.Matched = append(p.plan.Matched, p.spec.Nodes[i])
	}
	// An unusable node may be a server that is newer than the list. A cluster whose cloud servers
	// all have their ID as the provider ID, or that has none, does not pay for that doubt at every resync.
	if slices.ContainsFunc(p.spec.Nodes, isUnusable) && (len(p.plan.Matched) > 0 || p.hasNodeInCloudSubnet(network)) {
		p.needsFresh(Servers)
	}
	// These are matched only to tell whose a present target is.
	for _, node := range p.spec.UnusableNodes {
		if id := p.matchServer(node, index, network); id != 0 && hasServerTarget(p.simulated, id) {
			p.plan.Matched = append(p.plan.Matched, node.OnServer(id))
		}
	}
}

// confirmMatches asks for a new list before a matched server becomes a target, because an address
// can pass to another server.
func (p *planner) confirmMatches() {
	if slices.ContainsFunc(p.plan.Matched, func(node balancer.Node) bool {
		return hasServerTarget(p.simulated, node.Server()) && !hasServerTarget(p.plan.Balancer, node.Server())
	}) {
		p.needsFresh(Servers)
	}
}

// unusableIn returns a test for a node that may be a cloud server, and that the balancer cannot
// reach by any of its addresses.
func (p *planner) unusableIn(network *balancer.Network) func(balancer.Node) bool {
	var in balancer.Network
	if network != nil {
		in = *network
	}
	vSwitch := in.VSwitchRanges()
	usable := func(target balancer.Target) bool {
		if _, refused := p.snapshot.Refusals[RouteTo(target, in.ID)]; refused {
			return false
		}
		if target.Private() {
			return balancer.Within(vSwitch, target.IP)
		}
		return p.public
	}
	return func(node balancer.Node) bool {
		return mayBeServer(node) && !slices.ContainsFunc(node.Candidates(network != nil), usable)
	}
}

// hasUnexplainedServerTargets reports whether robotlb has added server targets that no node's
// provider ID names. After a restart, that is all that is left of an earlier match. A balancer that
// is about to be created goes by the cluster's other balancers.
func (p *planner) hasUnexplainedServerTargets() bool {
	named := map[int64]bool{}
	for _, node := range p.spec.Nodes {
		if id := node.Server(); id != 0 {
			named[id] = true
		}
	}
	hasAny := func(b *balancer.Balancer) bool {
		return slices.ContainsFunc(b.Targets, func(t balancer.Target) bool { return t.Server != 0 && !named[t.Server] })
	}
	if p.simulated != nil {
		return p.marked(balancer.MarkerServerTargets) && hasAny(p.simulated)
	}
	return slices.ContainsFunc(p.snapshot.Balancers, func(b *balancer.Balancer) bool {
		return b.Labels[balancer.LabelClusterID] == p.spec.Owner.Cluster.ID && b.Labels.Has(balancer.MarkerServerTargets) && hasAny(b)
	})
}

func hasServerTarget(b *balancer.Balancer, id int64) bool {
	return b != nil && slices.ContainsFunc(b.Targets, func(t balancer.Target) bool { return t.Server == id })
}

func (p *planner) hasNodeInCloudSubnet(network *balancer.Network) bool {
	if network == nil {
		return false
	}
	cloud := network.CloudRanges()
	return slices.ContainsFunc(p.spec.Nodes, func(node balancer.Node) bool { return hasAddressIn(node, cloud) })
}

func hasAddressIn(node balancer.Node, ranges []netip.Prefix) bool {
	return slices.ContainsFunc(node.Addresses, func(ip netip.Addr) bool { return balancer.Within(ranges, ip) })
}
