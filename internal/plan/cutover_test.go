package plan_test

import (
	"testing"

	"robotlb/internal/balancer"
	"robotlb/internal/plan"
)

// Within one cluster the target is healthy for the previous owner's nodePort, which says nothing of the Service's Pods.
func TestAHandOverOnTheSameNodeWaitsForAReadyPod(t *testing.T) {
	target, size := balancer.Target{IP: addr("192.0.2.1")}, balancer.Type{Name: "lb11", MaxListeners: 5, MaxTargets: 25}
	listener := func(nodePort, checkPort int) balancer.Listener {
		return balancer.Listener{Port: 80, NodePort: nodePort, Protocol: balancer.TCP, Check: balancer.HealthCheck{Protocol: balancer.TCP, Port: checkPort}}
	}
	b := &balancer.Balancer{
		Type: size, Public: true, Listeners: []balancer.Listener{listener(30000, 30000)}, Targets: []balancer.Target{target},
		Health: []balancer.TargetHealth{{Target: target, Port: 80, Health: balancer.Healthy}},
	}
	for endpoints, moves := range map[balancer.Endpoints]bool{balancer.ReadyEndpoints: true, balancer.TerminatingEndpoints: false} {
		nodes := []balancer.Node{{Name: "node", Availability: balancer.Availability{Endpoints: endpoints}, External: []balancer.Target{target}}}
		p := plan.To(plan.Goal{Balancer: b, End: plan.Serve, Setup: plan.Setup{
			Type: size, Public: true, HandedOver: true, Listeners: []plan.Listener{{Listener: listener(31000, 32000), Mine: true}},
			Targets: plan.Targets{Nodes: nodes, Known: balancer.NodesByTarget(nodes)},
		}}, plan.Snapshot{}, plan.Attempt{})
		if (len(p.Steps) > 0) != moves || defers(p, balancer.PartListener, 80) == moves || (len(p.Warnings) == 0) != moves {
			t.Errorf("with endpoints %d: steps %q, warnings %v", endpoints, keys(p.Steps), p.Warnings)
		}
	}
}
