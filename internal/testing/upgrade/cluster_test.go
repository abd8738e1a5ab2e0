package upgrade

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// namespace holds all the Services.
const namespace = "shop"

type annotations = map[string]string

func newService(name string, with annotations) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Annotations: with},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 443}}},
	}
}

func withClass(class string, service *corev1.Service) *corev1.Service {
	service.Spec.LoadBalancerClass = &class
	return service
}

func newNode(name, internalIP, externalIP string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeInternalIP, Address: internalIP},
				{Type: corev1.NodeExternalIP, Address: externalIP},
			},
		},
	}
}

func robotNode(n int) *corev1.Node {
	return newNode(fmt.Sprint("robot-", n), fmt.Sprint("10.1.0.", n), fmt.Sprint("203.0.113.", n))
}

func (w *world) create(objects ...client.Object) {
	w.Helper()
	for _, object := range objects {
		w.must(kube.Create(w.Context(), object))
	}
}

// createNamespace allows for the namespace of an earlier world, since this API server cannot remove one.
func (w *world) createNamespace() {
	w.Helper()
	w.must(client.IgnoreAlreadyExists(kube.Create(w.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})))
}

func (w *world) service(name string) *corev1.Service {
	w.Helper()
	service := &corev1.Service{}
	w.must(kube.Get(w.Context(), client.ObjectKey{Namespace: namespace, Name: name}, service))
	return service
}

func (w *world) services() []corev1.Service {
	w.Helper()
	var list corev1.ServiceList
	w.must(kube.List(w.Context(), &list, client.InNamespace(namespace)))
	return list.Items
}

func (w *world) removeAnnotations(name string, keys ...string) {
	w.Helper()
	service := w.service(name)
	patch := client.MergeFrom(service.DeepCopy())
	for _, key := range keys {
		delete(service.Annotations, key)
	}
	w.must(kube.Patch(w.Context(), service, patch))
}

func (w *world) deleteNode(name string) {
	w.Helper()
	w.must(kube.Delete(w.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}

// deleteServices returns once the operator has removed their finalizers.
func (w *world) deleteServices(names ...string) {
	w.Helper()
	for _, name := range names {
		w.must(kube.Delete(w.Context(), w.service(name)))
	}
	for _, name := range names {
		w.awaitGone(name)
	}
}

func (w *world) awaitGone(name string) {
	w.Helper()
	w.await(func() error {
		if err := kube.Get(w.Context(), client.ObjectKey{Namespace: namespace, Name: name}, &corev1.Service{}); err != nil {
			return client.IgnoreNotFound(err)
		}
		return fmt.Errorf("the deleted Service %s is still there", name)
	})
}

func (w *world) awaitReason(name, reason string) {
	w.Helper()
	w.await(func() error {
		conditions := w.service(name).Status.Conditions
		if ready := meta.FindStatusCondition(conditions, "robotlb/Ready"); ready == nil || ready.Reason != reason {
			return fmt.Errorf("conditions of %s = %v, want the reason %s", name, conditions, reason)
		}
		return nil
	})
}

func (w *world) awaitAllReady() {
	w.Helper()
	for _, service := range w.services() {
		w.awaitReason(service.Name, "BalancerReady")
	}
}

// address is the first IP in the Service's status, or empty.
func (w *world) address(name string) string {
	w.Helper()
	if ingress := w.service(name).Status.LoadBalancer.Ingress; len(ingress) > 0 {
		return ingress[0].IP
	}
	return ""
}

func (w *world) warnings() []string {
	w.Helper()
	var events corev1.EventList
	// The API server raises warnings of its own, when its repair of cluster IPs overlaps with a create.
	ours := client.MatchingFields{"type": corev1.EventTypeWarning, "reportingComponent": "robotlb"}
	w.must(kube.List(w.Context(), &events, client.InNamespace(namespace), ours))
	var warnings []string
	for _, event := range events.Items {
		warnings = append(warnings, fmt.Sprintf("%s: %s: %s", event.InvolvedObject.Name, event.Reason, event.Message))
	}
	return warnings
}
