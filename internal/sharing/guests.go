package sharing

import (
	"slices"
	"strconv"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/slicex"
)

// Guests are a group on another tool's balancer, the host. Its owner decides who holds which port, and all
// that is balancer-wide. Each guest's status says which listeners and targets robotlb has made there.

// AreGuests reports whether the members are guests.
func (g *Group) AreGuests() bool { return g.Name.Guests }

// guestSettings keep the host as it is.
func guestSettings(g *Group) Settings {
	b, s := g.Record.Balancer, Settings{Identity: g.Identity}
	s.Kept.Shared, s.Public, s.AllowInterruption = balancer.SharedParts&^balancer.PartTargetAddresses, b.Public, g.Self.Spec.AllowInterruption
	// The nodes are reached in the way that the owner has found to work.
	s.PublicTargets = slices.ContainsFunc(slicex.Without(b.Targets, isStoredBy(g.Members.All)), func(t balancer.Target) bool { return !t.Private() })
	return s
}

// ForbidsPublic reports whether a member's ports must be closed while the balancer is public. A host
// can turn public at any time, and robotlb cannot undo that, so a guest that has been private stays so.
func ForbidsPublic(g *Group, m desired.Member) bool {
	return m.Spec.ForbidsPublic() || g.AreGuests() && m.Spec.WasPrivate && !m.Spec.AsksForPublic()
}

func refuseGuest(g *Group, m desired.Member) error {
	effect := "it gets no new listener there"
	switch {
	case g.Members.HostTaken:
		return notice.Stop(notice.SharingRefused,
			"The balancer in robotlb/guest-of takes no guests yet, because another Service has had all its ports since it was taken over from Hetzner's cloud controller manager. Make that Service a guest first.")
	case !g.Record.Balancer.Public:
		return nil
	case ForbidsPublic(g, m):
		effect = "its ports stay closed"
	case m.Spec.Public:
		return nil
	}
	return notice.Stop(notice.SharingRefused,
		`The Service is private, but the balancer in robotlb/guest-of is public, so %s. Name a private-only balancer or, to open it to everyone, set robotlb/lb-public-interface: "true".`, effect)
}

// takeGranted is Take for a guest.
func takeGranted(g *Group, m desired.Member, asked []Port, report *balancer.Report) []Port {
	WarnNotGranted(g, m, report)
	granted := slicex.Filter(asked, func(port Port) bool { return g.holders[port.Port] == m.Holder() })
	for i := range granted {
		granted[i].HTTP.Redirect = granted[i].HTTP.Redirect && g.holders[balancer.RedirectPort] == m.Holder()
	}
	return granted
}

// WarnNotGranted says the same whether or not the balancer exists, and whoever has the ports.
func WarnNotGranted(g *Group, m desired.Member, report *balancer.Report) {
	var ports []int
	for _, port := range m.Spec.Ports {
		ports = append(ports, slicex.Filter(port.Occupies(), func(number int) bool { return g.holders[number] != m.Holder() })...)
	}
	if ports = slices.Compact(slices.Sorted(slices.Values(ports))); len(ports) > 0 {
		report.Warn(notice.PortNotGranted,
			"The balancer in robotlb/guest-of has not granted port %s to this Service. Its owner does that with the labels %s. robotlb sees them at its next resync, or once robotlb/reconcile-at changes.",
			notice.List(slicex.Map(ports, strconv.Itoa)), m.Spec.GrantLabels(ports))
	}
}

// RefuseHost returns why the balancer that a guest names cannot be a host. A tenant is told only if its labels name the Service.
func RefuseHost(g *Group) error {
	id := g.Members.Identity
	b, exists := g.Project.Balancer(g.Name.Name)
	if g.Record.Balancer != nil {
		b, exists = g.Record.Balancer, true
	}
	switch {
	case id.Tenant && (!exists || !id.IsInvitedTo(b)):
		return nil
	case !exists:
		return notice.Stop(notice.SharingRefused,
			"The token's project has no balancer %s. Correct robotlb/guest-of; `hcloud load-balancer list` shows the names and IDs.", notice.Quote(g.Name.Name))
	case owner.WhyNoHost(b) != "":
		return notice.Stop(notice.SharingRefused, "The balancer in robotlb/guest-of takes no guests, because %s.", owner.WhyNoHost(b))
	}
	return nil
}

