package resolve

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/sharing"
	"robotlb/internal/slicex"
)

// serve resolves the goal of a Service that needs a balancer.
func serve(in input) resolution {
	handOvers := checkHandOvers(in)
	if handOvers.fatal != nil {
		return handOvers
	}
	r := serveOn(in)
	r.merge(handOvers.findings)
	return r
}

// serveOn goes by the kind of balancer that the Service has.
func serveOn(in input) resolution {
	if c := in.Members.Converted; c != nil && (!in.IsShared() || in.Record.Balancer == nil) {
		return convert(in, *c)
	}
	// On a shared balancer, this is part of a member's admission.
	if !in.IsShared() {
		if err := in.Identity.CheckHCCM(in.Project.Balancers); err != nil {
			return refused(err)
		}
	}
	b := in.Record.Balancer
	switch {
	case b == nil && in.AreGuests():
		return withoutHost(in)
	case b == nil:
		return createAnew(in)
	case !in.IsShared() && len(in.Self.Spec.Ports) == 0:
		return closePorts(in)
	case in.IsShared() && (!in.Record.Owned() || owner.HandedOver(b)):
		return adopt(in)
	}
	if goal, needed := clearVanished(in); needed {
		return resolution{goal: goal, owned: true, interim: true}
	}
	return update(in)
}

// clearVanished returns the next goal that closes a listener without a member, or reserves its port.
func clearVanished(in input) (goal plan.Goal, needed bool) {
	b := in.Record.Balancer
	// A port goes to another member only once it is closed, or that member would get this listener's settings.
	if listener, found := slicex.Find(sharing.Abandoned(in.Group), func(l balancer.Listener) bool { return !in.attempt.RulesOut(plan.RemoveListener{Listener: l}) }); found {
		return plan.Goal{Balancer: b, Removal: plan.Removal{Listeners: []balancer.Listener{listener}}}, true
	}
	if labels := sharing.WithVanished(in.Group); labels != nil && !in.attempt.RulesOut(plan.SetLabels{Balancer: b}) {
		return plan.Goal{Balancer: b, First: plan.Relabel{To: labels}, Confidential: owner.Confidential(in.Record, labels)}, true
	}
	return plan.Goal{}, false
}

// refused is for a cause that a newer list of the balancers may not have.
func refused(err error) resolution {
	r := resolution{fatal: err}
	r.NeedsFresh(plan.Balancers)
	return r
}

// observe starts from the balancer as it is.
func observe(in input) resolution {
	r := resolution{goal: plan.Goal{Balancer: in.Record.Balancer}, owned: in.Record.Owned(), external: !in.Record.MayLabel}
	r.Note(in.Identity.DuplicateWarnings(in.Record.Match, in.Project.Balancers)...)
	return r
}

// update resolves the goal of a balancer that exists.
func update(in input) resolution {
	r := observe(in)
	s := sharing.SettingsOf(in.Group, sharing.SourceOf(in.Group), &r.Reads)
	own := admit(in, in.Self, s)
	own.ports = sharing.Take(in.Group, in.Self, own.ports, nil, &own.Report)
	r.merge(own.findings)
	if in.IsShared() {
		r.addressLost = len(own.ports) == 0 && showsAddressWithoutPort(in)
	}
	switch {
	case in.AreGuests() && len(own.ports) == 0 && !in.HoldsPort(in.Self):
		return withoutPorts(in, r)
	case in.IsOutside() && len(own.ports) == 0:
		return outside(r, own)
	case own.problem != nil && in.Record.Use != owner.Live:
		r.fatal = own.problem
		return r
	}
	if !in.IsShared() {
		// On a shared balancer, what one member has against being public is part of the consensus already.
		s.Public, s.Kept.Invalid = own.public, own.invalid
	}
	members := in.OnBalancer()
	l := layOut(in, s.GrowingFor(members), members, own.ports)
	// A member that gets no port must go on for the others' sake, since it may be their source.
	if r.merge(l.findings); l.problem != nil && own.has.Use != owner.Live && (len(own.ports) > 0 || in.Record.Use != owner.Live) {
		r.fatal = l.problem
		return r
	}
	setGoal(in, &r, l)
	return r
}

// showsAddressWithoutPort reports whether the status has the address of a shared balancer on which the Service holds no port.
func showsAddressWithoutPort(in input) bool {
	return !in.HoldsPort(in.Self) && (in.Self.Spec.HadOnly(in.Record.Balancer, in.Project.Balancers) || showsLostAddress(in))
}

