package backoff

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/ratelimit"
)

const (
	probeInterval = 10 * time.Second
	// headStart separates the early retries of two priorities, because the workers would start them together.
	headStart = time.Second
)

// Unanswered is the kind of request to which Hetzner gave no usable answer.
type Unanswered int

// The kinds. An answer to one shows that those before it are answered too.
const (
	// None is a failure for any other cause.
	None Unanswered = iota
	Read
	Write
)

// outage is what an entry knows of the outage that may have caused its failure.
type outage struct {
	unanswered Unanswered
	priority   ratelimit.Priority
	// retriedEarly lasts until the Service succeeds, is edited or fails for another cause. That keeps a
	// request that always fails, or an API that flaps, from undoing the backoff.
	retriedEarly bool
}

func (o outage) awaits(answered Unanswered) bool {
	return o.unanswered != None && o.unanswered <= answered && !o.retriedEarly
}

// SetCause says which request of the Service's last failure went unanswered, and how urgent its retry is.
func (l *Limiter) SetCause(key types.NamespacedName, unanswered Unanswered, priority ratelimit.Priority) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e, ok := l.entries[key]; ok {
		e.outage = outage{unanswered, priority, e.retriedEarly && unanswered != None}
		l.entries[key] = e
	}
}

// NextProbe returns when to find out whether reads are answered again, given the time of the last
// probe. It reports false if an answer would bring no retry forward.
func (l *Limiter) NextProbe(last time.Time) (next time.Time, wanted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.entries {
		at := slices.MaxFunc([]time.Time{last, e.failedAt}, time.Time.Compare).Add(probeInterval)
		if e.awaits(Read) && at.Before(e.retryAt) && (!wanted || at.Before(next)) {
			next, wanted = at, true
		}
	}
	return next, wanted
}

// Answered brings forward the retries that wait for an answer to that kind of request, most urgent
// first, and returns their Services in no particular order.
func (l *Limiter) Answered(kind Unanswered) []types.NamespacedName {
	l.mu.Lock()
	defer l.mu.Unlock()
	var keys []types.NamespacedName
	for key, e := range l.entries {
		if at := l.clock.Now().Add(time.Duration(e.priority) * headStart); e.awaits(kind) && at.Before(e.retryAt) {
			e.retryAt, e.retriedEarly = at, true
			l.entries[key], keys = e, append(keys, key)
		}
	}
	return keys
}
