package owner

import (
	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// Neighbour is a Service or a group whose balancer counts towards the same limit.
type Neighbour struct {
	UID string
	// Creating says that a balancer may be on its way that no list shows yet.
	Creating bool
}

// NumberInNamespace returns which number a balancer has among those that count towards the limit of its owner's namespace,
// the oldest being 1. For nil it returns the number of the next one, which comes after those that are being created.
func (o Owner) NumberInNamespace(b *balancer.Balancer, neighbours []Neighbour, all []*balancer.Balancer) int {
	uids, coming := map[string]bool{o.UID: true}, map[string]bool{}
	for _, neighbour := range neighbours {
		if uids[neighbour.UID] = true; neighbour.Creating && neighbour.UID != o.UID {
			coming[neighbour.UID] = true
		}
	}
	counted := slicex.Filter(all, func(other *balancer.Balancer) bool {
		return uids[ServiceUID(other)] || LeftIn(other, o.Cluster, o.Namespace)
	})
	if b != nil {
		return 1 + slicex.Count(counted, func(other *balancer.Balancer) bool { return other.ID < b.ID })
	}
	for _, other := range counted {
		delete(coming, ServiceUID(other))
	}
	return 1 + len(counted) + len(coming)
}
