package controller

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"robotlb/internal/desired"
	"robotlb/internal/metrics"
)

// skipReason is why a reconcile ends without a sync.
type skipReason int

const (
	notSkipped skipReason = iota
	// waitingForHetzner is a running action, or the delay after a busy balancer.
	waitingForHetzner
	// unchanged is the hash of the last success, with no resync due.
	unchanged
	// budgetLow is a resync that is due while the request budget is below the reserve.
	budgetLow
	// backingOff is the hash of the last failure, with no retry due.
	backingOff
)

var skipOutcomes = map[skipReason]metrics.Outcome{
	waitingForHetzner: metrics.Waiting, unchanged: metrics.Skipped, budgetLow: metrics.Gated, backingOff: metrics.BackedOff,
}

// skip does what needs no Hetzner request. The Service may be the informer's, and is only read.
func (r *Reconciler) skip(ctx context.Context, service *corev1.Service, state desired.State, reason skipReason, wait time.Duration) (reconcile.Result, error) {
	log.FromContext(ctx).V(1).Info("Nothing to send to Hetzner", "outcome", skipOutcomes[reason], "nextPassIn", wait.String())
	r.Syncer.Withdraw(state.Key)
	tracked := r.services.get(client.ObjectKeyFromObject(service))
	if reason != waitingForHetzner {
		// Advisory warnings are not in the hash, so they can change while it does not.
		tracked.events.warn(ctx, state.Warnings)
		tracked.events.forgetResolved(state.Warnings)
	}
	priority := changePriority
	if reason == unchanged {
		if err := r.checkStatus(ctx, tracked, service); err != nil {
			return reconcile.Result{}, err
		}
		priority = resyncPriority
	}
	r.Counters.Reconcile(skipOutcomes[reason])
	return reconcile.Result{RequeueAfter: wait, Priority: &priority}, nil
}
