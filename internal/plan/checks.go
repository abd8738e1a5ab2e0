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
	// The open listeners come first, because they may show that a check fails.
	isOpen := func(l Listener) bool { return hasListener(d.simulated.Listeners, l.Port) }
	for _, wanted := range slicex.MatchesFirst(d.goal.Listeners, isOpen) {
		current, open := d.simulated.Listener(wanted.Port)
		change, interim := checkChange{wanted: wanted}, wanted.Listener
		switch {
		case wanted.Mine && open:
			c := checked{d, results, current}
			recallFailures(c, wanted)
			if interim, change.urgent = untested(c, wanted); interim.ChecksLike(current) && c.isRecovering() {
				interim = wanted.quickened(interim)
			}
		case wanted.Mine:
			d.plan.FailedChecks = withFailures(d.plan.FailedChecks, d.attempt.FailedChecks, wanted.candidates())
			fallthrough
		case !open:
			interim = firstCheck(d, wanted)
		}
		d.aimFor(interim)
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
		return other.Mine && other.isChosen() && l.Check.Port != wanted.Check.Port
	})
	if hasEverFailed(d, wanted.Listener) || fellBack || doubtful && roomForTests(d) > 0 {
		return wanted.safest()
	}
	return wanted.Listener
}

// untested returns the wanted listener with the check that it can have without a test, and whether that is urgent.
func untested(c checked, wanted Listener) (balancer.Listener, bool) {
	old := wanted.Keeping(balancer.PartCheckRequest|balancer.PartCheckTiming, c.current)
	switch {
	case c.current.ChecksLike(wanted.Listener):
		return unlessUnreachable(c, wanted)
	case c.current.NodePort != wanted.NodePort && (c.goal.HandedOver || c.current.Check.Port == c.current.NodePort):
		return onNewNodePort(c, wanted, old), false
	case c.current.ChecksFormerPort(c.goal.NodePorts) && c.current.Check.Port != wanted.Check.Port:
		return wanted.stopgap(), true
	case c.fails() && !switchesProxyLater(c, wanted):
		return insteadOfFailing(c, wanted, old), true
	case wanted.isChosen():
		return whileUntested(c, wanted, old)
	case old.ChecksLike(c.current):
		return old, false
	case wanted.Fixed.Has(balancer.PartCheckRequest):
		// The PROXY header would change what the old check sends, so it waits too.
		old.ProxyProtocol = c.current.ProxyProtocol
		return old, false
	}
	// PROXY protocol is switched together with the application, and cannot wait.
	return wanted.CheckingNodePort(), false
}

// switchesProxyLater reports whether a change of PROXY protocol waits for privacy. The balancer has other targets by
// then, so it is too early to say that the present check fails.
func switchesProxyLater(c checked, wanted Listener) bool {
	return c.current.ProxyProtocol != wanted.ProxyProtocol && listenersWait(c.draft)
}

// onNewNodePort is untested for a listener that moves, and leaves behind the port that it checks.
func onNewNodePort(c checked, wanted Listener, old balancer.Listener) balancer.Listener {
	// A hand-over tests other machines only, and the nodePort must not wait.
	if c.goal.HandedOver && !wanted.isChosen() && !old.ChecksLike(wanted.Listener) && len(c.witnesses(true)) > 0 && !wanted.Fixed.Has(balancer.PartCheckRequest) {
		return wanted.CheckingNodePort()
	}
	return wanted.safest()
}

// insteadOfFailing is untested for a check that passes nowhere. It may only lack Pods, so one that has failed a test does not take its place.
func insteadOfFailing(c checked, wanted Listener, old balancer.Listener) balancer.Listener {
	switch {
	case wanted.isChosen() || !hasEverFailed(c.draft, wanted.Listener):
		return wanted.safest()
	case c.current.ChecksNodePort():
		return old
	}
	// The application may have changed over to the new check meanwhile.
	retestNow(c.draft, wanted.Listener)
	return wanted.stopgap()
}

// unlessUnreachable is untested for a listener that has its wanted check. One that robotlb chose gives way to the fallback if it passes nowhere.
func unlessUnreachable(c checked, wanted Listener) (balancer.Listener, bool) {
	if !wanted.isChosen() || c.passesAnywhere() {
		return wanted.Listener, false
	}
	// Another port may have shown it already.
	if awaitsRetest(c.draft, wanted.Listener) || c.isUnreachable() {
		noteFailure(c.draft, wanted.Listener, c.failingNodes())
		return wanted.safest(), true
	}
	return wanted.Listener, false
}

// whileUntested is untested for a check that robotlb chose. The listener keeps the old one, unless it is better off with the fallback.
func whileUntested(c checked, wanted Listener, old balancer.Listener) (balancer.Listener, bool) {
	if misleads := c.misleads(); misleads || c.current.ProxyProtocol != wanted.ProxyProtocol {
		return wanted.safest(), misleads
	}
	// Where only the timing differs, leaving that to the end of a test saves a request.
	if c.current.ChecksLike(wanted.safest()) && (hasEverFailed(c.draft, wanted.Listener) || roomForTests(c.draft) <= 0 && !c.goal.AllowUntestedChecks) {
		return wanted.safest(), false
	}
	return old, false
}

// repairChecks replaces the checks that fail or are about to, which cannot wait until other targets have been added.
func repairChecks(d *draft) {
	for _, change := range d.checkChanges {
		interim, _ := d.goal.listener(change.wanted.Port)
		current, open := d.simulated.Listener(interim.Port)
		if !change.urgent || !open || current.NodePort != interim.NodePort {
			continue
		}
		if !movesInHandOver(d, current) || len(testListeners(d)) == 0 && !handOverTo(d).needsPreviousOwner(current) {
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
