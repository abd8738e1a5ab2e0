package plan

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

func (p *planner) wantsServerTargets() bool {
	return slices.ContainsFunc(p.spec.Nodes, func(n balancer.Node) bool { return n.Server() != 0 })
}

// manages reports whether robotlb may remove the target. Label selectors stay,
// and so do server targets on a balancer to which robotlb never added one.
func (p *planner) manages(target balancer.Target) bool {
	return target.IP.IsValid() || target.Server != 0 && p.simulated.Labels.Has(balancer.MarkerServerTargets)
}

func (p *planner) unmanagedSlots() int {
	slots, adoptsServers := p.simulated.ExtraSlots, p.wantsServerTargets()
	for _, target := range p.simulated.Targets {
		if !p.manages(target) && (target.Server == 0 || !adoptsServers) {
			slots++
		}
	}
	return slots
}

// syncTargets adds targets before it removes any. It removes none unless at least one desired
// target is in place, and none that still serves unless one is healthy.
func (p *planner) syncTargets(d addressKind) {
	room := max(min(p.simulated.Type.MaxTargets, p.wantedType.MaxTargets)-p.unmanagedSlots(), 0)
	choices := p.chooseTargets(d, room)
	// The next plan will not know which node's slot was freed, so this one also chooses again, to
	// predict the same steps.
	for p.addTargets(choices) {
		choices = p.chooseTargets(d, room)
	}
	if !slices.ContainsFunc(choices, func(c nodeTarget) bool { return p.simulated.HasTarget(c.target) }) {
		return
	}
	fallbacks := p.addFallbackTargets(choices)
	for _, target := range p.removable(p.cutOver(p.unneededTargets(choices)), choices, fallbacks) {
		p.do(RemoveTarget{target})
	}
}

// addTargets first adds the nodes that get no traffic yet. It stops, and reports true, once it has
// removed a chosen node's old target to make room for its new one.
func (p *planner) addTargets(choices []nodeTarget) bool {
	// Behind NAT, one node's old address can be the one that another is to have.
	removeUnchosen := func(target balancer.Target) bool {
		return !slices.ContainsFunc(choices, func(c nodeTarget) bool { return c.target == target }) && p.removeUnlessLast(target, choices)
	}
	for _, present := range []bool{false, true} {
		for _, c := range choices {
			if c.present != present || p.simulated.HasTarget(c.target) || p.simulated.HasTarget(otherAddress(c.target)) {
				continue
			}
			if p.makeRoom(choices) {
				p.do(AddTarget{c.target, c.node.Name})
			} else if slices.ContainsFunc(c.old, removeUnchosen) {
				return true
			}
		}
	}
	return slices.ContainsFunc(choices, func(c nodeTarget) bool {
		return p.simulated.HasTarget(otherAddress(c.target)) && p.removeForAddressSwitch(c, choices)
	})
}

// unneededTargets lists the managed targets that no chosen node needs. A node needs one of its old
// targets until its new one has been added.
func (p *planner) unneededTargets(choices []nodeTarget) []balancer.Target {
	needed := make(map[balancer.Target]bool, len(choices))
	for _, c := range choices {
		needed[c.target] = true
		if len(c.old) > 0 && !p.simulated.HasTarget(c.target) {
			needed[c.old[0]] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(p.simulated.Targets), func(t balancer.Target) bool { return needed[t] || !p.manages(t) })
}

// makeRoom frees only one slot of a full balancer, so that if the addition then fails, one target
// is lost rather than all of them.
func (p *planner) makeRoom(choices []nodeTarget) bool {
	for p.simulated.UsedSlots() >= p.simulated.Type.MaxTargets {
		if !slices.ContainsFunc(p.unneededTargets(choices), func(target balancer.Target) bool { return p.removeUnlessLast(target, choices) }) {
			return false
		}
	}
	return true
}

// removeUnlessLast frees the slot of a managed target unless traffic depends on it, and reports whether it did.
func (p *planner) removeUnlessLast(target balancer.Target, choices []nodeTarget) bool {
	if !p.hasOtherTargets(target) || !p.manages(target) || !p.simulated.HasTarget(target) {
		return false
	}
	r := p.replacement(choices)
	if r.dependsOn(target) && (len(r.incoming) > 0 || r.isLast(target)) {
		r.await()
		return false
	}
	return p.do(RemoveTarget{target})
}

// hasOtherTargets reports whether the balancer would still have a target without this one. A label
// selector alone does not count, because it may match no server.
func (p *planner) hasOtherTargets(target balancer.Target) bool {
	return p.simulated.ExtraSlots > 0 || slices.ContainsFunc(p.simulated.Targets, func(t balancer.Target) bool { return t != target && t.Selector == "" })
}

// CouldEmpty reports whether the step would leave the balancer without targets
// if one action that the plan knows nothing of took effect first.
func CouldEmpty(step Step, b *balancer.Balancer) bool {
	switch step.(type) {
	case Detach:
		return true
	case RemoveTarget:
		return len(b.Targets) <= 2
	}
	return false
}

// removeForAddressSwitch removes a server's target so that it can be added again by its other
// address, since a server cannot be a target twice. No further server is removed once such an addition
// has failed, or until one has turned healthy.
func (p *planner) removeForAddressSwitch(c nodeTarget, choices []nodeTarget) bool {
	old := otherAddress(c.target)
	isSimilarAddition := func(step Step) bool {
		add, is := step.(AddTarget)
		return is && add.Target.Private() == c.target.Private()
	}
	if slices.ContainsFunc(p.plan.Avoided, isSimilarAddition) {
		return false
	}
	r := p.replacement(choices)
	if r.dependsOn(old) && len(r.incoming) > 0 {
		r.await()
		return false
	}
	if (!p.hasOtherTargets(old) || r.isLast(old)) && !p.spec.AllowInterruption {
		p.warn(notice.ChangeHeldBack,
			"Node %s is the only target that serves, and has to be removed for some seconds to be reached by its other address. "+
				"Add a second node, or accept that with robotlb/allow-interruption: \"true\".", c.node.Name)
		return false
	}
	return p.do(RemoveTarget{old})
}
