package soak

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// vouchForLostBalancers does what a user must when Services show an address without a balancer, and the operator
// cannot tell that from another controller's address or another project's token. It reports whether it did.
func (w *world) vouchForLostBalancers() bool {
	for _, k := range w.keys {
		switch s := w.services[k]; {
		case s == nil:
		case conditionOf(s) != nil && conditionOf(s).Reason == "BalancersMissing":
			if !w.lostSeveralAndHasNone() {
				w.failf("%s has no cause to say BalancersMissing", k)
			}
			w.editService(k, "confirms that the balancers are gone", fixtures.Annotations("allow-address-change", "true"))
			return true
		case wantsBalancer(s) && s.Spec.LoadBalancerClass == nil && !slices.Contains(s.Finalizers, finalizer) && w.showsAddressWithoutBalancer(s) &&
			conditionOf(s) == nil && !slices.ContainsFunc(slices.Collect(maps.Keys(s.Annotations)), func(key string) bool { return strings.HasPrefix(key, "robotlb/") }):
			w.editService(k, "is given to robotlb", fixtures.Annotations("ignore", "false"))
			return true
		}
	}
	return false
}

// showsAddressWithoutBalancer does not count a predecessor's balancer, which has only the Service's name, beside another controller's address.
func (w *world) showsAddressWithoutBalancer(s *corev1.Service) bool {
	ingress := s.Status.LoadBalancer.Ingress
	return len(ingress) > 0 && !slices.ContainsFunc(w.balancersOf(keyOf(s)), func(b hetznersim.Balancer) bool {
		return b.Labels[labelUID] == string(s.UID) || ingress[0].IP != foreignAddress
	})
}

// lostBalancer also holds if the operator's own delete took effect after the Service wanted the balancer again.
func (w *world) lostBalancer(k key) bool {
	return len(w.balancersOf(k)) == 0 && slices.ContainsFunc(slices.Collect(maps.Values(w.own)), func(h *ownedBalancer) bool { return h.owner == k && (h.lost || h.deleteRequested) })
}

func (w *world) lostSeveralAndHasNone() bool {
	lost := slices.DeleteFunc(slices.Collect(maps.Keys(w.services)), func(k key) bool { return ignored(w.services[k]) || !w.lostBalancer(k) })
	return len(lost) > 1 && !slices.ContainsFunc(w.sim.Balancers(), func(b hetznersim.Balancer) bool { return b.Labels[labelCluster] == clusterID })
}
