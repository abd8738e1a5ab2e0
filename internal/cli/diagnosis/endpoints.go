package diagnosis

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"robotlb/internal/slicex"
)

// Endpoints counts endpoints by their state.
type Endpoints struct {
	Ready int `json:"ready"`
	// Terminating ones still serve, and get traffic where no ready one is left.
	Terminating int `json:"terminating"`
	NotReady    int `json:"notReady"`
}

func (e Endpoints) serving() int { return e.Ready + e.Terminating }

func (e Endpoints) with(c discoveryv1.EndpointConditions) Endpoints {
	switch {
	case ptr.Deref(c.Ready, true):
		e.Ready++
	case ptr.Deref(c.Serving, true) && ptr.Deref(c.Terminating, false):
		e.Terminating++
	default:
		e.NotReady++
	}
	return e
}

// oneFamily returns the slices of the Service's primary IP family or, if it has no such slice, all.
func oneFamily(service *corev1.Service, all []*discoveryv1.EndpointSlice) []*discoveryv1.EndpointSlice {
	primary := slicex.Without(all, func(slice *discoveryv1.EndpointSlice) bool {
		return len(service.Spec.IPFamilies) > 0 && string(slice.AddressType) != string(service.Spec.IPFamilies[0])
	})
	if len(primary) == 0 {
		return all
	}
	return primary
}

// countEndpoints puts endpoints that name no node under the empty name.
func countEndpoints(all []*discoveryv1.EndpointSlice) (total Endpoints, byNode map[string]Endpoints) {
	byNode = map[string]Endpoints{}
	for _, slice := range all {
		for _, endpoint := range slice.Endpoints {
			node := ptr.Deref(endpoint.NodeName, "")
			total, byNode[node] = total.with(endpoint.Conditions), byNode[node].with(endpoint.Conditions)
		}
	}
	return total, byNode
}

// lacksNamedPort reports whether the targetPort is a name that no endpoint's Pod has. Kubernetes then
// lists the Pods as ready, but leaves the port out of their EndpointSlices.
func lacksNamedPort(port corev1.ServicePort, all []*discoveryv1.EndpointSlice) bool {
	return port.TargetPort.Type == intstr.String && !slices.ContainsFunc(all, func(slice *discoveryv1.EndpointSlice) bool {
		return slices.ContainsFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool { return ptr.Deref(p.Name, "") == port.Name })
	})
}
