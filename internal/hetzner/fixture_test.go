package hetzner_test

import (
	"context"
	"fmt"
	"net/netip"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"robotlb/internal/balancer"
	"robotlb/internal/hetzner"
	"robotlb/internal/plan"
	"robotlb/internal/testing/hetznersim"
)

type fixture struct {
	t      *testing.T
	clock  *clocktesting.FakeClock
	sim    *hetznersim.Sim
	client *hetzner.Client
}

func newFixture(t *testing.T, balancers int, switches hetznersim.Switches, adjust ...func(*hetzner.Config)) fixture {
	clock := clocktesting.NewFakeClock(time.Unix(1e9, 0))
	sim := hetznersim.New(hetznersim.Options{Clock: clock, Switches: switches, Quota: 1000, OwnAllIPs: true})
	for i := range balancers {
		if _, err := sim.AddBalancer(hetznersim.Balancer{Name: fmt.Sprintf("lb-%d", i)}); err != nil {
			t.Fatal(err)
		}
	}
	config := hetzner.Config{Endpoint: hetznersim.Endpoint, Token: func() string { return hetznersim.DefaultToken }, Clock: clock, Transport: sim}
	for _, change := range adjust {
		change(&config)
	}
	return fixture{t, clock, sim, hetzner.New(config)}
}

func (f fixture) tryRead() ([]*balancer.Balancer, error) {
	return f.readWith(f.t.Context(), f.client.NextSeq())
}

func (f fixture) readWith(ctx context.Context, after hetzner.Seq) ([]*balancer.Balancer, error) {
	snapshot, err := f.client.Read(ctx, plan.Balancers, hetzner.Freshness{Lists: plan.Balancers, After: after})
	return snapshot.Balancers, err
}

func (f fixture) read() []*balancer.Balancer {
	f.t.Helper()
	balancers, err := f.tryRead()
	if err != nil {
		f.t.Fatal(err)
	}
	return balancers
}

func (f fixture) apply(b *balancer.Balancer, step plan.Step) *hetzner.Action {
	f.t.Helper()
	action, err := f.client.Apply(f.t.Context(), b, step, func() {})
	if err != nil {
		f.t.Fatal(err)
	}
	return action
}

// pollAll moves the clock from poll to poll until no action is polled any more.
func (f fixture) pollAll() {
	for next, running := f.client.NextPoll(); running; next, running = f.client.NextPoll() {
		f.clock.SetTime(next)
		f.client.Poll(f.t.Context())
	}
}

func addTarget(ip string) plan.AddTarget {
	return plan.AddTarget{Target: balancer.Target{IP: netip.MustParseAddr(ip)}, Node: "node"}
}
