package summary

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/lbsync"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/slicex"
)

var moving = notice.New(notice.Progressing, "The Service is moving to another balancer. It keeps its address until its ports work there.")

// addMove reports on the second balancer of a move, and returns the balancer whose address the Service is to show.
func (s *Summary) addMove(state desired.State, result lbsync.Result) (desired.State, lbsync.Result) {
	s.Formers, s.SetFormers = state.Formers, result.Planned
	if result.Other == nil {
		return state, result
	}
	other := *result.Other
	s.Events = append(s.Events, stepEvents(other, true)...)
	s.Warnings = append(s.Warnings, creationWarnings(other)...)
	if state.Move() != owner.Joining || other.Phase != lbsync.Synced || s.Condition == nil || !state.HasPorts() {
		return state, result
	}
	ingress, known := state.Other.Ingress(other.Plan.Balancer)
	obstacle := obstacleToMove(state, result, other)
	if obstacle == nil && known {
		// The next sync finds the Service on the new balancer, and lingers on the old one.
		s.Formers, s.SetFormers = state.FormersAfterMove(other.Plan.Balancer), true
		s.Ingress, s.SetIngress, s.Condition, s.Failure = ingress, true, new(progressing), nil
		return *state.Other, other
	}
	if s.Condition = degradedOr(other.Plan.Warnings, moving); obstacle != nil && *s.Condition == moving {
		s.Condition = obstacle
		if obstacle.Reason.Degrades() {
			s.Warnings = append(s.Warnings, *obstacle)
		}
	}
	return state, result
}

// failedChecks lists those of both balancers, so that a restart repeats no test on either.
func failedChecks(state desired.State, result lbsync.Result) []balancer.FailedCheck {
	own, others := result.Plan.FailedChecks, []balancer.FailedCheck(nil)
	if result.Other != nil && result.Other.Planned {
		others = result.Other.Plan.FailedChecks
	} else if state.Other != nil {
		others = state.FailedChecks()
	}
	return slices.Concat(own, slicex.Without(others, func(f balancer.FailedCheck) bool { return slices.Contains(own, f) }))
}

// obstacleToMove returns nil once every port that works on the old balancer works on the new one.
func obstacleToMove(state desired.State, old, next lbsync.Result) *notice.Notice {
	if !next.Plan.Owned || next.Health == nil {
		return &moving
	}
	var obstacle *notice.Notice
	for _, port := range state.Other.Spec.Ports {
		switch {
		// If the old balancer could not be read, any port may be open there.
		case old.Plan.Balancer != nil && !isOpen(state, old, port.Port):
		case !isOpen(*state.Other, next, port.Port):
			return &moving
		case old.Health != nil && hasPort(old.Health.Down, port.Port):
		case hasPort(next.Health.Down, port.Port):
			return new(notice.New(notice.ChangeHeldBack,
				"The Service stays on its old balancer, because no target of balancer %s is healthy for port %d. Check that a firewall lets that balancer reach the nodes.",
				next.Plan.Balancer, port.Port))
		case hasPort(next.Health.Undecided, port.Port):
			obstacle = &moving
		}
	}
	return obstacle
}

func isOpen(state desired.State, result lbsync.Result, port int) bool {
	return result.Plan.Balancer != nil && hasPort(state.PartOf(result.Plan.Balancer).Listeners, port)
}

func hasPort(listeners []balancer.Listener, port int) bool {
	return slices.ContainsFunc(listeners, func(l balancer.Listener) bool { return l.Port == port })
}

// After takes into account which balancer's address robotlb last published. If the status has another
// address than that balancer's, a second controller wrote it, and the Service's address has not changed.
func (s Summary) After(state desired.State, publishedID int64) Summary {
	if !state.Group.IsZero() && s.BalancerID == publishedID {
		s.Warnings = slicex.Without(s.Warnings, func(n notice.Notice) bool { return n.Reason == notice.AddressChanged })
	}
	return s
}

// warnOfNewAddress is for a Service that moves or shares. Any other is warned when its new balancer is created.
func (s *Summary) warnOfNewAddress(state desired.State, b *balancer.Balancer) {
	id := state.Identity
	if state.Group.IsZero() && state.Move() == owner.NoMove || len(s.Ingress) == 0 || !s.SetIngress || id.ShowsAddressOf(b) {
		return
	}
	old := id.LastAddress
	if len(id.Published) > 0 {
		old = id.Published[0]
	}
	if !old.IsValid() {
		return
	}
	warning := notice.New(notice.AddressChanged, "The Service's address changes from %s to %s. Point DNS at the new one.", old, b.Address())
	if state.Move() == owner.Joining {
		warning.Message += " The old one keeps working for an hour, unless the Service is restricted."
	}
	s.Warnings = append(s.Warnings, warning)
}
