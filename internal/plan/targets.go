package plan

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

func (p *planner) wantsServerTargets() bool {
	return slices.ContainsFunc(p.spec.Nodes, func(n balancer.Node) bool { return len(n.Internal) > 0 && n.Internal[0].Server != 0 })
}

// manages reports whether robotlb may remove the target. Label selectors stay,
// and so do server targets on a balancer to which robotlb never added one.
func (p *planner) manages(target balancer.Target) bool {
	return target.IP.IsValid() || target.Server != 0 && p.now.Labels.Has(balancer.MarkerServerTargets)
}

func (p *planner) foreignSlots() int {
	slots, adoptsServers := p.now.ExtraSlots, p.wantsServerTargets()
	for _, target := range p.now.Targets {
		if !p.manages(target) && (target.Server == 0 || !adoptsServers) {
			slots++
		}
	}
	return slots
}

// syncTargets adds before it removes, and removes nothing unless a wanted
// target is in place.
func (p *planner) syncTargets(d side) {
	room := max(min(p.now.Type.MaxTargets, p.size.MaxTargets)-p.foreignSlots(), 0)
	choices := p.choose(d, room)
	// The next plan will not know whose slot was freed, so this one chooses anew as well.
	for p.addTargets(choices) {
		choices = p.choose(d, room)
	}
	if !slices.ContainsFunc(choices, func(c choice) bool { return p.now.HasTarget(c.target) }) {
		return
	}
	for _, target := range p.surplus(choices) {
		p.do(RemoveTarget{target})
	}
}

// addTargets serves the nodes without traffic first. It stops, and reports
// true, once it has taken a chosen node's old target out to make way for its new one.
func (p *planner) addTargets(choices []choice) bool {
	// Behind NAT, one node's old address can be the one that another is to have.
	vacateUnchosen := func(target balancer.Target) bool {
		return !slices.ContainsFunc(choices, func(c choice) bool { return c.target == target }) && p.vacate(target)
	}
	for _, present := range []bool{false, true} {
		for _, c := range choices {
			if c.present != present || p.now.HasTarget(c.target) || p.now.HasTarget(counterpart(c.target)) {
				continue
			}
			if p.makeRoom(choices) {
				p.do(AddTarget{c.target, c.node.Name})
			} else if slices.ContainsFunc(c.old, vacateUnchosen) {
				return true
			}
		}
	}
	return slices.ContainsFunc(choices, func(c choice) bool { return p.now.HasTarget(counterpart(c.target)) && p.flip(c) })
}

// surplus lists the targets that no chosen node needs, now or until its new one is in.
func (p *planner) surplus(choices []choice) []balancer.Target {
	needed := make(map[balancer.Target]bool, len(choices))
	for _, c := range choices {
		needed[c.target] = true
		if len(c.old) > 0 && !p.now.HasTarget(c.target) {
			needed[c.old[0]] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(p.now.Targets), func(t balancer.Target) bool { return needed[t] || !p.manages(t) })
}

// makeRoom frees one slot of a full balancer, and no more: if the addition then
// fails, one target is lost and not all.
func (p *planner) makeRoom(choices []choice) bool {
	for p.now.UsedSlots() >= p.now.Type.MaxTargets {
		if !slices.ContainsFunc(p.surplus(choices), p.vacate) {
			return false
		}
	}
	return true
}

// vacate removes a target, unless it is the last.
func (p *planner) vacate(target balancer.Target) bool {
	return p.othersServe(target) && p.manages(target) && p.now.HasTarget(target) && p.do(RemoveTarget{target})
}

// othersServe does not count on a label selector, which may match no server.
func (p *planner) othersServe(target balancer.Target) bool {
	return p.now.ExtraSlots > 0 || slices.ContainsFunc(p.now.Targets, func(t balancer.Target) bool { return t != target && t.Selector == "" })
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

// flip takes a server out, to come back by its other address: it cannot be a
// target twice. While an addition fails, no further server goes.
func (p *planner) flip(c choice) bool {
	old := counterpart(c.target)
	failedAlike := func(step Step) bool {
		add, is := step.(AddTarget)
		return is && add.Target.Private() == c.target.Private()
	}
	if slices.ContainsFunc(p.plan.Avoided, failedAlike) {
		return false
	}
	if !p.othersServe(old) && !p.spec.AllowInterruption {
		p.warn(notice.ChangeHeldBack,
			"Node %s is the only target, and has to be removed for some seconds to be reached by its other address. "+
				"Add a second node, or accept that with robotlb/allow-interruption: \"true\".", c.node.Name)
		return false
	}
	return p.do(RemoveTarget{old})
}
