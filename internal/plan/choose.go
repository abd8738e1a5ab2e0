package plan

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// side is which of a node's addresses the targets should be.
type side int

const (
	internalSide side = iota
	externalSide
	// bridgeSide is externalSide for the time of a move: no private target may stay.
	bridgeSide
)

func (p *planner) wantedSide() side {
	if p.network != nil {
		return internalSide
	}
	return externalSide
}

func (d side) of(node balancer.Node) []balancer.Target {
	if d == internalSide {
		return node.Internal
	}
	return node.External
}

// choice is a node and the target by which it is to be reached.
type choice struct {
	node   *balancer.Node
	target balancer.Target
	// old are the node's other targets that the balancer has now.
	old []balancer.Target
	// present says that the node gets traffic now, by any target.
	present bool
}

// obstacle is why a node cannot get the target that it should.
type obstacle struct {
	node string
	// why is empty when a failed step is the cause, which is reported by itself.
	why   string
	route Route
	// refused says that Hetzner said so, and may be asked again.
	refused bool
	// served says that the node keeps an old target meanwhile.
	served bool
}

// choose picks one target for each node, within the given number of slots.
func (p *planner) choose(d side, room int) []choice {
	present := make(map[balancer.Target]bool, len(p.now.Targets))
	for _, target := range p.now.Targets {
		present[target] = true
	}
	choices := make([]choice, 0, len(p.spec.Nodes))
	taken := make(map[balancer.Target]bool, len(p.spec.Nodes))
	var obstacles []obstacle
	for i := range p.spec.Nodes {
		c, blocked := p.chooseFor(&p.spec.Nodes[i], d, present)
		if blocked != nil {
			obstacles = append(obstacles, *blocked)
		}
		if c.node != nil && !taken[c.target] {
			taken[c.target] = true
			choices = append(choices, c)
		}
	}
	blocked := len(obstacles)
	if len(choices) >= room {
		// A node that would find no slot anyway is not worth asking Hetzner about.
		obstacles = slices.DeleteFunc(obstacles, func(o obstacle) bool { return !o.served })
	}
	p.reportObstacles(obstacles)
	if len(choices) > room || len(obstacles) < blocked {
		p.warn(notice.TooManyTargets, "More nodes qualify than the %d that type %s has room for, so the rest get no traffic. "+
			"Set robotlb/balancer-type to a larger type or to auto, or narrow robotlb/node-selector.", room, p.size.Name)
		choices = p.rank(choices)[:room]
	}
	return choices
}

func (p *planner) chooseFor(node *balancer.Node, d side, present map[balancer.Target]bool) (choice, *obstacle) {
	var has []balancer.Target
	for _, targets := range [][]balancer.Target{node.Internal, node.External} {
		for _, target := range targets {
			if present[target] && !slices.Contains(has, target) {
				has = append(has, target)
			}
		}
	}
	with := func(target balancer.Target) choice {
		old := slices.DeleteFunc(slices.Clone(has), func(t balancer.Target) bool { return t == target })
		return choice{node: node, target: target, old: old, present: len(has) > 0}
	}
	var first *obstacle
	for _, target := range d.of(*node) {
		blocked := p.obstacleTo(target, node.Name, d, present)
		if blocked == nil {
			return with(target), nil
		}
		first = cmp.Or(first, blocked)
	}
	// The node keeps its old address rather than losing its traffic, unless
	// that address is the very thing that has to go.
	for _, target := range has {
		if first != nil && (target.Private() && d != bridgeSide || !target.Private() && p.public) {
			first.served = true
			return with(target), first
		}
	}
	return choice{}, first
}

func (p *planner) obstacleTo(target balancer.Target, node string, d side, present map[balancer.Target]bool) *obstacle {
	why := p.misfit(target, d)
	if why == "" && present[target] {
		return nil
	}
	route := RouteTo(target, p.now.Network)
	if why == "" {
		why = p.outsideNetwork(target)
	}
	if why == "" && present[counterpart(target)] {
		why = p.serverMisfit(target)
	}
	if why != "" {
		return &obstacle{node: node, why: why, route: route}
	}
	if why, refused := p.snapshot.Refusals[route]; refused && route != p.attempt.Probe {
		return &obstacle{node: node, why: why, route: route, refused: true}
	}
	if !p.canReach(target) || !p.manages(target) || p.avoids(AddTarget{target, node}) {
		return &obstacle{node: node, route: route}
	}
	return nil
}

