package hetzner

import (
	"context"
	"time"

	"robotlb/internal/plan"
)

// maxCacheAge is how long a cached list is used when no Freshness asks for a newer one.
const maxCacheAge = 24 * time.Hour

// Freshness says how recent some lists must be.
type Freshness struct {
	Lists plan.Lists
	// After asks for a read that began after this point.
	After Seq
	// MaxAge, unless zero, asks for a read younger than this.
	MaxAge time.Duration
}

// Snapshot is what is known of the project.
type Snapshot struct {
	plan.Snapshot
	// Seq and ReadAt are when the read of the balancers began.
	Seq    Seq
	ReadAt time.Time
	// PreviousSeq is when the read before that began, or 0. One list may omit a
	// balancer, but one that existed before both reads is in the snapshot.
	PreviousSeq Seq
}

// Read returns the given lists, from the cache where that is fresh enough. It
// includes any other list that is fresh enough too, since that costs nothing.
func (c *Client) Read(ctx context.Context, lists plan.Lists, freshness ...Freshness) (Snapshot, error) {
	return c.read(ctx, &reader{needed: lists, freshness: freshness})
}

// Cached returns the lists that are fresh enough, with no request.
func (c *Client) Cached(freshness ...Freshness) Snapshot {
	snapshot, _ := c.read(context.Background(), &reader{freshness: freshness})
	return snapshot
}

// Pages is the number of requests that a read of the balancers is expected to take.
func (c *Client) Pages() int {
	all, _ := c.Balancers()
	return pages(len(all))
}

func (c *Client) read(ctx context.Context, r *reader) (Snapshot, error) {
	r.snapshot.Now = c.clock.Now()
	began := load(ctx, r, plan.Balancers, &c.inventory.listCache, &r.snapshot.Balancers)
	load(ctx, r, plan.Networks, c.catalogs.networks, &r.snapshot.Networks)
	load(ctx, r, plan.Types, c.catalogs.types, &r.snapshot.Types)
	load(ctx, r, plan.Locations, c.catalogs.locations, &r.snapshot.Locations)
	load(ctx, r, plan.Certificates, c.catalogs.certificates, &r.snapshot.Certificates)
	load(ctx, r, plan.PrimaryIPs, c.catalogs.primaryIPs, &r.snapshot.PrimaryIPs)
	load(ctx, r, plan.Servers, c.catalogs.servers, &r.snapshot.Servers)
	return Snapshot{Snapshot: r.snapshot, Seq: began.seq, ReadAt: began.time, PreviousSeq: began.previous}, r.err
}

// reader is one call of Read. It stops at the first error.
type reader struct {
	needed    plan.Lists
	freshness []Freshness
	snapshot  plan.Snapshot
	err       error
}

func load[T any](ctx context.Context, r *reader, list plan.Lists, cache *listCache[T], into *[]T) readStart {
	if r.err != nil {
		return readStart{}
	}
	want := strictest(list, r.freshness)
	items, began, loaded := cache.peek(want)
	if !loaded && r.needed&list != 0 {
		items, began, r.err = cache.get(ctx, want)
		loaded = r.err == nil
	}
	if loaded {
		*into = items
		r.snapshot.Loaded |= list
	}
	return began
}

// strictest combines all that is asked of one list.
func strictest(list plan.Lists, all []Freshness) Freshness {
	want := Freshness{Lists: list, MaxAge: maxCacheAge}
	for _, f := range all {
		if f.Lists&list == 0 {
			continue
		}
		want.After = max(want.After, f.After)
		if f.MaxAge > 0 {
			want.MaxAge = min(want.MaxAge, f.MaxAge)
		}
	}
	return want
}
