package sharing

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/slicex"
)

// Asked is a port as its Service asks for it.
type Asked = desired.Port

// Port is a port that this plan gives to a member.
type Port struct {
	Asked
	Holder owner.Holder
}

func holdersOf(ports []Port) map[int]owner.Holder {
	holders := map[int]owner.Holder{}
	for _, port := range ports {
		for _, number := range port.Occupies() {
			holders[number] = port.Holder
		}
	}
	return holders
}

// Take leaves a member those of its ports that are its own or free, and warns of the others. The given ones are taken too.
func Take(g *Group, m desired.Member, asked, given []Port, report *balancer.Report) []Port {
	if !g.IsShared() {
		return asked
	}
	if g.AreGuests() {
		return takeGranted(g, m, asked, report)
	}
	holders := holdersOf(given)
	maps.Copy(holders, g.holders)
	isFree := func(port int) bool {
		if holders[port] == "" && g.reserved.Excludes(m.Key, port) {
			warnPortTaken(g, m, port, "reserved until "+g.reserved[port].Until.Format(time.RFC3339)+", in case its last Service is created again", report)
			return false
		}
		rival := rivalFor(g, m, port, holders)
		if rival != "" {
			holder, _ := g.member(rival)
			warnPortTaken(g, m, port, "taken by "+nameFor(m, holder), report)
		}
		return rival == ""
	}
	var ports []Port
	for _, port := range asked {
		if isFree(port.Port) {
			port.HTTP.Redirect = port.HTTP.Redirect && isFree(balancer.RedirectPort)
			ports = append(ports, port)
		}
	}
	return ports
}

// rivalFor returns who keeps a member from a port: its holder, or an older member that is waiting for it.
func rivalFor(g *Group, m desired.Member, port int, holders map[int]owner.Holder) owner.Holder {
	if holder := holders[port]; holder == m.Holder() {
		return ""
	} else if holder != "" || g.Record.Balancer == nil {
		return holder
	}
	if _, open := g.Record.Balancer.Listener(port); open {
		return "another"
	}
	for _, older := range g.Members.All {
		if older.Key == m.Key {
			break
		}
		if older.Waits && MayJoin(older) && !g.reserved.Excludes(older.Key, port) && couldTake(older, port, holders) {
			return older.Holder()
		}
	}
	return ""
}

// couldTake reports whether a member has a use for a free port. It has none for a redirect to a port that another holds.
func couldTake(m desired.Member, number int, holders map[int]owner.Holder) bool {
	return slices.ContainsFunc(m.Spec.Ports, func(port desired.Port) bool {
		return slices.Contains(port.Occupies(), number) && (holders[port.Port] == "" || holders[port.Port] == m.Holder())
	})
}

func asksFor(m desired.Member, number int) bool { return couldTake(m, number, nil) }

func warnPortTaken(g *Group, m desired.Member, port int, why string, report *balancer.Report) {
	what := fmt.Sprintf("Port %d", port)
	if !slices.ContainsFunc(m.Spec.Ports, func(own desired.Port) bool { return own.Port == port }) {
		what += ", which the redirect to HTTPS needs,"
	}
	report.Warn(notice.PortTaken, "%s of shared balancer %s is %s. This Service gets it as soon as it is free. To be served now, use another port or another balancer.",
		what, g.Name, why)
}

// Abandoned lists the listeners of a shared balancer that no member holds.
func Abandoned(g *Group) []balancer.Listener {
	if g.AreGuests() {
		return slicex.Filter(g.Record.Balancer.Listeners, func(l balancer.Listener) bool { return isAbandonedByGuest(g, l) })
	}
	return slicex.Filter(g.Record.Balancer.Listeners, func(l balancer.Listener) bool { return g.IsShared() && g.holders[l.Port] == "" && !l.IsTest() })
}

// OtherListeners returns the listeners of the other members as they are. After a hand-over they get
// their new nodePorts too, because the old targets can go only once every listener has moved.
func OtherListeners(g *Group, own []Port) []balancer.Listener {
	if g.AreGuests() {
		return slicex.Without(g.Record.Balancer.Listeners, func(l balancer.Listener) bool {
			return l.IsTest() || g.Self.External.Has(l) || slices.ContainsFunc(own, func(port Port) bool { return slices.Contains(port.Occupies(), l.Port) })
		})
	}
	if len(g.holders) == 0 {
		return nil
	}
	var listeners []balancer.Listener
	b := g.Record.Balancer
	for _, listener := range b.Listeners {
		holder, exists := g.member(g.holders[listener.Port])
		if !exists || holder.Key == g.Self.Key {
			continue
		}
		wanted, asks := slicex.Find(holder.Spec.Ports, func(port desired.Port) bool { return port.Port == listener.Port })
		if owner.EverHandedOver(b) && asks && acceptsCurrentAddresses(g, holder) {
			listener = handedOver(b, listener, wanted, holder)
		}
		listeners = append(listeners, listener)
	}
	return listeners
}

