package plan

import (
	"slices"

	"robotlb/internal/balancer"
)

// source returns the member whose balancer-wide settings apply, and whether it has inherited that from the founder.
func (g *group) source() (source balancer.Member, inherited bool) {
	labels := g.claim.Balancer.Labels
	if named, exists := g.Member(labels.Member(balancer.LabelSettingsFrom)); exists {
		return named, labels.Has(balancer.MarkerSettingsInherited)
	}
	inherited = labels.Has(balancer.LabelSettingsFrom)
	if holders := g.holdersBeside(balancer.Key{}); len(holders) > 0 {
		return holders[0], inherited
	}
	if i := slices.IndexFunc(g.Members, mayJoin); i >= 0 && !inherited {
		return g.Members[i], false
	}
	return g.self, inherited
}

func mayJoin(m balancer.Member) bool {
	return m.Active && m.Spec.Problem == nil && len(m.Spec.Ports) > 0
}

// newPlanner returns a planner for the whole balancer. It has the balancer-wide settings, and no ports or nodes yet.
func (g *group) newPlanner(source balancer.Member, inherited bool) *planner {
	spec, members := g.commonSpec(source), g.onBalancer()
	p := &planner{builder: *g.newBuilder(), share: g.newShare(source, inherited)}
	if g.claim.Balancer != nil {
		spec.Held = g.heldSettings(source, inherited)
		if source.Key != g.Self {
			// The rest decides the targets, on which the plans of all members must agree.
			spec.Held |= balancer.SharedParts &^ (balancer.PartNetwork | balancer.PartTargetAddresses | balancer.PartPublicInterface)
		}
		if inherited && !source.Annotated.Has(balancer.PartTargetAddresses) {
			spec.PublicTargets = g.claim.Balancer.Labels.Has(balancer.MarkerPublicTargets)
		}
		if growsAutomatically(source, members) {
			spec.Type, spec.Held = balancer.AutoType, spec.Held&^balancer.PartType
		}
		g.keepConnectivity(p, &spec, source)
		// Without a listener there is no traffic to interrupt.
		spec.AllowInterruption = len(g.claim.Balancer.Listeners) == 0 || !slices.ContainsFunc(members, func(m balancer.Member) bool { return !m.Spec.AllowInterruption })
	}
	p.spec, p.public = spec, spec.Public
	return p
}

// commonSpec takes from a member what concerns the balancer as a whole. What limits the member alone is for admit to judge.
func (g *group) commonSpec(source balancer.Member) balancer.Spec {
	from := source.Spec
	spec := balancer.Spec{
		Identity: g.Identity, Location: from.Location, Zone: from.Zone, LocationRequested: from.LocationRequested, Type: from.Type, Algorithm: from.Algorithm,
		Network: from.Network, PrivateIP: from.PrivateIP, Subnet: from.Subnet, PublicTargets: from.PublicTargets, Public: from.Public,
		PrimaryIPs: from.PrimaryIPs, ReverseDNS: from.ReverseDNS, ExtraLabels: from.ExtraLabels,
		Protect: from.Protect && !from.Limits.NoRetain, Unprotect: from.Unprotect,
		PrivateByDefault: from.PrivateByDefault, PublicAnnotated: from.PublicAnnotated,
		HealthCheckNodePort: g.self.Spec.HealthCheckNodePort, UnusableNodes: g.Unusable,
		AsHCCM: balancer.HCCMSpec{Kept: from.AsHCCM.Kept, PicksPrimaryIPs: from.AsHCCM.PicksPrimaryIPs},
		Limits: balancer.Limits{
			Applies: from.Limits.Applies && source.Key == g.Self,
			Types:   from.Limits.Types, Locations: from.Limits.Locations, Networks: from.Limits.Networks, PrimaryIPs: from.Limits.PrimaryIPs,
		},
	}
	spec.RequestedName = from.RequestedName
	// A cluster-wide group counts towards no namespace's limit.
	if !g.Group.IsClusterWide() {
		spec.Limits.MaxBalancers, spec.Neighbours = g.self.Spec.Limits.MaxBalancers, g.self.Spec.Neighbours
	}
	return spec
}

