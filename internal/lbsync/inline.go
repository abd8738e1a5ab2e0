package lbsync

import (
	"slices"
	"sync"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/hetzner"
	"robotlb/internal/plan"
)

// inlineRefusalTTL lets a temporary fault be forgotten, for one request an hour at most.
const inlineRefusalTTL = time.Hour

// inlineTargets remembers that Hetzner refused private targets inside a create
// request, so that each new balancer need not find that out again.
type inlineTargets struct {
	mu    sync.Mutex
	code  string
	until time.Time
}

// learn takes Hetzner's objection to the targets of a step, or nil for none.
func (t *inlineTargets) learn(step plan.Step, refusal *hetzner.Error, now time.Time) {
	if create, isCreate := step.(plan.Create); !isCreate || refusal == nil || !hasPrivateTargets(create) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.code, t.until = refusal.Code, now.Add(inlineRefusalTTL)
}

// unlearn is for when a single target is refused with the same code: that target was the cause.
func (t *inlineTargets) unlearn(code string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.code == code {
		t.until = time.Time{}
	}
}

func (t *inlineTargets) refused(now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return now.Before(t.until)
}

func hasPrivateTargets(step plan.Create) bool {
	return slices.ContainsFunc(step.Balancer.Targets, balancer.Target.Private)
}
