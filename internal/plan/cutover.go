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
		if !exists || current.NodePort == wanted.NodePort || !p.fits(step) {
			continue
		}
		if p.doListenerChange(step); p.avoids(step) {
			old = nil
		}
	}
	return old
}

// awaitsNewTargets reports whether a listener of a balancer that was handed over must keep its
// nodePort, because none of the Service's nodes could be made a target yet.
func (p *planner) awaitsNewTargets(current, wanted balancer.Listener) bool {
	b := p.simulated
	isTarget := func(node balancer.Node) bool {
		return slices.ContainsFunc(node.Internal, b.HasTarget) || slices.ContainsFunc(node.External, b.HasTarget)
	}
	if current.NodePort == wanted.NodePort || !b.EverHandedOver() || len(b.Targets) == 0 || len(p.spec.Nodes) == 0 || slices.ContainsFunc(p.spec.Nodes, isTarget) {
		return false
	}
	p.warn(notice.ChangeHeldBack, "Port %d goes on forwarding to its previous nodePort %d until one of the Service's nodes is a target.", current.Port, current.NodePort)
	return true
}
