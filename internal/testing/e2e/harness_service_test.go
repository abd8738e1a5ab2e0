package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// service is a handle on one Service. A later Service of the same name has its own.
type service struct {
	t   *testing.T
	w   *world
	key client.ObjectKey
	uid types.UID
}

type change func(*corev1.Service)

// annotationKey puts robotlb/ before a key that has no prefix.
func annotationKey(key string) string {
	if strings.Contains(key, "/") {
		return key
	}
	return "robotlb/" + key
}

// annotated sets annotations, given as key, value, key, value.
func annotated(pairs ...string) change {
	return func(s *corev1.Service) {
		for i := 0; i < len(pairs); i += 2 {
			metav1.SetMetaDataAnnotation(&s.ObjectMeta, annotationKey(pairs[i]), pairs[i+1])
		}
	}
}

// without removes annotations.
func without(keys ...string) change {
	return func(s *corev1.Service) {
		for _, key := range keys {
			delete(s.Annotations, annotationKey(key))
		}
	}
}

// ports replaces the ports by TCP ones, named port-80 and so on. One that was there keeps its nodePort.
func ports(numbers ...int) change {
	return func(s *corev1.Service) {
		s.Spec.Ports = nil
		for _, number := range numbers {
			withPort(fmt.Sprintf("port-%d", number), number, corev1.ProtocolTCP)(s)
		}
	}
}

// withPort adds a port.
func withPort(name string, number int, protocol corev1.Protocol) change {
	return func(s *corev1.Service) {
		s.Spec.Ports = append(s.Spec.Ports, corev1.ServicePort{Name: name, Port: int32(number), Protocol: protocol})
	}
}

func class(name string) change {
	return func(s *corev1.Service) { s.Spec.LoadBalancerClass = &name }
}

func ofType(kind corev1.ServiceType) change {
	return func(s *corev1.Service) { s.Spec.Type = kind }
}

func inNamespace(name string) change {
	return func(s *corev1.Service) { s.Namespace = name }
}

func local(s *corev1.Service) {
	s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
}

// create adds a Service of type LoadBalancer with port 80, unless the changes say otherwise.
func (w *world) create(name string, changes ...change) *service {
	w.t.Helper()
	object := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: name},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer},
	}
	ports(80)(object)
	for _, change := range changes {
		change(object)
	}
	w.must(kube.Create(w.ctx, object))
	w.settle()
	return &service{t: w.t, w: w, key: client.ObjectKeyFromObject(object), uid: object.UID}
}

func (s *service) get() *corev1.Service {
	s.t.Helper()
	object := &corev1.Service{}
	s.w.must(kube.Get(s.w.ctx, s.key, object))
	return object
}

func (s *service) edit(changes ...change) {
	s.t.Helper()
	s.write(changes, func(object *corev1.Service) error { return kube.Update(s.w.ctx, object) })
}

// editStatus writes the status, as another controller would.
func (s *service) editStatus(changes ...change) {
	s.t.Helper()
	s.write(changes, func(object *corev1.Service) error { return kube.Status().Update(s.w.ctx, object) })
}

// showing is a change of the status: it puts these addresses in it.
func showing(ips ...string) change {
	return func(s *corev1.Service) {
		s.Status.LoadBalancer.Ingress = nil
		for _, ip := range ips {
			s.Status.LoadBalancer.Ingress = append(s.Status.LoadBalancer.Ingress, corev1.LoadBalancerIngress{IP: ip})
		}
	}
}

func (s *service) write(changes []change, send func(*corev1.Service) error) {
	s.t.Helper()
	s.w.must(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object := s.get()
		for _, change := range changes {
			change(object)
		}
		return send(object)
	}))
	s.w.settle()
}

// force gives robotlb/reconcile-at a new value.
func (s *service) force() {
	s.t.Helper()
	s.edit(func(object *corev1.Service) { annotated("reconcile-at", object.ResourceVersion)(object) })
}

func (s *service) delete() {
	s.t.Helper()
	s.w.must(kube.Delete(s.w.ctx, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: s.key.Namespace, Name: s.key.Name}}))
	s.w.settle()
}

func (s *service) exists() bool {
	s.t.Helper()
	object := &corev1.Service{}
	s.w.must(client.IgnoreNotFound(kube.Get(s.w.ctx, s.key, object)))
	return object.UID == s.uid
}

func (s *service) nodePort(port int) int {
	s.t.Helper()
	for _, candidate := range s.get().Spec.Ports {
		if int(candidate.Port) == port && candidate.Protocol == corev1.ProtocolTCP {
			return int(candidate.NodePort)
		}
	}
	s.t.Fatalf("%s has no TCP port %d", s.key.Name, port)
	return 0
}

// defaultName is the name of the Service's balancer in a cluster that has none.
func (s *service) defaultName() string { return s.key.Name + "." + s.key.Namespace }
