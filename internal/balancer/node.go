package balancer

import "net/netip"

// Node is a node that should get traffic, with its candidate targets in order of preference.
type Node struct {
	Name  string
	Ready bool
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

// Candidates returns the targets for a balancer that is in a network, or in none.
func (n Node) Candidates(inNetwork bool) []Target {
	if inNetwork {
		return n.Internal
	}
	return n.External
}
