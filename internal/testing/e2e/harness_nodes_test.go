package e2e

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// Nodes go by number, from 1 to 254.

func nodeName(n int) string { return fmt.Sprintf("node-%d", n) }

// public returns the nodes' ExternalIPs.
func public(nodes ...int) []string { return addresses("203.0.113.%d", nodes) }

// private returns the nodes' InternalIPs.
func private(nodes ...int) []string { return addresses("10.1.0.%d", nodes) }

func addresses(format string, nodes []int) []string {
	var all []string
	for _, n := range nodes {
		all = append(all, fmt.Sprintf(format, n))
	}
	return all
}

// upTo returns 1 to n.
func upTo(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i + 1
	}
	return all
}

type nodeChange func(*corev1.Node)

func labelled(key, value string) nodeChange {
	return func(node *corev1.Node) { metav1.SetMetaDataLabel(&node.ObjectMeta, key, value) }
}

func tainted(key string) nodeChange {
	return func(node *corev1.Node) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
}

func providerID(id string) nodeChange {
	return func(node *corev1.Node) { node.Spec.ProviderID = id }
}

// addressed replaces the node's addresses of one type.
func addressed(kind corev1.NodeAddressType, ips ...string) nodeChange {
	return func(node *corev1.Node) {
		node.Status.Addresses = slices.DeleteFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == kind })
		for _, ip := range ips {
			node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: kind, Address: ip})
		}
	}
}

func cordoned(node *corev1.Node) { node.Spec.Unschedulable = true }

func notReady(node *corev1.Node) { node.Status.Conditions[0].Status = corev1.ConditionFalse }

// addNode adds a ready node with both kinds of address.
func (w *world) addNode(n int, changes ...nodeChange) {
	w.t.Helper()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName(n)}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	addressed(corev1.NodeInternalIP, private(n)...)(node)
	addressed(corev1.NodeExternalIP, public(n)...)(node)
	for _, change := range changes {
		change(node)
	}
	w.must(kube.Create(w.ctx, node))
	w.settle()
}

// growTo adds the nodes from 3 to n.
func (w *world) growTo(n int) {
	w.t.Helper()
	for _, node := range upTo(n)[2:] {
		w.addNode(node)
	}
}

// editNode changes a node's metadata, spec and status alike.
func (w *world) editNode(n int, changes ...nodeChange) {
	w.t.Helper()
	node := &corev1.Node{}
	w.must(kube.Get(w.ctx, client.ObjectKey{Name: nodeName(n)}, node))
	for _, change := range changes {
		change(node)
	}
	status := node.Status.DeepCopy()
	w.must(kube.Update(w.ctx, node))
	node.Status = *status
	w.must(kube.Status().Update(w.ctx, node))
	w.settle()
}

func (w *world) deleteNode(n int) {
	w.t.Helper()
	w.must(kube.Delete(w.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName(n)}}))
	w.settle()
}

func endpointOn(n int) discoveryv1.Endpoint {
	return discoveryv1.Endpoint{
		Addresses:  []string{fmt.Sprintf("10.244.%d.10", n)},
		NodeName:   new(nodeName(n)),
		Conditions: discoveryv1.EndpointConditions{Ready: new(true), Serving: new(true), Terminating: new(false)},
	}
}

// runsOn gives the Service one ready endpoint on each of the nodes, and no other.
func (s *service) runsOn(nodes ...int) {
	s.t.Helper()
	var endpoints []discoveryv1.Endpoint
	for _, n := range nodes {
		endpoints = append(endpoints, endpointOn(n))
	}
	s.setSlice("main", endpoints...)
}

// setSlice creates or replaces one of the Service's EndpointSlices.
func (s *service) setSlice(name string, endpoints ...discoveryv1.Endpoint) {
	s.t.Helper()
	slice := s.slice(name)
	_, err := controllerutil.CreateOrUpdate(s.w.ctx, kube, slice, func() error {
		slice.Labels = map[string]string{discoveryv1.LabelServiceName: s.key.Name}
		slice.AddressType, slice.Endpoints = discoveryv1.AddressTypeIPv4, endpoints
		return nil
	})
	s.w.must(err)
	s.w.settle()
}

func (s *service) slice(name string) *discoveryv1.EndpointSlice {
	return &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Namespace: s.key.Namespace, Name: s.key.Name + "-" + name}}
}
