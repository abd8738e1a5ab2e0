package lbsync

import (
	"cmp"
	"context"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/hetzner"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
)

// run is one call of Sync or Preview.
type run struct {
	*Syncer
	request  Request
	progress *progress
	// adjust is set by Preview.
	adjust func(plan.Snapshot) plan.Snapshot

	// plan is the last one that was made on fresh enough lists, read at readAt.
	plan    plan.Plan
	planned bool
	readAt  time.Time
	// probing says that the last step was a probe of a refused target.
	probing   bool
	stuck     []notice.Notice
	unblocked []balancer.Key
}

// loop reads, plans and applies the plan's first step, until there is none or
// it has to wait. It plans on the cached lists, and reads them again only if the
// plan asks for that or would write, so a sync that changes nothing is free.
func (r *run) loop(ctx context.Context) (Phase, error) {
	a := r.progress.attempt
	if err := r.collect(ctx); err != nil {
		return Failed, err
	}
	var needs readNeeds
	for a.wait(r.Clock.Now()) <= 0 {
		if err := r.mayPlan(); err != nil {
			return Failed, err
		}
		snapshot, err := r.read(ctx, needs)
		if err != nil {
			return Failed, err
		}
		next, problem := r.request.State.Plan(snapshot.Snapshot, a.Attempt)
		if needs.raise(next, snapshot.Seq, r.minReadSeq(next)) {
			continue
		}
		next.Problem = cmp.Or(r.request.State.Problem, next.Problem)
		needs, r.plan, r.planned, r.readAt = readNeeds{}, next, problem == nil, snapshot.ReadAt
		a.notePlan(next)
		r.resolveUnanswered(ctx)

		switch {
		case problem != nil:
			return Failed, problem
		case r.retryRefusedTargets():
			continue
		case len(next.Steps) == 0:
			return a.outcome(next)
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

// mayPlan stops the loop for a state that cannot be planned, and bounds it.
func (r *run) mayPlan() error {
	if err := r.request.State.Err; err != nil {
		return err
	}
	return r.progress.attempt.countPlan()
}

func (r *run) read(ctx context.Context, needs readNeeds) (hetzner.Snapshot, error) {
	snapshot, err := r.Hetzner.Read(ctx, plan.Balancers|needs.lists, r.freshness(needs)...)
	snapshot.Refusals = r.refusals.reasons()
	snapshot.CreateWithoutTargets = r.inlineTargets.refused(r.Clock.Now())
	if r.adjust != nil {
		snapshot.Snapshot = r.adjust(snapshot.Snapshot)
	}
	return snapshot, err
}

// retryRefusedTargets reports whether a refused target is to be tried again,
// which changes the plan. An attempt does that once at most.
func (r *run) retryRefusedTargets() bool {
	a, force, refused := r.progress.attempt, r.progress.force, r.plan.Refused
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
