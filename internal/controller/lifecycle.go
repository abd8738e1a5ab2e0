package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
)

// concerns reports whether a Service is robotlb's, was, or still has its finalizer or a condition.
func concerns(settings desired.Settings, service *corev1.Service) bool {
	return settings.Role(service) != desired.Ignore || hasFinalizer(service) || desired.ReadStored(service).HasConditions
}

// isOurs is concerns, less the Services that another robotlb has taken over.
func (r *Reconciler) isOurs(service *corev1.Service) bool {
	return concerns(r.Settings, service) && (r.Settings.Matches(service) || !r.services.wasReleased(service))
}

// needsReconcile reports whether there is anything to do or to forget. The Service is nil if the cache has none.
func (r *Reconciler) needsReconcile(key types.NamespacedName, cached *corev1.Service) bool {
	if cached == nil {
		r.services.clearGone(key)
	}
	return cached != nil && r.isOurs(cached) || r.services.get(key) != nil
}

// liveServiceToSync reads a Service from the API server, and tracks it. It
// forgets one that is gone or not robotlb's, and returns nil for it.
func (r *Reconciler) liveServiceToSync(ctx context.Context, key types.NamespacedName) (*liveService, error) {
	service, err := r.readService(ctx, key)
	switch {
	case apierrors.IsNotFound(err):
		r.forget(key)
		r.services.clearGone(key)
		return nil, nil
	case err != nil:
		return nil, err
	case !r.isOurs(service.Service):
		r.forget(key)
		return nil, nil
	case r.Settings.Role(service.Service) == desired.Ignore:
		r.forget(key)
		return nil, ignoreSuperseded(service.leave(ctx))
	}
	if tracked := r.services.get(key); tracked == nil || tracked.uid != service.UID {
		// The syncer notices by itself that the balancer has a new owner.
		r.forgetService(key)
		r.services.add(key, &trackedService{uid: service.UID, events: newEventRecorder(r.Config, service.Service)})
	}
	return service, nil
}

func (r *Reconciler) forget(key types.NamespacedName) {
	r.forgetService(key)
	r.Syncer.Forget(balancer.Key(key))
}

func (r *Reconciler) forgetService(key types.NamespacedName) {
	r.backoff.Forget(key)
	if tracked := r.services.get(key); tracked != nil {
		r.hashes.Drop(tracked.uid)
		r.services.remove(key)
	}
}

func (r *Reconciler) forgetReleased(service *liveService, state desired.State) {
	r.forget(client.ObjectKeyFromObject(service))
	r.retryDenied(service.Namespace)
	if state.Release.StillLoadBalancer {
		r.services.markReleased(service.Service)
	}
}

// resyncNow makes the resync of some balancers due, and queues their Services.
func (r *Reconciler) resyncNow(balancers []balancer.Key) {
	for _, b := range balancers {
		key := types.NamespacedName(b)
		if tracked := r.services.get(key); tracked != nil {
			r.hashes.Expire(tracked.uid)
			r.Wake(key)
		}
	}
}
