package desired

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"robotlb/internal/balancer"
)

// Exclusion is the rule that keeps a node from being chosen as a target.
type Exclusion int

// The exclusions.
const (
	NotExcluded Exclusion = iota
	ExcludedBySelector
	ExcludedByLabel
	ExcludedOutOfService
	ExcludedLeaving
	ExcludedWithoutEndpoint
)

// InspectedNode is any node of the cluster, as one Service sees it.
type InspectedNode struct {
	balancer.Node
	Exclusion Exclusion
}

// Inspection keeps what a State leaves out, for explaining a Service to a user.
type Inspection struct {
	// Nodes are sorted by name.
	Nodes []InspectedNode
	// Ports are those that should have a listener, and UnwantedPorts those that ask for none.
	Ports, UnwantedPorts []int
	// PrivateTargets says that the balancer is to reach the nodes through a network.
	PrivateTargets bool
}

// Inspect applies the rules of For to each node by itself.
func (s Settings) Inspect(service *corev1.Service, topology Topology) Inspection {
	b := s.newBuilder(service, topology, s.modeInput(service).decide(topology.Balancers))
	spec := b.spec()
	inspection, filters := Inspection{PrivateTargets: b.privateTargets()}, b.filters()
	for _, port := range spec.Ports {
		inspection.Ports = append(inspection.Ports, port.Port)
	}
	for _, port := range servicePorts(service) {
		if !port.NotTCP && b.wantsNoListener(port.Number) {
			inspection.UnwantedPorts = append(inspection.UnwantedPorts, port.Number)
		}
	}
	for _, node := range topology.Nodes {
		rejections := slices.DeleteFunc(slices.Clone(filters), func(f filter) bool { return f.keeps(node) })
		inspected := InspectedNode{Node: b.node(node, slices.ContainsFunc(rejections, func(f filter) bool { return f.standby }))}
		if len(rejections) > 0 {
			inspected.Exclusion = b.exclusion(node)
		}
		inspection.Nodes = append(inspection.Nodes, inspected)
	}
	slices.SortFunc(inspection.Nodes, func(a, b InspectedNode) int { return cmp.Compare(a.Name, b.Name) })
	return inspection
}

// exclusion names the most lasting cause for a node that some filter rejects.
func (b *builder) exclusion(node *corev1.Node) Exclusion {
	switch selector := b.values.NodeSelector; {
	case selector != nil && !selector.Matches(labels.Set(node.Labels)):
		return ExcludedBySelector
	case excluded(node) && !b.settings.IgnoreExclusionLabel:
		return ExcludedByLabel
	case outOfService(node):
		return ExcludedOutOfService
	case beingDeleted(node):
		return ExcludedLeaving
	}
	return ExcludedWithoutEndpoint
}
