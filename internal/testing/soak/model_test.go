package soak

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// serviceModel is the oracle's reading of a Service. It follows the manual and calls
// none of the operator's code, and it knows only the values that histories use.
type serviceModel struct {
	*corev1.Service
	w        *world
	topology *topology
}

func (w *world) modelOf(s *corev1.Service) serviceModel { return serviceModel{s, w, &w.topology} }

func wantsBalancer(s *corev1.Service) bool {
	return s != nil && !ignored(s) && s.DeletionTimestamp == nil && s.Spec.Type == corev1.ServiceTypeLoadBalancer &&
		ptr.Deref(s.Spec.LoadBalancerClass, "robotlb") == "robotlb"
}

func (s serviceModel) value(name string) string {
	if value := s.annotated(name); value != "" {
		return value
	}
	if s.asHCCM() {
		return s.hccmDefault(name)
	}
	return s.w.setup.defaults[name]
}

func (s serviceModel) on(name string) bool { return s.value(name) == "true" }

func (s serviceModel) privateOnly() bool { return s.value("lb-public-interface") == "false" }

// saysPublic and saysPrivate go by the Service's own annotation, and by no default.
func (s serviceModel) saysPublic() bool  { return s.annotated("lb-public-interface") == "true" }
func (s serviceModel) saysPrivate() bool { return s.annotated("lb-public-interface") == "false" }

// isPublicByDefault reports whether a new balancer would be public although the Service does not ask for that.
func (s serviceModel) isPublicByDefault() bool { return !s.privateOnly() && !s.saysPublic() }

// retains also holds for a policy that cannot be read.
func (s serviceModel) retains() bool { return cmp.Or(s.value("deletion-policy"), "delete") != "delete" }

// restricted holds on a private balancer too, because the ranges of a history cover no network.
func (s serviceModel) restricted() bool {
	return len(s.Spec.LoadBalancerSourceRanges) > 0 && !s.on("ignore-source-ranges")
}

func (s serviceModel) unreadable() bool {
	return slices.Contains(slices.Collect(maps.Values(s.Annotations)), invalid)
}

func (s serviceModel) primaryIP() string {
	return when(!s.privateOnly(), cmp.Or(s.value("lb-primary-ip"), s.Spec.LoadBalancerIP))
}

// network is 0 for none.
func (s serviceModel) network() int64 { return s.w.networks[s.value("lb-network")] }

// privateTargets reports whether the balancer is to reach the nodes through its network.
func (s serviceModel) privateTargets() bool {
	return s.network() != 0 && (s.value("lb-private-targets") != "false" || s.privateOnly())
}

func (s serviceModel) algorithm() hetznersim.Algorithm {
	return hetznersim.Algorithm(strings.ReplaceAll(cmp.Or(s.value("lb-algorithm"), "least-connections"), "-", "_"))
}

// reverseDNS has the names for IPv4 and IPv6.
func (s serviceModel) reverseDNS() (names [2]string) {
	for i, family := range []string{"-ipv4", "-ipv6"} {
		names[i] = when(!s.privateOnly(), cmp.Or(s.value("lb-reverse-dns"+family), s.value("lb-reverse-dns")))
	}
	return names
}

// balancerName is for a new balancer.
func (s serviceModel) balancerName() string {
	if s.asHCCM() {
		return cmp.Or(s.value("balancer"), ("a" + strings.ReplaceAll(string(s.UID), "-", ""))[:32])
	}
	return cmp.Or(s.value("balancer"), s.w.defaultName(keyOf(s.Service)))
}

func (s serviceModel) attachmentUpToDate(b hetznersim.Balancer) bool {
	if s.network() == 0 || b.Network != s.network() {
		return b.Network == s.network()
	}
	ip, subnet := s.value("lb-private-ip"), s.value("lb-subnet")
	return (ip == "" || ip == b.PrivateIP.String()) && (subnet == "" || netip.MustParsePrefix(subnet).Contains(b.PrivateIP))
}

func (s serviceModel) ports() []portModel {
	var ports []portModel
	for _, port := range s.Spec.Ports {
		if port.Protocol == corev1.ProtocolTCP {
			ports = append(ports, portModel{s, port})
		}
	}
	return ports
}

// redirecting returns the one port that port 80 leads to, or 0.
func (s serviceModel) redirecting() int32 {
	var asking []int32
	for _, port := range s.ports() {
		if port.protocol() == hetznersim.HTTPS && port.on("lb-redirect-http") {
			asking = append(asking, port.port.Port)
		}
	}
	switch {
	case len(asking) == 0:
		return 0
	case slices.Contains(asking, 443):
		return 443
	}
	return slices.Min(asking)
}

func (s serviceModel) domainLists() []string {
	var lists []string
	for _, port := range s.ports() {
		if domains := port.domains(); domains != "" {
			lists = append(lists, domains)
		}
	}
	slices.Sort(lists)
	return slices.Compact(lists)
}

