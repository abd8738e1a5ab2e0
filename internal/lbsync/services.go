package lbsync

import (
	"maps"
	"slices"
	"sync"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
)

// services holds the state of each Service that has been synced.
type services struct {
	*project
	balancers *registry

	mu sync.Mutex
	// byKey has two entries for a Service that moves, and otherwise one.
	byKey map[balancer.Key]map[balancer.Group]*serviceState
	// tookOver is when this process did, and inheritsWrites says that some Service had a write pending then.
	tookOver       time.Time
	inheritsWrites bool
}

// visit calls a function with the locked state of a Service on its balancer, if there is any.
func (s *services) visit(state desired.State, f func(*serviceState)) {
	s.mu.Lock()
	p := s.byKey[state.Key][state.Group]
	s.mu.Unlock()
	if p != nil && p.uid == state.Identity.Owner.UID {
		p.mu.Lock()
		defer p.mu.Unlock()
		f(p)
	}
}

// stateFor starts anew for a new Service of the same name.
func (s *services) stateFor(request Request) *serviceState {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := request.State
	byGroup, known := s.byKey[state.Key]
	earlier := byGroup[state.Group]
	if earlier != nil && earlier.uid == state.Identity.Owner.UID {
		return earlier
	}
	if !known {
		byGroup = map[balancer.Group]*serviceState{}
		s.byKey[state.Key] = byGroup
	}
	p := &serviceState{
		uid: state.Identity.Owner.UID, owner: s.balancers.join(ownerKeyOf(state.Key, state.Group), s.inheritedUntil(request)),
		reconcileAt: state.ReconcileAt, maxCacheAge: s.Resync / 2, inherited: !known && state.Role == desired.Serve && state.Identity.HasAddress(),
	}
	p.availability.nodes = state.NodesHash
	p.availability.update(state.Spec)
	p.checks.watchedSince, p.checks.failed = s.Clock.Now(), state.FailedChecks()
	if request.ShowsHealthy && state.Spec.HealthCheckNodePort != 0 {
		// A node may have got its Pod just before this process started.
		p.checks.restartedAt = s.Clock.Now()
	}
	if byGroup[state.Group] = p; earlier != nil {
		s.balancers.leave(earlier.owner)
	}
	return p
}

// inherit notes the writes by their owners' names, which stay known if a Service loses the sign, as when it is ignored or replaced.
func (s *services) inherit(pending []balancer.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tookOver, s.inheritsWrites = s.Clock.Now(), len(pending) > 0
	for _, key := range pending {
		s.balancers.leave(s.balancers.join(ownerKey{service: key}, s.tookOver.Add(lateWriteWindow)))
	}
}

// inheritedUntil returns how long a previous process's write to the request's balancer may still arrive, or the zero time.
func (s *services) inheritedUntil(request Request) time.Time {
	if s.tookOver.IsZero() {
		s.tookOver = s.Clock.Now()
	}
	// The Service that wrote to a group's balancer may name another group by now, so any sign counts for those.
	if shared := !request.State.Group.IsZero(); shared && s.inheritsWrites || !shared && request.WritePending {
		return s.tookOver.Add(lateWriteWindow)
	}
	return time.Time{}
}

// on returns the states of a Service, one for each balancer.
func (s *services) on(key balancer.Key) []*serviceState {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.byKey[key]))
}

// drop forgets a Service's work on one balancer.
func (s *services) drop(key balancer.Key, p *serviceState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.byKey[key], p.owner.key.group); len(s.byKey[key]) == 0 {
		delete(s.byKey, key)
	}
	s.balancers.leave(p.owner)
}

// withRefusedTargets lists the Services that wait for a refused target, but for one.
func (s *services) withRefusedTargets(except balancer.Key) []balancer.Key {
	s.mu.Lock()
	defer s.mu.Unlock()
	var keys []balancer.Key
	for key, byGroup := range s.byKey {
		for _, p := range byGroup {
			if key != except && p.hasRefusedTargets.Load() {
				keys = append(keys, key)
			}
		}
	}
	return keys
}
