package controller

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"robotlb/internal/desired"
)

// othersService is a Service that another controller serves. It is not tracked, so it has no metrics.
type othersService struct {
	uid        types.UID
	events     *eventRecorder
	hadAddress bool
	// addressGoneAt is zero while the Service has that address.
	addressGoneAt time.Time
}

// staysAway returns when to look again at a Service that needs no request to anybody, because it is
// another controller's, or 0. The Service is the informer's, or nil.
func (r *Reconciler) staysAway(ctx context.Context, service *corev1.Service, state desired.State) time.Duration {
	switch {
	case service == nil:
		return 0
	case !state.Title.LeftAlone():
		return r.awaitOthersAddress(service)
	case r.services.get(client.ObjectKeyFromObject(service)) != nil || desired.ReadStored(service).HasConditions:
		// The cache may be behind robotlb's own finalizer, so the live Service decides.
		return 0
	}
	r.warnOfOther(ctx, service, state)
	return r.Resync
}

// awaitOthersAddress gives another controller one resync to put back an address that it has removed. ServiceLB
// removes it whenever its Pods are not ready, and that must not make the Service public.
func (r *Reconciler) awaitOthersAddress(service *corev1.Service) time.Duration {
	other := r.services.other(service)
	if other == nil || !other.hadAddress || desired.ReadStored(service).HasIngress() || !r.Settings.IsUnmarked(service) {
		return 0
	}
	if other.addressGoneAt.IsZero() {
		other.addressGoneAt = r.Clock.Now()
	}
	return max(r.Resync-r.Clock.Since(other.addressGoneAt), 0)
}

// leaveToOther is for a Service that robotlb had begun to look at.
func (r *Reconciler) leaveToOther(ctx context.Context, service *liveService, state desired.State) (reconcile.Result, error) {
	r.forget(client.ObjectKeyFromObject(service))
	r.warnOfOther(ctx, service.Service, state)
	if err := service.patchStatus(ctx, removeConditions); err != nil {
		return reconcile.Result{}, ignoreSuperseded(err)
	}
	return lookAgain(r.Resync), nil
}

func (r *Reconciler) warnOfOther(ctx context.Context, service *corev1.Service, state desired.State) {
	other := r.services.other(service)
	if other == nil {
		other = &othersService{uid: service.UID, events: newEventRecorder(r.Config, service)}
		r.services.addOther(service, other)
	}
	other.hadAddress, other.addressGoneAt = state.Title == desired.OthersAddress, time.Time{}
	other.events.warn(ctx, state.Warnings)
}

// lookAgain is needed because no watch event tells of a change in the balancers, or in HCCM's other Services.
func lookAgain(after time.Duration) reconcile.Result {
	return reconcile.Result{RequeueAfter: after, Priority: new(resyncPriority)}
}
