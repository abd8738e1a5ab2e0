package plan

import (
	"fmt"
	"slices"

	"robotlb/internal/balancer"
)

// TooManyBalancers is the refusal of one more balancer in a namespace.
func TooManyBalancers(number, limit int) error {
	return denied(fmt.Sprintf("balancer number %d", number), fmt.Sprintf("Allowed: %d, counting retained, orphaned and ignored ones", limit),
		"Delete a Service of type LoadBalancer")
}

// namespaceBalancers lists those that count towards the namespace's limit, and the UIDs of the Services that they serve.
func (p *planner) namespaceBalancers() (counted []*balancer.Balancer, served map[string]bool) {
	owner := p.spec.Owner
	uids, served := map[string]bool{owner.UID: true}, map[string]bool{}
	for _, neighbour := range p.spec.Neighbours {
		uids[neighbour.UID] = true
	}
	for _, b := range p.snapshot.Balancers {
		uid := b.ServiceUID()
		if uids[uid] || b.LeftIn(owner.Cluster, owner.Namespace) {
			counted, served[uid] = append(counted, b), true
		}
	}
	return counted, served
}

// denyAnotherBalancer also counts the balancers that are being created, which no list may show yet.
func (p *planner) denyAnotherBalancer() error {
	limit := p.spec.Limits.MaxBalancers
	if limit == nil {
		return nil
	}
	counted, served := p.namespaceBalancers()
	coming := slices.Clone(p.snapshot.Creating[p.spec.Owner.Namespace])
	for _, neighbour := range p.spec.Neighbours {
		if neighbour.Creating && !slices.Contains(coming, neighbour.UID) {
			coming = append(coming, neighbour.UID)
		}
	}
	coming = slices.DeleteFunc(coming, func(uid string) bool { return served[uid] || uid == p.spec.Owner.UID })
	if count := len(counted) + len(coming); count >= *limit {
		if *limit > 0 {
			// A retained or orphaned balancer may have been deleted by hand to make room.
			p.needsFresh(Balancers)
		}
		return TooManyBalancers(count+1, *limit)
	}
	return nil
}

// overLimit blames the newest balancers of a namespace that has too many.
func (p *planner) overLimit() error {
	limit, b := p.spec.Limits.MaxBalancers, p.plan.Balancer
	if limit == nil || b == nil {
		return nil
	}
	counted, _ := p.namespaceBalancers()
	older := slices.DeleteFunc(counted, func(other *balancer.Balancer) bool { return other.ID >= b.ID })
	if len(older) < *limit {
		return nil
	}
	return TooManyBalancers(len(older)+1, *limit)
}