// heldSettings returns the balancer-wide parts that stay as they are, whatever the source's spec says.
func (g *group) heldSettings(source balancer.Member, inherited bool) balancer.Parts {
	if !source.Active || source.Denial != nil {
		return balancer.SharedParts
	}
	b, held, hccm := g.claim.Balancer, source.Spec.Held&balancer.SharedParts, source.Spec.AsHCCM
	if inherited {
		// The founder's departure changes nothing by itself. But it may have left before the balancer was attached.
		kept := balancer.SharedParts &^ (source.Annotated | balancer.PartTargetAddresses)
		if b.Network == 0 && !b.Public {
			kept &^= balancer.PartNetwork
		}
		held |= kept
	}
	for part, isKept := range map[balancer.Parts]bool{
		balancer.PartType: hccm.Kept.Has(balancer.FieldType), balancer.PartAlgorithm: hccm.Kept.Has(balancer.FieldAlgorithm), balancer.PartNetwork: hccm.NetworkUnset,
	} {
		if isKept {
			held |= part
		}
	}
	return held
}

// growsAutomatically reports whether the type is auto. Unless the source names a type, any member may ask for that.
func growsAutomatically(source balancer.Member, members []balancer.Member) bool {
	asks := func(m balancer.Member) bool {
		mayGrow := m.Key.Namespace == source.Key.Namespace || !m.Spec.Limits.Types.Limited
		return m.Active && m.Denial == nil && mayGrow && m.Spec.Type == balancer.AutoType && !m.Spec.Held.Has(balancer.PartType)
	}
	return asks(source) || source.Active && !source.Annotated.Has(balancer.PartType) && slices.ContainsFunc(members, asks)
}

// keepConnectivity holds a change of the public interface or of the network unless every member
// asks for it, because it changes their addresses and who can reach them.
func (g *group) keepConnectivity(p *planner, spec *balancer.Spec, source balancer.Member) {
	b, others := g.claim.Balancer, g.holdersBeside(source.Key)
	objects := func(m balancer.Member) bool { return !g.agreesOnPublic(m, spec.Public) }
	if spec.Held.Has(balancer.PartPublicInterface) || spec.Public && !g.mayTurnPublic(source) || slices.ContainsFunc(others, objects) {
		if b.Public && !spec.Public {
			// The spec of a private-only balancer has no values for these.
			spec.Held |= balancer.PartReverseDNS | balancer.PartTargetAddresses
		}
		spec.Public = b.Public
	}
	// As a held part, it would keep the ports of all members closed.
	spec.Held &^= balancer.PartPublicInterface
	if spec.Network != "" {
		p.needs(Networks)
	}
	// A new balancer is attached in a second step if it is to have a certain address.
	carriesNothing := b.Network == 0 && (len(b.Targets) == 0 || !b.Public)
	if !carriesNothing && slices.ContainsFunc(others, func(m balancer.Member) bool { return !g.agreesOnNetwork(m, *spec) }) {
		spec.Held |= balancer.PartNetwork
	}
}

func (g *group) agreesOnPublic(m balancer.Member, public bool) bool {
	return m.Active && m.Spec.Problem == nil && m.Spec.PublicAnnotated && m.Spec.Public == public && (!public || g.mayTurnPublic(m))
}

// mayTurnPublic is false too while a member has a listener to close or to give TLS, which another member's plan would not do first.
func (g *group) mayTurnPublic(m balancer.Member) bool {
	isStale := func(l balancer.Listener) bool {
		return !slices.ContainsFunc(m.Spec.Ports, func(port balancer.Port) bool {
			return port.Port == l.Port && port.NodePort == l.NodePort && port.Protocol == l.Protocol && !heldParts(port, l).Has(balancer.PartProtocol)
		})
	}
	return m.Spec.PublicAnnotated && !isRestricted(m) && !slices.ContainsFunc(g.listenersOf(m.Holder()), isStale)
}

func (g *group) agreesOnNetwork(m balancer.Member, spec balancer.Spec) bool {
	if !m.Active || m.Spec.Problem != nil || m.Spec.Network != spec.Network && (g.networkID(spec.Network) == 0 || g.networkID(m.Spec.Network) != g.networkID(spec.Network)) {
		return false
	}
	return g.claim.Balancer.Network == 0 || m.Annotated.Has(balancer.PartNetwork) && m.Spec.PrivateIP == spec.PrivateIP && m.Spec.Subnet == spec.Subnet
}

// retainFor returns the member for whose sake the balancer is to outlive the group, or "". The wish of one that has left stands.
func (g *group) retainFor(members []balancer.Member) balancer.Holder {
	if b := g.claim.Balancer; b != nil {
		noted := b.Labels.Member(balancer.LabelRetainFor)
		if m, _ := g.Member(noted); noted != "" && (!m.Active || m.Retains) {
			return noted
		}
	}
	if i := slices.IndexFunc(members, func(m balancer.Member) bool { return m.Retains }); i >= 0 {
		return members[i].Holder()
	}
	return ""
}
