// Package lbsync brings one Hetzner balancer to its desired state, by reading,
// planning and applying one step at a time. It has no Kubernetes client.
//
// It alone decides how fresh a read must be, and remembers which actions are
// outstanding and which targets Hetzner refuses. It never waits for an action:
// Sync returns, and a later call continues the attempt.
package lbsync

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"
	"k8s.io/utils/keymutex"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/plan"
	"robotlb/internal/ratelimit"
)

// Config is what a Syncer needs. Preview needs only Hetzner and Clock.
type Config struct {
	Hetzner *hetzner.Client
	Clock   clock.Clock
	// Resync is how often a balancer that is up to date is compared with Hetzner again.
	Resync time.Duration
	// BudgetReserve is the percentage of the request budget below which resyncs wait.
	BudgetReserve int
	// AnyWritePending reports whether some Service has the sign of Request.Announce. It is asked once, ahead of
	// this process's first write. It may be nil if no balancer is shared.
	AnyWritePending func() bool
}

// Syncer is safe for concurrent use. Calls for one balancer run one at a time.
type Syncer struct {
	Config
	// Scheduler says who may spend requests.
	Scheduler *ratelimit.Scheduler

	refusals      *refusals
	inlineTargets inlineTargets
	creations     creations
	addTrials     trials[plan.Route]
	createTrials  trials[struct{}]
	lateWriters   lateWriters
	labelLocks    keymutex.KeyMutex
	// closings holds a *closing for each Service that CloseStrays has not finished with.
	closings sync.Map

	mu sync.Mutex
	// services has two entries for a Service that moves, and otherwise one.
	services     map[balancer.Key]map[balancer.Group]*progress
	records      map[recordKey]*record
	lastRecordID uint64
	// firstSync is when this process took over.
	firstSync time.Time
	// inheritsWrites is what AnyWritePending said then.
	inheritsWrites bool
}

// New returns a Syncer that remembers nothing yet.
func New(config Config) *Syncer {
	return &Syncer{
		Config:     config,
		Scheduler:  ratelimit.NewScheduler(config.Hetzner.Gate()),
		refusals:   newRefusals(config.Clock),
		labelLocks: keymutex.NewHashed(64),
		services:   map[balancer.Key]map[balancer.Group]*progress{},
		records:    map[recordKey]*record{},
	}
}

// Trigger is why a balancer is synced.
type Trigger int

// The triggers.
const (
	// Changed is a new hash, or the first sync in this process.
	Changed Trigger = iota
	// Resync is the hash of the last success.
	Resync
	// Retry is the hash of the last failure.
	Retry
)

// Request asks for one sync.
type Request struct {
	State   desired.State
	Trigger Trigger
	// RetryDelay is the backoff after the last failure, or 0 if there was a success since.
	RetryDelay time.Duration
	// Started is when the caller began to work out the State.
	Started hetzner.Seq
	// NodeChange is when the node change happened that led to this sync, or 0.
	NodeChange hetzner.Seq
	// ReadOnly stops before the first write, with the phase Pending.
	ReadOnly bool
	// Announce is called before a write that could leave a duplicate, an orphan or no targets
	// if it arrived after a crash. It stores a sign for the next process. An error stops the write.
	Announce func() error
	// AnnounceDelete is called before the balancer is deleted. It may be nil.
	AnnounceDelete func()
	// ConfirmMember asks the API server whether another member of the group is still what the State took it for. One that the
	// balancer does not name yet must also want a balancer. It is needed only for a Service that leaves a group.
	ConfirmMember func(member balancer.Holder, named bool) (bool, error)
	// WritePending says that the sign of Announce is there.
	WritePending bool
	// ShowsHealthy says that the Service reports no failing target.
	ShowsHealthy bool
	// Wake is called when an action that Sync left running has ended. It must not block.
	Wake func()
}

// Sync starts or continues the attempt to reach the requested state, and
// returns when that has succeeded, has failed, or has to wait.
func (s *Syncer) Sync(ctx context.Context, request Request) Result {
	if result, waits := s.awaitFormer(request, s.progressFor(request)); waits {
		return result
	}
	result := s.syncOne(ctx, request)
	if other := request.State.Other; other != nil && result.allowsOther() {
		request.State = *other
		result = result.withOther(s.syncOne(ctx, request))
	}
	if result.Phase != RateLimited {
		s.Withdraw(request.State.Key)
	}
	return result
}

func (s *Syncer) syncOne(ctx context.Context, request Request) Result {
	p := s.progressFor(request)
	p.record.mu.Lock()
	defer p.record.mu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.record.setOwner(request.State.Owner().UID, s.Hetzner.NextSeq())
	p.resume(request)
	r := &run{Syncer: s, request: request, progress: p, record: p.record}
	// After a panic, the turn would otherwise stay reserved for good.
	defer r.endTurn()
	phase, err := r.loop(ctx)
	return r.result(ctx, phase, err)
}

// Preview is Sync without writes, on lists that are read only once, and without State.Other. Each
// plan sees the project as adjust leaves it. The error is one of reading; what is wrong with the
// state itself is in the Result.
func (s *Syncer) Preview(ctx context.Context, state desired.State, adjust func(plan.Snapshot) plan.Snapshot) (Result, error) {
	p := &progress{reconcileAt: state.ReconcileAt}
	r := &run{Syncer: s, request: Request{State: state, ReadOnly: true}, progress: p, record: &record{}, preview: true, adjust: adjust}
	p.resume(r.request)
	p.attempt.AssumeHealthy = true
	if state.Err != nil {
		// A Service that must be edited first may have a balancer all the same.
		snapshot, err := r.read(ctx, readNeeds{})
		claim, _ := state.Find(snapshot.Balancers)
		return Result{Phase: Failed, Err: state.Err, Plan: plan.Plan{Balancer: claim.Balancer}}, err
	}
	phase, err := r.loop(ctx)
	if err != nil && !isProblem(err) {
		return Result{}, err
	}
	return r.result(ctx, phase, err), nil
}
