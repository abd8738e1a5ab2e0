package controller

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/desired"
)

// progressShownBy returns lbsync.Request's Ready and Interrupted. A Service with
// the finalizer, no condition and no address was left during its first create.
func progressShownBy(service *corev1.Service) (ready, interrupted bool) {
	condition := meta.FindStatusCondition(service.Status.Conditions, desired.ConditionType)
	if condition == nil {
		return false, hasFinalizer(service) && !hasIngress(service)
	}
	return condition.Status == metav1.ConditionTrue, condition.Status != metav1.ConditionTrue
}
