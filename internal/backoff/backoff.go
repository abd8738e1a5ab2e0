// Package backoff spaces out the retries of Services whose last reconcile failed.
//
// The work queue's own limiter cannot do this: any watch event cuts its delay
// short, and it forgets a key whenever a reconcile asks to be requeued.
package backoff

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"robotlb/internal/memo"
)

const (
	firstDelay = 5 * time.Second
	maxDelay   = 300 * time.Second
	// keepFor bounds the memory of Services whose end was never seen.
	keepFor = time.Hour
)

// Limiter remembers the last failure of each Service. It is safe for concurrent use.
type Limiter struct {
	clock   clock.PassiveClock
	mu      sync.Mutex
	entries map[types.NamespacedName]entry
}

type entry struct {
	hash              memo.Hash
	failedAt, retryAt time.Time
	delay             time.Duration
	outage
}

// New returns an empty Limiter.
func New(clock clock.PassiveClock) *Limiter {
	return &Limiter{clock: clock, entries: map[types.NamespacedName]entry{}}
}

// Fail records a failed attempt at the given input, and returns the delay before the next.
func (l *Limiter) Fail(key types.NamespacedName, hash memo.Hash) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.clock.Now()
	maps.DeleteFunc(l.entries, func(_ types.NamespacedName, e entry) bool { return now.Sub(e.failedAt) > keepFor })
	last := l.entries[key]
	delay := min(max(2*last.delay, firstDelay), maxDelay)
	l.entries[key] = entry{hash: hash, failedAt: now, retryAt: now.Add(delay), delay: delay, outage: outage{retriedEarly: last.retriedEarly && last.hash == hash}}
	return delay
}

// Remaining reports whether the last attempt failed at this same input, and if
// so how long its delay still runs. That is zero or less once the retry is due.
func (l *Limiter) Remaining(key types.NamespacedName, hash memo.Hash) (time.Duration, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e, ok := l.entries[key]
	if !ok || e.hash != hash {
		return 0, false
	}
	return e.retryAt.Sub(l.clock.Now()), true
}

// Delay returns the delay that followed the Service's last failure, or 0 if it has no entry.
func (l *Limiter) Delay(key types.NamespacedName) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries[key].delay
}

// Forget drops the Service's entry.
func (l *Limiter) Forget(key types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.entries, key)
}

// Len counts the entries.
func (l *Limiter) Len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.entries)
}
