package plan

import (
	"slices"

	"robotlb/internal/balancer"
)

// remove plans the Removal, and the ends other than Serve. Labels and the balancer itself go last, because they are
// all that tells a later reconcile that something is left to clean up.
func remove(d *draft) {
	for _, listener := range d.goal.Removal.Listeners {
		d.do(RemoveListener{listener})
	}
	for _, target := range d.goal.Removal.Targets {
		d.do(RemoveTarget{target})
	}
	for _, certificate := range d.goal.Removal.Certificates {
		if closePortsUsing(d, certificate) {
			d.do(DeleteCertificate{Certificate: certificate})
		}
	}
	if len(d.plan.Avoided) > 0 {
		return
	}
	d.relabel(d.goal.Last, true)
	if d.goal.End == Discard {
		d.do(Delete{d.simulated})
	}
}

func closePortsUsing(d *draft, certificate balancer.Certificate) bool {
	if d.simulated == nil {
		return true
	}
	for _, listener := range d.simulated.Listeners {
		if slices.Contains(listener.HTTP.Certificates, certificate.ID) {
			d.do(RemoveListener{listener})
		}
	}
	return !d.simulated.UsesCertificate(certificate.ID)
}
