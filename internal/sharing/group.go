// Package sharing settles what the Services on one balancer have in common: whose balancer-wide settings apply, who
// gets which port, and which nodes are targets. A Service that does not share is a group of one, and gets what it asks for.
//
// A shared balancer is planned for one member at a time. That member's plan changes its own
// listeners and what all have in common, and leaves the listeners of the others as they are. So a
// member whose steps fail, or have to wait for requests, holds up no other.
package sharing

import (
	"maps"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/owner"
	"robotlb/internal/slicex"
)

// Group is a balancer and its members, as one of them sees them.
type Group struct {
	Name    balancer.Group
	Self    desired.Member
	Members desired.Members
	// Identity is that of the balancer's owner: the group, or the Service itself.
	Identity owner.Identity
	Record   owner.Record
	Project  balancer.Project

	// labelled is what the labels say. holders has who holds each port in fact, without the members that no longer exist.
	labelled owner.Membership
	holders  map[int]owner.Holder
	// reserved includes the ports of members that have vanished, also before the labels say so.
	reserved owner.Reservations
}

// Find looks the members' balancer up.
func Find(members desired.Members, project balancer.Project) *Group {
	g := &Group{Name: members.Group, Members: members, Identity: members.Identity.In(members.Group), Project: project}
	g.Self, _ = slicex.Find(members.All, func(m desired.Member) bool { return m.Key == members.Self })
	match, _ := g.Identity.FindFor(members.Self, project.Balancers)
	g.Record = g.Identity.RecordOf(match)
	if g.labelled = g.Record.Membership(); g.AreGuests() {
		g.holders = g.Record.Grant.Ports
	} else if g.IsShared() && match.Balancer != nil {
		g.reserved = g.findReservations()
		g.holders = g.findHolders()
	}
	return g
}

func (g *Group) findReservations() owner.Reservations {
	reserved := owner.ReservationsIn(g.Record.Labels(), g.Members.Now)
	for port, holder := range g.labelled.Ports {
		if _, exists := g.member(holder); exists {
			delete(reserved, port)
		} else {
			reserved[port] = owner.Reservation{Holder: holder, Until: owner.ReservationEnd(g.Members.Now)}
		}
	}
	return reserved
}

// findHolders goes by the labels. If somebody has removed one, a listener that forwards to a
// member's nodePort is still that member's.
func (g *Group) findHolders() map[int]owner.Holder {
	holders := maps.Clone(g.labelled.Ports)
	maps.DeleteFunc(holders, func(port int, _ owner.Holder) bool {
		_, vanished := g.reserved[port]
		return vanished
	})
	for _, listener := range g.Record.Balancer.Listeners {
		holder := holders[listener.Port]
		if holder == "" {
			holder = g.forwardsTo(listener)
		}
		for _, port := range listener.Occupies() {
			if holders[port] == "" && holder != "" {
				holders[port] = holder
			}
		}
	}
	return holders
}

func (g *Group) forwardsTo(listener balancer.Listener) owner.Holder {
	for _, m := range g.Members.All {
		if slices.ContainsFunc(m.Spec.Ports, func(port desired.Port) bool { return port.Port == listener.Port && port.NodePort == listener.NodePort }) &&
			!g.reserved.Excludes(m.Key, listener.Port) {
			return m.Holder()
		}
	}
	return ""
}

// IsShared is false for a Service that has a balancer of its own.
func (g *Group) IsShared() bool { return !g.Name.IsZero() }

// IsOutside reports whether the balancer is shared, and its labels do not name the Service.
func (g *Group) IsOutside() bool {
	b := g.Record.Balancer
	return g.IsShared() && !g.AreGuests() && b != nil && !owner.HasMember(b, g.Identity.Owner.Cluster, g.Self.Key)
}

// HoldsPort reports whether a member has a port of a shared balancer, open or not. A guest has only open ones.
func (g *Group) HoldsPort(m desired.Member) bool {
	if g.AreGuests() {
		return len(g.listenersOf(m)) > 0
	}
	member := m.Holder()
	for _, holder := range g.holders {
		if holder == member {
			return true
		}
	}
	return false
}

// Holding is what one member has of a balancer. It is the zero value for one that has no listener on a shared one.
type Holding struct {
	Exists    bool
	Use       owner.Use
	Listeners []balancer.Listener
	Public    bool
	// Protected is false on a shared balancer, whose protection is no one member's.
	Protected bool
}

// HoldingOf returns what a member has.
func (g *Group) HoldingOf(m desired.Member) Holding {
	switch b, listeners := g.Record.Balancer, g.listenersOf(m); {
	case b != nil && !g.IsShared():
		return Holding{Exists: true, Use: g.Record.Use, Listeners: b.Listeners, Public: b.Public, Protected: b.Protected}
	case len(listeners) > 0:
		return Holding{Exists: true, Use: owner.Live, Listeners: listeners, Public: b.Public}
	}
	return Holding{}
}

func (g *Group) listenersOf(m desired.Member) []balancer.Listener {
	if len(g.holders) == 0 {
		return nil
	}
	member := m.Holder()
	return slicex.Filter(g.Record.Balancer.Listeners, func(l balancer.Listener) bool {
		return g.holders[l.Port] == member && (!g.AreGuests() || m.External.Has(l))
	})
}

// OnBalancer lists the members that the labels name, and the one that the plan is for. Only a plan
// of a named member has steps, so all plans that have steps count the same members.
func (g *Group) OnBalancer() []desired.Member {
	return slicex.Filter(g.Members.All, func(m desired.Member) bool {
		return m.Key == g.Self.Key || m.Holder() == g.labelled.SettingsFrom || g.HoldsPort(m)
	})
}

// holdersBeside lists the members that hold a port, but for one.
func (g *Group) holdersBeside(except balancer.Key) []desired.Member {
	return slicex.Filter(g.Members.All, func(m desired.Member) bool { return m.Key != except && g.HoldsPort(m) })
}

// member looks a member up by its name in labels.
func (g *Group) member(holder owner.Holder) (desired.Member, bool) {
	return slicex.Find(g.Members.All, func(m desired.Member) bool { return m.Holder() == holder })
}

// nameFor names one member in a message for another. A tenant is told nothing of other namespaces.
func nameFor(reader, other desired.Member) string {
	if other.Key.Name == "" || reader.Spec.Tenant && other.Key.Namespace != reader.Key.Namespace {
		return "another Service"
	}
	return "Service " + other.Key.String()
}

// MayJoin reports whether a member asks for a port and has no broken setting.
func MayJoin(m desired.Member) bool {
	return m.Active && m.Spec.Problem == nil && !m.Spec.Lingers && len(m.Spec.Ports) > 0
}

// isRestricted reports whether something keeps a member from becoming reachable by everyone.
func isRestricted(m desired.Member) bool {
	return m.Spec.PrivacyWish != "" || m.Spec.RestrictsSources || m.Spec.Limits.NoPublic
}
