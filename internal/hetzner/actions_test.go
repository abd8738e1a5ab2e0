package hetzner_test

import (
	"errors"
	"testing"
	"time"

	"robotlb/internal/hetzner"
	"robotlb/internal/plan"
	"robotlb/internal/testing/hetznersim"
)

var slowActions = hetznersim.Switches{ActionDuration: time.Second}

func TestRunningActionsShareTheirPolls(t *testing.T) {
	f := newFixture(t, 60, slowActions)
	woken, step := 0, addTarget("203.0.113.7")
	for _, b := range f.read() {
		if _, err := f.client.Apply(t.Context(), b, step, func() { woken++ }); err != nil {
			t.Fatal(err)
		}
	}
	f.pollAll()
	if polls := f.sim.Count(hetznersim.Ops(hetznersim.OpListActions)); polls != 3 || woken != 60 {
		t.Errorf("60 actions took %d polls and woke %d, want 3 and 60", polls, woken)
	}
	known, _ := f.client.Balancers()
	for _, b := range known {
		if !b.HasTarget(step.Target) {
			t.Errorf("the inventory misses the target on %s", b)
		}
	}
}

func TestAnActionThatGoesWrongEndsWithItsKind(t *testing.T) {
	tests := map[string]struct {
		fault hetznersim.Fault
		want  hetzner.Kind
	}{
		"it fails":       {hetznersim.Fault{Kind: hetznersim.FailAction}, hetzner.Failed},
		"it never ends":  {hetznersim.Fault{Kind: hetznersim.StickAction}, hetzner.Stuck},
		"its polls fail": {hetznersim.Fault{Match: hetznersim.Ops(hetznersim.OpListActions)}, hetzner.Lost},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1, slowActions)
			b, start := f.read()[0], f.clock.Now()
			f.sim.Inject(test.fault)
			action := f.apply(b, addTarget("203.0.113.7"))
			f.pollAll()
			if finished, failure := action.Outcome(); !finished || failure == nil || failure.Kind != test.want || !failure.CastsDoubt() {
				t.Errorf("the outcome is %v, %+v", finished, failure)
			}
			if polls, took := f.sim.Count(hetznersim.Ops(hetznersim.OpListActions)), f.clock.Since(start); polls > 12 || took > hetzner.ActionDeadline {
				t.Errorf("it took %d polls and %v", polls, took)
			}
			if known, _ := f.client.Balancers(); len(known[0].Targets) != 0 {
				t.Error("the inventory shows the target")
			}
		})
	}
}

func TestRefusedTargetsTakeTurnsAtOneProbeAnInterval(t *testing.T) {
	f := newFixture(t, 1, hetznersim.Switches{})
	b := f.read()[0]
	var routes []plan.Route
	for _, step := range []plan.AddTarget{addTarget("203.0.113.7"), addTarget("203.0.113.8")} {
		f.sim.RefuseTarget(step.Target.IP, hetznersim.CodeIPNotOwned)
		_, err := f.client.Apply(t.Context(), b, step, func() {})
		if failure, ok := errors.AsType[*hetzner.Error](err); !ok || failure.Kind != hetzner.TargetRefused {
			t.Fatalf("got %v", err)
		}
		routes = append(routes, plan.RouteTo(step.Target, 0))
	}
	probes := map[plan.Route]int{}
	for range 10 {
		f.clock.Step(hetzner.ProbeInterval)
		// The first Service always asks first, and must not starve the second.
		for _, wanted := range routes {
			if route, granted := f.client.TakeProbe([]plan.Route{wanted}); granted {
				probes[route]++
			}
		}
	}
	if probes[routes[0]] != 5 || probes[routes[1]] != 5 {
		t.Errorf("ten intervals gave the probes %v", probes)
	}
}
