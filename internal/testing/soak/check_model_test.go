package soak

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/hetznersim"
)

// maxSteeringTime is the longest interval times retries with which a Service that is graceful by default keeps nodes on standby.
const maxSteeringTime = 10

// httpCheckRank is the rank of the most specific annotation that only an HTTP check has.
func (p portModel) httpCheckRank() int {
	return max(p.rank("lb-check-path"), p.rank("lb-check-host"), p.rank("lb-check-status-codes"), p.rank("lb-check-response"), p.rank("lb-check-tls"))
}

func (p portModel) checksLocalEndpoints() bool {
	rank := p.rank("lb-check-local-endpoints")
	return p.service.Spec.HealthCheckNodePort != 0 && rank > 0 && rank >= max(p.httpCheckRank(), p.rank("lb-check-port"), p.rank("lb-check-protocol"))
}

func (p portModel) asksForTwoChecks() bool {
	rank := p.rank("lb-check-local-endpoints")
	return p.checksLocalEndpoints() &&
		(rank == max(p.httpCheckRank(), p.rank("lb-check-port")) || rank == p.rank("lb-check-protocol") && p.value("lb-check-protocol") != "http")
}

func (p portModel) hasCustomCheck() bool {
	return p.httpCheckRank()+p.rank("lb-check-port")+p.rank("lb-check-protocol") > 0
}

func (s serviceModel) isLocal() bool {
	return s.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

func (s serviceModel) asksForGraceful() bool {
	return s.on("graceful") || s.isLocal() && s.Annotations[prefix+sharedBalancer] != "" && s.annotated("graceful") == ""
}

func (s serviceModel) mayBeGracefulByDefault() bool {
	return s.isLocal() && !s.asHCCM() && s.value("graceful") == ""
}

func (p portModel) isGraceful() bool {
	return p.service.asksForGraceful() || p.service.mayBeGracefulByDefault() && !p.hasCustomCheck()
}

// hasFallback reports whether robotlb chooses the check, and so goes back to the nodePort where its choice fails.
func (p portModel) hasFallback() bool {
	s := p.service
	return p.isGraceful() && !p.hasCustomCheck() && (!s.isLocal() || s.placement() != nil && p.value("lb-check-local-endpoints") == "")
}

// timedCheck is a TCP check of a port on the nodes.
func (p portModel) timedCheck(port int) hetznersim.HealthCheck {
	s, timeout, interval, retries := p.service, p.number("lb-timeout", 10), 15, 3
	if p.isGraceful() {
		timeout = p.number("lb-timeout", 2)
		interval, retries = max(3, timeout), 2
		switch {
		case s.placement() != nil && port != int(s.Spec.HealthCheckNodePort):
			retries = 1
		case !s.isLocal() && hasNodePort(s.Service, port):
			retries = 5
		}
	}
	interval = p.number("lb-check-interval", interval)
	return hetznersim.HealthCheck{Protocol: hetznersim.TCP, Port: port, Interval: interval, Timeout: min(timeout, interval), Retries: p.number("lb-retries", retries)}
}

func (p portModel) fallback() hetznersim.HealthCheck { return p.timedCheck(int(p.port.NodePort)) }

// check is the one that the Service asks for, or else the one that robotlb prefers.
func (p portModel) check() hetznersim.HealthCheck {
	check := p.timedCheck(p.number("lb-check-port", int(p.port.NodePort)))
	switch protocol := p.value("lb-check-protocol"); {
	case p.checksLocalEndpoints(), p.hasFallback():
		check = p.timedCheck(cmp.Or(int(p.service.Spec.HealthCheckNodePort), kubeProxyPort))
		check.Protocol, check.HTTP = hetznersim.HTTP, &hetznersim.HealthCheckHTTP{Path: "/healthz", StatusCodes: []string{"200"}}
	case protocol == "http", protocol == "https", protocol == "" && p.httpCheckRank() > 0, p.checksAsItListens():
		check.Protocol = hetznersim.HTTP
		check.HTTP = &hetznersim.HealthCheckHTTP{
			Domain:      p.value("lb-check-host"),
			Path:        cmp.Or(p.value("lb-check-path"), "/"),
			Response:    p.value("lb-check-response"),
			StatusCodes: strings.Split(cmp.Or(p.value("lb-check-status-codes"), "2??,3??"), ","),
			TLS:         protocol == "https" || p.on("lb-check-tls"),
		}
	}
	return check
}

// steersByChecks reports whether every port's health check fails soon enough on a node that should get no traffic.
func (s serviceModel) steersByChecks() bool {
	if !s.asksForGraceful() && (!s.mayBeGracefulByDefault() || s.w.setup.staticNodes) {
		return false
	}
	local := s.placement() != nil
	return !slices.ContainsFunc(s.ports(), func(p portModel) bool {
		switch check := p.check(); {
		case !p.isGraceful(), !s.asksForGraceful() && check.Interval*check.Retries > maxSteeringTime:
			return true
		case local:
			return !hasNodePort(s.Service, check.Port) && check.Port != int(s.Spec.HealthCheckNodePort)
		default:
			return check.Port != kubeProxyPort || check.HTTP == nil || check.HTTP.Path != "/healthz" || p.hasFallback()
		}
	})
}

func (s serviceModel) maySteerByChecks() bool {
	return s.steersByChecks() || s.broken() && (s.value("graceful") != "" || s.mayBeGracefulByDefault())
}
