package hetznersim

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

// FaultKind is the way in which a request goes wrong.
type FaultKind int

// The faults. The last three apply only to a request that starts an action, and the others to any
// that has passed the token and budget checks.
const (
	// FailRequest answers with an error, by default server_error, and changes
	// nothing. The rate-limit headers stay true, even on an injected 429.
	FailRequest FaultKind = iota
	// BadGateway answers 502 with an HTML page, and changes nothing.
	BadGateway
	// DropRequest closes the connection, and changes nothing.
	DropRequest
	// Hang changes nothing, and is silent until the request's context ends or
	// the faults are cleared.
	Hang
	// DelayRequest answers with a timeout, and carries the request out once the fault's Delay has
	// passed, even if the faults are cleared meanwhile.
	DelayRequest
	// OmitBalancers answers a list of balancers as if the project had none. Match it to that operation.
	OmitBalancers
	// LoseAnswer carries the request out, then answers with an error, by
	// default timeout.
	LoseAnswer
	// DropAnswer carries the request out, then closes the connection.
	DropAnswer
	// HangAnswer carries the request out, then hangs.
	HangAnswer
	// FailAction answers with a running action that has no effect and ends in
	// an error, by default action_failed.
	FailAction
	// StickAction keeps the action running, without its effect, until released.
	StickAction
	// StickActionWithEffect keeps the action running although its effect shows.
	StickActionWithEffect
)

// Fault makes matching requests go wrong.
type Fault struct {
	Kind FaultKind
	// Match selects the requests; nil selects all.
	Match Match
	// Times is how often the fault is triggered; zero means until it is removed.
	Times int
	// Code is the error of FailRequest, LoseAnswer and FailAction.
	Code Code
	// Status replaces the HTTP status that belongs to Code.
	Status int
	// Delay is that of DelayRequest.
	Delay time.Duration
}

type activeFault struct {
	Fault
	strikes int
}

func (f *activeFault) error(fallback Code) *apiError {
	err := refuse(cmp.Or(f.Code, fallback), "simulated failure")
	err.status = cmp.Or(f.Status, err.status)
	return err
}

// Inject adds a fault and returns the function that removes it. When several
// match a request, the oldest applies.
func (s *Sim) Inject(fault Fault) (remove func()) {
	s.lock()
	defer s.unlock()
	active := &activeFault{Fault: fault}
	s.faults = append(s.faults, active)
	return func() {
		s.lock()
		defer s.unlock()
		s.removeFault(active)
	}
}

// ClearFaults removes all faults, drops hanging requests and releases stuck
// actions. Refused targets and a drained budget stay as they are.
func (s *Sim) ClearFaults() {
	s.lock()
	defer s.unlock()
	s.faults = nil
	close(s.faultsCleared)
	s.faultsCleared = make(chan struct{})
	s.releaseActions()
}

func (s *Sim) removeFault(f *activeFault) {
	s.faults = slices.DeleteFunc(s.faults, func(other *activeFault) bool { return other == f })
}

// takeFault returns the first matching fault of a group, and counts it as triggered once.
func (s *Sim) takeFault(c *call, ofAction bool) *activeFault {
	for _, f := range s.faults {
		if (f.Kind >= FailAction) != ofAction || (f.Match != nil && !f.Match(c.Request)) {
			continue
		}
		f.strikes++
		if f.strikes == f.Times {
			s.removeFault(f)
		}
		return f
	}
	return nil
}

func (s *Sim) handleWithFaults(c *call) answer {
	f := s.takeFault(c, false)
	if f == nil {
		return c.handle(s, c)
	}
	if f.Kind >= LoseAnswer {
		c.handle(s, c)
	}
	switch f.Kind {
	case FailRequest:
		return f.error(CodeServerError).answer()
	case LoseAnswer:
		return f.error(CodeTimeout).answer()
	case DelayRequest:
		s.delay(c, f.Delay)
		return f.error(CodeTimeout).answer()
	case OmitBalancers:
		return list(c, "load_balancers", nil, s.renderBalancer)
	case BadGateway:
		return replyText(http.StatusBadGateway, "text/html", "<html><body><h1>502 Bad Gateway</h1></body></html>\n")
	case Hang, HangAnswer:
		return answer{hangUntil: s.faultsCleared}
	default:
		return answer{}
	}
}

// delayedCall is a request that is carried out later. Nobody gets its answer.
type delayedCall struct {
	*call
	due time.Time
}

func (s *Sim) delay(c *call, d time.Duration) {
	s.delayed = append(s.delayed, delayedCall{c, s.now.Add(d)})
	slices.SortStableFunc(s.delayed, func(a, b delayedCall) int { return a.due.Compare(b.due) })
}

// advance carries out the delayed requests that are due, each after the actions that end before it.
func (s *Sim) advance(now time.Time) {
	for len(s.delayed) > 0 && !s.delayed[0].due.After(now) {
		next := s.delayed[0]
		s.delayed = s.delayed[1:]
		s.endActions(next.due)
		next.handle(s, next.call)
	}
	s.endActions(now)
}

// applyActionFault applies the first matching action fault to a new action.
func (s *Sim) applyActionFault(c *call, a *action) {
	f := s.takeFault(c, true)
	switch {
	case f == nil:
	case f.Kind == FailAction:
		a.failure, a.effect, a.preview = f.error(CodeActionFailed), nil, nil
	default:
		a.stuck, a.effectAtEnd = true, f.Kind == StickAction
	}
}
