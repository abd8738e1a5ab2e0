package desired

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/balancer"
)

// The Trim functions keep only what this package reads, which is a small part
// of a large cluster's objects. They live here so that reading a new field and
// keeping it are one change. A trimmed object must never be written back.

// TrimNode drops all of a Node that cannot affect a target, heartbeats included.
func TrimNode(node *corev1.Node) *corev1.Node {
	trimmed := &corev1.Node{ObjectMeta: identity(node.ObjectMeta)}
	trimmed.Labels = node.Labels
	trimmed.Spec.ProviderID, trimmed.Spec.Unschedulable = node.Spec.ProviderID, node.Spec.Unschedulable
	for _, key := range []string{AutoscalerTaint, corev1.TaintNodeOutOfService} {
		if hasTaint(node, key) {
			trimmed.Spec.Taints = append(trimmed.Spec.Taints, corev1.Taint{Key: key})
		}
	}
	for _, address := range node.Status.Addresses {
		if isIPAddress(address) {
			trimmed.Status.Addresses = append(trimmed.Status.Addresses, address)
		}
	}
	if !ready(node) {
		trimmed.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse}}
	}
	return trimmed
}

// TrimSlice reduces an EndpointSlice to its Service, its family and one endpoint for each serving node.
func TrimSlice(slice *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
	trimmed := &discoveryv1.EndpointSlice{ObjectMeta: identity(slice.ObjectMeta), AddressType: slice.AddressType}
	trimmed.Labels = map[string]string{discoveryv1.LabelServiceName: slice.Labels[discoveryv1.LabelServiceName]}
	serving := ServingNodes(slice)
	trimmed.Endpoints = make([]discoveryv1.Endpoint, 0, len(serving))
	for name, endpoints := range serving {
		endpoint := discoveryv1.Endpoint{NodeName: &name}
		if endpoints == balancer.TerminatingEndpoints {
			endpoint.Conditions = discoveryv1.EndpointConditions{Ready: new(false), Terminating: new(true)}
		}
		trimmed.Endpoints = append(trimmed.Endpoints, endpoint)
	}
	return trimmed
}

// TrimNamespace reduces a Namespace to the labels by which a rule of the policy selects it.
func TrimNamespace(namespace *corev1.Namespace) *corev1.Namespace {
	trimmed := &corev1.Namespace{ObjectMeta: identity(namespace.ObjectMeta)}
	trimmed.Labels = namespace.Labels
	return trimmed
}

// TrimService reduces a Service that is not for robotlb to what a Survey reads, and any leftover robotlb
// condition. From any other Service it drops the managed fields and the last-applied annotation,
// which are large.
func (s Settings) TrimService(service *corev1.Service) *corev1.Service {
	if !s.MayOwnBalancer(service) {
		trimmed := &corev1.Service{ObjectMeta: identity(service.ObjectMeta), Spec: onlyNodePorts(service), Status: corev1.ServiceStatus{Conditions: ownConditions(service)}}
		trimmed.CreationTimestamp, trimmed.Status.LoadBalancer = service.CreationTimestamp, service.Status.LoadBalancer
		return trimmed
	}
	trimmed := service.DeepCopy()
	trimmed.ManagedFields = nil
	delete(trimmed.Annotations, corev1.LastAppliedConfigAnnotation)
	return trimmed
}

func identity(object metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace:         object.Namespace,
		Name:              object.Name,
		UID:               object.UID,
		ResourceVersion:   object.ResourceVersion,
		DeletionTimestamp: object.DeletionTimestamp,
	}
}
