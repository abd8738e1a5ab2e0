// Package lbsync brings one Hetzner balancer to its desired state, by reading,
// planning and applying one step at a time. It has no Kubernetes client.
//
// It alone decides how fresh a read must be, and remembers which actions are
// outstanding and which targets Hetzner refuses. It never waits for an action:
// Sync returns, and a later call continues the attempt.
package lbsync

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/ratelimit"
	"robotlb/internal/resolve"
)

// Config is what a Syncer needs. Preview needs only Hetzner and Clock.
type Config struct {
	Hetzner *hetzner.Client
	Clock   clock.Clock
	// Resync is how often a balancer that is up to date is compared with Hetzner again.
	Resync time.Duration
	// BudgetReserve is the percentage of the request budget below which resyncs wait.
	BudgetReserve int
}

// Syncer is safe for concurrent use. Calls for one balancer run one at a time.
type Syncer struct {
	*project
	inventory
	// Strays closes the listeners that lead to the wrong Service.
	Strays   *StrayCloser
	services *services
}

// New returns a Syncer that remembers nothing yet.
func New(config Config) *Syncer {
	p := &project{Config: config, Scheduler: ratelimit.NewScheduler(config.Hetzner.Gate()), refusals: newRefusals(config.Clock)}
	balancers := newRegistry(p)
	return &Syncer{
		project: p, inventory: inventory{p}, Strays: &StrayCloser{project: p, balancers: balancers},
		services: &services{project: p, balancers: balancers, byKey: map[balancer.Key]map[balancer.Group]*serviceState{}},
	}
}

// Sync starts or continues the attempt to reach the requested state, and
// returns when that has succeeded, has failed, or has to wait.
func (s *Syncer) Sync(ctx context.Context, request Request) Result {
	if result, waits := s.services.awaitFormer(request); waits {
		return result
	}
	p := s.services.stateFor(request)
	result, settled := p.takeFirstResult(request.State)
	if !settled {
		result = s.syncOne(ctx, p, request)
	}
	if other := request.State.Other; other != nil && result.allowsOther() {
		hash := request.State.Hash
		request.State = *other
		otherResult := s.syncOne(ctx, s.services.stateFor(request), request)
		if otherResult.Phase == RateLimited {
			p.keepFirstResult(hash, result)
		}
		if result.Phase == Synced && otherResult.Phase == Failed {
			p.noteFailedMove(otherResult)
		}
		result = result.withOther(otherResult.AsOther(*other))
	}
	if result.Phase != RateLimited {
		s.Withdraw(request.State.Key)
	}
	return result
}

func (s *Syncer) syncOne(ctx context.Context, p *serviceState, request Request) Result {
	p.owner.lock()
	defer p.owner.unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.availability.beginSync(request.State.NodesHash, p.owner.found.Load()) {
		return Result{Phase: Outdated, Trigger: request.Trigger, WritePending: request.WritePending}
	}
	p.owner.setUID(request.State.Owner().UID)
	p.resume(request)
	r := &run{project: s.project, services: s.services, request: request, service: p, owner: p.owner}
	// After a panic, the turn would otherwise stay reserved for good.
	defer r.endTurn()
	phase, err := r.loop(ctx)
	result := r.result(ctx, phase, err)
	if p.availability.found = nil; result.Phase == Synced && request.State.Role == desired.Serve && !request.State.Group.IsZero() {
		p.availability.found = findingOf(&p.availability, result.Plan)
	}
	p.owner.found.Store(p.availability.found)
	return result
}

// Preview is Sync without writes, on lists that are read only once, and without State.Other. Each
// plan sees the project as adjust leaves it. The error is one of reading; what is wrong with the
// state itself is in the Result.
func (s *Syncer) Preview(ctx context.Context, state desired.State, adjust func(plan.Snapshot) plan.Snapshot) (Result, error) {
	p := &serviceState{reconcileAt: state.ReconcileAt, checks: checkTimes{failed: state.FailedChecks()}, owner: &ownerState{balancer: newBalancerState(s.project, 0)}}
	r := &run{project: s.project, request: Request{State: state, ReadOnly: true}, service: p, owner: p.owner, preview: true, adjust: adjust}
	p.resume(r.request)
	p.attempt.AssumeHealthy = true
	if state.Err != nil {
		// A Service that must be edited first may have a balancer all the same.
		snapshot, err := r.read(ctx, readNeeds{})
		claim, _ := state.Find(snapshot.Balancers)
		return Result{Phase: Failed, Err: state.Err, Plan: resolve.Decision{Plan: plan.Plan{Balancer: claim.Balancer}}}, err
	}
	phase, err := r.loop(ctx)
	if err != nil && !isProblem(err) {
		return Result{}, err
	}
	return r.result(ctx, phase, err), nil
}

