package summary

import (
	"robotlb/internal/lbsync"
	"robotlb/internal/notice"
	"robotlb/internal/ratelimit"
)

var rateLimited = notice.New(notice.RateLimited,
	"The Hetzner project's request budget is used up, so changes to the balancer are delayed until it refills, the most urgent first. "+
		"If this lasts, find what uses the project's 3600 requests an hour: robotlb_service_requests_total shows robotlb's share.")

// causes complete "because", for a Service and for a namespace, and give the fix.
var causes = map[ratelimit.Activity]struct{ service, namespace, fix string }{
	ratelimit.FollowingNodes: {
		"its targets keep changing", "the targets of its Services keep changing",
		`Find out why Pods or nodes come and go. In graceful mode (robotlb/graceful), a Pod that moves between targets costs no request.`,
	},
	ratelimit.ApplyingEdits: {
		"its ports or annotations keep changing", "the ports or annotations of its Services keep changing",
		"Find out what edits them; managedFields names the writers.",
	},
	ratelimit.ForcedReconciles: {
		"robotlb/reconcile-at keeps changing", "robotlb/reconcile-at keeps changing on its Services",
		"Stop what sets that annotation; robotlb follows changes without it.",
	},
	ratelimit.CreatingAndDeleting: {
		"it keeps being created and deleted", "Services keep being created or deleted in it",
		"If they are short-lived, put them behind one ingress.",
	},
	ratelimit.Retrying: {"its changes keep failing", "changes to its Services keep failing", "Fix the cause in the SyncLoadBalancerFailed event."},
	ratelimit.Polling: {
		"it keeps waiting for health checks, an address or a certificate", "its Services keep waiting for health checks, addresses or certificates",
		"See the other events for what is outstanding.",
	},
}

func throttled(t ratelimit.Throttling) notice.Notice {
	cause := causes[t.Activity]
	why, fix := "this Service has used the most requests recently, because "+cause.service, cause.fix
	switch t.Spender {
	case ratelimit.TheService:
	case ratelimit.ItsNamespace:
		why = "its namespace has used the most requests recently, because " + cause.namespace
	case ratelimit.TheNodes:
		why, fix = "the cluster's nodes keep changing", "Find out why nodes come and go, or change their labels or taints."
	case ratelimit.ManyServices:
		why = "many Services together have used many requests recently, this one because " + cause.service
		if t.Activity == ratelimit.CreatingAndDeleting {
			why = "Services keep being created or deleted across the cluster"
		}
	}
	return notice.New(notice.Throttled,
		"Changes to the balancer are slowed: less than half of the Hetzner project's request budget is left, and %s. "+
			"robotlb keeps applying the latest state, with a delay. %s", why, fix)
}

// summarizeWait is for a sync that waits for requests.
func (s *Summary) summarizeWait(result lbsync.Result) {
	warning := rateLimited
	if result.Throttling != nil {
		warning = throttled(*result.Throttling)
	}
	s.Warnings = append(s.Warnings, warning)
	// Unless a change is waiting, the condition is as true as it was.
	if result.Trigger == lbsync.Changed || result.Trigger == lbsync.Resync && len(result.Plan.Steps) > 0 && !result.Plan.Unreachable {
		s.Condition = &warning
	}
}
