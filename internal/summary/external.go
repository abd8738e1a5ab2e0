package summary

import (
	"robotlb/internal/balancer"
	"robotlb/internal/lbsync"
	"robotlb/internal/owner"
)

// Externals returns what the status is to store after a sync. It forgets something only once no write can still add that.
func Externals(stored owner.Externals, result lbsync.Result, all []*balancer.Balancer) owner.Externals {
	for r := &result; r != nil; r = r.Other {
		if r.Settled {
			stored = stored.Without(r.Plan.Remember.BalancerID)
		}
		stored = stored.With(r.Plan.Remember)
	}
	if result.Phase == lbsync.Synced {
		return stored.Among(all)
	}
	return stored
}
