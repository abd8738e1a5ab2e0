package lbsync

import (
	"context"
	"errors"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
	"robotlb/internal/ratelimit"
	"robotlb/internal/resolve"
)

// run is the work of Sync or Preview on one balancer.
type run struct {
	*project
	// services is nil for a preview.
	services *services
	request  Request
	service  *serviceState
	// owner is locked, and so is its balancer.
	owner *ownerState
	// preview and adjust are set by Preview.
	preview bool
	adjust  func(plan.Snapshot) plan.Snapshot

	// turn is the right to make requests, or nil.
	turn *ratelimit.Turn
	// draft is the last plan that lacked no list, however old they were. It is nil after a step.
	draft *resolve.Decision
	// plan is the last one that was made on fresh enough lists, read at readAt.
	plan    resolve.Decision
	planned bool
	readAt  time.Time
	// creating is the plan.Snapshot.Creating that it was made on.
	creating map[string][]string
	// probing says that the last step was a probe of a refused target.
	probing   bool
	stuck     []notice.Notice
	unblocked []balancer.Key
}

// loop reads, plans and applies the plan's first step, until there is none or
// it has to wait. It plans on the cached lists, and reads them again only if the
// plan asks for that or would write, so a sync that changes nothing is free.
func (r *run) loop(ctx context.Context) (Phase, error) {
	a := r.service.attempt
	if err := r.collect(ctx); err != nil {
		return Failed, err
	}
	if a.sent == nil && !r.catchUp() {
		return Queued, nil
	}
	for a.sent == nil && a.wait(r.Clock.Now()) <= 0 {
		if phase, ends, err := r.makePlan(ctx); ends {
			return phase, err
		}
		switch {
		case r.retryRefusedTargets():
			continue
		case r.leavesUnconfirmed():
			if err := r.confirmIdleToLeave(ctx); err != nil {
				return Failed, err
			}
			continue
		case len(r.plan.Steps) == 0:
			return r.outcome()
		case r.request.ReadOnly:
			return Pending, nil
		}
		if err := r.apply(ctx); err != nil {
			return Failed, err
		}
	}
	if r.probing {
		return Probing, nil
	}
	return InProgress, nil
}

// leavesUnconfirmed reports whether the Service is about to leave another tool's balancer, or to forget something of it, while an action
// may still add to it. Such a balancer gets no last change of labels, which is what waits for the actions on any other.
func (r *run) leavesUnconfirmed() bool {
	p, state := r.plan, r.request.State
	forgets := state.Identity.Externals.Of(p.Remember.BalancerID).Exceeds(p.Remember) && !r.owner.balancer.allActionsTracked
	leaves := p.External && (state.Role == desired.Release || forgets) && !p.Leave && !r.request.ReadOnly
	return leaves && r.hasNothingLeft() && !r.service.attempt.confirmedIdle
}

func (r *run) hasNothingLeft() bool {
	return r.planned && len(r.plan.Steps)+len(r.plan.Avoided) == 0 && !r.awaitsLateWrite()
}

func (r *run) confirmIdleToLeave(ctx context.Context) error {
	ctx, err := r.takeTurn(ctx)
	if err != nil {
		return err
	}
	err = r.owner.balancer.confirmIdleFor(ctx, r.plan.Balancer, "finish cleaning up on the balancer")
	r.service.attempt.confirmedIdle = err == nil
	return err
}

func (r *run) catchUp() (idle bool) {
	return r.owner.balancer.catchUp(waiter{service: r.request.State.Key, wake: r.request.Wake})
}

// makePlan reads and plans until the plan rests on lists that are fresh enough, under the lock of
// the balancer that it is about. It reports whether the sync ends instead, and how.
func (r *run) makePlan(ctx context.Context) (phase Phase, ends bool, err error) {
	for needs := (readNeeds{}); ; {
		if err := r.mayPlan(); err != nil {
			return Failed, true, err
		}
		snapshot, err := r.read(ctx, needs)
		if err != nil {
			return Failed, true, err
		}
		next, problem := r.draftOn(snapshot)
		switch {
		case errors.Is(problem, desired.ErrOutdated):
			return Outdated, true, nil
		case needs.raise(next, snapshot.Seq, r.minReadSeq(next, snapshot)):
			continue
		case r.follow(next.Balancer, problem):
			if !r.catchUp() {
				return Queued, true, nil
			}
			continue
		}
		r.plan, r.planned, r.readAt, r.creating = next, problem == nil, snapshot.ReadAt, snapshot.Creating
		r.notePlan()
		r.resolveUnanswered(ctx, snapshot.Balancers)
		if r.isPaused() {
			return Paused, true, nil
		}
		return Failed, problem != nil, problem
	}
}

