package plan

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// keepUnset gives the fields that HCCM would leave alone the values that the balancer has.
func (p *planner) keepUnset() {
	if !p.spec.Owner.AsHCCM {
		return
	}
	b := p.simulated
	if p.spec.AsHCCM.NetworkUnset && b != nil && b.Network != 0 {
		// HCCM would have detached it, so the variable was probably not copied.
		p.hold(balancer.PartNetwork, notice.Stop(notice.ConflictingSettings,
			"The balancer is in a network, but HCLOUD_NETWORK is not set, so it stays as it is. "+
				"Set that variable on robotlb as it was on Hetzner's cloud controller manager, or detach the balancer with robotlb/lb-network: none."))
	}
	if b == nil {
		b = &balancer.Balancer{}
	} else {
		keep(p.spec.AsHCCM.Kept, balancer.FieldType, &p.spec.Type, b.Type.Name)
		keep(p.spec.AsHCCM.Kept, balancer.FieldAlgorithm, &p.spec.Algorithm, b.Algorithm)
	}
	for i := range p.spec.Ports {
		port := &p.spec.Ports[i]
		current, open := b.Listener(port.Port)
		if open {
			keepUnsetOptions(port, current)
			keepUnsetCheck(port, current, p.spec.HealthCheckNodePort)
		}
		// Hetzner may refuse a timeout above the interval, but one that it has taken can stay.
		if check := &port.Check; check.Timeout != current.Check.Timeout || check.Interval != current.Check.Interval {
			check.Timeout = min(check.Timeout, check.Interval)
		}
		if port.Protocol == balancer.HTTPS && port.Kept.Has(balancer.FieldCertificates) && len(port.HTTP.Certificates) == 0 {
			port.Held |= balancer.PartProtocol
			p.hold(port.Held, notice.Stop(notice.ConflictingSettings,
				"Port %d is to be HTTPS, but has no certificate. Name one in load-balancer.hetzner.cloud/http-certificates, or change the protocol.", port.Port))
		}
	}
}

func keep[T any](kept, field balancer.Fields, wanted *T, current T) {
	if kept.Has(field) {
		*wanted = current
	}
}

func keepUnsetOptions(port *balancer.Port, current balancer.Listener) {
	kept, wanted, now := port.Kept, &port.HTTP, current.HTTP
	keep(kept, balancer.FieldProxyProtocol, &port.ProxyProtocol, current.ProxyProtocol)
	if port.Protocol == balancer.TCP || current.Protocol == balancer.TCP {
		return
	}
	keep(kept, balancer.FieldSticky, &wanted.Sticky, now.Sticky)
	keep(kept, balancer.FieldCookieName, &wanted.CookieName, now.CookieName)
	keep(kept, balancer.FieldCookieLifetime, &wanted.CookieLifetime, now.CookieLifetime)
	keep(kept, balancer.FieldIdleTimeout, &wanted.IdleTimeout, now.IdleTimeout)
	if port.Protocol == balancer.HTTPS {
		keep(kept, balancer.FieldCertificates, &wanted.Certificates, now.Certificates)
		keep(kept, balancer.FieldRedirect, &wanted.Redirect, now.Redirect)
	}
}

func keepUnsetCheck(port *balancer.Port, current balancer.Listener, healthCheckNodePort int) {
	kept, wanted, now := port.Kept, &port.Check, current.Check
	keep(kept, balancer.FieldCheckInterval, &wanted.Interval, now.Interval)
	keep(kept, balancer.FieldCheckTimeout, &wanted.Timeout, now.Timeout)
	keep(kept, balancer.FieldCheckRetries, &wanted.Retries, now.Retries)
	switch onKubeProxy := func(check balancer.HealthCheck) bool { return check.Port == healthCheckNodePort && check.AsksHealthz() }; {
	case onKubeProxy(*wanted) && port.ProxyProtocol && kept.Has(balancer.FieldProxyProtocol) && now.Port != healthCheckNodePort:
		// The check was chosen for a listener without the PROXY header, which kube-proxy does not understand.
		wanted.Protocol, wanted.Port, wanted.HTTP = balancer.TCP, port.NodePort, balancer.HTTPCheck{}
	// A request that was meant for kube-proxy is none to keep for the application.
	case wanted.Protocol == balancer.HTTP && now.Protocol == balancer.HTTP && (!onKubeProxy(now) && !looksMeantForKubeProxy(current) || wanted.Port == now.Port):
		keep(kept, balancer.FieldCheckHost, &wanted.HTTP.Host, now.HTTP.Host)
		keep(kept, balancer.FieldCheckPath, &wanted.HTTP.Path, now.HTTP.Path)
		keep(kept, balancer.FieldCheckResponse, &wanted.HTTP.Response, now.HTTP.Response)
		keep(kept, balancer.FieldCheckStatusCodes, &wanted.HTTP.StatusCodes, now.HTTP.StatusCodes)
		keep(kept, balancer.FieldCheckTLS, &wanted.HTTP.TLS, now.HTTP.TLS)
	}
}

// looksMeantForKubeProxy recognises robotlb's check of a healthCheckNodePort that the Service no longer has.
func looksMeantForKubeProxy(l balancer.Listener) bool {
	return l.Check.Port != l.NodePort && l.Check.AsksHealthz() && slices.Equal(l.Check.HTTP.StatusCodes, []string{"200"})
}
