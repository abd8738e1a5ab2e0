package preview

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/resolve"
	"robotlb/internal/slicex"
)

// future is what the plans so far would do to the project. The operator needs
// none, since its writes show in its next read.
type future struct {
	// changed holds existing balancers as they would be, nil for deleted.
	changed             map[int64]*balancer.Balancer
	deletedCertificates map[int64]bool
	// reservations are kept apart because a balancer that does not exist has no ID for a message to name.
	reservations map[reservation]types.NamespacedName
	// creating is for plan.Snapshot.Creating.
	creating map[string][]string
	// founders holds whose plan creates a shared balancer.
	founders map[balancer.Group]types.NamespacedName
}

// reservation is something that only one balancer of a project can have.
type reservation struct {
	reason           notice.Reason
	what, annotation string
}

func newFuture() *future {
	return &future{
		changed: map[int64]*balancer.Balancer{}, deletedCertificates: map[int64]bool{},
		reservations: map[reservation]types.NamespacedName{}, creating: map[string][]string{}, founders: map[balancer.Group]types.NamespacedName{},
	}
}

// adjust returns the project as the plans so far would leave it.
func (f *future) adjust(snapshot plan.Snapshot) plan.Snapshot {
	balancers := make([]*balancer.Balancer, 0, len(snapshot.Balancers))
	for _, b := range snapshot.Balancers {
		if after, changed := f.changed[b.ID]; changed {
			b = after
		}
		if b != nil {
			balancers = append(balancers, b)
		}
	}
	snapshot.Balancers, snapshot.Creating = balancers, f.creating
	snapshot.Certificates = slicex.Without(snapshot.Certificates, func(c balancer.Certificate) bool { return f.deletedCertificates[c.ID] })
	return snapshot
}

func (f *future) record(subject Subject, owner owner.Owner, p resolve.Decision) {
	service := subject.Key()
	if p.Balancer != nil && len(p.Steps) > 0 {
		f.changed[p.Balancer.ID] = p.Result
	}
	for _, step := range p.Steps {
		switch step := step.(type) {
		case plan.Create:
			f.creating[owner.Namespace] = append(f.creating[owner.Namespace], owner.UID)
		case plan.DeleteCertificate:
			f.deletedCertificates[step.Certificate.ID] = true
		}
	}
	for _, r := range reservationsOf(p) {
		f.reservations[r] = service
	}
}

// conflict returns a *notice.Problem if an earlier plan takes something that this one needs.
func (f *future) conflict(p resolve.Decision) error {
	for _, r := range reservationsOf(p) {
		if other, taken := f.reservations[r]; taken {
			return notice.Stop(r.reason, "Service %s would take %s too, and only the one that is served first gets it. Give one of them another with %s or, "+
				"to have one balancer for both, give both Services the same robotlb/shared-balancer.",
				other, r.what, r.annotation)
		}
	}
	return nil
}

func reservationsOf(p resolve.Decision) []reservation {
	var reservations []reservation
	for _, step := range p.Steps {
		switch step := step.(type) {
		case plan.Create:
			reservations = append(reservations, reservation{notice.BalancerConflict, fmt.Sprintf("the name %q", step.Balancer.Name), "robotlb/balancer"})
			for _, address := range []balancer.PublicAddress{step.Balancer.IPv4, step.Balancer.IPv6} {
				if address.PrimaryIP != 0 {
					reservations = append(reservations, reservation{notice.PrimaryIPUnavailable, "Primary IP " + address.IP.String(), "robotlb/lb-primary-ip"})
				}
			}
		case plan.Attach:
			if step.IP.IsValid() {
				reservations = append(reservations, reservation{notice.NetworkUnusable, fmt.Sprintf("address %s in network %q", step.IP, step.Network.Name), "robotlb/lb-private-ip"})
			}
		}
	}
	return reservations
}
