package lbsync

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/plan"
	"robotlb/internal/ratelimit"
	"robotlb/internal/resolve"
)

// priorityOf says what it costs to leave a plan waiting. The plan may rest on old lists.
func priorityOf(state desired.State, p resolve.Decision, trigger Trigger) ratelimit.Priority {
	if state.Pause != nil {
		// It only reads.
		p = resolve.Decision{Leave: true}
	}
	switch {
	case state.Role == desired.Release && !p.Leave:
		return ratelimit.Cleanup
	case len(p.Steps) == 0 && trigger == Resync:
		return ratelimit.Resync
	case len(p.Steps) == 0 || !state.HasPorts():
		return ratelimit.Change
	case p.Balancer == nil && state.Identity.HasAddress():
		return ratelimit.Outage
	case p.Balancer == nil:
		return ratelimit.Change
	}
	return trafficPriority(state, p)
}

// trafficPriority judges a plan for a balancer that exists.
func trafficPriority(state desired.State, p resolve.Decision) ratelimit.Priority {
	// Hetzner's health is as old as the list, so this goes by what Kubernetes knows.
	nodes := balancer.NodesByTarget(p.Matched, state.Spec.Nodes, state.Spec.OtherNodes)
	live := func(target balancer.Target) bool {
		node := nodes[target]
		return node != nil && node.CanServe() && !node.NotReady
	}
	serves := func(b *balancer.Balancer) bool {
		return slices.ContainsFunc(b.Targets, live) && slices.ContainsFunc(state.Spec.Ports, func(port desired.Port) bool {
			listener, open := b.Listener(port.Port)
			return open && listener.NodePort == port.NodePort
		})
	}
	cleansUp := func(step plan.Step) bool {
		removal, removesTarget := step.(plan.RemoveTarget)
		_, closesPort := step.(plan.RemoveListener)
		return removesTarget && !live(removal.Target) || closesPort
	}
	switch {
	// No request can repair the outage of a Service without Pods.
	case !serves(p.Balancer) && serves(p.Result):
		return ratelimit.Outage
	case slices.ContainsFunc(p.Steps, cleansUp) || p.Balancer.Public && !state.Spec.Public:
		return ratelimit.Cleanup
	}
	return ratelimit.Change
}

// activityOf says what an attempt spends requests on. polling says that it was due before the resync.
func activityOf(state desired.State, p resolve.Decision, a *attempt, polling bool) ratelimit.Activity {
	switch {
	case a.trigger == Retry:
		return ratelimit.Retrying
	case state.Role == desired.Release && !p.Leave, p.Balancer == nil && len(p.Steps) > 0:
		return ratelimit.CreatingAndDeleting
	case len(p.Steps) > 0 && changesTargets(p.Steps[0]):
		return ratelimit.FollowingNodes
	case len(p.Steps) == 0 && a.Forced:
		return ratelimit.ForcedReconciles
	case len(p.Steps) > 0 || a.trigger == Changed:
		return ratelimit.ApplyingEdits
	case polling:
		return ratelimit.Polling
	}
	return ratelimit.Routine
}
