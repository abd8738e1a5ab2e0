package plan

import (
	"cmp"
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

// targetNetwork returns the network through which the balancer is to reach the nodes, or nil.
func (p *planner) targetNetwork() *balancer.Network {
	if p.spec.PublicTargets {
		return nil
	}
	return p.network
}

func (p *planner) wantedAddressKind() addressKind {
	if p.targetNetwork() != nil {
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
	p.attempt.Filling = p.attempt.Filling || len(p.simulated.Targets) == 0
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
		slices.SortFunc(choices, func(a, b nodeTarget) int { return cmp.Compare(a.node.Name, b.node.Name) })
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
	p.warn(notice.TooManyTargets, "More nodes qualify than the %d that type %s has room for, so the rest get no traffic. %s", room, p.wantedType.Name, fix+p.typeCeiling())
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
