package plan

import (
	"slices"

	"robotlb/internal/balancer"
)

// newPortsAnswer reports whether the listeners of a hand-over may move to the Service's nodePorts
// although no incoming target is healthy for them.
func (r replacement) newPortsAnswer() bool {
	if _, testing := r.testListener(); testing {
		return r.passes(balancer.TestPort)
	}
	if r.hasRoomForTest() {
		return len(r.incoming) > 0 && r.attempt.AssumeHealthy
	}
	return len(r.incoming) > 0 && r.spec.AllowInterruption
}

// testListener returns the test listener, if the balancer has one that checks a nodePort of the Service.
func (p *planner) testListener() (balancer.Listener, bool) {
	listener, _ := p.simulated.Listener(balancer.TestPort)
	return listener, listener.IsTest() && slices.ContainsFunc(p.spec.Ports, func(port balancer.Port) bool { return port.NodePort == listener.Check.Port })
}

func (p *planner) hasRoomForTest() bool {
	return len(p.spec.Ports) < p.simulated.Type.MaxListeners && !slices.ContainsFunc(p.spec.Ports, func(port balancer.Port) bool { return port.Port == balancer.TestPort })
}

// withHandOverTest adds the test listener to the wanted ones while a hand-over needs it. Until a
// listener has moved, its own check asks the new targets for the previous owner's nodePort, and so
// cannot show whether they work.
func (p *planner) withHandOverTest(wanted []balancer.Listener) []balancer.Listener {
	if !p.simulated.EverHandedOver() || !p.hasRoomForTest() {
		return wanted
	}
	if test, testing := p.testListener(); testing {
		return p.duringTest(wanted, test)
	}
	for _, listener := range wanted {
		current, _ := p.simulated.Listener(listener.Port)
		r, needed := p.needsPreviousOwner(current)
		// The same machines pass the listener's own check, so that is read first.
		if needed && slices.ContainsFunc(r.incoming, func(t balancer.Target) bool { return r.results.Of(t, current.Port) != "" }) {
			return append(wanted, balancer.TestListener(listener.NodePort))
		}
	}
	return wanted
}

// duringTest keeps the test listener until all listeners have moved and their checks have had time to
// pass. The new targets have failed those so far, so meanwhile one passed check is enough to put them in service.
func (p *planner) duringTest(wanted []balancer.Listener, test balancer.Listener) []balancer.Listener {
	if !slices.ContainsFunc(p.simulated.Listeners, p.movesInHandOver) {
		if !p.attempt.ChecksPending || len(p.replacementBy(p.servingTargets()).exposed) == 0 {
			return wanted
		}
		p.plan.Awaits = max(p.plan.Awaits, PendingChecks)
	}
	for i, listener := range wanted {
		current, _ := p.simulated.Listener(listener.Port)
		isFast := current.Check.Interval == test.Check.Interval && current.Check.Retries == test.Check.Retries
		if !p.holdsCheckTiming(listener.Port) && (isFast || p.movesInHandOver(current)) {
			check := &wanted[i].Check
			check.Interval, check.Timeout, check.Retries = test.Check.Interval, min(check.Timeout, test.Check.Interval), test.Check.Retries
		}
	}
	return append(wanted, test)
}

func (p *planner) holdsCheckTiming(number int) bool {
	return slices.ContainsFunc(p.spec.Ports, func(port balancer.Port) bool { return port.Port == number && port.Held.Has(balancer.PartCheckTiming) })
}

// endTest removes a test listener that is not wanted any more. That comes before the other listeners
// get their usual timing back, which starts their checks anew and would otherwise prolong the test without end.
func (p *planner) endTest(wanted []balancer.Listener) {
	test, _ := p.simulated.Listener(balancer.TestPort)
	if test.IsTest() && !slices.ContainsFunc(wanted, func(l balancer.Listener) bool { return l.Port == test.Port }) {
		p.do(RemoveListener{test})
	}
}
