package desired

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/balancer"
)

// Cordons is what a member of a shared balancer has to say about cordoned nodes.
type Cordons struct {
	// Avoids says that it leaves cordoned nodes out, and would lose requests if one rebooted as a target.
	Avoids bool
	// Unneeded are the sorted names of the cordoned nodes that it has on standby for want of a Pod.
	Unneeded []string
}

// Spares reports whether the member can do without one of its nodes.
func (c Cordons) Spares(node balancer.Node) bool {
	return node.Standby && slices.Contains(c.Unneeded, node.Name)
}

// cordonFilter needs no explanation, because it applies only if it leaves a node.
var cordonFilter = filter{
	exclusion: ExcludedCordoned,
	// A node that is being deleted is out already, or on standby so that its connections can end.
	keeps: func(node *corev1.Node) bool { return !cordoned(node) || beingDeleted(node) },
}

func cordoned(node *corev1.Node) bool { return node.Spec.Unschedulable }

// heedsCordons is false where only a selector chooses the nodes, and in place of HCCM, which keeps cordoned ones.
func (b *builder) heedsCordons() bool {
	return !b.ignoresCordons && !b.settings.StaticNodes && !b.asHCCM()
}

// avoidsCordoned reports whether to leave out the cordoned nodes, which are often about to reboot. The
// nodes that remain and are Ready must be at least half of those that pass the other filters.
func (b *builder) avoidsCordoned(nodes []*corev1.Node, others []filter) bool {
	if b.endpoints != nil || !b.heedsCordons() || !slices.ContainsFunc(nodes, cordoned) {
		return false
	}
	halfServe := func(inNetwork bool) (holds, anyEligible bool) {
		var eligible, serving int
		for _, node := range nodes {
			if slices.ContainsFunc(others, func(f filter) bool { return !f.keeps(node) }) || !b.node(node, false).MayHaveTarget(inNetwork) {
				continue
			}
			if eligible++; !cordoned(node) && ready(node) {
				serving++
			}
		}
		return 2*serving >= eligible, eligible > 0
	}
	holds, anyEligible := halfServe(b.privateTargets())
	if b.shares() {
		// Which kind of address a shared balancer uses is not known here, so it must hold for both.
		holdsToo, anyOther := halfServe(!b.privateTargets())
		return holds && holdsToo && (anyEligible || anyOther)
	}
	return holds && anyEligible
}

// cordons is for a member with the given nodes.
func (b *builder) cordons(chosen []balancer.Node, topology Topology) Cordons {
	cordons := Cordons{Avoids: b.avoidsCordoned(topology.Nodes, b.filtersByNode())}
	for _, node := range topology.Nodes {
		if cordoned(node) && b.heedsCordons() && b.endpointsOn(node) == balancer.NoEndpoints && hasNode(chosen, node.Name) {
			cordons.Unneeded = append(cordons.Unneeded, node.Name)
		}
	}
	slices.Sort(cordons.Unneeded)
	return cordons
}
