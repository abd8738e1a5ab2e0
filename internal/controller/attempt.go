package controller

import (
	"time"

	"robotlb/internal/hetzner"
	"robotlb/internal/memo"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
)

// Limits on one attempt, past which it fails and the backoff takes over.
const (
	// maxSetbacks bounds the steps that are set aside so that the others can go on.
	maxSetbacks = 5
	// An answer that is no answer says little about the step, and much about the next one.
	unavailableWeight = 3
	maxRefusedTargets = 25
	maxBusyRetries    = 3
	busyDelay         = 2 * time.Second
)

// cause is why an attempt is made.
type cause int

const (
	// newInput is a change of the hash, or the first sight of a Service.
	newInput cause = iota
	routineCheck
	retry
)

// attempt is the work from a plan's first step to success or failure. It spans
// as many passes as it has actions to wait for.
type attempt struct {
	plan.Attempt
	hash  memo.Hash
	cause cause
	// began is what a read must follow to be fresh for this attempt.
	began hetzner.Ticket
	// wrote says that Hetzner may have been changed.
	wrote  bool
	probed bool
	// idle says that no action ran on the balancer before the last read, and none was started since.
	idle bool

	running *running
	// notBefore delays the retry of a step that found the balancer busy.
	notBefore time.Time
	// unanswered is a step that may have happened although it failed.
	unanswered *running

	failures map[plan.Key]*hetzner.Error
	// failedAction is reported even if its step is no longer wanted.
	failedAction            *hetzner.Error
	setbacks, refused, busy int

	// changes are the finished steps that no event has reported yet.
	changes []plan.Change
}

// running is a step that was sent, with the warnings of the plan that it came from.
type running struct {
	step     plan.Step
	warnings []notice.Notice
	action   *hetzner.Action
	probe    bool
}

// restart keeps what was done and what is under way, and forgets what was tried.
func (a *attempt) restart(hash memo.Hash, why cause, began hetzner.Ticket) {
	*a = attempt{
		Attempt:      plan.Attempt{Failed: map[plan.Key]bool{}, Done: map[plan.Key]int{}},
		hash:         hash,
		cause:        why,
		began:        began,
		wrote:        a.wrote,
		running:      a.running,
		failures:     map[plan.Key]*hetzner.Error{},
		failedAction: a.failedAction,
		changes:      a.changes,
	}
}

// wait returns how long the attempt has nothing to do.
func (a *attempt) wait(hash memo.Hash, now time.Time) time.Duration {
	if a.running != nil {
		if finished, _ := a.running.action.Outcome(); !finished {
			// The poller wakes us; this is only a safety net.
			return hetzner.ActionDeadline
		}
	}
	if hash != a.hash {
		return 0
	}
	return a.notBefore.Sub(now)
}

// setBack notes a step that did not succeed, and reports whether the attempt can go on.
func (a *attempt) setBack(step plan.Step, failure *hetzner.Error, now time.Time) bool {
	switch failure.Kind {
	case hetzner.Unauthorized:
		return false
	case hetzner.Busy:
		a.busy++
		a.notBefore = now.Add(busyDelay)
		return a.busy <= maxBusyRetries
	case hetzner.TargetRefused:
		a.refused++
		return a.refused <= maxRefusedTargets
	case hetzner.Unavailable:
		a.setbacks += unavailableWeight
	case hetzner.Failed:
		a.failedAction = failure
		a.setbacks++
	default:
		a.setbacks++
	}
	key := plan.KeyOf(step)
	a.Failed[key], a.failures[key] = true, failure
	return a.setbacks < maxSetbacks
}

// err judges the attempt by its last plan. A step that failed but is no longer
// wanted turned out to be done already, which counts as success.
func (a *attempt) err(last plan.Plan) error {
	if len(last.Avoided) > 0 {
		key := plan.KeyOf(last.Avoided[0])
		if failure, known := a.failures[key]; known {
			return failure
		}
		return notice.Stop(notice.HetznerRefused,
			"Hetzner keeps accepting the step %q, but the balancer does not change. Check whether another tool manages it too.", plan.Title(last.Avoided[0]))
	}
	if a.failedAction != nil {
		return a.failedAction
	}
	return nil
}
