package plan

import (
	"slices"

	"robotlb/internal/balancer"
)

// cutOver moves the listeners to their new nodePorts, and reports false if such a step has failed.
// It comes before old targets go. Until a listener has moved, they may be the only ones that answer
// on its nodePort, as after a hand-over from another cluster.
func cutOver(d *draft) bool {
	// The listeners wait until the balancer is private and in their network, which takes the old targets out first.
	if listenersWait(d) {
		return true
	}
	moved := true
	for _, wanted := range wantedListeners(d) {
		current, exists := d.simulated.Listener(wanted.Port)
		if !exists || current.NodePort == wanted.NodePort && !movesInHandOver(d, current) || awaitsNewTargets(d, current) {
			continue
		}
		step := UpdateListener{current, wanted}
		if !fits(d, step) {
			// Its certificates and its redirect follow once there is room for them.
			step.To = wanted.Keeping(balancer.PartProtocol, current)
		}
		changeListener(d, step)
		moved = moved && !d.avoids(step)
	}
	return moved
}

// replacementAfterCutOver is for a removal that further additions have to wait for. In a hand-over
// whose new targets are known to answer, it moves the listeners first.
func replacementAfterCutOver(d *draft, choices []nodeTarget) replacement {
	r := replacementOf(d, choices)
	moves := func(l balancer.Listener) bool { return movesInHandOver(d, l) }
	if !slices.ContainsFunc(r.withoutHealthyTarget, moves) || !(handOver{r}).newPortsAnswer() {
		return r
	}
	cutOver(d)
	return replacementOf(d, choices)
}

// movesInHandOver reports whether a listener of a balancer that was handed over has yet to get the
// Service's nodePort, or the port of its health check.
func movesInHandOver(d *draft, current balancer.Listener) bool {
	if !d.goal.HandedOver {
		return false
	}
	wanted, found := d.goal.listener(current.Port)
	return found && (wanted.NodePort != current.NodePort || wanted.Check.Port != current.Check.Port)
}

func hasListenersToMove(d *draft) bool {
	return slices.ContainsFunc(d.simulated.Listeners, func(l balancer.Listener) bool { return movesInHandOver(d, l) })
}

// awaitsNewTargets defers a listener of a balancer that was handed over, while none of the Service's
// nodes is a target yet or none is known to answer.
func awaitsNewTargets(d *draft, current balancer.Listener) bool {
	if !movesInHandOver(d, current) || len(d.simulated.Targets) == 0 {
		return false
	}
	if cannotTest(d) {
		return awaitsInterruption(d, current)
	}
	deferral := balancer.Deferral{Part: balancer.PartListener, Port: current.Port, Until: balancer.HandedOver}
	if nodes := balancer.Required(d.goal.Targets.Nodes); len(nodes) > 0 && !slices.ContainsFunc(nodes, d.simulated.HasNode) {
		d.plan.Defer(deferral.Because("Port %d still forwards to its previous nodePort %d until one of the Service's nodes is a target.", current.Port, current.NodePort))
		return true
	}
	switch h := handOverTo(d); {
	case !h.needsPreviousOwner(current):
		return false
	case len(h.incoming) > 0 && roomForTests(d) <= 0:
		deferral.Until, d.plan.FollowsAvailability = balancer.RoomForTest, true
		deferral = deferral.Because(
			"Port %d still forwards to its previous targets, because the balancer has no free listener with which to test the Service's nodes. "+
				"Set robotlb/balancer-type to a larger type, give the Service the previous nodePorts as robotlb adopt does, or switch untested with robotlb/allow-interruption: \"true\".", current.Port)
		d.plan.Defer(balancer.Deferral{Part: balancer.PartTargets, Port: current.Port, Until: balancer.RoomForTest})
	default:
		h.await()
	}
	d.plan.Defer(deferral)
	return true
}

// awaitsInterruption defers a listener that can move only untested, while the previous owner still serves clients.
func awaitsInterruption(d *draft, current balancer.Listener) bool {
	h := handOverTo(d)
	if d.goal.AllowInterruption || !slices.ContainsFunc(d.goal.Balancer.Listeners, h.reliesOnPreviousOwner) {
		return false
	}
	d.plan.Defer(balancer.Deferral{Part: balancer.PartTargets, Port: current.Port, Until: balancer.InterruptionAllowed})
	d.plan.Defer(balancer.Deferral{Part: balancer.PartListener, Port: current.Port, Until: balancer.InterruptionAllowed}.Because(
		"Port %d still forwards to its previous targets. The Service's nodes need the public interface, which must not lead to the previous owner, "+
			"so they cannot be tested first. To switch untested, set robotlb/allow-interruption: \"true\".", current.Port))
	return true
}

// cannotTest reports whether the new targets of a hand-over need a public interface that is still off.
// The previous owner must not become public, so the listeners have to move first.
func cannotTest(d *draft) bool {
	return d.goal.Public && !d.simulated.Public && needsPublicTargets(d)
}

func needsPublicTargets(d *draft) bool {
	nodes := d.goal.Targets.Nodes
	isPrivate := func(node balancer.Node) bool { return slices.ContainsFunc(node.Internal, balancer.Target.Private) }
	return !d.goal.reachesPrivately() || len(nodes) > 0 && !slices.ContainsFunc(nodes, isPrivate)
}
