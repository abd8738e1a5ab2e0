package plan

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/slicex"
)

// verdict is what is known of a health check that a listener is to get.
type verdict int

const (
	// outstanding means that a result is on its way.
	outstanding verdict = iota
	// untestable means that no target passes the present check, so that a failure would show nothing.
	untestable
	noRoom
	failed
	passed
)

// testChecks gives each listener its wanted health check once that has passed on a test listener.
func testChecks(d *draft) {
	// A test that ends frees a listener for the next.
	isRunning := func(c checkChange) bool {
		return slices.ContainsFunc(d.simulated.Listeners, func(l balancer.Listener) bool { return slices.ContainsFunc(c.wanted.candidates(), l.Tests) })
	}
	for _, change := range slicex.MatchesFirst(d.checkChanges, isRunning) {
		// A previous owner's machines say nothing of the Service's checks. A check that has just changed can begin a wait that keeps them.
		if hasListenersToMove(d) || keepsPreviousMachines(d) {
			d.plan.Defer(balancer.Deferral{Part: balancer.PartCheckRequest, Port: change.wanted.Port, Until: balancer.HandedOver})
			continue
		}
		interim, _ := d.goal.listener(change.wanted.Port)
		// Otherwise an earlier step has failed or is deferred.
		if current, open := d.simulated.Listener(interim.Port); open && current.ChecksLike(interim.Listener) && current.NodePort == interim.NodePort {
			testCheck(d, change.wanted)
		}
	}
}

// testCheck tries the candidates in their order.
func testCheck(d *draft, wanted Listener) {
	for i, candidate := range wanted.candidates() {
		current, _ := d.simulated.Listener(wanted.Port)
		t := checkTest{checkedNow(d, current), candidate, wanted.isChosen(), wanted.isChosen() && i == 0}
		verdict := t.run()
		if verdict == passed {
			adoptCheck(d, current, candidate, i == 0)
			return
		}
		if t.report(verdict); verdict == outstanding {
			return
		}
		endTests(d, wantedListeners(d))
	}
}

// adoptCheck makes a candidate the listener's goal. Its test listener goes once no other listener needs it.
func adoptCheck(d *draft, current, candidate balancer.Listener, preferred bool) {
	if !setCheck(d, current, candidate) {
		return
	}
	d.aimFor(candidate)
	if preferred {
		d.checkChanges = slicex.Without(d.checkChanges, func(c checkChange) bool { return c.wanted.Port == current.Port })
	}
	endTests(d, wantedListeners(d))
}

// checkTest asks whether a listener can have a candidate's check.
type checkTest struct {
	checked
	candidate balancer.Listener
	// chosen says that nobody has asked for it. Only the Service's nodes count as witnesses then.
	chosen bool
	// everywhere says that it has to pass on all witnesses. Only a check that somebody asked for may be meant to fail on some.
	everywhere bool
}

// run adds a test listener, if that is what it takes.
func (t checkTest) run() verdict {
	witnesses := t.witnesses(t.chosen)
	switch alike := t.current.ChecksLike(t.candidate); {
	case alike && !t.isRecovering():
		return passed
	case !alike && awaitsRetest(t.draft, t.candidate):
		return failed
	case !alike && !t.chosen && t.fails() && !hasEverFailed(t.draft, t.candidate):
		// An earlier step of this plan has left nothing to protect.
		return passed
	case !t.mayPass(t.chosen):
		return untestable
	case len(witnesses) == 0:
		return outstanding
	case roomForTests(t.draft) <= 0:
		return t.withoutTest(witnesses)
	}
	return t.onTestListener(witnesses)
}

func (t checkTest) onTestListener(witnesses []balancer.Target) verdict {
	test, exists := slicex.Find(t.simulated.Listeners, func(l balancer.Listener) bool { return decides(l, t.candidate) })
	if !exists {
		// The listener that is free may be in another test.
		isFree := len(t.simulated.Listeners) < t.simulated.Type.MaxListeners && fitsAnotherTest(t.draft, wantedListeners(t.draft))
		if test, exists = newTest(t.draft, t.simulated.Listeners, t.candidate); !exists || !isFree || !t.do(AddListener{test}) {
			return outstanding
		}
	}
	onTest := checkedNow(t.draft, test)
	if t.passes(witnesses, onTest.isHealthy) {
		return passed
	}
	failing := slicex.Filter(witnesses, onTest.hasFailed)
	if len(failing) == len(witnesses) || t.everywhere && len(failing) > 0 {
		noteFailure(t.draft, t.candidate, failing)
		return failed
	}
	return outstanding
}

// decides reports whether a test listener's results count for a candidate. With another timeout they say nothing of it.
func decides(test, candidate balancer.Listener) bool {
	return test.Tests(candidate) && test.CheckID() == candidate.CheckID()
}

