package upgrade

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// namespaces hold all the Services. The first is the usual one, and a Service in another is called namespace/name.
var namespaces = []string{"shop", "blog"}

func keyOf(name string) client.ObjectKey {
	if namespace, name, qualified := strings.Cut(name, "/"); qualified {
		return client.ObjectKey{Namespace: namespace, Name: name}
	}
	return client.ObjectKey{Namespace: namespaces[0], Name: name}
}

func nameOf(namespace, name string) string {
	return strings.TrimPrefix(namespace+"/"+name, namespaces[0]+"/")
}

type annotations = map[string]string

func newService(name string, with annotations) *corev1.Service {
	key := keyOf(name)
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Annotations: with},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 443}}},
	}
}

// fastChecks are for a Service whose change waits for as long as its health checks can take.
func fastChecks() annotations {
	return annotations{"robotlb/lb-check-interval": "3", "robotlb/lb-timeout": "1", "robotlb/lb-retries": "1"}
}

func withClass(class string, service *corev1.Service) *corev1.Service {
	service.Spec.LoadBalancerClass = &class
	return service
}

func onPort(port int32, service *corev1.Service) *corev1.Service {
	service.Spec.Ports[0].Port = port
	return service
}

func newMember(name, group string, port int32) *corev1.Service {
	return onPort(port, newService(name, annotations{"robotlb/shared-balancer": group}))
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
		w.must(w.kube.Create(w.Context(), object))
	}
}

// createNamespaces allows for those of an earlier world, since this API server cannot remove one.
func (w *world) createNamespaces() {
	w.Helper()
	for _, namespace := range namespaces {
		w.must(client.IgnoreAlreadyExists(w.kube.Create(w.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})))
	}
}

func (w *world) service(name string) *corev1.Service {
	w.Helper()
	service := &corev1.Service{}
	w.must(w.kube.Get(w.Context(), keyOf(name), service))
	return service
}

// notTheAPIServers leaves out the Service that the API server makes for itself.
var notTheAPIServers = client.MatchingFields{"spec.type": string(corev1.ServiceTypeLoadBalancer)}

func (w *world) services() []corev1.Service {
	w.Helper()
	var list corev1.ServiceList
	w.must(w.kube.List(w.Context(), &list, notTheAPIServers))
	return list.Items
}

func (w *world) edit(name string, edit func(*corev1.Service)) {
	w.Helper()
	service := w.service(name)
	patch := client.MergeFrom(service.DeepCopy())
	edit(service)
	w.must(w.kube.Patch(w.Context(), service, patch))
}

func (w *world) annotate(name, key, value string) {
	w.Helper()
	w.edit(name, func(service *corev1.Service) { metav1.SetMetaDataAnnotation(&service.ObjectMeta, key, value) })
}

func (w *world) removeAnnotations(name string, keys ...string) {
	w.Helper()
	w.edit(name, func(service *corev1.Service) {
		for _, key := range keys {
			delete(service.Annotations, key)
		}
	})
}

func (w *world) deleteNode(name string) {
	w.Helper()
	w.must(w.kube.Delete(w.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}

// deleteServices does not wait for the operator to remove their finalizers; awaitGone does.
func (w *world) deleteServices(names ...string) {
	w.Helper()
	for _, name := range names {
		w.must(w.kube.Delete(w.Context(), w.service(name)))
	}
}

func (w *world) awaitGone(names ...string) {
	w.Helper()
	for _, name := range names {
		w.await(func() error {
			if err := w.kube.Get(w.Context(), keyOf(name), &corev1.Service{}); err != nil {
				return client.IgnoreNotFound(err)
			}
			return fmt.Errorf("the deleted Service %s is still there", name)
		})
	}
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
		w.awaitReason(nameOf(service.Namespace, service.Name), "BalancerReady")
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

// warnings lists the Warning events of all but the given Services.
func (w *world) warnings(except ...string) []string {
	w.Helper()
	var events corev1.EventList
	// The API server raises warnings of its own, when its repair of cluster IPs overlaps with a create.
	ours := client.MatchingFields{"type": corev1.EventTypeWarning, "reportingComponent": "robotlb"}
	w.must(w.kube.List(w.Context(), &events, ours))
	var warnings []string
	for _, event := range events.Items {
		if name := nameOf(event.Namespace, event.InvolvedObject.Name); !slices.Contains(except, name) {
			warnings = append(warnings, fmt.Sprintf("%s: %s: %s", name, event.Reason, event.Message))
		}
	}
	return warnings
}

func (w *world) awaitWarning(name, reason string) {
	w.Helper()
	w.await(func() error {
		warnings := w.warnings()
		if !slices.ContainsFunc(warnings, func(warning string) bool { return strings.HasPrefix(warning, name+": "+reason+":") }) {
			return fmt.Errorf("warnings = %q, want %s for %s", warnings, reason, name)
		}
		return nil
	})
}
