package lbsync

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"robotlb/internal/balancer"
	"robotlb/internal/hetzner"
	"robotlb/internal/plan"
	"robotlb/internal/slicex"
)

// probeInterval is how often a balancer with a refused target is synced.
const probeInterval = 30 * time.Second

const (
	// longRefused is the age at which a refusal is probed half as often.
	longRefused = 30 * time.Minute
	// forgetAfter drops a refusal that no plan asks about.
	forgetAfter = 10 * time.Minute
	// lateRefusalCost is the requests of a probe that fails as an action: the add, a poll and a read.
	lateRefusalCost = 3
)

// refusals remembers the targets that Hetzner refuses. They are refused for
// every balancer alike, so one balancer probes for all, and the cost of bad
// nodes depends on neither their number nor the number of Services.
type refusals struct {
	clock     clock.PassiveClock
	mu        sync.Mutex
	known     map[plan.Route]*refusal
	nextProbe time.Time
}

type refusal struct {
	why, code string
	late      bool
	// since is the first refusal, tried the last probe, and wanted when a plan last asked for the target.
	since, tried, wanted time.Time
}

func newRefusals(clock clock.PassiveClock) *refusals {
	return &refusals{clock: clock, known: map[plan.Route]*refusal{}}
}

func (r *refusals) reasons() map[plan.Route]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.known, func(_ plan.Route, known *refusal) bool { return r.clock.Since(known.wanted) > forgetAfter })
	reasons := make(map[plan.Route]string, len(r.known))
	for route, known := range r.known {
		reasons[route] = known.why
	}
	return reasons
}

func (r *refusals) refuse(route plan.Route, failure *hetzner.Error, balancerID int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.clock.Now()
	known, seen := r.known[route]
	if !seen {
		known = &refusal{since: now}
		r.known[route] = known
	}
	known.why = fmt.Sprintf(`Hetzner answers "%s" (%s); %s`, generalize(failure.Message, route.Target, balancerID), failure.Code, failure.TargetFix)
	known.code, known.late, known.wanted = failure.Code, failure.Late, now
	if !seen {
		r.noteTry(known, now)
	}
}

// generalize takes the target and the balancer out of Hetzner's message. Nodes with the same cause
// then share one warning, and a Service is not told of the balancer that tried the target first.
func generalize(message string, target balancer.Target, balancerID int64) string {
	if target.IP.IsValid() {
		message = strings.ReplaceAll(message, target.IP.String(), "<address>")
	}
	return numbers.ReplaceAllStringFunc(message, func(text string) string {
		if id, _ := strconv.ParseInt(text, 10, 64); id != 0 && (id == target.Server || id == balancerID) {
			return "<ID>"
		}
		return text
	})
}

// numbers matches an address as a whole, so that no part of one passes for an ID.
var numbers = regexp.MustCompile(`\b\d+([./]\d+)*\b`)

func (r *refusals) noteTry(known *refusal, now time.Time) {
	gap := probeInterval
	if now.Sub(known.since) >= longRefused {
		gap *= 2
	}
	if known.late {
		gap *= lateRefusalCost
	}
	known.tried, r.nextProbe = now, now.Add(gap)
}

// accept also forgets the other refusals of the same cause: one repair of the
// network or the account has most likely fixed them all.
func (r *refusals) accept(route plan.Route) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if fixed, was := r.known[route]; was {
		maps.DeleteFunc(r.known, func(other plan.Route, known *refusal) bool {
			return other.Network == route.Network && known.code == fixed.code
		})
	}
}

// takeProbe notes that a balancer still wants some refused routes. It returns
// one to try if a probe is due and no other wanted route has waited longer.
func (r *refusals) takeProbe(wanted []plan.Route) (plan.Route, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.clock.Now()
	wanted = slicex.Without(wanted, func(route plan.Route) bool { return r.known[route] == nil })
	for _, route := range wanted {
		r.known[route].wanted = now
	}
	if len(wanted) == 0 || now.Before(r.nextProbe) {
		return plan.Route{}, false
	}
	mine := slices.MinFunc(wanted, func(a, b plan.Route) int { return r.known[a].tried.Compare(r.known[b].tried) })
	for _, other := range r.known {
		if other.tried.Before(r.known[mine].tried) && now.Sub(other.wanted) <= 2*probeInterval {
			return plan.Route{}, false
		}
	}
	r.noteTry(r.known[mine], now)
	return mine, true
}

// untilProbe returns how long a balancer with a refused target waits for its next sync.
func (r *refusals) untilProbe() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if wait := r.nextProbe.Sub(r.clock.Now()); wait > 0 {
		return min(max(wait, time.Second), probeInterval)
	}
	return probeInterval
}

// forget lets the routes be tried again at once.
func (r *refusals) forget(routes []plan.Route) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, route := range routes {
		delete(r.known, route)
	}
}
