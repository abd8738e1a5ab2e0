package e2e

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"
	testclock "k8s.io/utils/clock/testing"
)

// fakeClock knows its timers, which tells whether the operator's loops are asleep and when they wake.
type fakeClock struct {
	*testclock.FakeClock
	mu     sync.Mutex
	timers map[*fakeTimer]time.Time
}

type fakeTimer struct {
	clock.Timer
	owner    *fakeClock
	deadline time.Time
	stopped  bool
}

// newFakeClock starts at a round time, because the operator reads health at round times and a test should go the same way every time.
func newFakeClock() *fakeClock {
	const round = 256 * time.Second
	return &fakeClock{FakeClock: testclock.NewFakeClock(time.Now().Truncate(round).Add(round)), timers: map[*fakeTimer]time.Time{}}
}

func (c *fakeClock) NewTimer(d time.Duration) clock.Timer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return &fakeTimer{Timer: c.FakeClock.NewTimer(d), owner: c, deadline: c.Now().Add(d)}
}

// C is where a loop falls asleep. It may set its timer earlier, and send a request in between.
func (t *fakeTimer) C() <-chan time.Time {
	t.owner.mu.Lock()
	defer t.owner.mu.Unlock()
	if !t.stopped && t.deadline.After(t.owner.Now()) {
		t.owner.timers[t] = t.deadline
	}
	return t.Timer.C()
}

func (t *fakeTimer) Stop() bool {
	t.owner.mu.Lock()
	defer t.owner.mu.Unlock()
	t.stopped = true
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
