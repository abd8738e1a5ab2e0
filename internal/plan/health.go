package plan

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/slicex"
)

// replacement is a change of targets as the health checks see it. A target that is listed does not
// serve yet, so the old ones stay until a new one is healthy.
type replacement struct {
	*draft
	results balancer.HealthIndex
	// incoming are the chosen targets that are in place and whose nodes can serve.
	incoming []balancer.Target
	// onTrial says that the node of one of them is in full service, so that no further one needs to be tried.
	onTrial bool
	// withoutHealthyTarget are the listeners for which no target that stays is healthy.
	withoutHealthyTarget []balancer.Listener
}

func replacementOf(d *draft, choices []nodeTarget) replacement {
	var incoming []balancer.Target
	present := d.presentTargets()
	for _, c := range choices {
		if c.node.CanServe() && present[c.target] {
			incoming = append(incoming, c.target)
		}
	}
	return replacementBy(d, incoming)
}

func replacementBy(d *draft, incoming []balancer.Target) replacement {
	r := replacement{draft: d, incoming: incoming}
	if d.ignoresHealth {
		return r
	}
	r.results = d.simulated.IndexHealth()
	r.onTrial = slices.ContainsFunc(incoming, func(t balancer.Target) bool {
		return d.node(t) != nil && d.node(t).Availability == balancer.Availability{}
	})
	if len(incoming) > 0 && stopsWaitingForPrivateTargets(d) {
		return r
	}
	unmanaged := slicex.Without(d.simulated.Targets, d.manages)
	for _, wanted := range d.goal.Listeners {
		current, open := d.simulated.Listener(wanted.Port)
		healthy := func(t balancer.Target) bool { return r.results.Of(t, wanted.Port) == balancer.Healthy }
		// Until a listener has moved, a target that robotlb leaves alone is healthy for the previous owner's nodePort.
		if !open || r.passesOwn(current) || !movesInHandOver(d, current) && slices.ContainsFunc(unmanaged, healthy) {
			continue
		}
		// The listeners of a balancer that turns private move only after its public targets are gone.
		if !d.turnsPrivate() || !movesInHandOver(d, current) || !(handOver{r}).newPortsAnswer() {
			r.withoutHealthyTarget = append(r.withoutHealthyTarget, current)
		}
	}
	return r
}

// passes reports whether an incoming target is healthy for a listener.
func (r replacement) passes(port int) bool {
	return slices.ContainsFunc(r.incoming, func(target balancer.Target) bool { return r.isHealthy(target, port) })
}

func (r replacement) isHealthy(target balancer.Target, port int) bool {
	return r.attempt.takesForHealthy(r.results.Of(target, port))
}

// serves reports whether a target carries a listener's traffic and can go on doing so.
func (r replacement) serves(target balancer.Target, listener balancer.Listener) bool {
	node, health := r.node(target), r.results.Of(target, listener.Port)
	canServe := node == nil || node.CanServe()
	switch {
	case health == balancer.Healthy:
		// Until the listener has moved, it forwards to the previous owner, whose endpoints are unknown.
		return canServe || movesInHandOver(r.draft, listener)
	case health == balancer.Unhealthy || !canServe || !r.attempt.ChecksPending:
		return false
	default:
		// The result is outstanding. A label selector may have none for want of servers.
		return node != nil || health == "" && target.IsNode()
	}
}

// dependsOn reports whether a target serves a listener that no incoming target serves yet.
func (r replacement) dependsOn(target balancer.Target) bool {
	return slices.ContainsFunc(r.withoutHealthyTarget, func(listener balancer.Listener) bool { return r.serves(target, listener) })
}

// isLast reports whether some listener has no other target that serves it. One whose result is
// outstanding cannot stand in for one that is healthy.
func (r replacement) isLast(target balancer.Target) bool {
	return slices.ContainsFunc(r.withoutHealthyTarget, func(listener balancer.Listener) bool {
		standsIn := func(other balancer.Target) bool {
			return other != target && r.serves(other, listener) && r.isHealthy(other, listener.Port)
		}
		return r.serves(target, listener) && !slices.ContainsFunc(r.simulated.Targets, standsIn)
	})
}

// onlyDrainingBeside reports whether the target has ready Pods of some Service, and every other may stop serving
// that Service at any moment: it has none of its Pods, only terminating ones, or no node.
func (r replacement) onlyDrainingBeside(target balancer.Target) bool {
	isAloneIn := func(subset []balancer.Node) bool {
		return r.isOnlyReady(target, func(node *balancer.Node) bool {
			own := balancer.NodeNamed(subset, node.Name)
			return own != nil && own.ShouldPassChecks()
		})
	}
	return r.isOnlyReady(target, (*balancer.Node).ShouldPassChecks) || slices.ContainsFunc(r.goal.Targets.Subsets, isAloneIn)
}

