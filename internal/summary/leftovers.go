package summary

import (
	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
)

// Leftovers returns the retained and orphaned balancers, given the Services that
// robotlb serves or has to release. It leaves out a balancer that a Service
// will adopt, even if it cannot yet, because nobody should be told to delete that.
func Leftovers(settings desired.Settings, services []*corev1.Service, all []*balancer.Balancer) balancer.Leftovers {
	uids, claimed := map[string]bool{}, map[int64]bool{}
	for _, service := range services {
		uids[string(service.UID)] = true
		if settings.Role(service) != desired.Serve {
			continue
		}
		if claim, found := settings.IdentityOf(service).Find(all); found {
			claimed[claim.Balancer.ID] = true
		}
	}
	return balancer.FindLeftovers(all, settings.Cluster, func(b *balancer.Balancer) bool {
		return claimed[b.ID] || uids[b.Labels[balancer.LabelServiceUID]]
	})
}
