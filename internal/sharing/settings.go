package sharing

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/hccm"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/policy"
	"robotlb/internal/slicex"
)

// Source is the member whose balancer-wide settings apply.
type Source struct {
	desired.Member
	// Inherited says that it has come after the founder, so that only its annotations count and not its defaults.
	Inherited bool
}

// SourceOf returns the source of a balancer that exists.
func SourceOf(g *Group) Source {
	if !g.IsShared() {
		return Source{Member: g.Self}
	}
	source := bySeniority(g)
	// A private balancer gets its network in a second step. Until then it has no address, so any member may complete it.
	if b := g.Record.Balancer; b != nil && b.Network == 0 && !b.Public && (source.Spec.Network == "" || keptBySource(g, source).Has(balancer.PartNetwork)) {
		if m, found := slicex.Find(g.Members.All, func(m desired.Member) bool { return MayJoin(m) && m.Spec.Network != "" }); found {
			return Source{m, true}
		}
	}
	return source
}

// bySeniority returns the member that the labels name, or else the next in line.
func bySeniority(g *Group) Source {
	named, exists := g.member(g.labelled.SettingsFrom)
	if exists && !named.Spec.Lingers {
		return Source{named, g.labelled.Inherited}
	}
	inherited := g.labelled.SettingsFrom != ""
	holders := g.holdersBeside(balancer.Key{})
	switch staying := slicex.Without(holders, func(m desired.Member) bool { return m.Spec.Lingers }); {
	case len(staying) > 0:
		return Source{staying[0], inherited}
	case exists:
		return Source{named, g.labelled.Inherited}
	case len(holders) > 0:
		return Source{holders[0], inherited}
	}
	if first, found := slicex.Find(g.Members.All, MayJoin); found && !inherited {
		return Source{Member: first}
	}
	return Source{g.Self, inherited}
}

// Settings are the balancer-wide settings that apply.
type Settings struct {
	desired.Wide
	Kept   balancer.Kept
	Source Source
	// Identity is that of the balancer's owner, with the name that the source asks for.
	Identity owner.Identity
	HCCM     hccm.Settings
	// Limits are the source's, which alone hears of a violation. But the number of balancers is limited as for the Service that the plan is for.
	Limits     policy.Limits
	Neighbours []owner.Neighbour
}

// SettingsOf returns the source's settings, and keeps the parts that are not for this plan to change.
func SettingsOf(g *Group, source Source, reads *plan.Reads) Settings {
	if g.AreGuests() {
		return guestSettings(g)
	}
	from := source.Spec
	s := Settings{Wide: from.Wide, Kept: from.Kept, Source: source, Identity: g.Identity, HCCM: from.HCCM, Limits: from.Limits, Neighbours: g.Self.Spec.Neighbours}
	s.Identity.RequestedName, s.Limits.MaxBalancers = from.RequestedName, g.Self.Spec.Limits.MaxBalancers
	if from.Lingers {
		s.Kept.Shared = balancer.SharedParts
	}
	if !g.IsShared() {
		return s
	}
	// A shared balancer is robotlb's own, whatever a member's was before.
	s.HCCM, s.Kept = hccm.Settings{PicksPrimaryIPs: from.HCCM.PicksPrimaryIPs}, balancer.Kept{Unset: from.Kept.Unset & balancer.PartSubnet}
	s.Protect = s.Protect && !from.Limits.NoRetain
	if g.Name.IsClusterWide() {
		// It counts towards no namespace's limit.
		s.Limits.MaxBalancers = nil
	}
	b := g.Record.Balancer
	if b == nil {
		return s
	}
	if s.Kept.Shared = keptBySource(g, source); source.Key != g.Self.Key {
		// The rest decides the targets, on which the plans of all members must agree.
		s.Kept.Shared |= balancer.SharedParts &^ (balancer.PartNetwork | balancer.PartTargetAddresses | balancer.PartPublicInterface)
	}
	if source.Inherited && !source.Annotated.Has(balancer.PartTargetAddresses) {
		s.PublicTargets = g.labelled.PublicTargets
	}
	// Without a listener there is no traffic to interrupt.
	s.AllowInterruption = len(b.Listeners) == 0 || !slices.ContainsFunc(g.OnBalancer(), func(m desired.Member) bool { return !m.Spec.AllowInterruption })
	return withConsensus(g, s, reads)
}

// keptBySource returns the balancer-wide parts that stay as they are, whatever the source's spec says.
func keptBySource(g *Group, source Source) balancer.Parts {
	if !source.Active || source.Denial != nil || source.Spec.Lingers {
		return balancer.SharedParts
	}
	kept := source.Spec.Kept.All() & balancer.SharedParts
	if source.Spec.HCCM.NetworkUnset {
		kept |= balancer.PartNetwork
	}
	if !source.Inherited {
		return kept
	}
	// The founder's departure changes nothing by itself. But it may have left before the balancer was attached.
	unannotated := balancer.SharedParts &^ (source.Annotated | balancer.PartTargetAddresses)
	if b := g.Record.Balancer; b.Network == 0 && !b.Public {
		unannotated &^= balancer.PartNetwork
	}
	return kept | unannotated
}

