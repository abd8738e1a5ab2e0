package lbsync

import (
	"slices"

	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/memo"
)

// awaitFormer reports whether a write to a balancer that the Service is no longer on may still take
// effect. A plan made before that could leave a duplicate or an orphan. Otherwise it forgets those balancers.
func (s *services) awaitFormer(request Request) (result Result, waits bool) {
	state, current := request.State, s.stateFor(request)
	for _, p := range s.on(state.Key) {
		if p == current || state.Other != nil && p.owner.key.group == state.Other.Group {
			continue
		}
		if result, waits = awaitWrites(request, p.owner); waits {
			return result, true
		}
		if p.wrote {
			current.owner.lock()
			now := s.Hetzner.NextSeq()
			current.owner.balancer.stale.add(staleness{balancers: now, create: now})
			current.owner.unlock()
		}
		s.drop(state.Key, p)
	}
	return Result{}, false
}

func awaitWrites(request Request, o *ownerState) (Result, bool) {
	o.lock()
	defer o.unlock()
	c, key := o.balancer, request.State.Key
	if c.running != nil && c.running.by == key && !c.catchUp(waiter{service: key, wake: request.Wake}) {
		return Result{Phase: InProgress, Trigger: request.Trigger, WritePending: request.WritePending, RequeueAfter: hetzner.ActionDeadline}, true
	}
	if c.settle(); c.late.sentFor(o.key).pendingFor(key) {
		return Result{Phase: AwaitingLateWrite, Trigger: request.Trigger, WritePending: true, RequeueAfter: lateWritePoll}, true
	}
	return Result{}, false
}

// firstResult is the result for the first balancer of a move, kept while the second waits for a turn. A
// throttled Service gets one turn at a time, and a new attempt on the first could use up each of them.
type firstResult struct {
	Result
	hash memo.Hash
}

// keepFirstResult leaves out what is reported only once. The result ages, so another sync follows soon.
func (p *serviceState) keepFirstResult(hash memo.Hash, r Result) {
	r.Applied, r.Stuck, r.Unblocked, r.RequeueAfter = nil, nil, nil, min(r.RequeueAfter, lateWritePoll)
	p.first.Store(&firstResult{r, hash})
}

func (p *serviceState) takeFirstResult(state desired.State) (Result, bool) {
	if first := p.first.Swap(nil); first != nil && first.hash == state.Hash {
		return first.Result, true
	}
	return Result{}, false
}

// noteFailedMove lets the first balancer's health be read on time, unless each such sync would repeat a failed request for the second.
func (p *serviceState) noteFailedMove(second Result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.checks.despiteBackoff = !second.Wrote && isProblem(second.Err)
}

// allowsOther reports whether the second balancer of a move is next. A Service may be moving because of a failure.
func (r Result) allowsOther() bool { return r.Phase == Synced || r.Phase == Failed }

// AsOther leaves out of a result for State.Other what is no news of the Service: the warnings and the pause of a balancer that it has moved away from.
func (r Result) AsOther(other desired.State) Result {
	if !other.Spec.Lingers {
		return r
	}
	if r.Plan.Warnings = nil; r.Phase == Paused {
		r.Phase, r.Err = Synced, nil
	}
	return r
}

// withOther adds the result for the second balancer of a move. The sync is finished only if both are.
func (r Result) withOther(other Result) Result {
	r.Other = &other
	r.Wrote, r.WritePending = r.Wrote || other.Wrote, r.WritePending || other.WritePending
	r.Stuck, r.Unblocked = slices.Concat(r.Stuck, other.Stuck), slices.Concat(r.Unblocked, other.Unblocked)
	switch {
	case other.Phase == Synced:
		r.RequeueAfter = min(r.RequeueAfter, other.RequeueAfter)
	case r.Phase != Failed || other.Phase != Failed && other.Phase != Paused:
		r.Phase, r.Err, r.RequeueAfter, r.Throttling = other.Phase, other.Err, other.RequeueAfter, other.Throttling
		r.Unanswered, r.Priority = other.Unanswered, other.Priority
	}
	if other.allowsOther() {
		r.Plan.Warnings = slices.Concat(r.Plan.Warnings, other.Plan.Warnings)
	}
	return r
}
