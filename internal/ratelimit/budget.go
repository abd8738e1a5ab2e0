package ratelimit

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	// refillTime is how long Hetzner takes to refill an empty budget.
	refillTime = time.Hour
	// marginPercent is the share of the budget that refills in six minutes. Without this margin,
	// the wait for the default reserve would nearly always end before the next resync, and so delay
	// nothing.
	marginPercent = 10
	// staleAfter is how long a wait may rest on one answer. The refill rate is only assumed, and
	// nothing but a request shows the budget.
	staleAfter = 15 * time.Second
)

// Budget is the project's allowance of requests.
type Budget struct {
	Limit     int `json:"limit"`
	Remaining int `json:"remaining"`
}

// reading is the budget as of the last response that reported it.
type reading struct {
	Budget
	at time.Time
}

func (r *reading) update(request *http.Request, header http.Header, now time.Time) {
	limit, limitErr := strconv.Atoi(header.Get("RateLimit-Limit"))
	remaining, remainingErr := strconv.Atoi(header.Get("RateLimit-Remaining"))
	if limitErr != nil || remainingErr != nil || limit <= 0 {
		return
	}
	// Action endpoints may draw on a second, larger bucket, whose level says
	// nothing about the one that reads and creates need.
	if strings.Contains(request.URL.Path, "/actions") && limit != r.Limit {
		return
	}
	*r = reading{Budget{Limit: limit, Remaining: max(remaining, 0)}, now}
}

// Budget returns what the last response reported, and false before the first. The refill since then
// is not added, because another client may have spent it.
func (g *Gate) Budget() (Budget, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.budget.Budget, g.budget.Limit > 0
}

// level is the gate's view of the budget at one moment.
type level struct {
	reading
	now time.Time
	// low says that the last response showed half of the budget or less.
	low    bool
	closed bool
	// untilProbe is the time until a closed gate lets a request through. It is negative once one could have gone.
	untilProbe, pause time.Duration
}

func (g *Gate) level() level {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.clock.Now()
	l := level{reading: g.budget, now: now, low: g.budget.Limit > 0 && 2*g.budget.Remaining <= g.budget.Limit, closed: g.closed, untilProbe: g.until.Sub(now), pause: g.pause}
	if g.probing {
		l.untilProbe = probeWait
	}
	return l
}

// untilAvailable returns when the refill will have brought the budget to so many requests, if nobody spends any.
func (l level) untilAvailable(requests int) time.Duration {
	return time.Duration(requests-l.Remaining)*(refillTime/time.Duration(l.Limit)) - l.now.Sub(l.at)
}

func (l level) untilAvailableOrStale(requests int) time.Duration {
	return min(l.untilAvailable(requests), staleAfter-l.now.Sub(l.at))
}

// UntilRefilled returns how long a request would still get a 429 that the last response lets foresee.
func (g *Gate) UntilRefilled() time.Duration {
	if l := g.level(); l.low && !l.closed {
		return max(l.untilAvailableOrStale(1), 0)
	}
	return 0
}

// CanSpare reports whether more than half of the budget would be left after one more request. At half the
// scheduler starts to slow Services down, which a request that only informs must not cause.
func (g *Gate) CanSpare() bool {
	l := g.level()
	return !g.Closed() && (l.Limit == 0 || 2*(l.Remaining-1) > l.Limit)
}

// UntilAbove returns how long routine work should wait for a reserve, given in
// percent of the limit. It is zero unless the last response showed less than that.
//
// Only a request can tell whether the budget has recovered, so the wait is bounded: it ends when
// the refill alone would have restored the reserve plus the margin.
func (g *Gate) UntilAbove(reservePercent int) time.Duration {
	l := g.level()
	if l.Remaining >= l.Limit*reservePercent/100 {
		return 0
	}
	return max(l.untilAvailable(l.Limit*(reservePercent+marginPercent)/100), 0)
}
