package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/testing/fixtures"
)

// service is a handle on one Service. A later Service of the same name has its own.
type service struct {
	t   *testing.T
	w   *world
	key client.ObjectKey
	uid types.UID
}

// create adds a Service of type LoadBalancer with port 80, unless the options say otherwise.
func (w *world) create(name string, options ...fixtures.ServiceOption) *service {
	w.t.Helper()
	object := fixtures.Service(w.namespace, name, options...)
	w.must(w.kube.Create(w.ctx, object))
	w.settle()
	return &service{t: w.t, w: w, key: client.ObjectKeyFromObject(object), uid: object.UID}
}

func (s *service) get() *corev1.Service {
	s.t.Helper()
	object := &corev1.Service{}
	s.w.must(s.w.kube.Get(s.w.ctx, s.key, object))
	return object
}

func (s *service) edit(changes ...fixtures.ServiceOption) {
	s.t.Helper()
	s.write(changes, func(object *corev1.Service) error { return s.w.kube.Update(s.w.ctx, object) })
}

// editStatus writes the status, as another controller would.
func (s *service) editStatus(changes ...fixtures.ServiceOption) {
	s.t.Helper()
	s.write(changes, func(object *corev1.Service) error { return s.w.kube.Status().Update(s.w.ctx, object) })
}

func (s *service) write(changes []fixtures.ServiceOption, send func(*corev1.Service) error) {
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
	s.edit(func(object *corev1.Service) { fixtures.Annotations("reconcile-at", object.ResourceVersion)(object) })
}

func (s *service) delete() {
	s.t.Helper()
	s.w.must(s.w.kube.Delete(s.w.ctx, fixtures.Service(s.key.Namespace, s.key.Name)))
	s.w.settle()
}

func (s *service) exists() bool {
	s.t.Helper()
	object := &corev1.Service{}
	s.w.must(client.IgnoreNotFound(s.w.kube.Get(s.w.ctx, s.key, object)))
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
