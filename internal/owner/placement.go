package owner

import (
	"slices"
	"time"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// Move is what is to happen on a second balancer, while a Service moves from one to another.
type Move int

// A move opens the ports on the new balancer, then changes the Service's address, lingers on the old balancer, and then leaves it.
const (
	NoMove Move = iota
	// Joining means that the Service's ports are opened there, and that it gets that address once they work.
	Joining
	// JoiningBlocked is Joining for a Service that no longer allows its address to change.
	JoiningBlocked
	// Lingering means that the Service has its new address, and that the ports which are open there still serve it.
	Lingering
	// Leaving means that the Service's ports are closed there.
	Leaving
)

// Placement says which balancer a Service is on. The zero Group stands for one of its own. It follows
// from the Service, the balancers' labels and the time alone, so a move goes on after a restart.
type Placement struct {
	On balancer.Group
	// Other is the second balancer of the Move.
	Other balancer.Group
	Move  Move
	// From is the balancer that the Service is on while it is Joining another. It has no Until yet.
	From Former `json:",omitzero"`
	// Retain says that the balancer that is left must not be deleted, because nobody has agreed to lose its address.
	Retain bool
	// MoveBlocked says that the Service asks for another balancer, and has not allowed its address to change.
	MoveBlocked bool
	// Unclaimed is the ID of a balancer that was handed over to the Service while it is on a shared one, or 0.
	Unclaimed int64
	// OverLimit is the number that a cluster-wide balancer would have in a namespace that has no room for it, or 0.
	OverLimit int
}

// Placing is what decides the placement on the side of Kubernetes.
type Placing struct {
	annotation.Sharing
	// Refused says that the Service may not join the group that it names.
	Refused   bool
	Releasing bool
	// MaxBalancers is the limit of the Service's namespace, or nil.
	MaxBalancers *int

	Now     time.Time
	Formers []Former
	// RestrictsSources closes every balancer that the Service has moved away from or failed to reach, and ShunsPublic the public ones.
	RestrictsSources, ShunsPublic bool
}

// currentBalancer is a balancer that carries the Service's name, as its owner, a member or a guest.
type currentBalancer struct {
	group balancer.Group
	match Match
	// alone says that the balancer would go with the Service.
	alone bool
	// published says that the Service shows its address.
	published bool
	// inUse says that leaving it could cost an address that clients know.
	inUse bool
	// holdsPort says that a label gives its name one of its ports. After a restore, nothing else shows that it was served there.
	holdsPort bool
	// convertible says that a change of labels can give it to another group, or to the Service.
	convertible bool
}

func (t currentBalancer) partOf(id Identity) *balancer.Balancer {
	return id.PartOf(t.group, t.match.Balancer)
}

// current lists the Service's balancers, those whose address it shows first, and the former ones last.
func (in Placing) current(id Identity, all []*balancer.Balancer) []currentBalancer {
	var found []currentBalancer
	if match, has := id.Find(all); has && !Retained(match.Balancer) {
		b := match.Balancer
		found = append(found, currentBalancer{
			match: match, alone: true, published: id.Had(b), inUse: true,
			convertible: match.Basis != ByHCCMLabel && !InTransit(b) && len(match.Duplicates) == 0,
		})
	}
	for _, b := range all {
		if HasMember(b, id.Owner.Cluster, id.Owner.Key()) {
			found = append(found, in.membership(id, b))
		} else if id.isGuestOn(b) {
			found = append(found, currentBalancer{group: balancer.GuestsOf(b.ID), match: Match{Balancer: b}, published: id.Had(b), inUse: len(id.GuestOn(b).Listeners) > 0})
		}
	}
	in.Group = id.FindHost(in.Group, all)
	if i := in.shown(id, found); i >= 0 {
		found[i].published, found[i].inUse = true, true
		found[0], found[i] = found[i], found[0]
	}
	return append(slicex.Without(found, in.isFormer), slicex.Filter(found, in.isFormer)...)
}

// shown returns the index of the balancer whose address the Service shows, or -1.
func (in Placing) shown(id Identity, has []currentBalancer) int {
	i := slices.IndexFunc(has, func(t currentBalancer) bool { return t.published })
	if i < 0 {
		// The balancer may have turned public since the Service was given its private address.
		return slices.IndexFunc(has, func(t currentBalancer) bool { return slices.Contains(id.Published, t.match.Balancer.PrivateIP) })
	}
	// Balancers in two networks can have the same private address. The status then cannot show that a move is
	// done, so it is done once the ports are open.
	return max(i, slices.IndexFunc(has, func(t currentBalancer) bool {
		return t.published && t.group == in.Group && in.AllowAddressChange && !slices.ContainsFunc(has[i].partOf(id).Listeners, func(old balancer.Listener) bool {
			_, open := t.partOf(id).Listener(old.Port)
			return !open && slices.Contains(id.NodePorts, old.NodePort)
		})
	}))
}

func (in Placing) membership(id Identity, b *balancer.Balancer) currentBalancer {
	key, labelled := id.Owner.Key(), MembershipOf(b)
	t := currentBalancer{group: GroupOf(b), match: Match{Balancer: b}, alone: len(labelled.Members()) == 1, published: id.Had(b)}
	// Labels go by name, so they also fit a later Service that has nothing to do with the group.
	forwards := slices.ContainsFunc(b.Listeners, func(l balancer.Listener) bool {
		return slices.Contains(id.NodePorts, l.NodePort) && labelled.Ports[l.Port] == HolderFor(key)
	})
	t.inUse = t.alone || t.published || forwards
	t.holdsPort = slices.ContainsFunc(id.Ports, func(port int) bool { return holderOf(b, port) == HolderFor(key) })
	retainFor := labelled.RetainFor
	t.convertible = t.alone && (retainFor == "" || retainFor == HolderFor(key))
	return t
}

// Place says which balancer the Service is on, and which move is under way.
func (in Placing) Place(id Identity, all []*balancer.Balancer) Placement {
	in.Group = id.FindHost(in.Group, all)
	has := in.current(id, all)
	if len(has) == 0 && !in.Releasing {
		has = in.awaitedOn(id, all)
	}
	// To ask for a former balancer again is to begin a move back.
	isLeft := func(t currentBalancer) bool {
		return !in.Releasing && in.isFormer(t) && (t.group != in.Group || in.Unreadable)
	}
	has, formers := slicex.Without(has, isLeft), slicex.Filter(has, isLeft)
	return in.withFormers(in.placeAmong(id, has, all), id, has, formers)
}

func (in Placing) placeAmong(id Identity, has []currentBalancer, all []*balancer.Balancer) Placement {
	isWanted := func(t currentBalancer) bool { return t.group == in.Group }
	arrived := slices.ContainsFunc(has, isWanted)
	// These ports close first, since the new move may never end.
	if third, found := in.abandoned(has); found {
		p := in.leave(third)
		p.On = has[0].group
		return p
	}
	if in.Releasing || in.Unreadable || in.Refused && !arrived {
		return in.stay(id, has)
	}
	i := slices.IndexFunc(has, func(t currentBalancer) bool { return !isWanted(t) })
	if i < 0 {
		return Placement{On: in.Group}
	}
	// Only the first can be the one that clients are sent to. A status that shows neither, as after
	// another controller has overwritten it, does not prove that the ports work on the new one.
	if old := has[i]; i > 0 && has[0].published || !old.inUse && !old.holdsPort {
		return in.leave(old)
	}
	return in.move(id, has[i], arrived, all)
}

// abandoned finds the balancer of an unfinished move that has been sent elsewhere since. After a typo it
// may still be the one that is meant, so it is given up only if it lets in those whom the Service keeps out.
func (in Placing) abandoned(has []currentBalancer) (currentBalancer, bool) {
	if in.Releasing || len(has) == 0 || !has[0].published || !in.Unreadable && has[0].group == in.Group {
		return currentBalancer{}, false
	}
	return slicex.Find(has[1:], func(t currentBalancer) bool {
		switch {
		case HandedOver(t.match.Balancer):
			return false
		case in.Unreadable:
			return in.isTooOpen(t, has)
		}
		return t.group != in.Group
	})
}

// stay is for a Service that goes nowhere else. One that is being released leaves its balancers one after the other.
func (in Placing) stay(id Identity, has []currentBalancer) Placement {
	// Only a write of the status takes a host off that list, so one without listeners must not keep the others waiting.
	isDone := func(t currentBalancer) bool {
		return in.Releasing && t.group.Guests && len(t.partOf(id).Listeners) == 0
	}
	switch has = append(slicex.Without(has, isDone), slicex.Filter(has, isDone)...); {
	case len(has) > 0:
		return Placement{On: has[0].group}
	case in.Releasing:
		// A request to create the group's balancer may be under way.
		return Placement{On: in.Group}
	}
	return Placement{}
}

func (in Placing) leave(old currentBalancer) Placement {
	if b := old.match.Balancer; HandedOver(b) {
		// Its listeners still serve the previous owner's clients.
		return Placement{On: in.Group, Unclaimed: b.ID}
	}
	agreed := in.AllowAddressChange || in.isFormer(old)
	return Placement{On: in.Group, Other: old.group, Move: Leaving, Retain: old.alone && (!agreed || EverHandedOver(old.match.Balancer))}
}

// move is for a Service whose clients use another balancer than the one that it asks for.
func (in Placing) move(id Identity, old currentBalancer, arrived bool, all []*balancer.Balancer) Placement {
	exists := arrived
	if !in.Group.IsZero() {
		_, exists = id.In(in.Group).Find(all)
	}
	// No balancer becomes a host by labels of robotlb's.
	exists = exists || in.Group.Guests
	switch {
	case !exists && old.awaitsLabels(id):
		return Placement{On: old.group}
	case !exists && old.convertible:
		return in.convert(id, old, all)
	case in.AllowAddressChange:
		return Placement{On: old.group, Other: in.Group, Move: Joining, From: Former{ID: old.match.Balancer.ID, Address: old.match.Balancer.Address()}}
	case arrived:
		return Placement{On: old.group, Other: in.Group, Move: JoiningBlocked, MoveBlocked: true}
	}
	return Placement{On: old.group, MoveBlocked: true}
}

// convert leaves the Service in a cluster-wide group, where it still follows the nodes, while its namespace has no room for
// that balancer. Package resolve checks again, since it also knows of balancers that are being created.
func (in Placing) convert(id Identity, old currentBalancer, all []*balancer.Balancer) Placement {
	if in.MaxBalancers != nil && old.group.IsClusterWide() && !in.Group.IsClusterWide() {
		if number := id.Owner.NumberInNamespace(nil, nil, all); number > *in.MaxBalancers {
			return Placement{On: old.group, OverLimit: number}
		}
	}
	return Placement{On: in.Group}
}

// awaitsLabels reports whether the balancer's labels must be brought up to date before it can be converted.
func (t currentBalancer) awaitsLabels(id Identity) bool {
	b := t.match.Balancer
	if !t.group.IsZero() {
		// A listener without a label may be another member's. The group's next sync labels it or closes it.
		return t.convertible && slices.ContainsFunc(b.Listeners, func(l balancer.Listener) bool { return !l.IsTest() && holderOf(b, l.Port) == "" })
	}
	return len(t.match.Duplicates) == 0 && !id.IsExternal(b) && (t.match.Basis == ByHCCMLabel || InTransit(b))
}

// Converted returns the balancer that is to become the one that the Service is placed on, by its labels alone.
func (in Placing) Converted(id Identity, p Placement, all []*balancer.Balancer) (Match, bool) {
	if p.Move != NoMove || in.Releasing {
		return Match{}, false
	}
	has := in.current(id, all)
	if len(has) == 0 || has[0].group == p.On {
		return Match{}, false
	}
	return has[0].match, true
}

// Serves reports whether the Service is to have its ports open on a group's balancer.
func (p Placement) Serves(group balancer.Group) bool {
	return p.On == group || p.Other == group && (p.Joins() || p.Move == Lingering)
}

// Joins reports whether Other is the balancer that the Service asks for.
func (p Placement) Joins() bool { return p.Move == Joining || p.Move == JoiningBlocked }

// InUse lists the balancers that carry the Service's name, and whose addresses its clients may know.
func (in Placing) InUse(id Identity, all []*balancer.Balancer) []*balancer.Balancer {
	inUse := slicex.Filter(in.current(id, all), func(t currentBalancer) bool { return t.inUse })
	return slicex.Map(inUse, func(t currentBalancer) *balancer.Balancer { return t.match.Balancer })
}

// IsOnAny reports whether any balancer carries the Service's name, as its owner or as a member.
func (in Placing) IsOnAny(id Identity, all []*balancer.Balancer) bool {
	return len(in.current(id, all)) > 0
}

// IsOn reports whether a group's balancer carries the Service's name.
func (in Placing) IsOn(id Identity, group balancer.Group, all []*balancer.Balancer) bool {
	return slices.ContainsFunc(in.current(id, all), func(t currentBalancer) bool { return t.group == group })
}

// Present returns the balancer of a group, or for the zero Group the Service's own, if the Service is on it already. Otherwise it returns nil.
func (in Placing) Present(id Identity, p Placement, group balancer.Group, all []*balancer.Balancer) *balancer.Balancer {
	match, found := in.Converted(id, p, all)
	if !found && group.IsZero() {
		match, _ = id.Find(all)
	} else if !found {
		t, _ := slicex.Find(in.current(id, all), func(t currentBalancer) bool { return t.group == group && t.inUse })
		match = t.match
	}
	return match.Balancer
}
