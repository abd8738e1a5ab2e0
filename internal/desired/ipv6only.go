package desired

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

const addIPv4 = "the Service has only IPv6 nodePorts, and the balancer reaches cloud servers and private networks over IPv4. " +
	"Add IPv4 to ipFamilies, with ipFamilyPolicy: PreferDualStack"

// needsIPv4 reports whether only the Service's family keeps a node from being a target, so that no address on the node would help.
func (b *builder) needsIPv4(source *corev1.Node) bool {
	if !b.onlyIPv6() {
		return false
	}
	_, isCloud := serverID(source)
	return isCloud || b.privateTargets() && !b.node(source, false).MayHaveTarget(true)
}

// checkFamily refuses a Service that no node can serve wherever its Pods run, since its balancer would be billed for nothing.
func (b *builder) checkFamily(nodes []*corev1.Node) error {
	// A broken setting may be the one that chooses the nodes or their addresses.
	if b.invalid.Has(balancer.PartTargets|balancer.PartNetwork|balancer.PartTargetAddresses) || !b.onlyIPv6() {
		return nil
	}
	candidates := slices.Clone(nodes)
	for _, f := range b.filtersByNode() {
		if f.exclusion <= ExcludedByLabel {
			candidates = slices.DeleteFunc(candidates, func(node *corev1.Node) bool { return !f.keeps(node) })
		}
	}
	if len(candidates) == 0 || slices.ContainsFunc(candidates, func(node *corev1.Node) bool { return !b.needsIPv4(node) }) {
		return nil
	}
	return notice.Stop(notice.NoTargets, "No node can be a target, so no balancer is created and an existing one keeps its targets: %s.", addIPv4)
}
