package controller

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"robotlb/internal/desired"
	"robotlb/internal/notice"
)

// mayBeHCCMs reports whether a Service is to get the finalizer only once a plan has steps. On a
// Service that HCCM serves, the finalizer would block the deletion after robotlb is uninstalled.
func mayBeHCCMs(service *corev1.Service) bool {
	if !slices.Contains(service.Finalizers, desired.CloudFinalizer) {
		return false
	}
	// Any other condition follows a plan, which has found that the Service is not HCCM's.
	condition := meta.FindStatusCondition(service.Status.Conditions, desired.ConditionType)
	if condition == nil {
		return true
	}
	reason := notice.Reason(condition.Reason)
	return reason == notice.RateLimited || reason == notice.Throttled || reason.Class() == notice.Failure
}

// hasHCCMsAddress reports whether the cached balancers show that HCCM serves the Service.
func (r *Reconciler) hasHCCMsAddress(state desired.State) bool {
	all, _ := r.Hetzner.Balancers()
	return state.Identity.HCCMBalancer(all) != nil
}
