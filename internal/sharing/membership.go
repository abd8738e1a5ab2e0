package sharing

import (
	"maps"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/owner"
	"robotlb/internal/slicex"
)

// WithMembers adds to a shared balancer's labels who holds each port, which is written ahead of its listener.
func WithMembers(g *Group, labels balancer.Labels, s Settings, members []desired.Member, ports []Port) balancer.Labels {
	if !g.IsShared() {
		return labels
	}
	m := owner.Membership{
		Ports: holdersOf(ports), SettingsFrom: s.Source.Holder(), Inherited: s.Source.Inherited,
		RetainFor: retainFor(g, members), PublicTargets: s.PublicTargets,
	}
	maps.Copy(m.Ports, g.holders)
	balancer.Keep(s.Kept.All(), balancer.PartTargetAddresses, &m.PublicTargets, g.labelled.PublicTargets)
	if labels = m.WrittenTo(labels); maps.Equal(labels, g.Record.Labels()) {
		// A reservation that has ended is not worth a request of its own.
		return labels
	}
	return g.reserved.WrittenTo(labels)
}

// WithVanished returns the labels that reserve the ports of members that have vanished, or nil if there are none.
func WithVanished(g *Group) balancer.Labels {
	if len(g.reserved) == 0 {
		return nil
	}
	labels := g.reserved.WrittenTo(withoutVanished(g).WrittenTo(g.Record.Labels()))
	if len(owner.MembershipIn(labels).Ports) == len(g.labelled.Ports) {
		return nil
	}
	return labels
}

func withoutVanished(g *Group) owner.Membership {
	m := g.Record.Membership()
	for port := range g.reserved {
		m.Ports[port] = ""
	}
	return m
}

// retainFor returns the member for whose sake the balancer is to outlive the group, or "". The wish of one that has left stands.
func retainFor(g *Group, members []desired.Member) owner.Holder {
	if m, _ := g.member(g.labelled.RetainFor); g.labelled.RetainFor != "" && (!m.Active || m.Retains || m.Spec.Limits.Unknown) {
		return g.labelled.RetainFor
	}
	if m, found := slicex.Find(members, func(m desired.Member) bool { return m.Retains }); found {
		return m.Holder()
	}
	return ""
}

// Converted returns the labels that give a balancer which one Service uses to the group, or back to the Service.
func Converted(g *Group, c desired.Conversion) balancer.Labels {
	b := c.Match.Balancer
	labels := owner.Converted(g.Identity.RecordOf(c.Match))
	if !g.IsShared() {
		return labels
	}
	m, founder := owner.MembershipIn(labels), owner.HolderFor(c.User)
	for _, listener := range slicex.Without(owner.PartOf(b, c.User).Listeners, balancer.Listener.IsTest) {
		for _, port := range listener.Occupies() {
			m.Ports[port] = founder
		}
	}
	m.SettingsFrom, m.Inherited = founder, owner.MembershipOf(b).Inherited
	return m.WrittenTo(labels)
}

// Adopted returns the labels that claim a balancer which was retained for the group, or handed over to it.
func Adopted(g *Group) balancer.Labels {
	b, labels := g.Record.Balancer, owner.Claimed(g.Record)
	m := owner.MembershipIn(labels)
	// A listener of the previous owner stays open for the member that is to take its place.
	for _, listener := range b.Listeners {
		heir, found := slicex.Find(g.Members.All, func(m desired.Member) bool {
			return MayJoin(m) && m.Spec.Public == b.Public && !isRestricted(m) && asksFor(m, listener.Port)
		})
		if found && m.Ports[listener.Port] == "" {
			m.Ports[listener.Port] = heir.Holder()
		}
	}
	if len(m.Members()) == 0 {
		// Only a Service that the labels name deletes or retains the balancer when it goes.
		m.SettingsFrom = SourceOf(g).Holder()
	}
	return m.WrittenTo(labels)
}

// Departure is what a member leaves behind on a shared balancer.
type Departure struct {
	// Labels are nil if it is the last member. Otherwise it takes only its Listeners along.
	Labels    balancer.Labels
	Listeners []balancer.Listener
	// Reserved are the ports that wait for a member to come back, also if the balancer is retained.
	Reserved owner.Reservations
	// Retain says that some member, present or past, wants the balancer kept.
	Retain bool
}

// Depart works out the departure of the Service that the plan is for. A Service that holds no port counts
// as a successor too if it would be admitted, because it is about to get one.
func Depart(g *Group, departure desired.Departure, wouldBeAdmitted func(desired.Member) bool) Departure {
	me, m, reserved := g.Self.Holder(), withoutVanished(g), reservedAfter(g, departure)
	if departure.Retain {
		m.RetainFor = me
	} else if m.RetainFor == me {
		m.RetainFor = ""
	}
	successor, found := g.member(m.SettingsFrom)
	if !found || successor.Key == g.Self.Key {
		candidates := append(g.holdersBeside(g.Self.Key), slicex.Filter(g.Members.All, MayJoin)...)
		successor, found = slicex.Find(candidates, func(m desired.Member) bool { return g.HoldsPort(m) || wouldBeAdmitted(m) })
		m.SettingsFrom, m.Inherited = successor.Holder(), true
	}
	if !found {
		return Departure{Retain: m.RetainFor != "", Reserved: reserved}
	}
	for port, holder := range g.holders {
		if m.Ports[port] = holder; holder == me {
			m.Ports[port] = ""
		}
	}
	return Departure{Labels: reserved.WrittenTo(m.WrittenTo(g.Record.Labels())), Listeners: append(unawaitedTests(g), g.listenersOf(g.Self)...)}
}

// unawaitedTests go with a member that leaves, because the others may have no sync in which to end a test that it began.
func unawaitedTests(g *Group) []balancer.Listener {
	awaited := OthersChecks(g)
	return slicex.Filter(g.Record.Balancer.Listeners, func(l balancer.Listener) bool { return l.IsTest() && !slices.ContainsFunc(awaited, l.Tests) })
}

// reservedAfter keeps the ports of a deleted member from other namespaces, which would get its clients.
func reservedAfter(g *Group, departure desired.Departure) owner.Reservations {
	reserved := maps.Clone(g.reserved)
	for port, holder := range g.holders {
		if holder == g.Self.Holder() && departure.Deleted && g.Name.IsClusterWide() {
			reserved[port] = owner.Reservation{Namespace: g.Self.Key.Namespace, Until: owner.ReservationEnd(g.Members.Now)}
		}
	}
	return reserved
}
