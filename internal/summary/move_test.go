package summary

import (
	"testing"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/lbsync"
	"robotlb/internal/plan"
	"robotlb/internal/resolve"
)

func TestMoveWaitsForEveryPortThatMayBeOpenOnTheOldBalancer(t *testing.T) {
	http, https := balancer.Listener{Port: 80}, balancer.Listener{Port: 443}
	state := desired.State{Other: &desired.State{Spec: desired.Spec{Ports: []desired.Port{{Listener: http}, {Listener: https}}}}}
	with := func(listeners ...balancer.Listener) lbsync.Result {
		return lbsync.Result{Plan: resolve.Decision{Owned: true, Plan: plan.Plan{Balancer: &balancer.Balancer{Listeners: listeners}}}, Health: &balancer.HealthReport{}}
	}
	for name, c := range map[string]struct {
		old, next lbsync.Result
		waits     bool
	}{
		"all ports are open":                     {with(http, https), with(http, https), false},
		"a port is missing":                      {with(http, https), with(http), true},
		"it was missing before":                  {with(http), with(http), false},
		"the old balancer could not be read":     {lbsync.Result{}, with(http), true},
		"it could not be read, and all are open": {lbsync.Result{}, with(http, https), false},
	} {
		if waits := obstacleToMove(state, c.old, c.next) != nil; waits != c.waits {
			t.Errorf("%s: the move waits: %v, want %v", name, waits, c.waits)
		}
	}
}
