package plan

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// checkChange is a listener of the Service whose health check is not, or may not stay, the preferred one.
type checkChange struct {
	// wanted is as the goal has it.
	wanted Listener
	// urgent says that the present check fails, or is about to.
	urgent bool
}

// chooseChecks gives each listener of the goal a health check that needs no test: as a rule the one that it has.
// The other stages plan with those, and testChecks then goes on to the wanted ones.
func chooseChecks(d *draft) {
	d.goal.Listeners, d.checkChanges, d.plan.FailedChecks = slices.Clone(d.goal.Listeners), nil, nil
	results := d.simulated.IndexHealth()
	for i, wanted := range d.goal.Listeners {
		current, open := d.simulated.Listener(wanted.Port)
		change, interim := checkChange{wanted: wanted}, &d.goal.Listeners[i].Listener
		switch {
		case wanted.Mine && open:
			c := checked{d, results, current}
			c.recallFailures(wanted)
			if *interim, change.urgent = c.untested(wanted); interim.ChecksLike(current) && c.isRecovering() {
				*interim = wanted.quickened(*interim)
			}
		case wanted.Mine:
			d.plan.FailedChecks = withFailures(d.plan.FailedChecks, d.attempt.FailedChecks, wanted.candidates())
			fallthrough
		case !open:
			*interim = firstCheck(d, wanted)
		}
		if wanted.Mine && (change.urgent || len(interim.Differences(wanted.Listener)) > 0) {
			d.checkChanges = append(d.checkChanges, change)
		}
	}
	dropStandby(d)
}

// firstCheck is for a listener that opens. It has no traffic to lose, so it saves the requests of a test unless the
// preferred check is known to fail often: kube-proxy's own port is closed on k3s, and it may get the PROXY header.
func firstCheck(d *draft, wanted Listener) balancer.Listener {
	doubtful := wanted.ProxyProtocol || wanted.Check.Port == balancer.KubeProxyPort
	// Another port of the Service that has fallen back shows what would happen.
	fellBack := slices.ContainsFunc(d.simulated.Listeners, func(l balancer.Listener) bool {
		other, _ := d.goal.listener(l.Port)
		return other.Mine && other.FallbackRetries != 0 && l.Check.Port != wanted.Check.Port
	})
	if _, failed := d.failure(wanted.Listener); failed || fellBack || doubtful && roomForTests(d) > 0 {
		return wanted.safest()
	}
	return wanted.Listener
}

// checked is a listener as it is, with the results of its health check.
type checked struct {
	*draft
	results balancer.HealthIndex
	current balancer.Listener
}

// untested returns the wanted listener with the check that it can have without a test, and whether that is urgent.
func (c checked) untested(wanted Listener) (balancer.Listener, bool) {
	old := wanted.Keeping(balancer.PartCheckRequest|balancer.PartCheckTiming, c.current)
	handsOver := c.goal.HandedOver && c.current.NodePort != wanted.NodePort
	switch chosen := wanted.FallbackRetries != 0; {
	case c.current.ChecksLike(wanted.Listener):
		// Another port may have shown it already.
		if _, failed := c.failure(wanted.Listener); chosen && (c.isUnreachable() || failed && !c.passesAnywhere()) {
			c.noteFailure(wanted.Listener, c.failingNodes())
			return wanted.safest(), true
		}
		// The first Pod has to show whether the check works.
		c.plan.FollowsAvailability = c.plan.FollowsAvailability || chosen && !c.passesAnywhere()
		return wanted.Listener, false
	case handsOver && !chosen && !old.ChecksLike(wanted.Listener) && len(c.witnesses(true)) > 0:
		// A hand-over tests other machines only, and must not wait with the nodePort.
		return wanted.CheckingNodePort(), false
	case handsOver, c.current.Check.Port == c.current.NodePort && c.current.NodePort != wanted.NodePort:
		return wanted.safest(), false
	case c.current.ChecksFormerPort(c.goal.NodePorts) && c.current.Check.Port != wanted.Check.Port:
		// The targets may have failed by the time that the step takes effect.
		return wanted.quickened(wanted.safest()), true
	case c.fails():
		return wanted.safest(), true
	case chosen && c.misleads():
		return wanted.safest(), true
	case chosen && c.needsFallback(wanted):
		return wanted.safest(), false
	case !old.ChecksLike(c.current):
		// The header would change what the old check sends.
		old.ProxyProtocol = c.current.ProxyProtocol
	}
	return old, false
}

// misleads reports whether the check passes on a node without a Pod, or only on a previous owner's machines.
func (c checked) misleads() bool {
	passesWithoutPod := func(t balancer.Target) bool {
		node := c.ownNode(t)
		return node != nil && node.Standby && c.results.Of(t, c.current.Port) == balancer.Healthy
	}
	return slices.ContainsFunc(c.simulated.Targets, passesWithoutPod) || c.goal.HandedOver && len(c.witnesses(true)) == 0 && len(c.witnesses(false)) > 0
}

