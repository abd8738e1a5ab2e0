package balancer

import (
	"net/netip"
	"slices"
	"strings"
)

// evidence is how strongly a server's addresses show that it is a given node. One address can
// mislead: networks may have the same ranges, and nodes behind NAT report the gateway's public address.
type evidence int

const (
	noEvidence evidence = iota
	publicAddress
	// privateAddress is one in the balancer's network, or of a server that is a target already.
	privateAddress
	// twoSigns are any two of a public address, a private address and the name.
	twoSigns
)

// Match returns the ID of the cloud server that is most likely the node, or 0 for none. The balancer may be
// nil. The network is the one through which it is to reach the nodes, or 0.
func (index ServerIndex) Match(node Node, b *Balancer, network int64) int64 {
	if network == 0 && b != nil {
		// A balancer that leaves its network must know its nodes until their public targets are in.
		network = b.Network
	}
	var id int64
	best := noEvidence
	for _, ip := range node.Addresses {
		for _, server := range index[addressRange(ip)] {
			if found := evidenceFor(node, server, b, network); found > best {
				id, best = server.ID, found
			}
		}
	}
	return id
}

// evidenceFor weighs a server that has at least one of the node's addresses.
func evidenceFor(node Node, server *Server, b *Balancer, network int64) evidence {
	public := slices.ContainsFunc(node.Addresses, func(ip netip.Addr) bool { return ip == server.IPv4 || server.IPv6.Contains(ip) })
	var private, inNetwork bool
	for id, ips := range server.PrivateIPs {
		if slices.ContainsFunc(ips, func(ip netip.Addr) bool { return slices.Contains(node.Addresses, ip) }) {
			private, inNetwork = true, inNetwork || id == network
		}
	}
	switch {
	// A kubelet names its node after the hostname, in lower case.
	case public && private, strings.EqualFold(server.Name, node.Name):
		return twoSigns
	case inNetwork, private && b.HasServer(server.ID):
		return privateAddress
	case public:
		return publicAddress
	}
	return noEvidence
}

// ServerIndex holds the cloud servers by the addressRange of each of their addresses.
type ServerIndex map[netip.Prefix][]*Server

// IndexServers indexes the cloud servers.
func IndexServers(servers []Server) ServerIndex {
	index := ServerIndex{}
	for i, server := range servers {
		addresses := []netip.Addr{server.IPv4, server.IPv6.Addr()}
		for _, ips := range server.PrivateIPs {
			addresses = append(addresses, ips...)
		}
		for _, ip := range addresses {
			if ip.IsValid() {
				index[addressRange(ip)] = append(index[addressRange(ip)], &servers[i])
			}
		}
	}
	return index
}

// addressRange returns what a cloud server has with this address: the one IPv4 address, or an IPv6 /64.
func addressRange(ip netip.Addr) netip.Prefix {
	return netip.PrefixFrom(ip, min(ip.BitLen(), 64)).Masked()
}
