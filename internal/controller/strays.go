package controller

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/lbsync"
	"robotlb/internal/memo"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/summary"
)

// firstListDelay is how often a Service that has no sync of its own looks whether the balancers have been listed.
const firstListDelay = 5 * time.Second

// closeStrays has the syncer remove the listeners that are meant for another Service and lead to
// this one. It returns when to look again, or 0.
func (r *Reconciler) closeStrays(ctx context.Context, key types.NamespacedName) time.Duration {
	cached, exists := r.Cache.Service(key)
	if !exists {
		r.Syncer.Strays.Forget(balancer.Key(key))
	}
	if !exists || !r.Syncer.Strays.HasWork(balancer.Key(key), r.straysTo(cached)) {
		r.closingBackoff.Forget(key)
		return r.nextStrayCheck(cached)
	}
	if wait, _ := r.closingBackoff.Remaining(key, memo.Hash{}); wait > 0 {
		return wait
	}
	// The cached Service may have given up the nodePort since.
	recipient := &corev1.Service{}
	if err := r.Client.Get(ctx, key, recipient); err != nil {
		if client.IgnoreNotFound(err) != nil {
			log.FromContext(ctx).Error(err, "Could not read the Service")
		}
		return r.closingBackoff.Fail(key, memo.Hash{})
	}
	result := r.Syncer.Strays.Close(ctx, balancer.Key(key), r.straysTo(recipient), func() { r.Wake(key) })
	if wait := r.recordClosing(ctx, recipient, result); wait > 0 {
		return wait
	}
	r.closingBackoff.Forget(key)
	return r.nextStrayCheck(recipient)
}

// straysTo runs in every reconcile, so it surveys the cluster only if some listener is in question.
func (r *Reconciler) straysTo(service *corev1.Service) lbsync.StrayFinder {
	settings, known := r.settingsFor(service.Namespace)
	recipient := settings.Surveyed(service)
	recipient.Tenant = recipient.Tenant || !known
	return func(project plan.Snapshot) ([]owner.Stray, owner.Lookups) {
		if !owner.MayLeadAstray(project.Balancers, recipient) {
			return nil, owner.Lookups{}
		}
		others := slices.DeleteFunc(r.Cache.AllServices(), func(other *corev1.Service) bool { return desired.KeyOf(other) == recipient.Key() })
		return r.survey(project, append(others, service)).Strays(recipient)
	}
}

func (r *Reconciler) survey(project plan.Snapshot, services []*corev1.Service) owner.Survey {
	return r.Settings.Survey(project.Project, services, r.Cache.Nodes(), func(namespace string) desired.Settings {
		settings, _ := r.settingsFor(namespace)
		return settings
	})
}

// nextStrayCheck stands in for the resync of a Service that robotlb does not serve, since a later
// list may show a stray that this one did not. The check costs no request. The Service may be nil.
func (r *Reconciler) nextStrayCheck(service *corev1.Service) time.Duration {
	if service == nil || r.isOurs(service) || len(desired.NodePorts(service)) == 0 {
		return 0
	}
	if _, listed := r.Hetzner.Balancers(); !listed {
		return firstListDelay
	}
	return r.Resync
}

// recordClosing writes the events, and returns when to go on, or 0 if no listener is left.
func (r *Reconciler) recordClosing(ctx context.Context, recipient *corev1.Service, result lbsync.ClosingResult) time.Duration {
	events := newEventRecorder(r.Config, recipient)
	r.resyncNow(result.Keepers)
	for _, stray := range result.Closed {
		log.FromContext(ctx).Info("Closed a listener that must not lead to this Service", "balancer", stray.Balancer.ID, "port", stray.Listener.Port)
		events.emit(ctx, summary.StrayClosed(stray))
		r.tellHolder(ctx, stray)
	}
	if result.Err == nil {
		return result.RequeueAfter
	}
	if open := result.Open; open.Balancer == nil {
		log.FromContext(ctx).Error(result.Err, "Could not find out whether another Service's listener leads to this one")
	} else {
		log.FromContext(ctx).Error(result.Err, "Could not close a listener that is meant for another Service", "balancer", open.Balancer.ID, "port", open.Listener.Port)
		events.emit(ctx, summary.StrayNotClosed(open, result.Err))
	}
	return r.closingBackoff.Fail(client.ObjectKeyFromObject(recipient), memo.Hash{})
}

// tellHolder also has the port put back, by the holder or by a Service that was restored meanwhile.
func (r *Reconciler) tellHolder(ctx context.Context, stray owner.Stray) {
	if stray.Holder == nil || stray.Forbidden {
		r.resyncNow([]balancer.Key{owner.LabelledFor(stray.Balancer)})
		return
	}
	o := stray.Holder.Owner
	holder := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name, UID: types.UID(o.UID)}}
	newEventRecorder(r.Config, holder).emit(ctx, summary.OwnPortClosed(stray))
	r.resyncNow([]balancer.Key{o.Key()})
}
