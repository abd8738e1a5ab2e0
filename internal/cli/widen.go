package cli

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/cli/preview"
	"robotlb/internal/owner"
)

// widen lists the Services of all namespaces where they may show that HCCM serves the cluster, that its
// balancers are missing, or that a hand-over has to wait. Whoever may read only one namespace gets a plan without that.
func (s *session) widen(ctx context.Context, subjects []preview.Subject) error {
	mayBeMissing := !slices.ContainsFunc(s.balancers, func(b *balancer.Balancer) bool { return owner.InCluster(b, s.settings.Cluster) })
	mayBeHCCMs := slices.ContainsFunc(s.balancers, owner.HasHCCMLabel) &&
		slices.ContainsFunc(subjects, func(subject preview.Subject) bool { return s.settings.IsUnmarked(subject.Service) })
	if !mayBeMissing && !mayBeHCCMs && !slices.ContainsFunc(s.balancers, owner.EverHandedOver) {
		return nil
	}
	all, _, err := s.inAllNamespaces(ctx)
	*s = all
	return err
}

// inAllNamespaces returns a copy of the session with the Services of all namespaces. If the user may not list those, the copy is unchanged.
func (s *session) inAllNamespaces(ctx context.Context) (all session, complete bool, err error) {
	all = *s
	if s.listed != metav1.NamespaceAll {
		err = all.eachService(ctx, metav1.NamespaceAll, func(*corev1.Service) {})
	}
	if apierrors.IsForbidden(err) {
		return *s, false, nil
	}
	return all, err == nil, err
}
