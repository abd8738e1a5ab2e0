package controller

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/desired"
	"robotlb/internal/lbsync"
)

// mayBeHCCMs reports whether a Service is to get the finalizer only once a plan has steps. On a
// Service that HCCM serves, the finalizer would block the deletion after robotlb is uninstalled.
func mayBeHCCMs(service *corev1.Service) bool {
	return desired.HasCloudFinalizer(service) && !desired.ReadStored(service).WasPlanned()
}

// yieldsToHCCM reports whether robotlb's finalizer guards nothing, because a sync has found the Service to be HCCM's
// and robotlb has never had a balancer for it.
func (r *Reconciler) yieldsToHCCM(service *corev1.Service, state desired.State, result lbsync.Result) bool {
	all, listed := r.Hetzner.Balancers()
	stored := desired.ReadStored(service)
	return result.Phase == lbsync.Failed && stored.InConflict() && desired.HasCloudFinalizer(service) && service.Spec.LoadBalancerClass == nil &&
		stored.Health == "" && !stored.WritePending && listed && state.Role == desired.Serve && !state.HasLabelledBalancer(all)
}

// takeOver puts robotlb's finalizer in the place of HCCM's, so that the Service is never without one.
// The condition comes first: a finalizer without it is that of a Service that robotlb has always served.
func (s *liveService) takeOver(ctx context.Context, now time.Time) error {
	if err := s.setHCCMCondition(ctx, !desired.HasCloudFinalizer(s.Service), now); err != nil {
		return err
	}
	if err := s.addFinalizer(ctx); err != nil || desired.ReadStored(s.Service).Takeover == desired.TakenOver {
		return err
	}
	if err := s.removeFinalizers(ctx, desired.CloudFinalizer); err != nil {
		return err
	}
	return s.setHCCMCondition(ctx, true, now)
}

func (s *liveService) setHCCMCondition(ctx context.Context, done bool, now time.Time) error {
	condition := metav1.Condition{
		Type: desired.HCCMCondition, Status: metav1.ConditionFalse, LastTransitionTime: metav1.NewTime(now),
		Reason: "TakingOver", Message: "robotlb is taking this Service over from Hetzner's cloud controller manager.",
	}
	if done {
		condition.Status, condition.Reason = metav1.ConditionTrue, "TakenOver"
		condition.Message = "robotlb is set to serve this Service in place of Hetzner's cloud controller manager, and reads that controller's annotations."
	}
	return s.patchStatus(ctx, func(service *corev1.Service) { meta.SetStatusCondition(&service.Status.Conditions, condition) })
}

// gainsCloudFinalizer reports whether a change shows a running HCCM at work on a Service that robotlb is to serve in its place.
func gainsCloudFinalizer(settings desired.Settings, before, after *corev1.Service) bool {
	return before != nil && before.UID == after.UID && settings.Role(before) == desired.Serve &&
		!desired.HasCloudFinalizer(before) && settings.CleansUpForHCCM(after)
}

// settleWithHCCM records on the Service that HCCM runs, or that the user says it has stopped. It
// reports whether that has changed the Service's state. The cached Service may be nil.
func (r *Reconciler) settleWithHCCM(ctx context.Context, service *liveService, cached *corev1.Service, state desired.State) (bool, error) {
	key := client.ObjectKeyFromObject(service)
	tracked, seen := r.services.get(key), r.services.takeHCCMSighting(service.Service) || gainsCloudFinalizer(r.Settings, cached, service.Service)
	leftAt := tracked.leftToHCCMAt
	tracked.leftToHCCMAt = nil
	switch runs := errors.Is(state.Err, desired.ErrHCCMRuns); {
	case runs && leftAt != nil && *leftAt != state.ReconcileAt:
		if err := service.addFinalizer(ctx); err != nil {
			return false, err
		}
		return true, service.removeFinalizers(ctx, desired.CloudFinalizer)
	case runs:
		tracked.leftToHCCMAt = &state.ReconcileAt
	case seen && state.Role == desired.Serve && state.AsHCCM() && desired.HasCloudFinalizer(service.Service):
		tracked.leftToHCCMAt = &state.ReconcileAt
		return true, service.setHCCMCondition(ctx, true, r.Clock.Now())
	}
	return false, nil
}

// hasHCCMsAddress reports whether the cached balancers show that HCCM serves the Service.
func (r *Reconciler) hasHCCMsAddress(state desired.State) bool {
	all, _ := r.Hetzner.Balancers()
	return state.Identity.HCCMBalancer(all) != nil
}
