package controller

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/owner"
)

func setExternals(service *corev1.Service, externals owner.Externals, now time.Time) {
	setWhile(service, len(externals) > 0, now, metav1.Condition{Type: desired.ExternalCondition, Reason: "MadeByAnotherTool", Message: desired.ExternalsNote(externals)})
}

// remember is lbsync.Request.Remember.
func (s *liveService) remember(ctx context.Context, external owner.External, now time.Time) error {
	return s.patchStatus(ctx, func(service *corev1.Service) {
		setExternals(service, desired.ReadStored(service).Externals().With(external), now)
	})
}

// external returns the Service's part of the first balancer that its status remembers, or nil.
func (r *Reconciler) external(key types.NamespacedName, all []*balancer.Balancer) *balancer.Balancer {
	service, cached := r.Cache.Service(key)
	if !cached {
		return nil
	}
	for _, external := range desired.ReadStored(service).Externals().Among(all) {
		return external.PartOf(balancer.WithID(all, external.BalancerID))
	}
	return nil
}
