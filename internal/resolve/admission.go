package resolve

import (
	"cmp"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/policy"
	"robotlb/internal/sharing"
	"robotlb/internal/slicex"
)

// admission is what one member may have, by its own settings and its own namespace's policy.
type admission struct {
	findings
	spec desired.Spec
	has  sharing.Holding
	// ports have their named certificates resolved, and their kept parts filled in.
	ports []sharing.Port
	// public is whether the member is to be on a public balancer, and invalid are its balancer-wide parts that cannot be applied.
	public  bool
	invalid balancer.Parts
}

// admit leaves a member that has a problem, and is not live yet, without ports.
func admit(in input, m desired.Member, s sharing.Settings) admission {
	a := admission{spec: m.Spec, has: in.HoldingOf(m), invalid: m.Spec.Kept.Invalid}
	if a.problem = m.Spec.Problem; a.has.Use != owner.Live {
		if a.fail(m.Spec.CheckHCCM(in.Project.Balancers)); a.problem != nil {
			return a
		}
	}
	a.ports = slicex.Map(m.Spec.Ports, func(port desired.Port) sharing.Port { return sharing.Port{Asked: port, Holder: m.Holder()} })
	if m.Spec.Lingers {
		// The placement has judged who can reach a former balancer.
		a.public = a.has.Public
		a.ports, _ = splitByOpen(a.ports, a.has)
	} else {
		a.accept(in, sharing.TermsFor(in.Group, s, m, &a.Reads))
	}
	for i := range a.ports {
		port := &a.ports[i].Asked
		current, _ := balancer.OnPort(a.has.Listeners, port.Port)
		var err error
		port.Listener, err = m.Spec.HCCM.Listener(port.Listener, current, port.Kept.Unset, m.Spec.HealthCheckNodePort)
		a.invalidateProtocol(port, err)
	}
	for i := range a.ports {
		a.invalidateProtocol(&a.ports[i].Asked, a.resolveCertificates(in, &a.ports[i].Asked))
	}
	for i := range a.ports {
		a.invalidateProtocol(&a.ports[i].Asked, a.judgeDomains(in, s, a.ports[i].Asked))
	}
	if a.ports = keepPorts(&a.findings, a.ports, a.has, a.invalid); a.problem != nil && a.has.Use != owner.Live {
		a.ports = nil
	}
	return a
}

// accept leaves the ports that the member may have on these terms.
func (a *admission) accept(in input, terms sharing.Terms) {
	if a.public = terms.Public; terms.Refusal != nil {
		a.refuse(terms.Refusal)
		return
	}
	a.guardExposure()
	a.ports, _ = guardNetwork(&a.findings, a.spec, a.has, terms.Network, a.ports)
	a.judgeSwitches(in)
}

func (a *admission) invalidate(parts balancer.Parts, problem error) {
	if problem != nil {
		a.invalid |= parts
		a.fail(problem)
	}
}

func (a *admission) invalidateProtocol(port *desired.Port, problem error) {
	if problem != nil {
		port.Kept.Invalid |= balancer.PartProtocol
		a.fail(problem)
	}
}

// refuse leaves the ports that are open already. With another nodePort, a listener may be that of an earlier Service of the same name.
func (a *admission) refuse(refusal error) {
	a.invalidate(balancer.PartPublicInterface, refusal)
	a.ports = slicex.Filter(a.ports, func(port sharing.Port) bool {
		listener, open := balancer.OnPort(a.has.Listeners, port.Port)
		return open && listener.NodePort == port.NodePort
	})
}

// guardExposure keeps a Service that is not meant for everyone from becoming reachable by everyone.
func (a *admission) guardExposure() {
	public := a.public
	balancer.Keep(a.invalid, balancer.PartPublicInterface, &public, a.has.Public)
	// A Service that forbids public access loses it whatever else it asks for.
	if !public || a.spec.PublicAnnotated && !a.public {
		return
	}
	for _, r := range restrictionsOf(a.spec, a.has) {
		switch {
		case a.has.Use >= owner.InService && a.has.Public:
			a.ports = keepOpenPorts(&a.findings, r, "everyone on the internet", a.has, a.ports)
		case a.has.Exists && !a.has.Public && a.spec.Network != "":
			a.public = false
			a.Defer(r.staysPrivate())
		default:
			a.invalidate(balancer.PartPublicInterface, r.refusal())
		}
	}
}

// judgeSwitches judges the settings that need nothing resolved.
func (a *admission) judgeSwitches(in input) {
	spec, inService := a.spec, a.has.Use >= owner.InService
	if a.public && !a.invalid.Has(balancer.PartPublicInterface) {
		a.invalidate(balancer.PartPublicInterface, a.judge(spec.Limits, in.Project, policy.Ask{Kind: policy.Public}, inService && a.has.Public))
	}
	if spec.Protect || spec.Retains {
		a.invalidate(balancer.PartProtection, a.judge(spec.Limits, in.Project, policy.Ask{Kind: policy.Retain}, inService && (a.has.Protected || !spec.Protect)))
	}
	if a.has.Protected {
		_ = a.judge(spec.Limits, in.Project, policy.Ask{Kind: policy.Protection, Balancer: in.Record.Balancer}, true)
	}
}

// resolveCertificates gives the listener the IDs of the certificates that the port names.
func (a *admission) resolveCertificates(in input, port *desired.Port) error {
	if port.Kept.Invalid.Has(balancer.PartProtocol) {
		return nil
	}
	for _, reference := range port.Certificates {
		a.Needs(plan.Certificates)
		c, found := in.Project.Certificate(reference)
		has := a.has.Use >= owner.InService && balancer.Presents(a.has.Listeners, c.ID)
		err := a.judge(a.spec.Limits, in.Project, policy.Ask{Kind: policy.Certificate, Value: reference, Name: c.Name, ID: c.ID}, has)
		if !found {
			err = cmp.Or(err, notice.Stop(notice.CertificateNotFound,
				"The token's project has no certificate %s, which port %d asks for. Upload it, or correct robotlb/lb-certificates.", notice.Quote(reference), port.Port))
		}
		if err != nil {
			needsFreshUnlessNone(&a.Reads, plan.Certificates, a.spec.Limits.Certificates)
			return err
		}
		port.HTTP.Certificates = append(slices.Clip(port.HTTP.Certificates), c.ID)
	}
	return nil
}

// judgeDomains denies a managed certificate that would have to be ordered and may not be.
func (a *admission) judgeDomains(in input, s sharing.Settings, port desired.Port) error {
	denied, found := slicex.Find(port.Domains, func(domain string) bool { return !a.spec.Limits.AllowsDomain(domain) })
	if !found || port.Kept.Invalid.Has(balancer.PartProtocol) {
		return nil
	}
	var has bool
	if a.has.Use >= owner.InService {
		// On a shared balancer, it may have been ordered for a member that is allowed the domain.
		c, ordered := findManaged(in, s, port.Domains, &a.Reads)
		has = ordered && (!in.IsShared() || balancer.Presents(a.has.Listeners, c.ID))
	}
	return a.judge(a.spec.Limits, in.Project, policy.Ask{Kind: policy.Domain, Value: denied}, has)
}

// needsFreshUnlessNone spares the request for a list that could not end a denial.
func needsFreshUnlessNone(reads *plan.Reads, list plan.Lists, allowed policy.Allowed) {
	if !allowed.None() {
		reads.NeedsFresh(list)
	}
}
