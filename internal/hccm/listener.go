package hccm

import (
	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// Listener returns the wanted listener with its unset parts as the current one has them, since HCCM leaves
// those alone. The current one is the zero value for a closed port. The error is for an HTTPS port with no certificate to keep.
func (s Settings) Listener(wanted, current balancer.Listener, unset balancer.Parts, healthCheckNodePort int) (balancer.Listener, error) {
	if !s.On {
		return wanted, nil
	}
	if current.Port != 0 {
		wanted = wanted.Keeping(unset&keepableOptions(wanted, current), current)
		wanted = withUnsetRequest(wanted, current, unset, healthCheckNodePort)
	}
	// Hetzner may refuse a timeout above the interval, but one that it has taken can stay.
	if check := &wanted.Check; check.Timeout != current.Check.Timeout || check.Interval != current.Check.Interval {
		check.Timeout = min(check.Timeout, check.Interval)
	}
	if wanted.Protocol == balancer.HTTPS && unset.Has(balancer.PartCertificates) && len(wanted.HTTP.Certificates) == 0 {
		return wanted, notice.Stop(notice.ConflictingSettings,
			"Port %d is to be HTTPS, but has no certificate. Name one in load-balancer.hetzner.cloud/http-certificates, or change the protocol.", wanted.Port)
	}
	return wanted, nil
}

// keepableOptions are the parts, but for the check's request, that both listeners have a value for.
func keepableOptions(wanted, current balancer.Listener) balancer.Parts {
	parts := balancer.PartProxyProtocol | balancer.PartCheckTiming
	switch {
	case wanted.Protocol == balancer.TCP || current.Protocol == balancer.TCP:
		return parts
	case wanted.Protocol == balancer.HTTP:
		return parts | balancer.PartSessions
	}
	return parts | balancer.PartSessions | balancer.PartCertificates | balancer.PartRedirect
}

func withUnsetRequest(wanted, current balancer.Listener, unset balancer.Parts, healthCheckNodePort int) balancer.Listener {
	check, now := wanted.Check, current.Check
	// A request that was meant for kube-proxy is none to keep for the application.
	forKubeProxy := now.Port == healthCheckNodePort && now.AsksHealthz() || current.ChecksKubeProxy()
	if check.Protocol == balancer.HTTP && now.Protocol == balancer.HTTP && (!forKubeProxy || check.Port == now.Port) {
		return wanted.Keeping(unset&balancer.PartCheckHTTP, current)
	}
	return wanted
}
