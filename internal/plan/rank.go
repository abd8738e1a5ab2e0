package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"robotlb/internal/balancer"
)

// rank puts the nodes that cannot serve last. Before them come ready nodes first and, among those, the ones that serve already.
// Ties go by a hash of Service and node: the order does not shift as nodes come
// and go, and different Services spread over different nodes.
func rank(choices []nodeTarget, targets Targets) []nodeTarget {
	type ranked struct {
		nodeTarget
		class int
		tie   uint64
	}
	all := make([]ranked, len(choices))
	for i, c := range choices {
		// The hash must mix well: with FNV, names that differ in their last character give the same order.
		sum := sha256.Sum256([]byte(c.node.Name + "/" + targets.Seed))
		all[i] = ranked{nodeTarget: c, tie: binary.BigEndian.Uint64(sum[:])}
		if !c.node.CanServe() {
			all[i].class += 4
		}
		if c.node.NotReady {
			all[i].class += 2
		}
		if !c.present {
			all[i].class++
		}
	}
	slices.SortFunc(all, func(a, b ranked) int { return cmp.Or(cmp.Compare(a.class, b.class), cmp.Compare(a.tie, b.tie)) })
	for i, r := range all {
		choices[i] = r.nodeTarget
	}
	return reserveSlots(choices, targets.Subsets)
}

// reserveSlots moves to the front the best node of each set.
func reserveSlots(ranked []nodeTarget, subsets [][]balancer.Node) []nodeTarget {
	var front []nodeTarget
	for _, nodes := range subsets {
		isInSet := func(c nodeTarget) bool { return balancer.NodeNamed(nodes, c.node.Name) != nil }
		if i := slices.IndexFunc(ranked, isInSet); i >= 0 && !slices.ContainsFunc(front, isInSet) {
			front = append(front, ranked[i])
			ranked = slices.Delete(ranked, i, i+1)
		}
	}
	return append(front, ranked...)
}
