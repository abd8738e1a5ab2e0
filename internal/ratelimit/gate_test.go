package ratelimit_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"robotlb/internal/ratelimit"
	"robotlb/internal/testing/hetznersim"
)

type fixture struct {
	t     *testing.T
	clock *clocktesting.FakeClock
	sim   *hetznersim.Sim
	gate  *ratelimit.Gate
}

func newFixture(t *testing.T, switches hetznersim.Switches) fixture {
	clock := clocktesting.NewFakeClock(time.Unix(1e9, 0))
	sim := hetznersim.New(hetznersim.Options{Clock: clock, Switches: switches})
	return fixture{t, clock, sim, ratelimit.NewGate(sim, clock)}
}

func (f fixture) get(path string) error {
	request, err := http.NewRequestWithContext(f.t.Context(), http.MethodGet, hetznersim.Endpoint+path, nil)
	if err != nil {
		f.t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+hetznersim.DefaultToken)
	response, err := f.gate.RoundTrip(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func (f fixture) mustPass() {
	f.t.Helper()
	if err := f.get("/locations"); err != nil {
		f.t.Fatalf("the request did not pass: %v", err)
	}
}

func (f fixture) mustWait(want time.Duration) ratelimit.ClosedError {
	f.t.Helper()
	err := f.get("/locations")
	closed, ok := errors.AsType[*ratelimit.ClosedError](err)
	if !ok || closed.Wait != want {
		f.t.Fatalf("got %#v, want a wait of %v", err, want)
	}
	return *closed
}

// during runs a function while the next request is in flight.
func (f fixture) during(meanwhile func()) {
	f.sim.BeforeRequest(func(hetznersim.Request) error {
		f.sim.BeforeRequest(nil)
		meanwhile()
		return nil
	})
}

func TestPauseDoublesWhile429sGoOn(t *testing.T) {
	f := newFixture(t, hetznersim.Switches{})
	for i, seconds := range []time.Duration{5, 10, 20, 40, 60, 60} {
		f.sim.SetRemaining(0)
		f.mustWait(seconds * time.Second)
		f.clock.Step(seconds*time.Second - time.Second)
		f.mustWait(time.Second)
		if sent := f.sim.Count(); sent != i+1 || !f.gate.Closed() {
			t.Fatalf("pause %d: %d requests were sent, closed is %v", i+1, sent, f.gate.Closed())
		}
		f.clock.Step(time.Second)
	}
	f.mustPass()
	f.mustPass()
	if f.gate.Closed() {
		t.Error("the gate is closed after a success")
	}
}

func TestPauseStartsOverOnlyAfterAQuietTime(t *testing.T) {
	for open, want := range map[time.Duration]time.Duration{time.Second: 10 * time.Second, 5 * time.Second: 5 * time.Second} {
		f := newFixture(t, hetznersim.Switches{})
		f.sim.SetRemaining(0)
		f.mustWait(5 * time.Second)
		f.clock.Step(5 * time.Second)
		f.mustPass()
		f.clock.Step(open)
		f.sim.SetRemaining(0)
		f.mustWait(want)
	}
}

func Test429sOfRequestsInFlightTogetherCountOnce(t *testing.T) {
	f := newFixture(t, hetznersim.Switches{})
	f.sim.SetRemaining(0)
	f.during(func() { f.mustWait(5 * time.Second) })
	f.mustWait(5 * time.Second)
	if sent := f.sim.Count(); sent != 2 {
		t.Errorf("%d requests were sent, want 2", sent)
	}
}

func TestOneRequestProbes(t *testing.T) {
	f := newFixture(t, hetznersim.Switches{})
	f.sim.SetRemaining(0)
	f.mustWait(5 * time.Second)
	f.clock.Step(5 * time.Second)

	f.sim.Inject(hetznersim.Fault{Kind: hetznersim.DropRequest, Times: 1})
	if err := f.get("/locations"); !errors.Is(err, hetznersim.ErrConnectionDropped) {
		t.Fatalf("the first probe got %v", err)
	}
	f.during(func() { f.mustWait(time.Second) })
	f.mustPass()
	f.mustPass()
}

func TestBudgetComesFromTheLastResponse(t *testing.T) {
	f := newFixture(t, hetznersim.Switches{SeparateActionBucket: true})
	if _, known := f.gate.Budget(); known || f.gate.UntilAbove(10) != 0 {
		t.Error("the gate has an opinion before any answer")
	}
	f.sim.SetRemaining(301)
	f.mustPass()
	if err := f.get("/actions?id=1"); err != nil {
		t.Fatal(err)
	}
	if budget, _ := f.gate.Budget(); budget != (ratelimit.Budget{Limit: 3600, Remaining: 300}) {
		t.Errorf("the budget is %+v", budget)
	}
	if wait := f.gate.UntilAbove(10); wait != 7*time.Minute {
		t.Errorf("the wait is %v, want the 420 s to the reserve of 360 and the margin", wait)
	}
	f.clock.Step(2 * time.Minute)
	if wait := f.gate.UntilAbove(10); wait != 5*time.Minute {
		t.Errorf("the wait is %v, though no answer has shown the reserve", wait)
	}
	f.mustPass()
	if wait := f.gate.UntilAbove(10); wait != 0 {
		t.Errorf("the wait is %v after an answer that shows the reserve", wait)
	}
	before, _ := f.gate.Budget()
	f.clock.Step(time.Hour)
	if budget, _ := f.gate.Budget(); budget != before {
		t.Errorf("with no answer, the budget went from %+v to %+v", before, budget)
	}
}
