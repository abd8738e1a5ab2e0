package owner

import (
	"fmt"
	"slices"
	"strconv"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// Certificates lists those that robotlb ordered for the balancer, or for an earlier one of its owner that is gone.
func Certificates(r Record, project balancer.Project) []balancer.Certificate {
	return slicex.Filter(project.Certificates, func(c balancer.Certificate) bool {
		id, err := strconv.ParseInt(c.Labels[LabelBalancerID], 10, 64)
		return err == nil && (id == r.BalancerID() || c.Labels[LabelClusterID] == r.Owner.Cluster.ID && r.Owner.namedIn(c.Labels) &&
			!slices.ContainsFunc(project.Balancers, func(b *balancer.Balancer) bool { return b.ID == id }))
	})
}

// CertificateLabels are the labels of a managed certificate.
func CertificateLabels(r Record) balancer.Labels {
	labels := balancer.Labels{LabelBalancerID: strconv.FormatInt(r.BalancerID(), 10)}
	writeName(labels, r.Owner)
	return labels
}

// HCCMCertificateLabels are CertificateLabels with those by which HCCM finds the certificate after a rollback.
func HCCMCertificateLabels(r Record, staging bool) balancer.Labels {
	labels := CertificateLabels(r)
	labels[LabelHCCM] = r.Owner.UID
	mark(labels, "HC-Use-Staging-CA", staging)
	return labels
}

// HasHCCMCertificate reports whether HCCM would take a certificate for the owner's.
func (o Owner) HasHCCMCertificate(c balancer.Certificate) bool { return c.Labels[LabelHCCM] == o.UID }

// CertificateHandOverCommand is the command that makes HasHCCMCertificate true.
func (o Owner) CertificateHandOverCommand(c balancer.Certificate) string {
	return fmt.Sprintf("hcloud certificate add-label --overwrite %d %s=%s", c.ID, LabelHCCM, o.UID)
}
