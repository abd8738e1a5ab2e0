package lbsync

import (
	"context"
	"sync"
	"time"

	"robotlb/internal/hetzner"
	"robotlb/internal/plan"
	"robotlb/internal/ratelimit"
)

// project is what all syncs share: the way to Hetzner, and what Hetzner's answers have shown for every balancer alike.
type project struct {
	Config
	lines lines
	// Scheduler says who may spend requests.
	Scheduler *ratelimit.Scheduler

	refusals      *refusals
	inlineTargets inlineTargets
	creations     creations
	addTrials     trials[plan.Route]
	createTrials  trials[struct{}]
}

// learnFrom keeps what the end of a write says about targets. The failure is nil for a success.
func (p *project) learnFrom(w *write, failure *hetzner.Error) {
	add, isAdd := w.Step.(plan.AddTarget)
	switch {
	case isAdd && failure == nil:
		p.refusals.accept(plan.RouteTo(add.Target, w.balancer.Network))
	case isAdd && failure.Kind == hetzner.TargetRefused:
		p.refusals.refuse(plan.RouteTo(add.Target, w.balancer.Network), failure, w.balancer.ID)
		p.inlineTargets.unlearn(failure.Code)
	case failure != nil && failure.Late && failure.MayBeDueToTargets():
		p.inlineTargets.learn(w.Step, failure, p.Clock.Now())
	}
}

// awaitTrial lets another sync that is adding the same targets go first. It reports whether the
// write is still what a new plan would have. Call done either way, once its answer has been noted.
func (p *project) awaitTrial(ctx context.Context, w *write) (done func(), stillValid bool) {
	if add, isAdd := w.Step.(plan.AddTarget); isAdd {
		route := plan.RouteTo(add.Target, w.balancer.Network)
		done, first := p.addTrials.join(ctx, route)
		return done, first || p.refusals.reasons()[route] == ""
	}
	if create, isCreate := w.Step.(plan.Create); isCreate && hasPrivateTargets(create) {
		done, _ := p.createTrials.join(ctx, struct{}{})
		return done, !p.inlineTargets.refused(p.Clock.Now())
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
