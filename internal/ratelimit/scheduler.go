package ratelimit

import (
	"cmp"
	"hash/fnv"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
)

// Below half of the budget, those who have spent most share two buckets.
const (
	throttledPerMinute = 16
	throttledBurst     = 3
	// The second is for Services that have spent little themselves, where their namespace or the nodes have spent much.
	// Its lower half is kept for outages and dead targets.
	neighbourPerMinute = 6
	neighbourBurst     = 16
)

// The bursts of both buckets can fall into one minute. So a turn also waits while the last minute has had more
// requests from either than its ceiling, which leaves room under 30 for the turn itself and for late polls.
// The throttled stop first, for the neighbours' sake. A rare outage has no ceiling.
const (
	throttledCeiling = 20
	neighbourCeiling = 25
)

const (
	// staysThrottledFor keeps a Service throttled while it competes for the share. With many
	// of them, each would otherwise get so little that it passed for quiet.
	staysThrottledFor = 2 * time.Minute
	// minWait and maxWait bound the time until a turn request is made again.
	minWait = 250 * time.Millisecond
	maxWait = 15 * time.Second
	// recheckAfter is the wait of a turn request that the budget covers if the others cost less than expected.
	recheckAfter = 500 * time.Millisecond
	// absentAfter drops a waiting turn request that was not made again.
	absentAfter = maxWait
	// headStart is how long after a pause only the most urgent turn request may probe.
	headStart = time.Second
)

// urgentReserve is how many requests a turn request must leave in the budget, for a more urgent one that may come.
var urgentReserve = map[Priority]int{Change: 6, Resync: 9}

// agingOffset orders throttled turn requests. It is a time, so that one Service's outages cannot starve the others.
// A rare outage goes before them all.
var agingOffset = map[Priority]time.Duration{Cleanup: 20 * time.Second, Change: 40 * time.Second, Resync: 2 * time.Minute}

// Scheduler decides who may spend requests. While more than half of the budget is left, everyone
// may. Below that it slows those who have spent most, and when requests run out it gives them out
// in order of priority. Like the gate, it never blocks. It is safe for concurrent use.
type Scheduler struct {
	gate *Gate

	mu                    sync.Mutex
	ledger                ledger
	throttled, neighbours *rate.Limiter
	// lastMinute holds the requests from both buckets.
	lastMinute window
	// lastThrottled holds the Services that waited for the throttled share lately.
	lastThrottled map[types.NamespacedName]throttledAt
	waiting       map[types.NamespacedName]*waiter
	active        map[*Turn]bool
}

type throttledAt struct {
	Throttling
	at time.Time
	// since is when the Service began to wait, or zero once it has had a turn. It outlasts a
	// withdrawn turn request, because a Service that flaps often passes through the state that it has.
	since time.Time
}

type waiter struct {
	TurnRequest
	since, returns time.Time
	// throttling is set for a turn request on the throttled share. It waits for that share until
	// hasShare is set, and then for the budget like any other.
	throttling *Throttling
	hasShare   bool
	rareOutage bool
}

// NewScheduler returns a Scheduler for the requests that pass a gate.
func NewScheduler(gate *Gate) *Scheduler {
	return &Scheduler{
		gate: gate, ledger: newLedger(),
		throttled:     rate.NewLimiter(throttledPerMinute/60.0, throttledBurst),
		neighbours:    rate.NewLimiter(neighbourPerMinute/60.0, neighbourBurst),
		lastThrottled: map[types.NamespacedName]throttledAt{},
		waiting:       map[types.NamespacedName]*waiter{},
		active:        map[*Turn]bool{},
	}
}

// Admit grants a turn, which the caller must End, or says how long to wait. A Service has one turn request
// at a time: making another replaces it and keeps its place.
func (s *Scheduler) Admit(request TurnRequest) (*Turn, *WaitError) {
	level := s.gate.level()
	s.mu.Lock()
	defer s.mu.Unlock()
	now := level.now
	s.ledger.open(request.Service)
	maps.DeleteFunc(s.waiting, func(_ types.NamespacedName, w *waiter) bool { return now.Sub(w.returns) > absentAfter })
	maps.DeleteFunc(s.lastThrottled, func(_ types.NamespacedName, t throttledAt) bool { return now.Sub(t.at) > staysThrottledFor })

	w := &waiter{TurnRequest: request, since: now, rareOutage: s.ledger.isRareOutage(request, now)}
	if earlier := s.waiting[request.Service]; earlier != nil {
		w.since = earlier.since
		delete(s.waiting, request.Service)
	}
	last, wasThrottled := s.lastThrottled[request.Service]
	if !last.since.IsZero() {
		w.since = last.since
	}
	turn := &Turn{scheduler: s, request: request, budgetLow: level.low}
	if level.low && request.Activity != Routine {
		turn.share, w.throttling = s.shareFor(w, now)
	}
	if wait := s.untilShare(w, now); wait > 0 {
		s.lastThrottled[request.Service] = throttledAt{*w.throttling, now, w.since}
		return nil, &WaitError{Wait: s.enqueue(w, wait, now), Throttling: w.throttling}
	}
	w.hasShare = true
	if wait := s.untilBudget(w, level); wait > 0 {
		return nil, &WaitError{Wait: s.enqueue(w, wait, now)}
	}
	if wasThrottled {
		s.lastThrottled[request.Service] = throttledAt{Throttling: last.Throttling, at: last.at}
	}
	s.active[turn] = true
	return turn, nil
}

func (s *Scheduler) enqueue(w *waiter, wait time.Duration, now time.Time) time.Duration {
	wait = max(wait, minWait)
	w.returns, s.waiting[w.Service] = now.Add(wait), w
	return wait
}

