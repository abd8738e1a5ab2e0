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

// chooseIfAvailable is chooseTarget, but a node that may not be added only keeps a target that it
// has. If the balancer changes to the other kind of address, the node is left out until it is available.
func (p *planner) chooseIfAvailable(node *balancer.Node, kind addressKind, present map[balancer.Target]bool) (nodeTarget, *targetProblem) {
	if p.mayAdd(node) {
		c, problem := p.chooseTarget(node, kind, present)
		// The Service is served in full without a node on standby, so its problem is not reported or worked around.
		if problem == nil || !node.Standby {
			return c, problem
		}
	}
	candidates := node.Candidates(kind.inNetwork())
	if kind == externalUntilReachable {
		candidates = node.Targets()
	}
	for _, target := range candidates {
		if present[target] && p.incompatibility(target, kind) == "" {
			return nodeTarget{node: node, target: target, present: true}, nil
		}
	}
	return nodeTarget{}, nil
}

func (p *planner) isTarget(node balancer.Node) bool {
	b := p.simulated
	return b != nil && (slices.ContainsFunc(node.Internal, b.HasTarget) || slices.ContainsFunc(node.External, b.HasTarget))
}

// neededSlots counts the nodes for which a type must have room: the wanted ones, and targets that are NotReady.
func (p *planner) neededSlots() int {
	slots := 0
	for _, node := range p.spec.Nodes {
		if node.Wanted() || !node.Standby && p.isTarget(node) {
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
		if !p.plan.FollowsAvailability && !slices.ContainsFunc(node.Candidates(p.targetNetwork() != nil), isPresent) {
			p.plan.LeftOut = append(p.plan.LeftOut, node.Name)
		}
	}
}

// noteFilling tells the caller whether the next plan is to go on adding nodes on standby.
// A balancer that only a later step of this plan empties still carries traffic.
func (p *planner) noteFilling(fillsAlready bool) {
	isAddition := func(step Step) bool {
		_, is := step.(AddTarget)
		return is
	}
	// Hetzner may drop the targets of a create request.
	p.plan.Filling = p.plan.Balancer == nil ||
		fillsAlready && (slices.ContainsFunc(p.plan.Steps, isAddition) || slices.ContainsFunc(p.plan.Avoided, isAddition))
}
