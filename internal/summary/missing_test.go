package summary_test

import (
	"testing"

	"robotlb/internal/desired"
	"robotlb/internal/lbsync"
	"robotlb/internal/resolve"
	"robotlb/internal/summary"
)

// Its finalizer may wait for a late write while the last member deletes the balancer.
func TestDeletedServiceThatHasLeftItsBalancerCannotMissIt(t *testing.T) {
	for project, loses := range map[desired.Project]bool{desired.ProjectTrusted: true, desired.ProjectDoubted: false, desired.ProjectUnread: false} {
		s := summary.Summarize(stateOf(web(deleted)), lbsync.Result{Phase: lbsync.Pending, Planned: true, Plan: resolve.Decision{Project: project}})
		if got := s.SetHealth && s.Health == nil; got != loses {
			t.Errorf("project %v: the health condition is removed: %t, want %t", project, got, loses)
		}
	}
}
