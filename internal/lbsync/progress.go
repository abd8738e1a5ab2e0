package lbsync

import (
	"cmp"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/plan"
)

// progress is what is remembered of one balancer between syncs. It lives in
// memory only, and its zero value assumes the worst about running actions.
type progress struct {
	// owner is the UID of the Service that the rest was recorded for. It never changes.
	owner string
	// hasRefusedTargets is read by the syncs of other balancers, without mu.
	hasRefusedTargets atomic.Bool

	mu sync.Mutex
	// attempt is nil between attempts.
	attempt *attempt
	// noUntrackedActions says that every action on the balancer is one that this process polls.
	noUntrackedActions bool
	late               *lateWrites

	// staleSince is when the balancer last may have changed in a way that the cached list does not show.
	staleSince hetzner.Seq
	// allStaleSince is the same for every list.
	allStaleSince hetzner.Seq
	// createdAt is the last point at which a create may have taken effect.
	createdAt hetzner.Seq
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
	// filling is plan.Attempt.Filling. It outlasts an attempt, because Pods often start while a new balancer gets its targets.
	filling bool
	// held is plan.Attempt.WasHeld.
	held bool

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
func (p *progress) resume(request Request) {
	state := request.State
	if state.ReconcileAt != p.reconcileAt {
		p.reconcileAt, p.allStaleSince = state.ReconcileAt, request.Started
		p.force = &force{certificateRetries: map[plan.Key]int{}}
	}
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

func (s *Syncer) lookUp(key balancer.Key) *progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.balancers[key]
}

// progressFor returns the balancer's record, and starts a new one for a new owner.
func (s *Syncer) progressFor(request Request) *progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := request.State
	if s.firstSync.IsZero() {
		s.firstSync = s.Clock.Now()
	}
	owner := state.Identity.Owner.UID
	previous, known := s.balancers[state.Key]
	if known && previous.owner == owner {
		return previous
	}
	p := &progress{owner: owner, reconcileAt: state.ReconcileAt, maxCacheAge: s.Resync / 2}
	p.inherited = state.Role == desired.Serve && state.Identity.HasAddress()
	p.availability.update(state.Spec)
	if request.ShowsHealthy && state.Spec.HealthCheckNodePort != 0 {
		// A node may have got its Pod just before this process started.
		p.checks.restartedAt = s.Clock.Now()
	}
	if known {
		// The previous owner's last step may not have been read back.
		p.staleSince, p.late = s.Hetzner.NextSeq(), previous.late
	}
	p.late = cmp.Or(p.late, s.forgotten[state.Key], &lateWrites{})
	delete(s.forgotten, state.Key)
	if request.WritePending {
		p.late.inheritedUntil = s.firstSync.Add(lateWriteWindow)
	}
	s.balancers[state.Key] = p
	return p
}

// Unfinished reports whether an attempt must be continued whatever the hash
// cache and the backoff say, and how long it has nothing to do.
func (s *Syncer) Unfinished(state desired.State) (wait time.Duration, unfinished bool) {
	p := s.lookUp(state.Key)
	if p == nil || p.owner != state.Identity.Owner.UID {
		return 0, false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	a := p.attempt
	if a == nil {
		return 0, false
	}
	// An edit ends the delay for a busy balancer, but not the wait for an action.
	if a.hash == state.Hash || a.sent != nil {
		wait = max(a.wait(s.Clock.Now()), 0)
	}
	return wait, wait > 0 || a.wrote
}

// withRefusedTargets lists the balancers that wait for a refused target, but for one.
func (s *Syncer) withRefusedTargets(except balancer.Key) []balancer.Key {
	s.mu.Lock()
	defer s.mu.Unlock()
	var keys []balancer.Key
	for key, p := range s.balancers {
		if key != except && p.hasRefusedTargets.Load() {
			keys = append(keys, key)
		}
	}
	return keys
}

// Forget drops what is remembered of a balancer. No sync of it may be running.
func (s *Syncer) Forget(key balancer.Key) {
	s.Scheduler.Forget(types.NamespacedName(key))
	s.mu.Lock()
	defer s.mu.Unlock()
	if p, known := s.balancers[key]; known {
		if !p.late.pending() {
			s.creations.cancel(key)
		}
		s.forgotten[key] = p.late
		delete(s.balancers, key)
	}
	maps.DeleteFunc(s.forgotten, func(_ balancer.Key, late *lateWrites) bool {
		late.expire(s.Clock.Now())
		return !late.pending()
	})
}

// Len counts the balancers that are remembered.
func (s *Syncer) Len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.balancers)
}
