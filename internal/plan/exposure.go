package plan

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// enablePublicInterface removes the unwanted listeners first, because they would otherwise be
// public for a moment. For the same reason it waits while the balancer leads to a previous owner.
func (p *planner) enablePublicInterface() {
	if !p.public || p.simulated.Public {
		return
	}
	avoided := len(p.plan.Avoided)
	p.syncListeners()
	if len(p.plan.Avoided) == avoided && !p.leadsToPreviousOwner() {
		p.do(SetPublic{On: true})
	}
}

// enablePublicInterfaceAfterHandOver tries again once the listeners have moved and the old targets are gone.
func (p *planner) enablePublicInterfaceAfterHandOver() {
	if len(p.plan.Avoided) > 0 {
		return
	}
	p.enablePublicInterface()
	if p.public && !p.simulated.Public && p.leadsToPreviousOwner() && p.plan.Awaits != PendingChecks {
		p.warn(notice.ChangeHeldBack, "The balancer stays private while it forwards to its previous targets. It turns public once the Service's nodes have taken their place.")
	}
}

// leadsToPreviousOwner reports whether a balancer that was handed over still has a previous owner's
// nodePort, or a target of theirs that can be replaced without the public interface.
func (p *planner) leadsToPreviousOwner() bool {
	isForeign := func(target balancer.Target) bool { return p.manages(target) && p.nodes[target] == nil }
	return p.hasListenersToMove() ||
		p.simulated.EverHandedOver() && !p.needsPublicTargets() && slices.ContainsFunc(p.simulated.Targets, isForeign)
}

// turnsPrivate reports whether the public interface is still on, and is to go off.
func (p *planner) turnsPrivate() bool { return p.simulated.Public && !p.public }

// stopsWaitingForPrivateTargets reports whether their checks have had their time, since privacy matters more than
// an outage. A full balancer would wait anew for each target that it swaps, so where it may, it closes its ports instead.
func (p *planner) stopsWaitingForPrivateTargets() bool {
	closes := p.forbidsPublicPorts() && p.simulated.UsedSlots() >= p.simulated.Type.MaxTargets
	return p.turnsPrivate() && !p.attempt.ChecksPending && !closes
}

// disablePublicInterface waits only for health checks that are still pending. Hetzner refuses the
// step for a balancer that has a public target or no network.
func (p *planner) disablePublicInterface() {
	if !p.turnsPrivate() {
		return
	}
	public := slices.DeleteFunc(slices.Clone(p.simulated.Targets), balancer.Target.Private)
	switch {
	case p.simulated.Network == 0:
	case len(public) > 0 && p.plan.Awaits == PendingChecks:
		return
	case len(public) == 0 && p.do(SetPublic{On: false}):
		// The listeners may move now, which the remaining old targets have waited for.
		p.syncNetworkAndTargets()
		return
	}
	if p.closePublicPorts() {
		// They open again like new ports, so not with a broken setting or a restriction.
		p.spec.Ports = slices.DeleteFunc(p.spec.Ports, func(port balancer.Port) bool { return port.Held != balancer.NoPart })
		p.guardNetwork(p.network)
		// Targets that were kept for those ports can go now.
		p.plan.Awaits = NoWait
		p.syncNetworkAndTargets()
		p.disablePublicInterface()
	} else if len(public) > 0 && p.simulated.Network != 0 {
		p.warn(notice.ChangeHeldBack,
			"The balancer is still public, and opens no port, because it still needs the public targets %s. "+
				"Give it a node that it can reach privately, and remove any public target that was added by hand.", notice.List(names(public, balancer.Target.String)))
	}
}

// forbidsPublicPorts reports whether the balancer is public although the Service that the plan is for says that it must not be.
func (p *planner) forbidsPublicPorts() bool {
	forbids := p.spec.ForbidsPublic()
	if p.share != nil {
		forbids = len(p.share.privatePorts) > 0
	}
	return forbids && p.simulated.Public
}

// closePublicPorts ends public access where the interface cannot go off, and reports whether that takes a step.
func (p *planner) closePublicPorts() bool {
	if !p.forbidsPublicPorts() {
		return false
	}
	steps := len(p.plan.Steps)
	for _, listener := range p.simulated.Listeners {
		if !listener.IsTest() && (p.share == nil || p.share.holders[listener.Port] == p.share.self) {
			p.do(RemoveListener{listener})
		}
	}
	p.plan.AddressLost, p.plan.ClosedToPublic = true, true
	return len(p.plan.Steps) > steps
}
