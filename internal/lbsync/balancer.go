package lbsync

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"robotlb/internal/balancer"
	"robotlb/internal/hetzner"
	"robotlb/internal/plan"
)

// write is a step on its way to Hetzner.
type write struct {
	AppliedStep
	traits
	// balancer is the one that the step was planned on, or nil.
	balancer *balancer.Balancer
	// by is the Service that sends it, and owner the Service or group whose balancer that is.
	by    balancer.Key
	owner ownerKey
	// serving says that the sender wants the balancer to carry traffic.
	serving bool
	probe   bool
	// external says that another tool made the balancer.
	external bool
	// hasKeeper says that the step closes a stray which another Service's sync should have moved.
	hasKeeper bool
	// action is set once Hetzner has accepted the step.
	action *hetzner.Action
}

func newWrite(step plan.Step, b *balancer.Balancer, by balancer.Key, owner ownerKey) *write {
	return &write{AppliedStep: AppliedStep{Step: step}, traits: traitsOf(step), balancer: b, by: by, owner: owner}
}

func (w *write) finished() bool {
	finished, _ := w.action.Outcome()
	return finished
}

// touchesGroup also covers a Service that turns a shared balancer into its own.
func (w *write) touchesGroup() bool { return w.owner.shared() || labelledOwner(w.balancer).shared() }

// balancerState is what is remembered of one balancer, whoever writes to it. Every write goes through
// its send. It lives in memory only, and a new one assumes the worst about running actions.
type balancerState struct {
	*project
	// users counts the owners and closers that point here. registry.mu guards it.
	users int

	// mu is held from the read that a write rests on until its answer is noted.
	mu sync.Mutex
	// id is 0 while the owner has no balancer.
	id int64
	// running is the last write that Hetzner accepted, until its outcome has been noted.
	running *write
	// allActionsTracked says that every action on the balancer is one that this process polls.
	allActionsTracked bool
	// foundBusy says that another action has held up a write, or that one of ours is stuck. That action may have ended after the last read.
	foundBusy bool
	// unconfirmed are the writes whose end was not seen. Unlike a late write, whose request is lost
	// after a while, an action can run for any time. They stay until a read shows them, or the balancer is idle.
	unconfirmed map[plan.Key]*write
	late        lateWrites
	stale       staleness

	// checks holds the new targets, which concern every member. A listener concerns only its own Service.
	checks checkChanges
	// filling is plan.Attempt.Filling. It outlasts an attempt, because Pods often start while a new balancer gets its targets.
	filling bool
	// awaitingHealth is plan.Attempt.AwaitedHealth.
	awaitingHealth *bool
}

func newBalancerState(p *project, id int64) *balancerState {
	return &balancerState{project: p, id: id, unconfirmed: map[plan.Key]*write{}}
}

// staleness holds the last points at which Hetzner may have changed in a way that the cached lists do not show.
type staleness struct {
	balancers, allLists hetzner.Seq
	// create is the last point at which a create may have taken effect.
	create hetzner.Seq
}

func (s *staleness) add(other staleness) {
	*s = staleness{max(s.balancers, other.balancers), max(s.allLists, other.allLists), max(s.create, other.create)}
}

// send makes the request, and calls wake if an action is left running and has ended. The error is
// that of hetzner.Client.Apply. Ask the write's traits first whether it must wait.
func (c *balancerState) send(ctx context.Context, w *write, wake func()) error {
	action, err := c.Hetzner.Apply(ctx, w.balancer, w.Step, func() {
		// The others go first, so that a member with many steps does not hold them up.
		c.lines.wakeFirst(c)
		wake()
	})
	if failure, answered := errors.AsType[*hetzner.Error](err); answered {
		if failure.MayStillHappen() {
			c.late.noteUnanswered(w, c.unconfirmed[plan.KeyOf(w.Step)] != nil, c.Clock.Now())
		}
		c.noteOutcome(w, failure)
	}
	if err != nil {
		return err
	}
	c.late.noteSent(w.Step)
	w.action, c.running = action, w
	c.inlineTargets.learn(w.Step, action.TargetsRefused, c.Clock.Now())
	return nil
}

