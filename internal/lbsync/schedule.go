package lbsync

import (
	"time"

	"robotlb/internal/desired"
	"robotlb/internal/plan"
)

// scheduleResync returns the time to the next resync, and sets how fresh its lists must be.
func (r *run) scheduleResync() time.Duration {
	p, state, now := r.service, r.request.State, r.Clock.Now()
	wait := r.untilResync(now)
	p.maxCacheAge = r.Resync / 2
	p.hasRefusedTargets.Store(len(r.plan.Refused) > 0)
	if r.plan.Unreachable || len(r.plan.Refused) > 0 {
		wait, p.maxCacheAge = min(wait, probeInterval), min(p.maxCacheAge, 2*probeInterval)
	}
	if len(r.plan.Refused) > 0 {
		// A sync in between, such as a read of health, must not put the probe off.
		wait = min(wait, r.refusals.untilProbe())
	}

	if p.watchesLateWrite {
		wait = min(wait, lateWritePoll)
	}

	if !p.checks.due.IsZero() {
		wait = min(wait, max(p.checks.due.Sub(now), time.Second))
	}
	p.awaitsFirstCheck = r.plan.Awaits == plan.PendingChecks

	if p.polled == 0 {
		p.pollingSince = now
	}
	p.polled = r.plan.Poll
	if _, known := state.Ingress(r.plan.Balancer); !known && state.Role == desired.Serve {
		p.polled |= plan.Balancers
	}
	if p.polled != 0 {
		// Poll often at first, and less often the longer Hetzner takes.
		wait = min(wait, max(now.Sub(p.pollingSince)/4, 2*time.Second), time.Minute)
		p.maxCacheAge = wait / 2
	}
	return wait
}

// schedulePausedResync stops all polling, because no change is under way that a read could finish.
func (r *run) schedulePausedResync() time.Duration {
	p := r.service
	p.polled, p.awaitsFirstCheck, p.checks.due, p.maxCacheAge = 0, false, time.Time{}, r.Resync/2
	p.hasRefusedTargets.Store(false)
	// Somebody may be starting actions by hand.
	r.owner.balancer.allActionsTracked = false
	return r.untilResync(r.Clock.Now())
}

// untilResync counts from the read, not from now, so that the balancers that shared this read share the next one too.
func (r *run) untilResync(now time.Time) time.Duration {
	return max(r.readAt.Add(r.Resync).Sub(now), time.Second)
}

// finishesChange reports whether the next resync polls for an address, a certificate, a late write or a new target's first check.
func (p *serviceState) finishesChange() bool {
	return p.polled != 0 || p.watchesLateWrite || p.awaitsFirstCheck
}
