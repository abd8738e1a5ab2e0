package hetzner_test

import (
	"context"
	"errors"
	"testing"

	"robotlb/internal/hetzner"
	"robotlb/internal/testing/hetznersim"
)

func TestAWriteThatIsHeldBackIsNoRequest(t *testing.T) {
	heldBack, reported := errors.New("not the leader"), 0
	f := newFixture(t, 1, hetznersim.Switches{}, func(config *hetzner.Config) {
		config.BeforeWrite = func(context.Context) error { return heldBack }
		config.OnRequest = func(string, int) { reported++ }
	})
	b := f.read()[0]
	reported = 0

	_, err := f.client.Apply(t.Context(), b, addTarget("203.0.113.1"), func() {})
	if _, mayHaveHappened := errors.AsType[*hetzner.Error](err); mayHaveHappened || !errors.Is(err, heldBack) {
		t.Errorf("got %#v, want the hook's own error", err)
	}
	if writes := f.sim.Count(hetznersim.Writes); writes > 0 || reported > 0 {
		t.Errorf("%d writes arrived, and %d requests were reported", writes, reported)
	}
}
