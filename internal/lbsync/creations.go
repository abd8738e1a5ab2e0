package lbsync

import (
	"maps"
	"slices"
	"sync"
	"time"

	"robotlb/internal/balancer"
)

// creations remembers the create requests of namespaces whose balancers are limited in number. Syncs
// run side by side on a shared list, so each would otherwise find room for one more.
type creations struct {
	mu   sync.Mutex
	sent map[balancer.Key]creation
}

type creation struct {
	uid string
	// until is when any list that a plan may rest on shows the balancer, if there is one.
	until time.Time
}

// byNamespace is for plan.Snapshot.Creating.
func (c *creations) byNamespace(now time.Time) map[string][]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.sent, func(_ balancer.Key, sent creation) bool { return !now.Before(sent.until) })
	uids := map[string][]string{}
	for key, sent := range c.sent {
		uids[key.Namespace] = append(uids[key.Namespace], sent.uid)
	}
	return uids
}

// reserve notes a create. It reports false if the namespace has one that the plan did not count.
func (c *creations) reserve(key balancer.Key, uid string, counted []string, now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for other, sent := range c.sent {
		if other.Namespace == key.Namespace && !slices.Contains(counted, sent.uid) {
			return false
		}
	}
	if c.sent == nil {
		c.sent = map[balancer.Key]creation{}
	}
	c.sent[key] = creation{uid: uid, until: now.Add(lateWriteWindow)}
	return true
}

func (c *creations) cancel(key balancer.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.sent, key)
}

// reserveCreate reports whether a create may be sent. Call done once its answer has been recorded.
func (r *run) reserveCreate(create *sentStep) (done func(), reserved bool) {
	state := r.request.State
	if !r.creations.reserve(state.Key, state.Identity.Owner.UID, r.creating[state.Key.Namespace], r.Clock.Now()) {
		return nil, false
	}
	return func() {
		if create.action == nil && !r.progress.late.pending() {
			r.creations.cancel(state.Key)
		}
	}, true
}
