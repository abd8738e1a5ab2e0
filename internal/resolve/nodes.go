package resolve

import (
	"net/netip"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/sharing"
	"robotlb/internal/slicex"
)

// resolveNodes picks the nodes that have the kind of address which the balancer is to use.
func resolveNodes(in input, l *layout) {
	nodes, b := sharing.NodesOf(in.Group, l.members, &l.Report), in.Record.Balancer
	var network *balancer.Network
	if l.attachment != nil && !l.PublicTargets {
		network = &l.attachment.Network
	}
	lacksAddress := func(n balancer.Node) bool { return !n.MayHaveTarget(network != nil) }
	chosen, lacking := slicex.Without(nodes.Candidates, lacksAddress), slicex.Filter(nodes.Candidates, lacksAddress)
	if l.Kept.All().Has(balancer.PartTargets) {
		// A balancer keeps its targets while no node is wanted.
		chosen = nil
	} else if in.IsShared() && in.Record.MayAddTargets() {
		// A member cannot know the kind of address, so it has not been warned yet.
		l.Note(balancer.NoAddress(lacking, chosen, network != nil, "[IPv4]")...)
	}
	dropsStandby := !in.IsShared() && in.Record.Use == owner.Live && !checksSteerTraffic(in, l)
	if dropsStandby {
		nodes.Unusable, chosen = slices.Concat(nodes.Unusable, slicex.Without(chosen, balancer.Node.CanServe)), balancer.Required(chosen)
	}
	if slices.ContainsFunc(chosen, balancer.Node.MayBeServer) {
		chosen, l.matched = findServers(in, l, chosen, nodes.Unusable, network)
		// Those that are no servers either have no address to use.
		hasNone := func(n balancer.Node) bool { return len(n.Candidates(network != nil)) == 0 }
		left := slicex.Without(chosen, hasNone)
		if in.Record.MayAddTargets() {
			l.Note(balancer.NoAddress(slicex.Filter(chosen, hasNone), left, network != nil, "[IPv4]")...)
		}
		chosen = left
	}
	chosen = l.HCCM.Nodes(chosen, l.matched, b, &l.Report)
	l.targets = plan.Targets{
		Nodes: chosen, Known: balancer.NodesByTarget(chosen, l.matched, nodes.Candidates, nodes.Unusable), Public: l.PublicTargets,
		RemovesServers: in.Record.MayRemoveServers(), Shared: in.IsShared(), FollowsAvailability: dropsStandby,
		Subsets: nodes.Local, KeepsCount: l.HCCM.KeepsTargetCount(), Seed: in.Record.Owner.Key().String(), TypeHint: l.Limits.TypeHint(),
	}
}

// checksSteerTraffic reports whether the health checks that a live balancer is left with keep traffic away from nodes on standby.
func checksSteerTraffic(in input, l *layout) bool {
	spec := in.Self.Spec
	// With a broken setting that decides on graceful mode, only the checks tell whether that was on.
	isSlow := func(l balancer.Listener) bool { return l.Check.Interval > balancer.GracefulInterval }
	if l.Kept.Invalid.Has(balancer.PartStandby) && slices.ContainsFunc(in.Record.Balancer.Listeners, isSlow) {
		return false
	}
	// A node without a Pod may pass a check of any other port than these.
	own := append(slicex.Map(l.ports, func(port sharing.Port) int { return port.NodePort }), spec.HealthCheckNodePort)
	return !spec.KeepsStandby || spec.HealthCheckNodePort == 0 || !slices.ContainsFunc(l.ports, func(port sharing.Port) bool {
		return port.Kept.Invalid.Has(balancer.PartCheckRequest) && !slices.Contains(own, port.Check.Port)
	})
}

// findServers gives server targets to the nodes that are cloud servers although their provider ID does not say so.
// Listing the servers costs a request, so it does that only on a sign that some node is one. The network may be nil.
func findServers(in input, l *layout, nodes, unusable []balancer.Node, network *balancer.Network) (all, matched []balancer.Node) {
	var through balancer.Network
	if network != nil {
		through = *network
	}
	b, isUnreachable := in.Record.Balancer, unreachableIn(in, through, l.Public)
	if (!in.Record.MayAddTargets() || !slices.ContainsFunc(nodes, isUnreachable)) && !hasUnexplainedServerTargets(in, nodes) {
		return nodes, nil
	}
	l.Needs(plan.Servers)
	index, vSwitch := balancer.IndexServers(in.Project.Servers), through.VSwitchRanges()
	all = slices.Clone(nodes)
	for i, node := range all {
		// Only Robot servers are in a vSwitch, even one whose ExternalIP is that of a cloud server for NAT.
		if id := index.Match(node, b, through.ID); id != 0 && !hasAddressIn(node, vSwitch) {
			all[i] = node.OnServer(id)
			matched = append(matched, all[i])
		}
	}
	// An unreachable node may be a server that is newer than the list. A cluster whose cloud servers
	// all have their ID as the provider ID, or that has none, does not pay for that doubt at every resync.
	inCloudSubnet := func(node balancer.Node) bool { return hasAddressIn(node, through.CloudRanges()) }
	if in.Record.MayAddTargets() && slices.ContainsFunc(all, isUnreachable) && (len(matched) > 0 || slices.ContainsFunc(all, inCloudSubnet)) {
		l.NeedsFresh(plan.Servers)
	}
	// These are matched only to tell whose a present target is.
	for _, node := range unusable {
		if id := index.Match(node, b, through.ID); id != 0 && b.HasServer(id) {
			matched = append(matched, node.OnServer(id))
		}
	}
	return all, matched
}

// unreachableIn returns a test for a node that may be a cloud server, and that the balancer cannot
// reach by any of its addresses. The network is the zero value for public targets.
func unreachableIn(in input, network balancer.Network, public bool) func(balancer.Node) bool {
	vSwitch := network.VSwitchRanges()
	usable := func(target balancer.Target) bool {
		if _, refused := in.snapshot.Refusals[plan.RouteTo(target, network.ID)]; refused {
			return false
		}
		if target.Private() {
			return balancer.Within(vSwitch, target.IP)
		}
		return public
	}
	return func(node balancer.Node) bool {
		return node.MayBeServer() && !slices.ContainsFunc(node.Candidates(network.ID != 0), usable)
	}
}

// hasUnexplainedServerTargets reports whether robotlb has added server targets that no node's
// provider ID names. After a restart, that is all that is left of an earlier match. A balancer that
// is about to be created goes by the cluster's other balancers.
func hasUnexplainedServerTargets(in input, nodes []balancer.Node) bool {
	named := map[int64]bool{}
	for _, node := range nodes {
		named[node.Server()] = true
	}
	isUnexplained := func(t balancer.Target) bool { return t.Server != 0 && !named[t.Server] }
	hasAny := func(b *balancer.Balancer) bool {
		return slices.ContainsFunc(b.Targets, isUnexplained)
	}
	if b := in.Record.Balancer; b != nil {
		return in.Record.MayRemoveServers() && hasAny(b) || in.AreGuests() && slices.ContainsFunc(b.Reached(), isUnexplained)
	}
	return slices.ContainsFunc(in.Project.Balancers, func(b *balancer.Balancer) bool {
		return owner.InCluster(b, in.Record.Owner.Cluster) && owner.HasAddedServers(b) && hasAny(b)
	})
}

func hasAddressIn(node balancer.Node, ranges []netip.Prefix) bool {
	return slices.ContainsFunc(node.Addresses, func(ip netip.Addr) bool { return balancer.Within(ranges, ip) })
}
