package plan

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// addFallbackTargets lets the targets follow the nodes while a change between private and public
// targets is deferred: a node gets the old kind of target too.
func addFallbackTargets(d *draft, choices []nodeTarget, private bool) {
	old := unneededTargets(d, choices)
	if !onlyOtherKindWorks(d, private, old) {
		return
	}
	// For a listener that the old kind does not serve either, the next plan would remove the target again.
	r := replacementOf(d, choices)
	if !slices.ContainsFunc(r.withoutHealthyTarget, func(l balancer.Listener) bool {
		return d.staysHeld() || slices.ContainsFunc(old, func(t balancer.Target) bool { return r.results.Of(t, l.Port) == balancer.Healthy })
	}) {
		return
	}
	for _, c := range choices {
		if c.target.Private() != private || !c.node.Wanted() || !c.node.CanServe() || d.isFull() {
			continue
		}
		// A server cannot be a target by both of its addresses.
		targets := slicex.Filter(c.node.Targets(), func(t balancer.Target) bool { return t.IP.IsValid() && t.Private() != private })
		if slices.ContainsFunc(targets, d.simulated.HasTarget) {
			continue
		}
		if target, found := slicex.Find(targets, func(t balancer.Target) bool { return fitsPresentAttachment(d, t) }); found {
			d.do(AddTarget{target, c.node.Name})
		}
	}
}

// fitsPresentAttachment reports whether Hetzner may take an IP target on the balancer as it is,
// whatever network the goal has.
func fitsPresentAttachment(d *draft, target balancer.Target) bool {
	if _, refused := d.snapshot.Refusals[RouteTo(target, d.simulated.Network)]; refused || !canReach(d, target) {
		return false
	}
	if !target.Private() {
		return true
	}
	d.Needs(Networks)
	network, _ := d.snapshot.NetworkByID(d.simulated.Network)
	return balancer.Within(network.VSwitchRanges(), target.IP)
}

// onlyOtherKindWorks reports whether the checks fail for private targets while an old public one works,
// or did when the change was deferred; or the other way round.
func onlyOtherKindWorks(d *draft, private bool, old []balancer.Target) bool {
	results := d.simulated.IndexHealth()
	fails := func(t balancer.Target) bool { return hasResult(results, t, balancer.Unhealthy) }
	works := func(t balancer.Target) bool {
		return t.Private() != private && (d.staysHeld() || hasResult(results, t, balancer.Healthy))
	}
	return slices.ContainsFunc(unproven(d, results, private), fails) && slices.ContainsFunc(old, works)
}

// unproven returns the nodes' targets of one kind, while no target of that kind is healthy. A target of no node may fail for reasons of its own.
func unproven(d *draft, results balancer.HealthIndex, private bool) []balancer.Target {
	ofKind := slicex.Filter(d.simulated.Targets, func(t balancer.Target) bool { return t.Private() == private })
	// The old targets of a hand-over are other machines, and say nothing of the nodes' addresses.
	if hasListenersToMove(d) || slices.ContainsFunc(ofKind, func(t balancer.Target) bool { return hasResult(results, t, balancer.Healthy) }) {
		return nil
	}
	return slicex.Filter(ofKind, func(t balancer.Target) bool { return d.node(t) != nil })
}

func hasResult(results balancer.HealthIndex, target balancer.Target, health balancer.Health) bool {
	return slices.ContainsFunc(results[target], func(h balancer.TargetHealth) bool { return h.Health == health })
}
