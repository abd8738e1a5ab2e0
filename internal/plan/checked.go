package plan

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// checked is a listener as it is, with the results of its health check.
type checked struct {
	*draft
	results balancer.HealthIndex
	current balancer.Listener
}

// targets includes the servers that a label selector picks, since Hetzner checks each of them.
func (c checked) targets() []balancer.Target {
	b := c.simulated
	return append(slices.Clip(b.Targets), slicex.Without(b.Selected, b.HasTarget)...)
}

func (c checked) isHealthy(target balancer.Target) bool {
	return c.attempt.takesForHealthy(c.results.Of(target, c.current.Port))
}

// shouldPass reports whether a failed check of the target would be a fault. One of no node counts unless onlyNodes is set.
func (c checked) shouldPass(target balancer.Target, onlyNodes bool) bool {
	if c.node(target) == nil {
		return !onlyNodes
	}
	node := c.ownNode(target)
	return node != nil && node.ShouldPassChecks() && !node.NotReady
}

// witnesses are the targets that pass the check and should go on doing so. Only they can show that another check is at fault.
func (c checked) witnesses(onlyNodes bool) []balancer.Target {
	return slicex.Filter(c.targets(), func(t balancer.Target) bool { return c.isHealthy(t) && c.shouldPass(t, onlyNodes) })
}

func (c checked) passesAnywhere() bool {
	return slices.ContainsFunc(c.targets(), func(t balancer.Target) bool { return c.results.Of(t, c.current.Port) == balancer.Healthy })
}

// fails reports whether the check passes nowhere, and is not waiting for its first results.
func (c checked) fails() bool {
	lacksResult := func(t balancer.Target) bool {
		node := c.ownNode(t)
		return t.IsNode() && (c.node(t) == nil || node != nil && node.CanServe()) && c.results.Of(t, c.current.Port) != balancer.Unhealthy
	}
	return !c.passesAnywhere() && (len(c.failingNodes()) > 0 || !slices.ContainsFunc(c.targets(), lacksResult))
}

// isUnreachable reports whether the check passes nowhere, although nodes with ready Pods have had the time.
func (c checked) isUnreachable() bool {
	return !c.passesAnywhere() && len(c.failingNodes()) > 0 && !c.mayPass(true)
}

// isRecovering reports whether a quickened check has yet to put the first target back in service.
func (c checked) isRecovering() bool {
	return c.current.Check.IsQuickened() && !slices.ContainsFunc(c.targets(), c.isHealthy)
}

// mayPass reports whether some target that should pass the check does, or has yet to have the time.
func (c checked) mayPass(onlyNodes bool) bool {
	return slices.ContainsFunc(c.targets(), func(t balancer.Target) bool {
		return c.shouldPass(t, onlyNodes) && !c.hasFailed(t) && (t.IsNode() || c.results.Of(t, c.current.Port) != "")
	})
}

// hasFailed reports whether a target fails the check, and has had the time to pass it.
func (c checked) hasFailed(target balancer.Target) bool {
	node := c.node(target)
	return c.results.Of(target, c.current.Port) == balancer.Unhealthy && !c.attempt.ChecksPending &&
		(node == nil || c.attempt.Settled == nil || c.attempt.Settled(node.Name))
}

// failingNodes returns the unhealthy targets of the nodes that should pass.
func (c checked) failingNodes() []balancer.Target {
	return slicex.Filter(c.targets(), func(t balancer.Target) bool {
		return c.results.Of(t, c.current.Port) == balancer.Unhealthy && c.shouldPass(t, true)
	})
}

// misleads reports whether the check passes on a node without a Pod, or only on a previous owner's machines.
func (c checked) misleads() bool {
	passesWithoutPod := func(t balancer.Target) bool {
		node := c.ownNode(t)
		return node != nil && node.Standby && c.results.Of(t, c.current.Port) == balancer.Healthy
	}
	return slices.ContainsFunc(c.targets(), passesWithoutPod) ||
		c.goal.HandedOver && !c.current.ChecksNodePort() && len(c.witnesses(true)) == 0 && len(c.witnesses(false)) > 0
}

func checkedNow(d *draft, current balancer.Listener) checked {
	return checked{d, d.simulated.IndexHealth(), current}
}
