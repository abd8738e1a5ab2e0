package lbsync

import (
	"maps"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/memo"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
	"robotlb/internal/resolve"
)

// finding is what a member's successful sync made of its nodes. The targets are common to all members, so
// when a change of the nodes has changed nothing for one, the others that have the same nodes need no sync.
type finding struct {
	nodes        memo.Hash
	availability map[string]balancer.Availability

	targets    []balancer.Target
	warnings   []notice.Notice
	leftOut    []string
	followsAll bool
}

// findingOf returns nil for a plan that still waits for something.
func findingOf(a *availability, p resolve.Decision) *finding {
	if p.Balancer == nil || p.Awaits != plan.NoWait {
		return nil
	}
	return &finding{nodes: a.nodes, availability: a.last, targets: p.Balancer.Targets, warnings: p.Warnings, leftOut: p.LeftOut, followsAll: p.FollowsAvailability}
}

// followNodes takes the hash of a member's nodes, after update. The latest finding of its group may be nil.
func (a *availability) followNodes(nodes memo.Hash, latest *finding) {
	if nodes == a.nodes {
		return
	}
	a.nodes = nodes
	if own := a.found; own != nil && latest != nil && latest.nodes == nodes && maps.Equal(latest.availability, a.last) &&
		slices.Equal(latest.targets, own.targets) && slices.Equal(latest.warnings, own.warnings) {
		a.leftOut, a.followsAll = latest.leftOut, latest.followsAll
		return
	}
	a.generation++
}
