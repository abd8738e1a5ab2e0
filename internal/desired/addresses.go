package desired

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/balancer"
)

func (b *builder) withTargets(chosen []*corev1.Node, standby map[*corev1.Node]bool) []balancer.Node {
	inNetwork := b.privateTargets()
	nodes := make([]balancer.Node, 0, len(chosen))
	var lacking, overIPv4 []balancer.Node
	for _, source := range chosen {
		// On a shared balancer, only package resolve knows which kind of address is needed.
		switch node := b.node(source, standby[source]); {
		case b.shares() || node.MayHaveTarget(inNetwork):
			nodes = append(nodes, node)
		case b.needsIPv4(source):
			overIPv4 = append(overIPv4, node)
		default:
			lacking = append(lacking, node)
		}
	}
	b.lacksAddresses = len(lacking)+len(overIPv4) > 0
	b.Warnings = append(b.Warnings, balancer.LeftOut(overIPv4, nodes, func(names string) string { return "no IPv6 target for " + names + ", because " + addIPv4 })...)
	b.Warnings = append(b.Warnings, balancer.NoAddress(lacking, nodes, inNetwork, fmt.Sprint(b.families()))...)
	return nodes
}

// families lists the Service's families, the primary one first. HCCM reaches every node over IPv4, and so does a shared balancer.
func (b *builder) families() []corev1.IPFamily {
	if len(b.service.Spec.IPFamilies) == 0 || b.asHCCM() || b.shares() {
		return []corev1.IPFamily{corev1.IPv4Protocol}
	}
	return b.service.Spec.IPFamilies
}

func (b *builder) onlyIPv6() bool { return !slices.Contains(b.families(), corev1.IPv4Protocol) }

// reachesOverIPv6 reports whether the node's preferred target is an IPv6 address.
func (b *builder) reachesOverIPv6(source *corev1.Node) bool {
	if len(b.families()) == 1 {
		return b.onlyIPv6()
	}
	candidates := withCandidates(balancer.Node{}, source, b.families()).Candidates(b.privateTargets())
	return len(candidates) > 0 && candidates[0].IP.Is6()
}

func familyOf(ip netip.Addr) corev1.IPFamily {
	if ip.Is4() {
		return corev1.IPv4Protocol
	}
	return corev1.IPv6Protocol
}

// withCandidates adds the targets by which a balancer can reach a node, from inside a network and
// from outside.
func withCandidates(node balancer.Node, source *corev1.Node, families []corev1.IPFamily) balancer.Node {
	// Hetzner reaches a server target over IPv4.
	serversUsable := slices.Contains(families, corev1.IPv4Protocol)
	switch id, isCloud := serverID(source); {
	case isCloud && serversUsable:
		return node.OnServer(id)
	case isCloud:
		return node
	case serversUsable && !isRobot(source):
		node.Addresses = allAddresses(source)
	}
	node.Internal = addresses(source, corev1.NodeInternalIP, families)
	node.External = addresses(source, corev1.NodeExternalIP, families)
	// Without a cloud controller manager, a kubelet reports the public address as the InternalIP.
	if !slices.ContainsFunc(node.External, isPublic) {
		for _, target := range node.Internal {
			if isPublic(target) {
				node.External = append(node.External, target)
			}
		}
	}
	// Networks are IPv4 only, so a private address goes first whatever the primary family.
	if i := slices.IndexFunc(node.Internal, balancer.Target.Private); i > 0 {
		node.Internal[0], node.Internal[i] = node.Internal[i], node.Internal[0]
	}
	return node
}

func isPublic(target balancer.Target) bool { return balancer.IsPublic(target.IP) }

func allAddresses(node *corev1.Node) []netip.Addr {
	var all []netip.Addr
	for _, address := range node.Status.Addresses {
		if ip, err := netip.ParseAddr(address.Address); err == nil && isIPAddress(address) {
			all = append(all, ip.Unmap())
		}
	}
	return all
}

func isIPAddress(address corev1.NodeAddress) bool {
	return address.Type == corev1.NodeInternalIP || address.Type == corev1.NodeExternalIP
}

func addresses(node *corev1.Node, kind corev1.NodeAddressType, families []corev1.IPFamily) []balancer.Target {
	var targets []balancer.Target
	for _, family := range families {
		for _, address := range node.Status.Addresses {
			if address.Type != kind {
				continue
			}
			if ip, err := netip.ParseAddr(address.Address); err == nil && ip.Zone() == "" && familyOf(ip.Unmap()) == family {
				targets = append(targets, balancer.Target{IP: ip.Unmap()})
			}
		}
	}
	return targets
}

// serverID reads hcloud://<number>. Robot servers are hcloud://bm-<number>, and do not match.
func serverID(node *corev1.Node) (int64, bool) {
	text, found := strings.CutPrefix(node.Spec.ProviderID, "hcloud://")
	if !found {
		return 0, false
	}
	id, err := strconv.ParseUint(text, 10, 63)
	return int64(id), err == nil && id > 0
}

func isRobot(node *corev1.Node) bool {
	return strings.HasPrefix(node.Spec.ProviderID, "hrobot://") || strings.HasPrefix(node.Spec.ProviderID, "hcloud://bm-")
}
