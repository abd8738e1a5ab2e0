package e2e

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/testing/fakequeue"
)

// waitTimeout is the only limit in real time. It turns a hang into a failure.
const waitTimeout = time.Minute

// settle lets the operator finish what it is doing. The clock moves only as far as running actions need.
func (w *world) settle() {
	w.t.Helper()
	if w.batching {
		return
	}
	if w.updateMachines(); w.op == nil {
		return
	}
	w.catchUp()
	for began := w.now(); ; {
		poll, running := w.op.Reconciler.Hetzner.NextPoll()
		if !running {
			return
		}
		if poll.Sub(began) > time.Hour {
			w.t.Fatal("the operator is still waiting for actions after an hour")
		}
		w.step(poll)
	}
}

// advance lets exactly d pass, with every retry, resync and poll at its own time.
func (w *world) advance(d time.Duration) {
	w.t.Helper()
	end := w.now().Add(d)
	if w.op == nil {
		w.clock.SetTime(end)
		return
	}
	for w.catchUp(); w.now().Before(end); {
		w.step(end)
	}
}

// wait is advance and then settle, so that an action begun near the end is seen through.
func (w *world) wait(d time.Duration) {
	w.t.Helper()
	w.advance(d)
	w.settle()
}

// awaitNewTargets lets a change go on that keeps its old targets until a read shows a new one as
// healthy. It is for worlds in which they are that at once.
func (w *world) awaitNewTargets() {
	w.t.Helper()
	w.wait(5 * time.Second)
}

// awaitHealthRead stops the clock at the one read that follows a create. The next resync counts from there.
func (w *world) awaitHealthRead() {
	w.t.Helper()
	for reads, end := w.sim.Count(onList), w.now().Add(time.Minute); w.sim.Count(onList) == reads; w.step(end) {
		if !w.now().Before(end) {
			w.t.Fatal("health was not read within a minute")
		}
	}
}

// together makes several edits that the operator sees as one, and settles.
func (w *world) together(edits func()) {
	w.t.Helper()
	w.instantly(edits)
	w.settle()
}

// instantly is like together, but leaves the clock alone: the actions that the edits cause are still running after it.
func (w *world) instantly(edits func()) {
	w.t.Helper()
	w.batching = true
	w.op.queue.Pause()
	edits()
	w.updateMachines()
	w.catchUp()
	w.batching = false
	w.op.queue.Resume()
	w.drain()
}

// step moves the clock to the next moment at which something is due, but not past limit.
func (w *world) step(limit time.Time) {
	w.t.Helper()
	next := slices.MinFunc(slices.Concat(w.clock.deadlines(), w.op.queue.Deadlines(), []time.Time{limit}), time.Time.Compare)
	if poll, running := w.op.Reconciler.Hetzner.NextPoll(); running && poll.Before(next) {
		next = poll
	}
	// The queue is paused, so that the Services whose actions end together also go on together.
	w.op.queue.Pause()
	w.until("the operator's loops sleep", func() bool { return w.clock.moveIfAsleep(next, w.op.loops) })
	w.until("the operator's loops sleep", w.loopsAsleep)
	w.op.queue.Resume()
	w.drain()
}

// catchUp waits until the operator has seen every edit and has run every reconcile that is due.
func (w *world) catchUp() {
	w.t.Helper()
	w.awaitEvents("nodes")
	w.awaitEvents("endpointslices")
	w.awaitServices()
	w.drain()
}

// drain waits for the reconciles that are due, and for those that their own writes cause.
func (w *world) drain() {
	w.t.Helper()
	for {
		var queue fakequeue.State
		w.until("the reconciles end", func() bool {
			asleep := w.loopsAsleep()
			queue = w.op.queue.State()
			return asleep && queue.Idle
		})
		if queue.Started == w.op.drained {
			return
		}
		w.op.drained = queue.Started
		w.awaitServices()
	}
}

func (w *world) awaitServices() {
	w.t.Helper()
	if !w.staleServices {
		w.awaitEvents("services")
	}
}

func (w *world) loopsAsleep() bool {
	poll, running := w.op.Reconciler.Hetzner.NextPoll()
	return (!running || poll.After(w.now())) && len(w.clock.deadlines()) >= w.op.loops
}

// awaitEvents waits until the operator's watch has handled the present version of every object of a kind.
func (w *world) awaitEvents(resource string) {
	w.t.Helper()
	live, listed := w.live.byResource[resource], time.Now()
	w.until("the watch of "+resource+" catches up", func() bool {
		// A write that a stopped operator gave up on may have arrived since, unobserved.
		if time.Since(listed) > time.Second {
			live.current.Store(false)
			listed = time.Now()
		}
		w.refresh(live)
		return w.op.handled.equal(live.kind, live.versions)
	})
}

func (w *world) until(what string, done func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(waitTimeout); !done(); time.Sleep(500 * time.Microsecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// versions holds the resourceVersion of each object of one kind.
type versions map[client.ObjectKey]string

func (v versions) note(object client.Object, deleted bool) {
	if key := client.ObjectKeyFromObject(object); deleted {
		delete(v, key)
	} else {
		v[key] = object.GetResourceVersion()
	}
}

// handled is what the operator's watches have dealt with, by kind.
type handled struct {
	mu    sync.Mutex
	kinds map[string]versions
}

func (h *handled) note(object client.Object, deleted bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	kind := fmt.Sprintf("%T", object)
	if h.kinds[kind] == nil {
		h.kinds[kind] = versions{}
	}
	h.kinds[kind].note(object, deleted)
}

func (h *handled) equal(kind client.Object, live versions) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return maps.Equal(h.kinds[fmt.Sprintf("%T", kind)], live)
}
