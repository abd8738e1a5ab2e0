package e2e

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"
	testclock "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// fakeClock knows its timers, which tells whether the operator's loops are asleep and when they wake.
type fakeClock struct {
	*testclock.FakeClock
	mu     sync.Mutex
	timers map[*fakeTimer]time.Time
}

type fakeTimer struct {
	clock.Timer
	owner *fakeClock
}

func newFakeClock() *fakeClock {
	return &fakeClock{FakeClock: testclock.NewFakeClock(time.Now().Truncate(time.Second)), timers: map[*fakeTimer]time.Time{}}
}

func (c *fakeClock) NewTimer(d time.Duration) clock.Timer {
	c.mu.Lock()
	defer c.mu.Unlock()
	timer := &fakeTimer{c.FakeClock.NewTimer(d), c}
	c.timers[timer] = c.Now().Add(d)
	return timer
}

func (t *fakeTimer) Stop() bool {
	t.owner.mu.Lock()
	defer t.owner.mu.Unlock()
	delete(t.owner.timers, t)
	return t.Timer.Stop()
}

func (c *fakeClock) deadlines() []time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.timers))
}

// moveIfAsleep moves the clock only while so many timers are set. A loop that is
// awake may have worked out its next wait from the old time, and would oversleep.
func (c *fakeClock) moveIfAsleep(to time.Time, loops int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.timers) < loops {
		return false
	}
	maps.DeleteFunc(c.timers, func(_ *fakeTimer, deadline time.Time) bool { return !deadline.After(to) })
	c.SetTime(to)
	return true
}

// queue is a work queue that can say whether it is idle. Like the manager's own
// it holds one entry for each Service, and the earliest time asked for wins.
type queue struct {
	clock clock.PassiveClock

	mu      sync.Mutex
	changed *sync.Cond
	due     map[reconcile.Request]time.Time
	running map[reconcile.Request]bool
	held    bool
	closed  bool
	passes  int
}

func newQueue(clock clock.PassiveClock) *queue {
	q := &queue{clock: clock, due: map[reconcile.Request]time.Time{}, running: map[reconcile.Request]bool{}}
	q.changed = sync.NewCond(&q.mu)
	return q
}

// update changes the queue and has a worker look at it again.
func (q *queue) update(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change()
	q.changed.Signal()
}

func (q *queue) AddAfter(key reconcile.Request, delay time.Duration) {
	q.update(func() {
		at := q.clock.Now().Add(delay)
		if earlier, queued := q.due[key]; !queued || at.Before(earlier) {
			q.due[key] = at
		}
	})
}

func (q *queue) Get() (key reconcile.Request, closed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	// Each worker that leaves wakes the next.
	defer q.changed.Signal()
	for ; !q.closed; q.changed.Wait() {
		if key, found := q.ready(); found {
			delete(q.due, key)
			q.running[key] = true
			q.passes++
			return key, false
		}
	}
	return key, true
}

func (q *queue) ready() (reconcile.Request, bool) {
	now := q.clock.Now()
	for key, at := range q.due {
		if !q.held && !q.running[key] && !at.After(now) {
			return key, true
		}
	}
	return reconcile.Request{}, false
}

// state returns how many passes have begun, and whether none runs or could run.
func (q *queue) state() (passes int, idle bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	_, ready := q.ready()
	return q.passes, !ready && len(q.running) == 0
}

func (q *queue) deadlines() []time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Collect(maps.Values(q.due))
}

func (q *queue) ShuttingDown() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.closed
}

func (q *queue) hold(held bool)                       { q.update(func() { q.held = held }) }
func (q *queue) Add(key reconcile.Request)            { q.AddAfter(key, 0) }
func (q *queue) AddRateLimited(key reconcile.Request) { q.AddAfter(key, time.Second) }
func (q *queue) Done(key reconcile.Request)           { q.update(func() { delete(q.running, key) }) }
func (q *queue) ShutDown()                            { q.update(func() { q.closed = true }) }
func (q *queue) ShutDownWithDrain()                   { q.ShutDown() }
func (q *queue) Len() int                             { return len(q.deadlines()) }
func (*queue) Forget(reconcile.Request)               {}
func (*queue) NumRequeues(reconcile.Request) int      { return 0 }
