package backoff_test

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/backoff"
	"robotlb/internal/ratelimit"
)

// failOften leaves the Service with a delay of at least 80 s.
func failOften(limiter *backoff.Limiter, key types.NamespacedName, unanswered backoff.Unanswered, priority ratelimit.Priority) {
	for range 5 {
		limiter.Fail(key, input)
		limiter.SetCause(key, unanswered, priority)
	}
}

func TestAnAnswerEndsOnlyTheWaitsForItsKind(t *testing.T) {
	for _, c := range []struct {
		failed, answered backoff.Unanswered
		left             time.Duration
	}{
		{backoff.Read, backoff.Read, 0},
		{backoff.Read, backoff.Write, 0},
		{backoff.Write, backoff.Write, 0},
		{backoff.Write, backoff.Read, 80 * time.Second},
		{backoff.None, backoff.Write, 80 * time.Second},
	} {
		limiter, _ := newLimiter()
		failOften(limiter, web, c.failed, ratelimit.Outage)
		woken := limiter.Answered(c.answered)
		if left, _ := limiter.Remaining(web, input); left != c.left || (len(woken) == 1) != (c.left == 0) {
			t.Errorf("%+v: %v left, and woke %v", c, left, woken)
		}
	}
}

func TestLessUrgentRetriesFollowLater(t *testing.T) {
	limiter, _ := newLimiter()
	failOften(limiter, web, backoff.Read, ratelimit.Change)
	limiter.Answered(backoff.Read)
	if left, _ := limiter.Remaining(web, input); left != 2*time.Second {
		t.Errorf("a change waits %v", left)
	}
	if delay := limiter.Fail(web, input); delay != 160*time.Second {
		t.Errorf("the delay after the early retry is %v", delay)
	}
}

func TestAnAnswerPutsNoRetryOff(t *testing.T) {
	limiter, clock := newLimiter()
	failOften(limiter, web, backoff.Read, ratelimit.Resync)
	clock.Step(79 * time.Second)
	limiter.Answered(backoff.Read)
	if left, _ := limiter.Remaining(web, input); left != time.Second {
		t.Errorf("%v left", left)
	}
}

func TestASecondEarlyRetryNeedsSomethingElseInBetween(t *testing.T) {
	for name, c := range map[string]struct {
		between func(*backoff.Limiter)
		woken   int
	}{
		"nothing":        {func(*backoff.Limiter) {}, 0},
		"a failed write": {func(l *backoff.Limiter) { failOften(l, web, backoff.Write, ratelimit.Outage) }, 0},
		"a success":      {func(l *backoff.Limiter) { l.Forget(web) }, 1},
		"an edit":        {func(l *backoff.Limiter) { l.Fail(web, other) }, 1},
		"another cause":  {func(l *backoff.Limiter) { failOften(l, web, backoff.None, ratelimit.Outage) }, 1},
	} {
		limiter, _ := newLimiter()
		failOften(limiter, web, backoff.Read, ratelimit.Outage)
		limiter.Answered(backoff.Read)
		c.between(limiter)
		failOften(limiter, web, backoff.Read, ratelimit.Outage)
		if woken := limiter.Answered(backoff.Read); len(woken) != c.woken {
			t.Errorf("with %s in between, it woke %v", name, woken)
		}
	}
}

func TestAProbeIsWantedOnlyIfItCouldBringARetryForward(t *testing.T) {
	limiter, clock := newLimiter()
	start := clock.Now()
	// Zero stands for no probe.
	want := func(what string, last, next time.Duration) {
		t.Helper()
		if at, wanted := limiter.NextProbe(start.Add(last)); wanted != (next != 0) || wanted && at.Sub(start) != next {
			t.Errorf("%s: a probe after %v is wanted: %v; want %v", what, at.Sub(start), wanted, next)
		}
	}
	limiter.Fail(web, input)
	limiter.SetCause(web, backoff.Read, ratelimit.Outage)
	want("the retry comes first", -time.Hour, 0)
	failOften(limiter, mail, backoff.Write, ratelimit.Outage)
	want("a read says nothing about writes", -time.Hour, 0)

	failOften(limiter, web, backoff.Read, ratelimit.Outage)
	clock.Step(4 * time.Second)
	failOften(limiter, mail, backoff.Read, ratelimit.Outage)
	want("after the first failure", -time.Hour, 10*time.Second)
	want("after a probe", 10*time.Second, 20*time.Second)
	limiter.Answered(backoff.Read)
	failOften(limiter, web, backoff.Read, ratelimit.Outage)
	want("after the early retry", 10*time.Second, 0)
}
