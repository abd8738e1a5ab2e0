package controller

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"robotlb/internal/backoff"
	"robotlb/internal/lbsync"
)

// prober lets the reconciles of one Service find out for all whether Hetzner's API answers again. That
// Service keeps the job for as long as any other waits, even if it is deleted, so nothing is handed over.
type prober struct {
	mu sync.Mutex
	// service is zero while no probe is wanted.
	service types.NamespacedName
	last    time.Time
}

// untilProbe reports false unless this Service is to send a probe. One that is due counts as sent.
func (p *prober) untilProbe(key types.NamespacedName, waiting *backoff.Limiter, now time.Time) (time.Duration, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.service != key && p.service != (types.NamespacedName{}) {
		return 0, false
	}
	next, wanted := waiting.NextProbe(p.last)
	if !wanted {
		p.service = types.NamespacedName{}
		return 0, false
	}
	if p.service = key; !next.After(now) {
		p.last = now
	}
	return next.Sub(now), true
}

// probeAPI retries the Services whose reads went unanswered, once a probe is answered. It returns when to look again, or 0.
func (r *Reconciler) probeAPI(ctx context.Context, key types.NamespacedName) time.Duration {
	wait, probes := r.prober.untilProbe(key, r.backoff, r.Clock.Now())
	if !probes || wait > 0 {
		return wait
	}
	if r.Syncer.APIAnswers(ctx) {
		r.retryEarly(ctx, backoff.Read)
	}
	// A probe that timed out has outdated this reconcile's waits.
	r.Wake(key)
	return 0
}

// retryUnansweredWrites takes a step that succeeded as the end of an outage. No probe can show that for writes.
func (r *Reconciler) retryUnansweredWrites(ctx context.Context, result lbsync.Result) {
	if len(result.Applied) > 0 && result.Unanswered == backoff.None {
		r.retryEarly(ctx, backoff.Write)
	}
}

func (r *Reconciler) retryEarly(ctx context.Context, answered backoff.Unanswered) {
	keys := r.backoff.Answered(answered)
	if len(keys) > 0 {
		log.FromContext(ctx).Info("Hetzner's API answers again", "servicesToRetry", len(keys))
	}
	for _, key := range keys {
		r.Wake(key)
	}
}
