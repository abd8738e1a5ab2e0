// Package plan turns a wanted and an observed balancer into ordered steps,
// with no I/O.
//
// A plan has no memory. It is made anew after every step, from whatever state
// the balancer is in, so a restart or a failure between any two steps needs no
// special handling. Every state on the way serves traffic and fits the type.
package plan

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// Lists is a set of Hetzner's lists.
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

	// Refusals holds the reason for each target that Hetzner is known to refuse.
	Refusals map[Route]string
	// CreateWithoutTargets says that Hetzner does not take private targets in a create request.
	CreateWithoutTargets bool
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

// Attempt is what the current attempt has tried. The zero value is a new one.
type Attempt struct {
	// Failed steps are planned around, so that one refusal spoils nothing else.
	Failed map[Key]bool
	// Done counts how often each step went through.
	Done map[Key]int
	// Probe is a refused route to try again.
	Probe Route
	// Forced says that the user asked for a fresh try.
	Forced bool
}

// maxRepeats ends the loop if Hetzner keeps accepting a step to no effect.
const maxRepeats = 3

// Plan is the way from the observed balancer to the wanted one.
type Plan struct {
	// Balancer is the Service's as observed, or nil.
	Balancer *balancer.Balancer
	// Owned says that Balancer carries the Service's UID already.
	Owned bool
	Steps []Step
	// Result is the balancer after the steps, or nil for none.
	Result *balancer.Balancer
	// Avoided are steps that are wanted but were left out for the Attempt's sake.
	Avoided  []Step
	Warnings []notice.Notice

	// Refused are wanted routes that were left out for Snapshot.Refusals.
	Refused []Route
	// Unreachable says that some node is no target for a cause that may pass.
	Unreachable bool
	// Leave says that a Service to be released must keep its balancer and finalizer.
	Leave bool

	// Missing lists must be loaded, and the plan made again. All else is void then.
	Missing Lists
	// Refresh are lists whose age could make this plan, or its error, wrong.
	Refresh Lists
	// Poll are lists in which Hetzner is about to change something.
	Poll Lists
}

// builder holds a plan in the making, and the balancer as its steps leave it.
type builder struct {
	snapshot Snapshot
	attempt  Attempt
	plan     Plan
	now      *balancer.Balancer
}

// do adds a step unless it is to be avoided, and reports whether it did.
func (p *builder) do(step Step) bool {
	if p.avoids(step) {
		return false
	}
	p.plan.Steps = append(p.plan.Steps, step)
	p.now = step.Apply(p.now)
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

// needs notes that lists are about to be read. Planning goes on over the
// empty ones, to find out what else is missing.
func (p *builder) needs(lists Lists) { p.plan.Missing |= lists &^ p.snapshot.Loaded }

// needsFresh is needs for lists that must also be recent.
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
		return Plan{Balancer: p.plan.Balancer, Owned: p.plan.Owned, Refresh: p.plan.Refresh}, err
	}
	p.plan.Result = p.now
	return p.plan, nil
}
