package lbsync

import (
	"net/netip"
	"testing"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/plan"
)

func serving(step plan.Step, b *balancer.Balancer) *write {
	w := newWrite(step, b, balancer.Key{}, ownerKey{})
	w.serving = true
	return w
}

func waits(w *write, late *lateWrites) bool { return w.waits(w, late) }

func TestLateRemovalOfAServerThreatensItByEitherAddress(t *testing.T) {
	robot := balancer.Target{IP: netip.MustParseAddr("203.0.113.1")}
	var late lateWrites
	late.noteUnanswered(serving(plan.RemoveTarget{Target: balancer.Target{Server: 1}}, nil), false, time.Time{})
	for stays, want := range map[balancer.Target]bool{
		{Server: 1}:                              true,
		{Server: 1, UsePrivateIP: true}:          true,
		{Server: 2, UsePrivateIP: true}:          false,
		{IP: netip.MustParseAddr("203.0.113.2")}: false,
	} {
		b := &balancer.Balancer{Targets: []balancer.Target{robot, stays}}
		if got := waits(serving(plan.RemoveTarget{Target: robot}, b), &late); got != want {
			t.Errorf("with only %s left, waits = %t, want %t", stays, got, want)
		}
	}
}

func TestLateDetachHoldsOnlyAnAttachToTheSameNetwork(t *testing.T) {
	var late lateWrites
	late.noteUnanswered(serving(plan.Detach{Network: 1}, nil), false, time.Time{})
	for network, want := range map[int64]bool{1: true, 2: false} {
		attach := plan.Attach{Network: balancer.Network{ID: network}}
		if got := waits(serving(attach, &balancer.Balancer{}), &late); got != want {
			t.Errorf("attaching to network %d: waits = %t, want %t", network, got, want)
		}
	}
}

// Another member would close the listener as nobody's once the labels arrive.
func TestLateLabelsHoldAListenerWhosePortTheyTakeAway(t *testing.T) {
	b := &balancer.Balancer{Public: true, Labels: balancer.Labels{"robotlb/port-80": "shop.web", "robotlb/port-25": "shop.mail"}}
	var late lateWrites
	late.noteUnanswered(serving(plan.SetLabels{To: balancer.Labels{"robotlb/port-80": "shop.web"}}, b), false, time.Time{})

	for port, want := range map[int]bool{25: true, 80: false} {
		if got := waits(serving(plan.AddListener{Listener: balancer.Listener{Port: port}}, b), &late); got != want {
			t.Errorf("opening port %d: waits = %t, want %t", port, got, want)
		}
	}
}
