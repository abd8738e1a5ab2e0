package e2e

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const gateClosed = "robotlb_gate_closed"

func TestPauseDoublesFromFiveSecondsToAMinuteWithOneProbeEach(t *testing.T) {
	w := start(t)
	services := w.createMany(6)
	lift := w.answerWith(hetznersim.CodeRateLimitExceeded, nil)
	probes := w.requests(func() {
		w.addNode(3)
		w.advance(5 * time.Minute)
	})

	gaps := secondsBetween(probes)
	pauses := []float64{5, 10, 20, 40, 60, 60}
	if len(gaps) < len(pauses) {
		t.Fatalf("seconds between requests: %v, want at least %d", gaps, len(pauses))
	}
	for i, pause := range pauses {
		// A Service comes back up to half a pause late.
		if gaps[i] < pause || gaps[i] > 1.5*pause {
			t.Errorf("seconds between requests: %v, want each a little over %v", gaps, pauses)
		}
	}
	for _, s := range services {
		s.wantCondition(notice.RateLimited)
		equal(t, "warnings", s.times(notice.RateLimited), 1)
		s.wantNoEvent(notice.SyncLoadBalancerFailed)
	}

	lift()
	adds := w.requests(func() { w.wait(2 * time.Minute) }, onAddTarget)
	for _, s := range services {
		s.wantServed(public(1, 2, 3))
	}
	if moments := slices.CompactFunc(adds, func(a, b hetznersim.Request) bool { return a.Time.Equal(b.Time) }); len(moments) < 3 {
		t.Errorf("six Services came back at only %d moments", len(moments))
	}
}

func TestOneRefusalPausesEveryoneButNotReconcilesThatNeedNoRequest(t *testing.T) {
	w := start(t)
	first, second, idle := w.create("first"), w.create("second"), w.create("idle")
	w.answerOnceWith(hetznersim.CodeRateLimitExceeded, nil)
	first.edit(fixtures.Ports(443))
	equal(t, "gate", w.metric(gateClosed), 1)

	w.wantNoRequests(func() {
		second.edit(fixtures.Ports(443))
		second.wantEvent(notice.RateLimited, "budget")
		idle.edit(fixtures.Annotations("example.com/note", "hello"))
		idle.wantReady()
		idle.wantNoWarnings()
		w.create("invalid", fixtures.Annotations("lb-retries", "9")).wantFailure(notice.InvalidAnnotation)
		w.advance(5*time.Second - time.Millisecond)
	})

	w.wait(10 * time.Second)
	equal(t, "gate", w.metric(gateClosed), 0)
	first.wantListeners(443)
	second.wantListeners(443)
}

func TestEmptyBudgetIsNotHammeredAndEveryServiceGetsThrough(t *testing.T) {
	w := start(t)
	w.sim.SetSwitches(hetznersim.Switches{ActionDuration: actionTime, RejectedCostsBudget: true})
	services := w.createMany(10)
	w.sim.SetRemaining(0)
	refused := w.requests(func() {
		w.addNode(3)
		w.wait(3 * time.Minute)
	}, func(r hetznersim.Request) bool { return r.Status == http.StatusTooManyRequests })

	for _, s := range services {
		s.wantServed(public(1, 2, 3))
	}
	atMost(t, "refused requests", len(refused), len(services))
}

// holdBudgetAt plays another client of the project, which spends all that comes in above a level.
func (w *world) holdBudgetAt(level int, d time.Duration) {
	w.t.Helper()
	const step = 10 * time.Second
	for range d / step {
		w.sim.SetRemaining(level)
		w.advance(step)
	}
}

func TestBelowTheReserveResyncsWaitWhileChangesGoFirst(t *testing.T) {
	w := start(t, "ROBOTLB_RESYNC_INTERVAL=60")
	web, old := w.create("web"), w.create("old")
	// The first resync is how the operator learns of it.
	w.holdBudgetAt(50, time.Minute)
	w.wantNoRequests(func() { w.holdBudgetAt(50, 4*time.Minute) })
	if w.metric(reconcilesTotal, "gated") == 0 {
		t.Error("no resync waited")
	}
	web.wantReady()

	began := w.now()
	w.together(func() {
		w.deleteNode(1)
		w.addNode(3)
	})
	web.wantServed(public(2, 3))
	w.create("new").wantServed(public(2, 3))
	old.delete()
	old.wantGone()
	atMost(t, "time on the clock", w.now().Sub(began), 10*time.Second)
	web.wantNoEvent(notice.RateLimited)

	web.tamper(func(b *hetznersim.Balancer) { b.Algorithm = hetznersim.RoundRobin })
	w.wait(3 * resync)
	equal(t, "algorithm once the budget is back", web.balancer().Algorithm, hetznersim.LeastConnections)
}

// The refill between two resyncs would restore the reserve, if nobody else spent it.
func TestSteadyDrainSlowsTheResyncsAndShowsInTheGauge(t *testing.T) {
	w := start(t)
	w.create("web")
	w.awaitHealthRead()
	w.holdBudgetAt(100, resync)
	resyncs := w.requests(func() {
		for range 60 {
			w.holdBudgetAt(100, time.Minute)
			atMost(t, "budget gauge", w.metric("robotlb_hetzner_budget_remaining"), 110)
		}
	})
	equal(t, "resyncs in an hour, which are 12 otherwise", len(resyncs), 5)
}

func TestResyncsResumeOnceAnAnswerShowsTheReserve(t *testing.T) {
	w := start(t, "ROBOTLB_RESYNC_INTERVAL=60")
	web := w.create("web")
	w.holdBudgetAt(50, 3*time.Minute)
	web.tamper(func(b *hetznersim.Balancer) { b.Algorithm = hetznersim.RoundRobin })
	w.sim.SetRemaining(hetznersim.RequestsPerHour)
	w.create("new")
	w.wait(time.Minute)
	equal(t, "algorithm", web.balancer().Algorithm, hetznersim.LeastConnections)
}

func TestReserveIsASetting(t *testing.T) {
	w := start(t, "ROBOTLB_BUDGET_RESERVE=50")
	w.sim.SetRemaining(1000)
	w.create("web")
	// At one request a second, the refill takes 1160 s to the reserve of 1800 and the margin of 360.
	w.wantNoRequests(func() { w.advance(1150 * time.Second) })
	equal(t, "reads once the budget is back", len(w.requests(func() { w.advance(30 * time.Second) })), 1)
}

func TestActionPollsWaitAtTheGateToo(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.instantly(func() { w.addNode(3) })
	lift := w.answerWith(hetznersim.CodeRateLimitExceeded, nil)
	polls := w.requests(func() { w.advance(90 * time.Second) })
	equal(t, "seconds between polls", secondsBetween(polls), []float64{5, 10, 20, 40})

	lift()
	w.settle()
	web.wantServed(public(1, 2, 3))
	web.wantNoEvent(notice.ActionStuck)
}
