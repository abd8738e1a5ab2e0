package plan_test

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/owner"
	"robotlb/internal/testing/hetznersim"
)

// These invariants go by the Services and the simulator, and not by what the planner has made of them.

// checkChangesBy checks every change that the simulator saw since the last call.
func (g *groupWorld) checkChangesBy(actor *member) {
	g.Balancers() // Lets whatever has fallen due happen.
	for _, change := range g.changes {
		if broken := g.brokenByMember(actor, change); broken != "" {
			g.t.Fatalf("%s for %s %s", change.Cause, actor.Name, broken)
		}
	}
	g.changes = nil
}

func (g *groupWorld) brokenByMember(actor *member, change hetznersim.Change) string {
	before, after := change.Before, change.After
	switch {
	case before == nil && g.mine != 0:
		return "made a second balancer"
	case before == nil:
		g.mine = after.ID
		if len(g.listening(*after)) > 1 {
			g.reached("created for several members")
		}
		return cmp.Or(g.exposedMember(hetznersim.Balancer{PrivateOnly: true}, *after), g.unlabelled(*after))
	case before.ID != g.mine:
		return "touched another balancer"
	case after == nil && change.Cause == hetznersim.OpCreateBalancer:
		g.mine = 0
		return ""
	case after == nil:
		g.mine = 0
		return g.deletedTooSoon(actor, *before)
	}
	return cmp.Or(g.touchedOthers(actor, *before, *after), g.cutOwnListener(actor, *before, *after), g.tookNodes(actor, *before, *after),
		g.changedAddress(*before, *after), g.exposedMember(*before, *after), g.unlabelled(*after), g.retainedTooSoon(actor, *after))
}

func listenersOf(name string, b hetznersim.Balancer) []hetznersim.Service {
	return slices.DeleteFunc(slices.Clone(b.Services), func(l hetznersim.Service) bool { return nameBehind(l.DestinationPort) != name })
}

// listening lists the members that have a listener.
func (g *groupWorld) listening(b hetznersim.Balancer) []*member {
	return slices.DeleteFunc(slices.Clone(g.members), func(m *member) bool { return len(listenersOf(m.Name, b)) == 0 })
}

func (g *groupWorld) deletedTooSoon(actor *member, b hetznersim.Balancer) string {
	switch {
	case actor.DeletionTimestamp == nil || slices.ContainsFunc(g.listening(b), func(m *member) bool { return m != actor }):
		return "deleted a balancer that is in use"
	case len(g.retainers) > 0 || actor.retains():
		return fmt.Sprintf("deleted a balancer that was to be retained for %v", g.retainers)
	}
	g.reached("deleted with the last member")
	return ""
}

func (m *member) retains() bool {
	return m.annotation("deletion-policy") == "retain" || m.annotation("lb-delete-protection") == "true"
}

func (g *groupWorld) retainedTooSoon(actor *member, after hetznersim.Balancer) string {
	switch {
	case after.Labels[owner.LabelRetained] == "":
		return ""
	case actor.DeletionTimestamp == nil || len(after.Services) > 0:
		return "gave up a balancer that is in use"
	case !g.everRetained:
		return "retained a balancer for which nobody has asked"
	case !actor.retains() && !after.Protected:
		g.reached("retained for a member that had left")
	}
	// The next Service to name the group decides anew.
	clear(g.retainers)
	return ""
}

// isOrphan reports whether a vanished member has left the listener, and no Service of the same name has got its port since.
func (g *groupWorld) isOrphan(l hetznersim.Service, b hetznersim.Balancer) bool {
	isIt := func(left hetznersim.Service) bool { return reflect.DeepEqual(left, l) }
	return slices.ContainsFunc(g.leftBehind, isIt) && owner.MembershipIn(b.Labels).Ports[l.ListenPort] == ""
}

func (g *groupWorld) touchedOthers(actor *member, before, after hetznersim.Balancer) string {
	for _, old := range before.Services {
		now, _ := after.Service(old.ListenPort)
		switch owner := g.member(nameBehind(old.DestinationPort)); {
		case reflect.DeepEqual(old, now) || isTest(old):
		case now.ListenPort != 0 && nameBehind(now.DestinationPort) != nameBehind(old.DestinationPort):
			return fmt.Sprintf("gave the open port %d to another member", old.ListenPort)
		case owner == nil || g.isOrphan(old, before):
			g.reached("closed the port of a vanished member")
		case owner != actor:
			return fmt.Sprintf("changed port %d of %s", old.ListenPort, owner.Name)
		}
	}
	return ""
}

func (g *groupWorld) cutOwnListener(actor *member, before, after hetznersim.Balancer) string {
	for _, old := range listenersOf(actor.Name, before) {
		if _, open := after.Service(old.ListenPort); !open && actor.DeletionTimestamp == nil && (before.PrivateOnly || !actor.asksForPrivate()) && slices.Contains(desired.NodePorts(actor.Service), old.DestinationPort) {
			return fmt.Sprintf("closed port %d, which is still wanted", old.ListenPort)
		}
	}
	return ""
}

// uses reports whether a member asks for traffic on a node, which may be nil.
func (m *member) uses(node *corev1.Node) bool {
	if node == nil || m.isLocal() && !slices.Contains(m.pods, node.Name) {
		return false
	}
	return !slices.Contains([]string{"pool=0", "pool=1"}, m.annotation("node-selector")) || m.annotation("node-selector") == "pool="+node.Labels[poolLabel]
}

