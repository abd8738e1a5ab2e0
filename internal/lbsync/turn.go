package lbsync

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/balancer"
	"robotlb/internal/hetzner"
	"robotlb/internal/plan"
	"robotlb/internal/ratelimit"
)

// writeAndPoll is what a turn costs beside its read.
const writeAndPoll = 2

// takeTurn must come before any request, and returns the context to send it with. A turn lasts
// until the next write, so that a read is never wasted for want of the write that it was for.
// The error is a *ratelimit.WaitError.
func (r *run) takeTurn(ctx context.Context) (context.Context, error) {
	if r.turn == nil && !r.preview {
		var wait *ratelimit.WaitError
		if r.turn, wait = r.Scheduler.Admit(r.turnRequest()); wait != nil {
			return ctx, wait
		}
	}
	return ratelimit.WithTurn(ctx, r.turn), nil
}

func (r *run) endTurn() {
	r.turn.End()
	r.turn = nil
}

// turnRequest describes the work by the latest plan, or else by one on whatever is cached.
func (r *run) turnRequest() ratelimit.TurnRequest {
	p, state := r.service, r.request.State
	draft := r.draft
	if draft == nil {
		onCache, _ := r.planOn(r.complete(r.Hetzner.Cached()).Snapshot, p.attempt.Attempt)
		draft = &onCache
	}
	priority := priorityOf(state, *draft, p.attempt.trigger)
	if p.finishesChange() {
		priority = min(priority, ratelimit.Change)
	}
	request := r.turnRequestFor(state.Key, priority, activityOf(state, *draft, p.attempt, p.finishesChange() || !p.checks.due.IsZero()))
	request.State, request.NodeChange = state.Hash, uint64(p.attempt.nodeChange)
	if len(draft.Steps) == 0 {
		request.Cost -= writeAndPoll
	}
	return request
}

func (p *project) turnRequestFor(key balancer.Key, priority ratelimit.Priority, activity ratelimit.Activity) ratelimit.TurnRequest {
	return ratelimit.TurnRequest{Service: types.NamespacedName(key), Priority: priority, Activity: activity, Cost: p.Hetzner.Pages() + writeAndPoll}
}

// waitAfter returns the wait that an error calls for, or nil. After a 429 the turn request is made
// again, so that it has its place when the gate opens.
func (p *project) waitAfter(err error, request func() ratelimit.TurnRequest) *ratelimit.WaitError {
	closed, gated := errors.AsType[*ratelimit.ClosedError](err)
	if !gated {
		wait, _ := errors.AsType[*ratelimit.WaitError](err)
		return wait
	}
	turn, wait := p.Scheduler.Admit(request())
	if turn.End(); wait == nil {
		return &ratelimit.WaitError{Wait: closed.Wait}
	}
	return wait
}

// read returns the lists for the next plan, and needs a turn only if the cached ones will not do.
func (r *run) read(ctx context.Context, needs readNeeds) (hetzner.Snapshot, error) {
	lists, freshness := plan.Balancers|needs.lists, r.freshness(needs)
	if cached := r.Hetzner.Cached(freshness...); cached.Loaded&lists == lists {
		return r.complete(cached), nil
	}
	ctx, err := r.takeTurn(ctx)
	if err != nil {
		return hetzner.Snapshot{}, err
	}
	snapshot, err := r.Hetzner.Read(ctx, lists, freshness...)
	return r.complete(snapshot), err
}
