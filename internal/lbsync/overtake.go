package lbsync

import (
	"maps"
	"slices"

	"robotlb/internal/plan"
	"robotlb/internal/resolve"
)

// maxOvertakes is how many target steps in a row may go ahead of other steps while a Service waits for
// its turns. Targets come first in a plan, so a Pod that moves between turns would hold up the rest for good.
const maxOvertakes = 1

func (r *run) noteOvertaking(sent plan.Step) {
	p := r.service
	switch {
	case !changesTargets(sent) || !slices.ContainsFunc(r.plan.Steps, func(step plan.Step) bool { return !changesTargets(step) }):
		p.overtakes = 0
	case p.attempt.waited:
		p.overtakes++
	}
}

// preferOvertaken returns the plan, or one without its target steps if it is time for another step
// and the planner finds that safe.
func (r *run) preferOvertaken(snapshot plan.Snapshot, next resolve.Decision) resolve.Decision {
	if r.service.overtakes < maxOvertakes || len(next.Steps) == 0 || !changesTargets(next.Steps[0]) {
		return next
	}
	attempt := r.service.attempt.Attempt
	attempt.Failed = maps.Clone(attempt.Failed)
	for _, step := range next.Steps {
		if changesTargets(step) {
			attempt.Failed[plan.KeyOf(step)] = true
		}
	}
	if other, err := r.planOn(snapshot, attempt); err == nil && len(other.Steps) > 0 && !changesTargets(other.Steps[0]) {
		return other
	}
	return next
}
