package summary

import (
	"robotlb/internal/balancer"
	"robotlb/internal/lbsync"
	"robotlb/internal/owner"
)

// Externals returns what the status is to store after a sync. It forgets what the balancers lack only once no write can still add that.
func Externals(stored owner.Externals, result lbsync.Result, all []*balancer.Balancer) owner.Externals {
	if stored = stored.With(result.Plan.Remember); result.Other != nil {
		stored = stored.With(result.Other.Plan.Remember)
	}
	if ended := result.Phase == lbsync.Synced || result.Phase == lbsync.Failed; ended && result.Planned && !result.WritePending && len(result.Stuck) == 0 {
		return stored.Within(all)
	}
	return stored
}
