package resolve

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/sharing"
	"robotlb/internal/slicex"
)

// release resolves the goal of a Service that no longer needs its balancer. It works with invalid annotations, and finds
// no problem. The finalizer may be removed once the decision has no steps, has no avoided steps and does not set Leave.
func release(in input, departure desired.Departure) (r resolution) {
	record := in.Record
	if !in.IsShared() {
		record = in.Identity.RecordToRelease(in.Project.Balancers)
	}
	b := record.Balancer
	if b == nil && departure.MayOwnCertificates {
		removeCertificates(in, &r, record)
	}
	warnOfHeldHandOver(in, &r)
	if b == nil || in.IsOutside() {
		return r
	}
	r.goal.Balancer, r.owned, r.external = b, record.Owned() || in.IsShared(), !record.MayLabel
	rest := leftBehind(in, departure, &r.Reads)
	// Kubernetes may give the nodePorts to any other Service, so no listener stays.
	empty := plan.Removal{Listeners: b.Listeners, Targets: b.Targets}
	switch {
	case departure.StillLoadBalancer && keptItsClass(in, b):
		// The operator's class settings have changed. A mistake in those must not cost every Service its address.
		r.leave = true
		r.Warn(notice.NoLongerServed,
			"The operator's class settings no longer cover this Service, so balancer %s is left as it is, and its targets go stale. "+
				"Restore ROBOTLB_LOAD_BALANCER_CLASS and ROBOTLB_REQUIRE_CLASS, or re-create the Service with the class (robotlb/deletion-policy: retain keeps the address).", b)
	case rest.Labels != nil:
		r.goal.Removal.Listeners, r.goal.Last.To, r.goal.Confidential = rest.Listeners, rest.Labels, owner.Confidential(record, rest.Labels)
		removeMembersCertificates(in, &r, rest.Listeners)
	case !record.MayDelete:
		return leave(in, record, r)
	// A balancer in transit is retained, not deleted: the hand-over was never completed.
	case rest.Retain || b.Protected || owner.InTransit(b):
		r.goal.Removal, r.goal.Last = empty, plan.Relabel{To: rest.Reserved.WrittenTo(owner.Released(record)), Purpose: plan.ToRetain}
	default:
		if r.goal.End = plan.Discard; record.MayOrderCertificates() {
			removeCertificates(in, &r, record)
		}
	}
	return r
}

// warnOfHeldHandOver is the last word on such a balancer, which is not among the orphans either.
func warnOfHeldHandOver(in input, r *resolution) {
	if held, _ := in.Identity.HeldHandOver(in.Project.Balancers, in.Identity.Ports); held != nil && !in.IsShared() {
		r.Warn(notice.ChangeHeldBack, "Balancer %s is labelled for the Service, but nothing shows that a controller made it, so it is left as it is, and still billed. If nobody needs it, delete it.", held)
	}
}

func leftBehind(in input, departure desired.Departure, reads *plan.Reads) sharing.Departure {
	if !in.IsShared() || in.AreGuests() {
		return sharing.Departure{Retain: departure.Retain}
	}
	return sharing.Depart(in.Group, departure, func(m desired.Member) bool {
		// Without a source, the settings are those that the balancer has.
		a := admit(in, m, sharing.SettingsOf(in.Group, sharing.Source{Inherited: true}, reads))
		reads.Needs(a.Needed)
		return a.problem == nil
	})
}

// keptItsClass goes by the status on a shared balancer, which records no class. A change of class clears the status.
func keptItsClass(in input, b *balancer.Balancer) bool {
	if in.IsShared() {
		return in.Identity.Had(b)
	}
	return owner.ServedUnder(b, in.Identity.Owner.Class)
}

func removeCertificates(in input, r *resolution, record owner.Record) {
	r.NeedsFresh(plan.Certificates)
	r.goal.Removal.Certificates, _ = removableCertificates(record, in.Project)
}

// removeMembersCertificates is for a member that leaves others behind. Those may be ignored, and so have no sync in which to clean up.
func removeMembersCertificates(in input, r *resolution, closed []balancer.Listener) {
	if !in.Record.MayOrderCertificates() {
		return
	}
	removeCertificates(in, r, in.Record)
	open := slicex.Without(in.Record.Balancer.Listeners, func(l balancer.Listener) bool {
		return slices.ContainsFunc(closed, func(other balancer.Listener) bool { return other.Port == l.Port })
	})
	asked := sharing.AskedDomains(in.Group)
	r.goal.Removal.Certificates = slicex.Without(r.goal.Removal.Certificates, func(c balancer.Certificate) bool {
		return balancer.Presents(open, c.ID) || containsSet(asked, c.Domains)
	})
}
