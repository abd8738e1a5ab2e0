package lbsync

import (
	"time"

	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/plan"
	"robotlb/internal/resolve"
)

// readNeeds is what the plans since the last step have asked of the next read.
type readNeeds struct {
	// lists must be loaded. Those in refresh must also be recent.
	lists, refresh plan.Lists
	// after is what the read of the balancers must follow.
	after hetzner.Seq
}

// raise adds what a plan needs, and reports whether the read that it was made on fell short of that.
func (n *readNeeds) raise(p resolve.Decision, read, minRead hetzner.Seq) bool {
	if p.Missing != 0 {
		n.lists |= p.Missing
		return true
	}
	if p.Refresh&^n.refresh == 0 && read > minRead {
		return false
	}
	// The next plan may do without a list that this one used, and then it need not be read again.
	*n = readNeeds{refresh: n.refresh | p.Refresh, after: max(n.after, minRead)}
	return true
}

// freshness says how recent each list must be for the next plan.
func (r *run) freshness(needs readNeeds) []hetzner.Freshness {
	p, a := r.service, r.service.attempt
	maxAge := p.maxCacheAge
	if r.request.RetryDelay > 0 {
		// A retry must see what the user has fixed in Hetzner since the failure.
		maxAge = r.request.RetryDelay / 4
	}
	if a.wrote {
		// Otherwise an attempt of many steps would read these lists again for each.
		maxAge = max(maxAge, time.Minute)
	}
	refresh := hetzner.Freshness{Lists: needs.refresh, MaxAge: maxAge}
	if a.trigger == Changed {
		refresh = hetzner.Freshness{Lists: needs.refresh, After: a.began}
	}
	balancersAge := r.Resync
	switch {
	case r.awaitsLateWrite():
		balancersAge = lateWritePoll
	case a.waited:
		// The wait for a turn has no bound, and the balancer may have been handed over meanwhile.
		balancersAge = min(balancersAge, time.Minute)
	}
	readSince := func(t time.Time) {
		if passed := r.Clock.Since(t); !t.IsZero() && passed >= 0 {
			// Any read since then will do, including one at that very instant.
			balancersAge = min(balancersAge, passed+time.Millisecond)
		}
	}
	readSince(p.checks.due)
	if a.busyCount > 0 {
		// A read during the delay may not show what the action that held the balancer has done.
		readSince(a.notBefore)
	}
	return []hetzner.Freshness{
		{Lists: plan.Balancers, After: max(needs.after, r.owner.balancer.stale.balancers), MaxAge: balancersAge},
		{Lists: plan.AllLists, After: max(p.forcedAt, r.owner.balancer.stale.allLists)},
		{Lists: p.polled, MaxAge: maxAge},
		refresh,
	}
}

// restsOnAbsence reports whether a plan would make a duplicate, an orphan or an empty status if
// the list had omitted the balancer. That takes two reads to rule out.
func (r *run) restsOnAbsence(p resolve.Decision) bool {
	if p.AddressGone || p.Project == desired.ProjectDoubted {
		return !r.preview
	}
	state := r.request.State
	if r.request.ReadOnly {
		// Without a finalizer, the address may be all that ties the Service to its balancer.
		return p.Balancer == nil && !r.preview && !state.HasPorts() && state.Identity.HasAddress()
	}
	if p.Balancer == nil {
		return len(p.Steps) > 0 || !state.HasPorts()
	}
	// A list is checked only for the balancers whose IDs are known, and a create may have lost its answer.
	return r.owner.balancer.stale.create != 0 && len(p.Steps) > 0 && p.Steps[0].Describe().Action == plan.ActionAdopt
}

// minReadSeq returns what the read of the balancers must follow before a plan may be acted on.
func (r *run) minReadSeq(p resolve.Decision, snapshot hetzner.Snapshot) hetzner.Seq {
	a := r.service.attempt
	if r.restsOnAbsence(p) && snapshot.PreviousSeq <= r.owner.balancer.stale.create {
		return snapshot.Seq
	}
	if len(p.Steps) == 0 {
		// After a release nothing looks for the balancer again, so one that is missed now is an orphan.
		if r.request.State.Role == desired.Release && !p.Leave {
			return a.began
		}
		return 0
	}
	if traitsOf(p.Steps[0]).part == ownership {
		// Anyone may have changed the ownership labels since the attempt began.
		return r.request.Started
	}
	// A probe nearly always fails, and reading first would double its cost.
	if a.isProbe(p) {
		return 0
	}
	return a.began
}
