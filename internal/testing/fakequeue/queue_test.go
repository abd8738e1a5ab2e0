package fakequeue_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"robotlb/internal/testing/fakequeue"
)

var a, b, c = request("a"), request("b"), request("c")

func request(name string) reconcile.Request {
	return reconcile.Request{NamespacedName: types.NamespacedName{Name: name}}
}

func newQueue() (*fakequeue.Queue, *clocktesting.FakeClock) {
	clock := clocktesting.NewFakeClock(time.Unix(0, 0))
	return fakequeue.New(clock), clock
}

func wantState(t *testing.T, q *fakequeue.Queue, want fakequeue.State) {
	t.Helper()
	if got := q.State(); got != want {
		t.Fatalf("state is %+v, want %+v", got, want)
	}
}

func TestEarliestDeadlineWins(t *testing.T) {
	q, clock := newQueue()
	for _, delay := range []time.Duration{time.Minute, time.Second, time.Hour} {
		q.AddAfter(a, delay)
	}
	if got, want := q.Deadlines(), []time.Time{time.Unix(1, 0)}; !slices.EqualFunc(got, want, time.Time.Equal) {
		t.Fatalf("deadlines are %v, want %v", got, want)
	}
	if q.Due(a) || q.Take(a) {
		t.Fatal("the request is due before its deadline")
	}
	clock.Step(time.Second)
	if !q.Due(a) || !q.Take(a) {
		t.Fatal("the request is not due at its deadline")
	}
	q.Done(a)
	wantState(t, q, fakequeue.State{Started: 1, Idle: true})
}

func TestRequestAddedWhileItRunsWaitsForDone(t *testing.T) {
	q, _ := newQueue()
	q.Add(a)
	q.Take(a)
	wantState(t, q, fakequeue.State{Started: 1})
	q.Add(a)
	if q.Take(a) {
		t.Fatal("the request runs twice at once")
	}
	q.Done(a)
	if !q.Take(a) {
		t.Fatal("the request was lost")
	}
}

func TestGetOrdersByDeadlineAndThenByName(t *testing.T) {
	q, clock := newQueue()
	q.AddRateLimited(b)
	q.AddRateLimited(a)
	q.Add(c)
	clock.Step(fakequeue.RetryDelay)
	for _, want := range []reconcile.Request{c, a, b} {
		if got, _ := q.Get(); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

// synctest fails the test if a worker is still blocked after ShutDown.
func TestWorkersFollowTheClockAndPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, clock := newQueue()
		defer q.ShutDown()
		for range 5 {
			go q.Get()
		}
		q.AddAfter(a, time.Second)
		q.AddAfter(b, time.Second)
		synctest.Wait()
		wantState(t, q, fakequeue.State{Queued: 2, Idle: true})

		clock.Step(time.Second)
		q.Wake()
		synctest.Wait()
		wantState(t, q, fakequeue.State{Started: 2})

		q.Done(a)
		q.Done(b)
		q.Pause()
		q.Add(c)
		synctest.Wait()
		wantState(t, q, fakequeue.State{Started: 2, Queued: 1, Idle: true})

		q.Resume()
		synctest.Wait()
		wantState(t, q, fakequeue.State{Started: 3})
	})
}
