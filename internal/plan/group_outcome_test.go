package plan_test

import (
	"cmp"
	"fmt"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/testing/hetznersim"
)

// checkReleased is for a member whose finalizer is about to go.
func (g *groupWorld) checkReleased(m *member) {
	b := g.shared()
	if len(listenersOf(m.Name, b)) > 0 || slices.Contains(owner.MembershipIn(b.Labels).Members(), owner.HolderFor(m.key())) {
		g.t.Fatalf("%s is released, and is still on the balancer: %s, %v", m.Name, summary(b), b.Labels)
	}
}

// checkOutcome checks what holds once no member has a step left.
func (g *groupWorld) checkOutcome() {
	b := g.shared()
	for _, m := range g.members {
		if m.DeletionTimestamp != nil && m.annotation("ignore") == "" {
			g.t.Fatalf("%s is never released: %v", m.Name, m.problem())
		}
		if !m.isServed() {
			continue
		}
		if wrong := cmp.Or(g.wrongPorts(m, b), g.wrongProblem(m, b), g.wrongNodes(m, b), g.wrongSettings(m, b), g.wrongType(m, b)); wrong != "" {
			g.t.Fatalf("in the end %s %s\nbalancer: %s, %v\nproblem: %v\nwarnings: %v", m.Name, wrong, summary(b), b.Labels, m.problem(), m.last.Warnings)
		}
		if m.retains() && len(listenersOf(m.Name, b)) > 0 {
			g.retainers[m.Name] = true
		}
	}
	if wrong := g.leftOver(b); wrong != "" {
		g.t.Fatalf("in the end the balancer %s: %s, %v", wrong, summary(b), b.Labels)
	}
}

func (g *groupWorld) wrongPorts(m *member, b hetznersim.Balancer) string {
	own := listenersOf(m.Name, b)
	if len(own) == 0 && len(m.Status.LoadBalancer.Ingress) > 0 && m.last.Problem == nil {
		return "publishes an address without a listener"
	}
	if len(own) > 0 && m.asksForPrivate() && !b.PrivateOnly && m.last.Awaits != plan.PendingChecks {
		return "is still public"
	}
	for _, listener := range own {
		if !slices.Contains(portsOf(m), listener.ListenPort) {
			return fmt.Sprintf("keeps port %d, which it no longer has", listener.ListenPort)
		}
	}
	for _, port := range portsOf(m) {
		holder := owner.MembershipIn(b.Labels).Ports[port]
		switch listener, open := b.Service(port); {
		case open && nameBehind(listener.DestinationPort) == m.Name, m.problem() != nil:
		case m.warns(notice.PortTaken) && holder != "" && holder != owner.HolderFor(m.key()):
		case m.warns(notice.PortTaken, notice.TooManyPorts) && takenListeners(b) >= capacity[b.Type].Listeners:
		case m.warns(notice.CertificatePending, notice.CertificateFailed), defers(m.last.Plan, balancer.PartListener, port):
		case m.warns(notice.SourceRangesNotEnforced) && len(m.Spec.LoadBalancerSourceRanges) > 0:
		default:
			return fmt.Sprintf("lacks port %d for no reason that it is told", port)
		}
	}
	return ""
}

// takenListeners also counts the ports that are labelled for a member and closed, apart from that of a redirect.
func takenListeners(b hetznersim.Balancer) int {
	taken := len(b.Services)
	for port := range owner.MembershipIn(b.Labels).Ports {
		if _, open := b.Service(port); !open && port != balancer.RedirectPort {
			taken++
		}
	}
	return taken
}

// wrongProblem finds a member that fails for another's fault.
func (g *groupWorld) wrongProblem(m *member, b hetznersim.Balancer) string {
	asksForNothing := len(m.Annotations) == 1 && len(m.Spec.LoadBalancerSourceRanges) == 0
	if m.problem() != nil && asksForNothing && !g.denied[m.Namespace] {
		return "fails, although it asks for nothing special"
	}
	if m.problem() == nil && len(listenersOf(m.Name, b)) > 0 && !b.PrivateOnly && !m.mayBePublic() && len(m.last.Warnings) == 0 {
		return "is public against its wish, and is not told"
	}
	return ""
}

