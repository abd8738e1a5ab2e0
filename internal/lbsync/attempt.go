package lbsync

import (
	"slices"
	"time"

	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/memo"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
	"robotlb/internal/resolve"
)

// Limits on one attempt, past which it fails and the backoff takes over.
const (
	// maxFailures bounds the failed steps that are left out so that the others can go on.
	maxFailures = 5
	// unavailableWeight counts a request without a usable answer as several
	// failures, because the next request is likely to end the same way.
	unavailableWeight = 3
	maxRefusedTargets = 25
	maxBusyRetries    = 3
	busyDelay         = 2 * time.Second

	// A step takes several plans if lists must be loaded or read again for it.
	// sparePlans covers the failures and refusals that the limits above allow.
	plansPerStep = 5
	sparePlans   = 100
)

// attempt is the work on one desired state, from the first read to success or
// failure. It spans as many syncs as it has actions to wait for.
type attempt struct {
	plan.Attempt
	hash    memo.Hash
	trigger Trigger
	// began is what a read must follow to be fresh for this attempt.
	began hetzner.Seq
	// nodeChange is the Request's, if the attempt follows from one.
	nodeChange hetzner.Seq
	// wrote says that Hetzner may have been changed.
	wrote          bool
	retriedRefused bool
	// waited says that the attempt has had to wait for requests.
	waited bool
	// confirmedIdle says that no action ran on the balancer before the last read, and none was started since.
	confirmedIdle bool

	// sent is the step whose outcome has not been collected yet.
	sent *write
	// unanswered is a step that may have taken effect although it failed.
	unanswered *write
	// notBefore delays the next plan, after a busy balancer or for a late write.
	notBefore time.Time
	// postponed are the steps that wait for late writes. Like failed ones, they are left out of the plan.
	postponed []plan.Key
	// applied are the finished steps that no Result has returned yet.
	applied []AppliedStep

	failures map[plan.Key]*hetzner.Error
	// failedAction is reported even if its step is no longer wanted.
	failedAction                          *hetzner.Error
	failureCount, refusedCount, busyCount int
	plans, longestPlan                    int
}

// newAttempt takes over what an interrupted attempt did and has under way, but not what it tried in vain.
func newAttempt(request Request, interrupted *attempt) *attempt {
	a := &attempt{
		Attempt:  plan.Attempt{Failed: map[plan.Key]bool{}, Done: map[plan.Key]int{}},
		hash:     request.State.Hash,
		trigger:  request.Trigger,
		failures: map[plan.Key]*hetzner.Error{},
	}
	if request.State.Role == desired.Serve {
		// Dating the attempt from the node change lets all the balancers that it concerns share one read.
		a.began, a.nodeChange = request.NodeChange, request.NodeChange
	}
	if interrupted != nil {
		a.wrote, a.sent, a.failedAction, a.applied = interrupted.wrote, interrupted.sent, interrupted.failedAction, interrupted.applied
		a.waited = interrupted.waited
	}
	return a
}

// wait returns how long the attempt has nothing to do; zero or less if it can go on.
func (a *attempt) wait(now time.Time) time.Duration {
	if a.sent != nil && !a.sent.finished() {
		// The poller wakes the balancer sooner. This is in case that is lost.
		return hetzner.ActionDeadline
	}
	return a.notBefore.Sub(now)
}

// pause is for a wait for requests. The plans that it interrupts do not count against the bound.
// What was read before a 429 is not fresh after it. Other waits come between any two steps, and
// reading again after each would double the cost just when requests are scarce.
func (a *attempt) pause(gateClosed bool) {
	if a.plans, a.waited = 0, true; gateClosed {
		a.began = 0
	}
}

func (a *attempt) notePlan(p resolve.Decision) { a.longestPlan = max(a.longestPlan, len(p.Steps)) }

// countPlan fails once the attempt has planned far more often than its steps explain.
func (a *attempt) countPlan() error {
	if a.plans++; a.plans > sparePlans+plansPerStep*a.longestPlan {
		return notice.Stop(notice.HetznerRefused,
			"The balancer still differs from the Service after many changes. Check whether another tool manages it too.")
	}
	return nil
}

func (a *attempt) isProbe(p resolve.Decision) bool {
	add, isAdd := p.Steps[0].(plan.AddTarget)
	return isAdd && plan.RouteTo(add.Target, p.Balancer.Network) == a.Probe
}

// recordFailure notes a step that did not succeed, and reports whether the attempt can go on.
func (a *attempt) recordFailure(step plan.Step, failure *hetzner.Error, now time.Time) bool {
	switch failure.Kind {
	case hetzner.Unauthorized:
		return false
	case hetzner.Busy:
		a.busyCount++
		a.notBefore = now.Add(busyDelay)
		return a.busyCount <= maxBusyRetries
	case hetzner.TargetRefused:
		a.refusedCount++
		return a.refusedCount <= maxRefusedTargets
	case hetzner.Unavailable:
		a.failureCount += unavailableWeight
	case hetzner.Failed:
		a.failedAction = failure
		a.failureCount++
	default:
		a.failureCount++
	}
	key := plan.KeyOf(step)
	a.Failed[key], a.failures[key] = true, failure
	return a.failureCount < maxFailures
}

func (a *attempt) postpone(step plan.Step) {
	a.Failed[plan.KeyOf(step)] = true
	a.postponed = append(a.postponed, plan.KeyOf(step))
}

// waitForLateWrites lets the postponed steps be planned again after a delay.
func (a *attempt) waitForLateWrites(until time.Time) {
	for _, key := range a.postponed {
		delete(a.Failed, key)
	}
	a.postponed, a.notBefore, a.plans = nil, until, 0
}

// failure decides the attempt's steps by its last plan. A step that failed but
// is no longer wanted turned out to be done already, which is a success.
func (a *attempt) failure(last resolve.Decision) error {
	for _, step := range last.Avoided {
		key := plan.KeyOf(step)
		if failure, known := a.failures[key]; known {
			return failure
		}
		if !slices.Contains(a.postponed, key) {
			return notice.Stop(notice.HetznerRefused,
				"Hetzner keeps accepting the step %q, but the balancer does not change. Check whether another tool manages it too.", plan.Title(step))
		}
	}
	if a.failedAction != nil {
		return a.failedAction
	}
	return nil
}

// takeApplied returns the steps for Result.Applied, and keeps the updates until the attempt has ended.
func (a *attempt) takeApplied(ended bool) []AppliedStep {
	var taken, kept []AppliedStep
	for _, applied := range a.applied {
		if ended || !applied.IsUpdate() {
			taken = append(taken, applied)
		} else {
			kept = append(kept, applied)
		}
	}
	a.applied = kept
	return taken
}
