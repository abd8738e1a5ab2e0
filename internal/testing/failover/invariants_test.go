package failover

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"robotlb/internal/testing/hetznersim"
)

func serviceOf(b *hetznersim.Balancer) string { return strings.TrimSuffix(b.Name, "."+namespace) }

// watchInvariants fails the test when a Service gets a second balancer, or when a balancer is emptied or deleted
// although its Service is not one of those that the test deletes.
func (w *world) watchInvariants(deleted ...string) {
	var created sync.Map
	w.sim.Observe(func(change hetznersim.Change) {
		switch {
		case change.Before == nil:
			if _, twice := created.LoadOrStore(change.After.Labels["robotlb/service-uid"], true); twice {
				w.Errorf("%s got a second balancer", serviceOf(change.After))
			}
		case slices.Contains(deleted, serviceOf(change.Before)):
		case change.After == nil:
			w.Errorf("the balancer of %s was deleted", serviceOf(change.Before))
		case len(change.Before.Targets) > 0 && len(change.After.Targets) == 0:
			w.Errorf("the balancer of %s was emptied by %v", serviceOf(change.Before), change.Cause)
		}
	})
}

// unserved names a Service that lacks its address or a wanted target. Stale targets may remain: a new leader is in no
// hurry to remove them.
func (w *world) unserved() error {
	services := w.services()
	for name, node := range w.pods {
		b, _ := w.sim.BalancerNamed(name + "." + namespace)
		wanted := []int{node}
		if node == anyNode {
			wanted = w.nodes
		}
		for _, node := range wanted {
			if !slices.Contains(b.TargetIPs(), nodeAddress(node)) {
				return fmt.Errorf("%s lacks the target %s, and has %v", name, nodeAddress(node), b.TargetIPs())
			}
		}
		if ingress := services[name].Status.LoadBalancer.Ingress; len(ingress) == 0 || ingress[0].IP != b.IPv4.Addr.String() {
			return fmt.Errorf("%s publishes %v, not %s", name, ingress, b.IPv4.Addr)
		}
	}
	return nil
}

// leaked names a balancer whose Service the test has deleted.
func (w *world) leaked() error {
	for _, b := range w.sim.Balancers() {
		if _, wanted := w.pods[serviceOf(&b)]; !wanted {
			return fmt.Errorf("the balancer %s has outlived its Service", b.Name)
		}
	}
	return nil
}
