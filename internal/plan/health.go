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
	nodes map[balancer.Target]*balancer.Node
	// incoming are the chosen targets that are in place and whose nodes can serve.
	incoming []balancer.Target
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
	if p.ignoresHealth || p.attempt.AssumeHealthy && slices.ContainsFunc(incoming, p.isNew) {
		return r
	}
	served := map[int]bool{}
	for _, h := range p.simulated.Health {
		if h.Health == balancer.Healthy && !served[h.Port] && (!p.manages(h.Target) || slices.Contains(incoming, h.Target)) {
			served[h.Port] = true
		}
	}
	for _, port := range p.spec.Ports {
		if current, open := p.simulated.Listener(port.Port); open && !served[port.Port] && !(p.movesInHandOver(current) && p.newPortsAnswer(served, incoming)) {
			r.exposed = append(r.exposed, current)
		}
	}
	if len(r.exposed) > 0 {
		r.nodes = balancer.NodesByTarget(p.spec.Nodes, p.plan.Matched, p.spec.UnusableNodes)
	}
	return r
}

// isNew reports whether this plan adds the target.
func (p *planner) isNew(target balancer.Target) bool {
	return p.plan.Balancer == nil || !p.plan.Balancer.HasTarget(target)
}

func (p *planner) failsCheck(target balancer.Target) bool {
	return slices.ContainsFunc(p.simulated.Health, func(h balancer.TargetHealth) bool { return h.Target == target && h.Health == balancer.Unhealthy })
}

// serves reports whether a target carries a listener's traffic and can go on doing so. Hetzner's
// word is enough for a target of no known node. One of the Service's own nodes also counts while
// its first result is outstanding.
func (r replacement) serves(target balancer.Target, listener balancer.Listener) bool {
	node := r.nodes[target]
	// Until the listener has moved, it forwards to the previous owner, whose endpoints are unknown.
	if node != nil && !node.CanServe() && !r.movesInHandOver(listener) {
		return false
	}
	health := r.simulated.HealthOf(target, listener.Port)
	return health == balancer.Healthy || health != balancer.Unhealthy && node != nil && node.CanServe() && r.attempt.ChecksPending
}

// dependsOn reports whether a target serves a listener that no incoming target serves yet.
func (r replacement) dependsOn(target balancer.Target) bool {
	return slices.ContainsFunc(r.exposed, func(listener balancer.Listener) bool { return r.serves(target, listener) })
}

// isLast reports whether some listener has no other target that serves it.
func (r replacement) isLast(target balancer.Target) bool {
	return slices.ContainsFunc(r.exposed, func(listener balancer.Listener) bool {
		return r.serves(target, listener) &&
			!slices.ContainsFunc(r.simulated.Targets, func(other balancer.Target) bool { return other != target && r.serves(other, listener) })
	})
}

// removable returns those of the old targets that may go now. While any has to stay, so do all that
// serve, since one node may not carry the load, and all of the Service's nodes, in case the change is undone.
func (p *planner) removable(old []balancer.Target, choices []nodeTarget, addedFallbacks bool) []balancer.Target {
	if len(old) == 0 {
		return nil
	}
	r := p.replacement(choices)
	if !addedFallbacks && !slices.ContainsFunc(old, r.dependsOn) {
		return old
	}
	r.await()
	own := balancer.NodesByTarget(p.spec.Nodes)
	return slices.DeleteFunc(old, func(target balancer.Target) bool { return own[target] != nil || r.dependsOn(target) })
}

// addFallbackTargets lets the targets follow the nodes while a change between private and public
// targets is held: a node gets the old kind of target too. It reports whether it added any.
func (p *planner) addFallbackTargets(choices []nodeTarget) (added bool) {
	private := choices[0].target.Private()
	if p.ignoresHealth || !p.onlyOtherKindWorks(private) {
		return false
	}
	usable := func(target balancer.Target) bool {
		_, refused := p.snapshot.Refusals[RouteTo(target, p.simulated.Network)]
		return target.IP.IsValid() && target.Private() != private && p.canReach(target) && !refused
	}
	for _, c := range choices {
		targets := c.node.Targets()
		i := slices.IndexFunc(targets, usable)
		if i >= 0 && c.target.Private() == private && c.node.Wanted() && c.node.CanServe() &&
			!p.simulated.HasTarget(targets[i]) && p.simulated.UsedSlots() < p.simulated.Type.MaxTargets {
			added = p.do(AddTarget{targets[i], c.node.Name}) || added
		}
	}
	return added
}

// onlyOtherKindWorks reports whether the checks fail for private targets and pass for public ones, or
// the other way round. A hand-over says nothing of that, since its old targets are other machines.
func (p *planner) onlyOtherKindWorks(private bool) bool {
	var fails, works bool
	present := p.presentTargets()
	for _, h := range p.simulated.Health {
		switch sameKind := h.Target.Private() == private; {
		case !present[h.Target]:
		case sameKind && h.Health == balancer.Healthy:
			return false
		case sameKind:
			fails = fails || h.Health == balancer.Unhealthy
		default:
			works = works || h.Health == balancer.Healthy && p.manages(h.Target)
		}
	}
	return fails && works && !slices.ContainsFunc(p.simulated.Listeners, p.movesInHandOver)
}

// await says, once in a plan, why the old targets stay.
func (r replacement) await() {
	if r.plan.Awaits != NoWait || len(r.exposed) == 0 {
		return
	}
	r.plan.FollowsAvailability = true
	if len(r.incoming) > 0 && (r.attempt.ChecksPending || slices.ContainsFunc(r.incoming, r.isNew)) {
		r.plan.Awaits = PendingChecks
		return
	}
	r.plan.Awaits = FailingChecks
	listener := r.exposed[0]
	if len(r.incoming) == 0 {
		r.warn(notice.ChangeHeldBack, "The balancer keeps its previous targets, because they serve port %d and none of the Service's nodes can take their place yet.", listener.Port)
		return
	}
	checked := listener
	if test, testing := r.testListener(); testing && r.movesInHandOver(listener) {
		checked = test
	}
	r.warn(notice.ChangeHeldBack, "The balancer keeps its previous targets, because none of the new ones (%s) is healthy for port %d. %s The change goes on as soon as one is healthy.",
		notice.List(slices.Sorted(slices.Values(names(r.incoming, balancer.Target.String)))), listener.Port, ExplainCheck(r.simulated, checked, r.incoming, r.spec.HealthCheckNodePort))
}
