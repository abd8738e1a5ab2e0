package plan

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// syncNetworkAndTargets updates the two together because they depend on each other: a private
// target needs the network, and the balancer cannot leave the network while it has one.
func syncNetworkAndTargets(d *draft) {
	switch wanted := d.goal.Attachment; {
	case !d.goal.reachesPrivately():
		syncTargets(d, externalAddress)
		syncNetworkAlone(d)
	case d.simulated.Network == 0:
		d.do(Attach(*wanted))
		syncTargets(d, addressKindInNetwork(d))
	case wanted.IsOf(d.simulated):
		syncTargets(d, addressKindInNetwork(d))
	default:
		reattach(d)
	}
}

// addressKindInNetwork lets a balancer that has public targets go on following the nodes in that
// way, for as long as it cannot join its new network or reach any node in it.
func addressKindInNetwork(d *draft) addressKind {
	nodes := d.goal.Targets.Nodes
	isExternal := func(t balancer.Target) bool {
		return !t.Private() && d.manages(t) && (d.node(t) == nil || !slices.Contains(d.node(t).Internal, t))
	}
	if !d.goal.Public || !slices.ContainsFunc(nodes, balancer.Node.Wanted) || !slices.ContainsFunc(d.simulated.Targets, isExternal) {
		return internalAddress
	}
	c := newChooser(d, internalAddress)
	for _, node := range nodes {
		reachable := func(t balancer.Target) bool { return (node.Wanted() || c.present[t]) && c.check(t, node.Name) == nil }
		if !node.Standby && slices.ContainsFunc(node.Internal, reachable) {
			return internalAddress
		}
	}
	return externalUntilReachable
}

// syncNetworkAlone attaches, moves or detaches a balancer whose targets are not to depend on the network.
func syncNetworkAlone(d *draft) {
	b, wanted, private := d.simulated, d.goal.Attachment, d.privateTargets()
	deferral := balancer.Deferral{Part: balancer.PartNetwork, Until: balancer.OldTargetsGone}
	switch {
	case b.Network == 0 && wanted != nil:
		d.do(Attach(*wanted))
	case b.Network == 0, wanted != nil && wanted.IsOf(b):
	case !b.Public:
		// The network is its only way in until the public interface is on.
		d.plan.Defer(balancer.Deferral{Part: balancer.PartNetwork, Until: balancer.HandedOver})
	case len(private) == 0:
		if d.do(Detach{b.Network}) && wanted != nil {
			d.do(Attach(*wanted))
		}
	case d.awaits() != NoWait:
		d.plan.Defer(deferral)
	case wanted == nil:
		d.plan.Defer(deferral.Because("The Service names no network, but the balancer stays in network %d because it still needs its private targets %s. "+
			"Give the nodes ExternalIPs that Hetzner accepts, or name the network in robotlb/lb-network.", b.Network, listTargets(private)))
	default:
		d.plan.Defer(deferral.Because("The balancer keeps address %s in network %d because it still needs its private targets %s. "+
			"Give the nodes ExternalIPs that Hetzner accepts, and remove any private target that was added by hand.", b.PrivateIP, b.Network, listTargets(private)))
	}
}

// reattach changes the network or the private IP. Hetzner can do that only by detaching, so traffic
// goes over the nodes' public addresses in the meantime.
func reattach(d *draft) {
	bridged := len(d.privateTargets()) == 0
	unhindered := d.unhindered(func(d *draft) { bridged = bridged || switchToPublicTargets(d) })
	switch {
	case bridged || !unhindered:
	case mayDropPrivateTargets(d):
		dropPrivateTargets(d)
	default:
		stayAttached(d)
		return
	}
	if len(d.privateTargets()) > 0 {
		d.plan.Defer(balancer.Deferral{Part: balancer.PartNetwork, Until: balancer.OldTargetsGone})
	} else if d.do(Detach{d.simulated.Network}) {
		d.do(Attach(*d.goal.Attachment))
		syncTargets(d, addressKindInNetwork(d))
	}
}

