package plan

import "robotlb/internal/balancer"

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
