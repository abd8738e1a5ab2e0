package lbsync

import (
	"slices"
	"sync"

	"robotlb/internal/balancer"
)

// waiter is a Service that waits for the action of another.
type waiter struct {
	service balancer.Key
	wake    func()
	// urgent goes ahead of the others.
	urgent bool
}

type place struct {
	waiter
	on *balancerState
	// renewed says that the Service has found the balancer busy in its present reconcile.
	renewed bool
}

// lines holds the waiters of all balancers, in order. Only one can write next, so only the first is woken,
// and it wakes the next when it leaves. The poller wakes them too, so they have a lock of their own.
type lines struct {
	mu     sync.Mutex
	places []place
}

// join keeps the place of a Service that has one, unless it is urgent now.
func (l *lines) join(c *balancerState, w waiter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.places, func(p place) bool { return p.on == c && p.service == w.service })
	if i < 0 {
		i = len(l.places)
	} else {
		l.places = slices.Delete(l.places, i, i+1)
	}
	if w.urgent {
		i = 0
	}
	l.places = slices.Insert(l.places, i, place{waiter: w, on: c, renewed: true})
}

func (l *lines) waitFor(c *balancerState) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.places, func(p place) bool { return p.on == c })
}

func (l *lines) wakeFirst(c *balancerState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.wakeFirstLocked(c)
}

func (l *lines) wakeFirstLocked(c *balancerState) {
	if i := slices.IndexFunc(l.places, func(p place) bool { return p.on == c }); i >= 0 {
		l.places[i].wake()
	}
}

// leave gives up the places that the Service has not renewed since its last call.
func (l *lines) leave(service balancer.Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := len(l.places) - 1; i >= 0; i-- {
		switch p := l.places[i]; {
		case p.service != service:
		case p.renewed:
			l.places[i].renewed = false
		default:
			l.places = slices.Delete(l.places, i, i+1)
			l.wakeFirstLocked(p.on)
		}
	}
}
