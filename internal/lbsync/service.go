package lbsync

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"robotlb/internal/hetzner"
	"robotlb/internal/memo"
	"robotlb/internal/plan"
)

// serviceState is what is remembered between syncs of one Service's work on one balancer. It lives in memory only.
type serviceState struct {
	// uid is that of the Service which the rest was recorded for. Like owner, it never changes.
	uid   string
	owner *ownerState
	// hasRefusedTargets is read by the syncs of other Services, without mu.
	hasRefusedTargets atomic.Bool

	// mu is taken after the locks of the owner.
	mu sync.Mutex
	// attempt is nil between attempts.
	attempt *attempt
	// wrote says that some attempt may have changed Hetzner.
	wrote bool
	// watchesLateWrite says that the last sync ended while a write that concerns the Service had no answer.
	watchesLateWrite bool
	// createRefused is plan.Attempt.CreateRefused.
	createRefused bool

	// forcedAt is what a read of any list must follow, since robotlb/reconcile-at has changed or a pause has ended.
	forcedAt hetzner.Seq
	paused   bool
	// polled are the lists in which a change is expected, since pollingSince.
	polled       plan.Lists
	pollingSince time.Time
	// maxCacheAge is how old a list may be that the next resync polls or refreshes.
	maxCacheAge time.Duration

	// inherited says that an earlier process served the Service, and that this one has begun no attempt for it yet.
	inherited bool
	// overtakes counts the target steps in a row that were sent, after a wait for requests, ahead of another step.
	overtakes int

	availability availability
	checks       checkTimes
	// awaitsFirstCheck says that the last plan goes on once a new target has had its first checks.
	awaitsFirstCheck bool

	// first is set while the second balancer of a move waits for its turn.
	first atomic.Pointer[firstResult]

	// reconcileAt is the last value seen of robotlb/reconcile-at.
	reconcileAt string
	// force is set from a change of that value until an attempt succeeds.
	force *force
}

// force records what a change of robotlb/reconcile-at has led to so far, so
// that each of its effects happens once, however many attempts that takes.
type force struct {
	refusalsCleared bool
	// certificateRetries are those that Hetzner has answered, as plan.Attempt.Done counts them.
	certificateRetries map[plan.Key]int
}

func (f *force) noteRetry(step plan.RetryCertificate) { f.certificateRetries[plan.KeyOf(step)] = 1 }

// resume continues the attempt, or starts another if the desired state has changed.
func (p *serviceState) resume(request Request) {
	state := request.State
	if state.ReconcileAt != p.reconcileAt {
		p.reconcileAt, p.forcedAt, p.checks.failed = state.ReconcileAt, request.Started, nil
		p.force = &force{certificateRetries: map[plan.Key]int{}}
	}
	if p.paused && state.Pause == nil {
		p.forcedAt = request.Started
	}
	p.paused = state.Pause != nil
	if p.attempt == nil || p.attempt.hash != state.Hash {
		p.attempt = newAttempt(request, p.attempt)
		if p.inherited {
			// What happened while no process ran is no namespace's spending. It counts as the first change of the nodes.
			p.attempt.nodeChange, p.inherited = max(p.attempt.nodeChange, 1), false
		}
		if p.force != nil {
			p.attempt.Forced = true
			maps.Copy(p.attempt.Done, p.force.certificateRetries)
		}
	}
	if p.attempt.began == 0 {
		p.attempt.began = request.Started
	}
}

// unfinished is Syncer.Unfinished for one balancer.
func (p *serviceState) unfinished(hash memo.Hash, now time.Time) (wait time.Duration, unfinished bool) {
	a := p.attempt
	if a == nil {
		return 0, false
	}
	// An edit ends the delay for a busy balancer, but not the wait for an action.
	if a.hash == hash || a.sent != nil {
		wait = max(a.wait(now), 0)
	}
	return wait, wait > 0 || a.wrote
}
