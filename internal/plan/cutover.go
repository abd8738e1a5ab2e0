package plan

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// cutOver moves the listeners to their new nodePorts, and returns those of the old targets that may
// go after that. It is called once the new targets are in. Until a listener has moved, the old
// targets may be the only ones that answer on its nodePort, as after a hand-over from another cluster.
func (p *planner) cutOver(old []balancer.Target) []balancer.Target {
	// The listeners of a balancer that turns private wait for that, which takes the public targets out first.
	if len(old) == 0 || p.simulated.Public && !p.public {
		return old
	}
	for _, wanted := range p.wantedListeners() {
		current, exists := p.simulated.Listener(wanted.Port)
		step := UpdateListener{current, wanted}
		if !exists || current.NodePort == wanted.NodePort && !p.movesInHandOver(current) || !p.fits(step) || p.awaitsNewTargets(current) {
			continue
		}
		if p.doListenerChange(step); p.avoids(step) {
			old = nil
		}
	}
	return old
}

// movesInHandOver reports whether a listener of a balancer that was handed over has yet to get the
// Service's nodePort, or the port of its health check.
func (p *planner) movesInHandOver(current balancer.Listener) bool {
	return p.simulated.EverHandedOver() && slices.ContainsFunc(p.spec.Ports, func(port balancer.Port) bool {
		return port.Port == current.Port && (port.NodePort != current.NodePort || port.Check.Port != current.Check.Port)
	})
}

// awaitsNewTargets reports whether a listener of a balancer that was handed over must stay as it
// is, and says why: none of the Service's nodes is a target yet, or none is known to answer.
func (p *planner) awaitsNewTargets(current balancer.Listener) bool {
	if !p.movesInHandOver(current) || len(p.simulated.Targets) == 0 {
		return false
	}
	if nodes := required(p.spec.Nodes); len(nodes) > 0 && !slices.ContainsFunc(nodes, p.isTarget) {
		p.warn(notice.ChangeHeldBack, "Port %d goes on forwarding to its previous nodePort %d until one of the Service's nodes is a target.", current.Port, current.NodePort)
		return true
	}
	r, needed := p.needsPreviousOwner(current)
	switch {
	case !needed:
	case len(r.incoming) > 0 && !p.hasRoomForTest():
		p.plan.Awaits = FailingChecks
		p.warn(notice.ChangeHeldBack,
			"Port %d goes on forwarding to its previous targets, because the balancer has no free listener with which to test the Service's nodes. "+
				"Set robotlb/balancer-type to a larger type, give the Service the previous nodePorts, or switch untested with robotlb/allow-interruption: \"true\".", current.Port)
	default:
		r.await()
	}
	return needed
}

// needsPreviousOwner reports whether only targets of a previous owner are known to serve a listener.
func (p *planner) needsPreviousOwner(current balancer.Listener) (replacement, bool) {
	if !p.movesInHandOver(current) || p.spec.Held.Has(balancer.PartTargets) {
		return replacement{}, false
	}
	r := p.replacementBy(p.servingTargets())
	return r, slices.ContainsFunc(r.exposed, func(l balancer.Listener) bool { return l.Port == current.Port }) &&
		slices.ContainsFunc(p.simulated.Targets, func(t balancer.Target) bool { return !slices.Contains(r.incoming, t) && r.serves(t, current) })
}

// servingTargets lists the present targets of the Service's nodes that can serve.
func (p *planner) servingTargets() []balancer.Target {
	own := balancer.NodesByTarget(p.spec.Nodes)
	return slices.DeleteFunc(slices.Clone(p.simulated.Targets), func(t balancer.Target) bool { return own[t] == nil || !own[t].CanServe() })
}

// newPortsAnswer reports whether a listener may move to the Service's nodePort although no incoming
// target is healthy for it. served holds the ports for which one is.
func (p *planner) newPortsAnswer(served map[int]bool, incoming []balancer.Target) bool {
	_, testing := p.testListener()
	return testing && served[balancer.TestPort] || len(incoming) > 0 && !p.hasRoomForTest() && p.spec.AllowInterruption
}

func (p *planner) testListener() (balancer.Listener, bool) {
	listener, exists := p.simulated.Listener(balancer.TestPort)
	return listener, exists && listener.IsTest()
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
	test, testing := p.testListener()
	if testing && slices.ContainsFunc(wanted, func(l balancer.Listener) bool { return l.NodePort == test.Check.Port }) {
		return p.duringTest(wanted, test)
	}
	for _, listener := range wanted {
		current, _ := p.simulated.Listener(listener.Port)
		wasChecked := func(target balancer.Target) bool { return p.simulated.HealthOf(target, current.Port) != "" }
		if r, needed := p.needsPreviousOwner(current); needed && slices.ContainsFunc(r.incoming, wasChecked) {
			return append(wanted, balancer.TestListener(listener.NodePort))
		}
	}
	return wanted
}

// duringTest keeps the test listener until all listeners have moved and have a healthy target. The
// new targets have failed their checks so far, so meanwhile one passed check is enough to put them in service.
func (p *planner) duringTest(wanted []balancer.Listener, test balancer.Listener) []balancer.Listener {
	moving := slices.ContainsFunc(p.simulated.Listeners, p.movesInHandOver)
	moved := slices.ContainsFunc(p.plan.Balancer.Listeners, p.movesInHandOver)
	if !moving {
		if p.attempt.AssumeHealthy || !moved && !p.attempt.ChecksPending || len(p.replacementBy(p.servingTargets()).exposed) == 0 {
			return wanted
		}
		p.plan.Awaits = max(p.plan.Awaits, PendingChecks)
	}
	for i := range wanted {
		check := &wanted[i].Check
		check.Interval, check.Timeout, check.Retries = test.Check.Interval, min(check.Timeout, test.Check.Interval), test.Check.Retries
	}
	return append(wanted, test)
}
