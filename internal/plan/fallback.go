package plan

import (
	"slices"

	"robotlb/internal/balancer"
)

// addFallbackTargets lets the targets follow the nodes while a change between private and public
// targets is held: a node gets the old kind of target too.
func (p *planner) addFallbackTargets(choices []nodeTarget, private bool) {
	if !p.heldOnOtherKind(private, p.unneededTargets(choices)) || len(p.replacement(choices).exposed) == 0 {
		return
	}
	for _, c := range choices {
		if c.target.Private() != private || !c.node.Wanted() || !c.node.CanServe() || p.simulated.UsedSlots() >= p.simulated.Type.MaxTargets {
			continue
		}
		// A server cannot be a target by both of its addresses.
		targets := slices.DeleteFunc(c.node.Targets(), func(t balancer.Target) bool { return !t.IP.IsValid() || t.Private() == private })
		if slices.ContainsFunc(targets, p.simulated.HasTarget) {
			continue
		}
		if i := slices.IndexFunc(targets, p.fitsPresentAttachment); i >= 0 {
			p.do(AddTarget{targets[i], c.node.Name})
		}
	}
}

// fitsPresentAttachment reports whether Hetzner may take an IP target on the balancer as it is,
// whatever network the Service asks for.
func (p *planner) fitsPresentAttachment(target balancer.Target) bool {
	if _, refused := p.snapshot.Refusals[RouteTo(target, p.simulated.Network)]; refused || !p.canReach(target) {
		return false
	}
	if !target.Private() {
		return true
	}
	p.needs(Networks)
	return slices.ContainsFunc(p.snapshot.Networks, func(n balancer.Network) bool {
		return n.ID == p.simulated.Network && balancer.Within(n.VSwitchRanges(), target.IP)
	})
}

// heldOnOtherKind reports whether the checks fail for private targets while an old public one works,
// or did when the change was held; or the other way round.
func (p *planner) heldOnOtherKind(private bool, old []balancer.Target) bool {
	// The old targets of a hand-over are other machines, and say nothing of the nodes' addresses.
	if p.hasListenersToMove() {
		return false
	}
	var fails, works bool
	results := p.simulated.IndexHealth()
	for _, target := range p.simulated.Targets {
		for _, h := range results[target] {
			switch sameKind := target.Private() == private; {
			case sameKind && h.Health == balancer.Healthy:
				return false
			case sameKind:
				// A target of no node may fail for reasons of its own.
				fails = fails || h.Health == balancer.Unhealthy && p.nodes[target] != nil
			default:
				works = works || (h.Health == balancer.Healthy || p.attempt.WasHeld) && slices.Contains(old, target)
			}
		}
	}
	return fails && works
}
