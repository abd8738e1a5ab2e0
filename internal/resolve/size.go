package resolve

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/policy"
	"robotlb/internal/sharing"
	"robotlb/internal/slicex"
)

// resolveType picks the type. The balancer keeps its own if the one asked for is invalid, or would cost it a listener.
func resolveType(in input, l *layout) {
	b := in.Record.Balancer
	if in.Record.Use == owner.Live && l.Public && !in.IsShared() && in.Self.Spec.ForbidsPublic() {
		// Its ports are closed, and must still fit when they open again.
		l.Type = b.Type.Name
	}
	listeners := slices.Concat(l.others, slicex.Map(l.ports, func(port sharing.Port) balancer.Listener { return port.Listener }))
	load := balancer.Load{Listeners: len(listeners), Targets: l.targets.Slots(b), Certificates: balancer.CountCertificates(listeners) + len(domainSets(l.ports))}
	if l.Type == balancer.AutoType {
		l.auto = &AutoSize{load, l.Limits}
	}
	var err error
	if l.size, err = pickType(in, l, load); err != nil {
		if l.fail(err); b == nil {
			return
		}
		l.size = b.Type
	}
	if b != nil && (sharing.KeepsType(in.Group, l.Source, l.size, load, &l.Report) || losesListeners(b.Type, l.size, load, &l.Report)) {
		l.size = b.Type
	}
	if l.tooManyCertificates = load.Certificates > l.size.MaxCertificates; l.tooManyCertificates {
		l.fail(notice.Stop(notice.ConflictingSettings,
			"robotlb/lb-certificates and robotlb/lb-certificate-domains ask for %d certificates, but robotlb/balancer-type %s holds %d. Use fewer, or a larger type.",
			load.Certificates, l.size.Name, l.size.MaxCertificates))
	}
}

func losesListeners(from, to balancer.Type, load balancer.Load, report *balancer.Report) bool {
	loses := to.MaxListeners < min(load.Listeners, from.MaxListeners)
	if loses {
		report.Defer(balancer.Deferral{Part: balancer.PartType, Until: balancer.Fits}.Because(
			"The balancer stays %s, because %s holds only %d of the Service's %d ports. Remove ports, or set robotlb/balancer-type to %[1]s or auto.",
			from.Name, to.Name, to.MaxListeners, load.Listeners))
	}
	return loses
}

func askForType(t balancer.Type) policy.Ask {
	return policy.Ask{Kind: policy.Type, Name: t.Name, ID: t.ID}
}

func pickType(in input, l *layout, load balancer.Load) (balancer.Type, error) {
	b, auto := in.Record.Balancer, l.Type == balancer.AutoType
	if b != nil && (b.Type.Name == l.Type || auto && b.Type.Holds(load)) {
		return b.Type, nil
	}
	l.Needs(plan.Types)
	t, found := in.Project.Type(l.Type)
	if auto {
		t, found = smallestType(in.Project, b, l.Limits, load)
	}
	// The type that the balancer has is billed already, so it is not denied.
	ask := askForType(t)
	if ask.Value = l.Type; b == nil || t.Name != b.Type.Name {
		if err := l.Limits.Judge(ask, in.Project); err != nil {
			return t, err
		}
	}
	if !found {
		l.NeedsFresh(plan.Types)
		return t, notice.Stop(notice.UnknownType, "Hetzner has no balancer type %s. Set robotlb/balancer-type or ROBOTLB_DEFAULT_LB_TYPE to one of %s, or to auto.",
			notice.Quote(l.Type), strings.Join(slicex.Map(in.Project.Types, func(t balancer.Type) string { return t.Name }), ", "))
	}
	return t, nil
}

// AutoSize is what the type auto goes by.
type AutoSize struct {
	load   balancer.Load
	limits policy.Limits
}

// Smaller returns the smallest type that would do, if the balancer has a larger one. auto does not change to it, since
// it cannot know how many connections the balancer has to hold.
func (a AutoSize) Smaller(b *balancer.Balancer, project balancer.Project) (balancer.Type, bool) {
	t, found := smallestType(project, nil, a.limits, a.load)
	return t, found && t.Holds(a.load) && !t.Holds(b.Type.Capacity())
}

// smallestType returns the smallest allowed type that holds the load, or else the
// largest, and never one smaller than the balancer has, which may be nil.
func smallestType(project balancer.Project, b *balancer.Balancer, limits policy.Limits, load balancer.Load) (balancer.Type, bool) {
	offered := slicex.Filter(project.Types, func(t balancer.Type) bool { return !t.Deprecated && limits.Judge(askForType(t), project) == nil })
	if b != nil {
		offered = slices.Insert(slicex.Filter(offered, func(t balancer.Type) bool { return t.Holds(b.Type.Capacity()) }), 0, b.Type)
	}
	if len(offered) == 0 {
		return balancer.Type{}, false
	}
	slices.SortStableFunc(offered, func(a, b balancer.Type) int { return cmp.Compare(a.MaxTargets, b.MaxTargets) })
	if t, found := slicex.Find(offered, func(t balancer.Type) bool { return t.Holds(load) }); found {
		return t, true
	}
	return offered[len(offered)-1], true
}

// splitByRoom returns the ports that get a listener, and those that the type has no room for. Those that are open already are preferred.
func splitByRoom(b *balancer.Balancer, l layout) (served, left []sharing.Port) {
	room := max(l.size.MaxListeners-len(l.others), 0)
	if len(l.ports) <= room {
		return l.ports, nil
	}
	isOpen := func(port sharing.Port) bool {
		return b != nil && slices.ContainsFunc(b.Listeners, func(l balancer.Listener) bool { return l.Port == port.Port })
	}
	left = slicex.MatchesFirst(l.ports, isOpen)[room:]
	isLeft := func(port sharing.Port) bool {
		return slices.ContainsFunc(left, func(other sharing.Port) bool { return other.Port == port.Port })
	}
	return slicex.Without(l.ports, isLeft), left
}

func warnTooManyPorts(in input, l layout, left []sharing.Port, f *findings) {
	if left = slicex.Filter(left, func(port sharing.Port) bool { return port.Holder == in.Self.Holder() }); len(left) == 0 {
		return
	}
	f.Needs(plan.Types)
	fits := slices.ContainsFunc(in.Project.Types, func(t balancer.Type) bool { return !t.Deprecated && t.MaxListeners >= len(l.others)+len(l.ports) })
	f.Warn(notice.TooManyPorts, "Type %s has room for %d listeners, so these ports are not exposed: %s. %s",
		l.size.Name, l.size.MaxListeners, notice.List(slicex.Map(left, func(port sharing.Port) string { return strconv.Itoa(port.Port) })),
		sharing.AdviceOnPorts(in.Group, l.Source, fits)+l.Limits.TypeHint())
}
