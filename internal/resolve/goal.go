package resolve

import (
	"cmp"
	"maps"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/sharing"
)

// setGoal turns a layout into the goal. What robotlb may do follows from the labels, so it goes by
// the old ones if the attempt cannot write the new.
func setGoal(in input, r *resolution, l layout) {
	r.served, r.interim = &l, l.interim
	b := in.Record.Balancer
	ports, left := splitByRoom(b, l)
	warnTooManyPorts(in, l, left, &r.findings)
	// A member must leave no trace for a port that it does not get. A Service's own balancer is ready for the day that the port fits.
	domains := domainSets(l.ports)
	if in.IsShared() {
		domains = domainSets(ports)
	}
	labels := sharing.WithMembers(in.Group, owner.Marked(in.Record, marks(in, l, domains, &r.Reads), in.Project.Balancers), l.Settings, l.members, ports)
	if in.IsOutside() && !owner.MembershipIn(labels).Names(in.Self.Key) {
		// There is no room for it, so its nodes must not count.
		return
	}
	record := relabel(in, &r.goal, labels)
	if !record.MayChange() || in.IsOutside() && !record.Membership().Names(in.Self.Key) {
		return
	}
	labelled := sharing.Labelled(in.Group, ports, record)
	if in.IsShared() {
		domains = domainSets(labelled)
	}
	if b == nil {
		b = l.fresh.Clone()
		b.Labels, r.goal.New = labels, b
	}
	if l.Unprotect && b.Protected {
		r.Warn(notice.ProtectionKept, "robotlb/lb-delete-protection is false, but robotlb never turns delete protection off. To turn it off: %s", b.UnprotectCommand())
	}
	own := in.Self.Spec
	r.goal.End, r.goal.Setup = plan.Serve, plan.Setup{
		New: r.goal.New, Name: b.Name, Type: l.size, Algorithm: l.Algorithm, Protect: l.Protect, ReverseDNS: reverseDNS(l, record, b),
		Public: l.Public, ForbidsPublic: sharing.ForbidsPublic(in.Group, in.Self) && len(own.Ports) > 0, Attachment: l.attachment,
		Listeners: listeners(in, l, labelled, &r.Reads), OthersUnopened: sharing.UnopenedPorts(in.Group, labelled), ListenersNetwork: sharing.FirstNetwork(in.Group),
		NodePorts: own.NodePorts, HealthCheckNodePort: own.HealthCheckNodePort, OwnNodes: sharing.OwnNodes(in.Group), OthersChecks: sharing.OthersChecks(in.Group),
		Targets: l.targets, HandedOver: owner.EverHandedOver(b), AllowInterruption: l.AllowInterruption, AllowUntestedChecks: own.AllowInterruption,
	}
	setOtherServices(in, &r.goal.Setup)
	r.goal.Targets.RemovesServers, r.goal.Removal.Targets = record.MayRemoveServers(), l.surplus
	if record.MayLabel {
		r.goal.Name = l.HCCM.NameFor(b, in.Project.Balancers, &r.Report)
	}
	unwanted := owner.Unwanted{
		Certificates: setCertificates(in, r, l.Settings, record, domains),
		// Another member may have written a marker for a name that it has yet to set.
		ReverseDNS: l.Source.Key == in.Self.Key, WantedNames: []string{l.ReverseDNS.IPv4, l.ReverseDNS.IPv6},
		Ports: sharing.FreedPorts(in.Group, ports, record),
	}
	r.goal.Markers = owner.Markers(record, unwanted)
}

// relabel makes new labels the goal's first step, and returns the record as it will be after that.
func relabel(in input, goal *plan.Goal, labels balancer.Labels) owner.Record {
	record := in.Record
	goal.Confidential = owner.Confidential(record, labels)
	switch {
	case !record.MayLabel:
		return record
	case record.Balancer == nil || maps.Equal(labels, record.Labels()):
		return record.With(labels)
	}
	if goal.First.To = labels; owner.Adopts(record) {
		goal.First.Purpose = plan.ToAdopt
	}
	if in.attempt.RulesOut(plan.SetLabels{Balancer: record.Balancer, Purpose: goal.First.Purpose}) {
		return record
	}
	return record.With(labels)
}

