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
	// localRetries is for a check that fails only once the node's last Pod is gone, when every
	// further check means more lost requests.
	localRetries = 1
	// clusterRetries is for a check that kube-proxy forwards to any Pod. While it counts a dead node's Pods as
	// ready, some checks of every node fail, and fewer retries would take all nodes out together.
	clusterRetries = 5

	// maxSteeringTime is how long a check may take to change a target's health, for moving targets to be no quicker.
	maxSteeringTime = 10
)

// gracefulMode says whether health checks steer a port's traffic, and which settings win over that.
type gracefulMode int

const (
	notGraceful gracefulMode = iota
	// gracefulByDefault yields to every setting.
	gracefulByDefault
	// gracefulAsAsked yields only to the Service's annotations.
	gracefulAsAsked
)

func (b *builder) gracefulMode(v annotation.Values) gracefulMode {
	switch {
	// Other members bring targets that have none of the Service's Pods, so its checks must tell the nodes apart.
	case v.Graceful, IsLocal(b.service) && b.shares() && !v.Annotated(annotation.Graceful):
		return gracefulAsAsked
	case b.defaultsToGraceful(v) && !hasCustomCheck(v) && !gracefulByDefault.yieldsTo(v, annotation.CheckProtocol):
		return gracefulByDefault
	}
	return notGraceful
}

// defaultsToGraceful reports whether a port is graceful unless it has a check of its own.
func (b *builder) defaultsToGraceful(v annotation.Values) bool {
	return IsLocal(b.service) && !b.asHCCM() && !gracefulByDefault.yieldsTo(v, annotation.Graceful)
}

// keepGracefulMode keeps what a broken setting of a port's check would otherwise change by turning the default mode on or off.
func (b *builder) keepGracefulMode(port int) {
	invalid, v := b.portInvalid[port], b.portValues[port]
	if invalid.Has(balancer.PartCheckRequest|balancer.PartCheckTiming) && b.defaultsToGraceful(v) && b.gracefulMode(v) != gracefulAsAsked {
		b.portInvalid[port] |= balancer.PartCheckTiming
		b.invalid |= balancer.PartStandby
	}
}

func (m gracefulMode) yieldsTo(v annotation.Values, name annotation.Name) bool {
	return v.Annotated(name) || m == gracefulByDefault && v.Origin(name).Level > annotation.BuiltIn
}

// withTiming replaces the protocol and the timing of a health check, but for what the mode yields to.
func (m gracefulMode) withTiming(v annotation.Values) annotation.Values {
	if m == notGraceful {
		return v
	}
	if !hasCustomCheck(v) {
		v.CheckProtocol = balancer.TCP
	}
	if !m.yieldsTo(v, annotation.CheckTimeout) {
		v.CheckTimeout = gracefulTimeout
	}
	if !m.yieldsTo(v, annotation.CheckInterval) {
		v.CheckInterval = max(balancer.GracefulInterval, v.CheckTimeout)
	}
	return v
}

// gracefulRetriesOn returns the retries for a check of a port on the nodes.
func (b *builder) gracefulRetriesOn(port int, v annotation.Values) int {
	switch m := b.gracefulMode(v); {
	case m == notGraceful || m.yieldsTo(v, annotation.CheckRetries):
		return v.CheckRetries
	case b.endpoints != nil && port != int(b.service.Spec.HealthCheckNodePort):
		return localRetries
	case !IsLocal(b.service) && slices.Contains(NodePorts(b.service), port):
		return clusterRetries
	}
	return gracefulRetries
}

func hasCustomCheck(v annotation.Values) bool {
	return slices.ContainsFunc(customCheckKeys, func(name annotation.Name) bool { return setByAnnotation(v, name) })
}

// preferredCheckPort returns the port of kube-proxy that robotlb checks where it can, or 0 if that is not for robotlb to choose.
func (b *builder) preferredCheckPort(v annotation.Values) int {
	switch m := b.gracefulMode(v); {
	case m == notGraceful || hasCustomCheck(v):
		return 0
	case !IsLocal(b.service):
		return balancer.KubeProxyPort
	case b.endpoints == nil || m.yieldsTo(v, annotation.CheckLocalEndpoints):
		return 0
	}
	return int(b.service.Spec.HealthCheckNodePort)
}

// keepsStandby reports whether the health checks of all ports keep new connections away from a node
// that should get none, so that it can stay a target.
func (b *builder) keepsStandby(ports []Port) bool {
	own := NodePorts(b.service)
	i := slices.IndexFunc(ports, func(port Port) bool { return !slices.Contains(own, port.Check.Port) })
	if b.shares() && b.endpoints != nil {
		if i >= 0 {
			b.warnOfBlindCheck(ports[i].Port)
		}
		return true
	}
	if !b.steersTraffic(ports) {
		return false
	}
	if b.endpoints == nil {
		// Only from Kubernetes 1.30, and only with kube-proxy itself, does that port fail on a node that is leaving. So it takes asking for.
		return !slices.ContainsFunc(ports, func(port Port) bool {
			return port.Check.Port != balancer.KubeProxyPort || !port.Check.AsksHealthz() || port.FallbackRetries != 0
		})
	}
	if i >= 0 && !b.unreadable {
		b.Warn(notice.IneffectiveAnnotation,
			"%s does not keep nodes without a Pod as targets, because %s checks a port that may answer on them too. Remove the second setting.",
			b.values.Origin(annotation.Graceful), b.portValues[ports[i].Port].Origin(annotation.CheckPort))
	}
	return i < 0
}

// steersTraffic reports whether all ports are graceful, and quick enough. If robotlb/graceful is broken, package resolve decides.
func (b *builder) steersTraffic(ports []Port) bool {
	// Static nodes stay targets either way, and must not be taken out or held back.
	if b.values.Broken(annotation.Graceful) {
		return !b.settings.StaticNodes && !b.asHCCM()
	}
	// The ports decide, because each may turn off what the Service's annotations ask of the check.
	return (len(ports) > 0 || b.gracefulMode(b.values) != notGraceful) && !slices.ContainsFunc(ports, func(port Port) bool {
		m := b.gracefulMode(b.portValues[port.Port])
		return m == notGraceful || m == gracefulByDefault && (b.settings.StaticNodes || port.Check.Interval*port.Check.Retries > maxSteeringTime)
	})
}
