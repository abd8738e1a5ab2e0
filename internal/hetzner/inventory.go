package hetzner

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"robotlb/internal/balancer"
	"robotlb/internal/plan"
)

// stillListedFor is how long Hetzner may go on listing what a finished action removed.
const stillListedFor = 30 * time.Second

// inventory is the project's balancers: the last list, brought up to date with
// each of our own steps so that a change of many steps needs only one read.
//
// The list is not filtered by label. Names are unique across the project, and
// the Rust robotlb's older balancers have no labels.
type inventory struct {
	listCache[*balancer.Balancer]
	// changed holds when robotlb last changed each balancer.
	changed map[int64]Seq
	removed map[int64]removal
	// deleting holds the balancers whose Delete has been sent and has not ended.
	deleting map[int64]bool
	// created holds the new balancers that no read has looked for yet.
	created []*balancer.Balancer
}

// removal is a deleted balancer or, with an address, a network that it left.
type removal struct {
	at        time.Time
	privateIP netip.Addr
	deleted   bool
}

func newInventory(c *Client, pace Pace) *inventory {
	list := &pager[schema.LoadBalancer, *balancer.Balancer]{
		client:   c,
		resource: "load_balancers",
		query:    url.Values{"sort": {"id:asc"}},
		items:    func(p page) []schema.LoadBalancer { return p.Balancers },
		convert:  toBalancer,
	}
	i := &inventory{changed: map[int64]Seq{}, removed: map[int64]removal{}, deleting: map[int64]bool{}}
	i.listCache = listCache[*balancer.Balancer]{client: c, pace: pace, merge: i.keepOwnChanges}
	i.list = func(ctx context.Context) ([]*balancer.Balancer, error) {
		listed, err := list.fetch(ctx)
		if err != nil {
			return nil, err
		}
		return i.addOmitted(ctx, listed)
	}
	return i
}

// addOmitted asks for each known balancer that a list lacks. A list may be
// wrong, so a balancer is gone only when Hetzner says so for its ID.
func (i *inventory) addOmitted(ctx context.Context, listed []*balancer.Balancer) ([]*balancer.Balancer, error) {
	i.mu.Lock()
	created := slices.Clone(i.created)
	known, deleting := slices.Concat(i.items, created), maps.Clone(i.deleting)
	i.mu.Unlock()

	isListed := make(map[int64]bool, len(listed))
	for _, b := range listed {
		isListed[b.ID] = true
	}
	for _, b := range known {
		if isListed[b.ID] {
			continue
		}
		isListed[b.ID] = true
		// The end of the delete's action will tell, with no further request.
		if deleting[b.ID] {
			listed = append(listed, b.Clone())
			continue
		}
		answer, err := call[schema.LoadBalancerGetResponse](ctx, i.client, request{"get_load_balancer", http.MethodGet, balancerPath(b)})
		if failure, ok := errors.AsType[*Error](err); ok && failure.Code == "not_found" {
			continue
		}
		if err != nil {
			return nil, err
		}
		id, found := toBalancer(answer.LoadBalancer)
		if id != b.ID {
			return nil, &Error{Kind: Unavailable, Doing: "get load balancer", Message: "the answer holds no such balancer; check ROBOTLB_HCLOUD_ENDPOINT"}
		}
		listed = append(listed, found)
	}
	slices.SortFunc(listed, func(a, b *balancer.Balancer) int { return cmp.Compare(a.ID, b.ID) })
	i.mu.Lock()
	defer i.mu.Unlock()
	i.created = slices.DeleteFunc(i.created, func(b *balancer.Balancer) bool { return slices.Contains(created, b) })
	return listed, nil
}

// expect makes a balancer known that has just been created.
func (i *inventory) expect(id int64) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.created = append(i.created, &balancer.Balancer{ID: id})
}

// setDeleting notes the start or the end of a step, if it is a Delete.
func (i *inventory) setDeleting(step plan.Step, deleting bool) {
	if step, isDelete := step.(plan.Delete); isDelete {
		i.mu.Lock()
		defer i.mu.Unlock()
		if i.deleting[step.Balancer.ID] = deleting; !deleting {
			delete(i.deleting, step.Balancer.ID)
		}
	}
}

// keepOwnChanges keeps a read from undoing what we did while it was under way.
func (i *inventory) keepOwnChanges(read []*balancer.Balancer, began Seq) []*balancer.Balancer {
	maps.DeleteFunc(i.changed, func(_ int64, at Seq) bool { return at < began })
	maps.DeleteFunc(i.removed, func(_ int64, r removal) bool { return i.client.clock.Since(r.at) > stillListedFor })
	merged := make([]*balancer.Balancer, 0, len(read))
	for _, b := range read {
		removed, ok := i.removed[b.ID]
		if removed.deleted {
			continue
		}
		if ok && removed.privateIP == b.PrivateIP {
			b.Network, b.PrivateIP = 0, netip.Addr{}
		}
		if _, changed := i.changed[b.ID]; changed {
			if at := i.indexOf(b.ID); at >= 0 {
				b = i.items[at]
			}
		}
		merged = append(merged, b)
	}
	return merged
}

func (i *inventory) indexOf(id int64) int {
	return slices.IndexFunc(i.items, func(b *balancer.Balancer) bool { return b.ID == id })
}

// record applies a step that has succeeded on a balancer.
func (i *inventory) record(before *balancer.Balancer, step plan.Step) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.changed[before.ID] = i.client.NextSeq()
	switch step.(type) {
	case plan.Delete:
		i.removed[before.ID] = removal{at: i.client.clock.Now(), deleted: true}
	case plan.Detach:
		i.removed[before.ID] = removal{at: i.client.clock.Now(), privateIP: before.PrivateIP}
	case plan.Attach:
		delete(i.removed, before.ID)
	}
	at := i.indexOf(before.ID)
	if at < 0 {
		return
	}
	items := slices.Clone(i.items)
	if items[at] = step.Apply(items[at]); items[at] == nil {
		items = slices.Delete(items, at, at+1)
	}
	i.items = items
}

// Balancers returns the balancers as last known, with no request. It reports
// false before the first read.
func (c *Client) Balancers() ([]*balancer.Balancer, bool) {
	items, began, _ := c.inventory.peek(Freshness{})
	return items, began.seq != 0
}
