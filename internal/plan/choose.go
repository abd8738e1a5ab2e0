package plan

import (
	"cmp"
	"fmt"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/slicex"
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

// chooser picks one kind of target for the nodes, given those that the balancer has.
type chooser struct {
	*draft
	kind    addressKind
	present map[balancer.Target]bool
}

func newChooser(d *draft, kind addressKind) chooser { return chooser{d, kind, d.presentTargets()} }

// all picks one target for each node, within the given number of slots.
func (c chooser) all(room int) []nodeTarget {
	c.attempt.Filling = c.attempt.Filling || len(c.simulated.Targets) == 0
	choices, problems := c.forEachNode()
	problemCount, serving := len(problems), slicex.Count(choices, func(c nodeTarget) bool { return !c.node.Standby })
	if serving >= room {
		// There is no point in retrying a node for which the balancer has no free slot anyway.
		problems = slicex.Filter(problems, func(problem targetProblem) bool { return problem.served })
	}
	reportTargetProblems(c.draft, problems)
	if serving > room || len(problems) < problemCount {
		c.warnTooManyTargets(room)
		c.plan.FollowsAvailability = true
	}
	if serving == 0 {
		c.warnNoneReady()
	}
	if len(choices) > room {
		choices = rank(choices, c.goal.Targets)[:room]
		slices.SortFunc(choices, func(a, b nodeTarget) int { return cmp.Compare(a.node.Name, b.node.Name) })
	}
	return choices
}

func (c chooser) forEachNode() (choices []nodeTarget, problems []targetProblem) {
	nodes := c.goal.Targets.Nodes
	choices, taken := make([]nodeTarget, 0, len(nodes)), make(map[balancer.Target]int, len(nodes))
	for i := range nodes {
		choice, problem := c.ifAvailable(&nodes[i])
		if problem != nil {
			problems = append(problems, *problem)
		}
		if choice.node == nil {
			continue
		}
		// Behind NAT, a node on standby must not take the address that a serving one shares.
		if at, shared := taken[choice.target]; !shared {
			taken[choice.target], choices = len(choices), append(choices, choice)
		} else if choices[at].node.Standby {
			choices[at] = choice
		}
	}
	return choices, problems
}

// ifAvailable is forNode, but a node that may not be added only keeps a target that it
// has. If the balancer changes to the other kind of address, the node is left out until it is available.
func (c chooser) ifAvailable(node *balancer.Node) (nodeTarget, *targetProblem) {
	// A balancer that gets its first targets takes nodes on standby too, so that a later rollout finds them in place.
	if node.Wanted() || c.attempt.Filling && !node.NotReady && !node.Leaving {
		choice, problem := c.forNode(node)
		// The Service is served in full without a node on standby, so its problem is not reported or worked around.
		if problem == nil || !node.Standby {
			return choice, problem
		}
	}
	candidates := node.Candidates(c.kind.inNetwork())
	if c.kind == externalUntilReachable {
		candidates = node.Targets()
	}
	for _, target := range candidates {
		if c.present[target] && incompatibility(c.draft, target, c.kind) == "" {
			return nodeTarget{node: node, target: target, present: true}, nil
		}
	}
	return nodeTarget{}, nil
}

func (c chooser) forNode(node *balancer.Node) (nodeTarget, *targetProblem) {
	var has []balancer.Target
	for _, targets := range [][]balancer.Target{node.Internal, node.External} {
		for _, target := range targets {
			if c.present[target] && !slices.Contains(has, target) {
				has = append(has, target)
			}
		}
	}
	with := func(target balancer.Target) nodeTarget {
		return nodeTarget{node: node, target: target, old: slicex.Without(has, func(t balancer.Target) bool { return t == target }), present: len(has) > 0}
	}
	var first *targetProblem
	for _, target := range node.Candidates(c.kind.inNetwork()) {
		problem := c.check(target, node.Name)
		if problem == nil {
			return with(target), nil
		}
		first = cmp.Or(first, problem)
	}
	if target, found := c.substitute(node, has); found && first != nil {
		first.served = true
		return with(target), first
	}
	return nodeTarget{}, first
}

// substitute returns a target for a node that cannot have the one it should. It keeps an old one
// unless that has to go: a private one during a move, or a public one on a private-only balancer.
func (c chooser) substitute(node *balancer.Node, has []balancer.Target) (balancer.Target, bool) {
	target, found := slicex.Find(has, func(t balancer.Target) bool {
		return t.Private() && c.kind != externalDuringMove || !t.Private() && c.goal.Public
	})
	if found || c.kind != externalUntilReachable {
		return target, found
	}
	c.kind = externalAddress
	return slicex.Find(node.External, func(t balancer.Target) bool { return c.check(t, node.Name) == nil })
}

// check returns why a node cannot have a target, or nil.
func (c chooser) check(target balancer.Target, node string) *targetProblem {
	why := incompatibility(c.draft, target, c.kind)
	if why == "" && c.present[target] {
		return nil
	}
	route := RouteTo(target, c.simulated.Network)
	if why == "" {
		why = outsideNetwork(c.draft, target)
	}
	if why == "" && c.present[otherAddress(target)] {
		why = serverIncompatibility(c.draft, target)
	}
	if why != "" {
		return &targetProblem{node: node, why: why, route: route}
	}
	if why, refused := c.snapshot.Refusals[route]; refused && route != c.attempt.Probe {
		return &targetProblem{node: node, why: why, route: route, refused: true}
	}
	if !canReach(c.draft, target) || !c.manages(target) || c.avoids(AddTarget{target, node}) {
		return &targetProblem{node: node, route: route}
	}
	return nil
}

func (c chooser) warnTooManyTargets(room int) {
	fix := "Set robotlb/balancer-type to a larger type or to auto, or narrow robotlb/node-selector."
	if c.goal.Type.Largest() {
		fix = "No type holds more; to choose which nodes serve, narrow robotlb/node-selector."
	}
	c.plan.Warn(notice.TooManyTargets, "More nodes qualify than the %d that type %s has room for, so the rest get no traffic. %s", room, c.goal.Type.Name, fix+c.goal.Targets.TypeHint)
}

func (c chooser) warnNoneReady() {
	if nodes := balancer.Required(c.goal.Targets.Nodes); len(nodes) > 0 && !slices.ContainsFunc(nodes, balancer.Node.Wanted) {
		c.plan.Note(balancer.NoTargets(fmt.Sprintf("none of the candidates is Ready (%s)", notice.List(balancer.Names(nodes)))))
	}
}
