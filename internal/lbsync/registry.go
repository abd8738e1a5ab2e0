package lbsync

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/owner"
)

// ownerKey names a group, or a Service that has a balancer of its own.
type ownerKey struct {
	service balancer.Key
	group   balancer.Group
}

func ownerKeyOf(service balancer.Key, group balancer.Group) ownerKey {
	if group.IsZero() {
		return ownerKey{service: service}
	}
	return ownerKey{group: group}
}

func labelledOwner(b *balancer.Balancer) ownerKey {
	return ownerKeyOf(owner.LabelledFor(b), owner.GroupOf(b))
}

func (k ownerKey) shared() bool { return !k.group.IsZero() }

// ownerState leads from a Service or a group to its balancer, which a sync knows only once it has planned.
type ownerState struct {
	key ownerKey
	// users counts the serviceStates that point here. registry.mu guards it.
	users int

	// found is from the last sync of any member, if that succeeded.
	found atomic.Pointer[finding]

	// mu lets one member sync at a time.
	mu  sync.Mutex
	uid string
	// balancer is the one that the last plan was about. It is never nil.
	balancer *balancerState
}

// lock takes the owner's lock, and then its balancer's.
func (o *ownerState) lock() {
	o.mu.Lock()
	o.balancer.mu.Lock()
}

func (o *ownerState) unlock() {
	o.balancer.mu.Unlock()
	o.mu.Unlock()
}

// setUID keeps of an earlier Service of the same name only what may still take effect.
func (o *ownerState) setUID(uid string) {
	if c := o.balancer; o.uid != "" && o.uid != uid {
		// Its last step may not have been read back.
		c.stale.balancers, c.allActionsTracked, c.filling, c.awaitingHealth = c.Hetzner.NextSeq(), false, false, nil
	}
	o.uid = uid
}

// registry holds the state of each balancer that is in use, or on which something can still happen.
// Nobody locks two balancers at once, or waits for one while holding mu.
type registry struct {
	*project
	mu      sync.Mutex
	byID    map[int64]*balancerState
	byOwner map[ownerKey]*ownerState
}

func newRegistry(p *project) *registry {
	return &registry{project: p, byID: map[int64]*balancerState{}, byOwner: map[ownerKey]*ownerState{}}
}

// join adds a user to an owner. A new owner expects a previous process's writes until the given time, which may be zero.
func (r *registry) join(key ownerKey, inheritedUntil time.Time) *ownerState {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byOwner[key] == nil {
		c := newBalancerState(r.project, 0)
		c.users, c.late.inheritedUntil = 1, inheritedUntil
		r.byOwner[key] = &ownerState{key: key, balancer: c}
	}
	r.byOwner[key].users++
	return r.byOwner[key]
}

func (r *registry) leave(o *ownerState) {
	r.mu.Lock()
	defer r.mu.Unlock()
	o.users--
	r.prune()
}

// lock returns the state of a balancer, locked. The ID 0 gives a new one each time.
func (r *registry) lock(id int64) *balancerState {
	r.mu.Lock()
	c := r.byID[id]
	if c == nil {
		if c = newBalancerState(r.project, id); id != 0 {
			r.byID[id] = c
		}
	}
	c.users++
	r.mu.Unlock()
	c.mu.Lock()
	return c
}

func (r *registry) unlock(c *balancerState) {
	c.mu.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	c.users--
	r.prune()
}

// follow points a locked owner at the balancer with an ID, or at none for 0. It reports whether
// that changed the state, in which case a plan that was made under the former one is void.
func (r *registry) follow(o *ownerState, id int64) (changed bool) {
	former := o.balancer
	if former.id == id || r.register(former, id) {
		return false
	}
	// A late create, adoption or certificate order concerns the owner's next balancer too.
	late, stale := former.late.sentFor(o.key), former.stale
	r.unlock(former)
	o.balancer = r.lock(id)
	o.balancer.late.add(late)
	o.balancer.stale.add(stale)
	return true
}

// register gives a state its first ID, unless that balancer has a state already.
func (r *registry) register(c *balancerState, id int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.id != 0 || r.byID[id] != nil {
		return false
	}
	c.id, r.byID[id] = id, c
	return true
}

// prune keeps an owner without users while its writes may take effect, because a Service may return under the same name.
func (r *registry) prune() {
	for key, o := range r.byOwner {
		if o.users == 0 && r.isQuiet(o.balancer) {
			delete(r.byOwner, key)
			o.balancer.users--
			r.creations.cancel(o.uid)
		}
	}
	maps.DeleteFunc(r.byID, func(_ int64, c *balancerState) bool { return c.users == 0 && !r.lines.waitFor(c) && r.isQuiet(c) })
}

// isQuiet reports whether nothing more can happen on a balancer. One that is locked is looked at another time.
func (r *registry) isQuiet(c *balancerState) bool {
	if !c.mu.TryLock() {
		return false
	}
	defer c.mu.Unlock()
	c.settle()
	return !c.isBusy() && !c.late.pending()
}