func (g *groupWorld) wrongNodes(m *member, b hetznersim.Balancer) string {
	if len(listenersOf(m.Name, b)) == 0 || m.annotation("node-selector") == invalid || m.last.Awaits != 0 {
		return ""
	}
	wanted := 0
	for _, node := range g.nodes {
		if m.uses(node) {
			wanted++
		}
	}
	switch has := len(g.nodesFor(m, b)); {
	case has == wanted:
	case b.PrivateOnly && b.Network == 0 && m.annotation("lb-network") == "" && m.warns(notice.SharedSettingIgnored):
		// The founder has left before the balancer got its network, and no default makes it public.
	case len(b.Targets) < capacity[b.Type].Targets || !m.warns(notice.TooManyTargets):
		return fmt.Sprintf("has %d of its %d nodes", has, wanted)
	case has == 0 && m.isLocal():
		return "has no slot for a node with its Pods"
	}
	return ""
}

// wrongSettings lets the algorithm stand for the balancer-wide settings.
func (g *groupWorld) wrongSettings(m *member, b hetznersim.Balancer) string {
	asked := map[string]hetznersim.Algorithm{"round-robin": "round_robin", "least-connections": "least_connections"}[m.annotation("lb-algorithm")]
	if asked == "" || asked == b.Algorithm || m.problem() != nil || len(listenersOf(m.Name, b)) == 0 {
		return ""
	}
	if owner.MembershipIn(b.Labels).SettingsFrom == owner.HolderFor(m.key()) {
		return "gives the settings, and its algorithm is not applied"
	}
	if !m.warns(notice.SharedSettingIgnored) {
		return "is not told that its algorithm is ignored"
	}
	return ""
}

// wrongType finds a member that lacks room, although it asks for auto and the settings leave the type open.
func (g *groupWorld) wrongType(m *member, b hetznersim.Balancer) string {
	if m.annotation("balancer-type") != balancer.AutoType || m.problem() != nil || !m.warns(notice.TooManyPorts, notice.TooManyTargets) {
		return ""
	}
	for _, source := range g.members {
		leavesOpen := slices.Contains([]string{"", balancer.AutoType}, source.annotation("balancer-type"))
		if owner.MembershipIn(b.Labels).SettingsFrom == owner.HolderFor(source.key()) && source.isServed() && leavesOpen && !g.denied[source.Namespace] {
			return "lacks room on a balancer that may grow"
		}
	}
	return ""
}

// leftOver finds what is there for nobody, although some member is being served and could have removed it.
func (g *groupWorld) leftOver(b hetznersim.Balancer) string {
	if !slices.ContainsFunc(g.listening(b), (*member).isServed) {
		return ""
	}
	exists := func(holder owner.Holder) bool {
		return slices.ContainsFunc(g.members, func(m *member) bool { return owner.HolderFor(m.key()) == holder })
	}
	for _, holder := range owner.MembershipIn(b.Labels).Members() {
		if !exists(holder) {
			return "names " + string(holder) + ", which is gone"
		}
	}
	for _, listener := range b.Services {
		if g.member(nameBehind(listener.DestinationPort)) == nil {
			return fmt.Sprintf("has port %d of a member that is gone", listener.ListenPort)
		}
	}
	hasNodes := func(m *member) bool {
		return m.isServed() && m.annotation("node-selector") != invalid && len(g.nodesFor(m, b)) > 0 && m.last.Awaits == 0
	}
	if slices.ContainsFunc(g.listening(b), hasNodes) && slices.ContainsFunc(b.Targets, func(t hetznersim.Target) bool { return g.nodeBehind(t) == nil }) {
		return "has a target that is no node"
	}
	return ""
}
