package hetzner_test

import (
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"

	"robotlb/internal/hetzner"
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
			if finished, failure := action.Outcome(); !finished || failure == nil || failure.Kind != test.want || !failure.NeedsRead() {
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

func TestAFailingPollIsLoggedAndNamedInTheOutcome(t *testing.T) {
	f := newFixture(t, 1, slowActions)
	action := f.apply(f.read()[0], addTarget("203.0.113.7"))
	f.sim.Inject(hetznersim.Fault{Match: hetznersim.Ops(hetznersim.OpListActions), Code: hetznersim.CodeUnavailable})
	var logged strings.Builder
	ctx := logr.NewContext(t.Context(), funcr.New(func(_, line string) { logged.WriteString(line) }, funcr.Options{}))
	for next, running := f.client.NextPoll(); running; next, running = f.client.NextPoll() {
		f.clock.SetTime(next)
		f.client.Poll(ctx)
	}
	const cause = "(unavailable)"
	if _, failure := action.Outcome(); failure == nil || !strings.Contains(failure.Error(), cause) {
		t.Errorf("the outcome is %v, want it to name %q", failure, cause)
	}
	if !strings.Contains(logged.String(), cause) {
		t.Errorf("the log does not name %q: %s", cause, &logged)
	}
}
