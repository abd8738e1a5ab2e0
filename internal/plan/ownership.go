package plan

import (
	"maps"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// findBalancer sets the Service's balancer, if it has one.
func (p *planner) findBalancer() error {
	if claim, found := p.spec.Find(p.snapshot.Balancers); found {
		p.observe(claim)
	}
	return nil
}

func (p *planner) observe(claim balancer.Claim) {
	p.simulated, p.plan.Balancer, p.plan.Owned = claim.Balancer, claim.Balancer, claim.Basis == balancer.ByUID
	for _, other := range claim.Duplicates {
		p.warn(notice.DuplicateBalancer,
			"Balancer %s is labelled for this Service too, but %s is the one served. Delete the one you do not want (%s), or remove its robotlb/ labels.",
			other, claim.Balancer, other.DeleteCommand())
	}
}

// claim plans the label update, and reports whether the Service then owns the balancer, so that
// robotlb may change it.
func (p *planner) claim(labels balancer.Labels) bool {
	if !maps.Equal(labels, p.simulated.Labels) {
		step := SetLabels{Balancer: p.simulated, To: labels}
		if p.simulated.Labels[balancer.LabelClaimedUID] != p.spec.Owner.UID || p.simulated.HandedOver() || !p.simulated.Labels.Has(balancer.LabelServiceUID) {
			step.Purpose = ToAdopt
		}
		p.do(step)
	}
	return p.simulated.Labels[balancer.LabelServiceUID] == p.spec.Owner.UID
}
