// Package resolve turns the members of a balancer, its ownership record and the policy into a plan.Goal, with no I/O.
// Here names become IDs, the policy is judged, and a part that must not change gets the value that the balancer has.
package resolve

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/sharing"
)

// Decision is the plan for a Service, and what was found on the way to its goal.
type Decision struct {
	plan.Plan
	// Owned says that the Balancer carries the Service's UID already, or its group's.
	Owned bool
	// External says that another tool made the Balancer, so that it gets no label and is never deleted.
	External bool
	// Remember is what the Service's status must store of such a balancer before any step is made.
	Remember owner.External
	// Problem is a setting that cannot be applied. The steps leave that part of the
	// balancer as it is, and the attempt fails with this once they are done.
	Problem error
	// Matched are the nodes that were found among the cloud servers by address, with their server targets.
	Matched []balancer.Node
	// Auto is nil unless the balancer's type is chosen by its load.
	Auto *AutoSize
	// Leave says that a Service to be released must keep its balancer and finalizer.
	Leave bool

	// The rest is valid even with an error, as are Balancer, Owned and Refresh.

	// AddressLost says that the address in the Service's status is not to lead to it any more: the balancer
	// is now another Service's, or must keep this one's ports closed.
	AddressLost bool
	// HandedAway says that the Service has no balancer any more, because that was handed over.
	HandedAway bool
	// AddressGone says that the balancer which served the Service no longer exists.
	AddressGone bool
	Project     desired.Project
}

// Decide returns the steps from the snapshot to the state, which must have no Err. Its error is desired.ErrOutdated, or a
// *notice.Problem that means that nothing may be changed. On a live balancer, a broken setting is the decision's Problem instead.
func Decide(state desired.State, snapshot plan.Snapshot, attempt plan.Attempt) (Decision, error) {
	all := snapshot.Balancers
	if state.IsOutdated(all) {
		return Decision{}, desired.ErrOutdated
	}
	if snapshot.Loaded&plan.Balancers == 0 {
		return Decision{Plan: plan.Plan{Missing: plan.Balancers}}, nil
	}
	project, err := state.JudgeProject(all, len(attempt.Done)+len(attempt.Failed) > 0)
	if err != nil {
		return Decision{Plan: plan.Plan{Refresh: plan.Balancers}, Project: project}, err
	}
	var d Decision
	if b, refusal := state.SwitchedOff(all); refusal != nil {
		d.Balancer, d.Refresh, err = b, plan.Balancers, refusal
	} else {
		d, err = decide(state, state.Members(all), snapshot, attempt)
	}
	if d.Missing == 0 {
		d.Project, d.AddressGone = project, state.AddressGone(all)
	}
	return d, err
}

// input is what one goal is resolved from.
type input struct {
	*sharing.Group
	snapshot plan.Snapshot
	attempt  plan.Attempt
}

// resolution is a goal and how it came about.
type resolution struct {
	goal plan.Goal
	findings
	owned, external, leave, handedAway bool
	// fatal is a problem that leaves no goal.
	fatal error
	// interim says that another goal follows once this one is reached.
	interim bool
	// served is set once all settings are resolved.
	served *layout
}

func decide(state desired.State, members desired.Members, snapshot plan.Snapshot, attempt plan.Attempt) (Decision, error) {
	in := input{sharing.Find(members, snapshot.Project), snapshot, attempt}
	var r resolution
	switch conflict := state.CheckOthers(in.Record.Balancer); {
	case conflict != nil && state.Role == desired.Release:
		// The Service goes, and the balancer stays with the one that uses it.
	case conflict != nil:
		r = refused(conflict)
	case state.Role == desired.Release:
		r = release(in, state.Release)
	default:
		r = serve(in)
	}
	d := Decision{Plan: plan.Plan{Balancer: r.goal.Balancer}, Owned: r.owned, AddressLost: r.addressLost, HandedAway: r.handedAway}
	if r.fatal == nil && r.Needed&^snapshot.Loaded == 0 {
		d.Plan = plan.To(r.goal, snapshot, attempt)
		d.External, d.Problem, d.Leave, d.AddressLost = r.external, r.problem, r.leave, r.addressLost || d.ClosedToPublic
		d.Remember = toRemember(in, r.goal.End, d.Steps)
		if r.Add(d.Report); r.served != nil {
			d.Matched, d.Auto = r.served.matched, r.served.auto
			remark(in, &r, d.Plan)
		}
		d.Report = r.Report
	}
	if missing := d.Missing | r.Needed&^snapshot.Loaded; missing != 0 {
		return Decision{Plan: plan.Plan{Missing: missing}}, nil
	}
	if d.Refresh |= r.Fresh; !r.interim || len(d.Steps) == 0 {
		return d, r.fatal
	}
	snapshot.Balancers = slices.Clone(snapshot.Balancers)
	snapshot.Balancers[slices.Index(snapshot.Balancers, d.Balancer)] = d.Result
	if in.AreGuests() {
		// Which listeners are a guest's depends on the balancer.
		members = state.Remembering(d.Remember).Members(snapshot.Balancers)
	}
	rest, err := decide(state, members, snapshot, attempt)
	// If the Service would be refused then, the steps to the interim goal are not made either.
	if err == nil && rest.Balancer != nil {
		rest.Balancer, rest.Owned, rest.Steps, rest.Remember = d.Balancer, d.Owned, slices.Concat(d.Steps, rest.Steps), d.Remember
	}
	return rest, err
}
