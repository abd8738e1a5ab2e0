package plan

import (
	"cmp"
	"slices"

	"robotlb/internal/balancer"
)

// reportViolation makes the first thing that the balancer keeps against the policy the plan's
// problem. It holds no part: a rule that is tightened takes nothing from a live balancer.
func (p *planner) reportViolation() {
	if b := p.simulated; b != nil && p.spec.Limits.Applies {
		p.plan.Problem = cmp.Or(p.plan.Problem, p.keptSwitch(b), p.keptType(b), p.denyLocation(b.Location), p.keptNetwork(b), p.keptPrimaryIP(), p.keptCertificate(b), p.overLimit())
	}
}

func (p *planner) keptSwitch(b *balancer.Balancer) error {
	switch limits := p.spec.Limits; {
	case limits.NoPublic && b.Public && p.public:
		return errPublicDenied
	case limits.NoRetain && (p.spec.Retains || p.spec.Protect || b.Protected):
		return errRetainDenied
	}
	return nil
}

func (p *planner) keptType(b *balancer.Balancer) error {
	// A balancer on its way to an allowed type needs no edit.
	if p.allowsType(b.Type) || p.wantedType.Name != "" && p.allowsType(p.wantedType) {
		return nil
	}
	return limitedTypes.denied(b.Type.Name, p.spec.Limits.Types)
}

func (p *planner) keptNetwork(b *balancer.Balancer) error {
	allowed := p.spec.Limits.Networks
	if p.network == nil || p.network.ID != b.Network || allows(allowed, p.snapshot.Networks, identifyNetwork, b.Network) {
		return nil
	}
	return limitedNetworks.denied(p.network.Name, allowed)
}

func (p *planner) keptPrimaryIP() error {
	for _, reference := range p.spec.PrimaryIPs {
		if err := p.denyPrimaryIP(reference); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) keptCertificate(b *balancer.Balancer) error {
	limits := p.spec.Limits
	for _, domains := range p.domainSets() {
		if err := deniedDomain(limits, domains); err != nil {
			return err
		}
	}
	if !limits.Certificates.Limited && !limits.CertificateDomains.Limited || balancer.CountCertificates(b.Listeners) == 0 {
		return nil
	}
	own := p.ownCertificates(p.spec.Owner)
	for _, certificate := range b.Presented(p.snapshot.Certificates) {
		ordered := certificate.Labels[balancer.LabelHCCM] == p.spec.Owner.UID || slices.ContainsFunc(own, func(c balancer.Certificate) bool { return c.ID == certificate.ID })
		switch {
		case ordered:
			if err := deniedDomain(limits, certificate.Domains); err != nil {
				return err
			}
		case !allows(limits.Certificates, p.snapshot.Certificates, identifyCertificate, certificate.ID):
			return limitedCertificates.denied(certificate.Name, limits.Certificates)
		}
	}
	return nil
}
