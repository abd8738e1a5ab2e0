package lbsync_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/lbsync"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func TestThrottledMoveReachesItsSecondBalancer(t *testing.T) {
	f := newFixture(t, instantActions)
	web := service("web")
	f.settle(web)
	f.settle(service("founder", fixtures.Ports(443), fixtures.NodePorts(30443), fixtures.Annotations("shared-balancer", "edge")))
	f.sim.SetRemaining(1200)
	for i := 0; ; i++ {
		fixtures.Annotations("lb-algorithm", []string{"round-robin", "least-connections"}[i%2])(web)
		if f.sync(web).Throttling != nil {
			break
		} else if i > 200 {
			t.Fatal("the Service is never throttled")
		}
	}

	// Each attempt on the first balancer would spend a turn on this step.
	f.nodes = []int{1, 2, 3}
	own := f.balancer("web").ID
	f.sim.Inject(hetznersim.Fault{Code: hetznersim.CodeInvalidInput, Match: func(r hetznersim.Request) bool { return hetznersim.Writes(r) && r.BalancerID == own }})
	fixtures.Annotations("shared-balancer", "edge", "allow-address-change", "true")(web)
	for range 30 {
		result := f.sync(web)
		if result.Other != nil && result.Other.Phase == lbsync.Synced {
			return
		}
		f.clock.Step(result.RequeueAfter)
	}
	t.Errorf("the second balancer got no turn: %v", tail(f.sim.Requests()))
}

func TestARefusedMoveDoesNotDelayTheHealthReadsOfTheFirstBalancer(t *testing.T) {
	f, edge := newFixture(t, instantActions), fixtures.Annotations("shared-balancer", "edge")
	f.members = []*corev1.Service{service("founder", edge, fixtures.Ports(443), fixtures.NodePorts(30443)), service("web", edge)}
	f.settle(f.members[0])
	f.settle(f.members[1])

	f.nodes = []int{1, 2, 3}
	f.members[1] = service("web", fixtures.Annotations("allow-address-change", "true"))
	f.members[1].Spec.LoadBalancerSourceRanges = []string{"192.0.2.0/24"}
	if result := f.attempt(f.members[1], lbsync.Changed); result.Other == nil || result.Other.Phase != lbsync.Failed {
		t.Fatalf("the move is not refused: %+v", result)
	}
	if wait, due := f.syncer.UntilHealthRead(f.request(f.members[1], lbsync.Changed).State); !due || wait > time.Minute {
		t.Errorf("the health of the new target is read in %v: %t", wait, due)
	}
}
