package hetznersim

import (
	"fmt"
	"slices"
	"time"
)

// Request is an entry of the request log. Hooks and faults see it before
// Status and Code are known.
type Request struct {
	Method string
	Path   string
	Query  string
	Body   string
	Op     Op
	// BalancerID is the balancer in the path, or the one that was created.
	BalancerID int64
	// Write is true for any method but GET, whatever came of the request.
	Write bool
	Time  time.Time
	// Status is zero when no answer was sent.
	Status int
	// Code is set when the answer was an error in JSON.
	Code Code
}

func (r Request) String() string {
	return fmt.Sprintf("%s %s -> %d %s", r.Method, r.Path, r.Status, r.Code)
}

// Match selects requests; nil selects all. It must not call the simulator.
type Match func(Request) bool

// Ops matches any of the operations.
func Ops(ops ...Op) Match {
	return func(r Request) bool { return slices.Contains(ops, r.Op) }
}

// OnBalancer matches the requests that concern one balancer.
func OnBalancer(id int64) Match {
	return func(r Request) bool { return r.BalancerID == id }
}

// Writes matches all requests but GET.
func Writes(r Request) bool { return r.Write }

// Reads matches GET requests.
func Reads(r Request) bool { return !r.Write }

// All matches the requests that pass every one of the matches.
func All(matches ...Match) Match {
	return func(r Request) bool {
		return !slices.ContainsFunc(matches, func(m Match) bool { return m != nil && !m(r) })
	}
}

// Requests returns the logged requests that pass all the matches, oldest first.
func (s *Sim) Requests(matches ...Match) []Request {
	s.lock()
	defer s.unlock()
	match := All(matches...)
	var found []Request
	for _, r := range s.log {
		if match(r) {
			found = append(found, r)
		}
	}
	return found
}

// Count returns how many logged requests pass all the matches.
func (s *Sim) Count(matches ...Match) int { return len(s.Requests(matches...)) }

// Counts returns the number of logged requests by operation.
func (s *Sim) Counts() map[Op]int {
	counts := map[Op]int{}
	for _, r := range s.Requests() {
		counts[r.Op]++
	}
	return counts
}

// ResetRequests empties the log.
func (s *Sim) ResetRequests() {
	s.lock()
	defer s.unlock()
	s.log = nil
}

// BeforeRequest sets the hook that runs before each request; nil removes it.
// The hook may block and may call the simulator. If it returns an error, the
// request never arrives: it is neither logged nor charged, and the client gets
// that error from [Sim.RoundTrip], or a closed connection.
func (s *Sim) BeforeRequest(hook func(Request) error) {
	s.lock()
	defer s.unlock()
	s.hook = hook
}

func (s *Sim) currentHook() func(Request) error {
	s.lock()
	defer s.unlock()
	return s.hook
}
