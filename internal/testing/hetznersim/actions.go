package hetznersim

import (
	"slices"
	"time"
)

type actionStatus string

const (
	actionRunning actionStatus = "running"
	actionSuccess actionStatus = "success"
	actionError   actionStatus = "error"
)

type resourceRef struct {
	ID   int64  `json:"id"`
	Type string `json:"type"`
}

func balancerRef(id int64) resourceRef { return resourceRef{id, "load_balancer"} }

type action struct {
	id        int64
	command   string
	resources []resourceRef
	// balancer is the one that the action keeps busy, if any.
	balancer int64
	duration time.Duration

	// effect is cleared once it has run. preview is the same change on a copy, against which
	// actions queued behind this one are validated.
	effect      func() *apiError
	preview     func(*Balancer) *apiError
	effectAtEnd bool
	// atEnd runs when the action has ended, whatever the outcome.
	atEnd func()

	failure *apiError
	stuck   bool
	queued  bool
	// neverAtOnce makes an action of no duration still show as running in its first response.
	neverAtOnce bool

	status                 actionStatus
	started, due, finished time.Time
}

func (s *Sim) newBalancerAction(command string, balancer int64) *action {
	return &action{
		command:     command,
		resources:   []resourceRef{balancerRef(balancer)},
		balancer:    balancer,
		duration:    s.switches.ActionDuration,
		effectAtEnd: s.switches.EffectAtEnd,
	}
}

// launch starts an action, or queues it behind those of its balancer.
func (s *Sim) launch(a *action) {
	s.lastActionID++
	a.id, a.status, a.started = s.lastActionID, actionRunning, s.now
	a.queued = s.firstRunning(a.balancer) != nil
	s.actions[a.id] = a
	s.running = append(s.running, a)
	if a.queued {
		return
	}
	s.begin(a)
	if a.duration == 0 && !a.stuck && !a.neverAtOnce && a.failure == nil {
		s.finish(a)
	}
}

func (s *Sim) firstRunning(balancer int64) *action {
	for _, a := range s.running {
		if balancer != 0 && a.balancer == balancer {
			return a
		}
	}
	return nil
}

func (s *Sim) begin(a *action) {
	a.queued, a.due = false, s.now.Add(a.duration)
	if !a.effectAtEnd {
		a.takeEffect()
	}
}

func (a *action) takeEffect() {
	effect := a.effect
	a.effect, a.preview = nil, nil
	if effect == nil {
		return
	}
	if err := effect(); err != nil {
		a.failure = err
	}
}

func (s *Sim) finish(a *action) {
	a.takeEffect()
	a.status, a.finished = actionSuccess, s.now
	if a.failure != nil {
		a.status = actionError
	}
	s.running = slices.DeleteFunc(s.running, func(other *action) bool { return other == a })
	if a.atEnd != nil {
		a.atEnd()
	}
	if next := s.firstRunning(a.balancer); next != nil {
		s.begin(next)
	}
}

// endActions ends the actions that are due, each at its own time, so that the outcome does not depend
// on how often a client polls.
func (s *Sim) endActions(now time.Time) {
	for a := s.nextDue(now); a != nil; a = s.nextDue(now) {
		s.now = a.due
		s.finish(a)
	}
	s.now = now
}

func (s *Sim) nextDue(now time.Time) *action {
	var next *action
	for _, a := range s.running {
		if !a.queued && !a.stuck && !a.due.After(now) && (next == nil || a.due.Before(next.due)) {
			next = a
		}
	}
	return next
}

// ReleaseActions lets stuck actions take effect and end.
func (s *Sim) ReleaseActions() {
	s.lock()
	defer s.unlock()
	s.releaseActions()
}

func (s *Sim) releaseActions() {
	for _, a := range s.running {
		if a.stuck && a.due.Before(s.now) {
			a.due = s.now
		}
		a.stuck = false
	}
	s.endActions(s.now)
}

// RunningActions returns how many actions have not ended.
func (s *Sim) RunningActions() int {
	s.lock()
	defer s.unlock()
	return len(s.running)
}
