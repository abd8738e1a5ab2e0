package plan

import (
	"slices"

	"robotlb/internal/balancer"
)

// addFallbackTargets lets the targets follow the nodes while a change between private and public
// targets is held: a node gets the old kind of target too.
func (p *planner) addFallbackTargets(choices []nodeTarget, private bool) {
	if !p.onlyOtherKindWorks(private, p.unneededTargets(choices)) || len(p.replacement(choices).exposed) == 0 {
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

// onlyOtherKindWorks reports whether the checks fail for private targets and pass for one of the old
// public ones, or the other way round. A hand-over says nothing of that, since its old targets are other machines.
func (p *planner) onlyOtherKindWorks(private bool, old []balancer.Target) bool {
	var fails, works bool
	results := p.simulated.IndexHealth()
	for _, target := range p.simulated.Targets {
		for _, h := range results[target] {
			switch sameKind := target.Private() == private; {
			case sameKind && h.Health == balancer.Healthy:
				return false
			case sameKind:
				fails = fails || h.Health == balancer.Unhealthy
			default:
				works = works || h.Health == balancer.Healthy && slices.Contains(old, target)
			}
		}
	}
	return fails && works && !slices.ContainsFunc(p.simulated.Listeners, p.movesInHandOver)
}
