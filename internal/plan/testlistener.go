package plan

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// handOver is a replacement of a previous owner's targets. Until a listener has moved, its own check asks the new
// targets for the previous owner's nodePort, so test listeners have to show whether they work.
type handOver struct{ replacement }

// handOverTo takes the present targets of the Service's nodes for the incoming ones. A node whose Pods
// are all terminating is none, because it may pass the previous owner's check and is about to fail the Service's.
func handOverTo(d *draft) handOver {
	return handOver{replacementBy(d, slicex.Filter(d.simulated.Targets, func(t balancer.Target) bool { return d.node(t) != nil && d.node(t).ShouldPassChecks() }))}
}

// reliesOnPreviousOwner reports whether only targets of a previous owner serve a listener that has yet to move.
func (h handOver) reliesOnPreviousOwner(current balancer.Listener) bool {
	return !h.ignoresHealth && movesInHandOver(h.draft, current) && !h.passesOwn(current) &&
		slices.ContainsFunc(h.simulated.Targets, func(t balancer.Target) bool {
			return (!slices.Contains(h.incoming, t) || h.answeredByPreviousOwner(current)) && h.serves(t, current)
		})
}

// needsPreviousOwner is reliesOnPreviousOwner, until the Service's nodes are known to answer.
func (h handOver) needsPreviousOwner(current balancer.Listener) bool {
	return h.reliesOnPreviousOwner(current) && !h.newPortsAnswer()
}

// newPortsAnswer reports whether the listeners may move to the Service's nodePorts although no incoming
// target is healthy for them. They move together, so that clients are not split between two owners.
func (h handOver) newPortsAnswer() bool {
	if len(testListeners(h.draft)) > 0 {
		_, fails := h.failingTest()
		return !fails && len(h.missingTests()) == 0
	}
	if roomForTests(h.draft) > 0 {
		return len(h.incoming) > 0 && h.attempt.AssumeHealthy
	}
	return len(h.incoming) > 0 && h.goal.AllowInterruption
}

// failingTest returns the listener for whose test no incoming target is healthy.
func (h handOver) failingTest() (Listener, bool) {
	test, fails := slicex.Find(testListeners(h.draft), func(test balancer.Listener) bool { return !h.passes(test.Port) })
	if !fails {
		return Listener{}, false
	}
	return testedBy(h.draft, test)
}

// missingTests returns a test listener for each further check that has to be tried, as far as there is room.
func (h handOver) missingTests() []balancer.Listener {
	tests := testListeners(h.draft)
	present := len(tests)
	for _, wanted := range h.goal.Listeners {
		current, _ := h.simulated.Listener(wanted.Port)
		if !fitsAnotherTest(h.draft, tests) || !h.reliesOnPreviousOwner(current) ||
			slices.ContainsFunc(tests, func(test balancer.Listener) bool { return test.Tests(wanted.Listener) }) {
			continue
		}
		if test, found := newTest(h.draft, tests, wanted.Listener); found {
			tests = append(tests, test)
		}
	}
	return tests[present:]
}

// duringTests keeps the test listeners until all listeners have moved and their checks have had time to
// pass. The new targets have failed those so far, so meanwhile one passed check is enough to put them in service.
func (h handOver) duringTests(wanted, tests []balancer.Listener) []balancer.Listener {
	if !hasListenersToMove(h.draft) {
		if !h.attempt.ChecksPending || len(h.withoutHealthyTarget) == 0 {
			return wanted
		}
		h.plan.Defer(balancer.Deferral{Part: balancer.PartCheckTiming, Port: h.withoutHealthyTarget[0].Port, Until: balancer.ChecksHaveRun})
	}
	for i, listener := range wanted {
		if current, _ := h.simulated.Listener(listener.Port); current.Check.IsQuickened() || movesInHandOver(h.draft, current) {
			goal, _ := h.goal.listener(listener.Port)
			wanted[i] = goal.quickened(listener)
		}
	}
	return append(wanted, tests...)
}

// withHandOverTests adds test listeners to the wanted ones while a hand-over needs them.
func withHandOverTests(d *draft, wanted []balancer.Listener) []balancer.Listener {
	tests := testListeners(d)
	if !d.goal.HandedOver || len(tests) == 0 && (!hasListenersToMove(d) || cannotTest(d)) {
		return wanted
	}
	h := handOverTo(d)
	if len(tests) > 0 {
		return h.duringTests(wanted, append(tests, h.missingTests()...))
	}
	for _, listener := range wanted {
		current, _ := d.simulated.Listener(listener.Port)
		// The same machines pass the listener's own check, so that is read first.
		if h.needsPreviousOwner(current) && slices.ContainsFunc(h.incoming, func(t balancer.Target) bool { return h.results.Of(t, current.Port) != "" }) {
			return append(wanted, h.missingTests()...)
		}
	}
	return wanted
}

// testListeners returns the balancer's test listeners that try a check of the goal.
func testListeners(d *draft) []balancer.Listener {
	var tests []balancer.Listener
	for _, listener := range d.simulated.Listeners {
		if !listener.IsTest() || !fitsAnotherTest(d, tests) {
			continue
		}
		_, taken := d.goal.listener(listener.Port)
		if _, tries := testedBy(d, listener); tries && !taken {
			tests = append(tests, listener)
		}
	}
	return tests
}

func testedBy(d *draft, test balancer.Listener) (Listener, bool) {
	return slicex.Find(d.goal.Listeners, func(wanted Listener) bool { return test.Tests(wanted.Listener) })
}

// roomForTests is the number of listeners that no port has a claim to, whether it is open or not.
func roomForTests(d *draft) int {
	return d.simulated.Type.MaxListeners - len(d.goal.Listeners) - d.goal.OthersUnopened
}

func fitsAnotherTest(d *draft, listeners []balancer.Listener) bool {
	return slicex.Count(listeners, balancer.Listener.IsTest) < roomForTests(d)
}

// endTests removes the test listeners that are not wanted any more. That comes before the other listeners
// get their usual timing back, which starts their checks anew and would otherwise prolong the test without end.
func endTests(d *draft, wanted []balancer.Listener) {
	for _, listener := range d.simulated.Listeners {
		// One that is to check the same port in another way goes too, or its results would count for the new check.
		stays := func(w balancer.Listener) bool {
			return w.Port == listener.Port && (!w.IsTest() || w.Check.Port != listener.Check.Port || len(listener.Differences(w)) == 0)
		}
		if listener.IsTest() && !slices.ContainsFunc(wanted, stays) {
			d.do(RemoveListener{listener})
		}
	}
}