// isAbandonedByGuest reports whether a listener is to close: it is the Service's and its port is no longer granted, or no guest
// has it although its port is granted. The second may be the owner's, which is left while it works, or until a guest takes its place.
func isAbandonedByGuest(g *Group, l balancer.Listener) bool {
	holder := g.holders[l.Port]
	if g.Self.External.Has(l) {
		return holder != g.Self.Holder()
	}
	if _, exists := g.member(holder); holder == "" || exists && holder != g.Self.Holder() || isGuests(g, l) {
		return false
	}
	b := g.Record.Balancer
	results := b.IndexHealth()
	mayWork := func(t balancer.Target) bool { return results.Of(t, l.Port) != balancer.Unhealthy }
	// That port of kube-proxy's passes whether or not the Service exists.
	return l.Check.Port == balancer.KubeProxyPort && l.ChecksKubeProxy() || !slices.ContainsFunc(b.Reached(), mayWork)
}

func isGuests(g *Group, l balancer.Listener) bool {
	return slices.ContainsFunc(g.Members.All, func(m desired.Member) bool { return m.External.Has(l) })
}

// findsOwnListener reports whether a port that is granted to the Service has a listener which is no other Service's.
func findsOwnListener(g *Group) bool {
	b := g.Record.Balancer
	granted := slicex.Filter(b.Listeners, func(l balancer.Listener) bool { return g.holders[l.Port] == g.Self.Holder() })
	if slices.ContainsFunc(granted, g.Self.External.Has) {
		return true
	}
	unstored := slicex.Without(granted, func(l balancer.Listener) bool { return isGuests(g, l) })
	if len(unstored) == 0 {
		return false
	}
	// The cache may not show yet what another guest has stored, so the nodePorts decide.
	others := slicex.Map(g.Members.Survey(g.Project).OthersOn(b, g.Self.Key), func(other owner.Other) int { return other.Listener.Port })
	return slices.ContainsFunc(unstored, func(l balancer.Listener) bool { return !slices.Contains(others, l.Port) })
}

// isStoredBy reports whether any of some guests has stored that robotlb added a target.
func isStoredBy(guests []desired.Member) func(balancer.Target) bool {
	added := owner.AddedTargets(slicex.Map(guests, func(m desired.Member) owner.External { return m.External }))
	return func(t balancer.Target) bool { return slices.Contains(added, t.IP) }
}

// servesOwner reports whether a target is healthy on a listener of the host's owner.
func servesOwner(g *Group) func(balancer.Target) bool {
	b := g.Record.Balancer
	results, theirs := b.IndexHealth(), slicex.Without(b.Listeners, func(l balancer.Listener) bool { return l.IsTest() || g.holders[l.Port] != "" || isGuests(g, l) })
	return func(t balancer.Target) bool {
		return slices.ContainsFunc(theirs, func(l balancer.Listener) bool { return results.Of(t, l.Port) == balancer.Healthy })
	}
}

// RemovableTargets lists the targets that robotlb may take off another tool's balancer. On a host, a target of the
// owner's is never among them, even while it is unhealthy: it may be a control-plane node that reboots.
func RemovableTargets(g *Group) []balancer.Target {
	b := g.Record.Balancer
	if !g.AreGuests() {
		return slicex.Filter(b.Targets, balancer.Target.IsNode)
	}
	return slicex.Without(slicex.Filter(b.Targets, isStoredBy(g.Members.All)), servesOwner(g))
}

// TargetsToRemember lists the host's targets that a guest stores while it is served, so that whichever leaves last can remove
// them. One that finds a listener on its port, and has nothing stored, was restored without its status. It takes
// its nodes' targets for those that robotlb added.
func TargetsToRemember(g *Group) []balancer.Target {
	b, isAdded, servesOwner := g.Record.Balancer, isStoredBy(g.Members.All), servesOwner(g)
	restored := g.Record.Grant.Targets && g.Members.Identity.Externals.Of(b.ID).IsEmpty() && findsOwnListener(g)
	own := balancer.NodesByTarget(g.Self.Spec.Nodes)
	return slicex.Filter(b.Targets, func(t balancer.Target) bool {
		return isAdded(t) || restored && t.IP.IsValid() && own[t] != nil && !servesOwner(t)
	})
}

// OwnPart returns what a Service that leaves another tool's balancer takes along. It leaves the targets that a guest
// which stays has stored. Nothing would ever remove the others, and that guest adds them again if it needs them.
func OwnPart(g *Group) ([]balancer.Listener, []balancer.Target) {
	if !g.AreGuests() {
		return g.Record.Balancer.Listeners, RemovableTargets(g)
	}
	return slices.Concat(unawaitedTests(g), Abandoned(g), g.listenersOf(g.Self)), slicex.Without(RemovableTargets(g), isStoredBy(g.holdersBeside(g.Self.Key)))
}
