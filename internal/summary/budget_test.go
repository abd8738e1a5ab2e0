package summary_test

import (
	"strings"
	"testing"

	"robotlb/internal/lbsync"
	"robotlb/internal/notice"
	"robotlb/internal/ratelimit"
	"robotlb/internal/summary"
)

func TestThrottlingNamesTheSpenderTheCauseAndTheFix(t *testing.T) {
	for _, c := range []struct {
		spender         ratelimit.Spender
		activity        ratelimit.Activity
		who, cause, fix string
	}{
		{ratelimit.TheService, ratelimit.FollowingNodes, "this Service has", "its targets keep changing", "robotlb/graceful"},
		{ratelimit.TheService, ratelimit.ApplyingEdits, "this Service has", "its ports or annotations keep changing", "managedFields"},
		{ratelimit.TheService, ratelimit.ForcedReconciles, "this Service has", "robotlb/reconcile-at keeps changing", "Stop what sets"},
		{ratelimit.TheService, ratelimit.Retrying, "this Service has", "its changes keep failing", "SyncLoadBalancerFailed"},
		{ratelimit.ItsNamespace, ratelimit.Polling, "its namespace has", "its Services keep waiting", "other events"},
		{ratelimit.ItsNamespace, ratelimit.CreatingAndDeleting, "its namespace has", "Services keep being created or deleted in it", "one ingress"},
		{ratelimit.TheNodes, ratelimit.FollowingNodes, "the cluster's nodes", "keep changing", "labels or taints"},
		{ratelimit.ManyServices, ratelimit.FollowingNodes, "many Services together", "this one because its targets", "robotlb/graceful"},
		{ratelimit.ManyServices, ratelimit.CreatingAndDeleting, "across the cluster", "created or deleted", "one ingress"},
	} {
		throttling := ratelimit.Throttling{Spender: c.spender, Activity: c.activity}
		got := summary.Summarize(stateOf(web()), lbsync.Result{Phase: lbsync.RateLimited, Throttling: &throttling}).Condition
		for _, text := range []string{c.who, c.cause, c.fix} {
			if got == nil || got.Reason != notice.Throttled || !strings.Contains(got.Message, text) {
				t.Errorf("%+v: got %+v, want Throttled with %q", throttling, got, text)
			}
		}
	}
}
