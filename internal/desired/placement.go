package desired

import (
	"slices"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
)

// Move is what is to happen on a second balancer, while a Service moves from one to another.
type Move int

// A move opens the ports on the new balancer, then changes the Service's address, and then leaves the old balancer.
const (
	NoMove Move = iota
	// Joining means that the Service's ports are opened there, and that it gets that address once they work.
	Joining
	// JoiningHeld is Joining for a Service that no longer allows its address to change.
	JoiningHeld
	// Leaving means that the Service's ports are closed there.
	Leaving
)

// placement says which balancer a Service is on. The zero Group stands for one of its own. It follows
// from the Service and the balancers' labels alone, so a move goes on after a restart.
type placement struct {
	On balancer.Group
	// Other is the second balancer of the Move.
	Other balancer.Group
	Move  Move
	// Retain says that the balancer that is left must not be deleted, because nobody has agreed to lose its address.
	Retain bool
	// Held says that the Service asks for another balancer, and has not allowed its address to change.
	Held bool
	// Unclaimed is the ID of a balancer that was handed over to the Service while it is on a shared one, or 0.
	Unclaimed int64
	// OverLimit is the number that a cluster-wide balancer would have in a namespace that has no room for it, or 0.
	OverLimit int
}

// placementInput is what decides the placement on the side of Kubernetes.
type placementInput struct {
	annotation.Sharing
	// refused says that the Service may not join the group that it names.
	refused   bool
	releasing bool
	nodePorts []int
	// maxBalancers is the limit of the Service's namespace, or nil.
	maxBalancers *int
}

// tenancy is a balancer that carries the Service's name, as its owner or as a member.
type tenancy struct {
	group balancer.Group
	claim balancer.Claim
	// alone says that the balancer would go with the Service.
	alone bool
	// published says that the Service shows its address.
	published bool
	// inUse says that leaving it could cost an address that clients know.
	inUse bool
	// convertible says that a change of labels can give it to another group, or to the Service.
	convertible bool
}

// tenancies lists the Service's balancers, those whose address it shows first.
func (in placementInput) tenancies(id balancer.Identity, all []*balancer.Balancer) []tenancy {
	var found []tenancy
	if claim, has := id.Find(all); has && !claim.Balancer.Retained() {
		b := claim.Balancer
		found = append(found, tenancy{
			claim: claim, alone: true, published: id.Had(b), inUse: true,
			convertible: claim.Basis != balancer.ByHCCMLabel && !b.InTransit() && len(claim.Duplicates) == 0,
		})
	}
	for _, b := range all {
		if b.HasMember(id.Owner.Cluster, id.Owner.Key()) {
			found = append(found, in.membership(id, b))
		}
	}
	if i := in.shown(id, found); i >= 0 {
		found[i].published, found[i].inUse = true, true
		found[0], found[i] = found[i], found[0]
	}
	return found
}

// shown returns the index of the balancer whose address the Service shows, or -1.
func (in placementInput) shown(id balancer.Identity, has []tenancy) int {
	i := slices.IndexFunc(has, func(t tenancy) bool { return t.published })
	if i < 0 {
		// The balancer may have turned public since the Service was given its private address.
		return slices.IndexFunc(has, func(t tenancy) bool { return slices.Contains(id.Published, t.claim.Balancer.PrivateIP) })
	}
	// Balancers in two networks can have the same private address. The status then cannot show that a move is
	// done, so it is done once the ports are open.
	key := id.Owner.Key()
	return max(i, slices.IndexFunc(has, func(t tenancy) bool {
		return t.published && t.group == in.Group && in.AllowAddressChange && !slices.ContainsFunc(has[i].claim.Balancer.PartOf(key).Listeners, func(old balancer.Listener) bool {
			_, open := t.claim.Balancer.PartOf(key).Listener(old.Port)
			return !open && slices.Contains(in.nodePorts, old.NodePort)
		})
	}))
}

func (in placementInput) membership(id balancer.Identity, b *balancer.Balancer) tenancy {
	key := id.Owner.Key()
	t := tenancy{group: b.Group(), claim: balancer.Claim{Balancer: b}, alone: len(b.Labels.Members()) == 1, published: id.Had(b)}
	// Labels go by name, so they also fit a later Service that has nothing to do with the group.
	forwards := slices.ContainsFunc(b.PartOf(key).Listeners, func(l balancer.Listener) bool { return slices.Contains(in.nodePorts, l.NodePort) })
	t.inUse = t.alone || t.published || forwards
	retainFor := b.Labels.Member(balancer.LabelRetainFor)
	t.convertible = t.alone && (retainFor == "" || retainFor == key.Holder())
	return t
}

