// Package ratelimit keeps robotlb within the Hetzner project's request budget.
// Its gate is the one place that sees every request and the headers of every response.
// Its scheduler decides which Service may spend requests.
package ratelimit

import (
	"io"
	"net/http"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

const (
	firstPause = 5 * time.Second
	maxPause   = 60 * time.Second
	// probeWait is how long other requests wait while one request probes whether the rate limit has ended.
	probeWait = time.Second
)

// Gate is an http.RoundTripper that stops all requests for a while after a
// 429. It never blocks: a request that is not admitted fails with a ClosedError, which leaves its
// worker free for reconciles that need no Hetzner call.
type Gate struct {
	next  http.RoundTripper
	clock clock.PassiveClock

	mu      sync.Mutex
	closed  bool
	probing bool
	// pause is the length of the current or the last pause.
	pause time.Duration
	// until is the end of the pause while closed, else the time of reopening.
	until time.Time
	// epoch counts pauses, so that the 429s of requests that were in flight
	// together count as one.
	epoch  int
	budget reading
}

// NewGate returns an open gate in front of next.
func NewGate(next http.RoundTripper, clock clock.PassiveClock) *Gate {
	return &Gate{next: next, clock: clock}
}

// ClosedError says that a request was refused for the rate limit, by Hetzner
// or by the gate. Either way it had no effect.
type ClosedError struct {
	// Wait is the time until the gate lets a request through again.
	Wait time.Duration
}

func (*ClosedError) Error() string { return "the Hetzner project's request budget is used up" }

// RoundTrip implements http.RoundTripper.
func (g *Gate) RoundTrip(request *http.Request) (*http.Response, error) {
	admitted, err := g.admit()
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	TurnOf(request.Context()).count(g.clock.Now())
	response, err := g.next.RoundTrip(request)
	if err != nil {
		g.abandon(admitted)
		return nil, err
	}
	if err := g.recordResponse(admitted, request, response); err != nil {
		_, _ = io.Copy(io.Discard, response.Body)
		_ = response.Body.Close()
		return nil, err
	}
	return response, nil
}

// Closed reports whether the gate is holding requests back right now.
func (g *Gate) Closed() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.closed && (g.probing || g.clock.Now().Before(g.until))
}

type admission struct {
	epoch int
	probe bool
}

func (g *Gate) admit() (admission, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		return admission{epoch: g.epoch}, nil
	}
	if g.probing || g.clock.Now().Before(g.until) {
		return admission{}, g.closedError()
	}
	g.probing = true
	return admission{epoch: g.epoch, probe: true}, nil
}

// abandon lets another request probe when the probe got no response.
func (g *Gate) abandon(admitted admission) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if admitted.probe {
		g.probing = false
	}
}

func (g *Gate) recordResponse(admitted admission, request *http.Request, response *http.Response) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.clock.Now()
	g.budget.update(request, response.Header, now)
	if admitted.probe {
		g.probing = false
	}
	if response.StatusCode != http.StatusTooManyRequests {
		if admitted.probe {
			g.closed, g.until = false, now
		}
		return nil
	}
	if admitted.epoch == g.epoch {
		g.close(now)
	}
	return g.closedError()
}

func (g *Gate) close(now time.Time) {
	// The budget refills a little during a pause, so one success does not show that the 429s are
	// over. The backoff is reset only once the gate has stayed open as long as the last pause
	// lasted.
	if !g.closed && now.Sub(g.until) >= g.pause {
		g.pause = 0
	}
	g.pause = min(max(2*g.pause, firstPause), maxPause)
	g.closed, g.until = true, now.Add(g.pause)
	g.epoch++
}

func (g *Gate) closedError() *ClosedError {
	wait := g.until.Sub(g.clock.Now())
	if wait <= 0 {
		wait = probeWait
	}
	return &ClosedError{Wait: wait}
}
