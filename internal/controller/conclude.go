package controller

import (
	"context"
	"errors"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/metrics"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
)

// conclude is the one place where a pass's verdict becomes status, events,
// metrics, memo, backoff and the time of the next pass.
func (p *pass) conclude(ctx context.Context, v verdict) (reconcile.Result, error) {
	if err := ctx.Err(); err != nil {
		// The end of the process, or of the pass's time, is no news about the Service.
		return reconcile.Result{}, err
	}
	switch {
	case v.idle:
		p.concludeIdle(ctx, v)
	case v.outcome == metrics.Applied:
		v = p.concludeSuccess(ctx)
	case v.outcome != metrics.Failed:
		p.concludePause(ctx, v)
	}
	if v.outcome == metrics.Failed {
		v = p.concludeFailure(ctx, v.err)
	}
	p.Counters.Pass(v.outcome)

	priority := 0
	if v.outcome == metrics.Skipped || v.outcome == metrics.Applied {
		priority = handler.LowPriority
	}
	return reconcile.Result{RequeueAfter: v.wait, Priority: &priority}, nil
}

func (p *pass) concludeIdle(ctx context.Context, v verdict) {
	log.FromContext(ctx).V(1).Info("Nothing to send to Hetzner", "outcome", v.outcome, "nextPassIn", v.wait.String())
	if v.outcome == metrics.Waiting {
		return
	}
	p.announce(ctx, p.state.Warnings)
	// An attempt that only ever met the gate ends when its edit is taken back.
	p.rec.attempt = nil
	if v.outcome == metrics.Skipped {
		p.forgetPastWarnings()
		p.watchStatus(ctx)
	}
}

var (
	progressing = notice.New(notice.Progressing, "Hetzner is carrying out a change.")
	addressless = notice.New(notice.Progressing, "Hetzner has not assigned the balancer's address yet.")
	rateLimited = notice.New(notice.RateLimited,
		"The Hetzner project's request budget is used up, so robotlb is pausing; traffic is not affected, and it goes on by itself. "+
			"If this lasts, find what else uses the project's 3600 requests an hour.")
)

// concludePause is for an attempt that goes on later.
func (p *pass) concludePause(ctx context.Context, v verdict) {
	p.announce(ctx, p.state.Warnings)
	state, degraded := notice.FirstDegrading(p.warnings())
	if !degraded {
		state = progressing
	}
	if v.outcome == metrics.Gated {
		p.announce(ctx, []notice.Notice{rateLimited})
		if p.rec.attempt.cause != newInput {
			// No change is waiting, so the condition is as true as it was.
			return
		}
		state = rateLimited
	}
	p.rec.status.detoured = true
	p.tryStatus(ctx, state)
}

func (p *pass) concludeFailure(ctx context.Context, err error) verdict {
	if errors.Is(err, errSuperseded) {
		return verdict{outcome: metrics.Waiting, wait: time.Second}
	}
	cause := notice.From(err)
	p.memo.Drop(p.rec.uid)
	delay := p.backoff.Fail(p.key, p.state.Hash)
	p.rec.patience = delay / 4
	log.FromContext(ctx).Error(errors.New(cause.Message), "The attempt failed", "reason", cause.Reason, "retryIn", delay.String())

	p.reportChanges(ctx)
	p.announce(ctx, p.warnings())
	p.publish(ctx, notice.Notice{Reason: notice.SyncLoadBalancerFailed, Message: cause.Message})
	p.tryStatus(ctx, cause)
	p.rec.attempt = nil
	return verdict{outcome: metrics.Failed, wait: delay}
}

func (p *pass) concludeSuccess(ctx context.Context) verdict {
	decision, rec := p.decision, p.rec
	p.reportChanges(ctx)
	if p.state.Role == desired.Release && !decision.Leave {
		return p.concludeRelease(ctx)
	}
	rec.standing = decision.Warnings
	p.announce(ctx, p.warnings())
	p.forgetPastWarnings()

	ingress, known := p.finalIngress()
	awaits := decision.Poll
	state, degraded := notice.FirstDegrading(p.warnings())
	switch {
	case !known && !decision.Leave:
		awaits |= plan.Balancers
		state = addressless
	case !degraded:
		state = notice.New(notice.BalancerReady, "Balancer %s is as asked.", decision.Balancer)
	}
	if err := p.writeStatus(ctx, state, ingress, known); err != nil {
		return failed(err)
	}
	rec.status.settled, rec.status.detoured = state, false

	wait := p.scheduleCheck(decision, awaits)
	if p.state.Role == desired.Serve && len(p.state.Spec.Ports) == 0 {
		p.memo.Drop(rec.uid)
	} else {
		p.memo.Record(rec.uid, p.state.Hash, p.Clock.Now().Add(wait))
	}
	p.backoff.Forget(p.key)
	rec.attempt = nil
	return verdict{outcome: metrics.Applied, wait: wait}
}

func (p *pass) concludeRelease(ctx context.Context) verdict {
	if err := p.letGo(ctx); err != nil {
		return failed(err)
	}
	log.FromContext(ctx).Info("Released the Service")
	p.forget(p.key)
	if p.state.Release.StillLoadBalancer {
		p.setReleased(p.key, p.rec.uid)
	}
	return verdict{outcome: metrics.Applied}
}

// scheduleCheck returns the time to the next check, and sets how fresh its lists must be.
func (p *pass) scheduleCheck(decision *hetzner.Decision, awaits plan.Lists) time.Duration {
	rec, now := p.rec, p.Clock.Now()
	// Counting from the read, not from now, brings the Services that shared
	// this read together again for the next.
	wait := max(decision.ReadAt.Add(p.Resync).Sub(now), time.Second)
	rec.patience = p.Resync / 2
	rec.hasRefusals.Store(len(decision.Refused) > 0)
	if decision.Unreachable || len(decision.Refused) > 0 {
		wait, rec.patience = min(wait, hetzner.ProbeInterval), min(rec.patience, 2*hetzner.ProbeInterval)
	}
	if rec.awaits == 0 {
		rec.awaitsSince = now
	}
	if rec.awaits = awaits; awaits != 0 {
		// Soon at first, and ever less often if Hetzner takes its time.
		wait = min(wait, max(now.Sub(rec.awaitsSince)/4, 2*time.Second), time.Minute)
		rec.patience = wait / 2
	}
	return wait
}

// warnings are all that this pass knows of.
func (p *pass) warnings() []notice.Notice {
	if p.decision == nil {
		return p.state.Warnings
	}
	return slices.Concat(p.state.Warnings, p.decision.Warnings)
}
