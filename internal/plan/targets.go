package plan

import (
	"cmp"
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
	return target.IP.IsValid() || target.Server != 0 && p.marked(balancer.MarkerServerTargets)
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

func (p *planner) roomForTargets() int {
	limit := min(p.simulated.Type.MaxTargets, p.wantedType.MaxTargets)
	room := max(limit-p.unmanagedSlots(), 0)
	if p.spec.Owner.AsHCCM && limit == p.simulated.Type.MaxTargets {
		// HCCM counts a label selector as one target, and what Hetzner has taken from it must stay.
		return max(room, len(slices.DeleteFunc(slices.Clone(p.simulated.Targets), func(t balancer.Target) bool { return !p.manages(t) })))
	}
	return room
}

// syncTargets adds targets before it removes any. It removes none unless at least one desired
// target is in place, and none that still serves unless one is healthy.
func (p *planner) syncTargets(d addressKind) {
	room := p.roomForTargets()
	choices := p.chooseTargets(d, room)
	// The next plan will not know which node's slot was freed, so this one also chooses again, to
	// predict the same steps.
	for p.addTargets(choices) {
		choices = p.chooseTargets(d, room)
	}
	if !slices.ContainsFunc(choices, func(c nodeTarget) bool { return p.simulated.HasTarget(c.target) }) {
		return
	}
	steps := len(p.plan.Steps)
	if len(p.unneededTargets(choices)) == 0 || !p.cutOver() {
		return
	}
	if len(p.plan.Steps) > steps {
		// An old target that served only a moved listener can now make room for a new one.
		p.syncTargets(d)
		return
	}
	p.addFallbackTargets(choices, d.inNetwork())
	p.removeUnneededTargets(choices, d.inNetwork())
}

// removeUnneededTargets looks for a fallback target after each removal that can allow one: a slot of a
// full balancer is free, or a node that has got a Pod has lost a target that still failed its checks.
// Once there is one, the change is held, and fewer targets may go.
func (p *planner) removeUnneededTargets(choices []nodeTarget, private bool) {
	removable := func() []balancer.Target { return p.replacement(choices).removable(p.unneededTargets(choices), private) }
	isHeld := p.heldOnOtherKind(private, p.unneededTargets(choices))
	for left := removable(); len(left) > 0; {
		target, wasFull := left[0], p.simulated.UsedSlots() >= p.simulated.Type.MaxTargets
		if left = left[1:]; !p.do(RemoveTarget{target}) || !wasFull && !isHeld {
			continue
		}
		steps := len(p.plan.Steps)
		if p.addFallbackTargets(choices, private); len(p.plan.Steps) > steps {
			still := removable()
			left = slices.DeleteFunc(left, func(t balancer.Target) bool { return !slices.Contains(still, t) })
		}
	}
}

// addTargets first adds the nodes that get no traffic yet, and those on standby last. It stops, and
// reports true, once it has removed a chosen node's old target to make room for its new one.
func (p *planner) addTargets(choices []nodeTarget) bool {
	present, chosen := p.presentTargets(), make(map[balancer.Target]bool, len(choices))
	for _, c := range choices {
		chosen[c.target] = true
	}
	missing := slices.DeleteFunc(slices.Clone(choices), func(c nodeTarget) bool { return present[c.target] })
	slices.SortStableFunc(missing, func(a, b nodeTarget) int { return cmp.Compare(a.urgency(), b.urgency()) })
	var blocked []balancer.Target
	hasRoom := true
	for _, c := range missing {
		if p.simulated.HasTarget(otherAddress(c.target)) {
			continue
		}
		if hasRoom = hasRoom && p.makeRoom(choices); hasRoom {
			p.do(AddTarget{c.target, c.node.Name})
		} else {
			blocked = append(blocked, c.old...)
		}
	}
	// Behind NAT, one node's old address can be the one that another is to have.
	blocked = slices.DeleteFunc(blocked, func(target balancer.Target) bool { return chosen[target] })
	return p.freeSlot(blocked, choices) || p.switchAddress(missing, choices)
}

// urgency orders additions, the lowest first.
func (c nodeTarget) urgency() int {
	switch {
	case c.node.Standby:
		return 2
	case c.present:
		return 1
	}
	return 0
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
		if !p.freeSlot(p.unneededTargets(choices), choices) {
			return false
		}
	}
	return true
}

// freeSlot removes one of the candidates, and reports whether it did. One that serves is given up
// only to try a first new target, and never if it is the last.
func (p *planner) freeSlot(candidates []balancer.Target, choices []nodeTarget) bool {
	if len(candidates) == 0 {
		return false
	}
	r := p.replacementAfterCutOver(choices)
	remove := func(target balancer.Target) bool {
		return p.manages(target) && p.simulated.HasTarget(target) && p.hasOtherTargets(target) && p.do(RemoveTarget{target})
	}
	if slices.ContainsFunc(candidates, func(t balancer.Target) bool { return !r.dependsOn(t) && remove(t) }) ||
		!r.onTrial && slices.ContainsFunc(candidates, func(t balancer.Target) bool { return !r.isLast(t) && remove(t) }) {
		return true
	}
	if slices.ContainsFunc(candidates, r.dependsOn) {
		r.await()
	}
	return false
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

// switchAddress removes one server's target so that it can be added again by its other address,
// since a server cannot be a target twice. It reports whether it did.
func (p *planner) switchAddress(missing, choices []nodeTarget) bool {
	missing = slices.DeleteFunc(missing, func(c nodeTarget) bool { return !p.simulated.HasTarget(otherAddress(c.target)) })
	if len(missing) == 0 {
		return false
	}
	r := p.replacementAfterCutOver(choices)
	return slices.ContainsFunc(missing, r.removeForAddressSwitch)
}

// removeForAddressSwitch removes no further server once such an addition has failed, or until one has turned healthy.
func (r replacement) removeForAddressSwitch(c nodeTarget) bool {
	old := otherAddress(c.target)
	isSimilarAddition := func(step Step) bool {
		add, is := step.(AddTarget)
		return is && add.Target.Private() == c.target.Private()
	}
	if slices.ContainsFunc(r.plan.Avoided, isSimilarAddition) {
		return false
	}
	if r.onTrial && r.dependsOn(old) {
		r.await()
		return false
	}
	isClosed := r.forbidsPublicPorts() && len(r.simulated.Listeners) == 0
	if (!r.hasOtherTargets(old) || r.isLast(old)) && !r.spec.AllowInterruption && !isClosed {
		r.warn(notice.ChangeHeldBack,
			"Node %s is the only target that serves, and has to be removed for some seconds to be reached by its other address. "+
				"Add a second node, or accept that with robotlb/allow-interruption: \"true\".", c.node.Name)
		return false
	}
	return r.do(RemoveTarget{old})
}