// canReach is false only after an earlier step was avoided.
func (p *planner) canReach(target balancer.Target) bool {
	if target.Private() {
		return p.now.Network != 0
	}
	return p.now.Public
}

// misfit says why a target cannot work on the wanted balancer, or returns "".
func (p *planner) misfit(target balancer.Target, d side) string {
	switch {
	case target.Private() && d != internalSide:
		return "the ExternalIP is a private address; name its network in robotlb/lb-network"
	case !target.Private() && !p.public:
		return "a private-only balancer cannot reach a public address; give the kubelet the node's vSwitch address as --node-ip"
	}
	return ""
}

// outsideNetwork saves the request that Hetzner is sure to refuse.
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
		return fmt.Sprintf("network %q has no vSwitch subnet; add a subnet of type vswitch that holds the nodes' addresses", network.Name)
	case !balancer.Within(ranges, target.IP):
		return fmt.Sprintf("outside the vSwitch subnet %v of network %q; give a Robot node an address in it, "+
			"give a cloud node the provider ID hcloud://<server ID>, or leave the node out with robotlb/node-selector", ranges, network.Name)
	}
	return ""
}

// counterpart is the same server by its other address. A balancer cannot have both.
func counterpart(target balancer.Target) balancer.Target {
	return balancer.Target{Server: target.Server, UsePrivateIP: !target.UsePrivateIP}
}

// serverMisfit looks a server up. That costs a request, so it is done only
// before a working target is removed to make way for this one.
func (p *planner) serverMisfit(target balancer.Target) string {
	if target.Server == 0 {
		return ""
	}
	p.needsFresh(Servers)
	i := slices.IndexFunc(p.snapshot.Servers, func(server balancer.Server) bool { return server.ID == target.Server })
	switch {
	case i < 0:
		return "the project has no such server; correct the node's provider ID"
	case target.UsePrivateIP && len(p.snapshot.Servers[i].PrivateIPs[p.network.ID]) == 0:
		return fmt.Sprintf("the server is not in network %q; attach it", p.network.Name)
	case !target.UsePrivateIP && !p.snapshot.Servers[i].HasPublic:
		return "the server has no public IPv4 address; give it one, or use a network"
	}
	return ""
}

// reportObstacles gives one warning for each cause.
func (p *planner) reportObstacles(obstacles []obstacle) {
	var causes []string
	nodes := map[string][]string{}
	for _, o := range obstacles {
		if o.why == "" {
			continue
		}
		if o.refused {
			p.plan.Refused = append(p.plan.Refused, o.route)
		}
		if nodes[o.why] == nil {
			causes = append(causes, o.why)
		}
		nodes[o.why] = append(nodes[o.why], fmt.Sprintf("%s (%s)", o.node, o.route.Target))
	}
	for _, why := range causes {
		p.plan.Unreachable = true
		p.warn(notice.TargetRefused, "Not added as a target: %s. The cause: %s.", notice.List(nodes[why]), why)
	}
}

// rank puts ready nodes first and, among those, the ones that serve already.
// Ties go by a hash of Service and node: the order does not shift as nodes come
// and go, and different Services spread over different nodes.
func (p *planner) rank(choices []choice) []choice {
	type ranked struct {
		choice
		class int
		tie   uint64
	}
	all := make([]ranked, len(choices))
	for i, c := range choices {
		sum := fnv.New64a()
		sum.Write([]byte(c.node.Name + "/" + p.spec.Owner.Namespace + "/" + p.spec.Owner.Name))
		all[i] = ranked{choice: c, tie: sum.Sum64()}
		if !c.node.Ready {
			all[i].class += 2
		}
		if !c.present {
			all[i].class++
		}
	}
	slices.SortFunc(all, func(a, b ranked) int { return cmp.Or(cmp.Compare(a.class, b.class), cmp.Compare(a.tie, b.tie)) })
	for i, r := range all {
		choices[i] = r.choice
	}
	return choices
}
