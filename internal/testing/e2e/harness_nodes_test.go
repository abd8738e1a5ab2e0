package e2e

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"robotlb/internal/testing/fixtures"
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

// addNode adds a ready node with both kinds of address.
func (w *world) addNode(n int, changes ...fixtures.NodeOption) {
	w.t.Helper()
	usual := []fixtures.NodeOption{fixtures.Ready, fixtures.InternalIPs(private(n)...), fixtures.ExternalIPs(public(n)...)}
	w.must(w.kube.Create(w.ctx, fixtures.Node(nodeName(n), append(usual, changes...)...)))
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
func (w *world) editNode(n int, changes ...fixtures.NodeOption) {
	w.t.Helper()
	node := &corev1.Node{}
	w.must(w.kube.Get(w.ctx, client.ObjectKey{Name: nodeName(n)}, node))
	for _, change := range changes {
		change(node)
	}
	status := node.Status.DeepCopy()
	w.must(w.kube.Update(w.ctx, node))
	node.Status = *status
	w.must(w.kube.Status().Update(w.ctx, node))
	w.settle()
}

func (w *world) deleteNode(n int) {
	w.t.Helper()
	w.must(w.kube.Delete(w.ctx, fixtures.Node(nodeName(n))))
	w.settle()
}

func endpointOn(n int) discoveryv1.Endpoint { return fixtures.Endpoint(nodeName(n)) }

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
	_, err := controllerutil.CreateOrUpdate(s.w.ctx, s.w.kube, slice, func() error {
		slice.Endpoints = endpoints
		return nil
	})
	s.w.must(err)
	s.w.settle()
}

func (s *service) slice(name string) *discoveryv1.EndpointSlice {
	return fixtures.EndpointSlice(s.key.Namespace, s.key.Name, name)
}
