package summary

import (
	"regexp"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/lbsync"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/slicex"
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

var ownersChoice = regexp.MustCompile(`robotlb/balancer-type|robotlb/lb-network|or use a larger type`)

// referToOwner corrects, for a guest, the advice that any layer gives on a balancer's type or network.
func (s *Summary) referToOwner(state desired.State) {
	if !state.Group.Guests && (state.Move() != owner.Joining || state.Other == nil || !state.Other.Group.Guests) {
		return
	}
	refer := func(n notice.Notice) notice.Notice {
		if n.Reason != notice.SharedSettingIgnored && n.Reason != notice.InvalidAnnotation && ownersChoice.MatchString(n.Message) {
			n.Message += " A guest cannot choose the type or the network: ask the balancer's owner."
		}
		return n
	}
	s.Warnings = slicex.Map(s.Warnings, refer)
	for _, n := range []**notice.Notice{&s.Condition, &s.Failure} {
		if *n != nil {
			*n = new(refer(**n))
		}
	}
}
