package owner

import (
	"cmp"
	"net/netip"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// External is what a Service has on a balancer that another tool made. That tool would erase
// robotlb's labels, so the Service's status stores this in their place.
type External struct {
	BalancerID int64
	// Whole says that all its listeners and nodes are the Service's, as they were under HCCM.
	Whole bool
	// Listeners and Targets are a guest's, sorted. Each is stored before it is made.
	Listeners []Route
	Targets   []netip.Addr
}

// Route tells a guest's listener from one that the balancer's owner has opened on the same port since.
type Route struct{ Port, NodePort int }

// RouteOf returns a listener's route.
func RouteOf(l balancer.Listener) Route { return Route{l.Port, l.NodePort} }

// IsEmpty reports whether there is nothing to remember.
func (e External) IsEmpty() bool { return !e.Whole && len(e.Listeners)+len(e.Targets) == 0 }

// Has reports whether a listener is the Service's.
func (e External) Has(l balancer.Listener) bool {
	return e.Whole || slices.Contains(e.Listeners, RouteOf(l))
}

// PartOf returns the balancer with only the Service's listeners.
func (e External) PartOf(b *balancer.Balancer) *balancer.Balancer {
	part := *b
	part.Listeners = slicex.Filter(b.Listeners, e.Has)
	return &part
}

// on leaves out the listeners and targets that the balancer does not have.
func (e External) on(b *balancer.Balancer) External {
	e.Listeners = slicex.Filter(e.Listeners, func(route Route) bool {
		l, open := b.Listener(route.Port)
		return open && RouteOf(l) == route
	})
	e.Targets = slicex.Filter(e.Targets, func(ip netip.Addr) bool { return b.HasTarget(balancer.Target{IP: ip}) })
	return e
}

// Exceeds reports whether it has a listener or a target that another lacks.
func (e External) Exceeds(other External) bool {
	both, other := e.with(other), other.with(other)
	return len(both.Listeners)+len(both.Targets) > len(other.Listeners)+len(other.Targets)
}

// with adds the listeners and targets of a newer one, which decides whether the balancer is used whole.
func (e External) with(newer External) External {
	newer.Listeners = slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(e.Listeners, newer.Listeners)), func(a, b Route) int {
		return cmp.Or(cmp.Compare(a.Port, b.Port), cmp.Compare(a.NodePort, b.NodePort))
	}))
	newer.Targets = slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(e.Targets, newer.Targets)), netip.Addr.Compare))
	return newer
}

// Externals has one entry for each such balancer. A Service that moves can have two.
type Externals []External

// Of returns the entry of a balancer, which is empty if there is none.
func (all Externals) Of(id int64) External {
	e, _ := slicex.Find(all, func(e External) bool { return e.BalancerID == id })
	e.BalancerID = id
	return e
}

// With returns the entries with more added.
func (all Externals) With(more ...External) Externals {
	for _, e := range slicex.Without(more, External.IsEmpty) {
		all = append(all.Without(e.BalancerID), all.Of(e.BalancerID).with(e))
		slices.SortFunc(all, func(a, b External) int { return cmp.Compare(a.BalancerID, b.BalancerID) })
	}
	return all
}

// Without leaves out the entry of a balancer.
func (all Externals) Without(id int64) Externals {
	return slicex.Without(all, func(e External) bool { return e.BalancerID == id })
}

// Among leaves out the balancers that are gone, or have become robotlb's.
func (all Externals) Among(balancers []*balancer.Balancer) Externals {
	return slicex.Filter(all, func(e External) bool {
		b := balancer.WithID(balancers, e.BalancerID)
		return b != nil && unlabelled(b)
	})
}
