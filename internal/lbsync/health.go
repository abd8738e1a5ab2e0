package lbsync

import (
	"maps"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/plan"
	"robotlb/internal/resolve"
	"robotlb/internal/slicex"
)

const (
	// maxSettleTime lets the result of a change show within a minute, whatever the checks' timing.
	maxSettleTime = 50 * time.Second

	// Health is read at multiples of a power of two seconds, so that all balancers share those reads.
	settleStep      = 4 * time.Second
	firstAwaitStep  = 2 * time.Second
	lastAwaitStep   = 64 * time.Second
	firstOutageStep = 8 * time.Second
)

// checkChanges says from when Hetzner's health checks reflect a change.
type checkChanges struct {
	// changedAt is the last step that gave the checks something new to judge, and restartedAt the last
	// one that did so for all targets.
	changedAt, restartedAt time.Time
	// servingSince holds when nodes lately became targets or got an endpoint.
	servingSince map[string]time.Time
}

// checkTimes adds when to read the checks.
type checkTimes struct {
	checkChanges
	// watchedSince is when this process began to follow the Service's endpoints.
	watchedSince time.Time
	// heldSettleTime is the settleTime of the checks that the last plan left the Service with.
	heldSettleTime time.Duration
	// failed is plan.Attempt.FailedChecks.
	failed []balancer.FailedCheck
	// waitingSince is when the wait for a healthy target began, or zero.
	waitingSince time.Time
	// due is when health is to be read next, or zero for the resync.
	due time.Time
	// despiteBackoff says that the last attempt failed only for a broken setting, so that a sync repeats no failed request.
	despiteBackoff bool
}

func (c *checkChanges) noteStep(step plan.Step, now time.Time) {
	if !plan.StartsChecks(step) {
		return
	}
	c.changedAt = now
	maps.DeleteFunc(c.servingSince, func(_ string, since time.Time) bool { return now.Sub(since) > maxSettleTime })
	if add, isAdd := step.(plan.AddTarget); isAdd {
		c.noteServing(add.Node, now)
	} else {
		c.restartedAt = now
	}
}

func (c *checkChanges) noteServing(node string, now time.Time) {
	if c.servingSince == nil {
		c.servingSince = map[string]time.Time{}
	}
	c.servingSince[node] = now
}

// add takes over the changes that were made to the balancer, by any Service.
func (c *checkChanges) add(other checkChanges) {
	if other.changedAt.After(c.changedAt) {
		c.changedAt = other.changedAt
	}
	if other.restartedAt.After(c.restartedAt) {
		c.restartedAt = other.restartedAt
	}
	for node, since := range other.servingSince {
		if since.After(c.servingSince[node]) {
			c.noteServing(node, since)
		}
	}
}

// settleTime is how long the checks of some listeners can take to change a target's health.
func settleTime(listeners []balancer.Listener) time.Duration {
	seconds := 0
	for _, l := range listeners {
		seconds = max(seconds, l.Check.Interval*l.Check.Retries+l.Check.Timeout)
	}
	return min(time.Duration(seconds)*time.Second, maxSettleTime)
}

// settleTime allows for the checks that the Service wants, and for those that it has instead.
func (r *run) settleTime() time.Duration {
	wanted := slicex.Map(r.request.State.Spec.Ports, func(port desired.Port) balancer.Listener { return port.Listener })
	return max(settleTime(wanted), r.service.checks.heldSettleTime)
}

func (c *checkTimes) notePlan(p resolve.Decision, state desired.State) {
	c.failed, c.heldSettleTime = p.FailedChecks, 0
	// A test does not wait for the check that it is to replace.
	if b := state.PartOf(p.Result); b != nil && !p.Result.HasTests() {
		c.heldSettleTime = settleTime(b.Listeners)
	}
}

// nodeSettled returns plan.Attempt.Settled for a read.
func (r *run) nodeSettled(readAt time.Time) func(node string) bool {
	c, before := &r.service.checks, readAt.Add(-r.settleTime())
	return func(node string) bool { return !c.watchedSince.After(before) && !c.servingSince[node].After(before) }
}

// checksPending reports whether a read came too early to show the effect of the last change.
func (r *run) checksPending(readAt time.Time) bool {
	return readAt.Before(r.service.checks.changedAt.Add(r.settleTime()))
}

// assessHealth returns nil unless the last plan found listeners of the Service.
func (r *run) assessHealth() *balancer.HealthReport {
	b, spec, c := r.request.State.PartOf(r.plan.Balancer), r.request.State.Spec, &r.service.checks
	if b == nil || len(b.Listeners) == 0 {
		return nil
	}
	settleTime := r.settleTime()
	settled := func(since time.Time) bool { return !r.readAt.Before(since.Add(settleTime)) }
	maps.DeleteFunc(c.servingSince, func(_ string, since time.Time) bool { return settled(since) })
	nodes := balancer.NodesByTarget(r.plan.Matched, spec.Nodes, spec.OtherNodes, spec.UnusableNodes)
	r.service.availability.proven.note(b, spec, nodes)
	if r.request.State.Group.Guests {
		excuseOthers(b, nodes)
	}
	return new(b.AssessHealth(nodes, func(node string) bool { return settled(c.restartedAt) && settled(c.servingSince[node]) }))
}

// excuseOthers counts a host's targets that are no nodes as on standby, since they are there for its owner's ports. If none is a node, their failures may tell why.
func excuseOthers(host *balancer.Balancer, nodes map[balancer.Target]*balancer.Node) {
	all := host.Reached()
	if others := slicex.Filter(all, func(t balancer.Target) bool { return nodes[t] == nil }); len(others) < len(all) {
		for _, target := range others {
			nodes[target] = &balancer.Node{Availability: balancer.Availability{Standby: true}}
		}
	}
}

// scheduleHealthRead sets when to read the health checks ahead of the resync: once after a change,
// and less and less often while a healthy target is awaited.
func (r *run) scheduleHealthRead(health *balancer.HealthReport, now time.Time) {
	c := &r.service.checks
	c.due = time.Time{}
	if health != nil && r.checksPending(r.readAt) {
		c.due = nextMultiple(c.changedAt.Add(r.settleTime()), settleStep)
	}
	first, last := firstOutageStep, r.Resync
	if r.plan.Awaits > plan.HeldCheck {
		first, last = firstAwaitStep, lastAwaitStep
	} else if r.plan.Awaits == plan.NoWait && !r.awaitsHealthyTarget(health) {
		c.waitingSince = time.Time{}
		return
	}
	if c.waitingSince.IsZero() || c.waitingSince.Before(c.changedAt) {
		c.waitingSince = now
	}
	step := first
	for step < last && 2*step <= now.Sub(c.waitingSince) {
		step *= 2
	}
	if next := nextMultiple(now.Add(time.Second), step); step <= last && (c.due.IsZero() || next.Before(c.due)) {
		c.due = next
	}
}

// awaitsHealthyTarget is false without a target that should pass. Only a change in Kubernetes can help then, and that starts a sync.
func (r *run) awaitsHealthyTarget(health *balancer.HealthReport) bool {
	return health != nil &&
		(!health.Serving() && health.Counts.Unhealthy+health.Counts.Unknown > 0 || r.service.availability.proven.lacksAll(r.request.State.Spec.Nodes))
}

func nextMultiple(after time.Time, step time.Duration) time.Time {
	return after.Truncate(step).Add(step)
}
