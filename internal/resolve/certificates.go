package resolve

import (
	"fmt"
	"slices"
	"strings"

	"robotlb/internal/balancer"
	"robotlb/internal/hccm"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/sharing"
	"robotlb/internal/slicex"
)

// domainSets lists the managed certificates that the ports ask for.
func domainSets(ports []sharing.Port) [][]string {
	var sets [][]string
	for _, port := range ports {
		if len(port.Domains) > 0 && !containsSet(sets, port.Domains) {
			sets = append(sets, port.Domains)
		}
	}
	return sets
}

func containsSet(sets [][]string, domains []string) bool {
	return slices.ContainsFunc(sets, func(set []string) bool { return slices.Equal(set, domains) })
}

// findManaged returns the managed certificate that was ordered for some domains.
func findManaged(in input, s sharing.Settings, domains []string, reads *plan.Reads) (balancer.Certificate, bool) {
	reads.Needs(plan.Certificates)
	if c, found := s.HCCM.FindCertificate(domains, in.Record, in.Project.Certificates); found {
		return c, true
	}
	return slicex.Find(owner.Certificates(in.Record, in.Project), func(c balancer.Certificate) bool { return slices.Equal(c.Domains, domains) })
}

// removableCertificates lists what robotlb ordered for the balancer, but for those that another balancer presents.
func removableCertificates(record owner.Record, project balancer.Project) (removable []balancer.Certificate, all bool) {
	own := owner.Certificates(record, project)
	removable = slicex.Without(own, func(c balancer.Certificate) bool {
		return slices.ContainsFunc(project.Balancers, func(b *balancer.Balancer) bool { return b != record.Balancer && b.UsesCertificate(c.ID) })
	})
	return removable, len(removable) == len(own)
}

// setCertificates sets the managed certificates of the goal, and reports whether none is to be left.
func setCertificates(in input, r *resolution, s sharing.Settings, record owner.Record, domains [][]string) (noneLeft bool) {
	if !record.MayOrderCertificates() {
		return false
	}
	for _, set := range domains {
		if managed, ok := managedFor(in, s, set, &r.findings); ok {
			r.goal.Ordered = append(r.goal.Ordered, managed)
		}
	}
	if r.keepsCertificates {
		return false
	}
	wanted := slices.Concat(domains, sharing.AskedDomains(in.Group))
	if r.Needs(plan.Certificates); len(wanted) == 0 && record.MayLabel {
		// The marker label is about to be removed, after which the certificates are never listed
		// again. One that a stale list misses would be leaked.
		r.NeedsFresh(plan.Certificates)
	}
	removable, all := removableCertificates(record, in.Project)
	for _, c := range removable {
		if surplus, is := asSurplus(in, s, c, wanted); is {
			r.goal.Surplus = append(r.goal.Surplus, surplus)
		}
	}
	return len(wanted) == 0 && all
}

// managedFor reports false if the certificate cannot be ordered.
func managedFor(in input, s sharing.Settings, domains []string, f *findings) (plan.ManagedCertificate, bool) {
	order := plan.OrderCertificate{
		// Hetzner keeps names unique, so a repeated order fails with a conflict instead of creating a duplicate.
		Name:    fmt.Sprintf("robotlb-%d-%s", in.Record.BalancerID(), balancer.Digest(strings.Join(domains, ","))),
		Domains: domains, Labels: owner.CertificateLabels(in.Record),
	}
	if c, ordered := findManaged(in, s, domains, &f.Reads); ordered {
		hccm.WarnOtherDomains(c, domains, &f.Report)
		return plan.ManagedCertificate{Order: order, Present: &c}, true
	}
	if theirs := s.HCCM.Certificate; theirs.IsFor(domains) {
		var err error
		if order.Name, order.Labels, err = theirs.Order(in.Record, in.Identity.Tenant, in.Project.Certificates); err != nil {
			f.NeedsFresh(plan.Certificates)
			f.Note(notice.From(err))
			return plan.ManagedCertificate{}, false
		}
	}
	return plan.ManagedCertificate{Order: order}, true
}

// asSurplus reports whether no wanted set of domains resolves to the certificate. Names are unique only
// for one balancer, so a late order for its predecessor can make a second one for the same domains.
func asSurplus(in input, s sharing.Settings, c balancer.Certificate, wanted [][]string) (plan.SurplusCertificate, bool) {
	domains := c.Domains
	if !containsSet(wanted, domains) {
		domains = s.HCCM.Certificate.Domains
	}
	chosen, _ := findManaged(in, s, domains, &plan.Reads{})
	switch {
	case !containsSet(wanted, c.Domains):
		return plan.SurplusCertificate{Certificate: c}, chosen.ID != c.ID || !containsSet(wanted, domains)
	case chosen.ID != c.ID && slices.Equal(chosen.Domains, c.Domains):
		return plan.SurplusCertificate{Certificate: c, Successor: chosen.ID}, true
	}
	return plan.SurplusCertificate{}, false
}
