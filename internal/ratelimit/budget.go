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

// UntilAbove returns how long routine work should wait for a reserve, given in
// percent of the limit. It is zero unless the last response showed less than that.
//
// Only a request can tell whether the budget has recovered, so the wait is bounded: it ends when
// the refill alone would have restored the reserve plus the margin.
func (g *Gate) UntilAbove(reservePercent int) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	last := g.budget
	if last.Remaining >= last.Limit*reservePercent/100 {
		return 0
	}
	missing := last.Limit*(reservePercent+marginPercent)/100 - last.Remaining
	return max(time.Duration(missing)*(refillTime/time.Duration(last.Limit))-g.clock.Since(last.at), 0)
}
