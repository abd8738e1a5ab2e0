package desired

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
)

// Publishing says how a balancer appears in its Service's status.
type Publishing struct {
	hostname string
	public   bool
	ipv6     bool
	private  bool
	// hidesPrivate leaves the private address out even where there is no other.
	hidesPrivate bool
	mode         annotation.IPMode
	// modifiesTraffic says that some port asks for a PROXY header or for HTTP.
	modifiesTraffic bool
	// fromPublic says that the balancer is to connect to the nodes from its public address.
	fromPublic bool
	// fromPrivate says that it may also connect from its private address.
	fromPrivate bool
	families    []corev1.IPFamily

	// kept parts are taken from the balancer, or from last, which is the Service's present status.
	kept balancer.Parts
	last []corev1.LoadBalancerIngress
}

func (b *builder) publishing(spec Spec) Publishing {
	v := b.values
	if spec.HCCM.NetworkUnset {
		// Package resolve leaves the balancer in any network that it has.
		spec.Kept.Invalid |= balancer.PartNetwork
	}
	p := Publishing{
		hostname: v.Hostname,
		public:   spec.Public || spec.Kept.Invalid.Has(balancer.PartPublicInterface),
		ipv6:     v.PublishIPv6 || b.onlyIPv6() && v.Origin(annotation.PublishIPv6).Level == annotation.BuiltIn,
		private:  v.PublishPrivateIP && (spec.Network != "" || spec.Kept.Invalid.Has(balancer.PartNetwork)),
		mode:     v.IPMode,
		modifiesTraffic: slices.ContainsFunc(spec.Ports, func(port Port) bool {
			return !port.Kept.Invalid.Has(balancer.PartProtocol|balancer.PartProxyProtocol|balancer.PartSessions) && modifiesTraffic(port.Listener)
		}),
		// Many bare-metal nodes have their public address as their InternalIP.
		fromPublic:  !b.privateTargets() || slices.ContainsFunc(spec.Nodes, func(node balancer.Node) bool { return len(node.Internal) > 0 && !node.Internal[0].Private() }),
		fromPrivate: !spec.PublicTargets,
		families:    b.families(),
		kept:        spec.Kept.Invalid,
		last:        ReadStored(b.service).Ingress,
	}
	if b.asHCCM() {
		b.publishAsHCCM(&p, spec.Ports)
	}
	if b.shares() {
		b.publishAsMember(&p)
	}
	if p.kept.Has(balancer.PartPublished) {
		p.keepPublished()
	}
	return p
}

// keepPublished goes on publishing the kinds of address that the status has.
func (p *Publishing) keepPublished() {
	p.hostname, p.ipv6, p.private, p.hidesPrivate = "", false, false, false
	for i, entry := range p.last {
		switch ip, _ := netip.ParseAddr(entry.IP); {
		case entry.Hostname != "":
			p.hostname = entry.Hostname
		case ip.Is6():
			p.ipv6 = true
		case i > 0:
			p.private = true
		}
	}
}

// modifiesTraffic reports whether a listener does more than forward TCP.
func modifiesTraffic(l balancer.Listener) bool { return l.ProxyProtocol || l.Protocol != balancer.TCP }

// Ingress returns the status for a balancer. It reports false while an address is missing, because
// some consumers read the status once and never see a later update. It also does if a broken
// setting leaves unknown what to publish.
func (p Publishing) Ingress(b *balancer.Balancer) ([]corev1.LoadBalancerIngress, bool) {
	addresses := p.addresses(b)
	switch {
	case slices.Contains(addresses, netip.Addr{}), p.kept.Has(balancer.PartPublished) && len(p.last) == 0:
		return nil, false
	case p.hostname != "":
		return []corev1.LoadBalancerIngress{{Hostname: p.hostname}}, true
	case p.kept.Has(balancer.PartIPMode) && (len(p.last) == 0 || p.last[0].IP == ""):
		return nil, false
	}
	var ingress []corev1.LoadBalancerIngress
	for _, ip := range addresses {
		ingress = append(ingress, corev1.LoadBalancerIngress{IP: ip.String(), IPMode: p.ipMode(b, ip)})
	}
	return ingress, true
}

func (p Publishing) addresses(b *balancer.Balancer) []netip.Addr {
	var addresses []netip.Addr
	public := p.public && b.Public
	if public {
		addresses = append(addresses, b.IPv4.IP)
	}
	if public && p.ipv6 {
		addresses = append(addresses, b.IPv6.IP)
	}
	// A balancer in no network has no private address to wait for, if a kept part keeps it out of one.
	if !public && !p.hidesPrivate || p.private && (b.Network != 0 || !p.kept.Has(balancer.PartNetwork|balancer.PartPublished)) {
		addresses = append(addresses, b.PrivateIP)
	}
	return addresses
}

// ipMode is Proxy wherever VIP would break traffic. Under VIP, kube-proxy routes in-cluster traffic
// directly to the Pods and bypasses the balancer. With IPVS, every node also binds the address
// locally, so replies to a balancer that connects from that address never leave the node.
func (p Publishing) ipMode(b *balancer.Balancer, ip netip.Addr) *corev1.LoadBalancerIPMode {
	if p.kept.Has(balancer.PartIPMode) {
		// An address that is new gets the mode of the first one.
		i := slices.IndexFunc(p.last, func(entry corev1.LoadBalancerIngress) bool { return entry.IP == ip.String() })
		return p.last[max(i, 0)].IPMode
	}
	isSource := p.connectsPublicly(b) && slices.Contains(p.families, familyOf(ip))
	if ip == b.PrivateIP {
		isSource = p.fromPrivate || slices.ContainsFunc(b.Targets, balancer.Target.Private)
	}
	modifies := p.modifiesTraffic || slices.ContainsFunc(b.Listeners, modifiesTraffic)
	if p.mode == annotation.IPModeProxy || p.mode == annotation.IPModeAuto && (modifies || isSource) {
		return new(corev1.LoadBalancerIPModeProxy)
	}
	return new(corev1.LoadBalancerIPModeVIP)
}

// connectsPublicly reports whether the balancer reaches some node from its public address, or is about to.
func (p Publishing) connectsPublicly(b *balancer.Balancer) bool {
	if p.kept.Has(balancer.PartNetwork | balancer.PartTargetAddresses | balancer.PartTargets) {
		return b.Network == 0 || slices.ContainsFunc(b.Targets, func(t balancer.Target) bool { return !t.Private() })
	}
	// The network that the Service names may be one that cannot be found or joined.
	return p.fromPublic || b.Network == 0 && len(b.Targets) > 0
}
