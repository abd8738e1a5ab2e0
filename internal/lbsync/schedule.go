package lbsync

import (
	"context"
	"time"

	"github.com/go-logr/logr"

	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/plan"
)

// scheduleResync returns the time to the next resync, and sets how fresh its lists must be.
func (r *run) scheduleResync() time.Duration {
	p, state, now := r.progress, r.request.State, r.Clock.Now()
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
	p := r.progress
	p.polled, p.awaitsFirstCheck, p.checks.due, p.maxCacheAge = 0, false, time.Time{}, r.Resync/2
	p.hasRefusedTargets.Store(false)
	// Somebody may be starting actions by hand.
	r.record.noUntrackedActions = false
	return r.untilResync(r.Clock.Now())
}

// untilResync counts from the read, not from now, so that the balancers that shared this read share the next one too.
func (r *run) untilResync(now time.Time) time.Duration {
	return max(r.readAt.Add(r.Resync).Sub(now), time.Second)
}

// finishesChange reports whether the next resync polls for an address, a certificate, a late write or a new target's first check.
func (p *progress) finishesChange() bool {
	return p.polled != 0 || p.watchesLateWrite || p.awaitsFirstCheck
}

// ResyncDelay returns how long a resync that is due must wait for the request
// budget. One that finishes a change does not wait.
func (s *Syncer) ResyncDelay(state desired.State) time.Duration {
	if state.Move() == desired.Joining {
		return 0
	}
	if p := s.lookUp(state); p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.finishesChange() {
			return 0
		}
	}
	// The answer to another balancer's change may show sooner that the budget is back.
	return min(s.Hetzner.Gate().UntilAbove(s.BudgetReserve), s.Resync)
}

// RefreshInventory keeps the list of balancers current while no sync does, so
// that a cluster with no Services left still has its orphans counted. It runs
// until the context ends.
func (s *Syncer) RefreshInventory(ctx context.Context) {
	for {
		timer := s.Clock.NewTimer(s.InventoryInterval())
		s.ReadInventory(ctx)
		select {
		case <-ctx.Done():
			timer.Stop()
			return
		case <-timer.C():
		}
	}
}

// InventoryInterval is longer than the resync, so that any balancer's resync comes first and ReadInventory costs nothing.
func (s *Syncer) InventoryInterval() time.Duration { return s.Resync + time.Minute }

// ReadInventory is one round of RefreshInventory.
func (s *Syncer) ReadInventory(ctx context.Context) {
	if s.Hetzner.Gate().UntilAbove(s.BudgetReserve) > 0 {
		return
	}
	_, err := s.Hetzner.Read(ctx, plan.Balancers, hetzner.Freshness{Lists: plan.Balancers, MaxAge: s.InventoryInterval()})
	if err != nil && ctx.Err() == nil {
		logr.FromContextOrDiscard(ctx).Error(err, "Could not read the project's balancers")
	}
}