// isOnlyReady reports whether the target's node is ready, and no other target can stand in for it.
func (r replacement) isOnlyReady(target balancer.Target, isReady func(*balancer.Node) bool) bool {
	standsIn := func(other balancer.Target) bool {
		if node := r.node(other); node != nil {
			return other != target && isReady(node)
		}
		// A deleted node is shown as healthy until its checks have failed. A previous owner's machines do serve.
		return !r.manages(other) || hasListenersToMove(r.draft)
	}
	return r.node(target) != nil && isReady(r.node(target)) && !slices.ContainsFunc(r.simulated.Targets, standsIn)
}

// removable returns those of the old targets that may go now. While any has to stay, so do all that
// serve, since one node may not carry the load, and all of the Service's nodes, in case the change is undone.
func (r replacement) removable(old []balancer.Target, private bool) []balancer.Target {
	last, keepsOne := r.lastOfOtherKind(old, private)
	// A server that waits to change its address is not among the old targets, but has deferred the change already.
	if !keepsOne && r.awaits() == NoWait && !slices.ContainsFunc(old, r.dependsOn) {
		return old
	}
	r.await()
	own := balancer.NodesByTarget(r.goal.Targets.Nodes)
	stays := func(target balancer.Target) bool { return own[target] != nil || r.dependsOn(target) }
	keepsOne = keepsOne && !slices.ContainsFunc(old, func(t balancer.Target) bool { return t.Private() != private && stays(t) })
	return slicex.Without(old, func(target balancer.Target) bool { return stays(target) || keepsOne && target == last })
}

// lastOfOtherKind returns an old target that has to stay, healthy or not, while a change is deferred
// because the new kind of target fails. A short outage of the Pods would otherwise end the wait, and become a lasting one.
func (r replacement) lastOfOtherKind(old []balancer.Target, private bool) (balancer.Target, bool) {
	last, found := slicex.Find(old, func(t balancer.Target) bool { return t.Private() != private })
	// A new target that has no result yet must not end the wait either.
	return last, found && len(r.withoutHealthyTarget) > 0 && r.staysHeld() && len(unproven(r.draft, r.results, private)) > 0
}

// await defers, once in a plan, the removal of the old targets.
func (r replacement) await() {
	if r.awaits() != NoWait || len(r.withoutHealthyTarget) == 0 {
		return
	}
	r.plan.FollowsAvailability = true
	deferral := balancer.Deferral{Part: balancer.PartTargets, Port: r.withoutHealthyTarget[0].Port, Until: balancer.ChecksPass}
	// Without a result on either side, it is too early to say that the checks fail.
	knownToServe := func(t balancer.Target) bool { return r.results.Of(t, deferral.Port) == balancer.Healthy }
	causes := slicex.Filter(r.withoutHealthyTarget, r.isServed)
	if len(causes) == 0 {
		causes = r.withoutHealthyTarget
	}
	mine := slicex.Filter(causes, func(l balancer.Listener) bool {
		wanted, _ := r.goal.listener(l.Port)
		return wanted.Mine
	})
	switch {
	case r.attempt.ChecksPending && (len(r.incoming) > 0 || !slices.ContainsFunc(r.simulated.Targets, knownToServe)):
		deferral.Until = balancer.ChecksHaveRun
	case len(mine) > 0:
		// The Service of any other listener hears of it from its own plan.
		deferral = r.explain(deferral, mine[0])
	}
	r.plan.Defer(deferral)
}

// isServed tells a listener that the old targets stay for from one that nothing serves, such as a new one.
func (r replacement) isServed(listener balancer.Listener) bool {
	return slices.ContainsFunc(r.simulated.Targets, func(t balancer.Target) bool { return r.serves(t, listener) })
}

func (r replacement) explain(deferral balancer.Deferral, listener balancer.Listener) balancer.Deferral {
	keeps := "The balancer keeps its previous targets"
	if r.turnsPrivate() {
		keeps = "The balancer is still public and keeps its previous targets"
	}
	if deferral.Port = listener.Port; len(r.incoming) == 0 {
		return deferral.Because("%s, because they serve port %d and none of the Service's nodes can take their place yet.", keeps, listener.Port)
	}
	if tested, fails := (handOver{r}).failingTest(); fails && movesInHandOver(r.draft, listener) {
		listener, deferral.Port = tested.Listener, tested.Port
	}
	return deferral.Because("%s, because none of the new ones (%s) is healthy for port %d. %s The change continues as soon as one is healthy.",
		keeps, notice.List(slices.Sorted(slices.Values(slicex.Map(r.incoming, balancer.Target.String)))), listener.Port,
		ExplainCheck(r.simulated, listener, r.incoming, r.goal.HealthCheckNodePort))
}
