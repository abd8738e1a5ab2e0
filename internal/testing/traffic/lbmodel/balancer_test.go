package lbmodel

import (
	"context"
	"log/slog"
	"testing"

	"robotlb/internal/testing/hetznersim"
)

func TestHealthAfterAListenerChanges(t *testing.T) {
	// No check counts once the context has ended, so only the change can affect the status.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for resets, want := range map[bool]hetznersim.HealthStatus{false: hetznersim.Healthy, true: hetznersim.HealthUnknown} {
		sim, target := hetznersim.New(hetznersim.Options{OwnAllIPs: true}), hetznersim.IPTarget("198.51.100.11")
		config, err := sim.AddBalancer(hetznersim.Balancer{
			Name: "web", Targets: []hetznersim.Target{target},
			Services: []hetznersim.Service{{Protocol: hetznersim.TCP, ListenPort: 80, DestinationPort: 30080}},
		})
		if err != nil {
			t.Fatal(err)
		}
		b := &Balancer{sim: sim, name: "web", port: 80, log: slog.New(slog.DiscardHandler), behaviour: Behaviour{ServiceChangeResetsHealth: resets}}
		b.sync(ctx)
		b.record(b.targets[0], hetznersim.Health{Status: hetznersim.Healthy}, 1)
		if err := sim.EditBalancer(config.ID, func(c *hetznersim.Balancer) { c.Services[0].HealthCheck.Port++ }); err != nil {
			t.Fatal(err)
		}
		b.sync(ctx)
		if status, reported := b.Targets()[0].Status, sim.HealthOf(config.ID, target, 80); status != want || reported != want {
			t.Errorf("with the switch %t, the target is %s and the API reports %s, want %s", resets, status, reported, want)
		}
	}
}