// Observe must see every desired state, also those that are not synced. It returns the state with
// a hash that also covers the changes in the nodes' availability, and in a member's nodes, that the balancer has to follow.
func (s *Syncer) Observe(state desired.State) desired.State {
	var generation uint64
	for part := &state; part != nil; part = part.Other {
		s.services.visit(*part, func(p *serviceState) {
			for _, node := range p.availability.update(part.Spec) {
				p.checks.noteServing(node, s.Clock.Now())
			}
			if !p.availability.hasFollowed(part.NodesHash, p.owner.found.Load()) {
				generation++
			}
			generation += p.availability.generation
		})
	}
	if generation > 0 {
		state.Hash = sha256.Sum256(binary.AppendUvarint(state.Hash[:], generation))
	}
	return state
}

// Unfinished reports whether an attempt must be continued whatever the hash
// cache and the backoff say, and how long it has nothing to do.
func (s *Syncer) Unfinished(state desired.State) (wait time.Duration, unfinished bool) {
	s.services.visit(state, func(p *serviceState) { wait, unfinished = p.unfinished(state.Hash, s.Clock.Now()) })
	if unfinished || state.Other == nil {
		return wait, unfinished
	}
	// The first balancer carries the traffic, so a change to it must not wait.
	_, unfinished = s.Unfinished(*state.Other)
	return 0, unfinished
}

// UntilHealthRead returns when a balancer whose last attempt failed, or the second one of its move, is to be synced
// ahead of the retry, to read its health. It reports false if there is no such read.
func (s *Syncer) UntilHealthRead(state desired.State) (wait time.Duration, due bool) {
	for part := &state; part != nil; part = part.Other {
		s.services.visit(*part, func(p *serviceState) {
			if until := p.checks.due.Sub(s.Clock.Now()); p.checks.despiteBackoff && !p.checks.due.IsZero() && (!due || until < wait) {
				wait, due = until, true
			}
		})
	}
	return wait, due
}

// ResyncDelay returns how long a resync that is due must wait for the request
// budget. One that finishes a change does not wait.
func (s *Syncer) ResyncDelay(state desired.State) time.Duration {
	finishesChange := state.Move() == owner.Joining
	s.services.visit(state, func(p *serviceState) { finishesChange = finishesChange || p.finishesChange() })
	if finishesChange {
		return 0
	}
	// The answer to another balancer's change may show sooner that the budget is back.
	return min(s.Hetzner.Gate().UntilAbove(s.BudgetReserve), s.Resync)
}

// Withdraw gives up the Service's place among those that wait for requests. It is for a
// reconcile that needs no sync, as after an edit was reverted.
func (s *Syncer) Withdraw(key balancer.Key) {
	s.Scheduler.Withdraw(types.NamespacedName(key))
	for _, p := range s.services.on(key) {
		p.first.Store(nil)
	}
}

// Inherit names the Services on which a previous process left the sign of Request.Announce. It must come before the first sync.
func (s *Syncer) Inherit(pending []balancer.Key) { s.services.inherit(pending) }

// EndReconcile must follow every reconcile, with or without a sync. Unless the Service
// has just found its balancer busy, the next one that waits for that gets its turn.
func (s *Syncer) EndReconcile(key balancer.Key) { s.lines.leave(key) }

// Forget drops what is remembered of a Service, but for its late writes. No sync of it may be running.
func (s *Syncer) Forget(key balancer.Key) {
	s.Scheduler.Forget(types.NamespacedName(key))
	for _, p := range s.services.on(key) {
		s.services.drop(key, p)
	}
}

// Len counts the Services that are remembered.
func (s *Syncer) Len() int {
	s.services.mu.Lock()
	defer s.services.mu.Unlock()
	return len(s.services.byKey)
}
