package lbsync

import (
	"context"
	"errors"
	"slices"
	"time"

	"robotlb/internal/backoff"
	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/ratelimit"
	"robotlb/internal/resolve"
)

// Phase is how far a sync got.
type Phase int

// The phases. Synced, Paused and Failed end the attempt; after any other, the next Sync continues it.
const (
	// Synced means that the plan has no steps left.
	Synced Phase = iota
	// Pending means that the plan has steps, and the request was read-only.
	Pending
	// InProgress means that an action is running, or that the balancer is busy.
	InProgress
	// Probing is InProgress for a step that only asks whether Hetzner still refuses a target.
	Probing
	// Queued means that another Service's action is running on the balancer.
	Queued
	// AwaitingLateWrite means that a step, or the release, waits for a write that got no answer and may still take effect.
	AwaitingLateWrite
	// RateLimited means that the sync waits for requests: they are used up, or the Service is throttled.
	RateLimited
	// Outdated means that the state must be worked out again, from the balancers as they are cached now.
	Outdated
	// Paused means that the balancer was read and planned, and that Result.Err says why no step was made.
	Paused
	// Failed means that Result.Err must be reported, and the sync retried with backoff.
	Failed
)

// Result is what one sync did and found.
type Result struct {
	Phase Phase
	Err   error
	// Trigger is that of the attempt's first sync. Forced says that robotlb/reconcile-at asked for it.
	Trigger Trigger
	Forced  bool
	// Early says that a Resync came ahead of its interval, to read health.
	Early bool

	// Plan is the last one made, with the balancer that it starts from. It is
	// zero if Hetzner could not be read.
	Plan resolve.Decision
	// Planned says that Plan is whole, and so has all the warnings that apply.
	Planned bool
	// Settled says that the balancer is as the Plan leaves it, and that no earlier write can still change that.
	Settled bool
	// Health is that of the plan's balancer. It is nil if there is none that listens, or the attempt is still making steps.
	Health *balancer.HealthReport

	// Other is the result for State.Other, if the sync got that far. The Phase and the Plan's warnings are those of both.
	Other *Result

	// Wrote says that the attempt may have changed Hetzner.
	Wrote bool
	// WritePending says that a write without an answer may still take effect, so the sign of Request.Announce is needed.
	WritePending bool
	// Applied are finished steps, each returned once. Those that create, adopt,
	// retain or delete the balancer come at once, the others when the attempt ends.
	Applied []AppliedStep
	// Stuck explains each action that was still running at its deadline.
	Stuck []notice.Notice
	// Unblocked are the other balancers that wait for a refused target, once Hetzner takes one again.
	Unblocked []balancer.Key

	// Throttling is set if the sync is RateLimited because of what the Service or its namespace has spent.
	Throttling *ratelimit.Throttling

	// Unanswered is set if the sync Failed because Hetzner gave no usable answer. Priority then says how urgent its retry is.
	Unanswered backoff.Unanswered
	Priority   ratelimit.Priority

	// RequeueAfter is the time to the next sync. For Failed, the caller's backoff decides that.
	RequeueAfter time.Duration
}

// AppliedStep is a step that succeeded, with the warnings of the plan that it came from.
type AppliedStep struct {
	Step     plan.Step
	Warnings []notice.Notice
}

// IsUpdate reports whether the step changed the balancer in place, and not whether it exists or whose it is.
func (s AppliedStep) IsUpdate() bool {
	return !slices.Contains([]plan.Action{plan.ActionCreate, plan.ActionAdopt, plan.ActionRetain, plan.ActionDelete}, s.Step.Describe().Action)
}

// FormerGroup returns the group whose balancer the step has given to another owner, or the zero Group.
func (s AppliedStep) FormerGroup() balancer.Group {
	if step, ok := s.Step.(plan.SetLabels); ok && step.Purpose == plan.ToAdopt {
		return owner.GroupOf(step.Balancer)
	}
	return balancer.Group{}
}

func (r *run) isSettled() bool {
	return r.service.attempt.sent == nil && r.hasNothingLeft() && r.owner.balancer.allActionsTracked && !r.plan.Leave
}

// result turns the end of the loop into a Result, and ends the attempt if it is over.
func (r *run) result(ctx context.Context, phase Phase, err error) Result {
	p, a := r.service, r.service.attempt
	p.watchesLateWrite = r.awaitsLateWrite()
	result := Result{
		Phase: phase, Trigger: a.trigger, Forced: a.Forced, Early: !p.checks.due.IsZero(), Plan: r.plan, Planned: r.planned,
		Wrote: a.wrote, WritePending: p.watchesLateWrite, Stuck: r.stuck, Unblocked: r.unblocked,
		Settled: r.isSettled(),
	}
	if slices.Contains([]Phase{Synced, Failed, Pending, Paused}, phase) {
		result.Health = r.assessHealth()
		if r.planned && r.request.State.Role == desired.Serve {
			r.scheduleHealthRead(result.Health, r.Clock.Now())
		}
	}
	r.endTurn()
	wait := r.waitAfter(err, r.turnRequest)
	switch {
	case ctx.Err() != nil:
		// A shutdown or a timeout says nothing about the balancer, so the attempt stays as it is.
		result.Phase = InProgress
		return result
	case wait != nil:
		a.pause(r.Hetzner.Gate().Closed())
		result.Phase, result.RequeueAfter, result.Throttling = RateLimited, wait.Wait, wait.Throttling
	case err != nil:
		p.checks.despiteBackoff = r.planned && r.plan.Problem != nil && errors.Is(err, r.plan.Problem) && a.failure(r.plan) == nil
		p.availability.backsOff = !p.checks.despiteBackoff
		if result.Unanswered = unansweredIn(err); result.Unanswered != backoff.None {
			result.Priority = r.turnRequest().Priority
		}
		result.Err, p.attempt = err, nil
	case phase == Synced:
		result.RequeueAfter, p.attempt, p.force = r.scheduleResync(), nil, nil
	case phase == Paused:
		result.Err, result.RequeueAfter, p.attempt = r.request.State.Pause, r.schedulePausedResync(), nil
	case phase == Queued:
		// The poller wakes the Service sooner. This is in case that is lost.
		result.RequeueAfter = hetzner.ActionDeadline
	default:
		result.RequeueAfter = max(a.wait(r.Clock.Now()), time.Second)
	}
	// The next state may be about another balancer.
	result.Applied = a.takeApplied(p.attempt == nil || phase == Outdated)
	return result
}

func isProblem(err error) bool {
	_, is := errors.AsType[*notice.Problem](err)
	return is
}
