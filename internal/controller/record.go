package controller

import (
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/annotation"
	"robotlb/internal/hetzner"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
)

// record is what passes over one Service leave for each other. It lives in
// memory only: losing it costs a read, and never a wrong step. Only the
// Service's own pass touches it, but for the atomic fields.
type record struct {
	uid types.UID
	// attempt is nil between attempts.
	attempt *attempt

	// unsure is when the balancer last may have changed in a way that the inventory does not show.
	unsure hetzner.Ticket
	// noStrays says that no action runs on the balancer but those that we follow.
	// A process starts without knowing that.
	noStrays bool
	// forced is when robotlb/reconcile-at last changed.
	forced      hetzner.Ticket
	reconcileAt string
	// awaits are the lists in which something is expected since awaitsSince.
	awaits      plan.Lists
	awaitsSince time.Time
	// patience is how old a doubted or awaited list may be at the next attempt.
	patience time.Duration

	status statusRecord
	events eventRecord
	// standing are the warnings of the last finished plan.
	standing []notice.Notice

	ready       atomic.Bool
	hasRefusals atomic.Bool
	// nodeChange is the ticket of a node change that no pass has followed yet, or 0.
	nodeChange atomic.Uint64
}

func reconcileAt(service *corev1.Service) string {
	return service.Annotations[annotation.ReconcileAt.Key()]
}

func (r *Reconciler) recordOf(key types.NamespacedName) *record {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.records[key]
}

// track returns the Service's record, and starts anew if its name has a new UID.
func (r *Reconciler) track(service *corev1.Service) *record {
	key := client.ObjectKeyFromObject(service)
	if rec := r.recordOf(key); rec != nil && rec.uid == service.UID {
		return rec
	}
	// The predecessor may have left the balancer in a state that was never read.
	rec := &record{uid: service.UID, reconcileAt: reconcileAt(service), patience: r.Resync / 2}
	if r.forget(key) {
		rec.unsure = r.Hetzner.Now()
	}
	r.setReleased(key, "")
	r.mu.Lock()
	defer r.mu.Unlock()
	r.records[key] = rec
	return rec
}

// forget drops all that is remembered of a Service, and reports whether there was anything.
func (r *Reconciler) forget(key types.NamespacedName) bool {
	r.backoff.Forget(key)
	r.mu.Lock()
	defer r.mu.Unlock()
	rec, known := r.records[key]
	if known {
		r.memo.Drop(rec.uid)
		delete(r.records, key)
	}
	return known
}

// noteNodeChange lets all the Services that a node wakes share one read. Dated
// from its own pass, each round of the workers would need another.
func (r *Reconciler) noteNodeChange(keys []types.NamespacedName) {
	now := r.Hetzner.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, key := range keys {
		if rec, known := r.records[key]; known {
			rec.nodeChange.Store(uint64(now))
		}
	}
}

// hastenRefused checks at once the Services that wait for a refused target.
func (r *Reconciler) hastenRefused() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, rec := range r.records {
		if rec.hasRefusals.Load() {
			r.memo.Hasten(rec.uid)
			r.Wake(key)
		}
	}
}

// Entries counts what the Reconciler remembers, so that a leak can be seen.
type Entries struct{ Records, Memo, Backoff int }

// Entries returns the counts.
func (r *Reconciler) Entries() Entries {
	r.mu.Lock()
	defer r.mu.Unlock()
	return Entries{Records: len(r.records), Memo: r.memo.Len(), Backoff: r.backoff.Len()}
}
