// Package leader keeps a replica from writing unless it is known to hold the Lease.
//
// Leader election alone does not do that. A leader that was frozen, or cut off from the API server, goes on working
// until its renewals have failed for a while, and by then another replica may have led for a long time.
package leader

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

var errDeposed = errors.New("the Lease was taken over or deleted, so this replica has to restart before it can lead again")

// Fence is the lock to give to the leader elector. It sees each renewal, and holds writes back while the last one
// is too old.
type Fence struct {
	// Interface is the real lock. It must be set before the election starts.
	resourcelock.Interface
	validFor time.Duration

	mu     sync.Mutex
	hasLed bool
	// deposed is final: what this process remembers of the balancers is out of date once another replica has led.
	deposed bool
	// renewedAt is when the last successful renewal began, or zero. Its answer may have come much later.
	renewedAt time.Time
	// renewed is closed and replaced at each renewal.
	renewed chan struct{}
}

// NewFence returns a closed fence, which each renewal opens for validFor. That must be less than the Lease's
// duration, by the time that a write needs to arrive.
func NewFence(validFor time.Duration) *Fence {
	return &Fence{validFor: validFor, renewed: make(chan struct{})}
}

// Wait returns nil as soon as the Lease is known to be held. It waits instead of failing, so that a short outage of
// the API server fails no reconcile. If no renewal comes, the elector stops the operator, which ends the context.
func (f *Fence) Wait(ctx context.Context) error {
	for {
		f.mu.Lock()
		held, renewed := !f.deposed && age(f.renewedAt) < f.validFor, f.renewed
		f.mu.Unlock()
		if held {
			return nil
		}
		select {
		case <-renewed:
		case <-ctx.Done():
			return fmt.Errorf("the write was not sent, because this replica may have lost the Lease: %w", ctx.Err())
		}
	}
}

// age asks both clocks: the monotonic one stands still while the machine is suspended, and the wall clock can be set back.
func age(t time.Time) time.Duration { return max(time.Since(t), time.Since(t.Round(0))) }

// Transport returns a RoundTripper whose writes wait at the fence.
func (f *Fence) Transport(next http.RoundTripper) http.RoundTripper { return transport{f, next} }

type transport struct {
	fence *Fence
	next  http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet {
		return t.next.RoundTrip(request)
	}
	if err := t.fence.Wait(request.Context()); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	return t.next.RoundTrip(request)
}

// Get notices the end of this replica's term. An update is conditional on the version last seen, so none can
// succeed after another replica's until a Get has shown that.
func (f *Fence) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := f.Interface.Get(ctx)
	if apierrors.IsNotFound(err) || err == nil && record.HolderIdentity != f.Identity() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.deposed = f.hasLed
	}
	return record, raw, err
}

// Create implements resourcelock.Interface.
func (f *Fence) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return f.write(ctx, record, f.Interface.Create)
}

// Update implements resourcelock.Interface.
func (f *Fence) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return f.write(ctx, record, f.Interface.Update)
}

// write refuses a deposed leader. Its elector would otherwise take a free Lease back as if nothing had happened, or
// release the successor's Lease on its way out.
func (f *Fence) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	began, releases := time.Now(), record.HolderIdentity != f.Identity()
	f.mu.Lock()
	deposed := f.deposed
	if releases {
		f.renewedAt = time.Time{}
	}
	f.mu.Unlock()
	if deposed {
		return errDeposed
	}
	if err := send(ctx, record); err != nil || releases {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	close(f.renewed)
	f.hasLed, f.renewedAt, f.renewed = true, began, make(chan struct{})
	return nil
}
