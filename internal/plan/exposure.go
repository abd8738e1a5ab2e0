package plan

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/slicex"
)

// enablePublicInterface removes the unwanted listeners first, because they would otherwise be
// public for a moment. For the same reason it waits while the balancer leads to a previous owner.
func enablePublicInterface(d *draft) {
	if d.goal.Public && !d.simulated.Public && d.unhindered(syncListeners) && !leadsToPreviousOwner(d) {
		d.do(SetPublic{On: true})
	}
}

// enablePublicInterfaceAfterHandOver tries again once the listeners have moved and the old targets are gone.
func enablePublicInterfaceAfterHandOver(d *draft) {
	if len(d.plan.Avoided) > 0 {
		return
	}
	if enablePublicInterface(d); !d.goal.Public || d.simulated.Public || !leadsToPreviousOwner(d) {
		return
	}
	deferral := balancer.Deferral{Part: balancer.PartPublicInterface, Until: balancer.HandedOver}
	if d.awaits() != PendingChecks {
		deferral = deferral.Because("The balancer stays private while it forwards to its previous targets. It turns public once the Service's nodes have taken their place.")
	}
	d.plan.Defer(deferral)
}

// leadsToPreviousOwner reports whether a balancer that was handed over still has a previous owner's
// nodePort, or a target of theirs that can be replaced without the public interface.
func leadsToPreviousOwner(d *draft) bool {
	isUnknownTarget := func(target balancer.Target) bool { return d.manages(target) && d.node(target) == nil }
	return hasListenersToMove(d) || d.goal.HandedOver && !needsPublicTargets(d) && slices.ContainsFunc(d.simulated.Targets, isUnknownTarget)
}

// stopsWaitingForPrivateTargets reports whether their checks have had their time, since privacy matters more than
// an outage. A full balancer would wait anew for each target that it swaps, so where it may, it closes its ports instead.
func stopsWaitingForPrivateTargets(d *draft) bool {
	closes := d.forbidsPublicPorts() && d.isFull()
	return d.turnsPrivate() && !d.attempt.ChecksPending && !closes
}

// disablePublicInterface waits only for health checks that are still pending. Hetzner refuses the
// step for a balancer that has a public target or no network.
func disablePublicInterface(d *draft) {
	if !d.turnsPrivate() {
		return
	}
	public := slicex.Without(d.simulated.Targets, balancer.Target.Private)
	deferral := balancer.Deferral{Part: balancer.PartPublicInterface, Until: balancer.OldTargetsGone}
	switch {
	case d.simulated.Network == 0:
	case len(public) > 0 && d.awaits() == PendingChecks:
		d.plan.Defer(deferral)
		return
	case len(public) == 0 && d.do(SetPublic{On: false}):
		// The listeners may move now, which the remaining old targets have waited for.
		syncNetworkAndTargets(d)
		return
	}
	if d.adds(closePublicPorts) {
		// Targets that were kept for those ports can go now.
		d.stopWaiting()
		syncNetworkAndTargets(d)
		disablePublicInterface(d)
	} else if len(public) > 0 && d.simulated.Network != 0 {
		d.plan.Defer(deferral.Because("The balancer is still public, and opens no port, because it still needs the public targets %s. "+
			"Give it a node that it can reach privately, and remove any public target that was added by hand.", listTargets(public)))
	}
}

// closePublicPorts ends public access where the interface cannot go off.
func closePublicPorts(d *draft) {
	if !d.forbidsPublicPorts() {
		return
	}
	for _, listener := range d.simulated.Listeners {
		if wanted, isWanted := d.goal.listener(listener.Port); !listener.IsTest() && (wanted.Mine || !isWanted) {
			d.do(RemoveListener{listener})
		}
	}
	d.plan.ClosedToPublic = true
}

func listTargets(targets []balancer.Target) string {
	return notice.List(slicex.Map(targets, balancer.Target.String))
}
