package ratelimit

import (
	"context"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/memo"
)

// Priority is what it costs to leave a request waiting. Scarce requests go to the lowest value first.
type Priority int

// The priorities, worst first.
const (
	// Outage is a Service with no live target, or one that an orphan exposes.
	Outage Priority = iota
	// Cleanup is the removal of a dead target or a listener, turning private, or the deletion of a balancer.
	Cleanup
	// Change is any other change.
	Change
	// Resync only looks for drift, or at health.
	Resync
)

// Activity is what requests are spent on.
type Activity int

// The activities.
const (
	// Routine is the periodic resync, and closing an orphan's listener. Neither is a Service's doing, so they are held against none.
	Routine Activity = iota
	FollowingNodes
	ApplyingEdits
	ForcedReconciles
	CreatingAndDeleting
	Retrying
	Polling

	activities
)

// TurnRequest asks for a turn: the reads for one plan, one write, and the polls of its action.
type TurnRequest struct {
	Service  types.NamespacedName
	Priority Priority
	Activity Activity
	// State is the hash of the desired state that the turn request works towards.
	State memo.Hash
	// NodeChange numbers the change of the cluster's nodes that the turn request follows from, or is 0.
	NodeChange uint64
	// Cost is the expected number of requests.
	Cost int
}

// Spender is whose spending a Service is slowed for.
type Spender int

// The spenders.
const (
	TheService Spender = iota
	ItsNamespace
	// TheNodes stands in for the namespace where a turn request follows from a change of the nodes.
	TheNodes
	// ManyServices are those that have spent little each, but much together.
	ManyServices
)

// Throttling says why a Service is slowed.
type Throttling struct {
	Spender Spender
	// Activity is what most of those requests went to.
	Activity Activity
}

// WaitError says that a turn request must be made again later. No request was sent.
type WaitError struct {
	Wait time.Duration
	// Throttling is nil if the wait is for the budget itself.
	Throttling *Throttling
}

func (*WaitError) Error() string { return "waiting for the Hetzner project's request budget" }

// Turn is a granted turn request. The requests whose context carries it are counted for its Service.
type Turn struct {
	scheduler *Scheduler
	request   TurnRequest
	budgetLow bool
	// share is the bucket that the requests come out of, or nil if they are not limited.
	share *rate.Limiter
}

type turnKey struct{}

// WithTurn returns a context whose requests belong to the turn, which may be nil.
func WithTurn(ctx context.Context, turn *Turn) context.Context {
	return context.WithValue(ctx, turnKey{}, turn)
}

// TurnOf returns the context's turn, or nil.
func TurnOf(ctx context.Context) *Turn {
	turn, _ := ctx.Value(turnKey{}).(*Turn)
	return turn
}

// End says that the turn's reads and its write have been answered. Polls are counted after that too.
// The turn may be nil.
func (t *Turn) End() {
	if t == nil {
		return
	}
	t.scheduler.mu.Lock()
	defer t.scheduler.mu.Unlock()
	delete(t.scheduler.active, t)
}

// count notes one request. The turn may be nil.
func (t *Turn) count(now time.Time) {
	if t == nil {
		return
	}
	t.scheduler.mu.Lock()
	defer t.scheduler.mu.Unlock()
	t.scheduler.ledger.count(t.request, t.budgetLow, now)
	if t.share != nil {
		// A turn cannot stop halfway, so it may overdraw. The next one waits that much longer.
		t.share.ReserveN(now, 1)
		t.scheduler.lastMinute.add(now)
	}
}
