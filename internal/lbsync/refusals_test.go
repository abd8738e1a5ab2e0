package lbsync_test

import (
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/lbsync"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

var onAddTarget = hetznersim.Ops(hetznersim.OpAddTarget)

func (f *fixture) refuse(node int) {
	f.sim.RefuseTarget(netip.MustParseAddr(nodeIP(node)), hetznersim.CodeIPNotOwned)
}

func TestOneBalancerProbesARefusedTargetForAll(t *testing.T) {
	f, a, b := newFixture(t, slowActions), service("a"), service("b")
	f.serve(a)
	f.serve(b)
	f.nodes = []int{1, 2, 3}
	f.refuse(3)
	f.wantRequests(1, func() {
		f.serve(a)
		f.clock.Step(f.serve(b).RequeueAfter)
	}, onAddTarget)

	f.sim.AllowTarget(netip.MustParseAddr(nodeIP(3)))
	f.wantPhase(f.syncer.Sync(t.Context(), f.request(a, lbsync.Resync)), lbsync.Probing)
	f.pollActions()
	if unblocked := f.sync(a).Unblocked; !slices.Equal(unblocked, []balancer.Key{{Namespace: "shop", Name: "b"}}) {
		t.Errorf("the probe unblocked %v", unblocked)
	}
	f.attempt(b, lbsync.Resync)
	f.wantTargets("b", 1, 2, 3)
}

func TestRefusedTargetsTakeTurnsAtOneProbeAnInterval(t *testing.T) {
	f := newFixture(t, instantActions)
	resyncWith := func(name string, nodes ...int) int {
		f.nodes = nodes
		before := f.sim.Count(onAddTarget)
		f.attempt(service(name), lbsync.Resync)
		return f.sim.Count(onAddTarget) - before
	}
	resyncWith("a", 1)
	resyncWith("b", 1)
	f.refuse(7)
	f.refuse(8)
	resyncWith("a", 1, 7)
	resyncWith("b", 1, 8)
	var probesOfA, probesOfB int
	for range 10 {
		f.clock.Step(30 * time.Second)
		// The first balancer always asks first, and must not starve the second.
		probesOfA += resyncWith("a", 1, 7)
		probesOfB += resyncWith("b", 1, 8)
	}
	if probesOfA != 5 || probesOfB != 5 {
		t.Errorf("ten intervals gave %d and %d probes", probesOfA, probesOfB)
	}
}

func TestACreatePlannedBeforeTheInlineRefusalDoesNotRepeatIt(t *testing.T) {
	f := newFixture(t, hetznersim.Switches{InlinePrivateTargets: hetznersim.InlineRefused})
	_, err := f.sim.AddNetwork(hetznersim.RobotNetwork("cluster"))
	f.must(err)
	inNetwork := fixtures.Annotations("lb-network", "cluster")
	second := f.request(service("second", inNetwork), lbsync.Changed)

	// The second sync plans while the first create is on its way.
	var started sync.Once
	var other sync.WaitGroup
	f.sim.BeforeRequest(func(request hetznersim.Request) error {
		if request.Op == hetznersim.OpCreateBalancer {
			started.Do(func() {
				other.Go(func() { f.syncer.Sync(t.Context(), second) })
				time.Sleep(100 * time.Millisecond)
			})
		}
		return nil
	})
	f.wantRequests(3, func() {
		f.serve(service("first", inNetwork))
		other.Wait()
	}, hetznersim.Ops(hetznersim.OpCreateBalancer))
	if targets := f.balancer("second").Targets; len(targets) != 2 {
		t.Errorf("the second balancer has the targets %v", targets)
	}
}
