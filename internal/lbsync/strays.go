package lbsync

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/balancer"
	"robotlb/internal/hetzner"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/ratelimit"
)

// keeperTime is how long a stray is left to its keeper, whose sync moves it without closing the
// port. After that the sync counts as stuck, as it is when throttled or refused.
const keeperTime = 30 * time.Second

// StrayFinder picks the listeners that lead astray to one Service, the recipient.
type StrayFinder func(plan.Snapshot) ([]owner.Stray, owner.Lookups)

// ClosingResult is what one call of Close did.
type ClosingResult struct {
	// Closed are the listeners that were removed, each returned once.
	Closed []owner.Stray
	// Keepers are the Services that have just been given keeperTime.
	Keepers []balancer.Key
	// Err says why Open is still there. Open is zero if the error kept robotlb from finding out.
	Err  error
	Open owner.Stray
	// RequeueAfter is set while an action runs, a keeper has time left, or requests must be waited for.
	RequeueAfter time.Duration
}

// StrayCloser removes the listeners that were made for one Service and lead to another, the
// recipient. It picks them itself, and writes through the balancer's state like any sync.
type StrayCloser struct {
	*project
	balancers *registry
	// closings holds a *closing for each recipient that Close has not finished with.
	closings sync.Map
}

// closing is what is remembered of one recipient's strays. Only its own reconcile touches it.
type closing struct {
	// last is the last removal that was sent, or nil.
	last *removal
	// seen holds since when each stray has been left to a keeper.
	seen map[route]time.Time
}

// route identifies a stray from one read to the next.
type route struct {
	balancerID     int64
	port, nodePort int
}

func routeOf(stray owner.Stray) route {
	return route{stray.Balancer.ID, stray.Listener.Port, stray.Listener.NodePort}
}

type removal struct {
	owner.Stray
	// action is nil if the request failed, and once its outcome has been taken.
	action *hetzner.Action
	done   bool
}

// HasWork reports, with no request, whether Close has anything to do or to return.
func (s *StrayCloser) HasWork(recipient balancer.Key, find StrayFinder) bool {
	if _, unfinished := s.closings.Load(recipient); unfinished {
		return true
	}
	project := Known(s.Hetzner)
	strays, lookups := find(project)
	return len(strays) > 0 || listsOf(lookups)&^project.Loaded != 0
}

// Close removes, one at a time, the listeners that lead astray to a Service. It makes no
// request unless the cached balancers suggest one. Like Sync, it returns while an action runs,
// and calls wake when that has ended. Calls for one recipient must not overlap.
func (s *StrayCloser) Close(ctx context.Context, recipient balancer.Key, find StrayFinder, wake func()) ClosingResult {
	stored, _ := s.closings.LoadOrStore(recipient, &closing{})
	c := &closer{StrayCloser: s, recipient: recipient, find: find, wake: wake}
	c.closing, _ = stored.(*closing)
	for c.collect() && c.closeNext(ctx) {
	}
	if wait := s.waitAfter(c.result.Err, c.turnRequest); wait != nil {
		c.result.Err, c.result.RequeueAfter = nil, wait.Wait
	}
	if c.last == nil && len(c.seen) == 0 {
		s.closings.Delete(recipient)
	}
	return c.result
}

// Forget drops what Close remembers for a Service that is gone.
func (s *StrayCloser) Forget(recipient balancer.Key) {
	s.closings.Delete(recipient)
	s.Scheduler.Forget(types.NamespacedName(recipient))
}

// closer is one call of Close.
type closer struct {
	*StrayCloser
	*closing
	recipient balancer.Key
	find      StrayFinder
	wake      func()
	result    ClosingResult
}

func (c *closer) turnRequest() ratelimit.TurnRequest {
	return c.turnRequestFor(c.recipient, ratelimit.Outage, ratelimit.Routine)
}

// closeNext sends the removal of one listener, and reports whether to go on.
func (c *closer) closeNext(ctx context.Context) bool {
	project := Known(c.Hetzner)
	strays, lookups := c.find(project)
	next, due := c.firstDue(strays)
	if !due && listsOf(lookups)&^project.Loaded == 0 {
		c.settleLast(project.Balancers)
		return false
	}
	var state *balancerState
	if due {
		// The lock keeps a sync from moving the listener between the read and the removal.
		state = c.balancers.lock(next.Balancer.ID)
		defer c.balancers.unlock(state)
		if !state.catchUp(waiter{service: c.recipient, wake: c.wake, urgent: true}) {
			c.result.RequeueAfter = hetzner.ActionDeadline
			return false
		}
	}
	turn, wait := c.Scheduler.Admit(c.turnRequest())
	if wait != nil {
		return c.fail(next, wait)
	}
	defer turn.End()
	ctx = ratelimit.WithTurn(ctx, turn)
	if !due {
		_, err := LookUp(ctx, c.Hetzner, c.find)
		return err == nil || c.fail(next, err)
	}
	return c.confirmAndRemove(ctx, state, next, plan.Balancers|listsOf(lookups))
}

