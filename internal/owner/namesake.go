package owner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// OfOtherCluster returns the balancers of the cluster that has this name or ID, and is not the one here.
func OfOtherCluster(nameOrID string, here Cluster, all []*balancer.Balancer) ([]*balancer.Balancer, error) {
	ids := map[string]bool{}
	found := slicex.Filter(all, func(b *balancer.Balancer) bool {
		id := b.Labels[LabelClusterID]
		matches := id != "" && id != here.ID && !unlabelled(b) && (id == nameOrID || b.Labels[LabelClusterName] == nameOrID)
		if matches {
			ids[id] = true
		}
		return matches
	})
	if len(ids) > 1 {
		return nil, fmt.Errorf("%d other clusters have that name; give the ID of one: %s", len(ids), strings.Join(slices.Sorted(maps.Keys(ids)), ", "))
	}
	return found, nil
}

// OfNamesake returns those of another cluster's balancers that serve a Service of this namespace and name there. It leaves out duplicates.
func OfNamesake(service balancer.Key, theirs []*balancer.Balancer) []*balancer.Balancer {
	found := slicex.Filter(theirs, func(b *balancer.Balancer) bool {
		return GroupOf(b).IsZero() && LabelledFor(b) == service || MembershipOf(b).Names(service)
	})
	Identity{}.sortByPreference(found)
	return slices.CompactFunc(found, func(a, b *balancer.Balancer) bool { return ServiceUID(a) == ServiceUID(b) })
}

// Labelled returns the balancers that carry the owner's UID, the one to serve first.
func (id Identity) Labelled(all []*balancer.Balancer) []*balancer.Balancer {
	found := slicex.Filter(all, func(b *balancer.Balancer) bool { return ServiceUID(b) == id.Owner.UID })
	id.sortByPreference(found)
	return found
}

// Describe says whose a balancer is, as the end of a sentence that begins with it.
func (id Identity) Describe(b *balancer.Balancer) string { return describeOwner(b, id.Owner.Cluster) }
