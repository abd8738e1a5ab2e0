package plan

import (
	"cmp"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

func roomForTargets(d *draft) int {
	limit := min(d.simulated.Type.MaxTargets, d.goal.Type.MaxTargets)
	room := max(limit-d.goal.Targets.unmanagedSlots(d.simulated), 0)
	if d.goal.Targets.KeepsCount && limit == d.simulated.Type.MaxTargets {
		return max(room, slicex.Count(d.simulated.Targets, d.manages))
	}
	return room
}

// syncTargets adds targets before it removes any. It removes none unless at least one desired
// target is in place, and none that still serves unless one is healthy.
func syncTargets(d *draft, kind addressKind) {
	room := roomForTargets(d)
	choices := newChooser(d, kind).all(room)
	// The next plan will not know which node's slot was freed, so this one also chooses again, to
	// predict the same steps.
	for addTargets(d, choices) {
		choices = newChooser(d, kind).all(room)
	}
	if !slices.ContainsFunc(choices, func(c nodeTarget) bool { return d.simulated.HasTarget(c.target) }) {
		return
	}
	if len(unneededTargets(d, choices)) == 0 {
		return
	}
	var allMoved bool
	switch someMoved := d.adds(func(d *draft) { allMoved = cutOver(d) }); {
	case !allMoved:
	case someMoved:
		// An old target that served only a moved listener can now make room for a new one.
		syncTargets(d, kind)
	default:
		addFallbackTargets(d, choices, kind.inNetwork())
		removeUnneededTargets(d, choices, kind.inNetwork())
	}
}

// removeUnneededTargets looks for a fallback target after each removal that can allow one: a slot of a
// full balancer is free, or a node that has got a Pod has lost a target that still failed its checks.
// Once there is one, the change is deferred, and fewer targets may go.
func removeUnneededTargets(d *draft, choices []nodeTarget, private bool) {
	removable := func() []balancer.Target {
		return replacementOf(d, choices).removable(unneededTargets(d, choices), private)
	}
	isDeferred := onlyOtherKindWorks(d, private, unneededTargets(d, choices))
	for left := removable(); len(left) > 0; {
		target, wasFull := left[0], d.isFull()
		if left = left[1:]; !d.do(RemoveTarget{target}) || !wasFull && !isDeferred {
			continue
		}
		if d.adds(func(d *draft) { addFallbackTargets(d, choices, private) }) {
			still := removable()
			left = slices.DeleteFunc(left, func(t balancer.Target) bool { return !slices.Contains(still, t) })
		}
	}
}

// addTargets first adds the nodes that get no traffic yet, and those that cannot serve last. It stops, and
// reports true, once it has removed a chosen node's old target to make room for its new one.
func addTargets(d *draft, choices []nodeTarget) bool {
	present, chosen := d.presentTargets(), make(map[balancer.Target]bool, len(choices))
	for _, c := range choices {
		chosen[c.target] = true
	}
	missing := slicex.Without(choices, func(c nodeTarget) bool { return present[c.target] })
	slices.SortStableFunc(missing, func(a, b nodeTarget) int { return cmp.Compare(a.urgency(), b.urgency()) })
	var blocked []balancer.Target
	hasRoom := true
	for _, c := range missing {
		if d.simulated.HasTarget(otherAddress(c.target)) {
			continue
		}
		if hasRoom = hasRoom && makeRoom(d, choices); hasRoom {
			d.do(AddTarget{c.target, c.node.Name})
		} else {
			blocked = append(blocked, c.old...)
		}
	}
	// Behind NAT, one node's old address can be the one that another is to have.
	blocked = slices.DeleteFunc(blocked, func(target balancer.Target) bool { return chosen[target] })
	return freeSlot(d, blocked, choices) || switchAddress(d, missing, choices)
}

// urgency orders additions, the lowest first.
func (c nodeTarget) urgency() int {
	switch {
	case !c.node.CanServe():
		return 2
	case c.present:
		return 1
	}
	return 0
}

// unneededTargets lists the managed targets that no chosen node needs. A node needs one of its old
// targets until its new one has been added.
func unneededTargets(d *draft, choices []nodeTarget) []balancer.Target {
	needed := make(map[balancer.Target]bool, len(choices))
	for _, c := range choices {
		needed[c.target] = true
		if len(c.old) > 0 && !d.simulated.HasTarget(c.target) {
			needed[c.old[0]] = true
		}
	}
	return slicex.Without(d.simulated.Targets, func(t balancer.Target) bool { return needed[t] || !d.manages(t) })
}

// makeRoom frees only one slot of a full balancer, so that if the addition then fails, one target
// is lost rather than all of them.
func makeRoom(d *draft, choices []nodeTarget) bool {
	for d.isFull() {
		if !freeSlot(d, unneededTargets(d, choices), choices) {
			return false
		}
	}
	return true
}

// freeSlot removes one of the candidates, and reports whether it did. One that serves is given up
// only to try a first new target, and never if it is the last.
func freeSlot(d *draft, candidates []balancer.Target, choices []nodeTarget) bool {
	if len(candidates) == 0 {
		return false
	}
	r := replacementAfterCutOver(d, choices)
	remove := func(target balancer.Target) bool {
		return d.manages(target) && d.simulated.HasTarget(target) && hasOtherTargets(d, target) && d.do(RemoveTarget{target})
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
func hasOtherTargets(d *draft, target balancer.Target) bool {
	return d.simulated.ExtraSlots > 0 || slices.ContainsFunc(d.simulated.Targets, func(t balancer.Target) bool { return t != target && t.IsNode() })
}

// switchAddress removes one server's target so that it can be added again by its other address,
// since a server cannot be a target twice. It reports whether it did.
func switchAddress(d *draft, missing, choices []nodeTarget) bool {
	missing = slices.DeleteFunc(missing, func(c nodeTarget) bool { return !d.simulated.HasTarget(otherAddress(c.target)) })
	if len(missing) == 0 {
		return false
	}
	r := replacementAfterCutOver(d, choices)
	return slices.ContainsFunc(missing, func(c nodeTarget) bool { return removeForAddressSwitch(r, c) })
}

// removeForAddressSwitch removes no further server once such an addition has failed, or until one has turned healthy.
func removeForAddressSwitch(r replacement, c nodeTarget) bool {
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
	isClosed := r.forbidsPublicPorts() && len(slicex.Without(r.simulated.Listeners, balancer.Listener.IsTest)) == 0
	if (!hasOtherTargets(r.draft, old) || r.isLast(old) || r.onlyDrainingBeside(old)) && !r.goal.AllowInterruption && !isClosed {
		r.plan.Defer(balancer.Deferral{Part: balancer.PartTargets, Until: balancer.InterruptionAllowed}.Because(
			"Node %s is the only target that serves one of the ports, and has to be removed for some seconds to be reached by its other address. "+
				"Add a second node (under externalTrafficPolicy: Local, one with a Pod), or accept that with robotlb/allow-interruption: \"true\".", c.node.Name))
		return false
	}
	return r.do(RemoveTarget{old})
}
