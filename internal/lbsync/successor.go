package lbsync

import (
	"slices"
	"time"

	"robotlb/internal/desired"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
)

// watchDelay is how long to wait for a cache of the Services that is known to be behind. Each try costs a read of the balancers.
const watchDelay = 5 * time.Second

// confirmSuccessor reports whether a member may leave the balancer to the one that the step names. The plan
// knows that one from a cache. If it has been released since, nobody would ever delete the balancer.
func (r *run) confirmSuccessor(step plan.Step) (bool, error) {
	labels, isLabels := step.(plan.SetLabels)
	successor := owner.MembershipIn(labels.To).SettingsFrom
	if !isLabels || r.request.State.Role != desired.Release || successor == "" {
		return true, nil
	}
	confirmed, err := r.request.ConfirmMember(successor, slices.Contains(owner.MembershipOf(labels.Balancer).Members(), successor))
	if a := r.service.attempt; !confirmed {
		a.notBefore, a.plans = r.Clock.Now().Add(watchDelay), 0
	}
	return confirmed, err
}
