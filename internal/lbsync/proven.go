package lbsync

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
)

// provenNodes says of each target's node whether it has been seen to pass the check of the healthCheckNodePort. It is nil
// unless robotlb chose that check. A firewall may block the port on some nodes only, and a node without a Pod fails it either way.
// So health is read when the Pods come to be on other nodes alone, which the plan needs in order to fall back.
type provenNodes map[string]bool

func (p *provenNodes) note(b *balancer.Balancer, spec desired.Spec, nodes map[balancer.Target]*balancer.Node) {
	i := slices.IndexFunc(spec.Ports, func(port desired.Port) bool {
		listener, _ := b.Listener(port.Port)
		return port.FallbackRetries != 0 && listener.Check.Port == spec.HealthCheckNodePort && port.Check.Port == spec.HealthCheckNodePort
	})
	if i < 0 {
		*p = nil
		return
	}
	results, proven := b.IndexHealth(), provenNodes{}
	for _, target := range b.Reached() {
		if node := nodes[target]; node != nil {
			proven[node.Name] = (*p)[node.Name] || results.Of(target, spec.Ports[i].Port) == balancer.Healthy
		}
	}
	*p = proven
}

// lacksAll reports whether some targets have a ready Pod, and none of those is proven.
func (p provenNodes) lacksAll(nodes []balancer.Node) (lacks bool) {
	for _, node := range nodes {
		if proven, isTarget := p[node.Name]; isTarget && node.ShouldPassChecks() && !node.NotReady {
			if lacks = !proven; proven {
				break
			}
		}
	}
	return lacks
}