// withConsensus keeps the public interface and the network unless every member asks for the
// change, because it changes their addresses and who can reach them.
func withConsensus(g *Group, s Settings, reads *plan.Reads) Settings {
	b, others := g.Record.Balancer, g.holdersBeside(s.Source.Key)
	objects := func(m desired.Member) bool { return !agreesOnPublic(g, m, s.Public) }
	if s.Kept.Shared.Has(balancer.PartPublicInterface) || s.Public && !mayTurnPublic(g, s.Source.Member) || slices.ContainsFunc(others, objects) {
		if b.Public && !s.Public {
			// The spec of a private-only balancer has no values for these.
			s.Kept.Shared |= balancer.PartReverseDNS | balancer.PartTargetAddresses
		}
		s.Public, s.Kept.Shared = b.Public, s.Kept.Shared|balancer.PartPublicInterface
	}
	if s.Network != "" {
		reads.Needs(plan.Networks)
	}
	// A new balancer is attached in a second step if it is to have a certain address.
	carriesNothing := b.Network == 0 && (len(b.Targets) == 0 || !b.Public)
	if !carriesNothing && slices.ContainsFunc(others, func(m desired.Member) bool { return !agreesOnNetwork(g, m, s.Wide) }) {
		s.Kept.Shared |= balancer.PartNetwork
	}
	return s
}

func agreesOnPublic(g *Group, m desired.Member, public bool) bool {
	return m.Active && m.Spec.Problem == nil && m.Spec.PublicAnnotated && m.Spec.Public == public && (!public || mayTurnPublic(g, m))
}

// mayTurnPublic is false too while a member has a listener to close or to give TLS, which another member's plan would not do first.
func mayTurnPublic(g *Group, m desired.Member) bool {
	isStale := func(l balancer.Listener) bool {
		return !slices.ContainsFunc(m.Spec.Ports, func(port desired.Port) bool {
			return port.Port == l.Port && port.NodePort == l.NodePort && port.Protocol == l.Protocol && !port.InvalidParts(l).Has(balancer.PartProtocol)
		})
	}
	return m.Spec.PublicAnnotated && !isRestricted(m) && !slices.ContainsFunc(g.listenersOf(m), isStale)
}

func agreesOnNetwork(g *Group, m desired.Member, wide desired.Wide) bool {
	id := g.Project.NetworkID(wide.Network)
	if !m.Active || m.Spec.Problem != nil || m.Spec.Network != wide.Network && (id == 0 || g.Project.NetworkID(m.Spec.Network) != id) {
		return false
	}
	return g.Record.Balancer.Network == 0 || m.Annotated.Has(balancer.PartNetwork) && m.Spec.PrivateIP == wide.PrivateIP && m.Spec.Subnet == wide.Subnet
}

// GrowingFor makes the type auto if one of the members may ask for that and does. Any may, unless the source names a type.
func (s Settings) GrowingFor(members []desired.Member) Settings {
	source := s.Source.Member
	asks := func(m desired.Member) bool {
		mayGrow := m.Key.Namespace == source.Key.Namespace || !m.Spec.Limits.Types.Limited
		return m.Active && m.Denial == nil && !m.Spec.Lingers && mayGrow && m.Spec.Type == balancer.AutoType && !m.Spec.Kept.Invalid.Has(balancer.PartType)
	}
	if asks(source) || source.Active && !source.Annotated.Has(balancer.PartType) && slices.ContainsFunc(members, asks) {
		s.Type, s.Kept.Shared = balancer.AutoType, s.Kept.Shared&^balancer.PartType
	}
	return s
}

// KeepsType refuses a smaller type for a shared balancer if the source has not named it, or if it would cost a member a listener or a target.
func KeepsType(g *Group, source Source, wanted balancer.Type, load balancer.Load, report *balancer.Report) bool {
	current, named := g.Record.Balancer.Type, source.Annotated.Has(balancer.PartType)
	if !g.IsShared() || wanted.Holds(current.Capacity()) || named && wanted.Holds(load) {
		return false
	}
	if named {
		report.Defer(balancer.Deferral{Part: balancer.PartType, Until: balancer.Fits}.Because(
			"The shared balancer stays %s, because its Services need %d listeners, %d targets and %d certificates, more than %s holds. Set robotlb/balancer-type to %[1]s or auto.",
			current.Name, load.Listeners, load.Targets, load.Certificates, wanted.Name))
	}
	return true
}
