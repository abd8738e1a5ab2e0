package hccm

import (
	"cmp"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/slicex"
)

// Certificate is the managed certificate that HCCM's annotations ask for.
type Certificate struct {
	// Domains are sorted. The one certificate with HCCM's label stands for them, whatever its own are.
	Domains []string
	Name    string
	Staging bool
}

// IsFor reports whether the domains are those that HCCM's annotation lists.
func (c Certificate) IsFor(domains []string) bool { return slices.Equal(domains, c.Domains) }

// FindCertificate finds the managed certificate for some domains by its label, as HCCM does.
func (s Settings) FindCertificate(domains []string, r owner.Record, all []balancer.Certificate) (balancer.Certificate, bool) {
	labelled := slicex.Filter(all, func(c balancer.Certificate) bool {
		return s.On && r.Owner.HasHCCMCertificate(c) && (s.Certificate.IsFor(domains) || slices.Equal(c.Domains, domains))
	})
	if len(labelled) == 0 {
		return balancer.Certificate{}, false
	}
	presented := slices.IndexFunc(labelled, func(c balancer.Certificate) bool { return r.Balancer != nil && r.Balancer.UsesCertificate(c.ID) })
	return labelled[max(presented, 0)], true
}

// WarnOtherDomains warns if a certificate that was found by its label is not for the domains asked for.
func WarnOtherDomains(c balancer.Certificate, domains []string, report *balancer.Report) {
	if !slices.Equal(c.Domains, domains) {
		report.Warn(notice.IneffectiveAnnotation,
			"Certificate %s (ID %d) is for %s, and as with Hetzner's cloud controller manager it does not follow the annotation, which lists %s. "+
				"To have it replaced, list the domains in robotlb/lb-certificate-domains.",
			notice.Quote(c.Name), c.ID, notice.List(c.Domains), notice.List(domains))
	}
}

// Order returns the name and the labels by which HCCM finds the certificate after a rollback. It fails if the name is taken.
func (c Certificate) Order(r owner.Record, tenant bool, all []balancer.Certificate) (name string, labels balancer.Labels, err error) {
	name = cmp.Or(c.Name, "ccm-managed-certificate-"+r.Owner.UID)
	other, taken := slicex.Find(all, func(other balancer.Certificate) bool { return other.Name == name })
	if !taken {
		return name, owner.HCCMCertificateLabels(r, c.Staging), nil
	}
	handOver := "hand it over: " + r.Owner.CertificateHandOverCommand(other)
	if tenant {
		handOver = "ask an administrator to hand it over."
	}
	return "", nil, notice.Stop(notice.CertificateFailed,
		"The name %s is taken by a certificate that is not this Service's. Choose another name or, if no other Service uses that certificate, %s", notice.Quote(name), handOver)
}
