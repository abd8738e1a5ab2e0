package plan

import (
	"fmt"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// mayAdd reports whether a node that is no target may become one. A balancer that gets its first
// targets takes nodes on standby too, so that a later rollout finds them in place.
func (p *planner) mayAdd(node *balancer.Node) bool {
	return node.Wanted() || p.attempt.Filling && !node.NotReady && !node.Leaving
}

// chooseIfAvailable is chooseTarget, but a node that may not be added only keeps its place. It gets
// a target by another address only if that cannot cost requests: it has no failing check, and its
// present target need not go first.
func (p *planner) chooseIfAvailable(node *balancer.Node, kind addressKind, present map[balancer.Target]bool) (nodeTarget, *targetProblem) {
	mayAdd := p.mayAdd(node)
	if !mayAdd && !p.isTarget(*node) {
		return nodeTarget{}, nil
	}
	c, problem := p.chooseTarget(node, kind, present)
	if node.Standby {
		// The Service is served in full without this node, so there is nothing to report or to retry.
		problem = nil
	}
	if mayAdd || present[c.target] || !present[otherAddress(c.target)] && !slices.ContainsFunc(c.old, p.failsCheck) {
		return c, problem
	}
	return nodeTarget{}, nil
}

func (p *planner) isTarget(node balancer.Node) bool {
	b := p.simulated
	return b != nil && (slices.ContainsFunc(node.Internal, b.HasTarget) || slices.ContainsFunc(node.External, b.HasTarget))
}

// needsSlot reports whether a node must have a target: it is wanted, or is NotReady and has one.
func (p *planner) needsSlot(node balancer.Node) bool {
	return node.Wanted() || !node.Standby && p.isTarget(node)
}

// neededSlots counts the nodes for which a type must have room.
func (p *planner) neededSlots() int {
	slots := 0
	for _, node := range p.spec.Nodes {
		if p.needsSlot(node) {
			slots++
		}
	}
	return slots
}

// warnNoneReady is for a plan that has no serving node to choose.
func (p *planner) warnNoneReady() {
	nodes := required(p.spec.Nodes)
	if len(nodes) > 0 && !slices.ContainsFunc(nodes, balancer.Node.Wanted) {
		warning := NoTargets(fmt.Sprintf("none of the candidates is Ready (%s)", notice.List(names(nodes, func(node balancer.Node) string { return node.Name }))))
		p.warn(warning.Reason, "%s", warning.Message)
	}
}

func (p *planner) noteLeftOut() {
	present := p.presentTargets()
	isPresent := func(target balancer.Target) bool { return present[target] }
	for _, node := range p.spec.Nodes {
		if !p.plan.FollowsAvailability && !slices.ContainsFunc(node.Internal, isPresent) && !slices.ContainsFunc(node.External, isPresent) {
			p.plan.LeftOut = append(p.plan.LeftOut, node.Name)
		}
	}
}
