// Package memo is the hash cache. It remembers, per Service UID, the input of the
// last successful reconcile, so that one with the same input can be skipped until the next resync.
package memo

import (
	"crypto/sha256"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
)

// Hash stands for everything that a reconcile acts on.
type Hash [sha256.Size]byte

// Memo is the cache of hashes. It is safe for concurrent use.
type Memo struct {
	clock   clock.PassiveClock
	mu      sync.Mutex
	entries map[types.UID]entry
}

type entry struct {
	hash       Hash
	nextResync time.Time
}

// New returns an empty Memo.
func New(clock clock.PassiveClock) *Memo {
	return &Memo{clock: clock, entries: map[types.UID]entry{}}
}

// Record notes a success. Every entry ends at a resync, or drift in
// Hetzner would never be repaired.
func (m *Memo) Record(uid types.UID, hash Hash, nextResync time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.entries[uid] = entry{hash: hash, nextResync: nextResync}
}

// Remaining reports whether the last success had this same input, and if so
// the time to its resync. That is zero or less once the resync is due.
func (m *Memo) Remaining(uid types.UID, hash Hash) (time.Duration, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	e, ok := m.entries[uid]
	if !ok || e.hash != hash {
		return 0, false
	}
	return e.nextResync.Sub(m.clock.Now()), true
}

// Expire makes the Service's resync due now.
func (m *Memo) Expire(uid types.UID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e, ok := m.entries[uid]; ok {
		e.nextResync = m.clock.Now()
		m.entries[uid] = e
	}
}

// Drop forgets the Service.
func (m *Memo) Drop(uid types.UID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, uid)
}

// Len counts the entries.
func (m *Memo) Len() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.entries)
}
