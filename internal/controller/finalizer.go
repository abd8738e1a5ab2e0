package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"robotlb/internal/desired"
	"robotlb/internal/lbsync"
)

// isReadyForWrites reports whether the Service has all that robotlb puts on it before it writes to Hetzner.
func isReadyForWrites(service *corev1.Service, state desired.State) bool {
	if state.Role == desired.Release {
		// It has the finalizer of robotlb, or of the HCCM that robotlb replaces.
		return true
	}
	stored := desired.ReadStored(service)
	if !hasFinalizer(service) || stored.ForbidsRetain != state.ForbidsRetain || stored.RetainRefused != state.RetainRefused {
		return false
	}
	if state.AsHCCM() {
		return stored.Takeover == desired.TakenOver
	}
	return stored.Takeover == desired.NoTakeover
}

// getsFinalizerBeforePlan reports whether the Service is robotlb's whatever Hetzner will show.
func (r *Reconciler) getsFinalizerBeforePlan(service *corev1.Service, state desired.State) bool {
	if state.Title != desired.Certain || !state.HasPorts() || state.Spec.Problem != nil {
		return false
	}
	if state.AsHCCM() {
		_, listed := r.Hetzner.Balancers()
		return listed && !desired.HasCloudFinalizer(service)
	}
	return !mayBeHCCMs(service)
}

// awaitsTakeOver reports whether a sync has found HCCM's balancer for a Service that is not taken
// over yet. The finalizers must then be swapped, although the balancer may need no step.
func awaitsTakeOver(service *corev1.Service, state desired.State, result lbsync.Result) bool {
	return state.AsHCCM() && !isReadyForWrites(service, state) && result.Planned && result.Plan.Owned
}

// ensureFinalizer also writes the conditions that must be on the Service before the finalizer is.
func (r *Reconciler) ensureFinalizer(ctx context.Context, service *liveService, state desired.State) error {
	if isReadyForWrites(service.Service, state) {
		return nil
	}
	now := r.Clock.Now()
	err := service.patchStatus(ctx, func(service *corev1.Service) {
		setForbidsRetain(service, state, now)
		if state.AsHCCM() {
			return
		}
		meta.RemoveStatusCondition(&service.Status.Conditions, desired.HCCMCondition)
		if stored := desired.ReadStored(service); !hasFinalizer(service) && stored.HasIngress() && !stored.Reported() {
			// With the finalizer alone, another controller's address would pass for the Rust robotlb's.
			dropServedSign(service, "robotlb is taking the Service over.", now)
		}
	})
	switch {
	case err != nil:
		return err
	case state.AsHCCM():
		return service.takeOver(ctx, now)
	}
	return service.addFinalizer(ctx)
}
