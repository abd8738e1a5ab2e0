package cli

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/cli/preview"
	"robotlb/internal/desired"
)

// withMembers returns the subjects' Services and those that share a balancer with them. A member that
// was not listed would count as deleted, so a cluster-wide group needs the Services of all namespaces.
func (s *session) withMembers(ctx context.Context, subjects []preview.Subject) ([]*corev1.Service, error) {
	var services []*corev1.Service
	var groups []balancer.Group
	for _, subject := range subjects {
		services = append(services, subject.Service)
		for _, group := range desired.GroupsOf(subject.Service, s.settings.Cluster, s.balancers) {
			if !slices.Contains(groups, group) {
				groups = append(groups, group)
			}
		}
	}
	if i := slices.IndexFunc(groups, balancer.Group.IsClusterWide); i >= 0 && s.listed != metav1.NamespaceAll {
		if err := s.eachService(ctx, metav1.NamespaceAll, func(*corev1.Service) {}); err != nil {
			return nil, fmt.Errorf("shared balancer %s may have Services in any namespace, so planning for it needs the RBAC permission to list Services in all of them: %w", groups[i], err)
		}
	}
	if slices.ContainsFunc(groups, func(group balancer.Group) bool { return group.Guests }) && s.listed != metav1.NamespaceAll {
		// A guest's listeners do not depend on the other guests, so a user who may not list those gets a plan all the same.
		_ = s.eachService(ctx, metav1.NamespaceAll, func(*corev1.Service) {})
	}
	for _, group := range groups {
		services = append(services, desired.InGroup(group, s.settings.Cluster, s.services, s.balancers, s.settings.Now)...)
	}
	return services, nil
}

// sharedPrice stands in the report of every member but the first, so that adding up the prices gives the bill.
const sharedPrice = "0.00"

// pricedBalancers holds the IDs of the shared balancers and hosts whose price has been given.
type pricedBalancers map[int64]bool

func (p pricedBalancers) countOnce(b *balancerReport, group balancer.Group) {
	if b == nil || b.SharedBalancer == "" && !group.Guests {
		return
	}
	if p[b.ID] {
		b.MonthlyPrice = sharedPrice
	}
	p[b.ID] = true
}