// needsFallback reports whether a listener gets the fallback while its preferred check has yet to pass.
func (c checked) needsFallback(wanted Listener) bool {
	// PROXY protocol is switched together with the application, and cannot wait.
	if c.current.ProxyProtocol != wanted.ProxyProtocol {
		return true
	}
	// Where only the timing differs, leaving that to the end of a test saves a request.
	_, failed := c.failure(wanted.Listener)
	return c.current.ChecksLike(wanted.safest()) && (failed || roomForTests(c.draft) <= 0 && !c.goal.AllowInterruption)
}

func (c checked) health(target balancer.Target) balancer.Health {
	health := c.results.Of(target, c.current.Port)
	if c.attempt.AssumeHealthy && health != balancer.Unhealthy {
		return balancer.Healthy
	}
	return health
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
	return slicex.Filter(c.simulated.Targets, func(t balancer.Target) bool { return c.health(t) == balancer.Healthy && c.shouldPass(t, onlyNodes) })
}

func (c checked) passesAnywhere() bool {
	return slices.ContainsFunc(c.simulated.Targets, func(t balancer.Target) bool { return c.results.Of(t, c.current.Port) == balancer.Healthy })
}

// fails reports whether the check passes nowhere, and is not waiting for its first results.
func (c checked) fails() bool {
	lacksResult := func(t balancer.Target) bool {
		return t.IsNode() && c.shouldPass(t, false) && c.results.Of(t, c.current.Port) != balancer.Unhealthy
	}
	return !c.passesAnywhere() && (len(c.failingNodes()) > 0 || !slices.ContainsFunc(c.simulated.Targets, lacksResult))
}

// isUnreachable reports whether the check passes nowhere, although nodes with ready Pods have had the time.
func (c checked) isUnreachable() bool {
	return !c.passesAnywhere() && len(c.failingNodes()) > 0 && !c.mayPass(true)
}

// isRecovering reports whether a quick check has yet to put the first target back in service.
func (c checked) isRecovering() bool {
	return isQuick(c.current.Check) && !c.passesAnywhere() && c.mayPass(false) && !c.attempt.AssumeHealthy
}

// mayPass reports whether some target that should pass the check does, or has yet to have the time.
func (c checked) mayPass(onlyNodes bool) bool {
	return slices.ContainsFunc(c.simulated.Targets, func(t balancer.Target) bool {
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
	return slicex.Filter(c.simulated.Targets, func(t balancer.Target) bool {
		return c.results.Of(t, c.current.Port) == balancer.Unhealthy && c.shouldPass(t, true)
	})
}

// repairChecks replaces the checks that fail or are about to, which cannot wait until other targets have been added.
func repairChecks(d *draft) {
	for _, change := range d.checkChanges {
		interim, _ := d.goal.listener(change.wanted.Port)
		current, open := d.simulated.Listener(interim.Port)
		if !change.urgent || !open || current.NodePort != interim.NodePort {
			continue
		}
		if len(testListeners(d)) == 0 && !handOverTo(d).needsPreviousOwner(current) {
			setCheck(d, current, interim.Listener)
		}
	}
}

// setCheck gives a listener the check of another, and the PROXY header that goes with it. It reports false if that step has failed or has to wait.
func setCheck(d *draft, current, like balancer.Listener) bool {
	to := current
	to.Check, to.ProxyProtocol = like.Check, like.ProxyProtocol
	if to.ProxyProtocol != current.ProxyProtocol && awaitsPrivacy(d, to) {
		return false
	}
	return len(current.Differences(to)) == 0 || d.do(UpdateListener{current, to})
}

// dropStandby takes out the nodes on standby that a check which is not the wanted one would go on sending traffic to.
func dropStandby(d *draft) {
	targets := &d.goal.Targets
	getsTraffic := func(node balancer.Node) bool {
		return node.Standby && slices.ContainsFunc(d.checkChanges, func(change checkChange) bool {
			interim, _ := d.goal.listener(change.wanted.Port)
			now, wanted := interim.Check, change.wanted.Check
			seesNoPod := node.Endpoints == balancer.NoEndpoints && slices.Contains(d.goal.NodePorts, now.Port)
			return now.Port != wanted.Port && !seesNoPod || now.Interval > wanted.Interval
		})
	}
	if !targets.Shared && slices.ContainsFunc(targets.Nodes, getsTraffic) {
		targets.Nodes, d.plan.FollowsAvailability = slicex.Without(targets.Nodes, getsTraffic), true
	}
}
