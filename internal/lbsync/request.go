package lbsync

import (
	"time"

	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/owner"
)

// Trigger is why a balancer is synced.
type Trigger int

// The triggers.
const (
	// Changed is a new hash, or the first sync in this process.
	Changed Trigger = iota
	// Resync is the hash of the last success.
	Resync
	// Retry is the hash of the last failure.
	Retry
)

// Request asks for one sync.
type Request struct {
	State   desired.State
	Trigger Trigger
	// RetryDelay is the backoff after the last failure, or 0 if there was a success since.
	RetryDelay time.Duration
	// Started is when the caller began to work out the State.
	Started hetzner.Seq
	// NodeChange is when the node change happened that led to this sync, or 0.
	NodeChange hetzner.Seq
	// ReadOnly stops before the first write, with the phase Pending.
	ReadOnly bool
	// Announce is called before a write that could leave a duplicate, an orphan or no targets
	// if it arrived after a crash. It stores a sign for the next process. An error stops the write.
	Announce func() error
	// Remember stores what a write to another tool's balancer is about to make the Service's. An error stops the write.
	Remember func(owner.External) error
	// AnnounceDelete is called before the balancer is deleted. It may be nil.
	AnnounceDelete func()
	// ConfirmMember asks the API server whether another member of the group is still what the State took it for. One that the
	// balancer does not name yet must also want a balancer. It is needed only for a Service that leaves a group.
	ConfirmMember func(member owner.Holder, named bool) (bool, error)
	// WritePending says that the sign of Announce is there.
	WritePending bool
	// ShowsHealthy says that the Service reports no failing target.
	ShowsHealthy bool
	// Wake is called when an action that Sync left running has ended. It must not block.
	Wake func()
}
