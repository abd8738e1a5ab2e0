package lbsync

import (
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

// progress is what is remembered between syncs of one Service's work on one balancer. It lives in memory only.
type progress struct {
	// owner is the UID of the Service that the rest was recorded for. Like group and record, it never changes.
	owner  string
	group  balancer.Group
	record *record
	// hasRefusedTargets is read by the syncs of other Services, without mu.
	hasRefusedTargets atomic.Bool

	mu sync.Mutex
	// attempt is nil between attempts.
	attempt *attempt
	// wrote says that some attempt may have changed Hetzner.
	wrote bool
	// watchesLateWrite says that the last sync ended while a write that concerns the Service had no answer.
	watchesLateWrite bool
	// createAlone is plan.Attempt.CreateAlone.
	createAlone bool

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
		p.reconcileAt, p.forcedAt = state.ReconcileAt, request.Started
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

// lookUp returns nil if nothing is remembered of the state's Service on its balancer.
func (s *Syncer) lookUp(state desired.State) *progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.services[state.Key][state.Group]; p != nil && p.owner == state.Identity.Owner.UID {
		return p
	}
	return nil
}

// progressFor starts anew for a new Service of the same name.
func (s *Syncer) progressFor(request Request) *progress {
	state := request.State
	if p := s.lookUp(state); p != nil {
		return p
	}
	p := &progress{owner: state.Identity.Owner.UID, group: state.Group, reconcileAt: state.ReconcileAt, maxCacheAge: s.Resync / 2}
	p.availability.update(state.Spec)
	if request.ShowsHealthy && state.Spec.HealthCheckNodePort != 0 {
		// A node may have got its Pod just before this process started.
		p.checks.restartedAt = s.Clock.Now()
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.firstSync.IsZero() {
		s.firstSync, s.inheritsWrites = s.Clock.Now(), s.AnyWritePending != nil && s.AnyWritePending()
	}
	byGroup, known := s.services[state.Key]
	if !known {
		byGroup = map[balancer.Group]*progress{}
		s.services[state.Key] = byGroup
	}
	p.inherited = !known && state.Role == desired.Serve && state.Identity.HasAddress()
	// The Service that wrote to a group's balancer may name another group by now, so any sign counts for those.
	inherits := s.inheritsWrites && !state.Group.IsZero() || request.WritePending && state.Group.IsZero()
	if p.record = s.recordFor(recordKeyOf(state), inherits); byGroup[state.Group] == nil {
		p.record.users++
	}
	byGroup[state.Group] = p
	return p
}

// Unfinished reports whether an attempt must be continued whatever the hash
// cache and the backoff say, and how long it has nothing to do.
func (s *Syncer) Unfinished(state desired.State) (wait time.Duration, unfinished bool) {
	if wait, unfinished = s.unfinishedOn(state); unfinished || state.Other == nil {
		return wait, unfinished
	}
	// The first balancer carries the traffic, so a change to it must not wait.
	_, unfinished = s.unfinishedOn(*state.Other)
	return 0, unfinished
}

func (s *Syncer) unfinishedOn(state desired.State) (wait time.Duration, unfinished bool) {
	p := s.lookUp(state)
	if p == nil {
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

// withRefusedTargets lists the Services that wait for a refused target, but for one.
func (s *Syncer) withRefusedTargets(except balancer.Key) []balancer.Key {
	s.mu.Lock()
	defer s.mu.Unlock()
	var keys []balancer.Key
	for key, byGroup := range s.services {
		for _, p := range byGroup {
			if key != except && p.hasRefusedTargets.Load() {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// Forget drops what is remembered of a Service, but for its late writes: it may return under the
// same name. No sync of it may be running.
func (s *Syncer) Forget(key balancer.Key) {
	s.Scheduler.Forget(types.NamespacedName(key))
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.services[key] {
		s.release(key, p)
	}
	delete(s.services, key)
	s.pruneRecords(s.Clock.Now())
}

// drop forgets the Service's work on one balancer.
func (s *Syncer) drop(key balancer.Key, p *progress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.release(key, p)
	s.pruneRecords(s.Clock.Now())
}

// release needs Syncer.mu held.
func (s *Syncer) release(key balancer.Key, p *progress) {
	delete(s.services[key], p.group)
	if p.record.users--; p.record.users == 0 && !p.record.late.pending() {
		s.creations.cancel(p.record.owner)
	}
}

// Len counts the Services that are remembered.
func (s *Syncer) Len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.services)
}
