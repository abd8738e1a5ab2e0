package plan

import (
	"fmt"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// targetProblem is the reason why a node cannot get its desired target.
type targetProblem struct {
	node string
	// why is empty when the cause is a failed step, which is reported separately.
	why   string
	route Route
	// refused says that Hetzner refused the route, which may be retried later.
	refused bool
	// served says that the node has another target in the meantime.
	served bool
}

// canReach reports whether the balancer has the network or the public interface that the target
// needs. It is false only if the step that provides it was avoided.
func canReach(d *draft, target balancer.Target) bool {
	if target.Private() {
		return d.simulated.Network != 0
	}
	return d.simulated.Public
}

// incompatibility says why a target cannot work on the desired balancer, or returns "".
func incompatibility(d *draft, target balancer.Target, kind addressKind) string {
	switch {
	case target.Private() && d.goal.Attachment != nil && d.goal.Targets.Public:
		return "the ExternalIP is a private address; give the node a public one, or set robotlb/lb-private-targets to true"
	case target.Private() && !kind.inNetwork():
		return "the ExternalIP is a private address; name its network in robotlb/lb-network"
	case !target.Private() && !d.goal.Public:
		return "a private-only balancer cannot reach a public address; give the kubelet the node's vSwitch address as --node-ip"
	}
	return ""
}

// outsideNetwork says why the network cannot take the target, or returns "". Checking this here
// saves a request that Hetzner is sure to refuse.
func outsideNetwork(d *draft, target balancer.Target) string {
	if !target.IP.IsValid() || !target.Private() {
		return ""
	}
	why := outsideVSwitch(d.goal.Attachment.Network, target)
	if why != "" {
		d.NeedsFresh(Networks)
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
func serverIncompatibility(d *draft, target balancer.Target) string {
	if target.Server == 0 {
		return ""
	}
	d.NeedsFresh(Servers)
	i := slices.IndexFunc(d.snapshot.Servers, func(server balancer.Server) bool { return server.ID == target.Server })
	switch {
	case i < 0:
		return "the project has no such server; move it to the token's project, or leave the node out with robotlb/node-selector"
	case target.UsePrivateIP && len(d.snapshot.Servers[i].PrivateIPs[d.goal.Attachment.Network.ID]) == 0:
		return fmt.Sprintf("the server is not in network %q; attach it", d.goal.Attachment.Network.Name)
	case !target.UsePrivateIP && !d.snapshot.Servers[i].IPv4.IsValid():
		return "the server has no public IPv4 address; give it one, or use a network"
	}
	return ""
}

// reportTargetProblems emits one warning for each distinct cause.
func reportTargetProblems(d *draft, problems []targetProblem) {
	var causes []string
	nodes := map[string][]string{}
	for _, problem := range problems {
		if problem.why == "" {
			continue
		}
		if problem.refused {
			d.plan.Refused = append(d.plan.Refused, problem.route)
		}
		if nodes[problem.why] == nil {
			causes = append(causes, problem.why)
		}
		nodes[problem.why] = append(nodes[problem.why], fmt.Sprintf("%s (%s)", problem.node, problem.route.Target))
	}
	for _, why := range causes {
		d.plan.Unreachable = true
		d.plan.Warn(notice.TargetRefused, "Not added as a target: %s. The cause: %s.", notice.List(nodes[why]), why)
	}
}
