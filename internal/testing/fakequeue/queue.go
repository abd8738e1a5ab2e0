// Package fakequeue is a controller work queue for tests that run on a fake clock.
//
// The real queue ends delays in a goroutine of its own, so a test cannot tell whether all the work of one moment is done
// before it moves the clock. This queue starts no goroutine: a request is due when the clock has reached its deadline.
package fakequeue

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// RetryDelay is the delay of AddRateLimited, which does not grow.
const RetryDelay = time.Second

// Queue holds each request once, at the earliest deadline that it was given, as controller-runtime's queue does. A
// request that is added while it runs is handed out again only after Done.
//
// Workers call Get, and the test calls Wake after moving the clock. A test without workers calls Due and Take instead.
type Queue struct {
	clock clock.PassiveClock

	mu        sync.Mutex
	changed   *sync.Cond
	deadlines map[reconcile.Request]time.Time
	running   map[reconcile.Request]bool
	started   int
	paused    bool
	shutDown  bool
}

var _ workqueue.TypedRateLimitingInterface[reconcile.Request] = (*Queue)(nil)

// New returns an empty queue whose delays follow the clock.
func New(clock clock.PassiveClock) *Queue {
	q := &Queue{clock: clock, deadlines: map[reconcile.Request]time.Time{}, running: map[reconcile.Request]bool{}}
	q.changed = sync.NewCond(&q.mu)
	return q
}

// update changes the queue and wakes one worker.
func (q *Queue) update(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change()
	q.changed.Signal()
}

// Add makes a request due now.
func (q *Queue) Add(request reconcile.Request) { q.AddAfter(request, 0) }

// AddRateLimited makes a request due after RetryDelay.
func (q *Queue) AddRateLimited(request reconcile.Request) { q.AddAfter(request, RetryDelay) }

// AddAfter makes a request due after a delay, unless it is already due sooner.
func (q *Queue) AddAfter(request reconcile.Request, delay time.Duration) {
	q.update(func() {
		deadline := q.clock.Now().Add(delay)
		if earlier, queued := q.deadlines[request]; !queued || deadline.Before(earlier) {
			q.deadlines[request] = deadline
		}
	})
}

// Get blocks until a request is due and starts it. Requests come in the order of their deadlines, and then of their names.
func (q *Queue) Get() (request reconcile.Request, shutDown bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	// Several requests can fall due at once, so each worker that returns wakes the next.
	defer q.changed.Signal()
	for ; !q.shutDown; q.changed.Wait() {
		if next, found := q.next(); found {
			q.start(next)
			return next, false
		}
	}
	return reconcile.Request{}, true
}

// Due reports whether a request could start now.
func (q *Queue) Due(request reconcile.Request) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.due(request, q.clock.Now())
}

// Take starts the given request if it is due, and reports whether it did. It never blocks.
func (q *Queue) Take(request reconcile.Request) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.due(request, q.clock.Now()) {
		return false
	}
	q.start(request)
	return true
}

// Done ends a request that Get or Take started.
func (q *Queue) Done(request reconcile.Request) { q.update(func() { delete(q.running, request) }) }

// Wake makes the workers look for requests that have fallen due. The queue does not notice by itself that the clock moved.
func (q *Queue) Wake() { q.update(func() {}) }

// Pause keeps requests from starting until Resume. They can still be added.
func (q *Queue) Pause() { q.update(func() { q.paused = true }) }

// Resume ends a Pause and wakes the workers.
func (q *Queue) Resume() { q.update(func() { q.paused = false }) }

// State is a consistent snapshot of a queue.
type State struct {
	// Started counts the requests that were ever handed out.
	Started int
	// Queued counts the requests that wait, whether or not they are due.
	Queued int
	// Idle is true if no request runs and none could start.
	Idle bool
}

// State returns a snapshot of the queue.
func (q *Queue) State() State {
	q.mu.Lock()
	defer q.mu.Unlock()
	_, due := q.next()
	return State{Started: q.started, Queued: len(q.deadlines), Idle: !due && len(q.running) == 0}
}

// Deadlines returns the deadline of each queued request, in no particular order.
func (q *Queue) Deadlines() []time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Collect(maps.Values(q.deadlines))
}

// Len counts the queued requests, whether or not they are due.
func (q *Queue) Len() int { return q.State().Queued }

// ShutDown makes every Get return.
func (q *Queue) ShutDown() { q.update(func() { q.shutDown = true }) }

// ShutDownWithDrain is ShutDown. It does not wait for running requests.
func (q *Queue) ShutDownWithDrain() { q.ShutDown() }

// ShuttingDown reports whether ShutDown was called.
func (q *Queue) ShuttingDown() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.shutDown
}

// Forget does nothing, since the queue counts no retries.
func (*Queue) Forget(reconcile.Request) {}

// NumRequeues returns 0, since the queue counts no retries.
func (*Queue) NumRequeues(reconcile.Request) int { return 0 }

func (q *Queue) due(request reconcile.Request, now time.Time) bool {
	deadline, queued := q.deadlines[request]
	return queued && !deadline.After(now) && !q.paused && !q.running[request]
}

func (q *Queue) next() (first reconcile.Request, found bool) {
	now := q.clock.Now()
	for request := range q.deadlines {
		if q.due(request, now) && (!found || q.compare(request, first) < 0) {
			first, found = request, true
		}
	}
	return first, found
}

func (q *Queue) compare(a, b reconcile.Request) int {
	return cmp.Or(q.deadlines[a].Compare(q.deadlines[b]), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func (q *Queue) start(request reconcile.Request) {
	delete(q.deadlines, request)
	q.running[request] = true
	q.started++
}
