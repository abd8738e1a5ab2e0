package desired

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// Exclusion is the rule that keeps a node from being chosen as a target.
type Exclusion int

// The exclusions, the most lasting first.
const (
	NotExcluded Exclusion = iota
	ExcludedBySelector
	ExcludedByLabel
	ExcludedOutOfService
	ExcludedLeaving
	ExcludedCordoned
	ExcludedWithoutEndpoint
)

// InspectedNode is any node of the cluster, as one Service sees it.
type InspectedNode struct {
	balancer.Node
	Exclusion Exclusion
	// NeedsIPv4 says that only the Service's family keeps it from having a target.
	NeedsIPv4 bool
}

// Inspection keeps what a State leaves out, for explaining a Service to a user.
type Inspection struct {
	// Nodes are sorted by name.
	Nodes []InspectedNode
	// Ports are those that should have a listener, and UnwantedPorts those that ask for none.
	Ports, UnwantedPorts []int
	// PrivateTargets says that the balancer is to reach the nodes through a network.
	PrivateTargets bool
	// OwnersTargets says that the Service is a guest, and that robotlb may add no target for it.
	OwnersTargets bool
}

// Inspect applies the rules of For to each node by itself.
func (s Settings) Inspect(service *corev1.Service, topology Topology) Inspection {
	input := s.modeInput(service)
	m := input.decide(topology.Balancers)
	b := s.builderFor(&State{Group: m.Placement.On, mode: m, modeInput: input}, service, topology)
	spec := b.spec()
	inspection, filters := Inspection{PrivateTargets: b.privateTargets(), OwnersTargets: m.OwnersTargets}, b.filters(topology.Nodes)
	for _, port := range spec.Ports {
		inspection.Ports = append(inspection.Ports, port.Port)
	}
	for _, port := range servicePorts(service) {
		if !port.NotTCP && b.wantsNoListener(port.Number) {
			inspection.UnwantedPorts = append(inspection.UnwantedPorts, port.Number)
		}
	}
	for _, node := range topology.Nodes {
		rejections := slicex.Without(filters, func(f filter) bool { return f.keeps(node) })
		inspected := InspectedNode{Node: b.node(node, slices.ContainsFunc(rejections, func(f filter) bool { return f.standby })), NeedsIPv4: b.needsIPv4(node)}
		if len(rejections) > 0 {
			inspected.Exclusion = slices.MinFunc(rejections, func(a, b filter) int { return cmp.Compare(a.exclusion, b.exclusion) }).exclusion
			if inspected.Leaving {
				// It lacks an endpoint because it is being drained.
				inspected.Exclusion = min(inspected.Exclusion, ExcludedLeaving)
			}
		}
		inspection.Nodes = append(inspection.Nodes, inspected)
	}
	slices.SortFunc(inspection.Nodes, func(a, b InspectedNode) int { return cmp.Compare(a.Name, b.Name) })
	return inspection
}
