package lbsync

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/plan"
)

// serialize orders steps of different syncs that affect each other. It reports
// whether the step is still what a new plan would have. Call unlock either way,
// once the step's answer has been recorded.
func (s *Syncer) serialize(ctx context.Context, b *balancer.Balancer, step plan.Step) (unlock func(), stillValid bool) {
	switch step := step.(type) {
	case plan.AddTarget:
		route := plan.RouteTo(step.Target, b.Network)
		unlock, first := s.addTrials.join(ctx, route)
		return unlock, first || s.refusals.reasons()[route] == ""
	case plan.Create:
		if hasPrivateTargets(step) {
			unlock, _ := s.createTrials.join(ctx, struct{}{})
			return unlock, !s.inlineTargets.refused(s.Clock.Now())
		}
	case plan.SetLabels:
		// Two Services can both have a claim on one of the Rust robotlb's balancers.
		id := strconv.FormatInt(b.ID, 10)
		s.labelLocks.LockKey(id)
		cached, _ := s.Hetzner.Balancers()
		return func() { _ = s.labelLocks.UnlockKey(id) }, slices.ContainsFunc(cached, func(now *balancer.Balancer) bool {
			return now.ID == b.ID && maps.Equal(now.Labels, step.Balancer.Labels)
		})
	}
	return func() {}, true
}

// maxTrialWait keeps one hanging request from holding up the others.
const maxTrialWait = time.Second

// trials lets one request go first when many syncs are about to try the same
// thing, so that a refusal costs one request and not one for each.
type trials[K comparable] struct {
	mu      sync.Mutex
	running map[K]chan struct{}
}

// join returns at once for the first caller. The others wait until it calls done.
func (t *trials[K]) join(ctx context.Context, key K) (done func(), first bool) {
	ended, first := t.enter(key)
	if first {
		return func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			delete(t.running, key)
			close(ended)
		}, true
	}
	select {
	case <-ended:
	case <-time.After(maxTrialWait):
	case <-ctx.Done():
	}
	return func() {}, false
}

func (t *trials[K]) enter(key K) (ended chan struct{}, first bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if ended, running := t.running[key]; running {
		return ended, false
	}
	if t.running == nil {
		t.running = map[K]chan struct{}{}
	}
	t.running[key] = make(chan struct{})
	return t.running[key], true
}
