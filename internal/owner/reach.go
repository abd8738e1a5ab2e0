package owner

import (
	"net/netip"
	"slices"
	"strings"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// Machines is what tells whether a target is one of the cluster's nodes.
type Machines struct {
	Nodes []Machine
	// DefaultNetwork is the ID of the one in the operator's settings: 0 if it is not found, and nil if they name none.
	DefaultNetwork *int64
	Servers        []balancer.Server
}

// Machine is a node, whether or not it qualifies as a target.
type Machine struct {
	Name      string
	Addresses []netip.Addr
	// Server is the cloud server in its provider ID, or 0. MayBeServer says that the provider ID leaves that open.
	Server      int64
	MayBeServer bool
}

// Lookups are the lists behind Machines that an answer rests on. Each costs a request, so they are read only on demand.
type Lookups struct{ Networks, Servers bool }

// reach works out where a balancer's targets lead, and notes which lists that takes.
type reach struct {
	Survey
	lookups Lookups
}

// leadsHere reports whether a listener's traffic arrives at this cluster's nodes. Unless this cluster
// chose the targets, none of the others may work: a server that has moved here from a live cluster
// stays a target there for a while, and closing the port would take that cluster off the air.
func (r *reach) leadsHere(b *balancer.Balancer, l balancer.Listener, ownTargets bool) bool {
	others := r.otherTargets(b, ownTargets)
	health := b.IndexHealth()
	mayWork := func(t balancer.Target) bool { return health.Of(t, l.Port) != balancer.Unhealthy }
	return len(others) < len(b.Reached()) && (ownTargets || !slices.ContainsFunc(others, mayWork))
}

// otherTargets lists those that are not known to be nodes.
func (r *reach) otherTargets(b *balancer.Balancer, ownTargets bool) []balancer.Target {
	return slicex.Without(b.Reached(), func(t balancer.Target) bool {
		if t.Server != 0 {
			return r.isNodesServer(t.Server, ownTargets)
		}
		// Networks can have the same ranges.
		return r.isNodesAddress(t.IP) && (!t.Private() || ownTargets || b.Network != 0 && b.Network == r.nodesNetwork())
	})
}

func (r *reach) isNodesAddress(ip netip.Addr) bool {
	return slices.ContainsFunc(r.Machines.Nodes, func(node Machine) bool { return slices.Contains(node.Addresses, ip) })
}

func (r *reach) isNodesServer(id int64, ownTargets bool) bool {
	nodes := r.Machines.Nodes
	if slices.ContainsFunc(nodes, func(node Machine) bool { return node.Server == id }) {
		return true
	}
	r.lookups.Servers = r.lookups.Servers || slices.ContainsFunc(nodes, func(node Machine) bool { return node.MayBeServer })
	i := slices.IndexFunc(r.Machines.Servers, func(server balancer.Server) bool { return server.ID == id })
	return i >= 0 && slices.ContainsFunc(nodes, func(node Machine) bool {
		return node.MayBeServer && r.runsOn(node, r.Machines.Servers[i], ownTargets)
	})
}

func (r *reach) runsOn(node Machine, server balancer.Server, ownTargets bool) bool {
	if slices.ContainsFunc(node.Addresses, func(ip netip.Addr) bool { return ip == server.IPv4 || server.IPv6.Contains(ip) }) {
		return true
	}
	for network, ips := range server.PrivateIPs {
		hasAddress := slices.ContainsFunc(ips, func(ip netip.Addr) bool { return slices.Contains(node.Addresses, ip) })
		if hasAddress && (ownTargets || strings.EqualFold(server.Name, node.Name) || network == r.nodesNetwork()) {
			return true
		}
	}
	return false
}

// nodesNetwork returns the ID of the network that has the nodes' private addresses, or 0 if that is not known.
func (r *reach) nodesNetwork() int64 {
	if r.Machines.DefaultNetwork == nil {
		return r.networkInUse()
	}
	r.lookups.Networks = true
	return *r.Machines.DefaultNetwork
}

// networkInUse is the only network in which this cluster's balancers get an answer from a node. A
// Service can name any network, so it is not enough that a balancer is in one.
func (r *reach) networkInUse() int64 {
	var found int64
	for _, b := range r.Balancers {
		answers := func(h balancer.TargetHealth) bool {
			return h.Health == balancer.Healthy && h.Target.Private() && r.isNodesAddress(h.Target.IP)
		}
		if b.Network == found || !InCluster(b, r.Cluster) || EverHandedOver(b) || !slices.ContainsFunc(b.Health, answers) {
			continue
		}
		if found != 0 {
			return 0
		}
		found = b.Network
	}
	return found
}
