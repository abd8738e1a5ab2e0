package lbsync_test

import (
	"testing"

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
