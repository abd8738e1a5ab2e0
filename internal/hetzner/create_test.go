package hetzner_test

import (
	"errors"
	"net/netip"
	"testing"

	"robotlb/internal/balancer"
	"robotlb/internal/hetzner"
	"robotlb/internal/plan"
	"robotlb/internal/testing/hetznersim"
)

func TestACreatePlannedBeforeTheRefusalDoesNotRepeatIt(t *testing.T) {
	f := newFixture(t, 0, hetznersim.Switches{InlinePrivateTargets: hetznersim.InlineRefused})
	network, err := f.sim.AddNetwork(hetznersim.RobotNetwork("cluster"))
	if err != nil {
		t.Fatal(err)
	}
	create := func(name string) plan.Create {
		return plan.Create{Balancer: &balancer.Balancer{
			Name: name, Type: balancer.Type{Name: "lb11"}, Location: balancer.Location{Name: "hel1"}, Algorithm: balancer.RoundRobin,
			Public: true, Network: network.ID, Targets: []balancer.Target{{IP: netip.MustParseAddr("10.1.0.5")}},
		}}
	}
	f.apply(nil, create("first"))
	sent := f.sim.Count()

	_, err = f.client.Apply(t.Context(), nil, create("second"), func() {})
	if !errors.Is(err, hetzner.ErrReplan) || f.sim.Count() != sent {
		t.Errorf("got %v after %d more requests, want a new plan and no request", err, f.sim.Count()-sent)
	}
}
