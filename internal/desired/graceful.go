package desired

import (
	"slices"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

const (
	// gracefulTimeout leaves time for one lost packet to be sent again.
	gracefulTimeout = 2
	// gracefulRetries keeps one lost check from taking a target out. A healthCheckNodePort fails
	// while the node still forwards, so the second check costs no request.
	gracefulRetries = 2
	// nodePortRetries is for a check that fails only once the node's last Pod is gone, when every
	// further check means more lost requests.
	nodePortRetries = 1

	// kubeProxyHealthzPort fails its check while the node is being deleted or scaled down.
	kubeProxyHealthzPort = 10256
)

// withGracefulCheck replaces the protocol and the timing of a health check, but for what the Service sets itself.
func (b *builder) withGracefulCheck(v annotation.Values, localEndpoints bool) annotation.Values {
	if !v.Graceful {
		return v
	}
	if !hasCustomCheck(v) {
		v.CheckProtocol = balancer.TCP
	}
	if !v.Annotated(annotation.CheckTimeout) {
		v.CheckTimeout = gracefulTimeout
	}
	if !v.Annotated(annotation.CheckInterval) {
		v.CheckInterval = max(balancer.GracefulInterval, v.CheckTimeout)
	}
	switch {
	case v.Annotated(annotation.CheckRetries):
	case b.endpoints != nil && !localEndpoints:
		v.CheckRetries = nodePortRetries
	default:
		v.CheckRetries = gracefulRetries
	}
	return v
}

func hasCustomCheck(v annotation.Values) bool {
	return slices.ContainsFunc(customCheckKeys, func(name annotation.Name) bool { return setByAnnotation(v, name) })
}

// gracefulChecksLocalEndpoints reports whether robotlb/graceful has a port checked on the
// healthCheckNodePort. kube-proxy does not understand the PROXY header, which checks may carry.
func (b *builder) gracefulChecksLocalEndpoints(v annotation.Values, port int) bool {
	if !v.Graceful || b.endpoints == nil || b.service.Spec.HealthCheckNodePort == 0 || hasCustomCheck(v) || v.Annotated(annotation.CheckLocalEndpoints) {
		return false
	}
	if b.portInvalid[port].Has(balancer.PartProxyProtocol) {
		// Whether the listener sends the header is not known here.
		b.portInvalid[port] |= balancer.PartCheckRequest | balancer.PartCheckTiming
	}
	return !v.ProxyProtocol
}

// keepsStandby reports whether the health checks of all ports keep new connections away from a node
// that should get none, so that it can stay a target. If robotlb/graceful is broken, package resolve decides.
func (b *builder) keepsStandby(ports []Port) bool {
	own := NodePorts(b.service)
	i := slices.IndexFunc(ports, func(port Port) bool { return !slices.Contains(own, port.Check.Port) })
	if b.shares() && b.endpoints != nil {
		if i >= 0 {
			b.warnOfBlindCheck(ports[i].Port)
		}
		return true
	}
	// Static nodes stay targets either way, and package resolve must not take them out.
	if broken := b.values.Broken(annotation.Graceful); broken && (b.settings.StaticNodes || b.asHCCM()) || !broken && !b.values.Graceful {
		return false
	}
	if b.endpoints == nil {
		return !slices.ContainsFunc(ports, func(port Port) bool {
			return port.Check.Port != kubeProxyHealthzPort || !port.Check.AsksHealthz()
		})
	}
	if i >= 0 && !b.unreadable {
		b.Warn(notice.IneffectiveAnnotation,
			"%s does not keep nodes without a Pod as targets, because %s checks a port that may answer on them too. Remove the second setting.",
			b.values.Origin(annotation.Graceful), b.portValues[ports[i].Port].Origin(annotation.CheckPort))
	}
	return i < 0
}
