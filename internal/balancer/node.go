package balancer

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"robotlb/internal/notice"
	"robotlb/internal/slicex"
)

// Endpoints says what a node forwards a Service's traffic to.
type Endpoints uint8

// The values other than ReadyEndpoints occur only under externalTrafficPolicy: Local.
const (
	ReadyEndpoints Endpoints = iota
	// TerminatingEndpoints still get traffic, but the node fails its healthCheckNodePort.
	TerminatingEndpoints
	NoEndpoints
)

// Availability is the part of a node that changes during rollouts and reboots. It is not in the
// hash, because most such changes need no step. The zero value is a node in full service.
type Availability struct {
	NotReady bool
	// Leaving says that the node is being deleted or scaled down.
	Leaving   bool
	Endpoints Endpoints
	// Standby says that the node should get no new connections, and that its health check sees to
	// that. It stays a target, but has no claim to a slot.
	Standby bool
}

// Wanted reports whether the node should be added to a balancer that carries traffic. Hetzner may
// send traffic to a new target before it has checked it.
func (a Availability) Wanted() bool { return !a.NotReady && !a.Standby }

// CanServe reports whether the node can go on serving, as far as Kubernetes knows.
func (a Availability) CanServe() bool { return !a.Standby && a.Endpoints != NoEndpoints }

// ShouldPassChecks reports whether a failed health check of the node is a fault.
func (a Availability) ShouldPassChecks() bool { return !a.Standby && a.Endpoints == ReadyEndpoints }

// Node is a node with its candidate targets in order of preference.
type Node struct {
	Name string
	Availability
	// Internal is used by a balancer in a network, External by any other.
	Internal, External []Target
	// Addresses are those by which to look the node up among the cloud servers. Only a node that
	// may be one has them, and such a node may have no candidate target until it is found.
	Addresses []netip.Addr
}

// OnServer returns the node with a cloud server as its only target. Hetzner refuses a cloud
// server's addresses as IP targets.
func (n Node) OnServer(id int64) Node {
	n.Internal, n.External, n.Addresses = []Target{{Server: id, UsePrivateIP: true}}, []Target{{Server: id}}, nil
	return n
}

// Server returns the ID of the node's cloud server, or 0 if it is not known to be one.
func (n Node) Server() int64 {
	if len(n.Internal) == 0 {
		return 0
	}
	return n.Internal[0].Server
}

// Targets returns the candidates of both kinds.
func (n Node) Targets() []Target { return slices.Concat(n.Internal, n.External) }

// NodesByTarget indexes nodes by each of their candidates. Behind NAT several can have the same
// one, and then one that can serve is preferred.
func NodesByTarget(lists ...[]Node) map[Target]*Node {
	index := map[Target]*Node{}
	for _, nodes := range lists {
		for i := range nodes {
			for _, target := range nodes[i].Targets() {
				if other := index[target]; other == nil || !other.CanServe() && nodes[i].CanServe() {
					index[target] = &nodes[i]
				}
			}
		}
	}
	return index
}

// Candidates returns the targets for a balancer that is in a network, or in none.
func (n Node) Candidates(inNetwork bool) []Target {
	if inNetwork {
		return n.Internal
	}
	return n.External
}

// MayBeServer reports whether the node has yet to be looked up among the cloud servers.
func (n Node) MayBeServer() bool { return len(n.Addresses) > 0 }

// MayHaveTarget reports whether the node has a candidate, or may get one by being found among the cloud servers.
func (n Node) MayHaveTarget(inNetwork bool) bool {
	return len(n.Candidates(inNetwork)) > 0 || n.MayBeServer()
}

// Required leaves out the nodes on standby.
func Required(nodes []Node) []Node {
	return slicex.Without(nodes, func(n Node) bool { return n.Standby })
}

// NodeNamed returns the one of some nodes, sorted by name, that has a name, or nil.
func NodeNamed(sorted []Node, name string) *Node {
	if i, found := slices.BinarySearchFunc(sorted, name, func(n Node, name string) int { return cmp.Compare(n.Name, name) }); found {
		return &sorted[i]
	}
	return nil
}

// Names lists the names of nodes.
func Names(nodes []Node) []string { return slicex.Map(nodes, func(n Node) string { return n.Name }) }

// NoAddress returns the warning, if any, about nodes that have no address for the balancer to use.
func NoAddress(lacking, remaining []Node, inNetwork bool, families string) []notice.Notice {
	return LeftOut(lacking, remaining, func(names string) string {
		if inNetwork {
			return fmt.Sprintf("no InternalIP of the Service's family %s on %s. Give the kubelet the node's vSwitch address as --node-ip", families, names)
		}
		return fmt.Sprintf("no ExternalIP or public InternalIP of the Service's family %s on %s. Without a network the balancer needs one: "+
			"give it to the nodes, or set robotlb/lb-network to use their private InternalIPs", families, names)
	})
}

// LeftOut returns the warning, if any, about nodes that cannot be targets. It passes their names to explain.
func LeftOut(nodes, remaining []Node, explain func(names string) string) []notice.Notice {
	names := Names(Required(nodes))
	if len(names) == 0 {
		return nil
	}
	why := explain(notice.List(names))
	if len(Required(remaining)) == 0 {
		return []notice.Notice{NoTargets(why)}
	}
	return []notice.Notice{notice.New(notice.NodeWithoutAddress, "Some nodes are not targets: %s.", why)}
}

// NoTargets is the warning that no node is left to be a target.
func NoTargets(why string) notice.Notice {
	return notice.New(notice.NoTargets, "No node qualifies as a target: %s. Targets that the balancer has are kept.", why)
}
