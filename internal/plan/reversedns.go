package plan

import (
	"cmp"
	"strings"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// syncReverseDNS sets the reverse DNS names, and resets only those that robotlb set.
func (p *planner) syncReverseDNS() {
	if !p.simulated.Public {
		return
	}
	for _, step := range []SetReverseDNS{{To: p.spec.ReverseDNS.IPv4}, {IPv6: true, To: p.spec.ReverseDNS.IPv6}} {
		address := *step.Address(p.simulated)
		step.From = address.ReverseDNS
		if address.Blocked {
			p.warn(notice.AddressBlocked, "Hetzner has blocked the balancer's address %s. Contact Hetzner's support.", address.IP)
		}
		// A balancer that this plan creates or makes public has its addresses by then.
		known := address.IP.IsValid() || p.plan.Balancer == nil || !p.plan.Balancer.Public
		if known && !p.spec.Held.Has(balancer.PartReverseDNS) && p.changesReverseDNS(step) {
			p.do(step)
		}
	}
}

func (p *planner) changesReverseDNS(step SetReverseDNS) bool {
	if p.spec.Owner.AsHCCM {
		return step.To != "" && !strings.EqualFold(strings.TrimSuffix(step.From, "."), step.To)
	}
	return step.From != step.To && p.simulated.Labels.Has(balancer.MarkerReverseDNS(cmp.Or(step.To, step.From)))
}
