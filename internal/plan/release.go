package plan

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// Release plans the end of a Service's hold on its balancer. It needs no valid
// annotation, and has no Problem to report. When it has no steps, none
// avoided, and does not say Leave, the Service may go.
func Release(release balancer.Release, snapshot Snapshot, attempt Attempt) (Plan, error) {
	p := &builder{snapshot: snapshot, attempt: attempt}
	p.needs(Balancers)
	// Weaker evidence is enough to use a balancer, but not to delete one.
	claim, found := release.Find(snapshot.Balancers)
	if found && (claim.Basis == balancer.ByUID || claim.Basis == balancer.ByRustName) {
		p.now, p.plan.Balancer, p.plan.Owned = claim.Balancer, claim.Balancer, claim.Basis == balancer.ByUID
	}
	switch {
	case p.now == nil:
		if release.MayOwnCertificates {
			p.deleteCertificates(release.Owner)
		}
	case release.StillLoadBalancer && p.now.ServedUnder(release.Owner.Class):
		// The Service is as it was, so the operator's settings changed. One
		// slip in those must not cost every Service its address.
		p.plan.Leave = true
		p.warn(notice.NoLongerServed,
			"The operator's class settings no longer cover this Service, so balancer %s is left as it is, and its targets go stale. "+
				"Restore ROBOTLB_LOAD_BALANCER_CLASS and ROBOTLB_REQUIRE_CLASS, or re-create the Service with the class (robotlb/deletion-policy: retain keeps the address).", p.now)
	case release.Retain || p.now.Protected:
		p.retain(release.Owner)
	default:
		p.remove(release.Owner)
	}
	return p.finish(nil)
}

// retain empties the balancer, because its nodePorts may go to any other
// Service. The labels change last: they end our right to touch it.
func (p *builder) retain(owner balancer.Owner) {
	for _, listener := range p.now.Listeners {
		p.do(RemoveListener{listener})
	}
	for _, target := range p.now.Targets {
		p.do(RemoveTarget{target})
	}
	if len(p.plan.Avoided) == 0 {
		p.do(SetLabels{Balancer: p.now, To: p.now.Labels.Retained(owner), Purpose: ToRetain, Final: true})
	}
}

// remove deletes the balancer last, because its marker is what leads to the certificates.
func (p *builder) remove(owner balancer.Owner) {
	if p.now.Labels.Has(balancer.MarkerCertificates) {
		p.deleteCertificates(owner)
	}
	if len(p.plan.Avoided) == 0 {
		p.do(Delete{p.now})
	}
}

func (p *builder) deleteCertificates(owner balancer.Owner) {
	p.needsFresh(Certificates)
	for _, certificate := range slices.DeleteFunc(p.ownCertificates(owner), p.usedElsewhere) {
		if p.closePortsUsing(certificate) {
			p.do(DeleteCertificate{Certificate: certificate})
		}
	}
}

func (p *builder) closePortsUsing(certificate balancer.Certificate) bool {
	if p.now == nil {
		return true
	}
	for _, listener := range p.now.Listeners {
		if slices.Contains(listener.HTTP.Certificates, certificate.ID) {
			p.do(RemoveListener{listener})
		}
	}
	return !p.now.UsesCertificate(certificate.ID)
}
