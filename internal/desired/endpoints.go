package desired

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// IsLocal reports whether the Service's nodes forward only to their own endpoints. Only then do its EndpointSlices matter.
func IsLocal(service *corev1.Service) bool {
	return service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

// FollowsEndpoints reports whether the Service's endpoints choose its targets, whatever its annotations.
func (s Settings) FollowsEndpoints(service *corev1.Service, state State) bool {
	return !s.StaticNodes && !state.AsHCCM() && IsLocal(service)
}

// ServiceOf names the Service that a slice belongs to.
func ServiceOf(slice *discoveryv1.EndpointSlice) types.NamespacedName {
	return types.NamespacedName{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}
}

// ServingNodes returns the nodes with an endpoint that kube-proxy would send traffic to. The empty
// name stands for endpoints that name no node.
func ServingNodes(endpointSlices ...*discoveryv1.EndpointSlice) map[string]balancer.Endpoints {
	serving := map[string]balancer.Endpoints{}
	for _, slice := range endpointSlices {
		for _, endpoint := range slice.Endpoints {
			c, node := endpoint.Conditions, ptr.Deref(endpoint.NodeName, "")
			_, seen := serving[node]
			switch {
			case ptr.Deref(c.Ready, true):
				serving[node] = balancer.ReadyEndpoints
			case !seen && ptr.Deref(c.Serving, true) && ptr.Deref(c.Terminating, false):
				serving[node] = balancer.TerminatingEndpoints
			}
		}
	}
	return serving
}

// endpointsByFamily holds the ServingNodes of each IP family. kube-proxy forwards only within a family.
type endpointsByFamily struct{ ipv4, ipv6 map[string]balancer.Endpoints }

// localEndpoints is nil if every node can serve: under the Cluster policy, and
// with an endpoint that names no node, such as Cilium's placeholder.
func localEndpoints(service *corev1.Service, endpointSlices []*discoveryv1.EndpointSlice) *endpointsByFamily {
	if !IsLocal(service) {
		return nil
	}
	isIPv6 := func(slice *discoveryv1.EndpointSlice) bool { return slice.AddressType == discoveryv1.AddressTypeIPv6 }
	serving := endpointsByFamily{ipv4: ServingNodes(slicex.Without(endpointSlices, isIPv6)...), ipv6: ServingNodes(slicex.Filter(endpointSlices, isIPv6)...)}
	if stateOn(serving.ipv4, "") != balancer.NoEndpoints || stateOn(serving.ipv6, "") != balancer.NoEndpoints {
		return nil
	}
	return &serving
}

func stateOn(serving map[string]balancer.Endpoints, node string) balancer.Endpoints {
	if endpoints, serves := serving[node]; serves {
		return endpoints
	}
	return balancer.NoEndpoints
}

// endpointsOn counts the endpoints in the family of the node's target.
func (b *builder) endpointsOn(node *corev1.Node) balancer.Endpoints {
	if b.endpoints == nil {
		return balancer.ReadyEndpoints
	}
	// The families nearly always agree, and then the node's addresses need not be parsed.
	ipv4, ipv6 := stateOn(b.endpoints.ipv4, node.Name), stateOn(b.endpoints.ipv6, node.Name)
	if ipv4 != ipv6 && b.reachesOverIPv6(node) {
		return ipv6
	}
	return ipv4
}