func (in placementInput) decide(id balancer.Identity, all []*balancer.Balancer) placement {
	has := in.tenancies(id, all)
	isWanted := func(t tenancy) bool { return t.group == in.Group }
	arrived := slices.ContainsFunc(has, isWanted)
	if in.releasing || in.Unreadable || in.refused && !arrived {
		return in.stay(has)
	}
	i := slices.IndexFunc(has, func(t tenancy) bool { return !isWanted(t) })
	if i < 0 {
		return placement{On: in.Group}
	}
	// Only the first can be the one that clients are sent to. A status that shows neither, as after
	// another controller has overwritten it, does not prove that the ports work on the new one.
	if old := has[i]; i > 0 && has[0].published || !old.inUse {
		return in.leave(old)
	}
	// A move that was sent elsewhere has left ports open in a third place. They close first, since the new move may never end.
	if j := slices.IndexFunc(has[i+1:], func(t tenancy) bool { return !isWanted(t) }); j >= 0 && has[i].published && !has[i+1+j].group.IsZero() {
		p := in.leave(has[i+1+j])
		p.On = has[i].group
		return p
	}
	return in.move(id, has[i], arrived, all)
}

// stay is for a Service that goes nowhere else. One that is being released leaves its balancers one after the other.
func (in placementInput) stay(has []tenancy) placement {
	switch {
	case len(has) > 0:
		return placement{On: has[0].group}
	case in.releasing:
		// A request to create the group's balancer may be under way.
		return placement{On: in.Group}
	}
	return placement{}
}

func (in placementInput) leave(old tenancy) placement {
	if b := old.claim.Balancer; b.HandedOver() {
		// Its listeners still serve the previous owner's clients.
		return placement{On: in.Group, Unclaimed: b.ID}
	}
	return placement{On: in.Group, Other: old.group, Move: Leaving, Retain: old.alone && (!in.AllowAddressChange || old.claim.Balancer.EverHandedOver())}
}

// move is for a Service whose clients use another balancer than the one that it asks for.
func (in placementInput) move(id balancer.Identity, old tenancy, arrived bool, all []*balancer.Balancer) placement {
	exists := arrived
	if !in.Group.IsZero() {
		_, exists = id.In(in.Group).Find(all)
	}
	switch {
	case !exists && old.convertible:
		return in.convert(id, old, all)
	case !exists && old.awaitsClaim(id):
		return placement{On: old.group}
	case in.AllowAddressChange:
		return placement{On: old.group, Other: in.Group, Move: Joining}
	case arrived:
		return placement{On: old.group, Other: in.Group, Move: JoiningHeld, Held: true}
	}
	return placement{On: old.group, Held: true}
}

// convert leaves the Service in a cluster-wide group, where it still follows the nodes, while its namespace has no room for
// that balancer. The planner checks again, since it also knows of balancers that are being created.
func (in placementInput) convert(id balancer.Identity, old tenancy, all []*balancer.Balancer) placement {
	if in.maxBalancers != nil && old.group.IsClusterWide() && !in.Group.IsClusterWide() {
		counted := slices.DeleteFunc(slices.Clone(all), func(b *balancer.Balancer) bool { return !b.LeftIn(id.Owner.Cluster, id.Owner.Namespace) })
		if len(counted) >= *in.maxBalancers {
			return placement{On: old.group, OverLimit: len(counted) + 1}
		}
	}
	return placement{On: in.Group}
}

// awaitsClaim reports whether the balancer becomes convertible once it has the Service's labels.
func (t tenancy) awaitsClaim(id balancer.Identity) bool {
	b := t.claim.Balancer
	return t.group.IsZero() && len(t.claim.Duplicates) == 0 && !id.IsForeign(b) && (t.claim.Basis == balancer.ByHCCMLabel || b.InTransit())
}

// converted returns the balancer that is to become the one that the Service is placed on, by its labels alone.
func (in placementInput) converted(id balancer.Identity, p placement, all []*balancer.Balancer) (balancer.Claim, bool) {
	if p.Move != NoMove || in.releasing {
		return balancer.Claim{}, false
	}
	has := in.tenancies(id, all)
	if len(has) == 0 || has[0].group == p.On {
		return balancer.Claim{}, false
	}
	return has[0].claim, true
}

// serves reports whether the Service is to have its ports open on a group's balancer.
func (p placement) serves(group balancer.Group) bool {
	return p.On == group || p.Other == group && (p.Move == Joining || p.Move == JoiningHeld)
}
