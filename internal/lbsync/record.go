package lbsync

import (
	"maps"
	"sync"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/plan"
)

// recordKey names a balancer by its Service or by its group.
type recordKey struct {
	service balancer.Key
	group   balancer.Group
}

func recordKeyOf(state desired.State) recordKey {
	if state.Group.IsZero() {
		return recordKey{service: state.Key}
	}
	return recordKey{group: state.Group}
}

// record is what is remembered of one balancer between syncs, for all the Services on it. It lives
// in memory only, and its zero value assumes the worst about running actions.
type record struct {
	// id is unique in this process.
	id uint64
	// users counts the progress entries and closers that point here. Syncer.mu guards it.
	users int

	// mu is held for a whole sync, and is taken before that of any progress.
	mu sync.Mutex
	// owner is the UID for which the rest was recorded.
	owner string
	// running is the last step sent, until its outcome has been noted here.
	running *sentStep
	waiters waiters
	// noUntrackedActions says that every action on the balancer is one that this process polls.
	noUntrackedActions bool
	late               lateWrites

	// staleSince is when the balancer last may have changed in a way that the cached list does not show.
	staleSince hetzner.Seq
	// allStaleSince is the same for every list.
	allStaleSince hetzner.Seq
	// createdAt is the last point at which a create may have taken effect.
	createdAt hetzner.Seq

	// changes are those that concern the health checks of all members.
	changes checkChanges
	// filling is plan.Attempt.Filling. It outlasts an attempt, because Pods often start while a new balancer gets its targets.
	filling bool
	// held is plan.Attempt.WasHeld.
	held bool
}

// setOwner keeps of a previous owner only what may still take effect.
func (c *record) setOwner(uid string, now hetzner.Seq) {
	if c.owner != "" && c.owner != uid {
		// The previous owner's last step may not have been read back.
		c.staleSince, c.noUntrackedActions, c.filling, c.held = now, false, false, false
	}
	c.owner = uid
}

// waiters are the members that wait for the action of another. The poller wakes them, so they have a lock of their own.
type waiters struct {
	mu   sync.Mutex
	wake map[balancer.Key]func()
}

func (w *waiters) add(key balancer.Key, wake func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.wake == nil {
		w.wake = map[balancer.Key]func(){}
	}
	w.wake[key] = wake
}

func (w *waiters) wakeAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, wake := range w.wake {
		wake()
	}
	w.wake = nil
}

// isBusy reports whether an action runs on the balancer, and has the request woken at its end if so.
func (c *record) isBusy(request Request) bool {
	if c.running == nil || c.running.finished() {
		return false
	}
	c.waiters.add(request.State.Key, request.Wake)
	// It may have ended just before that.
	return !c.running.finished()
}

// settle notes the outcome of the balancer's last action if that has ended, whichever member sent it.
func (s *Syncer) settle(c *record) {
	if sent := c.running; sent != nil {
		if finished, failure := sent.action.Outcome(); finished {
			c.running = nil
			s.noteOutcome(c, sent, failure)
		}
	}
}

// noteOutcome keeps what a step's end says of the balancer and of the project. The failure is nil for a success.
func (s *Syncer) noteOutcome(c *record, sent *sentStep, failure *hetzner.Error) {
	if _, creates := sent.Step.(plan.Create); creates {
		c.createdAt = s.Hetzner.NextSeq()
	}
	if failure != nil {
		s.noteFailure(c, sent, failure)
		return
	}
	if hetzner.NeedsRead(sent.Step) {
		c.staleSince = s.Hetzner.NextSeq()
	}
	switch step := sent.Step.(type) {
	case plan.Create:
		c.noUntrackedActions = true
	case plan.AddTarget:
		// Earlier actions have ended, and whatever they did, this target is there.
		c.noUntrackedActions = true
		s.refusals.accept(plan.RouteTo(step.Target, sent.network))
	default:
		return
	}
	if sent.shared {
		c.changes.forgetBefore(s.Clock.Now().Add(-maxSettleTime))
		c.changes.noteStep(sent.Step, s.Clock.Now())
	}
}

func (s *Syncer) noteFailure(c *record, sent *sentStep, failure *hetzner.Error) {
	if failure.NeedsRead() {
		c.staleSince, c.noUntrackedActions = s.Hetzner.NextSeq(), false
	}
	switch step := sent.Step.(type) {
	case plan.Create:
		if failure.Late && failure.MayBeDueToTargets() {
			s.inlineTargets.learn(step, failure, s.Clock.Now())
		}
	case plan.AddTarget:
		if failure.Kind == hetzner.TargetRefused {
			s.refusals.refuse(plan.RouteTo(step.Target, sent.network), failure)
			s.inlineTargets.unlearn(failure.Code)
		}
	}
}

// recordFor starts a record if there is none, which may inherit a previous process's late writes. Syncer.mu must be held.
func (s *Syncer) recordFor(key recordKey, inherits bool) *record {
	if s.records[key] == nil {
		s.lastRecordID++
		s.records[key] = &record{id: s.lastRecordID}
		if inherits {
			s.records[key].late.inheritedUntil = s.firstSync.Add(lateWriteWindow)
		}
	}
	return s.records[key]
}

// pruneRecords drops those that no Service uses and on which nothing can still happen. Syncer.mu must be held.
func (s *Syncer) pruneRecords(now time.Time) {
	maps.DeleteFunc(s.records, func(_ recordKey, c *record) bool {
		if c.users > 0 {
			return false
		}
		c.late.expire(now)
		return !c.late.pending() && (c.running == nil || c.running.finished())
	})
}
