package lbsync

import (
	"maps"
	"slices"
	"sync"
	"time"

	"robotlb/internal/owner"
	"robotlb/internal/plan"
)

// creations remembers the recent create requests, for namespaces whose balancers are limited in number, or are about to be.
// Syncs run side by side on a shared list, so each would otherwise find room for one more.
type creations struct {
	mu sync.Mutex
	// sent is by the UID of the owner.
	sent map[string]creation
}

type creation struct {
	namespace string
	// until is when any list that a plan may rest on shows the balancer, if there is one.
	until time.Time
}

// byNamespace is for plan.Snapshot.Creating.
func (c *creations) byNamespace(now time.Time) map[string][]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.prune(now)
	uids := map[string][]string{}
	for uid, sent := range c.sent {
		uids[sent.namespace] = append(uids[sent.namespace], uid)
	}
	return uids
}

func (c *creations) prune(now time.Time) {
	maps.DeleteFunc(c.sent, func(_ string, sent creation) bool { return !now.Before(sent.until) })
}

// reserve notes a create. It reports false if the namespace is limited, and has one that the plan did not count.
func (c *creations) reserve(owner owner.Owner, limited bool, counted []string, now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.prune(now)
	for uid, sent := range c.sent {
		if limited && sent.namespace == owner.Namespace && !slices.Contains(counted, uid) {
			return false
		}
	}
	if c.sent == nil {
		c.sent = map[string]creation{}
	}
	c.sent[owner.UID] = creation{namespace: owner.Namespace, until: now.Add(lateWriteWindow)}
	return true
}

func (c *creations) cancel(uid string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.sent, uid)
}

// reserveCreate reports whether a write may be sent. Call done once its answer has been noted.
func (r *run) reserveCreate(w *write) (done func(), reserved bool) {
	state := r.request.State
	if _, creates := w.Step.(plan.Create); !creates || state.Group.IsClusterWide() {
		return func() {}, true
	}
	owner := state.Owner()
	if !r.creations.reserve(owner, state.Spec.Limits.MaxBalancers != nil, r.creating[owner.Namespace], r.Clock.Now()) {
		return nil, false
	}
	return func() {
		if w.action == nil && !r.owner.balancer.late.pending() {
			r.creations.cancel(owner.UID)
		}
	}, true
}
