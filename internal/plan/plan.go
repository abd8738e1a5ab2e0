// Package plan orders the steps from an observed balancer to a Goal, with no I/O. It cares for order and
// safety only: why the goal is what it is does not reach it.
//
// A plan keeps no state. It is computed again after every step, from whatever state the balancer is
// in, so a restart or a failure between any two steps needs no special handling. Every intermediate
// state serves traffic and is within the limits of the balancer's type.
package plan

import (
	"cmp"
	"slices"

	"robotlb/internal/balancer"
)

// Plan holds the steps that turn the observed balancer into the goal.
type Plan struct {
	// Balancer is as observed, and Result as after the steps. Either is nil for none.
	Balancer, Result *balancer.Balancer
	Steps            []Step
	// Avoided are steps that are needed, and that the Attempt rules out.
	Avoided []Step
	balancer.Report
	// ClosedToPublic says that the Service's ports close because it must not be public.
	ClosedToPublic bool

	// Refused are desired routes that were left out because they are in Snapshot.Refusals.
	Refused []Route
	// Unreachable says that some node could not be made a target, for a reason that may be temporary.
	Unreachable bool
	// Awaits sums up the deferrals that end once a new target is healthy, or a new check passes.
	Awaits Wait
	// Filling, AwaitedHealth and FailedChecks are the values for the next plan's Attempt.
	Filling, AwaitedHealth bool
	FailedChecks           []balancer.FailedCheck
	// LeftOut names, in order, the nodes that will lack the target that they should have. If
	// FollowsAvailability is set, a change in the availability of any node may call for a step, and otherwise only of these.
	LeftOut             []string
	FollowsAvailability bool

	// Missing are lists that the caller must load before it plans again. If there are any, the other fields mean nothing.
	Missing Lists
	// Refresh are lists that could make this plan wrong if the cached copy is stale.
	Refresh Lists
	// Poll are lists in which Hetzner is about to change something.
	Poll Lists
}

// Wait is why a plan stops short of removing the targets, or the health check, that it replaces.
type Wait int

// The waits.
const (
	NoWait Wait = iota
	// HeldCheck means only that a health check is held back, which is replaced at once if it begins to fail.
	HeldCheck
	// PendingChecks means that the new ones have not had time to pass.
	PendingChecks
	// FailingChecks means that they have, and did not.
	FailingChecks
)

// To plans the steps to a goal.
func To(goal Goal, snapshot Snapshot, attempt Attempt) Plan {
	d := &draft{goal: goal, snapshot: snapshot, attempt: attempt, simulated: goal.Balancer}
	unfinished := hasBothKindsOfTarget(goal.Balancer)
	d.plan.FailedChecks, d.awaitedHealth = attempt.FailedChecks, *cmp.Or(attempt.AwaitedHealth, &unfinished)
	d.relabel(goal.First, false)
	if remove(d); goal.End == Serve {
		serve(d)
	}
	p := d.plan
	p.Balancer, p.Result, p.Awaits = goal.Balancer, d.simulated, waitFor(p.Deferred)
	p.AwaitedHealth = d.awaits() == FailingChecks || d.awaitedHealth && (d.awaits() != NoWait || unfinished)
	p.Missing, p.Refresh = d.Needed&^snapshot.Loaded, d.Fresh
	return p
}

// hasBothKindsOfTarget shows an unfinished change also while the Service has no endpoint, when a plan waits for nothing.
func hasBothKindsOfTarget(b *balancer.Balancer) bool {
	return b != nil && slices.ContainsFunc(b.Targets, func(t balancer.Target) bool { return t.Private() != b.Targets[0].Private() })
}
