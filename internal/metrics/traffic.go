package metrics

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/utils/clock"

	"robotlb/internal/balancer"
	"robotlb/internal/hetzner"
)

const (
	// lookEvery is the wait between two looks for balancers that are due, and so the gap in the series when the leader changes.
	lookEvery = 10 * time.Second
	// step is the resolution that is asked of Hetzner. Reading more often would show nothing new.
	step = time.Minute
	// period has several steps, because Hetzner does not say how late its newest sample is.
	period = 5 * step
)

// TrafficReader reads each balancer's series once in a resync, so that a scrape never has to.
type TrafficReader struct {
	hetzner  *hetzner.Client
	clock    clock.Clock
	interval time.Duration

	mu       sync.Mutex
	readings map[int64]reading
}

type reading struct {
	tried, succeeded time.Time
	latest           map[balancer.Series]float64
}

// NewTrafficReader returns a reader that knows nothing until it runs.
func NewTrafficReader(client *hetzner.Client, clock clock.Clock, resync time.Duration) *TrafficReader {
	return &TrafficReader{hetzner: client, clock: clock, interval: max(resync, step)}
}

// IsStale reports whether what was read at some time is too old to export. One read may be missed, and the next be a little late.
func (t *TrafficReader) IsStale(read time.Time) bool {
	return t.clock.Since(read) > 2*(t.interval+step)
}

// Latest returns a balancer's newest values, or nil if they are stale.
func (t *TrafficReader) Latest(id int64) map[balancer.Series]float64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r := t.readings[id]; !t.IsStale(r.succeeded) {
		return r.latest
	}
	return nil
}

// Run reads the balancers that inUse returns, until the context ends.
func (t *TrafficReader) Run(ctx context.Context, inUse func() []*balancer.Balancer) {
	for {
		began, wait := t.clock.Now(), lookEvery
		for _, b := range t.due(inUse(), began) {
			// A failure ends the round, so that an outage costs one request a minute and not one for each balancer.
			if !t.hetzner.Gate().CanSpare() || !t.read(ctx, b, began) {
				wait = step
				break
			}
		}
		timer := t.clock.NewTimer(wait)
		select {
		case <-ctx.Done():
			timer.Stop()
			return
		case <-timer.C():
		}
	}
}

// due forgets the balancers that are not in use. Those that have waited longest come first, so that all take turns when requests are scarce.
func (t *TrafficReader) due(inUse []*balancer.Balancer, now time.Time) []*balancer.Balancer {
	t.mu.Lock()
	defer t.mu.Unlock()
	kept := make(map[int64]reading, len(inUse))
	var due []*balancer.Balancer
	for _, b := range inUse {
		if kept[b.ID] = t.readings[b.ID]; now.Sub(kept[b.ID].tried) >= t.interval {
			due = append(due, b)
		}
	}
	t.readings = kept
	slices.SortStableFunc(due, func(a, b *balancer.Balancer) int { return kept[a.ID].tried.Compare(kept[b.ID].tried) })
	return due
}

func (t *TrafficReader) read(ctx context.Context, b *balancer.Balancer, now time.Time) (succeeded bool) {
	all, err := t.hetzner.ReadTraffic(ctx, b, period, step)
	if err != nil && ctx.Err() == nil {
		logr.FromContextOrDiscard(ctx).Error(err, "Could not read a balancer's traffic", "balancer", b.Name)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.readings[b.ID]
	if r.tried = now; err == nil {
		r.succeeded, r.latest = now, make(map[balancer.Series]float64, len(all))
		for series, samples := range all {
			r.latest[series] = samples[len(samples)-1].Value
		}
	}
	t.readings[b.ID] = r
	return err == nil
}
