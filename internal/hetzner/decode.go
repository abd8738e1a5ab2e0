package hetzner

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"k8s.io/utils/ptr"

	"robotlb/internal/balancer"
)

// parseIP gives the zero address for null, which Hetzner sends while it has assigned none.
func parseIP(text string) netip.Addr {
	ip, _ := netip.ParseAddr(text)
	return ip.Unmap()
}

func parseRange(text string) netip.Prefix {
	if ip := parseIP(text); ip.IsValid() {
		return netip.PrefixFrom(ip, ip.BitLen())
	}
	prefix, _ := netip.ParsePrefix(text)
	return prefix
}

func toBalancer(raw schema.LoadBalancer) (int64, *balancer.Balancer) {
	v4, v6 := raw.PublicNet.IPv4, raw.PublicNet.IPv6
	b := &balancer.Balancer{
		ID:        raw.ID,
		Name:      raw.Name,
		Labels:    raw.Labels,
		Algorithm: balancer.Algorithm(raw.Algorithm.Type),
		Protected: raw.Protection.Delete,
		Created:   raw.Created,
		Public:    raw.PublicNet.Enabled,
		IPv4:      balancer.PublicAddress{IP: parseIP(v4.IP), ReverseDNS: v4.DNSPtr, Blocked: v4.Blocked, PrimaryIP: v4.ID},
		IPv6:      balancer.PublicAddress{IP: parseIP(v6.IP), ReverseDNS: v6.DNSPtr, Blocked: v6.Blocked, PrimaryIP: v6.ID},
		Traffic:   balancer.Traffic{In: raw.IngoingTraffic, Out: raw.OutgoingTraffic, Included: raw.IncludedTraffic},
	}
	_, b.Type = toType(raw.LoadBalancerType)
	_, b.Location = toLocation(raw.Location)
	if len(raw.PrivateNet) > 0 {
		b.Network, b.PrivateIP = raw.PrivateNet[0].Network, parseIP(raw.PrivateNet[0].IP)
	}
	for _, service := range raw.Services {
		b.Listeners = append(b.Listeners, toListener(service))
	}
	for _, rawTarget := range raw.Targets {
		target := toTarget(rawTarget)
		b.Targets = append(b.Targets, target)
		b.ExtraSlots += max(len(rawTarget.Targets)-1, 0)
		b.Health = appendHealth(b.Health, target, balancer.Target{}, rawTarget)
		for _, rawServer := range rawTarget.Targets {
			server := balancer.Target{Server: toTarget(rawServer).Server, UsePrivateIP: target.UsePrivateIP}
			b.Selected, b.Health = append(b.Selected, server), appendHealth(b.Health, target, server, rawServer)
		}
	}
	return b.ID, b
}

func toListener(raw schema.LoadBalancerService) balancer.Listener {
	listener := balancer.Listener{
		Port:          raw.ListenPort,
		NodePort:      raw.DestinationPort,
		Protocol:      balancer.Protocol(raw.Protocol),
		ProxyProtocol: raw.Proxyprotocol,
	}
	if http := raw.HTTP; http != nil {
		listener.HTTP = balancer.HTTPOptions{
			Certificates:   http.Certificates,
			Redirect:       http.RedirectHTTP,
			Sticky:         http.StickySessions,
			CookieName:     http.CookieName,
			CookieLifetime: http.CookieLifetime,
			IdleTimeout:    http.TimeoutIdle,
		}
	}
	if check := raw.HealthCheck; check != nil {
		listener.Check = balancer.HealthCheck{
			Protocol: balancer.Protocol(check.Protocol),
			Port:     check.Port,
			Interval: check.Interval,
			Timeout:  check.Timeout,
			Retries:  check.Retries,
		}
		if http := check.HTTP; http != nil {
			listener.Check.HTTP = balancer.HTTPCheck{Host: http.Domain, Path: http.Path, Response: http.Response, StatusCodes: http.StatusCodes, TLS: http.TLS}
		}
	}
	return listener.Normalized()
}

// toTarget goes by the type: Hetzner may fill the fields of the others with zeroes.
func toTarget(raw schema.LoadBalancerTarget) balancer.Target {
	switch {
	case raw.Type == targetIP && raw.IP != nil:
		return balancer.Target{IP: parseIP(raw.IP.IP)}
	case raw.Type == targetServer && raw.Server != nil:
		return balancer.Target{Server: raw.Server.ID, UsePrivateIP: raw.UsePrivateIP}
	case raw.LabelSelector != nil:
		return balancer.Target{Selector: raw.LabelSelector.Selector, UsePrivateIP: raw.UsePrivateIP}
	default:
		return balancer.Target{Selector: "unknown type " + raw.Type, UsePrivateIP: raw.UsePrivateIP}
	}
}

