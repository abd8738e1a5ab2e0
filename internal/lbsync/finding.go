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

// hasFollowed reports whether a member's nodes need no sync. Call it after update. The latest finding of the group may be nil.
func (a *availability) hasFollowed(nodes memo.Hash, latest *finding) bool {
	if own := a.found; nodes != a.nodes && own != nil && latest != nil && latest.nodes == nodes && maps.Equal(latest.availability, a.last) &&
		slices.Equal(latest.targets, own.targets) && slices.Equal(latest.warnings, own.warnings) {
		a.nodes, a.leftOut, a.followsAll = nodes, latest.leftOut, latest.followsAll
	}
	return nodes == a.nodes
}

// beginSync counts the change of the nodes that Observe has foreseen. It reports false if another member has followed that since.
func (a *availability) beginSync(nodes memo.Hash, latest *finding) bool {
	switch {
	case nodes == a.nodes:
	case a.hasFollowed(nodes, latest):
		return false
	default:
		a.nodes = nodes
		a.generation++
	}
	return true
}
