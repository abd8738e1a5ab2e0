package controller

import (
	"context"
	"errors"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"robotlb/internal/desired"
	"robotlb/internal/lbsync"
	"robotlb/internal/metrics"
	"robotlb/internal/notice"
	"robotlb/internal/summary"
)

// When the workers are busy, the queue hands out changes and retries before resyncs.
const (
	changePriority = 0
	resyncPriority = handler.LowPriority
)

// watchDelay is the requeue of a reconcile that expects a watch event sooner.
const watchDelay = time.Second

var syncOutcomes = map[lbsync.Phase]metrics.Outcome{
	lbsync.Synced: metrics.Applied, lbsync.Failed: metrics.Failed, lbsync.RateLimited: metrics.Gated,
	lbsync.Pending: metrics.Waiting, lbsync.InProgress: metrics.Waiting, lbsync.Probing: metrics.Waiting, lbsync.AwaitingLateWrite: metrics.Waiting,
	lbsync.Queued: metrics.Waiting, lbsync.Outdated: metrics.Waiting, lbsync.Paused: metrics.Waiting,
}

// record writes a sync's summary to Kubernetes, updates the hash cache, the
// backoff and the metrics, and returns when to reconcile again.
func (r *Reconciler) record(ctx context.Context, service *liveService, state desired.State, result lbsync.Result, s summary.Summary) (reconcile.Result, error) {
	key := client.ObjectKeyFromObject(service)
	if result.Wrote {
		r.hashes.Drop(service.UID)
	}
	r.resyncNow(result.Unblocked)
	r.resyncNow(summary.PreviousOwners(state, result))
	r.services.get(key).queued.Store(result.Phase == lbsync.Queued && state.Other == nil)
	r.wakeMembers(state, result)
	r.retryUnansweredWrites(ctx, result)
	if err := ctx.Err(); err != nil {
		return reconcile.Result{}, err
	}
	// A sync that came ahead of the retry is no further failure.
	untilRetry, _ := r.backoff.Remaining(key, state.Hash)
	if untilRetry > 0 {
		s.Failure = nil
	}
	awaited := awaitsConsent(service.Service)
	result = r.report(ctx, service, state, result, s)
	if awaitsConsent(service.Service) != awaited {
		r.spreadMissing(service.Service)
	}

	wait, priority := result.RequeueAfter, changePriority
	switch {
	case result.Phase == lbsync.Failed:
		r.hashes.Drop(service.UID)
		if untilRetry <= 0 {
			untilRetry = r.backoff.Fail(key, state.Hash)
			cause := notice.From(result.Err)
			log.FromContext(ctx).Error(errors.New(cause.Message), "The attempt failed", "reason", cause.Reason, "retryIn", untilRetry.String())
		}
		r.backoff.SetCause(key, result.Unanswered, result.Priority)
		wait = max(r.untilNextSync(state, untilRetry), time.Millisecond)
	case result.Phase == lbsync.Pending:
		wait = watchDelay
	case result.Phase != lbsync.Synced && result.Phase != lbsync.Paused:
	case s.Released:
		log.FromContext(ctx).Info("Released the Service")
		r.forgetReleased(service, state)
		wait = 0
	default:
		r.recordSuccess(service, state, wait)
		priority = resyncPriority
	}
	r.Counters.Reconcile(syncOutcomes[result.Phase])
	return reconcile.Result{RequeueAfter: wait, Priority: &priority}, nil
}

func (r *Reconciler) recordSuccess(service *liveService, state desired.State, untilResync time.Duration) {
	r.backoff.Forget(client.ObjectKeyFromObject(service))
	// A Service with nothing to expose is not up to date, so it is never skipped as such.
	if state.Role == desired.Serve && !state.HasPorts() {
		r.hashes.Drop(service.UID)
		return
	}
	r.hashes.Record(service.UID, state.Hash, r.Clock.Now().Add(untilResync))
}

// report writes the summary, and returns the result as that leaves it: a sync
// is a success only once the Service shows it.
func (r *Reconciler) report(ctx context.Context, service *liveService, state desired.State, result lbsync.Result, s summary.Summary) lbsync.Result {
	if errors.Is(result.Err, errSuperseded) {
		return lbsync.Result{Phase: lbsync.Pending}
	}
	if result.Phase == lbsync.Pending {
		// The sync that follows the finalizer raises them, once the plan has been carried out.
		s.Warnings = nil
	}
	tracked := r.services.get(client.ObjectKeyFromObject(service))
	pause := state.Pause
	if result.Phase == lbsync.Paused {
		pause = result.Err
	}
	tracked.paused.Store(pause != nil && notice.From(pause).Reason == notice.Paused)
	if len(tracked.status.ingress) > 0 {
		s = s.After(state, tracked.status.balancerID)
	}
	tracked.events.report(ctx, state, result, s)
	// If the Service becomes a LoadBalancer again, its last address may be gone, and must not be restored.
	tracked.status.published = tracked.status.published && state.Role != desired.Release

	var err error
	switch {
	case s.Released:
		err = service.release(ctx, r.hasHCCMsAddress(state))
	case result.Phase == lbsync.Pending:
		// The finalizer was held back until it was known that there is something to change in Hetzner.
		err = r.ensureFinalizer(ctx, service, state)
	case s.Condition != nil:
		if err = r.writeStatus(ctx, tracked, service, result, s); err == nil && r.yieldsToHCCM(service.Service, state, result) {
			err = service.removeFinalizers(ctx, desired.Finalizer)
		}
	}
	if err != nil && slices.Contains([]lbsync.Phase{lbsync.Synced, lbsync.Pending, lbsync.Paused}, result.Phase) {
		failed := lbsync.Result{Phase: lbsync.Failed, Err: err, Trigger: result.Trigger, Forced: result.Forced, Plan: result.Plan, Planned: true, WritePending: result.WritePending}
		return r.report(ctx, service, state, failed, summary.Summarize(state, failed))
	}
	if ignoreSuperseded(err) != nil {
		log.FromContext(ctx).Error(err, "Could not write the Service's status")
	}
	return result
}

// sooner brings the next reconcile forward to a wait, unless that is 0. After an error the queue decides.
func sooner(next reconcile.Result, wait time.Duration, err error) reconcile.Result {
	if err == nil && wait > 0 && (next.RequeueAfter == 0 || wait < next.RequeueAfter) {
		return reconcile.Result{RequeueAfter: wait, Priority: new(changePriority)}
	}
	return next
}