func appendHealth(health []balancer.TargetHealth, target, selected balancer.Target, raw schema.LoadBalancerTarget) []balancer.TargetHealth {
	for _, status := range raw.HealthStatus {
		health = append(health, balancer.TargetHealth{
			Target:     target,
			Selected:   selected,
			Port:       status.ListenPort,
			Health:     balancer.Health(status.Status),
			Detail:     ptr.Deref(status.Detail, ""),
			HTTPStatus: ptr.Deref(status.HTTPStatusCode, 0),
		})
	}
	return health
}

func toType(raw schema.LoadBalancerType) (int64, balancer.Type) {
	size := balancer.Type{
		ID:              raw.ID,
		Name:            raw.Name,
		MaxListeners:    raw.MaxServices,
		MaxTargets:      raw.MaxTargets,
		MaxCertificates: raw.MaxAssignedCertificates,
		MaxConnections:  raw.MaxConnections,
		MonthlyPrices:   make(map[string]string, len(raw.Prices)),
	}
	if raw.Deprecation != nil {
		size.Deprecated, size.UnavailableAfter = true, raw.Deprecation.UnavailableAfter
	}
	for _, price := range raw.Prices {
		size.MonthlyPrices[price.Location] = price.PriceMonthly.Net
	}
	return raw.ID, size
}

func toLocation(raw schema.Location) (int64, balancer.Location) {
	return raw.ID, balancer.Location{ID: raw.ID, Name: raw.Name, Zone: raw.NetworkZone}
}

func toNetwork(raw schema.Network) (int64, balancer.Network) {
	network := balancer.Network{ID: raw.ID, Name: raw.Name, Range: parseRange(raw.IPRange)}
	for _, subnet := range raw.Subnets {
		network.Subnets = append(network.Subnets, balancer.Subnet{Range: parseRange(subnet.IPRange), Zone: subnet.NetworkZone, VSwitch: subnet.Type == "vswitch"})
	}
	return raw.ID, network
}

func toServer(raw schema.Server) (int64, balancer.Server) {
	server := balancer.Server{
		ID: raw.ID, Name: raw.Name, IPv4: parseIP(raw.PublicNet.IPv4.IP), IPv6: parseRange(raw.PublicNet.IPv6.IP),
		PrivateIPs: map[int64][]netip.Addr{},
	}
	for _, attachment := range raw.PrivateNet {
		for _, ip := range append([]string{attachment.IP}, attachment.AliasIPs...) {
			server.PrivateIPs[attachment.Network] = append(server.PrivateIPs[attachment.Network], parseIP(ip))
		}
	}
	return raw.ID, server
}

func toPrimaryIP(raw schema.PrimaryIP) (int64, balancer.PrimaryIP) {
	ip := balancer.PrimaryIP{
		ID:         raw.ID,
		Name:       raw.Name,
		Range:      parseRange(raw.IP),
		Assigned:   ptr.Deref(raw.AssigneeID, 0) != 0,
		Blocked:    raw.Blocked,
		AutoDelete: raw.AutoDelete,
	}
	_, ip.Location = toLocation(raw.Location)
	return raw.ID, ip
}

func (c *Client) toCertificate(raw schema.Certificate) (int64, balancer.Certificate) {
	certificate := balancer.Certificate{ID: raw.ID, Name: raw.Name, Labels: raw.Labels, Managed: raw.Type == "managed", Expires: raw.NotValidAfter}
	for _, domain := range raw.DomainNames {
		certificate.Domains = append(certificate.Domains, strings.ToLower(domain))
	}
	slices.Sort(certificate.Domains)
	status := ptr.Deref(raw.Status, schema.CertificateStatusRef{})
	switch {
	case status.Issuance == "pending":
		certificate.State = balancer.IssuePending
	case status.Issuance == "failed":
		certificate.State = balancer.IssueFailed
	case status.Renewal == "failed":
		certificate.State = balancer.RenewalFailed
	}
	certificate.Failure = "Hetzner gives no reason"
	if status.Error != nil {
		certificate.Failure = c.sanitize(fmt.Sprintf("%s (%s)", status.Error.Message, status.Error.Code))
	}
	return raw.ID, certificate
}