// outside is for a Service that holds no port of a shared balancer, and gets none.
func outside(r resolution, own admission) resolution {
	if r.Report, r.fatal = own.Report, own.problem; r.fatal != nil {
		// A Service that is refused learns nothing of the balancer.
		r.goal.Balancer, r.owned = nil, false
		if own.spec.Problem == nil {
			r.NeedsFresh(plan.Balancers)
		}
	}
	return r
}

// closePorts is for a Service that has no port to expose. The balancer stays, so that the Service keeps its address.
func closePorts(in input) resolution {
	r, b := observe(in), in.Record.Balancer
	if r.problem = in.Self.Spec.Problem; in.Record.Use != owner.Live {
		r.fatal = r.problem
	}
	if !owner.Retained(b) && relabel(in, &r.goal, owner.Claimed(in.Record)).MayChange() {
		r.goal.Removal.Listeners = b.Listeners
	}
	return r
}

// convert makes a balancer the group's or the Service's, by its labels alone.
func convert(in input, c desired.Conversion) resolution {
	b := c.Match.Balancer
	// The balancer of a cluster-wide group has not counted towards the namespace's limit so far.
	if owner.GroupOf(b).IsClusterWide() {
		s := sharing.SettingsOf(in.Group, sharing.Source{Member: in.Self}, &plan.Reads{})
		if err := judgeCount(in, s, nil, &findings{}); err != nil {
			return refused(err)
		}
	}
	// The state of a Service that gets its balancer back is worked out anew, so no goal follows here.
	return resolution{goal: plan.Goal{Balancer: b, First: plan.Relabel{To: sharing.Converted(in.Group, c), Purpose: plan.ToAdopt}}, interim: in.IsShared()}
}

// adopt claims a balancer that was retained for a group, or handed over to it.
func adopt(in input) resolution {
	b := in.Record.Balancer
	if owner.Retained(b) && !sharing.MayJoin(in.Self) {
		return resolution{fatal: in.Self.Spec.Problem}
	}
	return resolution{goal: plan.Goal{Balancer: b, First: plan.Relabel{To: sharing.Adopted(in.Group), Purpose: plan.ToAdopt}}, interim: true}
}

// create resolves a new balancer, with the listeners of all members if they fit. The oldest member that could have one alone is its source.
func create(in input) resolution {
	self := []desired.Member{in.Self}
	if len(in.Self.Spec.Ports) == 0 {
		return resolution{fatal: in.Self.Spec.Problem}
	}
	active := slicex.Filter(in.Members.All, func(m desired.Member) bool { return m.Active })
	// Hetzner may have refused the request because of another member.
	if in.attempt.CreateRefused || len(active) == 1 {
		return createFor(in, self)
	}
	var reads plan.Reads
	for _, founder := range slicex.Filter(active, func(m desired.Member) bool { return len(m.Spec.Ports) > 0 }) {
		alone := createFor(in, []desired.Member{founder})
		if alone.Needed&^in.snapshot.Loaded != 0 {
			return alone
		}
		if reads.NeedsFresh(alone.Fresh); alone.fatal != nil {
			continue
		}
		others := func(members []desired.Member) []desired.Member {
			return slices.Insert(slicex.Without(members, func(m desired.Member) bool { return m.Key == founder.Key }), 0, founder)
		}
		r := createFor(in, others(active))
		if r.fatal != nil && r.Needed&^in.snapshot.Loaded == 0 {
			// Together they may have more certificates than the type holds.
			r = createFor(in, others(self))
		}
		r.NeedsFresh(reads.Fresh)
		return r
	}
	return createFor(in, self)
}

// createFor gives the ports to the members in their order. It fails if the first is refused, or the one that the plan is for.
func createFor(in input, members []desired.Member) (r resolution) {
	s := sharing.SettingsOf(in.Group, sharing.Source{Member: members[0]}, &r.Reads)
	var admitted []desired.Member
	var ports []sharing.Port
	for i, m := range members {
		a := admit(in, m, s)
		a.ports = sharing.Take(in.Group, m, a.ports, ports, &a.Report)
		if r.Needs(a.Needed); m.Key == in.Self.Key {
			r.merge(a.findings)
		}
		if a.problem != nil && (i == 0 || m.Key == in.Self.Key) {
			r.fatal = a.problem
			return r
		}
		if len(a.ports) > 0 {
			admitted, ports = append(admitted, m), append(ports, a.ports...)
		}
	}
	l := layOut(in, s.GrowingFor(admitted), admitted, ports)
	if l.problem == nil {
		l.problem = placeNew(in, &l)
	}
	if r.merge(l.findings); l.problem != nil {
		r.fatal = l.problem
		return r
	}
	setGoal(in, &r, l)
	return r
}
