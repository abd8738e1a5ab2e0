package plan

import (
	"fmt"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

func (p *planner) checkTarget(target balancer.Target, node string, kind addressKind, present map[balancer.Target]bool) *targetProblem {
	why := p.incompatibility(target, kind)
	if why == "" && present[target] {
		return nil
	}
	route := RouteTo(target, p.simulated.Network)
	if why == "" {
		why = p.outsideNetwork(target)
	}
	if why == "" && present[otherAddress(target)] {
		why = p.serverIncompatibility(target)
	}
	if why != "" {
		return &targetProblem{node: node, why: why, route: route}
	}
	if why, refused := p.snapshot.Refusals[route]; refused && route != p.attempt.Probe {
		return &targetProblem{node: node, why: why, route: route, refused: true}
	}
	if !p.canReach(target) || !p.manages(target) || p.avoids(AddTarget{target, node}) {
		return &targetProblem{node: node, route: route}
	}
	return nil
}

// canReach reports whether the balancer has the network or the public interface that the target
// needs. It is false only if the step that provides it was avoided.
func (p *planner) canReach(target balancer.Target) bool {
	if target.Private() {
		return p.simulated.Network != 0
	}
	return p.simulated.Public
}

// incompatibility says why a target cannot work on the desired balancer, or returns "".
func (p *planner) incompatibility(target balancer.Target, kind addressKind) string {
	switch {
	case target.Private() && p.network != nil && p.spec.PublicTargets:
		return "the ExternalIP is a private address; give the node a public one, or set robotlb/lb-private-targets to true"
	case target.Private() && !kind.inNetwork():
		return "the ExternalIP is a private address; name its network in robotlb/lb-network"
	case !target.Private() && !p.public:
		return "a private-only balancer cannot reach a public address; give the kubelet the node's vSwitch address as --node-ip"
	}
	return ""
}

// outsideNetwork says why the network cannot take the target, or returns "". Checking this here
// saves a request that Hetzner is sure to refuse.
func (p *planner) outsideNetwork(target balancer.Target) string {
	if !target.IP.IsValid() || !target.Private() {
		return ""
	}
	why := outsideVSwitch(*p.network, target)
	if why != "" {
		p.needsFresh(Networks)
	}
	return why
}

// outsideVSwitch says why a network cannot take a private IP target, or returns "".
func outsideVSwitch(network balancer.Network, target balancer.Target) string {
	switch ranges := network.VSwitchRanges(); {
	case len(ranges) == 0:
		return fmt.Sprintf("network %q has no vSwitch subnet; add a subnet of type vswitch that holds the Robot nodes' addresses, "+
			"and attach cloud nodes to the network", network.Name)
	case !balancer.Within(ranges, target.IP):
		return fmt.Sprintf("outside the vSwitch subnet %v of network %q; give a Robot node an address in it, "+
			"attach a cloud node of this project to the network, or leave the node out with robotlb/node-selector", ranges, network.Name)
	}
	return ""
}

// otherAddress returns the target for the same server by its other address, public or private. A
// balancer cannot have both at once.
func otherAddress(target balancer.Target) balancer.Target {
	return balancer.Target{Server: target.Server, UsePrivateIP: !target.UsePrivateIP}
}

// serverIncompatibility says why a cloud server cannot be reached by this target, or returns "".
// Listing the servers costs a request, so it is called only before a working target is removed to
// be replaced by this one.
func (p *planner) serverIncompatibility(target balancer.Target) string {
	if target.Server == 0 {
		return ""
	}
	p.needsFresh(Servers)
	i := slices.IndexFunc(p.snapshot.Servers, func(server balancer.Server) bool { return server.ID == target.Server })
	switch {
	case i < 0:
		return "the project has no such server; move it to the token's project, or leave the node out with robotlb/node-selector"
	case target.UsePrivateIP && len(p.snapshot.Servers[i].PrivateIPs[p.network.ID]) == 0:
		return fmt.Sprintf("the server is not in network %q; attach it", p.network.Name)
	case !target.UsePrivateIP && !p.snapshot.Servers[i].IPv4.IsValid():
		return "the server has no public IPv4 address; give it one, or use a network"
	}
	return ""
}

// reportTargetProblems emits one warning for each distinct cause.
func (p *planner) reportTargetProblems(problems []targetProblem) {
	var causes []string
	nodes := map[string][]string{}
	for _, problem := range problems {
		if problem.why == "" {
			continue
		}
		if problem.refused {
			p.plan.Refused = append(p.plan.Refused, problem.route)
		}
		if nodes[problem.why] == nil {
			causes = append(causes, problem.why)
		}
		nodes[problem.why] = append(nodes[problem.why], fmt.Sprintf("%s (%s)", problem.node, problem.route.Target))
	}
	for _, why := range causes {
		p.plan.Unreachable = true
		p.warn(notice.TargetRefused, "Not added as a target: %s. The cause: %s.", notice.List(nodes[why]), why)
	}
}
