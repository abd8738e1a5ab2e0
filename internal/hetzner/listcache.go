package hetzner

import (
	"context"
	"sync"
	"time"
)

// Pace says how long a read waits for other callers to join it. It runs on real
// time: it trades a short delay for fewer requests, and no rule depends on it.
type Pace struct {
	// Gather is the wait before a list is read again.
	Gather time.Duration
	// Spacing is the least time between the starts of two reads of one list, for each of its pages.
	Spacing time.Duration
}

// DefaultPace lets one read serve all the Services that a node change wakes.
var DefaultPace = Pace{Gather: 50 * time.Millisecond, Spacing: 250 * time.Millisecond}

// listCache holds one of Hetzner's lists. Callers that need it at about the
// same time share one read. singleflight does not fit, because a caller must
// not join a read that began too early for it.
type listCache[T any] struct {
	client *Client
	pace   Pace
	list   func(context.Context) ([]T, error)
	// merge, if set, combines a new read with the cached items. It runs under mu.
	merge func(read []T, began Seq) []T

	mu sync.Mutex
	// items is replaced and never changed, so it can be handed out.
	items []T
	began readStart
	// invalidated is when the items were last shown to be wrong.
	invalidated Seq
	inFlight    *sharedRead
	lastStart   time.Time
}

// readStart is when a read began. The list is at least that recent.
type readStart struct {
	seq  Seq
	time time.Time
	// previous is when the successful read before it began, or 0.
	previous Seq
}

type sharedRead struct {
	// began is 0 while the read still waits for others to join.
	began Seq
	done  chan struct{}
	err   error
	// cancelled says that the caller who ran the read gave up, which says nothing about Hetzner.
	cancelled bool
}

// peek returns the items, and whether they are as fresh as wanted.
func (l *listCache[T]) peek(want Freshness) ([]T, readStart, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.items, l.began, l.isFresh(want)
}

func (l *listCache[T]) isFresh(want Freshness) bool {
	return l.began.seq > max(want.After, l.invalidated) && l.client.clock.Since(l.began.time) < want.MaxAge
}

func (l *listCache[T]) invalidate() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.invalidated = l.client.NextSeq()
}

// get returns items as fresh as wanted. If the caller who runs the shared read
// is cancelled, one of those who wait for it starts the next.
func (l *listCache[T]) get(ctx context.Context, want Freshness) ([]T, readStart, error) {
	for {
		read, started, recentEnough := l.joinOrStart(want)
		if started {
			l.fetch(ctx, read)
		}
		if read != nil {
			select {
			case <-read.done:
			case <-ctx.Done():
			}
			switch {
			case ctx.Err() != nil:
				return nil, readStart{}, ctx.Err()
			case read.cancelled || !recentEnough:
				continue
			case read.err != nil:
				return nil, readStart{}, read.err
			}
		}
		items, began, _ := l.peek(want)
		return items, began, nil
	}
}

// joinOrStart returns the read to wait for, or nil if the cached items will do.
// A read that began too early is waited for as well, since only one runs at a time.
func (l *listCache[T]) joinOrStart(want Freshness) (read *sharedRead, started, recentEnough bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.isFresh(want):
		return nil, false, true
	case l.inFlight != nil:
		return l.inFlight, false, l.inFlight.began == 0 || l.inFlight.began > max(want.After, l.invalidated)
	}
	l.inFlight = &sharedRead{done: make(chan struct{})}
	return l.inFlight, true, true
}

func (l *listCache[T]) fetch(ctx context.Context, read *sharedRead) {
	// Deferred, so that a panic cannot leave every later caller waiting.
	read.err = &Error{Doing: "read from Hetzner", Message: "the read was cut short"}
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		read.cancelled = read.err != nil && ctx.Err() != nil
		l.inFlight = nil
		close(read.done)
	}()
	if delay := l.delay(); delay > 0 {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return
		}
	}
	began := l.begin(read)
	var items []T
	if items, read.err = l.list(ctx); read.err == nil {
		l.store(items, began)
	}
}

// delay grows with the list, so that a stream of changes costs no more
// requests a second in a large project than in a small one.
func (l *listCache[T]) delay() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lastStart.IsZero() {
		return 0
	}
	return max(l.pace.Gather, l.pace.Spacing*time.Duration(pages(len(l.items)))-time.Since(l.lastStart))
}

func (l *listCache[T]) begin(read *sharedRead) readStart {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastStart, read.began = time.Now(), l.client.NextSeq()
	return readStart{seq: read.began, time: l.client.clock.Now(), previous: l.began.seq}
}

func (l *listCache[T]) store(items []T, began readStart) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.merge != nil {
		items = l.merge(items, began.seq)
	}
	l.items, l.began = items, began
}