// nodesFor lists the nodes that a member uses and that are targets.
func (g *groupWorld) nodesFor(m *member, b hetznersim.Balancer) []*corev1.Node {
	return slices.DeleteFunc(slices.Clone(g.nodes), func(node *corev1.Node) bool {
		return !m.uses(node) || !slices.ContainsFunc(targetsOf(node), func(t hetznersim.Target) bool { return slices.Contains(b.Targets, t) })
	})
}

func (g *groupWorld) tookNodes(actor *member, before, after hetznersim.Balancer) string {
	if len(after.Targets) >= len(before.Targets) {
		return ""
	}
	for _, m := range g.listening(after) {
		serves := func(target hetznersim.Target) bool { return g.answers(target, int(m.firstNodePort())) }
		had, has := g.nodesFor(m, before), g.nodesFor(m, after)
		switch {
		case m.DeletionTimestamp != nil || len(m.Spec.Ports) == 0:
		case len(had) > 0 && !slices.ContainsFunc(after.Targets, serves):
			return "left " + m.Name + " without a node that serves it"
		case len(has) == len(had):
		case len(before.Targets) == capacity[before.Type].Targets:
			g.reached("gave up a node for want of slots")
		case m != actor:
			return "took a node from " + m.Name
		}
	}
	return ""
}

func (g *groupWorld) changedAddress(before, after hetznersim.Balancer) string {
	if before.PrivateOnly == after.PrivateOnly && (before.Network == 0 || before.Network == after.Network && before.PrivateIP == after.PrivateIP) {
		return ""
	}
	listening := g.listening(before)
	for _, m := range listening {
		asks := m.asksForPrivate() == after.PrivateOnly
		if before.PrivateOnly == after.PrivateOnly {
			asks = networkIDs[m.annotation("lb-network")] != before.Network || m.annotation("lb-private-ip") != ""
		}
		if m.DeletionTimestamp == nil && (!asks || !m.isServed()) {
			return "changed the address of " + m.Name
		}
	}
	if len(listening) > 1 {
		g.reached("changed the address as all had asked")
	}
	return ""
}

func (m *member) asksForPrivate() bool { return m.annotation("lb-public-interface") == "false" }

// acceptsPublicInterface is false too if the annotation cannot be read.
func (m *member) acceptsPublicInterface() bool {
	return slices.Contains([]string{"", "true"}, m.annotation("lb-public-interface"))
}

func (m *member) mayBePublic() bool {
	return m.acceptsPublicInterface() && len(m.Spec.LoadBalancerSourceRanges) == 0
}

func (g *groupWorld) exposedMember(before, after hetznersim.Balancer) string {
	for _, listener := range after.Services {
		old, _ := before.Service(listener.ListenPort)
		if isTest(listener) || old.DestinationPort == listener.DestinationPort && (after.PrivateOnly || !before.PrivateOnly) {
			continue
		}
		switch m := g.member(nameBehind(listener.DestinationPort)); {
		case m == nil || !m.isServed() || !slices.Contains(desired.NodePorts(m.Service), listener.DestinationPort):
			return fmt.Sprintf("exposed port %d, which nobody asks for", listener.ListenPort)
		case g.denied[m.Namespace] && after.Labels[owner.LabelShared] != "":
			return fmt.Sprintf("exposed port %d of %s, which the policy denies", listener.ListenPort, m.Name)
		case before.PrivateOnly && !after.PrivateOnly && m.annotation("lb-protocol") != "" && listener.Protocol != hetznersim.HTTPS:
			return fmt.Sprintf("made port %d of %s public before it had TLS", listener.ListenPort, m.Name)
		case before.ID != 0 && before.PrivateOnly && !after.PrivateOnly && m.annotation("lb-public-interface") != "true":
			return fmt.Sprintf("made port %d of %s public, which does not ask for that", listener.ListenPort, m.Name)
		case before.PrivateOnly == after.PrivateOnly && old.ListenPort != 0 && (after.PrivateOnly || m.acceptsPublicInterface()):
			// A port that is open already follows its nodePort in spite of source ranges.
		case slices.Contains(m.Spec.LoadBalancerSourceRanges, narrowRange):
			return fmt.Sprintf("opened port %d of %s in spite of its source ranges", listener.ListenPort, m.Name)
		case !after.PrivateOnly && !m.mayBePublic():
			return fmt.Sprintf("made port %d of %s public", listener.ListenPort, m.Name)
		case len(listenersOf(m.Name, before)) == 0 && inOtherNetwork(m, after):
			// As on a balancer of its own, a live Service is served in its old network until the move is done.
			return fmt.Sprintf("opened port %d of %s in another network", listener.ListenPort, m.Name)
		}
	}
	return ""
}

func inOtherNetwork(m *member, b hetznersim.Balancer) bool {
	asked := networkIDs[m.annotation("lb-network")]
	return asked != 0 && b.Network != 0 && asked != b.Network
}

func (g *groupWorld) unlabelled(b hetznersim.Balancer) string {
	labels := balancer.Labels(b.Labels)
	for _, listener := range b.Services {
		ports := []int{listener.ListenPort}
		if listener.HTTP != nil && listener.HTTP.RedirectHTTP {
			ports = append(ports, balancer.RedirectPort)
		}
		for _, port := range ports {
			if name := nameBehind(listener.DestinationPort); labels.Has(owner.LabelShared) && g.member(name) != nil && !g.isOrphan(listener, b) && owner.MembershipIn(labels).Ports[port] != owner.HolderFor(g.keyOf(name)) {
				return fmt.Sprintf("left port %d of %s labelled for %q", port, name, owner.MembershipIn(labels).Ports[port])
			}
		}
	}
	return ""
}
