package hetznersim

import (
	"cmp"
	"time"
)

// Change is one step in a balancer's life.
type Change struct {
	// Before is nil for a creation, After for a deletion.
	Before, After *Balancer
	// Cause is the operation that led to the change, or OpConsole.
	Cause Op
	Time  time.Time
}

// Observe adds an observer of every change to a balancer. Observers are called
// one at a time, in the order of the changes. They may call the simulator,
// whose state may by then be ahead of the change they are shown.
func (s *Sim) Observe(observer func(Change)) {
	s.lock()
	defer s.unlock()
	s.observers = append(s.observers, observer)
}

func (s *Sim) record(before, after *Balancer, cause Op) {
	s.updateChecks(cmp.Or(after, before).ID, after)
	if len(s.observers) == 0 {
		return
	}
	change := Change{Cause: cause, Time: s.now}
	if before != nil {
		change.Before = new(before.clone())
	}
	if after != nil {
		change.After = new(after.clone())
	}
	s.changes = append(s.changes, change)
}

// deliverChanges runs in the one goroutine that set s.delivering.
func (s *Sim) deliverChanges() {
	drained := false
	defer func() {
		// An observer that fails a test ends its goroutine; later changes must
		// still be delivered.
		if !drained {
			s.mu.Lock()
			s.delivering = false
			s.mu.Unlock()
		}
	}()
	for !drained {
		s.mu.Lock()
		changes, observers := s.changes, s.observers
		drained = len(changes) == 0
		s.changes, s.delivering = nil, !drained
		s.mu.Unlock()
		for _, change := range changes {
			for _, observer := range observers {
				observer(change)
			}
		}
	}
}
