package plan_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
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
		if (len(p.Steps) > 0) != moves || defers(p, balancer.PartProtocol, 80) == moves || (len(p.Warnings) == 0) != moves {
			t.Errorf("with endpoints %d: steps %q, warnings %v", endpoints, keys(p.Steps), p.Warnings)
		}
	}
}

// A terminating Pod may be gone before the server is healthy by its other address.
func TestADrainingNodeDoesNotCoverAServersChangeOfAddress(t *testing.T) {
	size := balancer.Type{Name: "lb11", MaxListeners: 5, MaxTargets: 25}
	listener := balancer.Listener{Port: 80, NodePort: 30000, Protocol: balancer.TCP, Check: balancer.HealthCheck{Protocol: balancer.TCP, Port: 30000}}
	for endpoints, switches := range map[balancer.Endpoints]bool{balancer.ReadyEndpoints: true, balancer.TerminatingEndpoints: false} {
		b := &balancer.Balancer{Type: size, Public: true, Network: 1, Listeners: []balancer.Listener{listener}}
		var nodes []balancer.Node
		var project balancer.Project
		for i, has := range []balancer.Endpoints{balancer.ReadyEndpoints, endpoints, balancer.NoEndpoints} {
			public, private := balancer.Target{Server: int64(i + 1)}, balancer.Target{Server: int64(i + 1), UsePrivateIP: true}
			nodes = append(nodes, balancer.Node{Name: fmt.Sprint("node-", i+1), Availability: balancer.Availability{Endpoints: has, Standby: has == balancer.NoEndpoints}, External: []balancer.Target{public}, Internal: []balancer.Target{private}})
			project.Servers = append(project.Servers, balancer.Server{ID: public.Server, PrivateIPs: map[int64][]netip.Addr{1: {addr(fmt.Sprint("10.0.0.", i+2))}}})
			b.Targets, b.Health = append(b.Targets, public), append(b.Health, balancer.TargetHealth{Target: public, Port: 80, Health: balancer.Healthy})
		}
		p := plan.To(plan.Goal{Balancer: b, End: plan.Serve, Setup: plan.Setup{
			Type: size, Public: true, Attachment: &plan.Attachment{Network: balancer.Network{ID: 1}}, Listeners: []plan.Listener{{Listener: listener, Mine: true}},
			Targets: plan.Targets{Nodes: nodes, Known: balancer.NodesByTarget(nodes), RemovesServers: true},
		}}, plan.Snapshot{Project: project, Loaded: plan.Servers}, plan.Attempt{})
		if slices.Contains(p.Steps, plan.Step(plan.RemoveTarget{Target: balancer.Target{Server: 1}})) != switches {
			t.Errorf("with endpoints %d on the other node: steps %q, warnings %v", endpoints, keys(p.Steps), p.Warnings)
		}
	}
}

func TestAHeldHandOverNamesThePortThatThePreviousOwnerServes(t *testing.T) {
	target, size := balancer.Target{IP: addr("192.0.2.1")}, balancer.Type{Name: "lb11", MaxListeners: 5, MaxTargets: 25}
	listener := func(port, nodePort int) balancer.Listener {
		return balancer.Listener{Port: port, NodePort: nodePort, Protocol: balancer.TCP, Check: balancer.HealthCheck{Protocol: balancer.TCP, Port: nodePort}}
	}
	b := &balancer.Balancer{
		Type: size, Public: true, Listeners: []balancer.Listener{listener(8443, 31001), listener(80, 30000)}, Targets: []balancer.Target{target},
		Health: []balancer.TargetHealth{{Target: target, Port: 8443, Health: balancer.Unhealthy}, {Target: target, Port: 80, Health: balancer.Healthy}},
	}
	nodes := []balancer.Node{{Name: "node", Availability: balancer.Availability{Endpoints: balancer.TerminatingEndpoints}, External: []balancer.Target{target}}}
	p := plan.To(plan.Goal{Balancer: b, End: plan.Serve, Setup: plan.Setup{
		Type: size, Public: true, HandedOver: true,
		Listeners: []plan.Listener{{Listener: listener(8443, 31001), Mine: true}, {Listener: listener(80, 31000), Mine: true}},
		Targets:   plan.Targets{Nodes: nodes, Known: balancer.NodesByTarget(nodes)},
	}}, plan.Snapshot{}, plan.Attempt{})
	if len(p.Warnings) != 1 || !strings.Contains(p.Warnings[0].Message, "serve port 80 ") {
		t.Errorf("warnings: %v", p.Warnings)
	}
}

// During a move to another network, a node without a public address gets no traffic.
func TestADrainingNodeDoesNotCoverAMoveToAnotherNetwork(t *testing.T) {
	size := balancer.Type{Name: "lb11", MaxListeners: 5, MaxTargets: 25}
	listener := balancer.Listener{Port: 80, NodePort: 30000, Protocol: balancer.TCP, Check: balancer.HealthCheck{Protocol: balancer.TCP, Port: 30000}}
	private, otherPrivate, otherPublic := balancer.Target{IP: addr("10.1.0.1")}, balancer.Target{IP: addr("10.1.0.2")}, balancer.Target{IP: addr("203.0.113.2")}
	for endpoints, moves := range map[balancer.Endpoints]bool{balancer.ReadyEndpoints: true, balancer.TerminatingEndpoints: false} {
		b := &balancer.Balancer{Type: size, Public: true, Network: 1, Listeners: []balancer.Listener{listener}, Targets: []balancer.Target{private, otherPrivate, otherPublic}}
		for _, target := range b.Targets {
			b.Health = append(b.Health, balancer.TargetHealth{Target: target, Port: 80, Health: balancer.Healthy})
		}
		nodes := []balancer.Node{
			{Name: "node-1", Availability: balancer.Availability{Endpoints: balancer.ReadyEndpoints}, Internal: []balancer.Target{private}},
			{Name: "node-2", Availability: balancer.Availability{Endpoints: endpoints}, Internal: []balancer.Target{otherPrivate}, External: []balancer.Target{otherPublic}},
		}
		p := plan.To(plan.Goal{Balancer: b, End: plan.Serve, Setup: plan.Setup{
			Type: size, Public: true, Attachment: &plan.Attachment{Network: balancer.Network{ID: 2}}, Listeners: []plan.Listener{{Listener: listener, Mine: true}},
			Targets: plan.Targets{Nodes: nodes, Known: balancer.NodesByTarget(nodes)},
		}}, plan.Snapshot{Loaded: plan.Servers | plan.Networks}, plan.Attempt{})
		if slices.Contains(p.Steps, plan.Step(plan.RemoveTarget{Target: private})) != moves {
			t.Errorf("with endpoints %d on the other node: steps %q, warnings %v", endpoints, keys(p.Steps), p.Warnings)
		}
	}
}
