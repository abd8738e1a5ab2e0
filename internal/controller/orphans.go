package controller

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/lbsync"
	"robotlb/internal/memo"
	"robotlb/internal/summary"
)

// firstListDelay is how often a Service that has no sync of its own looks whether the balancers have been listed.
const firstListDelay = 5 * time.Second

// closeOrphanListeners has the syncer remove the listeners by which orphans forward to a Service's
// nodePorts. It returns when to look again, or 0.
func (r *Reconciler) closeOrphanListeners(ctx context.Context, key types.NamespacedName) time.Duration {
	cached, exists := r.Cache.Service(key)
	if !exists {
		r.Syncer.ForgetHolder(balancer.Key(key))
	}
	if !exists || !r.Syncer.HasListenersToClose(balancer.Key(key), r.orphanListenersTo(cached)) {
		r.closingBackoff.Forget(key)
		return r.nextOrphanCheck(cached)
	}
	if wait, _ := r.closingBackoff.Remaining(key, memo.Hash{}); wait > 0 {
		return wait
	}
	// The cached Service may be stale, and has no type or class unless it is robotlb's.
	holder := &corev1.Service{}
	if err := r.Client.Get(ctx, key, holder); err != nil {
		if client.IgnoreNotFound(err) != nil {
			log.FromContext(ctx).Error(err, "Could not read the Service")
		}
		return r.closingBackoff.Fail(key, memo.Hash{})
	}
	result := r.Syncer.CloseListeners(ctx, balancer.Key(key), r.orphanListenersTo(holder), func() { r.Wake(key) })
	if wait := r.recordClosing(ctx, holder, result); wait > 0 {
		return wait
	}
	r.closingBackoff.Forget(key)
	return r.nextOrphanCheck(holder)
}

func (r *Reconciler) orphanListenersTo(holder *corev1.Service) lbsync.ListenerFinder {
	return func(all []*balancer.Balancer) []balancer.OrphanListener {
		return summary.OrphanListeners(r.Settings, holder, r.Cache.Services, all)
	}
}

// nextOrphanCheck stands in for the resync of a Service that robotlb does not serve, since a later
// list may show an orphan that this one did not. The check costs no request. The Service may be nil.
func (r *Reconciler) nextOrphanCheck(holder *corev1.Service) time.Duration {
	if holder == nil || r.isOurs(holder) || len(desired.NodePorts(holder)) == 0 {
		return 0
	}
	if _, listed := r.Hetzner.Balancers(); !listed {
		return firstListDelay
	}
	return r.Resync
}

// recordClosing writes the events, and returns when to go on, or 0 if no listener is left.
func (r *Reconciler) recordClosing(ctx context.Context, holder *corev1.Service, result lbsync.ClosingResult) time.Duration {
	key, events := client.ObjectKeyFromObject(holder), newEventRecorder(r.Config, holder)
	settings, known := r.settingsFor(holder.Namespace)
	identity := settings.IdentityOf(holder)
	identity.Tenant = identity.Tenant || !known
	for _, o := range result.Closed {
		log.FromContext(ctx).Info("Closed a listener of an orphan", "balancer", o.Balancer.ID, "port", o.Listener.Port)
		events.emit(ctx, summary.ListenerClosed(o, identity))
		// If the orphan's Service was restored meanwhile, it has to put the listener back.
		r.resyncNow([]balancer.Key{o.Balancer.LabelledFor()})
	}
	if result.Err == nil {
		return result.RequeueAfter
	}
	log.FromContext(ctx).Error(result.Err, "Could not close a listener of an orphan", "balancer", result.Open.Balancer.ID, "port", result.Open.Listener.Port)
	events.emit(ctx, summary.ListenerNotClosed(result.Open, identity, result.Err))
	return r.closingBackoff.Fail(key, memo.Hash{})
}
