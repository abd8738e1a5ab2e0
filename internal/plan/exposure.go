package plan

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

const acknowledge = `robotlb/ignore-source-ranges: "true"`

// guardSources keeps a Service that expects a source filter from becoming
// reachable by everyone. One that already is stays so: cutting it off would be
// an outage that nobody asked for.
func (p *planner) guardSources() error {
	const cause = "The Service restricts its sources (loadBalancerSourceRanges), which a Hetzner balancer cannot enforce"
	if !p.spec.RestrictsSources {
		return nil
	}
	inUse := p.now != nil && !p.now.Retained()
	switch {
	case !p.spec.Public:
		p.warn(notice.SourceRangesNotEnforced, "%s: everything in the network can connect. Filter in the application, and acknowledge it with %s.", cause, acknowledge)
	case inUse && p.now.Public:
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

// goPublic closes the ports that are no longer wanted first, or they would be public for a moment.
func (p *planner) goPublic() {
	if !p.public || p.now.Public {
		return
	}
	avoided := len(p.plan.Avoided)
	p.syncListeners()
	if len(p.plan.Avoided) == avoided {
		p.do(SetPublic{On: true})
	}
}

func (p *planner) goPrivate() {
	if p.public || !p.now.Public {
		return
	}
	public := slices.DeleteFunc(slices.Clone(p.now.Targets), balancer.Target.Private)
	switch {
	case p.now.Network == 0:
	case len(public) > 0:
		p.warn(notice.ChangeHeldBack,
			"The balancer is still public, and its listeners stay as they are, because it still needs the public targets %s. "+
				"Give it a node that it can reach privately, and remove any public target that was added by hand.", notice.List(names(public, balancer.Target.String)))
	default:
		p.do(SetPublic{On: false})
	}
}

// nameAddresses sets the reverse DNS names, and resets only those that robotlb set.
func (p *planner) nameAddresses() {
	if !p.now.Public {
		return
	}
	for _, ipv6 := range []bool{false, true} {
		step := SetReverseDNS{IPv6: ipv6, To: p.spec.ReverseDNS}
		address := *step.Address(p.now)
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
		if step.From != step.To && known && p.now.Labels.Has(balancer.MarkerReverseDNS(marked)) {
			p.do(step)
		}
	}
}
