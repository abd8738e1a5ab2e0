package hetzner

import (
	"context"
	"time"

	"robotlb/internal/plan"
)

// longestAge is how long a list is believed when nobody asks for better.
const longestAge = 24 * time.Hour

// Demand asks that some lists, if they are used, be recent.
type Demand struct {
	Kinds plan.Lists
	// Since asks for a read that began after the ticket.
	Since Ticket
	// MaxAge, unless zero, asks for a read younger than this.
	MaxAge time.Duration
}

// Decision is a plan, and how recent the balancers behind it are.
type Decision struct {
	plan.Plan
	// Problem is the planner's error.
	Problem error
	// Read and ReadAt are when the read of the balancers began.
	Read   Ticket
	ReadAt time.Time
}

// Decide runs a planner on what is known of the project, reading only the
// lists that the planner needs and that are not as recent as demanded.
func (c *Client) Decide(ctx context.Context, planner func(plan.Snapshot) (plan.Plan, error), demands ...Demand) (Decision, error) {
	l := loader{demands: demands}
	for needed := plan.Balancers; ; {
		if err := c.load(ctx, &l, needed); err != nil {
			return Decision{}, err
		}
		decided, problem := planner(l.facts)
		if needed = decided.Missing; needed == 0 {
			return Decision{Plan: decided, Problem: problem, Read: l.read.ticket, ReadAt: l.read.time}, nil
		}
	}
}

// Facts returns what is known of the project, with at least the given lists loaded.
func (c *Client) Facts(ctx context.Context, kinds plan.Lists, demands ...Demand) (plan.Snapshot, error) {
	l := loader{demands: demands}
	err := c.load(ctx, &l, kinds)
	return l.facts, err
}

type loader struct {
	demands []Demand
	facts   plan.Snapshot
	// read is the stamp of the balancers.
	read stamp
	err  error
}

func (c *Client) load(ctx context.Context, l *loader, needed plan.Lists) error {
	if read, loaded := fill(ctx, l, needed, plan.Balancers, &c.inventory.shared, &l.facts.Balancers); loaded {
		l.read = read
	}
	fill(ctx, l, needed, plan.Networks, c.catalogs.networks, &l.facts.Networks)
	fill(ctx, l, needed, plan.Types, c.catalogs.types, &l.facts.Types)
	fill(ctx, l, needed, plan.Locations, c.catalogs.locations, &l.facts.Locations)
	fill(ctx, l, needed, plan.Certificates, c.catalogs.certificates, &l.facts.Certificates)
	fill(ctx, l, needed, plan.PrimaryIPs, c.catalogs.primaryIPs, &l.facts.PrimaryIPs)
	fill(ctx, l, needed, plan.Servers, c.catalogs.servers, &l.facts.Servers)
	l.facts.Refusals = c.refusals.snapshot()
	l.facts.CreateWithoutTargets = c.inline.refused(c.clock.Now())
	return l.err
}

// fill loads a list that is needed, and takes one that is not if it costs nothing.
func fill[T any](ctx context.Context, l *loader, needed, kind plan.Lists, list *shared[T], into *[]T) (stamp, bool) {
	if l.err != nil || l.facts.Loaded&kind != 0 {
		return stamp{}, false
	}
	want := l.freshnessOf(kind)
	items, read, loaded := list.peek(want)
	if !loaded && needed&kind != 0 {
		items, read, l.err = list.get(ctx, want)
		loaded = l.err == nil
	}
	if loaded {
		*into = items
		l.facts.Loaded |= kind
	}
	return read, loaded
}

func (l *loader) freshnessOf(kind plan.Lists) freshness {
	want := freshness{maxAge: longestAge}
	for _, demand := range l.demands {
		if demand.Kinds&kind == 0 {
			continue
		}
		want.since = max(want.since, demand.Since)
		if demand.MaxAge > 0 {
			want.maxAge = min(want.maxAge, demand.MaxAge)
		}
	}
	return want
}
