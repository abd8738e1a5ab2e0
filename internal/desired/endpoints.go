package desired

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"robotlb/internal/balancer"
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

// localEndpoints is ServingNodes, or nil if every node can serve: under the Cluster policy, and
// with an endpoint that names no node, such as Cilium's placeholder.
func localEndpoints(service *corev1.Service, endpointSlices []*discoveryv1.EndpointSlice) map[string]balancer.Endpoints {
	if !IsLocal(service) {
		return nil
	}
	serving := ServingNodes(endpointSlices...)
	if _, anywhere := serving[""]; anywhere {
		return nil
	}
	return serving
}

func (b *builder) endpointsOn(node *corev1.Node) balancer.Endpoints {
	if endpoints, serves := b.endpoints[node.Name]; serves || b.endpoints == nil {
		return endpoints
	}
	return balancer.NoEndpoints
}