func (t checkTest) passes(witnesses []balancer.Target, isHealthy func(balancer.Target) bool) bool {
	passing := slicex.Count(witnesses, isHealthy)
	return passing > 0 && (!t.everywhere || passing == len(witnesses))
}

// withoutTest is for a balancer that has no free listener. Any listener with the same check on the same targets will do instead.
func (t checkTest) withoutTest(witnesses []balancer.Target) verdict {
	showsPass := func(b *balancer.Balancer) bool {
		// A listener that an earlier step removes will not be there for the next plan.
		if b.ID == t.simulated.ID {
			b = t.simulated
		}
		return b.Network == t.simulated.Network && slices.ContainsFunc(b.Listeners, func(l balancer.Listener) bool {
			if !l.ChecksLike(t.candidate) {
				return false
			}
			results := b.IndexHealth()
			return t.passes(witnesses, func(target balancer.Target) bool { return results.Of(target, l.Port) == balancer.Healthy })
		})
	}
	switch {
	case t.candidate.ChecksNodePort() || slices.ContainsFunc(t.snapshot.Balancers, showsPass):
		return passed
	case hasEverFailed(t.draft, t.candidate):
		// Each further try would be another outage, so that is left to robotlb/reconcile-at.
		return failed
	case t.goal.AllowUntestedChecks:
		return passed
	}
	return noRoom
}

// report says why the listener does not get the check.
func (t checkTest) report(v verdict) {
	deferral, port := balancer.Deferral{Part: balancer.PartCheckRequest, Port: t.current.Port}, t.current.Port
	var why string
	switch v {
	case untestable:
		if t.plan.FollowsAvailability = true; t.chosen || t.current.ChecksLike(t.candidate) {
			return
		}
		deferral.Until, why = balancer.ChecksPass, "no node with a ready Pod passes the present check, so the new one cannot be tested yet. Check the Service's Pods."
	case outstanding, passed:
		deferral.Until = balancer.ChecksHaveRun
		t.plan.Defer(deferral)
		return
	case noRoom:
		deferral.Until = balancer.RoomForTest
		why = "the balancer has no free listener on which to test the check of " + t.candidate.Check.String() + ". " +
			`Set robotlb/balancer-type to a larger type, or switch untested with robotlb/allow-interruption: "true".`
	case failed:
		deferral.Until, why = balancer.ChecksPass, explainFailure(t.draft, t.candidate)
	}
	switch {
	case !t.chosen && t.current.ProxyProtocol != t.candidate.ProxyProtocol:
		t.plan.Defer(deferral.Because("Port %d keeps its previous health check, and with it its setting for PROXY protocol, because %s", port, why))
	case !t.chosen:
		t.plan.Defer(deferral.Because("Port %d does not get its new health check, and checks %s instead, because %s", port, t.current.Check, why))
	case t.everywhere && t.passesAnywhere():
		t.plan.Warn(notice.HealthCheckFallback, "Port %d is checked on its nodePort, which notices later that a Pod or a node is going, because %s", port, why)
	}
}

// withCheckTests adds the test listeners that this Service or another member still waits for, as far as there is room.
func withCheckTests(d *draft, wanted []balancer.Listener) []balancer.Listener {
	if !d.simulated.HasTests() {
		return wanted
	}
	awaited := slices.Clone(d.goal.OthersChecks)
	for _, change := range d.checkChanges {
		current, open := d.simulated.Listener(change.wanted.Port)
		// The test of a later candidate could take the room that the next one needs.
		next, found := slicex.Find(change.wanted.candidates(), func(l balancer.Listener) bool { return !current.ChecksLike(l) && !awaitsRetest(d, l) })
		if open && found && checkedNow(d, current).mayPass(change.wanted.isChosen()) {
			awaited = append(awaited, next)
		}
	}
	for _, test := range d.simulated.Listeners {
		if !test.IsTest() || awaitsRetest(d, test) || !fitsAnotherTest(d, wanted) || hasListener(wanted, test.Port) {
			continue
		}
		if slices.ContainsFunc(awaited, func(candidate balancer.Listener) bool { return decides(test, candidate) }) {
			wanted = append(wanted, test)
		}
	}
	return wanted
}

// newTest returns a test listener on a port that is neither in the goal nor among the others.
func newTest(d *draft, others []balancer.Listener, of balancer.Listener) (balancer.Listener, bool) {
	for port := balancer.HighestTestPort; port >= balancer.LowestTestPort; port-- {
		if _, taken := d.goal.listener(port); !taken && !hasListener(others, port) {
			return balancer.TestListener(port, of), true
		}
	}
	return balancer.Listener{}, false
}
