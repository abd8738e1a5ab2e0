package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// addressKind says which of a node's addresses to use as its target.
type addressKind int

const (
	internalAddress addressKind = iota
	externalAddress
	// externalDuringMove is like externalAddress, but applies while the balancer moves to another
	// network or private IP. No private target may stay then.
	externalDuringMove
	// externalUntilReachable is like internalAddress, but a node that cannot have that target gets its external one.
	externalUntilReachable
)

func (p *planner) wantedAddressKind() addressKind {
	if p.network != nil {
		return internalAddress
	}
	return externalAddress
}

func (kind addressKind) inNetwork() bool {
	return kind == internalAddress || kind == externalUntilReachable
}

// nodeTarget is a node and the target by which the balancer is to reach it.
type nodeTarget struct {
	node   *balancer.Node
	target balancer.Target
	// old are the node's other targets that the balancer has now.
	old []balancer.Target
	// present says that the node gets traffic now, by any target.
	present bool
}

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

// chooseTargets picks one target for each node, within the given number of slots.
func (p *planner) chooseTargets(kind addressKind, room int) []nodeTarget {
	present := p.presentTargets()
	choices := make([]nodeTarget, 0, len(p.spec.Nodes))
	taken := make(map[balancer.Target]int, len(p.spec.Nodes))
	var problems []targetProblem
	p.attempt.Filling = p.attempt.Filling || len(p.simulated.Targets) == 0 || len(p.simulated.Listeners) == 0
	for i := range p.spec.Nodes {
		c, problem := p.chooseIfAvailable(&p.spec.Nodes[i], kind, present)
		if problem != nil {
			problems = append(problems, *problem)
		}
		if c.node == nil {
			continue
		}
		// Behind NAT, a node on standby must not take the address that a serving one shares.
		if at, shared := taken[c.target]; !shared {
			taken[c.target], choices = len(choices), append(choices, c)
		} else if choices[at].node.Standby {
			choices[at] = c
		}
	}
	problemCount, serving := len(problems), countServing(choices)
	if serving >= room {
		// There is no point in retrying a node for which the balancer has no free slot anyway.
		problems = slices.DeleteFunc(problems, func(problem targetProblem) bool { return !problem.served })
	}
	p.reportTargetProblems(problems)
	if serving > room || len(problems) < problemCount {
		p.warnTooManyTargets(room)
		p.plan.FollowsAvailability = true
	}
	if serving == 0 {
		p.warnNoneReady()
	}
	if len(choices) > room {
		choices = p.rank(choices)[:room]
	}
	return choices
}

func countServing(choices []nodeTarget) int {
	count := 0
	for _, c := range choices {
		if !c.node.Standby {
			count++
		}
	}
	return count
}

func (p *planner) presentTargets() map[balancer.Target]bool {
	present := make(map[balancer.Target]bool, len(p.simulated.Targets))
	for _, target := range p.simulated.Targets {
		present[target] = true
	}
	return present
}

func (p *planner) warnTooManyTargets(room int) {
	fix := "Set robotlb/balancer-type to a larger type or to auto, or narrow robotlb/node-selector."
	if p.wantedType.Largest() {
		fix = "No type holds more; to choose which nodes serve, narrow robotlb/node-selector."
	}
	p.warn(notice.TooManyTargets, "More nodes qualify than the %d that type %s has room for, so the rest get no traffic. %s", room, p.wantedType.Name, fix)
}

func (p *planner) chooseTarget(node *balancer.Node, kind addressKind, present map[balancer.Target]bool) (nodeTarget, *targetProblem) {
	var has []balancer.Target
	for _, targets := range [][]balancer.Target{node.Internal, node.External} {
		for _, target := range targets {
			if present[target] && !slices.Contains(has, target) {
				has = append(has, target)
			}
		}
	}
	with := func(target balancer.Target) nodeTarget {
		old := slices.DeleteFunc(slices.Clone(has), func(t balancer.Target) bool { return t == target })
		return nodeTarget{node: node, target: target, old: old, present: len(has) > 0}
	}
	var first *targetProblem
	for _, target := range node.Candidates(kind.inNetwork()) {
		problem := p.checkTarget(target, node.Name, kind, present)
		if problem == nil {
			return with(target), nil
		}
		first = cmp.Or(first, problem)
	}
	if target, found := p.substitute(node, has, kind, present); found && first != nil {
		first.served = true
		return with(target), first
	}
	return nodeTarget{}, first
}

// substitute returns a target for a node that cannot have the one it should. It keeps an old one
// unless that has to go: a private one during a move, or a public one on a private-only balancer.
func (p *planner) substitute(node *balancer.Node, has []balancer.Target, kind addressKind, present map[balancer.Target]bool) (balancer.Target, bool) {
	for _, target := range has {
		if target.Private() && kind != externalDuringMove || !target.Private() && p.public {
			return target, true
		}
	}
	for _, target := range node.External {
		if kind == externalUntilReachable && p.checkTarget(target, node.Name, externalAddress, present) == nil {
			return target, true
		}
	}
	return balancer.Target{}, false
}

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

// rank puts nodes on standby last. Before them come ready nodes first and, among those, the ones that serve already.
// Ties go by a hash of Service and node: the order does not shift as nodes come
// and go, and different Services spread over different nodes.
func (p *planner) rank(choices []nodeTarget) []nodeTarget {
	type ranked struct {
		nodeTarget
		class int
		tie   uint64
	}
	all := make([]ranked, len(choices))
	for i, c := range choices {
		// The hash must mix well: with FNV, names that differ in their last character give the same order.
		sum := sha256.Sum256([]byte(c.node.Name + "/" + p.spec.Owner.Namespace + "/" + p.spec.Owner.Name))
		all[i] = ranked{nodeTarget: c, tie: binary.BigEndian.Uint64(sum[:])}
		if c.node.Standby {
			all[i].class += 4
		}
		if c.node.NotReady {
			all[i].class += 2
		}
		if !c.present {
			all[i].class++
		}
	}
	slices.SortFunc(all, func(a, b ranked) int { return cmp.Or(cmp.Compare(a.class, b.class), cmp.Compare(a.tie, b.tie)) })
	for i, r := range all {
		choices[i] = r.nodeTarget
	}
	return choices
}
