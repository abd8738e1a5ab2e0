package controller

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"robotlb/internal/annotation"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
)

// errSuperseded says that the Service was deleted, or changed its role, during
// the reconcile. That is no failure, because the change queues another reconcile.
var errSuperseded = errors.New("the Service changed during the reconcile")

func ignoreSuperseded(err error) error {
	if errors.Is(err, errSuperseded) {
		return nil
	}
	return err
}

// liveService is a Service as read from the API server. Only this type can
// patch one, so the informer's shared and trimmed object never gets written.
type liveService struct {
	*corev1.Service
	client   client.Client
	settings desired.Settings
}

func (r *Reconciler) readService(ctx context.Context, key types.NamespacedName) (*liveService, error) {
	service := &liveService{Service: &corev1.Service{}, client: r.Client, settings: r.Settings}
	return service, r.Client.Get(ctx, key, service.Service)
}

// rereadService is for a cached Service whose status looks wrong, since the cache may just be behind
// robotlb's own write. It returns nil for a Service that is gone or superseded.
func (r *Reconciler) rereadService(ctx context.Context, seen *corev1.Service) (*liveService, error) {
	service, err := r.readService(ctx, client.ObjectKeyFromObject(seen))
	if err != nil || supersedes(r.Settings, service.Service, seen) {
		return nil, client.IgnoreNotFound(err)
	}
	return service, nil
}

// supersedes reports whether a Service is not the one, or does not have the role, that a reconcile began with.
func supersedes(settings desired.Settings, now, before *corev1.Service) bool {
	return now.UID != before.UID || settings.Role(now) != settings.Role(before)
}

func hasFinalizer(service *corev1.Service) bool {
	return slices.Contains(service.Finalizers, desired.Finalizer)
}

func removeConditions(service *corev1.Service) {
	for _, conditionType := range desired.ConditionTypes {
		if !desired.OutlastsIgnore(conditionType) || !annotation.Ignores(service.Annotations) {
			meta.RemoveStatusCondition(&service.Status.Conditions, conditionType)
		}
	}
}

func (s *liveService) addFinalizer(ctx context.Context) error {
	if hasFinalizer(s.Service) {
		return nil
	}
	return s.patchFinalizers(ctx, func(service *corev1.Service) { controllerutil.AddFinalizer(service, desired.Finalizer) })
}

// release removes what robotlb put on the Service, the finalizer last.
func (s *liveService) release(ctx context.Context, keepIngress bool) error {
	finalizers := []string{desired.Finalizer}
	if s.settings.CleansUpForHCCM(s.Service) {
		finalizers = append(finalizers, desired.CloudFinalizer)
	}
	goesWithFinalizer := s.DeletionTimestamp != nil && !slices.ContainsFunc(s.Finalizers, func(other string) bool { return !slices.Contains(finalizers, other) })
	if !goesWithFinalizer {
		err := s.patchStatus(ctx, func(service *corev1.Service) {
			removeConditions(service)
			// With another class, the address may be the other controller's by now.
			if s.settings.Matches(service) && !keepIngress {
				service.Status.LoadBalancer.Ingress = nil
			}
		})
		if err != nil {
			return err
		}
	}
	return s.removeFinalizers(ctx, finalizers...)
}

// leave removes what robotlb put on a Service that it is not to touch. The address stays. The finalizer goes
// first, because without the conditions it would pass for that of a Service which robotlb served before it replaced HCCM.
func (s *liveService) leave(ctx context.Context) error {
	if err := s.removeFinalizers(ctx, desired.Finalizer); err != nil {
		return err
	}
	return s.patchStatus(ctx, removeConditions)
}

func (s *liveService) removeFinalizers(ctx context.Context, finalizers ...string) error {
	return s.patchFinalizers(ctx, func(service *corev1.Service) {
		for _, finalizer := range finalizers {
			controllerutil.RemoveFinalizer(service, finalizer)
		}
	})
}

func (s *liveService) patchFinalizers(ctx context.Context, change func(*corev1.Service)) error {
	return s.patch(ctx, "finalizer", change, func(changed *corev1.Service, patch client.Patch) error {
		return s.client.Patch(ctx, changed, patch)
	})
}

func (s *liveService) patchStatus(ctx context.Context, change func(*corev1.Service)) error {
	return s.patch(ctx, "status", change, func(changed *corev1.Service, patch client.Patch) error {
		return s.client.Status().Patch(ctx, changed, patch)
	})
}

// patch writes a change, if it is one. A merge patch replaces whole lists, so
// without the optimistic lock it could drop other controllers' finalizers and conditions.
func (s *liveService) patch(ctx context.Context, part string, change func(*corev1.Service), send func(*corev1.Service, client.Patch) error) error {
	stale := false
	err := retry.RetryOnConflict(wait.Backoff{Steps: 5}, func() error {
		if stale {
			if err := s.refresh(ctx); err != nil {
				return err
			}
		}
		stale = true
		changed := s.DeepCopy()
		if change(changed); equality.Semantic.DeepEqual(s.Service, changed) {
			return nil
		}
		err := send(changed, client.MergeFromWithOptions(s.Service, client.MergeFromWithOptimisticLock{}))
		if err == nil {
			s.Service = changed
		}
		return err
	})
	switch {
	case err == nil:
		return nil
	case apierrors.IsNotFound(err) || errors.Is(err, errSuperseded):
		return errSuperseded
	}
	return notice.Stop(notice.KubernetesError, "Could not write the Service's %s: %v. Check robotlb's RBAC permissions, and any admission webhook that covers Services.", part, err)
}

func (s *liveService) refresh(ctx context.Context) error {
	now := &corev1.Service{}
	if err := s.client.Get(ctx, client.ObjectKeyFromObject(s), now); err != nil {
		return err
	}
	if supersedes(s.settings, now, s.Service) {
		return errSuperseded
	}
	s.Service = now
	return nil
}
