package summary

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/lbsync"
	"robotlb/internal/owner"
)

// Externals returns what the status is to store after a sync. It forgets something only once no write can still add that.
func Externals(stored owner.Externals, result lbsync.Result, all []*balancer.Balancer) owner.Externals {
	ended := func(r *lbsync.Result) bool {
		return (r.Phase == lbsync.Synced || r.Phase == lbsync.Failed) && r.Planned && !result.WritePending && len(result.Stuck) == 0
	}
	for r := &result; r != nil; r = r.Other {
		p := r.Plan
		if stored = stored.With(p.Remember); ended(r) && p.Remember.IsEmpty() && len(p.Steps)+len(p.Avoided) == 0 {
			// The targets that are left are for the other guests, or serve the owner.
			stored = slices.DeleteFunc(slices.Clone(stored), func(e owner.External) bool { return e.BalancerID == p.Remember.BalancerID })
		}
	}
	if ended(&result) {
		return stored.Within(all)
	}
	return stored
}
