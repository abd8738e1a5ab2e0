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
	mode     annotation.IPMode
	// modifiesTraffic says that some listener adds a PROXY header or speaks HTTP, rather than only
	// forwarding TCP.
	modifiesTraffic bool
	// sourceFamilies are the IP families in which the balancer connects to the nodes from its public address.
	sourceFamilies []corev1.IPFamily
}

func (b *builder) publishing(spec balancer.Spec) Publishing {
	v := b.values
	p := Publishing{
		hostname: v.Hostname,
		public:   spec.Public,
		ipv6:     v.PublishIPv6,
		private:  v.PublishPrivateIP && spec.Network != "",
		mode:     v.IPMode,
		modifiesTraffic: slices.ContainsFunc(spec.Ports, func(port balancer.Port) bool {
			return port.ProxyProtocol || port.Protocol != balancer.TCP
		}),
	}
	// Many bare-metal nodes have their public address as their InternalIP.
	if spec.Network == "" || slices.ContainsFunc(spec.Nodes, func(node balancer.Node) bool { return len(node.Internal) > 0 && !node.Internal[0].Private() }) {
		p.sourceFamilies = b.families()
	}
	return p
}

// Ingress returns the status for a balancer. It reports false while an address
// is missing, because some consumers read the status once and never see a later update.
func (p Publishing) Ingress(b *balancer.Balancer) ([]corev1.LoadBalancerIngress, bool) {
	var addresses []netip.Addr
	public := p.public && b.Public
	if public {
		addresses = append(addresses, b.IPv4.IP)
	}
	if public && p.ipv6 {
		addresses = append(addresses, b.IPv6.IP)
	}
	if !public || p.private {
		addresses = append(addresses, b.PrivateIP)
	}
	var ingress []corev1.LoadBalancerIngress
	for _, ip := range addresses {
		if !ip.IsValid() {
			return nil, false
		}
		isSource := ip == b.PrivateIP || slices.Contains(p.sourceFamilies, familyOf(ip))
		ingress = append(ingress, corev1.LoadBalancerIngress{IP: ip.String(), IPMode: new(p.ipMode(isSource))})
	}
	if p.hostname != "" {
		return []corev1.LoadBalancerIngress{{Hostname: p.hostname}}, true
	}
	return ingress, true
}

// ipMode is Proxy wherever VIP would break traffic. Under VIP, kube-proxy routes in-cluster traffic
// directly to the Pods and bypasses the balancer. With IPVS, every node also binds the address
// locally, so replies to a balancer that connects from that address never leave the node.
func (p Publishing) ipMode(isSource bool) corev1.LoadBalancerIPMode {
	if p.mode == annotation.IPModeProxy || p.mode == annotation.IPModeAuto && (p.modifiesTraffic || isSource) {
		return corev1.LoadBalancerIPModeProxy
	}
	return corev1.LoadBalancerIPModeVIP
}
