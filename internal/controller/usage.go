package controller

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/metrics"
	"robotlb/internal/owner"
	"robotlb/internal/slicex"
)

// guests stands for the Services on another tool's balancer. No group has this name and no namespace.
const guests = "guests"

// InUse returns the balancers that serve a Service of this operator, each once.
func (r *Reconciler) InUse() []*balancer.Balancer {
	all, _ := r.Hetzner.Balancers()
	return slicex.Map(r.inUse(all), func(b metrics.Balancer) *balancer.Balancer { return b.Balancer })
}

// inUse goes by the balancers, since a Service that moves has two.
func (r *Reconciler) inUse(all []*balancer.Balancer) []metrics.Balancer {
	byUID, members, external := map[string]balancer.Key{}, map[owner.Holder]bool{}, map[int64]metrics.Balancer{}
	for name, tracked := range r.services.all() {
		key := balancer.Key(name)
		byUID[string(tracked.uid)], members[owner.HolderFor(key)] = key, true
		if service, cached := r.Cache.Service(name); cached {
			for _, e := range desired.ReadStored(service).Externals().Among(all) {
				if external[e.BalancerID] = (metrics.Balancer{Shared: guests}); e.Whole {
					external[e.BalancerID] = metrics.Balancer{Service: key}
				}
			}
		}
	}
	var used []metrics.Balancer
	for _, b := range all {
		user, isExternal := external[b.ID]
		switch key, own := byUID[owner.ServiceUID(b)]; {
		case isExternal:
			user.Balancer = b
			used = append(used, user)
		case own && (owner.HasOwner(b) || r.Settings.ReplaceHCCM):
			used = append(used, metrics.Balancer{Balancer: b, Service: key})
		case owner.InCluster(b, r.Settings.Cluster) && !owner.HandedOver(b) &&
			slices.ContainsFunc(owner.MembershipOf(b).Members(), func(member owner.Holder) bool { return members[member] }):
			used = append(used, asLabelled(b))
		}
	}
	return used
}

func asLabelled(b *balancer.Balancer) metrics.Balancer {
	return metrics.Balancer{Balancer: b, Service: owner.LabelledFor(b), Shared: owner.GroupOf(b).String()}
}

// billed adds the cluster's other balancers, such as a retained one or an ignored Service's, to those in use, so
// that the prices add up to the cluster's bill.
func (r *Reconciler) billed(all []*balancer.Balancer, leftovers owner.Leftovers) []metrics.Balancer {
	billed := r.inUse(all)
	others := slicex.Filter(all, func(b *balancer.Balancer) bool { return owner.InCluster(b, r.Settings.Cluster) && !owner.HandedOver(b) })
	for _, left := range slices.Concat(leftovers.Retained, leftovers.Orphans) {
		others = append(others, left.Balancer)
	}
	for _, other := range others {
		if !slices.ContainsFunc(billed, func(b metrics.Balancer) bool { return b.ID == other.ID }) {
			billed = append(billed, asLabelled(other))
		}
	}
	stale := r.Traffic.IsStale(r.Hetzner.Cached().ReadAt)
	for i := range billed {
		billed[i].Stale, billed[i].Latest = stale, r.Traffic.Latest(billed[i].ID)
	}
	return billed
}
