package sharing

import (
	"cmp"
	"maps"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
)

// Nodes are those that the members would send traffic to, whichever kind of address the balancer uses.
type Nodes struct {
	// Candidates are sorted by name. Unusable nodes cannot serve.
	Candidates, Unusable []balancer.Node
	// Local holds the nodes with Pods, sorted by name, for each member of a shared balancer whose externalTrafficPolicy
	// is Local. The Candidates alone do not show that a node is the only one to serve such a member.
	Local [][]balancer.Node
}

// OwnNodes returns the Service's own candidates.
func OwnNodes(g *Group) []balancer.Node {
	own := g.Self.Spec
	if len(own.OtherNodes) == 0 {
		return own.Nodes
	}
	return slices.SortedFunc(slices.Values(slices.Concat(own.Nodes, own.OtherNodes)), compareNames)
}

// NodesOf takes every node that some member uses, so that no member can take a node from another.
func NodesOf(g *Group, members []desired.Member, report *balancer.Report) Nodes {
	own := g.Self.Spec
	if !g.IsShared() {
		return Nodes{Candidates: OwnNodes(g), Unusable: own.UnusableNodes}
	}
	nodes := Nodes{Candidates: union(g, members), Unusable: g.Members.Unusable}
	for _, m := range members {
		if m.Spec.HealthCheckNodePort == 0 {
			continue
		}
		if withPods := balancer.Required(m.Spec.Nodes); len(withPods) > 0 {
			nodes.Local = append(nodes.Local, withPods)
		}
	}
	if g.Self.Annotated.Has(balancer.PartTargets) && !g.AreGuests() && !own.Kept.Invalid.Has(balancer.PartTargets) && own.HealthCheckNodePort == 0 &&
		len(balancer.Required(nodes.Candidates)) > len(balancer.Required(own.Nodes)) {
		report.Warn(notice.SharedSettingIgnored,
			"The targets of shared balancer %s are common to its Services, so this one also gets traffic on nodes outside its robotlb/node-selector. "+
				"Give all of them the selector, or remove it.", g.Name)
	}
	return nodes
}

func union(g *Group, members []desired.Member) []balancer.Node {
	byName := map[string]balancer.Node{}
	add := func(node balancer.Node) {
		if other, known := byName[node.Name]; !known || !node.Standby && (other.Standby || node.Endpoints < other.Endpoints) {
			byName[node.Name] = node
		}
	}
	// A Local member can do without a cordoned node that has none of its Pods, but gains nothing by that itself.
	avoidsCordoned := slices.ContainsFunc(members, func(m desired.Member) bool { return m.Cordons.Avoids })
	// Members that choose alike share one slice.
	added := map[*balancer.Node]bool{}
	addAll := func(m desired.Member, nodes []balancer.Node) {
		if len(nodes) == 0 || added[&nodes[0]] {
			return
		}
		added[&nodes[0]] = true
		for _, node := range nodes {
			if !avoidsCordoned || !m.Cordons.Spares(node) {
				add(node)
			}
		}
	}
	for _, m := range members {
		if !m.Active || m.Spec.Kept.Invalid.Has(balancer.PartTargets) {
			// Which nodes it needs is unknown, so every target stays one, also if it is to be reached by its other address.
			for _, node := range g.Members.Eligible {
				node.Standby = !g.Record.Balancer.HasNode(node)
				add(node)
			}
		}
		addAll(m, m.Spec.Nodes)
		addAll(m, m.Standby)
	}
	return slices.SortedFunc(maps.Values(byName), compareNames)
}

func compareNames(a, b balancer.Node) int { return cmp.Compare(a.Name, b.Name) }