// shareFor returns the bucket that a turn request draws on, or nil, and the throttling if it has to wait for that bucket.
func (s *Scheduler) shareFor(w *waiter, now time.Time) (*rate.Limiter, *Throttling) {
	request := w.TurnRequest
	throttling := s.ledger.throttling(request, now)
	last, waitedLately := s.lastThrottled[request.Service]
	if throttling == nil && waitedLately {
		throttling = &last.Throttling
	}
	if throttling == nil {
		return nil, nil
	}
	// Services that come and go have spent little each, and so has one that flaps while it is slowed. Neither is a quiet neighbour.
	flaps := waitedLately && s.ledger.services[request.Service].strict.exceedsAllowance(now)
	if (throttling.Spender == ItsNamespace || throttling.Spender == TheNodes) && request.Activity != CreatingAndDeleting && !flaps {
		keep := 0
		if request.Priority > Cleanup {
			keep = neighbourBurst / 2
		}
		if s.neighbours.TokensAt(now) > float64(keep+s.activeCost(s.neighbours)) && s.untilUnder(neighbourCeiling, w, now) == 0 {
			return s.neighbours, nil
		}
	}
	return s.throttled, throttling
}

// untilUnder returns how long a turn request waits for the last minute's requests to fall to a ceiling.
func (s *Scheduler) untilUnder(ceiling int, w *waiter, now time.Time) time.Duration {
	if w.rareOutage {
		return 0
	}
	return s.lastMinute.untilAtMost(ceiling-s.activeCost(s.throttled)-s.activeCost(s.neighbours), now)
}

// activeCost is what the turns on a share, or all of them for nil, may be about to spend.
func (s *Scheduler) activeCost(share *rate.Limiter) int {
	cost := 0
	for turn := range s.active {
		if share == nil || turn.share == share {
			cost += turn.request.Cost
		}
	}
	return cost
}

// costAhead sums and counts the waiting turn requests that go before one.
func (s *Scheduler) costAhead(goesBefore func(*waiter) bool) (cost, waiters int) {
	for _, other := range s.waiting {
		if goesBefore(other) {
			cost, waiters = cost+other.Cost, waiters+1
		}
	}
	return cost, waiters
}

func byName(a, b *waiter) int { return cmp.Compare(a.Service.String(), b.Service.String()) }

// untilShare returns how long the throttled share takes to cover all that goes before a turn request.
func (s *Scheduler) untilShare(w *waiter, now time.Time) time.Duration {
	if w.throttling == nil {
		return 0
	}
	rank := func(w *waiter) time.Time { return w.since.Add(agingOffset[w.Priority]) }
	ahead, _ := s.costAhead(func(other *waiter) bool {
		if other.rareOutage != w.rareOutage {
			return other.throttling != nil && other.rareOutage
		}
		return other.throttling != nil && cmp.Or(rank(other).Compare(rank(w)), byName(other, w)) < 0
	})
	need := ahead + s.activeCost(s.throttled)
	if w.rareOutage && !s.ledger.rareOutages.exceedsAllowance(now) {
		need -= overdraftAllowance.requests
	}
	missing := float64(need) - s.throttled.TokensAt(now)
	return min(max(time.Duration(missing*float64(time.Minute)/throttledPerMinute), s.untilUnder(throttledCeiling-ahead, w, now)), maxWait)
}

// untilBudget returns how long the budget takes to cover a turn request and all that go before it. Waiting
// here keeps robotlb from running into a 429, whose pause would hold up an outage's repair too.
func (s *Scheduler) untilBudget(w *waiter, level level) time.Duration {
	if !level.low && !level.closed {
		return 0
	}
	isThrottled := func(w *waiter) int {
		if w.throttling != nil {
			return 1
		}
		return 0
	}
	ahead, waiters := s.costAhead(func(other *waiter) bool {
		return other.hasShare &&
			cmp.Or(cmp.Compare(other.Priority, w.Priority), cmp.Compare(isThrottled(other), isThrottled(w)), other.since.Compare(w.since), byName(other, w)) < 0
	})
	switch {
	case level.closed && ahead == 0:
		return level.untilProbe
	case level.closed && level.untilProbe > -headStart:
		return level.untilProbe + headStart + jitter(w.Service, level.pause/2-headStart)
	case level.closed:
		return 0
	}
	untilCovers := func(others int) time.Duration {
		if ahead == 0 {
			return level.untilAvailableOrStale(others + w.Cost + urgentReserve[w.Priority])
		}
		return min(level.untilAvailable(others+w.Cost+urgentReserve[w.Priority]), maxWait)
	}
	// Turns that overlap share their reads and polls, so each may cost only its write.
	return min(untilCovers(ahead+s.activeCost(nil)), max(untilCovers(waiters+len(s.active)), recheckAfter))
}

// jitter is fixed for each Service, and keeps those that wait out a pause from all returning at once.
func jitter(key types.NamespacedName, upTo time.Duration) time.Duration {
	sum := fnv.New32a()
	sum.Write([]byte(key.String()))
	const shares = 997
	return upTo * time.Duration(sum.Sum32()%shares) / shares
}

// Withdraw drops the Service's waiting turn request, if it has one.
func (s *Scheduler) Withdraw(key types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.waiting, key)
}

// Forget is for a Service that is gone. Its recent spending still counts against its name and its namespace.
func (s *Scheduler) Forget(key types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.waiting, key)
	s.ledger.close(key, s.gate.clock.Now())
}

// Totals counts the requests of each Service. Those of Services that are gone are under their
// namespace and the empty name, until that count has not changed for an hour.
func (s *Scheduler) Totals() map[types.NamespacedName]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ledger.prune(s.gate.clock.Now())
	return s.ledger.totals()
}
