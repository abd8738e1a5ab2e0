package plan

import (
	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

func orderCertificates(d *draft) {
	for _, managed := range d.goal.Ordered {
		present, domains := managed.Present, notice.List(managed.Order.Domains)
		if present != nil && present.State == balancer.Issued {
			continue
		}
		d.NeedsFresh(Certificates)
		switch {
		case present != nil && present.State != balancer.IssuePending && !retryIfForced(d, *present):
			d.plan.Warn(notice.CertificateFailed,
				"Hetzner could not issue or renew the certificate for %s: %s. The domains must be in a zone of Hetzner DNS that is delegated to it. "+
					"When that is fixed, change robotlb/reconcile-at to try again.", domains, present.Failure)
		case present != nil || d.do(managed.Order):
			d.plan.Poll |= Certificates
			d.plan.Warn(notice.CertificatePending, "Hetzner is issuing the certificate for %s. Until then its ports stay as they are.", domains)
		}
	}
}

// retryIfForced retries a failed certificate only when the user asks for it, and once per attempt,
// because Let's Encrypt locks out clients that fail often.
func retryIfForced(d *draft, certificate balancer.Certificate) bool {
	step := RetryCertificate{Certificate: certificate}
	return d.attempt.Forced && d.attempt.Done[KeyOf(step)] == 0 && d.do(step)
}

// deleteSurplusCertificates reports whether all of them are gone then.
func deleteSurplusCertificates(d *draft) bool {
	gone := true
	for _, c := range d.goal.Surplus {
		unused := !d.simulated.UsesCertificate(c.ID) && (c.Successor == 0 || d.simulated.UsesCertificate(c.Successor))
		gone = unused && d.do(DeleteCertificate{Certificate: c.Certificate}) && gone
	}
	return gone
}
