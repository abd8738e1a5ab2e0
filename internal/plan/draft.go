package plan

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// draft is a plan under construction. The functions of this package add steps to it.
type draft struct {
	goal     Goal
	snapshot Snapshot
	attempt  Attempt
	// awaitedHealth is the attempt's. Without an earlier plan, any unfinished change may have been held back.
	awaitedHealth bool

	plan Plan
	Reads
	// simulated is the balancer as it will be after the steps so far, or nil if there will be none.
	simulated *balancer.Balancer
	// checkChanges are left for testChecks.
	checkChanges []checkChange
	// refusals counts the times that a step was needed and the attempt ruled it out.
	refusals int
	// ignoresHealth is for a trial that only asks whether Hetzner would take the targets.
	ignoresHealth bool
}

// do adds a step unless the attempt rules it out, and reports whether it was added.
func (d *draft) do(step Step) bool {
	if d.avoids(step) {
		return false
	}
	d.plan.Steps = append(d.plan.Steps, step)
	d.simulated = step.Apply(d.simulated)
	d.attempt.ChecksPending = d.attempt.ChecksPending || StartsChecks(step)
	return true
}

// avoids reports whether the attempt rules out a step that is needed, and notes that in the plan.
func (d *draft) avoids(step Step) bool {
	if !d.attempt.RulesOut(step) {
		return false
	}
	d.refusals++
	if key := KeyOf(step); !slices.ContainsFunc(d.plan.Avoided, func(other Step) bool { return KeyOf(other) == key }) {
		d.plan.Avoided = append(d.plan.Avoided, step)
	}
	return true
}

// unhindered runs a stage, and reports whether the attempt let it have all the steps that it needed.
func (d *draft) unhindered(stage func(*draft)) bool {
	before := d.refusals
	stage(d)
	return d.refusals == before
}

// adds runs a stage, and reports whether it added a step.
func (d *draft) adds(stage func(*draft)) bool {
	before := len(d.plan.Steps)
	stage(d)
	return len(d.plan.Steps) > before
}

// aimFor replaces the goal's listener on the same port, for the rest of the plan.
func (d *draft) aimFor(l balancer.Listener) {
	d.goal.Listeners[slices.IndexFunc(d.goal.Listeners, func(wanted Listener) bool { return wanted.Port == l.Port })].Listener = l
}

func (d *draft) relabel(r Relabel, final bool) {
	if r.To != nil {
		d.do(SetLabels{Balancer: d.simulated, To: r.To, Purpose: r.Purpose, Final: final, Confidential: d.goal.Confidential})
	}
}

// waitOf says which deferrals the syncer must follow up with reads of the targets' health.
var waitOf = map[balancer.Precondition]Wait{balancer.ChecksHaveRun: PendingChecks, balancer.ChecksPass: FailingChecks, balancer.RoomForTest: FailingChecks}

// awaits returns what the deferrals so far wait for, but for those of a health check, which hold up nothing else.
func (d *draft) awaits() Wait {
	return waitFor(slicex.Without(d.plan.Deferred, func(d balancer.Deferral) bool { return d.Part == balancer.PartCheckRequest }))
}

func waitFor(deferrals []balancer.Deferral) Wait {
	longest := NoWait
	for _, deferral := range deferrals {
		wait := waitOf[deferral.Until]
		if deferral.Part == balancer.PartCheckRequest && wait == FailingChecks {
			wait = HeldCheck
		}
		longest = max(longest, wait)
	}
	return longest
}

// stopWaiting drops the deferrals that wait for health checks, once the listeners that they were for have closed.
func (d *draft) stopWaiting() {
	for _, deferral := range d.plan.Deferred {
		if waitOf[deferral.Until] != NoWait {
			d.plan.Withdraw(deferral)
		}
	}
}

// trial returns a copy on which steps can be tried without affecting this draft.
func (d *draft) trial() *draft {
	trial := *d
	trial.plan.Steps, trial.plan.Avoided, trial.plan.Refused = slices.Clone(d.plan.Steps), slices.Clone(d.plan.Avoided), slices.Clone(d.plan.Refused)
	trial.plan.Report = d.plan.Clone()
	return &trial
}

// learnFrom takes over the obstacles that a trial has met, and none of its steps.
func (d *draft) learnFrom(trial *draft) {
	d.plan.Avoided, d.plan.Refused, d.Reads, d.refusals = trial.plan.Avoided, trial.plan.Refused, trial.Reads, trial.refusals
}

// turnsPrivate reports whether the public interface is still on, and is to go off.
func (d *draft) turnsPrivate() bool { return d.simulated.Public && !d.goal.Public }

// staysHeld reports whether a change of targets goes on waiting although the old ones fail too. Privacy does not wait for that.
func (d *draft) staysHeld() bool { return d.awaitedHealth && !d.turnsPrivate() }

// forbidsPublicPorts reports whether the balancer is public although the Service must not be.
func (d *draft) forbidsPublicPorts() bool { return d.goal.ForbidsPublic && d.simulated.Public }

func (d *draft) isFull() bool { return d.simulated.UsedSlots() >= d.simulated.Type.MaxTargets }

func (d *draft) manages(target balancer.Target) bool { return d.goal.Targets.manages(target) }

// node returns the node behind a target, or nil.
func (d *draft) node(target balancer.Target) *balancer.Node { return d.goal.Targets.Known[target] }

// ownNode is node as the Service itself has it, where other members may have Pods that it has not.
func (d *draft) ownNode(target balancer.Target) *balancer.Node {
	node := d.node(target)
	if node == nil || !d.goal.Targets.Shared {
		return node
	}
	return balancer.NodeNamed(d.goal.OwnNodes, node.Name)
}

func (d *draft) privateTargets() []balancer.Target {
	return slicex.Filter(d.simulated.Targets, balancer.Target.Private)
}

func (d *draft) presentTargets() map[balancer.Target]bool {
	present := make(map[balancer.Target]bool, len(d.simulated.Targets))
	for _, target := range d.simulated.Targets {
		present[target] = true
	}
	return present
}
