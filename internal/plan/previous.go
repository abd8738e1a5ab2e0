package plan

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// prepareHandOver makes the listeners of a balancer that was handed over safe for the Service's nodes as targets.
// It reports false if they are not, and then the rest of the plan has to wait.
func prepareHandOver(d *draft) bool {
	if !d.goal.HandedOver {
		return true
	}
	safe := true
	for _, l := range slicex.Without(d.simulated.Listeners, balancer.Listener.IsTest) {
		switch other, misleads := d.goal.OtherServices[l.NodePort]; {
		case misleads:
			safe = closeOrHold(d, l, other) && safe
		case checksOnlyPreviousOwner(d, l):
			safe = checkNodePort(d, l) && safe
		}
	}
	return safe
}

// closeOrHold is for a listener that would lead to another Service through the Service's nodes. It reports whether it has closed.
func closeOrHold(d *draft, l balancer.Listener, other string) bool {
	_, wanted := d.goal.listener(l.Port)
	if !wanted || d.goal.AllowInterruption || !servedByOtherMachines(d, l) {
		return d.do(RemoveListener{l})
	}
	for _, target := range d.simulated.Targets {
		if d.node(target) != nil && d.manages(target) {
			d.do(RemoveTarget{target})
		}
	}
	d.plan.Defer(balancer.Deferral{Part: balancer.PartTargets, Port: l.Port, Until: balancer.InterruptionAllowed}.Because(
		"The balancer keeps its previous targets, because port %d forwards to nodePort %d, which is that of %s here. "+
			`Give that one another nodePort and change robotlb/reconcile-at, or close the port for a moment with robotlb/allow-interruption: "true".`, l.Port, l.NodePort, other))
	return false
}

// checksOnlyPreviousOwner reports whether a listener that serves checks a port which says nothing of its nodePort on the
// Service's nodes. Its nodePort passes on the previous owner's machines too, and on a node only where it can serve.
func checksOnlyPreviousOwner(d *draft, l balancer.Listener) bool {
	wanted, isWanted := d.goal.listener(l.Port)
	isOwn := wanted.NodePort == l.NodePort && (wanted.Mine && wanted.Check.Port == l.Check.Port || slices.Contains(d.goal.MembersNodePorts, l.Check.Port))
	return isWanted && l.Check.Port != l.NodePort && !isOwn && servedByOtherMachines(d, l) && !slices.ContainsFunc(d.simulated.Targets, func(t balancer.Target) bool { return d.node(t) != nil })
}

// checkNodePort also changes the goal of another member's listener, which is to stay as it is.
func checkNodePort(d *draft, l balancer.Listener) bool {
	d.goal.Listeners = slicex.Map(d.goal.Listeners, func(wanted Listener) Listener {
		if wanted.Port == l.Port && !wanted.Mine && wanted.NodePort == l.NodePort {
			wanted.Listener = wanted.CheckingNodePort()
		}
		return wanted
	})
	return d.do(UpdateListener{l, l.CheckingNodePort()})
}

// keepsPreviousMachines reports whether a hand-over still waits to remove targets that are no nodes.
func keepsPreviousMachines(d *draft) bool {
	return d.goal.HandedOver && d.awaits() != NoWait && slices.ContainsFunc(d.simulated.Targets, func(t balancer.Target) bool { return d.node(t) == nil && d.manages(t) })
}

func servedByOtherMachines(d *draft, l balancer.Listener) bool {
	results := d.simulated.IndexHealth()
	return slices.ContainsFunc(d.simulated.Reached(), func(t balancer.Target) bool { return d.node(t) == nil && results.Of(t, l.Port) == balancer.Healthy })
}

// passesOwn reports whether an incoming target is known to serve the Service on a listener. One that still has the previous
// owner's nodePort is not assumed to. If that owner is on the same nodes, it answers the check, and only a test can tell.
func (r replacement) passesOwn(current balancer.Listener) bool {
	if wanted, _ := r.goal.listener(current.Port); !r.goal.HandedOver || wanted.NodePort == current.NodePort {
		return r.passes(current.Port)
	}
	return !r.answeredByPreviousOwner(current) &&
		slices.ContainsFunc(r.incoming, func(t balancer.Target) bool { return r.results.Of(t, current.Port) == balancer.Healthy })
}

// answeredByPreviousOwner is false without room for a test. The nodes are reachable at least, and stay targets.
func (d *draft) answeredByPreviousOwner(current balancer.Listener) bool {
	return slices.Contains(d.goal.PreviousNodePorts, current.NodePort) && roomForTests(d) > 0
}
