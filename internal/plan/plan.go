// Package plan turns a wanted and an observed balancer into ordered steps,
// with no I/O.
//
// A plan keeps no state. It is computed again after every step, from whatever state the balancer is
// in, so a restart or a failure between any two steps needs no special handling. Every intermediate
// state serves traffic and is within the limits of the balancer's type.
package plan

import (
	"slices"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// Lists is a bit set of the resource lists that can be read from the Hetzner API.
type Lists uint8

// The lists.
const (
	Balancers Lists = 1 << iota
	Networks
	Types
	Locations
	Certificates
	PrimaryIPs
	Servers

	AllLists = Servers<<1 - 1
)

// Snapshot is what is known of the Hetzner project.
type Snapshot struct {
	// Loaded says which lists are filled in. Each costs a request, so a plan
	// asks for one only when it needs it.
	Loaded       Lists
	Balancers    []*balancer.Balancer
	Networks     []balancer.Network
	Types        []balancer.Type
	Locations    []balancer.Location
	Certificates []balancer.Certificate
	// PrimaryIPs holds only those that Services may pick.
	PrimaryIPs []balancer.PrimaryIP
	Servers    []balancer.Server

	// Now is when the snapshot was taken.
	Now time.Time

	// Refusals holds the reason for each target that Hetzner is known to refuse.
	Refusals map[Route]string
	// CreateWithoutTargets says that Hetzner does not accept private targets in a create request.
	CreateWithoutTargets bool
	// Creating holds, by namespace, the UIDs of the Services that have lately sent a create request.
	Creating map[string][]string
}

// Route is a target as seen from one network, which is 0 for a public target.
// Hetzner refuses a route for every balancer alike.
type Route struct {
	Target  balancer.Target
	Network int64
}

// RouteTo returns the route by which a balancer in a network reaches a target.
func RouteTo(target balancer.Target, network int64) Route {
	if target.Private() {
		return Route{target, network}
	}
	return Route{Target: target}
}

// Attempt records the steps that the current attempt has tried. The zero value is a new attempt.
type Attempt struct {
	// Failed steps are left out of later plans, so that one refused step does not block the others.
	Failed map[Key]bool
	// Done counts how often each step succeeded.
	Done map[Key]int
	// Probe is a refused route to try again.
	Probe Route
	// Forced says that the user asked for a retry by changing robotlb/reconcile-at.
	Forced bool
	// Filling says that the balancer had no targets, and has not got all its first ones yet.
	Filling bool
	// WasHeld says that an earlier plan found the new targets failing, and that the change is still unfinished.
	WasHeld bool
	// ChecksPending says that the balancer was read before its health checks could reflect the last change.
	ChecksPending bool
	// CreateAlone leaves the other members out of the create request for a shared balancer, in case Hetzner refuses it because of one of them.
	CreateAlone bool
	// AssumeHealthy plans on as if every check that has no result yet passed. It is for a preview.
	AssumeHealthy bool
}

// Wait is why a plan stops short of removing the targets that it replaces.
type Wait int

// The waits.
const (
	NoWait Wait = iota
	// PendingChecks means that the new targets have not had time to turn healthy.
	PendingChecks
	// FailingChecks means that they have, and did not.
	FailingChecks
)

// Project is whether the token's project is taken for the one that has the cluster's balancers.
type Project int

// The verdicts.
const (
	// ProjectUnread is that of the zero Plan.
	ProjectUnread Project = iota
	ProjectTrusted
	// ProjectDoubted means that several balancers are missing, and none of the cluster's is left.
	ProjectDoubted
)

// maxRepeats limits how often one attempt repeats a step, in case Hetzner keeps accepting it
// without any effect.
const maxRepeats = 3

// Plan holds the steps that turn the observed balancer into the desired one.
type Plan struct {
	// Balancer is the Service's balancer as observed, or nil if it has none.
	Balancer *balancer.Balancer
	// Owned says that Balancer carries the Service's UID already.
	Owned bool
	// Foreign says that another tool made Balancer, so that it gets no label and is never deleted.
	Foreign bool
	Steps   []Step
	// Result is the balancer after the steps, or nil for none.
	Result *balancer.Balancer
	// Avoided are steps that are needed but were left out, because in this Attempt they have failed
	// or have been repeated too often.
	Avoided  []Step
	Warnings []notice.Notice
	// Problem is a setting that cannot be applied. Steps leaves that part of the
	// balancer as it is, and the attempt fails with this once they are done.
	Problem error
	// AddressLost says that the address in the Service's status is not to lead to it any more: the balancer
	// is now another Service's, or must keep this one's ports closed. It is valid even with an error.
	AddressLost bool
	// ClosedToPublic says that the Service forbids public access, and that its ports close for that.
	ClosedToPublic bool
	// AddressGone says that the balancer which served the Service no longer exists. It and Project
	// depend on the other Services, so desired.State sets them. They are valid even with an error.
	AddressGone bool
	Project     Project

	// Matched are the nodes that were found among the cloud servers by address, with their server targets.
	Matched []balancer.Node
	// Refused are desired routes that were left out because they are in Snapshot.Refusals.
	Refused []Route
	// Unreachable says that some node could not be made a target, for a reason that may be temporary.
	Unreachable bool
	// Awaits says that further steps follow once a new target is healthy.
	Awaits Wait
	// Filling is the value of Attempt.Filling for the next plan.
	Filling bool
	// LeftOut names, in order, the nodes that will lack the target that they should have. If
	// FollowsAvailability is set, a change in the availability of any node may call for a step, and otherwise only of these.
	LeftOut             []string
	FollowsAvailability bool
	// Leave says that a Service to be released must keep its balancer and finalizer.
	Leave bool

	// Missing are lists that the caller must load before it plans again. If there are any, no other
	// field is set.
	Missing Lists
	// Refresh are lists that could make this plan, or its error, wrong if the cached copy is stale.
	Refresh Lists
	// Poll are lists in which Hetzner is about to change something.
	Poll Lists
}

// builder holds a plan under construction. Its simulated field is the balancer as it will be after
// the steps planned so far, or nil if there will be none.
type builder struct {
	snapshot  Snapshot
	attempt   Attempt
	plan      Plan
	simulated *balancer.Balancer
}

// do adds a step unless the attempt rules it out, and reports whether it was added.
func (p *builder) do(step Step) bool {
	if p.avoids(step) {
		return false
	}
	p.plan.Steps = append(p.plan.Steps, step)
	p.simulated = step.Apply(p.simulated)
	p.attempt.ChecksPending = p.attempt.ChecksPending || StartsChecks(step)
	return true
}

func (p *builder) avoids(step Step) bool {
	if len(p.attempt.Failed) == 0 && len(p.attempt.Done) == 0 {
		return false
	}
	key := KeyOf(step)
	if !p.attempt.Failed[key] && p.attempt.Done[key] < maxRepeats {
		return false
	}
	if !slices.ContainsFunc(p.plan.Avoided, func(other Step) bool { return KeyOf(other) == key }) {
		p.plan.Avoided = append(p.plan.Avoided, step)
	}
	return true
}

// marked reports whether robotlb is in charge of what a marker label stands for. A foreign balancer
// can have no such label, and there robotlb is in charge of what HCCM was.
func (p *builder) marked(marker string) bool { return p.plan.Foreign || p.simulated.Labels.Has(marker) }

// needs records that the planner is about to read these lists. If one is not loaded, planning
// continues with it empty, to find out which other lists are missing.
func (p *builder) needs(lists Lists) { p.plan.Missing |= lists &^ p.snapshot.Loaded }

// needsFresh is like needs, for lists that must also have been read recently.
func (p *builder) needsFresh(lists Lists) {
	p.needs(lists)
	p.plan.Refresh |= lists
}

func (p *builder) warn(reason notice.Reason, format string, args ...any) {
	if n := notice.New(reason, format, args...); !slices.Contains(p.plan.Warnings, n) {
		p.plan.Warnings = append(p.plan.Warnings, n)
	}
}

func (p *builder) finish(err error) (Plan, error) {
	switch {
	case p.plan.Missing != 0:
		return Plan{Missing: p.plan.Missing}, nil
	case err != nil:
		return Plan{Balancer: p.plan.Balancer, Owned: p.plan.Owned, AddressLost: p.plan.AddressLost, Refresh: p.plan.Refresh}, err
	}
	p.plan.Result = p.simulated
	return p.plan, nil
}
