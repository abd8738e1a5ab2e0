package lbsync

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/balancer"
	"robotlb/internal/hetzner"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
	"robotlb/internal/ratelimit"
)

// ListenerFinder picks the listeners to close from the project's balancers.
type ListenerFinder func([]*balancer.Balancer) []balancer.OrphanListener

// ClosingResult is what one call of CloseListeners did.
type ClosingResult struct {
	// Closed are the listeners that were removed, each returned once.
	Closed []balancer.OrphanListener
	// Err says why Open is still there.
	Err  error
	Open balancer.OrphanListener
	// RequeueAfter is set while an action runs, and while requests must be waited for.
	RequeueAfter time.Duration
}

// listenerRemoval is the last removal that was sent for a Service.
type listenerRemoval struct {
	balancer.OrphanListener
	// action is nil if the request failed, and once its outcome has been taken.
	action *hetzner.Action
	done   bool
}

// HasListenersToClose reports, with no request, whether CloseListeners has anything to do or to return.
func (s *Syncer) HasListenersToClose(holder balancer.Key, find ListenerFinder) bool {
	all, _ := s.Hetzner.Balancers()
	return s.lastRemoval(holder) != nil || len(find(all)) > 0
}

// CloseListeners removes, one at a time, the listeners by which orphans forward to the nodePorts of
// a Service, the holder. It makes no request unless the cached balancers show one. Like Sync, it
// returns while an action runs, and calls wake when that has ended. Calls for one holder must not overlap.
func (s *Syncer) CloseListeners(ctx context.Context, holder balancer.Key, find ListenerFinder, wake func()) ClosingResult {
	claim := func() ratelimit.Claim { return s.claimFor(holder, ratelimit.Outage, ratelimit.Routine) }
	var result ClosingResult
	for result.collect(s.lastRemoval(holder)) && s.closeNext(ctx, holder, find, claim, wake, &result) {
	}
	if wait := s.waitAfter(result.Err, claim); wait != nil {
		result.Err, result.RequeueAfter = nil, wait.Wait
	}
	return result
}

// closeNext sends the removal of one listener, and reports whether it did.
func (s *Syncer) closeNext(ctx context.Context, holder balancer.Key, find ListenerFinder, claim func() ratelimit.Claim, wake func(), result *ClosingResult) bool {
	last := s.lastRemoval(holder)
	all, _ := s.Hetzner.Balancers()
	if open := find(all); len(open) > 0 {
		turn, wait := s.Scheduler.Admit(claim())
		if wait != nil {
			return result.fail(open[0], wait)
		}
		defer turn.End()
		ctx = ratelimit.WithTurn(ctx, turn)
		// The orphan may have been handed over since the cached list.
		fresh, err := s.Hetzner.Read(ctx, plan.Balancers, hetzner.Freshness{Lists: plan.Balancers, After: s.Hetzner.NextSeq()})
		if err != nil {
			return result.fail(open[0], err)
		}
		all = fresh.Balancers
	}
	if last != nil && !last.done && last.isClosed(all) {
		// The removal happened although it was reported as failed.
		result.closed(last)
	}
	open := find(all)
	s.removals.Delete(holder)
	if len(open) == 0 {
		return false
	}
	if last != nil && last.done && last.Balancer.ID == open[0].Balancer.ID && last.Listener.Port == open[0].Listener.Port {
		return result.fail(open[0], notice.Stop(notice.HetznerRefused, "The listener is there again after its removal. Check whether another tool manages that balancer."))
	}
	action, err := s.Hetzner.Apply(ctx, open[0].Balancer, plan.RemoveListener{Listener: open[0].Listener}, wake)
	s.removals.Store(holder, &listenerRemoval{OrphanListener: open[0], action: action})
	return err == nil || result.fail(open[0], err)
}

// ForgetHolder drops what CloseListeners remembers for a Service that is gone.
func (s *Syncer) ForgetHolder(holder balancer.Key) {
	s.removals.Delete(holder)
	s.Scheduler.Forget(types.NamespacedName(holder))
}

func (s *Syncer) lastRemoval(holder balancer.Key) *listenerRemoval {
	stored, _ := s.removals.Load(holder)
	removal, _ := stored.(*listenerRemoval)
	return removal
}

// collect takes the outcome of a removal's action, and reports whether the next removal may follow.
func (r *ClosingResult) collect(removal *listenerRemoval) bool {
	if removal == nil || removal.action == nil {
		return true
	}
	finished, failure := removal.action.Outcome()
	if !finished {
		// The poller wakes the Service sooner. This is in case that is lost.
		r.RequeueAfter = hetzner.ActionDeadline
		return false
	}
	if removal.action = nil; failure != nil {
		r.Open, r.Err = removal.OrphanListener, failure
		return false
	}
	r.closed(removal)
	return true
}

func (r *ClosingResult) closed(removal *listenerRemoval) {
	removal.done = true
	r.Closed = append(r.Closed, removal.OrphanListener)
}

// fail records why a listener stays open, and returns false.
func (r *ClosingResult) fail(open balancer.OrphanListener, err error) bool {
	r.Open, r.Err = open, err
	return false
}

func (l *listenerRemoval) isClosed(all []*balancer.Balancer) bool {
	return slices.ContainsFunc(all, func(b *balancer.Balancer) bool {
		_, open := b.Listener(l.Listener.Port)
		return b.ID == l.Balancer.ID && !open
	})
}
