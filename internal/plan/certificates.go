package plan

import (
	"fmt"
	"slices"
	"strings"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// domainSets lists the managed certificates that the ports ask for.
func (p *planner) domainSets() [][]string {
	var sets [][]string
	for _, port := range p.spec.Ports {
		if len(port.Domains) > 0 && !containsSet(sets, port.Domains) {
			sets = append(sets, port.Domains)
		}
	}
	return sets
}

func containsSet(sets [][]string, domains []string) bool {
	return slices.ContainsFunc(sets, func(set []string) bool { return slices.Equal(set, domains) })
}

// ownCertificates lists what robotlb ordered for the owner's balancer.
func (p *builder) ownCertificates(owner balancer.Owner) []balancer.Certificate {
	p.needs(Certificates)
	var id int64
	if p.simulated != nil {
		id = p.simulated.ID
	}
	return slices.DeleteFunc(slices.Clone(p.snapshot.Certificates), func(c balancer.Certificate) bool {
		return !owner.OwnsCertificate(c, id, p.snapshot.Balancers)
	})
}

// inheritsCertificates reports whether a new balancer replaces a deleted one that left managed
// certificates behind. The marker label was deleted with the old balancer, so the new one needs it
// or the certificates would never be cleaned up.
func (p *planner) inheritsCertificates() bool {
	if !p.spec.HasAddress() {
		return false
	}
	p.needsFresh(Certificates)
	return len(p.ownCertificates(p.spec.Owner)) > 0
}

// usedElsewhere reports whether another balancer uses a certificate that robotlb ordered for this one.
func (p *builder) usedElsewhere(certificate balancer.Certificate) bool {
	return slices.ContainsFunc(p.snapshot.Balancers, func(b *balancer.Balancer) bool {
		return b != p.plan.Balancer && b.UsesCertificate(certificate.ID)
	})
}

func (p *planner) managedCertificate(domains []string) (balancer.Certificate, bool) {
	if certificate, found := p.hccmCertificate(domains); found {
		return certificate, true
	}
	own := p.ownCertificates(p.spec.Owner)
	if i := slices.IndexFunc(own, func(c balancer.Certificate) bool { return slices.Equal(c.Domains, domains) }); i >= 0 {
		return own[i], true
	}
	return balancer.Certificate{}, false
}

func (p *planner) orderCertificates() {
	if !p.marked(balancer.MarkerCertificates) {
		return
	}
	for _, domains := range p.domainSets() {
		certificate, ordered := p.managedCertificate(domains)
		if ordered {
			p.warnOtherDomains(certificate, domains)
		}
		if ordered && certificate.State == balancer.Issued {
			continue
		}
		p.needsFresh(Certificates)
		if ordered && certificate.State != balancer.IssuePending && !p.retryIfForced(certificate) {
			p.warn(notice.CertificateFailed,
				"Hetzner could not issue or renew the certificate for %s: %s. The domains must be in a zone of Hetzner DNS that is delegated to it. "+
					"When that is fixed, change robotlb/reconcile-at to try again.", notice.List(domains), certificate.Failure)
			continue
		}
		if ordered || p.orderCertificate(domains) {
			p.plan.Poll |= Certificates
			p.warn(notice.CertificatePending, "Hetzner is issuing the certificate for %s. Until then its ports stay as they are.", notice.List(domains))
		}
	}
}

func (p *planner) orderCertificate(domains []string) bool {
	step := OrderCertificate{
		// Hetzner keeps names unique, so a repeated order fails with a conflict instead of creating
		// a duplicate.
		Name:    fmt.Sprintf("robotlb-%d-%s", p.simulated.ID, balancer.Digest(strings.Join(domains, ","))),
		Domains: domains,
		Labels:  balancer.CertificateLabels(p.spec.Owner, p.simulated.ID),
	}
	if p.isHCCMsDomains(domains) {
		return p.orderAsHCCM(step)
	}
	return p.do(step)
}

// retryIfForced retries a failed certificate only when the user asks for it, and once per attempt,
// because Let's Encrypt locks out clients that fail often.
func (p *planner) retryIfForced(certificate balancer.Certificate) bool {
	step := RetryCertificate{Certificate: certificate}
	return p.attempt.Forced && p.attempt.Done[KeyOf(step)] == 0 && p.do(step)
}

// deleteUnusedCertificates deletes the managed certificates that nothing needs any more, and
// reports whether any managed certificate remains or is desired.
func (p *planner) deleteUnusedCertificates() bool {
	wanted := p.domainSets()
	if p.share != nil {
		wanted = append(wanted, p.share.otherDomains...)
	}
	left := len(wanted) > 0
	if !p.marked(balancer.MarkerCertificates) {
		return left
	}
	if p.spec.Held.Has(balancer.PartProtocol) || p.share != nil && p.share.keepsCertificates {
		// Which domains a held port wants is not known, and a certificate cannot be ordered again at will.
		return true
	}
	if !left && !p.plan.Foreign {
		// The marker label is about to be removed, after which the certificates are never listed
		// again. One that a stale list misses would be leaked.
		p.needsFresh(Certificates)
	}
	for _, certificate := range p.ownCertificates(p.spec.Owner) {
		inUse := p.isWanted(certificate, wanted) || p.simulated.UsesCertificate(certificate.ID) || p.usedElsewhere(certificate)
		if inUse || !p.do(DeleteCertificate{Certificate: certificate}) {
			left = true
		}
	}
	return left
}

// isWanted allows for a certificate with HCCM's label, which stands for the annotation's domains whatever its own are.
func (p *planner) isWanted(certificate balancer.Certificate, wanted [][]string) bool {
	if containsSet(wanted, certificate.Domains) {
		return !p.isSpare(certificate)
	}
	standsIn, _ := p.hccmCertificate(p.spec.AsHCCM.Domains)
	return standsIn.ID == certificate.ID && containsSet(wanted, p.spec.AsHCCM.Domains)
}

// isSpare reports whether the balancer presents another managed certificate in this one's place. Names
// are unique only for one balancer, so a late order for its predecessor can make a second one.
func (p *planner) isSpare(certificate balancer.Certificate) bool {
	chosen, _ := p.managedCertificate(certificate.Domains)
	return chosen.ID != certificate.ID && slices.Equal(chosen.Domains, certificate.Domains) && p.simulated.UsesCertificate(chosen.ID)
}