// confirmIdle asks Hetzner whether an action is running. If none is, the next read shows the effect of every earlier one.
func (c *balancerState) confirmIdle(ctx context.Context, next *write) error {
	return c.confirmIdleFor(ctx, next.balancer, plan.Title(next.Step))
}

func (c *balancerState) confirmIdleFor(ctx context.Context, b *balancer.Balancer, doing string) error {
	err := c.Hetzner.CheckIdle(ctx, b, doing)
	if failure, answered := errors.AsType[*hetzner.Error](err); err == nil || answered && failure.NeedsRead() {
		c.stale.balancers, c.allActionsTracked = c.Hetzner.NextSeq(), err == nil
	}
	return err
}

// catchUp notes what has ended since the balancer was last locked. It reports false while an action
// runs, and has the Service woken when its turn has come.
func (c *balancerState) catchUp(w waiter) (idle bool) {
	if c.isBusy() {
		// The action may end just before the Service is added.
		if c.lines.join(c, w); c.isBusy() {
			return false
		}
	}
	c.settle()
	return true
}

func (c *balancerState) isBusy() bool { return c.running != nil && !c.running.finished() }

// collect notes the outcome of the last action if that has ended, whoever sent it.
func (c *balancerState) collect() {
	if w := c.running; w != nil {
		if finished, failure := w.action.Outcome(); finished {
			c.running = nil
			c.noteOutcome(w, failure)
		}
	}
}

// settle also drops the late writes that can no longer arrive.
func (c *balancerState) settle() {
	c.collect()
	if c.late.expire(c.Clock.Now()) {
		// Whatever they did must be read before they are forgotten.
		now := c.Hetzner.NextSeq()
		c.stale.allLists, c.stale.create, c.allActionsTracked = now, now, false
	}
}

// noteOutcome takes a nil failure for a success.
func (c *balancerState) noteOutcome(w *write, failure *hetzner.Error) {
	c.learnFrom(w, failure)
	_, creates := w.Step.(plan.Create)
	if creates {
		c.stale.create = c.Hetzner.NextSeq()
	}
	if failure != nil {
		c.foundBusy = c.foundBusy || failure.Kind == hetzner.Busy || failure.Kind == hetzner.Stuck
		if failure.NeedsRead() {
			c.stale.balancers, c.allActionsTracked = c.Hetzner.NextSeq(), false
		}
		if failure.Kind == hetzner.Unavailable || failure.Kind == hetzner.Stuck || failure.Kind == hetzner.Lost {
			c.unconfirmed[plan.KeyOf(w.Step)] = w
		}
		return
	}
	if w.needsRead(w) || c.foundBusy {
		c.stale.balancers, c.foundBusy = c.Hetzner.NextSeq(), false
	}
	if _, addsTarget := w.Step.(plan.AddTarget); creates || addsTarget {
		// Earlier actions have ended, and whatever they did, this target is there.
		c.allActionsTracked = true
		c.checks.noteStep(w.Step, c.Clock.Now())
	}
}

// confirm drops the unconfirmed writes that are over, and returns those whose effect the balancers show.
func (c *balancerState) confirm(all []*balancer.Balancer) (shown []*write) {
	for key, w := range c.unconfirmed {
		effect := w.effect(w, all)
		if effect.shown {
			shown = append(shown, w)
		}
		if effect.shown || effect.moot || c.allActionsTracked && !c.late.pending() {
			delete(c.unconfirmed, key)
		}
	}
	return shown
}

// mayStillRun reports whether the action of a matching write may be running.
func (c *balancerState) mayStillRun(matches func(*write) bool) bool {
	return !c.allActionsTracked && slices.ContainsFunc(slices.Collect(maps.Values(c.unconfirmed)), matches)
}
