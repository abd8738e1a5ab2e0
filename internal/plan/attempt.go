package plan

import "robotlb/internal/balancer"

// Attempt records the steps that the current attempt has tried. The zero value is a new attempt.
type Attempt struct {
	// Failed steps are left out of later plans, so that one refused step does not block the others.
	Failed map[Key]bool
	// Done counts how often each step succeeded.
	Done map[Key]int
	// Probe is a refused route to try again.
	Probe Route
	// Forced says that the user asked for a retry by changing robotlb/reconcile-at.
	Forced bool
	// Filling says that the balancer had no targets, and has not got all its first ones yet.
	Filling bool
	// AwaitedHealth says that an earlier plan found the new targets failing, and that the change is still unfinished.
	// It is nil if no earlier plan is known, as after a restart.
	AwaitedHealth *bool
	// ChecksPending says that the balancer was read before its health checks could reflect the last change.
	ChecksPending bool
	// Settled reports whether a node had its Pod for long enough before that read to pass its checks. If it is nil, all did.
	Settled func(node string) bool
	// FailedChecks are the Service's, from earlier plans.
	FailedChecks []balancer.FailedCheck
	// CreateRefused says that Hetzner has refused the last create request.
	CreateRefused bool
	// AssumeHealthy plans on as if every check that has no result yet passed. It is for a preview.
	AssumeHealthy bool
}

// maxRepeats limits how often one attempt repeats a step, in case Hetzner keeps accepting it
// without any effect.
const maxRepeats = 3

// RulesOut reports whether a step has failed, or has been repeated too often.
func (a Attempt) RulesOut(step Step) bool {
	if len(a.Failed) == 0 && len(a.Done) == 0 {
		return false
	}
	key := KeyOf(step)
	return a.Failed[key] || a.Done[key] >= maxRepeats
}

func (a Attempt) takesForHealthy(health balancer.Health) bool {
	return health == balancer.Healthy || a.AssumeHealthy && health != balancer.Unhealthy
}
