package lbsync

import (
	"context"
	"errors"
	"slices"

	"github.com/go-logr/logr"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/plan"
)

// apply sends the plan's first step, unless the plan must be made again first. An error ends the sync.
func (r *run) apply(ctx context.Context) error {
	a, c, state := r.service.attempt, r.owner.balancer, r.request.State
	w := newWrite(r.plan.Steps[0], r.plan.Balancer, state.Key, r.owner.key)
	w.Warnings, w.serving, w.probe, w.external = r.plan.Warnings, state.Role == desired.Serve, a.isProbe(r.plan), r.plan.External
	if w.waits(w, &c.late) {
		a.postpone(w.Step)
		return nil
	}
	if confirmed, err := r.confirmSuccessor(w.Step); !confirmed {
		return err
	}
	ctx, err := r.takeTurn(ctx)
	if err != nil {
		return err
	}
	r.probing = w.probe
	if !a.confirmedIdle && w.needsIdle(w, c) {
		err := c.confirmIdle(ctx, w)
		a.confirmedIdle = err == nil
		if failure, answered := errors.AsType[*hetzner.Error](err); answered {
			return r.recordFailure(ctx, w, failure)
		}
		return err
	}
	a.confirmedIdle = false
	return r.announceAndSend(ctx, w)
}

func (r *run) announceAndSend(ctx context.Context, w *write) error {
	done, reserved := r.reserveCreate(w)
	if !reserved {
		return nil
	}
	defer done()
	if err := r.announce(w); err != nil {
		return err
	}
	endTrial, stillValid := r.awaitTrial(ctx, w)
	defer endTrial()
	if !stillValid {
		return nil
	}

	err := r.owner.balancer.send(ctx, w, r.request.Wake)
	failure, answered := errors.AsType[*hetzner.Error](err)
	if err != nil && !answered {
		return err
	}
	r.endTurn()
	a := r.service.attempt
	a.wrote, r.service.wrote, r.draft = true, true, nil
	r.noteOvertaking(w.Step)
	if w.probe {
		a.Probe = plan.Route{}
	}
	if answered {
		return r.recordFailure(ctx, w, failure)
	}
	a.sent = w
	return r.collect(ctx)
}

// announce stores in the Service's status what the next process has to know of a write.
func (r *run) announce(w *write) error {
	if external := r.plan.Remember; !external.IsEmpty() && r.request.State.Role == desired.Serve {
		if err := r.request.Remember(external); err != nil {
			return err
		}
		r.request.State = r.request.State.Remembering(external)
	}
	if w.announced(w) {
		if err := r.request.Announce(); err != nil {
			return err
		}
	}
	if _, deletes := w.Step.(plan.Delete); deletes && r.request.AnnounceDelete != nil {
		r.request.AnnounceDelete()
	}
	return nil
}

// collect takes the outcome of the sent step, if its action has finished. An error ends the sync.
func (r *run) collect(ctx context.Context) error {
	a := r.service.attempt
	sent := a.sent
	if sent == nil {
		return nil
	}
	finished, failure := sent.action.Outcome()
	if !finished {
		r.probing = sent.probe
		return nil
	}
	a.sent = nil
	r.owner.balancer.collect()
	if failure != nil {
		return r.recordFailure(ctx, sent, failure)
	}
	r.recordSuccess(ctx, sent)
	return nil
}

func (r *run) recordSuccess(ctx context.Context, sent *write) {
	p, a := r.service, r.service.attempt
	a.Done[plan.KeyOf(sent.Step)]++
	a.busyCount = 0
	switch step := sent.Step.(type) {
	case plan.Create:
		// What failed on a balancer that is gone says nothing about this one.
		clear(a.Failed)
		p.createRefused = false
	case plan.RetryCertificate:
		p.force.noteRetry(step)
	}
	if sent.probe {
		r.unblocked = r.services.withRefusedTargets(r.request.State.Key)
	}
	r.recordApplied(ctx, sent)
}

func (r *run) recordApplied(ctx context.Context, sent *write) {
	logr.FromContextOrDiscard(ctx).Info("Changed Hetzner", "step", sent.Step.Describe().String())
	r.service.checks.noteStep(sent.Step, r.Clock.Now())
	r.service.attempt.applied = append(r.service.attempt.applied, sent.AppliedStep)
}

// recordFailure returns the failure if the attempt cannot go on after it.
func (r *run) recordFailure(ctx context.Context, sent *write, failure *hetzner.Error) error {
	logr.FromContextOrDiscard(ctx).Info("A step did not succeed", "cause", failure.Error())
	p, now := r.service, r.Clock.Now()
	if failure.NeedsRead() {
		p.attempt.unanswered = sent
	}
	if failure.Kind == hetzner.Stuck {
		r.stuck = append(r.stuck, failure.Explain())
	}
	switch step := sent.Step.(type) {
	case plan.Create:
		// Hetzner does not say whose listener it objects to.
		p.createRefused = p.createRefused || sent.owner.shared() && (failure.Kind == hetzner.Refused || failure.Kind == hetzner.Failed)
	case plan.RetryCertificate:
		if failure.Kind == hetzner.Refused || failure.Kind == hetzner.Outdated {
			p.force.noteRetry(step)
		}
	}
	if !p.attempt.recordFailure(sent.Step, failure, now) {
		return failure
	}
	return nil
}

// resolveUnanswered counts a create or a delete as applied if the new plan shows that it took effect despite its error.
func (r *run) resolveUnanswered(ctx context.Context, balancers []*balancer.Balancer) {
	a := r.service.attempt
	failed := r.owner.balancer.late.resolve(balancers)
	if a.unanswered != nil && !slices.Contains(failed, a.unanswered) {
		failed = append(failed, a.unanswered)
	}
	a.unanswered = nil
	for _, sent := range failed {
		_, created := sent.Step.(plan.Create)
		_, deleted := sent.Step.(plan.Delete)
		if created && r.plan.Owned || deleted && r.plan.Balancer == nil {
			r.recordApplied(ctx, sent)
		}
	}
}