// contradiction is a pair of settings that cannot both be applied, and an edit that resolves it.
type contradiction struct {
	holds bool
	fix   func(*corev1.Service)
}

func without(names ...string) func(*corev1.Service) {
	return func(s *corev1.Service) { unannotate(s, names...) }
}

func (s serviceModel) addressOutsideSubnet() bool {
	ip, subnet := s.value("lb-private-ip"), s.value("lb-subnet")
	return s.network() != 0 && ip != "" && subnet != "" && !netip.MustParsePrefix(subnet).Contains(netip.MustParseAddr(ip))
}

func (s serviceModel) asksForPublicTargetsInVain() bool {
	return s.privateOnly() && s.network() != 0 && s.annotated("lb-private-targets") == "false"
}

func (s serviceModel) lacksNetworkOfHCCM() bool {
	return s.value("lb-network") == "" && s.Annotations[prefix+"lb-private-targets"] == "" && s.hccmAnnotation("lb-private-targets") == "true"
}

func (s serviceModel) contradictions() []contradiction {
	ports := s.ports()
	return slices.DeleteFunc([]contradiction{
		{s.privateOnly() && s.network() == 0, fixtures.Annotations("lb-public-interface", "true")},
		{s.asksForPublicTargetsInVain(), without("lb-private-targets")},
		{s.lacksNetworkOfHCCM(), without("lb-private-targets")},
		{s.privateOnly() && s.value("lb-primary-ip") != "", without("lb-primary-ip")},
		{s.value("lb-location") != "" && s.value("lb-network-zone") != "", without("lb-location")},
		{s.addressOutsideSubnet(), without("lb-private-ip")},
		{slices.ContainsFunc(ports, portModel.lacksCertificate), fixtures.Annotations("lb-certificates", "old")},
		{s.redirecting() != 0 && slices.ContainsFunc(ports, func(p portModel) bool { return p.port.Port == 80 }), without("lb-redirect-http")},
		{slices.ContainsFunc(ports, portModel.asksForTwoChecks), without("lb-check-local-endpoints")},
	}, func(c contradiction) bool { return !c.holds })
}

// portModel is a serviceModel as it applies to one port.
type portModel struct {
	service serviceModel
	port    corev1.ServicePort
}

func (p portModel) value(name string) string {
	return cmp.Or(p.service.Annotations[prefix+name+portSuffix(p.port)], p.service.value(name))
}

func (p portModel) on(name string) bool { return p.value(name) == "true" }

func (p portModel) number(name string, fallback int) int {
	if n, err := strconv.Atoi(p.value(name)); err == nil {
		return n
	}
	return fallback
}

// rank is 2 for the port's own annotation, 1 for the Service's, and 0 for none or one that is off.
func (p portModel) rank(name string) int {
	switch value := p.value(name); {
	case value == "" || value == "false":
		return 0
	case p.service.Annotations[prefix+name+portSuffix(p.port)] == "":
		return 1
	}
	return 2
}

func (p portModel) protocol() hetznersim.Protocol {
	return hetznersim.Protocol(cmp.Or(p.value("lb-protocol"), "tcp"))
}

func (p portModel) domains() string {
	return when(p.protocol() == hetznersim.HTTPS, p.value("lb-certificate-domains"))
}

func (p portModel) lacksCertificate() bool {
	return p.protocol() == hetznersim.HTTPS && p.domains() == "" && p.value("lb-certificates") == ""
}

// listener takes the IDs of the managed certificates by their domains.
func (p portModel) listener(managed map[string]int64) hetznersim.Service {
	listener := hetznersim.Service{
		Protocol:        p.protocol(),
		ListenPort:      int(p.port.Port),
		DestinationPort: int(p.port.NodePort),
		ProxyProtocol:   p.on("lb-proxy-mode"),
		HealthCheck:     p.check(),
	}
	if listener.Protocol == hetznersim.TCP {
		return listener
	}
	http := &hetznersim.ServiceHTTP{TimeoutIdle: p.number("lb-idle-timeout", 50), RedirectHTTP: p.service.redirecting() == p.port.Port}
	if p.on("lb-sticky-sessions") {
		http.StickySessions, http.CookieName, http.CookieLifetime = true, cmp.Or(p.value("lb-cookie-name"), "HCLBSTICKY"), p.number("lb-cookie-lifetime", 300)
	}
	if names := p.value("lb-certificates"); names != "" && listener.Protocol == hetznersim.HTTPS {
		for name := range strings.SplitSeq(names, ",") {
			http.Certificates = append(http.Certificates, p.service.w.certificates[name])
		}
	}
	if domains := p.domains(); domains != "" {
		http.Certificates = append(http.Certificates, managed[domains])
	}
	listener.HTTP = http
	return listener
}