// stayAttached defers a move. The rest of the plan has the present network as an interim goal, so that the targets still follow the nodes.
func stayAttached(d *draft) {
	d.plan.Defer(balancer.Deferral{Part: balancer.PartNetwork, Until: balancer.InterruptionAllowed}.Because(
		"The balancer keeps address %s in network %d. Moving it means detaching it, which drops its private targets for some seconds, "+
			"and it cannot reach the nodes publicly meanwhile. To accept that, set robotlb/allow-interruption: \"true\"; "+
			"the new network must be able to take a node, and targets added by hand must be removed first.", d.simulated.PrivateIP, d.simulated.Network))
	// The move may lack only a node that can be added.
	d.plan.FollowsAvailability = d.plan.FollowsAvailability || !slices.ContainsFunc(d.goal.Targets.Nodes, balancer.Node.Wanted)
	d.goal.Attachment, _ = d.PresentAttachment(d.simulated, d.snapshot.Project)
	syncTargets(d, internalAddress)
}

// switchToPublicTargets replaces the private targets by public ones for the duration of a move. It
// plans nothing and reports false unless all private targets can be removed once a public one is healthy, and a node with ready Pods is left.
func switchToPublicTargets(d *draft) bool {
	if !d.goal.Public || !d.simulated.Public || publicTargetsFail(d) && mayDropPrivateTargets(d) {
		return false
	}
	trial := d.trial()
	trial.ignoresHealth = true
	syncTargets(trial, externalDuringMove)
	// A node whose Pods are terminating still passes its checks, but cannot carry the traffic through the move.
	if len(trial.privateTargets()) > 0 || slices.ContainsFunc(d.privateTargets(), replacement{draft: trial}.onlyDrainingBeside) {
		d.learnFrom(trial)
		return false
	}
	trial = d.trial()
	if syncTargets(trial, externalDuringMove); len(trial.privateTargets()) > 0 {
		*d = *trial
		return true
	}
	d.learnFrom(trial)
	// The move goes ahead as soon as the last private target is out.
	for _, step := range trial.plan.Steps[len(d.plan.Steps):] {
		if len(d.privateTargets()) > 0 {
			d.do(step)
		}
	}
	return true
}

// publicTargetsFail reports whether public targets were tried for a move, and stayed unhealthy.
func publicTargetsFail(d *draft) bool {
	return !d.attempt.ChecksPending && onlyOtherKindWorks(d, false, d.privateTargets())
}

// mayDropPrivateTargets reports whether the Service allows an interruption, and some node can become a target in the new network.
func mayDropPrivateTargets(d *draft) bool {
	if !d.goal.AllowInterruption || slices.ContainsFunc(d.privateTargets(), func(t balancer.Target) bool { return !d.manages(t) }) {
		return false
	}
	reachable := func(t balancer.Target) bool {
		_, refused := d.snapshot.Refusals[RouteTo(t, d.goal.Attachment.Network.ID)]
		return !refused && incompatibility(d, t, internalAddress) == "" && outsideNetwork(d, t) == "" && serverIncompatibility(d, t) == ""
	}
	return slices.ContainsFunc(d.goal.Targets.Nodes, func(n balancer.Node) bool { return n.Wanted() && slices.ContainsFunc(n.Internal, reachable) })
}

// dropPrivateTargets removes the private targets, which interrupts traffic.
func dropPrivateTargets(d *draft) {
	private := d.privateTargets()
	// If one target cannot be removed, the balancer cannot be detached, so the others should keep serving.
	if slices.ContainsFunc(private, func(t balancer.Target) bool { return d.avoids(RemoveTarget{t}) }) {
		return
	}
	// The healthy ones go last. They serve until then, and show the next plan that the public ones are at fault.
	results := d.simulated.IndexHealth()
	servesNothing := func(t balancer.Target) bool {
		return !slices.ContainsFunc(results[t], func(h balancer.TargetHealth) bool { return h.Health == balancer.Healthy })
	}
	for _, target := range slicex.MatchesFirst(private, servesNothing) {
		d.do(RemoveTarget{target})
	}
}
