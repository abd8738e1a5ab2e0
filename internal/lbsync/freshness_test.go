package lbsync_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/desired"
	"robotlb/internal/lbsync"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func TestSyncThatChangesNothingIsFreeUntilTheResync(t *testing.T) {
	f, web := newFixture(t, instantActions), service("web")
	f.settle(web)
	f.must(f.sim.EditBalancer(f.balancer("web").ID, func(b *hetznersim.Balancer) { b.Targets = b.Targets[:1] }))
	f.clock.Step(resync - time.Second)
	f.wantRequests(0, func() { f.serve(web) })

	f.clock.Step(time.Second)
	f.wantPhase(f.attempt(web, lbsync.Resync), lbsync.Synced)
	f.wantTargets("web", 1, 2)
}

func TestStepIsPlannedOnAReadFromItsAttempt(t *testing.T) {
	f, web := newFixture(t, instantActions), service("web")
	f.serve(web)
	f.must(f.sim.EditBalancer(f.balancer("web").ID, func(b *hetznersim.Balancer) { b.Targets = append(b.Targets, hetznersim.IPTarget(nodeIP(3))) }))
	f.nodes = []int{1, 2, 3}
	f.wantRequests(0, func() { f.serve(web) }, hetznersim.Writes)
}

func TestAttemptOfManyStepsReadsOnce(t *testing.T) {
	f, web := newFixture(t, slowActions), service("web")
	f.serve(web)
	f.nodes = []int{1, 2, 3, 4, 5}
	f.wantRequests(1, func() { f.serve(web) }, onList)
	f.wantTargets("web", 1, 2, 3, 4, 5)
}

func TestBalancersThatOneNodeChangeConcernsShareARead(t *testing.T) {
	f, names := newFixture(t, instantActions), []string{"a", "b", "c"}
	for _, name := range names {
		f.serve(service(name))
	}
	f.nodes = []int{1, 2, 3}
	changed := f.syncer.Hetzner.NextSeq()
	f.wantRequests(1, func() {
		for _, name := range names {
			request := f.request(service(name), lbsync.Changed)
			request.NodeChange = changed
			f.syncer.Sync(t.Context(), request)
			f.wantTargets(name, 1, 2, 3)
		}
	}, onList)
}

func TestReleaseFindsABalancerThatTheCacheDoesNotShow(t *testing.T) {
	f := newFixture(t, instantActions)
	f.serve(service("other"))
	_, err := f.sim.AddBalancer(hetznersim.Balancer{Name: "web.shop", Labels: map[string]string{"robotlb/service-uid": "uid-web"}})
	f.must(err)
	f.serve(service("web", deleted))
	if _, left := f.sim.BalancerNamed("web.shop"); left {
		t.Error("the balancer is an orphan")
	}
}

func TestNewOwnerOfAKeyStartsFromAFreshRead(t *testing.T) {
	f := newFixture(t, instantActions)
	f.serve(service("web"))
	// Without a port there is nothing to write, so only the change of owner can cause a read.
	f.must(f.sim.DeleteBalancer(f.balancer("web").ID))
	f.serve(service("other"))
	f.wantRequests(1, func() { f.serve(service("web", fixtures.UID("second"), fixtures.Ports())) }, onList)
}

func TestMissingAddressIsPolledForEvenBelowTheReserve(t *testing.T) {
	f, web, other := newFixture(t, slowActions), service("web"), service("other")
	f.serve(other)
	f.sync(web)
	f.must(f.sim.EditBalancer(f.balancer("web").ID, func(b *hetznersim.Balancer) { b.AddressPending = true }))
	f.sim.SetRemaining(100)
	f.pollActions()
	if wait := f.serve(web).RequeueAfter; wait != 2*time.Second {
		t.Errorf("the next sync is in %v", wait)
	}
	if wait := f.syncer.ResyncDelay(f.request(web, lbsync.Resync).State); wait != 0 {
		t.Errorf("the poll waits %v for the budget", wait)
	}
	if wait := f.syncer.ResyncDelay(f.request(other, lbsync.Resync).State); wait != resync {
		t.Errorf("an ordinary resync waits %v for the budget", wait)
	}
}

func TestFirstListOfAProcessIsNotBelievedToLackABalancer(t *testing.T) {
	for want, web := range []*corev1.Service{service("web", deleted), service("web")} {
		f := newFixture(t, instantActions)
		f.serve(service("web"))
		f.must(f.sim.EditBalancer(f.balancer("web").ID, func(b *hetznersim.Balancer) { b.Name = "renamed" }))
		f.restart()
		f.sim.Inject(hetznersim.Fault{Kind: hetznersim.OmitBalancers, Match: onList, Times: 1})
		f.serve(web)
		if got := len(f.sim.Balancers()); got != want {
			t.Errorf("the project has %d balancers, want %d", got, want)
		}
	}
}

// Success would empty the status, which is the only proof that a balancer of the Rust robotlb's is the Service's.
func TestServiceWithoutPortsFindsABalancerThatTheFirstListOmits(t *testing.T) {
	f := newFixture(t, instantActions)
	f.serve(service("web"))
	f.restart()
	f.sim.Inject(hetznersim.Fault{Kind: hetznersim.OmitBalancers, Match: onList, Times: 1})
	f.serve(service("web", fixtures.Ports()))
	if open := f.balancer("web").Services; len(open) > 0 {
		t.Errorf("the balancer still has the listeners %v", open)
	}
}

func TestNoServiceFoundsAGroupWhoseNewBalancerOneListOmits(t *testing.T) {
	f, edge := newFixture(t, slowActions), fixtures.Annotations("shared-balancer", "edge")
	f.settle(service("web"))
	f.members = []*corev1.Service{service("founder", edge, fixtures.Ports(443), fixtures.NodePorts(30443))}
	f.sync(f.members[0])
	f.pollActions()

	f.members = append(f.members, service("web", edge))
	f.sim.Inject(hetznersim.Fault{Kind: hetznersim.OmitBalancers, Match: hetznersim.Ops(hetznersim.OpListBalancers), Times: 1})
	f.wantRequests(0, func() { f.attempt(f.members[1], lbsync.Changed) }, hetznersim.Writes)
}

func TestABalancerThatNoListHasShownYetIsNotCreatedAgain(t *testing.T) {
	f, web := newFixture(t, slowActions), service("web")
	f.wantPhase(f.sync(web), lbsync.InProgress)
	f.pollActions()
	f.syncer.Forget(desired.KeyOf(web))

	f.sim.Inject(hetznersim.Fault{Kind: hetznersim.OmitBalancers, Match: hetznersim.Ops(hetznersim.OpListBalancers), Times: 1})
	if f.serve(service("web", fixtures.Annotations("balancer", "front-door"))); len(f.sim.Balancers()) != 1 {
		t.Errorf("the Service has %d balancers", len(f.sim.Balancers()))
	}
}
