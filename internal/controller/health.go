package controller

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/desired"
	"robotlb/internal/notice"
)

var healthStatuses = map[notice.Reason]metav1.ConditionStatus{
	notice.TargetsHealthy: metav1.ConditionTrue, notice.SomeTargetsUnhealthy: metav1.ConditionTrue,
	notice.HealthUnknown: metav1.ConditionUnknown, notice.NoHealthyTargets: metav1.ConditionFalse,
}

// setHealth sets robotlb/TargetsHealthy, or removes it for nil.
func setHealth(service *corev1.Service, health *notice.Notice, now time.Time) {
	if health == nil {
		meta.RemoveStatusCondition(&service.Status.Conditions, desired.HealthCondition)
		return
	}
	meta.SetStatusCondition(&service.Status.Conditions, metav1.Condition{
		Type: desired.HealthCondition, Status: healthStatuses[health.Reason], LastTransitionTime: metav1.NewTime(now),
		Reason: string(health.Reason), Message: notice.Cut(health.Message, maxNoteBytes),
	})
}
