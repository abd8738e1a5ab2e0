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

// sentStep is a step that was sent to Hetzner.
type sentStep struct {
	AppliedStep
	// balancerID and network are those of the balancer at the time, or 0.
	balancerID, network int64
	probe               bool
	action              *hetzner.Action
}

func (s *sentStep) finished() bool {
	finished, _ := s.action.Outcome()
	return finished
}

// apply sends the plan's first step, unless the plan must be made again first. An error ends the sync.
func (r *run) apply(ctx context.Context) error {
	a, b := r.progress.attempt, r.plan.Balancer
	sent := &sentStep{AppliedStep: AppliedStep{Step: r.plan.Steps[0], Warnings: r.plan.Warnings}, probe: a.isProbe(r.plan)}
	if b != nil {
		sent.balancerID, sent.network = b.ID, b.Network
	}
	if r.progress.late.holds(sent.Step, b, r.request.State) {
		a.hold(sent.Step)
		return nil
	}
	ctx, err := r.takeTurn(ctx)
	if err != nil {
		return err
	}
	r.probing = sent.probe
	if !a.confirmedIdle && r.needsIdleBalancer(sent.Step) {
		return r.confirmIdle(ctx, sent)
	}
	a.confirmedIdle = false
	if _, creates := sent.Step.(plan.Create); creates && r.request.State.Spec.Limits.MaxBalancers != nil {
		done, reserved := r.reserveCreate(sent)
		if !reserved {
			return nil
		}
		defer done()
	}
	if needsAnnouncing(sent.Step, r.request.State.Role) {
		if err := r.request.Announce(); err != nil {
			return err
		}
	}

	unlock, stillValid := r.serialize(ctx, b, sent.Step)
	defer unlock()
	if !stillValid {
		return nil
	}
	return r.send(ctx, sent)
}

func (r *run) send(ctx context.Context, sent *sentStep) error {
	a, late := r.progress.attempt, r.progress.late
	action, err := r.Hetzner.Apply(ctx, r.plan.Balancer, sent.Step, r.request.Wake)
	failure, answered := errors.AsType[*hetzner.Error](err)
	if err != nil && !answered {
		return err
	}
	r.endTurn()
	a.wrote, r.draft = true, nil
	r.noteOvertaking(sent.Step)
	if sent.probe {
		a.Probe = plan.Route{}
	}
	if answered {
		if failure.MayStillHappen() {
			late.noteUnanswered(sent, r.Clock.Now())
		}
		return r.recordFailure(ctx, sent, failure)
	}
	late.noteSent(sent.Step)
	sent.action, a.sent = action, sent
	r.inlineTargets.learn(sent.Step, action.TargetsRefused, r.Clock.Now())
	return r.collect(ctx)
}

// needsIdleBalancer reports whether a step would do harm if an earlier action took effect after it.
func (r *run) needsIdleBalancer(step plan.Step) bool {
	if labels, ok := step.(plan.SetLabels); ok {
		return labels.Final
	}
	return !r.progress.noUntrackedActions && r.request.State.Role == desired.Serve && plan.CouldEmpty(step, r.plan.Balancer)
}

// confirmIdle asks Hetzner whether an action is running. If none is, the plan
// is made again, on a read that shows the effect of every earlier action.
func (r *run) confirmIdle(ctx context.Context, next *sentStep) error {
	err := r.Hetzner.CheckIdle(ctx, r.plan.Balancer, next.Step)
	if failure, answered := errors.AsType[*hetzner.Error](err); answered {
		return r.recordFailure(ctx, next, failure)
	}
	if err != nil {
		return err
	}
	p := r.progress
	p.attempt.confirmedIdle, p.noUntrackedActions, p.staleSince = true, true, r.Hetzner.NextSeq()
	return nil
}

// collect takes the outcome of the sent step, if its action has finished. An error ends the sync.
func (r *run) collect(ctx context.Context) error {
	a := r.progress.attempt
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
	if failure != nil {
		return r.recordFailure(ctx, sent, failure)
	}
	r.recordSuccess(ctx, sent)
	return nil
}

func (r *run) recordSuccess(ctx context.Context, sent *sentStep) {
	p, a := r.progress, r.progress.attempt
	a.Done[plan.KeyOf(sent.Step)]++
	a.busyCount = 0
	if hetzner.NeedsRead(sent.Step) {
		p.staleSince = r.Hetzner.NextSeq()
	}
	switch step := sent.Step.(type) {
	case plan.Create:
		// What failed on a balancer that is gone says nothing about this one.
		clear(a.Failed)
		p.noUntrackedActions, p.createdAt = true, r.Hetzner.NextSeq()
	case plan.AddTarget:
		// Earlier actions have ended, and whatever they did, this target is there.
		p.noUntrackedActions = true
		r.refusals.accept(plan.RouteTo(step.Target, sent.network))
	case plan.RetryCertificate:
		p.force.noteRetry(step)
	}
	if sent.probe {
		r.unblocked = r.withRefusedTargets(r.request.State.Key)
	}
	r.recordApplied(ctx, sent)
}

func (r *run) recordApplied(ctx context.Context, sent *sentStep) {
	logr.FromContextOrDiscard(ctx).Info("Changed Hetzner", "step", sent.Step.Describe().String())
	r.progress.checks.noteStep(sent.Step, r.Clock.Now())
	r.progress.attempt.applied = append(r.progress.attempt.applied, sent.AppliedStep)
}

// recordFailure returns the failure if the attempt cannot go on after it.
func (r *run) recordFailure(ctx context.Context, sent *sentStep, failure *hetzner.Error) error {
	logr.FromContextOrDiscard(ctx).Info("A step did not succeed", "cause", failure.Error())
	p, now := r.progress, r.Clock.Now()
	if failure.NeedsRead() {
		p.staleSince, p.noUntrackedActions, p.attempt.unanswered = r.Hetzner.NextSeq(), false, sent
	}
	if failure.Kind == hetzner.Stuck {
		r.stuck = append(r.stuck, failure.Explain())
	}
	switch step := sent.Step.(type) {
	case plan.Create:
		p.createdAt = r.Hetzner.NextSeq()
		if failure.Late && failure.MayBeDueToTargets() {
			r.inlineTargets.learn(step, failure, now)
		}
	case plan.AddTarget:
		if failure.Kind == hetzner.TargetRefused {
			r.refusals.refuse(plan.RouteTo(step.Target, sent.network), failure)
			r.inlineTargets.unlearn(failure.Code)
		}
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
	a := r.progress.attempt
	failed := r.progress.late.resolve(balancers)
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
