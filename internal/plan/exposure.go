package plan

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

const acknowledge = `robotlb/ignore-source-ranges: "true"`

// guardSourceRanges keeps a Service with loadBalancerSourceRanges, which Hetzner cannot enforce,
// from becoming reachable by everyone. A balancer that is public already stays public, because
// cutting it off would cause an outage that nobody asked for.
func (p *planner) guardSourceRanges() error {
	const cause = "The Service restricts its sources (loadBalancerSourceRanges), which a Hetzner balancer cannot enforce"
	if !p.spec.RestrictsSources {
		return nil
	}
	inUse := p.simulated != nil && !p.simulated.Retained()
	switch {
	case !p.spec.Public:
		p.warn(notice.SourceRangesNotEnforced, "%s: everything in the network can connect. Filter in the application, and acknowledge it with %s.", cause, acknowledge)
	case inUse && p.simulated.Public:
		p.warn(notice.SourceRangesNotEnforced, "%s: everyone on the internet can connect. Filter in the application, and acknowledge it with %s.", cause, acknowledge)
	case inUse && p.spec.Network != "":
		p.public = false
		p.warn(notice.ChangeHeldBack, "%s, so the balancer stays private. To open it to everyone, set %s.", cause, acknowledge)
	default:
		return notice.Stop(notice.SourceRangesUnsupported,
			`%s, so it gets no public balancer. Keep it private with robotlb/lb-public-interface: "false", or open it to everyone with %s.`, cause, acknowledge)
	}
	return nil
}

// enablePublicInterface removes the unwanted listeners first, because they would otherwise be
// public for a moment.
func (p *planner) enablePublicInterface() {
	if !p.public || p.simulated.Public {
		return
	}
	avoided := len(p.plan.Avoided)
	p.syncListeners()
	if len(p.plan.Avoided) == avoided {
		p.do(SetPublic{On: true})
	}
}

func (p *planner) disablePublicInterface() {
	if p.public || !p.simulated.Public {
		return
	}
	public := slices.DeleteFunc(slices.Clone(p.simulated.Targets), balancer.Target.Private)
	switch {
	case p.simulated.Network == 0:
	case len(public) > 0:
		p.warn(notice.ChangeHeldBack,
			"The balancer is still public, and its listeners stay as they are, because it still needs the public targets %s. "+
				"Give it a node that it can reach privately, and remove any public target that was added by hand.", notice.List(names(public, balancer.Target.String)))
	default:
		p.do(SetPublic{On: false})
	}
}

// syncReverseDNS sets the reverse DNS names, and resets only those that robotlb set.
func (p *planner) syncReverseDNS() {
	if !p.simulated.Public {
		return
	}
	for _, ipv6 := range []bool{false, true} {
		step := SetReverseDNS{IPv6: ipv6, To: p.spec.ReverseDNS}
		address := *step.Address(p.simulated)
		step.From = address.ReverseDNS
		if address.Blocked {
			p.warn(notice.AddressBlocked, "Hetzner has blocked the balancer's address %s. Contact Hetzner's support.", address.IP)
		}
		marked := step.To
		if marked == "" {
			marked = step.From
		}
		// A balancer that this plan creates or makes public has its addresses by then.
		known := address.IP.IsValid() || p.plan.Balancer == nil || !p.plan.Balancer.Public
		if step.From != step.To && known && p.simulated.Labels.Has(balancer.MarkerReverseDNS(marked)) {
			p.do(step)
		}
	}
}
