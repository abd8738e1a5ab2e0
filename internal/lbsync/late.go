package lbsync

import (
	"slices"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/plan"
	"robotlb/internal/slicex"
)

const (
	// lateWriteWindow is how long a write that got no answer may still take
	// effect: a minute, and a margin for its action.
	lateWriteWindow = 90 * time.Second
	// lateWritePoll is how often the balancer is read meanwhile.
	lateWritePoll = 5 * time.Second
)

// lateWrites are the writes to one balancer that may still take effect. The
// planner knows nothing of them, so the syncer postpones each step that would
// do harm together with one (conflicts.go).
type lateWrites struct {
	unanswered []lateWrite
	// inheritedUntil is set if a previous process left a write without an answer. What it sent is unknown.
	inheritedUntil time.Time
}

type lateWrite struct {
	*write
	until time.Time
	// resent says that the step was sent more than once, so its effect does not show which request has arrived.
	resent bool
	// reported says that its effect has been reported, or is left to a later request to report.
	reported bool
}

// expire drops what can no longer happen, and reports whether there was any such thing.
func (l *lateWrites) expire(now time.Time) bool {
	before, inherited := len(l.unanswered), l.inherited()
	l.unanswered = slices.DeleteFunc(l.unanswered, func(w lateWrite) bool { return !now.Before(w.until) })
	if !now.Before(l.inheritedUntil) {
		l.inheritedUntil = time.Time{}
	}
	return len(l.unanswered) < before || inherited && !l.inherited()
}

func (l *lateWrites) inherited() bool { return !l.inheritedUntil.IsZero() }

func (l *lateWrites) pending() bool { return l.inherited() || len(l.unanswered) > 0 }

// pendingFor leaves out what other members sent for their own listeners or for the targets, so
// that one whose requests keep timing out holds up no other.
func (l *lateWrites) pendingFor(service balancer.Key) bool {
	return l.inherited() || slices.ContainsFunc(l.unanswered, func(w lateWrite) bool { return w.part == ownership || w.by == service })
}

// only returns a copy with the writes that match, and with those of a previous process.
func (l *lateWrites) only(matches func(*write) bool) *lateWrites {
	return &lateWrites{slicex.Filter(l.unanswered, func(w lateWrite) bool { return matches(w.write) }), l.inheritedUntil}
}

func (l *lateWrites) sentFor(owner ownerKey) *lateWrites {
	return l.only(func(w *write) bool { return w.owner == owner })
}

// add takes over the writes of another list, in place of any earlier copies.
func (l *lateWrites) add(other *lateWrites) {
	l.unanswered = append(slices.DeleteFunc(l.unanswered, func(w lateWrite) bool {
		return slices.ContainsFunc(other.unanswered, func(newer lateWrite) bool { return newer.write == w.write })
	}), other.unanswered...)
	if other.inherited() {
		l.inheritedUntil = other.inheritedUntil
	}
}

// noteSent is for a step that Hetzner did not refuse. It reports whether the step repeats an unanswered one.
func (l *lateWrites) noteSent(step plan.Step) (repeats bool) {
	for i, w := range l.unanswered {
		if plan.KeyOf(w.Step) == plan.KeyOf(step) {
			l.unanswered[i].resent, l.unanswered[i].reported, repeats = true, true, true
		}
	}
	return repeats
}

// noteUnanswered takes as repeats whether an earlier action for the same step may yet end.
func (l *lateWrites) noteUnanswered(sent *write, repeats bool, now time.Time) {
	repeats = l.noteSent(sent.Step) || repeats
	l.unanswered = append(l.unanswered, lateWrite{write: sent, until: now.Add(lateWriteWindow), resent: repeats})
}

// resolve drops the writes that are over, given the project's balancers as they are now. It
// returns, once, each step whose effect they show.
func (l *lateWrites) resolve(balancers []*balancer.Balancer) (arrived []*write) {
	var open []lateWrite
	for _, w := range l.unanswered {
		effect := w.effect(w.write, balancers)
		if effect.shown && !w.reported {
			arrived, w.reported = append(arrived, w.write), true
		}
		if !effect.moot && (!effect.shown || w.resent) {
			open = append(open, w)
		}
	}
	l.unanswered = open
	return arrived
}
