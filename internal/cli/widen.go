package cli

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/cli/preview"
)

// widen lists the Services of all namespaces where they may show that HCCM serves the cluster, or that its
// balancers are missing. Whoever may read only one namespace gets a plan without that.
func (s *session) widen(ctx context.Context, subjects []preview.Subject) error {
	mayBeMissing := !slices.ContainsFunc(s.balancers, func(b *balancer.Balancer) bool { return b.InCluster(s.settings.Cluster) })
	mayBeHCCMs := slices.ContainsFunc(s.balancers, func(b *balancer.Balancer) bool { return b.Labels.Has(balancer.LabelHCCM) }) &&
		slices.ContainsFunc(subjects, func(subject preview.Subject) bool { return s.settings.IsUnmarked(subject.Service) })
	if s.listed == metav1.NamespaceAll || !mayBeMissing && !mayBeHCCMs {
		return nil
	}
	services, listed := s.services, s.listed
	err := s.eachService(ctx, metav1.NamespaceAll, func(*corev1.Service) {})
	if apierrors.IsForbidden(err) {
		s.services, s.listed, err = services, listed, nil
	}
	return err
}