// othersPorts lists the ports that other members hold and ask for, open or not.
func othersPorts(g *Group) []desired.Port {
	var ports []desired.Port
	for _, m := range g.Members.All {
		if m.Key != g.Self.Key {
			holder := m.Holder()
			ports = append(ports, slicex.Filter(m.Spec.Ports, func(port desired.Port) bool { return g.holders[port.Port] == holder })...)
		}
	}
	return ports
}

// UnopenedPorts counts the other members' ports that are neither open nor among the given ones.
func UnopenedPorts(g *Group, given []Port) int {
	if len(g.holders) == 0 {
		return 0
	}
	planned := holdersOf(given)
	return slicex.Count(othersPorts(g), func(port desired.Port) bool {
		_, open := g.Record.Balancer.Listener(port.Port)
		return !open && planned[port.Port] == ""
	})
}

// handedOver returns another member's listener as a hand-over needs it. A check that still works is left for that member to test and replace.
func handedOver(b *balancer.Balancer, current balancer.Listener, wanted desired.Port, holder desired.Member) balancer.Listener {
	candidates := wanted.Candidates(wanted.FallbackRetries)
	to, has := slicex.Find(candidates, current.ChecksLike)
	if !has {
		to = candidates[len(candidates)-1]
	}
	if current.NodePort != wanted.NodePort || b.HasTests() && (has && current.Check.IsQuickened() || current.ChecksFormerPort(holder.Spec.NodePorts)) {
		return to.Keeping(balancer.PartProtocol, current)
	}
	return current
}

// OthersChecks returns the other members' listeners with the health checks that they may be testing.
func OthersChecks(g *Group) []balancer.Listener {
	if len(g.holders) == 0 || !g.Record.Balancer.HasTests() {
		return nil
	}
	var awaited []balancer.Listener
	for _, port := range othersPorts(g) {
		if current, open := g.Record.Balancer.Listener(port.Port); open {
			// A member with a broken setting tests its check with the values that it keeps.
			wanted := port.Keeping(port.InvalidParts(current), current)
			awaited = append(awaited, slicex.Without(wanted.Candidates(port.FallbackRetries), current.ChecksLike)...)
		}
	}
	return awaited
}

// acceptsCurrentAddresses reports whether a member has nothing against being reachable where the balancer is now.
func acceptsCurrentAddresses(g *Group, m desired.Member) bool {
	b := g.Record.Balancer
	inNetwork := m.Spec.Network == "" || b.Network == 0 || g.Project.NetworkID(m.Spec.Network) == b.Network
	return m.Spec.Problem == nil && inNetwork && (!b.Public || m.Spec.Public && !isRestricted(m))
}

// Labelled drops the ports whose labels could not be written, since the other members would close them again.
func Labelled(g *Group, ports []Port, record owner.Record) []Port {
	if !g.IsShared() {
		return ports
	}
	if g.AreGuests() {
		// A broken setting may have kept a redirect whose port is no longer granted.
		return takeGranted(g, g.Self, ports, &balancer.Report{})
	}
	labelled := record.Membership().Ports
	var kept []Port
	for _, port := range ports {
		hasLabel := func(number int) bool { return g.holders[number] != "" || labelled[number] == port.Holder }
		if port.HTTP.Redirect = port.HTTP.Redirect && hasLabel(balancer.RedirectPort); hasLabel(port.Port) {
			kept = append(kept, port)
		}
	}
	return kept
}

// FreedPorts lists the ports whose labels go once they are closed: the member no longer wants them.
// A member that forbids public access keeps those that it asks for while the balancer is public.
func FreedPorts(g *Group, ports []Port, record owner.Record) []int {
	if !g.IsShared() {
		return nil
	}
	given, self := holdersOf(ports), g.Self
	awaitsPrivacy := self.Spec.ForbidsPublic() && g.Record.Balancer != nil && g.Record.Balancer.Public
	return slicex.Filter(slices.Sorted(maps.Keys(record.Membership().Ports)), func(port int) bool {
		return given[port] == "" && g.holders[port] == self.Holder() && (!awaitsPrivacy || !asksFor(self, port))
	})
}

// AskedDomains lists the domains of the managed certificates that the members of a shared balancer ask for. Nothing
// orders those of a member that is broken or ignored, but what was ordered for it stays.
func AskedDomains(g *Group) [][]string {
	var sets [][]string
	for _, m := range g.Members.All {
		sets = append(sets, m.Domains...)
	}
	return sets
}

// AdviceOnPorts says what to do about ports that have no room. Fits says that some type holds all.
func AdviceOnPorts(g *Group, source Source, fits bool) string {
	switch {
	case g.AreGuests():
		return "Ask the balancer's owner for a larger type."
	case fits && source.Key != g.Self.Key:
		return fmt.Sprintf("The balancer is shared: set robotlb/balancer-type to a larger type or to auto on %s, whose settings it has.", nameFor(g.Self, source.Member))
	case fits:
		return "Set robotlb/balancer-type to a larger type or to auto."
	case g.IsShared():
		return "No type holds the ports of all Services on this shared balancer: give robotlb/shared-balancer another name."
	}
	return "No type holds them all: move some ports to a second Service, or give those that need no listener robotlb/lb-protocol.<port>: none."
}
