package plan

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// replacement is a change of targets as the health checks see it. A target that is listed does not
// serve yet, so the old ones stay until a new one is healthy.
type replacement struct {
	*planner
	results balancer.HealthIndex
	// incoming are the chosen targets that are in place and whose nodes can serve.
	incoming []balancer.Target
	// onTrial says that the node of one of them is in full service, so that no further one needs to be tried.
	onTrial bool
	// exposed are the listeners for which no target that stays is healthy.
	exposed []balancer.Listener
}

func (p *planner) replacement(choices []nodeTarget) replacement {
	var incoming []balancer.Target
	present := p.presentTargets()
	for _, c := range choices {
		if c.node.CanServe() && present[c.target] {
			incoming = append(incoming, c.target)
		}
	}
	return p.replacementBy(incoming)
}

func (p *planner) replacementBy(incoming []balancer.Target) replacement {
	r := replacement{planner: p, incoming: incoming}
	if p.ignoresHealth {
		return r
	}
	r.results = p.simulated.IndexHealth()
	r.onTrial = slices.ContainsFunc(incoming, func(t balancer.Target) bool {
		return p.nodes[t] != nil && p.nodes[t].Availability == balancer.Availability{}
	})
	if len(incoming) > 0 && p.stopsWaitingForPrivateTargets() {
		return r
	}
	unmanaged := slices.DeleteFunc(slices.Clone(p.simulated.Targets), p.manages)
	for _, port := range p.spec.Ports {
		current, open := p.simulated.Listener(port.Port)
		healthy := func(t balancer.Target) bool { return r.results.Of(t, port.Port) == balancer.Healthy }
		// Until a listener has moved, a target that robotlb leaves alone is healthy for the previous owner's nodePort.
		if !open || r.passes(port.Port) || !p.movesInHandOver(current) && slices.ContainsFunc(unmanaged, healthy) {
			continue
		}
		// The listeners of a balancer that turns private move only after its public targets are gone.
		if !p.turnsPrivate() || !p.movesInHandOver(current) || !r.newPortsAnswer() {
			r.exposed = append(r.exposed, current)
		}
	}
	return r
}

// passes reports whether an incoming target is healthy for a listener.
func (r replacement) passes(port int) bool {
	return slices.ContainsFunc(r.incoming, func(target balancer.Target) bool { return r.isHealthy(target, port) })
}

func (r replacement) isHealthy(target balancer.Target, port int) bool {
	health := r.results.Of(target, port)
	return health == balancer.Healthy || r.attempt.AssumeHealthy && health != balancer.Unhealthy
}

// serves reports whether a target carries a listener's traffic and can go on doing so.
func (r replacement) serves(target balancer.Target, listener balancer.Listener) bool {
	node, health := r.nodes[target], r.results.Of(target, listener.Port)
	canServe := node == nil || node.CanServe()
	switch {
	case health == balancer.Healthy:
		// Until the listener has moved, it forwards to the previous owner, whose endpoints are unknown.
		return canServe || r.movesInHandOver(listener)
	case health == balancer.Unhealthy || !canServe || !r.attempt.ChecksPending:
		return false
	default:
		// The result is outstanding. A label selector may have none for want of servers.
		return node != nil || health == "" && target.Selector == ""
	}
}

// dependsOn reports whether a target serves a listener that no incoming target serves yet.
func (r replacement) dependsOn(target balancer.Target) bool {
	return slices.ContainsFunc(r.exposed, func(listener balancer.Listener) bool { return r.serves(target, listener) })
}

// isLast reports whether some listener has no other target that serves it. One whose result is
// outstanding cannot stand in for one that is healthy.
func (r replacement) isLast(target balancer.Target) bool {
	return slices.ContainsFunc(r.exposed, func(listener balancer.Listener) bool {
		standsIn := func(other balancer.Target) bool {
			return other != target && r.serves(other, listener) && r.isHealthy(other, listener.Port)
		}
		return r.serves(target, listener) && !slices.ContainsFunc(r.simulated.Targets, standsIn)
	})
}

// removable returns those of the old targets that may go now. While any has to stay, so do all that
// serve, since one node may not carry the load, and all of the Service's nodes, in case the change is undone.
func (r replacement) removable(old []balancer.Target, private bool) []balancer.Target {
	last, keepsOne := r.lastOfOtherKind(old, private)
	if !keepsOne && !slices.ContainsFunc(old, r.dependsOn) {
		return old
	}
	r.await()
	own := balancer.NodesByTarget(r.spec.Nodes)
	stays := func(target balancer.Target) bool { return own[target] != nil || r.dependsOn(target) }
	keepsOne = keepsOne && !slices.ContainsFunc(old, func(t balancer.Target) bool { return t.Private() != private && stays(t) })
	return slices.DeleteFunc(old, func(target balancer.Target) bool { return stays(target) || keepsOne && target == last })
}

// lastOfOtherKind returns an old target that has to stay, healthy or not, while a change is held
// because the new kind of target fails. A short outage of the Pods would otherwise end the hold, and become a lasting one.
func (r replacement) lastOfOtherKind(old []balancer.Target, private bool) (balancer.Target, bool) {
	i := slices.IndexFunc(old, func(t balancer.Target) bool { return t.Private() != private })
	if i < 0 || len(r.exposed) == 0 || !r.attempt.WasHeld || r.turnsPrivate() || !r.heldOnOtherKind(private, old) {
		return balancer.Target{}, false
	}
	return old[i], true
}

// await says, once in a plan, why the old targets stay.
func (r replacement) await() {
	if r.plan.Awaits != NoWait || len(r.exposed) == 0 {
		return
	}
	r.plan.FollowsAvailability = true
	// Without a result on either side, it is too early to say that the change is held.
	knownToServe := func(t balancer.Target) bool { return r.results.Of(t, r.exposed[0].Port) == balancer.Healthy }
	if r.attempt.ChecksPending && (len(r.incoming) > 0 || !slices.ContainsFunc(r.simulated.Targets, knownToServe)) {
		r.plan.Awaits = PendingChecks
		return
	}
	r.plan.Awaits = FailingChecks
	own := slices.IndexFunc(r.exposed, func(l balancer.Listener) bool { return r.isOwn(l.Port) })
	if own < 0 {
		// The member whose port it is hears of it from its own plan.
		return
	}
	listener, keeps := r.exposed[own], "The balancer keeps its previous targets"
	if r.turnsPrivate() {
		keeps = "The balancer is still public and keeps its previous targets"
	}
	if len(r.incoming) == 0 {
		r.warn(notice.ChangeHeldBack, "%s, because they serve port %d and none of the Service's nodes can take their place yet.", keeps, listener.Port)
		return
	}
	if test, fails := r.failingTest(); fails && r.movesInHandOver(listener) {
		i := slices.IndexFunc(r.spec.Ports, func(port balancer.Port) bool { return test.Tests(port.Listener) })
		listener = r.spec.Ports[i].Listener
	}
	r.warn(notice.ChangeHeldBack, "%s, because none of the new ones (%s) is healthy for port %d. %s The change continues as soon as one is healthy.",
		keeps, notice.List(slices.Sorted(slices.Values(names(r.incoming, balancer.Target.String)))), listener.Port, ExplainCheck(r.simulated, listener, r.incoming, r.spec.HealthCheckNodePort))
}
