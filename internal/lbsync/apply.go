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
	// by is the Service that sent it, and shared says that the balancer is a group's.
	by     balancer.Key
	shared bool
	probe  bool
	action *hetzner.Action
}

func (s *sentStep) finished() bool {
	finished, _ := s.action.Outcome()
	return finished
}

// apply sends the plan's first step, unless the plan must be made again first. An error ends the sync.
func (r *run) apply(ctx context.Context) error {
	a, b, state := r.progress.attempt, r.plan.Balancer, r.request.State
	sent := &sentStep{AppliedStep: AppliedStep{Step: r.plan.Steps[0], Warnings: r.plan.Warnings}, by: state.Key, shared: !state.Group.IsZero(), probe: a.isProbe(r.plan)}
	if b != nil {
		sent.balancerID, sent.network = b.ID, b.Network
	}
	if r.record.late.holds(sent.Step, b, state) || r.lateWriters.holds(sent, r.record, r.Clock.Now()) {
		a.hold(sent.Step)
		return nil
	}
	if confirmed, err := r.confirmSuccessor(sent.Step); !confirmed {
		return err
	}
	return r.applyInTurn(ctx, sent)
}

func (r *run) applyInTurn(ctx context.Context, sent *sentStep) error {
	a, b, state := r.progress.attempt, r.plan.Balancer, r.request.State
	ctx, err := r.takeTurn(ctx)
	if err != nil {
		return err
	}
	r.probing = sent.probe
	if !a.confirmedIdle && r.needsIdleBalancer(sent.Step) {
		return r.confirmIdle(ctx, sent)
	}
	a.confirmedIdle = false
	if _, creates := sent.Step.(plan.Create); creates && state.Spec.Limits.MaxBalancers != nil && !state.Group.IsClusterWide() {
		done, reserved := r.reserveCreate(sent)
		if !reserved {
			return nil
		}
		defer done()
	}
	if needsAnnouncing(sent.Step, state) {
		if err := r.request.Announce(); err != nil {
			return err
		}
	}
	if _, deletes := sent.Step.(plan.Delete); deletes && r.request.AnnounceDelete != nil {
		r.request.AnnounceDelete()
	}

	unlock, stillValid := r.serialize(ctx, b, sent.Step)
	defer unlock()
	if !stillValid {
		return nil
	}
	return r.send(ctx, sent)
}

func (r *run) send(ctx context.Context, sent *sentStep) error {
	a, late, waiters, wake := r.progress.attempt, &r.record.late, &r.record.waiters, r.request.Wake
	action, err := r.Hetzner.Apply(ctx, r.plan.Balancer, sent.Step, func() {
		// The others go first, so that a member with many steps does not hold them up.
		waiters.wakeAll()
		wake()
	})
	failure, answered := errors.AsType[*hetzner.Error](err)
	if err != nil && !answered {
		return err
	}
	r.endTurn()
	a.wrote, r.progress.wrote, r.draft = true, true, nil
	r.noteOvertaking(sent.Step)
	if sent.probe {
		a.Probe = plan.Route{}
	}
	if answered {
		if failure.MayStillHappen() {
			late.noteUnanswered(sent, r.Clock.Now())
			r.lateWriters.note(sent, r.record, r.Clock.Now())
		}
		r.noteOutcome(r.record, sent, failure)
		return r.recordFailure(ctx, sent, failure)
	}
	late.noteSent(sent.Step)
	sent.action, a.sent, r.record.running = action, sent, sent
	r.inlineTargets.learn(sent.Step, action.TargetsRefused, r.Clock.Now())
	return r.collect(ctx)
}

// needsIdleBalancer reports whether a step would do harm if an earlier action took effect after it.
func (r *run) needsIdleBalancer(step plan.Step) bool {
	if labels, ok := step.(plan.SetLabels); ok {
		return labels.Final
	}
	return !r.record.noUntrackedActions && r.request.State.Role == desired.Serve && plan.CouldEmpty(step, r.plan.Balancer)
}

// confirmIdle asks Hetzner whether an action is running. If none is, the plan
// is made again, on a read that shows the effect of every earlier action.
func (r *run) confirmIdle(ctx context.Context, next *sentStep) error {
	err := r.Hetzner.CheckIdle(ctx, r.plan.Balancer, next.Step)
	if failure, answered := errors.AsType[*hetzner.Error](err); answered {
		r.noteOutcome(r.record, next, failure)
		return r.recordFailure(ctx, next, failure)
	}
	if err != nil {
		return err
	}
	r.progress.attempt.confirmedIdle, r.record.noUntrackedActions, r.record.staleSince = true, true, r.Hetzner.NextSeq()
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
	r.settle(r.record)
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
	switch step := sent.Step.(type) {
	case plan.Create:
		// What failed on a balancer that is gone says nothing about this one.
		clear(a.Failed)
		p.createAlone = false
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
		p.attempt.unanswered = sent
	}
	if failure.Kind == hetzner.Stuck {
		r.stuck = append(r.stuck, failure.Explain())
	}
	switch step := sent.Step.(type) {
	case plan.Create:
		// Hetzner does not say whose listener it objects to.
		p.createAlone = p.createAlone || sent.shared && (failure.Kind == hetzner.Refused || failure.Kind == hetzner.Failed)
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
	failed := r.record.late.resolve(balancers)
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