// draftOn tells the planner what the lists do not show, and plans.
func (r *run) draftOn(snapshot hetzner.Snapshot) (resolve.Decision, error) {
	p, a, c := r.service, r.service.attempt, r.owner.balancer
	for _, w := range c.confirm(snapshot.Balancers) {
		// It took effect at some time before this read, so its health checks may only just have begun.
		if changesTargets(w.Step) {
			c.checks.noteStep(w.Step, r.Clock.Now())
		} else {
			p.checks.noteStep(w.Step, r.Clock.Now())
		}
	}
	p.checks.add(c.checks)
	a.Filling, a.AwaitedHealth, a.ChecksPending, a.CreateRefused = c.filling, c.awaitingHealth, r.checksPending(snapshot.ReadAt), p.createRefused
	a.Settled, a.FailedChecks = r.nodeSettled(snapshot.ReadAt), p.checks.failed
	next, problem := r.planOn(snapshot.Snapshot, a.Attempt)
	if next = r.preferOvertaken(snapshot.Snapshot, next); next.Missing == 0 {
		r.draft = &next
	}
	return next, problem
}

// planOn is the syncer's one call of the planner.
func (r *run) planOn(snapshot plan.Snapshot, attempt plan.Attempt) (resolve.Decision, error) {
	return resolve.Decide(r.request.State, snapshot, attempt)
}

// follow locks the balancer that a plan is about, which may be nil, and reports whether the plan
// must be made again. One that ended in an error may not have looked for a balancer.
func (r *run) follow(b *balancer.Balancer, problem error) (changed bool) {
	switch {
	case r.preview || b == nil && problem != nil:
		return false
	case b == nil:
		return r.services.balancers.follow(r.owner, 0)
	}
	return r.services.balancers.follow(r.owner, b.ID)
}

// isPaused lets a Service go that has nothing in Hetzner.
func (r *run) isPaused() bool {
	state := r.request.State
	return state.Pause != nil && (state.Role != desired.Release || r.plan.Balancer != nil || len(r.plan.Steps) > 0)
}

func (r *run) notePlan() {
	p := r.service
	p.attempt.notePlan(r.plan)
	if !r.planned {
		return
	}
	p.availability.notePlan(r.plan)
	p.checks.notePlan(r.plan, r.request.State)
	if r.request.State.Role == desired.Release && !r.request.State.Group.IsZero() {
		return
	}
	c := r.owner.balancer
	c.filling = r.plan.Filling
	c.awaitingHealth = new(r.plan.AwaitedHealth)
}

// outcome is for a plan that has no steps left.
func (r *run) outcome() (Phase, error) {
	a := r.service.attempt
	if err := a.failure(r.plan); err != nil {
		return Failed, withProblem(r.plan.Problem, err)
	}
	// Nothing would watch for a late write once the Service is released, or while it backs off.
	unwatched := r.plan.Problem != nil || r.request.State.Role == desired.Release && !r.plan.Leave
	switch {
	case len(a.postponed) > 0 || r.awaitsLateWrite() && unwatched:
		a.waitForLateWrites(r.Clock.Now().Add(lateWritePoll))
		return AwaitingLateWrite, nil
	case r.plan.Problem != nil:
		return Failed, r.plan.Problem
	}
	return Synced, nil
}

// withProblem reports a failed step under the reason of a broken setting, if there is one. Correcting that may not help the step.
func withProblem(problem, failure error) error {
	if problem == nil {
		return failure
	}
	first := notice.From(problem)
	return notice.Stop(first.Reason, "%s %s", first.Message, notice.From(failure).Message)
}

func (r *run) awaitsLateWrite() bool { return r.owner.balancer.late.pendingFor(r.request.State.Key) }

// mayPlan stops the loop for a state that cannot be planned, and bounds it.
func (r *run) mayPlan() error {
	if err := r.request.State.Err; err != nil {
		return err
	}
	return r.service.attempt.countPlan()
}

// complete adds what the syncer knows of the project to the lists.
func (r *run) complete(snapshot hetzner.Snapshot) hetzner.Snapshot {
	snapshot.Refusals = r.refusals.reasons()
	snapshot.CreateWithoutTargets = r.inlineTargets.refused(r.Clock.Now())
	if r.request.State.Spec.Limits.MaxBalancers != nil {
		snapshot.Creating = r.creations.byNamespace(r.Clock.Now())
	}
	if r.adjust != nil {
		snapshot.Snapshot = r.adjust(snapshot.Snapshot)
	}
	return snapshot
}

// retryRefusedTargets reports whether a refused target is to be tried again,
// which changes the plan. An attempt does that once at most.
func (r *run) retryRefusedTargets() bool {
	a, force, refused := r.service.attempt, r.service.force, r.plan.Refused
	switch {
	case a.retriedRefused:
		return false
	case force != nil && !force.refusalsCleared:
		a.retriedRefused, force.refusalsCleared = true, true
		r.refusals.forget(refused)
		return len(refused) > 0
	case len(r.plan.Steps) > 0 || len(refused) == 0:
		return false
	}
	var granted bool
	a.retriedRefused = true
	a.Probe, granted = r.refusals.takeProbe(refused)
	return granted
}
