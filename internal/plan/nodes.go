package plan

import (
	"fmt"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// resolveNodes gives server targets to the nodes that are cloud servers although their provider ID
// does not say so, and leaves out those that are not and have no address to use either.
func (p *planner) resolveNodes() {
	if !slices.ContainsFunc(p.spec.Nodes, mayBeServer) {
		return
	}
	network, known := p.networkOfNodes()
	if !known {
		return
	}
	p.spec.Nodes = slices.Clone(p.spec.Nodes)
	p.identifyServers(network)

	var lacking []string
	p.spec.Nodes = slices.DeleteFunc(p.spec.Nodes, func(node balancer.Node) bool {
		lacks := len(node.Candidates(network != nil)) == 0
		if lacks {
			lacking = append(lacking, node.Name)
		}
		return lacks
	})
	if len(lacking) > 0 {
		p.plan.Warnings = append(p.plan.Warnings, NoAddress(lacking, len(p.spec.Nodes), network != nil, "[IPv4]"))
	}
}

func mayBeServer(node balancer.Node) bool { return len(node.Addresses) > 0 }

// networkOfNodes returns the network in which the nodes are to be reached, or nil for none. If the
// Service names one that does not exist, the balancer stays in the one that it has. It reports
// false while the networks are not loaded, and if no balancer can be created.
func (p *planner) networkOfNodes() (network *balancer.Network, known bool) {
	if p.spec.Network == "" {
		return nil, true
	}
	p.needs(Networks)
	if named, err := findNetwork(p.snapshot.Networks, p.spec.Network); err == nil {
		return &named, true
	}
	if p.snapshot.Loaded&Networks == 0 || p.simulated == nil {
		return nil, false
	}
	if i := slices.IndexFunc(p.snapshot.Networks, func(n balancer.Network) bool { return n.ID == p.simulated.Network }); i >= 0 {
		return &p.snapshot.Networks[i], true
	}
	return nil, true
}

// NoAddress is the warning about nodes that have no address for the balancer to use, while a
// number of other nodes remain.
func NoAddress(nodes []string, remaining int, inNetwork bool, families string) notice.Notice {
	why := fmt.Sprintf("no ExternalIP or public InternalIP of the Service's family %s on %s. Without a network the balancer needs one: "+
		"give it to the nodes, or set robotlb/lb-network to use their private InternalIPs", families, notice.List(nodes))
	if inNetwork {
		why = fmt.Sprintf("no InternalIP of the Service's family %s on %s. Give the kubelet the node's vSwitch address as --node-ip", families, notice.List(nodes))
	}
	if remaining == 0 {
		return NoTargets(why)
	}
	return notice.New(notice.NodeWithoutAddress, "Some nodes are no targets: %s.", why)
}

// NoTargets is the warning that no node is left to be a target.
func NoTargets(why string) notice.Notice {
	return notice.New(notice.NoTargets, "No node qualifies as a target: %s. Targets that the balancer has are kept.", why)
}
