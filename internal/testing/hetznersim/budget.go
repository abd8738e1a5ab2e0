package hetznersim

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	// RequestsPerHour is a project's budget.
	RequestsPerHour = 3600
	// ActionRequestsPerHour is the budget under [Switches.SeparateActionBucket].
	ActionRequestsPerHour = 7200
)

// bucket refills evenly, from empty to its limit in an hour.
type bucket struct {
	limit  int
	fullAt time.Time
}

// refill is the time in which one request comes back.
func (b *bucket) refill() time.Duration { return time.Hour / time.Duration(b.limit) }

func (b *bucket) untilFull(now time.Time) time.Duration { return max(0, b.fullAt.Sub(now)) }

func (b *bucket) remaining(now time.Time) int {
	return max(0, int((time.Hour-b.untilFull(now))/b.refill()))
}

// spend may overdraw the bucket.
func (b *bucket) spend(now time.Time, requests int) {
	b.fullAt = now.Add(b.untilFull(now) + time.Duration(requests)*b.refill())
}

func (b *bucket) set(now time.Time, remaining int) {
	b.fullAt = now
	b.spend(now, b.limit-max(0, remaining))
}

// charge takes a call out of its budget and returns the rate-limit headers.
func (s *Sim) charge(c *call) (http.Header, *apiError) {
	b := &s.budget
	if s.switches.SeparateActionBucket && strings.Contains(c.Path, "/actions") {
		b = &s.actionBudget
	}
	allowed := b.remaining(s.now) > 0
	if allowed || s.switches.RejectedCostsBudget {
		b.spend(s.now, 1)
	}
	const roundUp = time.Second - 1
	header := http.Header{}
	header.Set("RateLimit-Limit", strconv.Itoa(b.limit))
	header.Set("RateLimit-Remaining", strconv.Itoa(b.remaining(s.now)))
	header.Set("RateLimit-Reset", strconv.FormatInt(b.fullAt.Add(roundUp).Unix(), 10))
	if allowed {
		return header, nil
	}
	if s.switches.SendsRetryAfter {
		wait := b.untilFull(s.now) - time.Hour + b.refill()
		header.Set("Retry-After", strconv.Itoa(int((wait+roundUp)/time.Second)))
	}
	return header, refuse(CodeRateLimitExceeded, "limit of %d requests per hour reached", b.limit)
}

// Remaining returns the requests left in the project's budget.
func (s *Sim) Remaining() int {
	s.lock()
	defer s.unlock()
	return s.budget.remaining(s.now)
}

// SetRemaining sets the requests left; zero drains the budget. The separate
// action budget is filled to the same fraction.
func (s *Sim) SetRemaining(requests int) {
	s.lock()
	defer s.unlock()
	s.budget.set(s.now, requests)
	s.actionBudget.fullAt = s.budget.fullAt
}

// Spend uses up to so many requests, as another client of the project would.
func (s *Sim) Spend(requests int) {
	s.lock()
	defer s.unlock()
	s.budget.spend(s.now, min(requests, s.budget.remaining(s.now)))
}
