package summary

import (
	"slices"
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

func TestFailedChecksOfBothBalancersAreStored(t *testing.T) {
	own, other := balancer.FailedCheck{ID: "a", Port: 30001}, balancer.FailedCheck{ID: "b", Port: 30002}
	with := func(failures ...balancer.FailedCheck) lbsync.Result {
		return lbsync.Result{Phase: lbsync.InProgress, Planned: true, Plan: resolve.Decision{Plan: plan.Plan{FailedChecks: failures}}}
	}
	result := with(own)
	result.Other = new(with(own, other))
	if got := Summarize(desired.State{Other: &desired.State{}}, result).FailedChecks; !slices.Equal(got, []balancer.FailedCheck{own, other}) {
		t.Errorf("the status gets %v, want each failure once", got)
	}
}
