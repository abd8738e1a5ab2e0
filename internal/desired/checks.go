package desired

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

var httpCheckKeys = []annotation.Name{
	annotation.CheckPath, annotation.CheckHost, annotation.CheckStatusCodes, annotation.CheckResponse, annotation.CheckTLS,
}

var customCheckKeys = append([]annotation.Name{annotation.CheckPort, annotation.CheckProtocol}, httpCheckKeys...)

// healthCheck returns a port's check, and its FallbackRetries.
func (b *builder) healthCheck(v annotation.Values, port, nodePort int) (check balancer.HealthCheck, fallbackRetries int) {
	timed := b.gracefulMode(v).withTiming(v)
	check = balancer.HealthCheck{
		Protocol: checkProtocol(timed),
		Port:     cmp.Or(b.checkPort(v, port), nodePort),
		Interval: timed.CheckInterval,
		Timeout:  b.checkTimeout(timed, port),
		HTTP: balancer.HTTPCheck{
			Host:        v.CheckHost,
			Path:        v.CheckPath,
			Response:    v.CheckResponse,
			StatusCodes: v.CheckStatusCodes,
			TLS:         v.CheckTLS,
		},
	}
	if check.Protocol == balancer.HTTPS {
		check.Protocol, check.HTTP.TLS = balancer.HTTP, true
	}
	if b.checksLocalEndpoints(v, port) {
		check = check.OfKubeProxy(int(b.service.Spec.HealthCheckNodePort))
	} else if preferred := b.preferredCheckPort(v); preferred != 0 {
		check, fallbackRetries = check.OfKubeProxy(preferred), b.gracefulRetriesOn(nodePort, v)
	}
	check.Retries = b.gracefulRetriesOn(check.Port, v)
	return check, fallbackRetries
}

// checkPort returns the port on the nodes that lb-check-port means for a listener, or 0.
func (b *builder) checkPort(v annotation.Values, listener int) int {
	asked, origin := v.CheckPort, v.Origin(annotation.CheckPort)
	i := slices.IndexFunc(b.service.Spec.Ports, func(port corev1.ServicePort) bool {
		return isTCP(port) && port.NodePort != 0 && (int(port.Port) == asked.Number || asked.Name != "" && port.Name == asked.Name)
	})
	if i < 0 {
		if asked.Name != "" {
			b.invalidatePort(listener, balancer.PartCheckRequest, notice.Stop(notice.InvalidAnnotation,
				"Annotation %s is invalid: the Service has no TCP port of that name with a nodePort. Name one, or give the number of a port on the nodes.", origin))
		}
		return asked.Number
	}
	port := b.service.Spec.Ports[i]
	if asked.Name != "" {
		return int(port.NodePort)
	}
	if port.NodePort != port.Port && origin.Level != annotation.HCCM {
		b.Warn(notice.CheckPortAmbiguous,
			"%s checks port %d of the nodes themselves, not the Service's port %[2]d. If you mean the Service's, give the annotation that port's name (%s).",
			origin, asked.Number, cmp.Or(port.Name, "it needs one first"))
	}
	return asked.Number
}

// checkProtocol defaults to HTTP if a robotlb/ annotation sets an HTTP-only option, such as the path.
func checkProtocol(v annotation.Values) balancer.Protocol {
	implied := slices.ContainsFunc(httpCheckKeys, func(name annotation.Name) bool {
		return v.Origin(name).Level >= annotation.Service && setByAnnotation(v, name)
	})
	if implied && v.Origin(annotation.CheckProtocol).Level < annotation.Service && v.CheckProtocol != balancer.HTTPS {
		return balancer.HTTP
	}
	return cmp.Or(v.CheckProtocol, hccmCheckProtocol(v))
}

func setByAnnotation(v annotation.Values, name annotation.Name) bool {
	// HCCM ignores its HTTP-only options for a TCP check.
	if v.Origin(name).Level == annotation.HCCM && slices.Contains(httpCheckKeys, name) && cmp.Or(v.CheckProtocol, hccmCheckProtocol(v)) == balancer.TCP {
		return false
	}
	return v.Annotated(name) && (name != annotation.CheckTLS || v.CheckTLS)
}

// checkTimeout caps the timeout at the interval. A longer timeout is an error only if the Service
// sets it at least as specifically as the interval; an inherited one is capped silently.
func (b *builder) checkTimeout(v annotation.Values, port int) int {
	timeout, interval := v.Origin(annotation.CheckTimeout), v.Origin(annotation.CheckInterval)
	if b.asHCCM() && min(timeout.Level, interval.Level) < annotation.Service {
		// Package resolve caps it, once it knows what the listener has.
		return v.CheckTimeout
	}
	if v.CheckTimeout > v.CheckInterval && timeout.Level >= max(annotation.Service, interval.Level) {
		b.invalidatePort(port, balancer.PartCheckTiming, contradiction(
			"%s is longer than the check interval of %d s from %s. Lower the timeout or raise the interval.", timeout, v.CheckInterval, interval))
	}
	return min(v.CheckTimeout, v.CheckInterval)
}

// checksLocalEndpoints reports whether to check the healthCheckNodePort. If a custom health check
// is configured too, the more specific of the two settings wins.
func (b *builder) checksLocalEndpoints(v annotation.Values, port int) bool {
	if !v.CheckLocalEndpoints {
		return false
	}
	own := v.Origin(annotation.CheckLocalEndpoints)
	if b.service.Spec.HealthCheckNodePort == 0 {
		if own.Level >= annotation.Service {
			b.ineffective(own, "externalTrafficPolicy: Local")
		}
		return false
	}
	if slices.ContainsFunc(customCheckKeys, func(name annotation.Name) bool { return setByAnnotation(v, name) && v.Origin(name).Level > own.Level }) {
		return false
	}
	for _, name := range customCheckKeys {
		switch other := v.Origin(name); {
		case !setByAnnotation(v, name) || other.Level < own.Level:
		case name != annotation.CheckProtocol || v.CheckProtocol != balancer.HTTP:
			b.invalidatePort(port, balancer.PartCheckRequest, contradiction(
				"%s checks /healthz on the healthCheckNodePort, but %s asks for another check. Remove one of them.", own, other))
		}
	}
	return true
}
