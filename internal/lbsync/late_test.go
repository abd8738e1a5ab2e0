package lbsync

import (
	"net/netip"
	"testing"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/plan"
)

func TestLateRemovalOfAServerThreatensItByEitherAddress(t *testing.T) {
	robot := balancer.Target{IP: netip.MustParseAddr("203.0.113.1")}
	var late lateWrites
	late.noteUnanswered(&sentStep{AppliedStep: AppliedStep{Step: plan.RemoveTarget{Target: balancer.Target{Server: 1}}}}, time.Time{})
	for stays, want := range map[balancer.Target]bool{
		{Server: 1}:                              true,
		{Server: 1, UsePrivateIP: true}:          true,
		{Server: 2, UsePrivateIP: true}:          false,
		{IP: netip.MustParseAddr("203.0.113.2")}: false,
	} {
		b := &balancer.Balancer{Targets: []balancer.Target{robot, stays}}
		if got := late.couldEmpty(plan.RemoveTarget{Target: robot}, b); got != want {
			t.Errorf("with only %s left, couldEmpty = %t, want %t", stays, got, want)
		}
	}
}

func TestLateDetachHoldsOnlyAnAttachToTheSameNetwork(t *testing.T) {
	for network, want := range map[int64]bool{1: true, 2: false} {
		attach := plan.Attach{Network: balancer.Network{ID: network}}
		if got := conflicts(attach, plan.Detach{Network: 1}, &balancer.Balancer{}); got != want {
			t.Errorf("attaching to network %d: conflicts = %t, want %t", network, got, want)
		}
	}
}