// confirmAndRemove reads again first: the balancer may have been handed over, or an address may have passed to another server.
func (c *closer) confirmAndRemove(ctx context.Context, state *balancerState, stray owner.Stray, lists plan.Lists) bool {
	if w := c.removalOf(stray); w.needsIdle(w, state) {
		if err := state.confirmIdle(ctx, w); err != nil {
			return c.fail(stray, err)
		}
	}
	fresh, err := c.Hetzner.Read(ctx, lists, hetzner.Freshness{Lists: lists, After: c.Hetzner.NextSeq()})
	if err != nil {
		return c.fail(stray, err)
	}
	last := c.settleLast(fresh.Balancers)
	strays, _ := c.find(Known(c.Hetzner))
	i := slices.IndexFunc(strays, func(now owner.Stray) bool { return routeOf(now) == routeOf(stray) })
	if i < 0 {
		return true
	}
	stray = strays[i]
	if last != nil && last.done && routeOf(last.Stray) == routeOf(stray) {
		return c.fail(stray, notice.Stop(notice.HetznerRefused, "The listener is there again after its removal. Check whether another tool manages that balancer."))
	}
	return c.remove(ctx, state, stray)
}

func (c *closer) removalOf(stray owner.Stray) *write {
	w := newWrite(plan.RemoveListener{Listener: stray.Listener}, stray.Balancer, c.recipient, labelledOwner(stray.Balancer))
	w.hasKeeper = stray.Keeper != nil
	return w
}

func (c *closer) remove(ctx context.Context, state *balancerState, stray owner.Stray) bool {
	w := c.removalOf(stray)
	if w.waits(w, &state.late) {
		c.result.RequeueAfter = lateWritePoll
		return false
	}
	err := state.send(ctx, w, c.wake)
	c.last = &removal{Stray: stray, action: w.action}
	return err == nil || c.fail(stray, err)
}

// firstDue returns a stray that has no keeper, or whose keeper has had its time.
func (c *closer) firstDue(strays []owner.Stray) (first owner.Stray, found bool) {
	before, now := c.seen, c.Clock.Now()
	c.seen, c.result.RequeueAfter = map[route]time.Time{}, 0
	for _, stray := range strays {
		var left time.Duration
		if stray.Keeper != nil {
			since, known := before[routeOf(stray)]
			if !known {
				since, c.result.Keepers = now, append(c.result.Keepers, stray.Keeper.Key())
			}
			c.seen[routeOf(stray)], left = since, keeperTime-now.Sub(since)
		}
		switch {
		case left <= 0 && !found:
			first, found = stray, true
		case left > 0 && (c.result.RequeueAfter == 0 || left < c.result.RequeueAfter):
			c.result.RequeueAfter = left
		}
	}
	return first, found
}

// collect takes the outcome of a removal's action, and reports whether the next removal may follow.
func (c *closer) collect() bool {
	if c.last == nil || c.last.action == nil {
		return true
	}
	finished, failure := c.last.action.Outcome()
	if !finished {
		// The poller wakes the Service sooner. This is in case that is lost.
		c.result.RequeueAfter = hetzner.ActionDeadline
		return false
	}
	if c.last.action = nil; failure != nil {
		return c.fail(c.last.Stray, failure)
	}
	c.last.done, c.result.Closed = true, append(c.result.Closed, c.last.Stray)
	return true
}

// settleLast forgets the last removal and returns it. One that was reported as failed may have happened all the same.
func (c *closer) settleLast(all []*balancer.Balancer) *removal {
	last := c.last
	if last != nil && !last.done && slices.ContainsFunc(all, func(b *balancer.Balancer) bool {
		_, open := b.Listener(last.Listener.Port)
		return b.ID == last.Balancer.ID && !open
	}) {
		last.done, c.result.Closed = true, append(c.result.Closed, last.Stray)
	}
	c.last = nil
	return last
}

// fail records why a listener stays open, and returns false.
func (c *closer) fail(open owner.Stray, err error) bool {
	c.result.Open, c.result.Err = open, err
	return false
}