func marks(in input, l layout, domains [][]string, reads *plan.Reads) owner.Marks {
	m := owner.Marks{
		Extra: l.ExtraLabels, KeepsExtra: l.Kept.All().Has(balancer.PartLabels), PrivateByDefault: followsPrivateDefault(in.Record.Balancer, l),
		ServerTargets: l.targets.HasServers(), Certificates: len(domains) > 0, ReverseDNS: []string{l.ReverseDNS.IPv4, l.ReverseDNS.IPv6},
	}
	// A balancer that was deleted may have left certificates behind. Its marker went with it, and without one they would never be cleaned up.
	if in.Record.Balancer == nil && in.Identity.HasAddress() {
		reads.NeedsFresh(plan.Certificates)
		m.Certificates = m.Certificates || len(owner.Certificates(in.Record, in.Project)) > 0
	}
	return l.HCCM.Marks(m)
}

// followsPrivateDefault stays true of a private balancer when the default goes, which saves a write.
func followsPrivateDefault(b *balancer.Balancer, l layout) bool {
	marked := b != nil && owner.PrivateByDefault(b)
	if !l.PrivateByDefault {
		return marked && !l.Public
	}
	return marked || b == nil || owner.Retained(b) || !l.Public
}

// reverseDNS resets only the names that robotlb has set.
func reverseDNS(l layout, record owner.Record, b *balancer.Balancer) balancer.ReverseDNS {
	name := func(from, to string) string {
		marked := !l.HCCM.On && record.MayChangeReverseDNS(cmp.Or(to, from))
		if l.Kept.All().Has(balancer.PartReverseDNS) || !marked && !l.HCCM.ChangesReverseDNS(from, to) {
			return from
		}
		return to
	}
	return balancer.ReverseDNS{IPv4: name(b.IPv4.ReverseDNS, l.ReverseDNS.IPv4), IPv6: name(b.IPv6.ReverseDNS, l.ReverseDNS.IPv6)}
}

func listeners(in input, l layout, ports []sharing.Port, reads *plan.Reads) []plan.Listener {
	var all []plan.Listener
	for _, other := range l.others {
		all = append(all, plan.Listener{Listener: other.Normalized()})
	}
	for _, port := range ports {
		invalid := port.Kept.Invalid
		listener := plan.Listener{
			Listener: port.Listener, Mine: port.Holder == in.Self.Holder(),
			MayOpen: invalid == balancer.NoPart && !l.restricted, Fixed: port.Kept.All(),
		}
		switch {
		case invalid.Has(balancer.PartCheckRequest):
		case invalid.Has(balancer.PartCheckTiming) && port.FallbackRetries != 0:
			listener.FallbackRetries = port.Check.Retries
		default:
			listener.FallbackRetries = port.FallbackRetries
		}
		if len(port.Domains) > 0 {
			managed, ordered := findManaged(in, l.Settings, port.Domains, reads)
			listener = withManaged(listener, in.Record.Balancer, managed, ordered && managed.Usable())
		}
		listener.Listener = listener.Normalized()
		all = append(all, listener)
	}
	return all
}

// withManaged adds a managed certificate to a listener. Until that is issued, the listener keeps its
// protocol and certificates, so that traffic is not interrupted. The balancer may be nil.
func withManaged(l plan.Listener, b *balancer.Balancer, managed balancer.Certificate, issued bool) plan.Listener {
	if issued {
		l.HTTP.Certificates = append(slices.Clip(l.HTTP.Certificates), managed.ID)
		return l
	}
	var current balancer.Listener
	if b != nil {
		current, _ = b.Listener(l.Port)
	}
	hasOthers := len(l.HTTP.Certificates) > 0
	switch l.MayOpen = l.MayOpen && hasOthers; {
	case current.Protocol == balancer.HTTPS:
		l.Listener = l.Keeping(balancer.PartCertificates, current)
	case !hasOthers:
		l.Listener = l.Keeping(balancer.PartProtocol, current)
	}
	return l
}
