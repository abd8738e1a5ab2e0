package desired

import "robotlb/internal/plan"

// Planner returns the planner for the state, which must have no Err. The
// operator and `robotlb plan` both get theirs here, so they cannot disagree.
func (s State) Planner(attempt plan.Attempt) func(plan.Snapshot) (plan.Plan, error) {
	return func(facts plan.Snapshot) (plan.Plan, error) {
		if s.Role == Release {
			return plan.Release(s.Release, facts, attempt)
		}
		return plan.Serve(s.Spec, facts, attempt)
	}
}
