package desired

import (
	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// Check validates a Service by itself, for when there is no cluster to ask for nodes. It takes the
// Service for a new one, and leaves privacy and the policy to resolve.Offline.
func (s Settings) Check(service *corev1.Service) State {
	state := State{Role: s.Role(service)}
	if state.Role != Serve {
		return state
	}
	input := s.modeInput(service)
	m := input.decide(nil)
	state.Group = m.Placement.On
	b := s.newBuilder(service, Topology{}, m, state.Group)
	b.checkPlacement(input.Sharing, m.Placement)
	assumed := b.assumeDefaultNetwork()
	if state.Spec = b.spec(); assumed {
		// The policy cannot judge a network that has no name.
		state.Spec.Network = ""
	}
	b.warnOfPublishedLimit(state.Spec)
	state.Report, state.Err = b.Report, b.problem
	if pause := s.pause(service, state, Topology{}); pause != nil {
		state.Warnings = append(state.Warnings, notice.From(pause))
	}
	return state
}

// assumeDefaultNetwork gives a network to a private Service for which nothing sets one, since the operator's settings may.
func (b *builder) assumeDefaultNetwork() bool {
	v := b.values
	if v.Public || b.group.Guests || v.Origin(annotation.Network).Level != annotation.BuiltIn || v.Broken(annotation.Network) || v.Broken(annotation.PublicInterface) {
		return false
	}
	b.Warn(notice.ConflictingSettings,
		"%s makes the balancer private-only, which works only if the operator has a default network. "+
			"Name one with robotlb/lb-network, or give this command the operator's ROBOTLB_DEFAULT_NETWORK.", v.Origin(annotation.PublicInterface))
	b.values.Network = "the operator's default"
	return true
}

// warnOfPublishedLimit stands in for the project's list of types.
func (b *builder) warnOfPublishedLimit(spec Spec) {
	name := spec.Type
	if b.group.Guests || b.shares() && !b.values.Annotated(annotation.BalancerType) {
		// Somebody else may choose the type.
		name = balancer.AutoType
	}
	switch ports, room := len(spec.Ports), balancer.PublishedListeners[name]; {
	case room == 0 || ports <= room || b.invalid.Has(balancer.PartType):
	case ports > balancer.PublishedListeners[balancer.AutoType]:
		b.Warn(notice.TooManyPorts, "No type has room for %d listeners, so some ports would not be exposed. Move some to a second Service.", ports)
	default:
		b.Warn(notice.TooManyPorts, "Type %s has room for %d listeners, so some of the %d ports would not be exposed. Set robotlb/balancer-type to a larger type or to auto.", name, room, ports)
	}
}
