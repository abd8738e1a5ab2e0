package lbsync

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/memo"
	"robotlb/internal/resolve"
)

// availability tells the changes in the nodes' readiness and endpoints that call for a step from
// those that do not, such as a Pod that moves between two targets. The latter must cost nothing.
type availability struct {
	// last holds the nodes that were not in full service.
	last map[string]balancer.Availability
	// leftOut and followsAll are from the last plan.
	leftOut    []string
	followsAll bool
	proven     provenNodes
	// backsOff says that a step has failed. The retry reads health anyway, and an earlier sync would repeat the failure.
	backsOff bool
	// nodes is the last desired.State.NodesHash that was followed, and found is from the last sync, if that succeeded.
	nodes memo.Hash
	found *finding
	// generation counts the changes that may call for a step.
	generation uint64
}

// update takes the nodes as they are now, and returns those that have begun to serve.
func (a *availability) update(spec desired.Spec) (serving []string) {
	now := map[string]balancer.Availability{}
	for _, nodes := range [][]balancer.Node{spec.Nodes, spec.UnusableNodes} {
		for _, node := range nodes {
			if node.Availability != (balancer.Availability{}) {
				now[node.Name] = node.Availability
			}
		}
	}
	followsAll := a.followsEveryNode(spec)
	for _, node := range spec.Nodes {
		before := a.last[node.Name]
		if before == node.Availability {
			continue
		}
		if _, leftOut := slices.BinarySearch(a.leftOut, node.Name); followsAll || leftOut && node.Wanted() && !before.Wanted() {
			a.generation++
		}
		if node.ShouldPassChecks() && (!before.ShouldPassChecks() || before.NotReady && !node.NotReady) {
			serving = append(serving, node.Name)
		}
	}
	a.last = now
	return serving
}

func (a *availability) followsEveryNode(spec desired.Spec) bool {
	return a.followsAll || !a.backsOff && a.proven.lacksAll(spec.Nodes)
}

func (a *availability) notePlan(p resolve.Decision) {
	a.leftOut, a.followsAll, a.backsOff = p.LeftOut, p.FollowsAvailability, false
}
