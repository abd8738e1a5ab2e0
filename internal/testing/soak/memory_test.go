package soak

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var (
	servicesResource = corev1.Resource("services")
	serviceKind      = corev1.SchemeGroupVersion.WithKind("Service").GroupKind()
)

// memory is the part of an API server that the histories use: it keeps
// Services, and swallows events. Any other method of the interface panics.
type memory struct {
	client.Client
	services     map[key]*corev1.Service
	version      int
	lastNodePort int32
}

func newMemory() *memory { return &memory{services: map[key]*corev1.Service{}, lastNodePort: 30000} }

func (m *memory) Get(_ context.Context, k key, object client.Object, _ ...client.GetOption) error {
	stored, found := m.services[k]
	if !found {
		return apierrors.NewNotFound(servicesResource, k.Name)
	}
	stored.DeepCopyInto(object.(*corev1.Service))
	return nil
}

func (m *memory) Create(_ context.Context, object client.Object, _ ...client.CreateOption) error {
	service, isService := object.(*corev1.Service)
	if !isService {
		return nil
	}
	if m.services[client.ObjectKeyFromObject(service)] != nil {
		return apierrors.NewAlreadyExists(servicesResource, service.Name)
	}
	service.UID = types.UID(fmt.Sprintf("%08d-0000-4000-8000-000000000000", m.version))
	service.CreationTimestamp = metav1.NewTime(epoch)
	service.Status = corev1.ServiceStatus{}
	m.complete(service)
	m.store(service)
	return nil
}

func (m *memory) Delete(ctx context.Context, object client.Object, _ ...client.DeleteOption) error {
	service := &corev1.Service{}
	if err := m.Get(ctx, client.ObjectKeyFromObject(object), service); err != nil || service.DeletionTimestamp != nil {
		return err
	}
	service.DeletionTimestamp = new(metav1.NewTime(epoch))
	m.store(service)
	return nil
}

func (m *memory) Update(_ context.Context, object client.Object, _ ...client.UpdateOption) error {
	return m.update(object.(*corev1.Service), false)
}

func (m *memory) Patch(_ context.Context, object client.Object, patch client.Patch, _ ...client.PatchOption) error {
	if service, isService := object.(*corev1.Service); isService {
		return m.patch(service, patch, false)
	}
	return nil
}

func (m *memory) Status() client.SubResourceWriter { return memoryStatus{m: m} }

type memoryStatus struct {
	client.SubResourceWriter
	m *memory
}

func (s memoryStatus) Update(_ context.Context, object client.Object, _ ...client.SubResourceUpdateOption) error {
	return s.m.update(object.(*corev1.Service), true)
}

func (s memoryStatus) Patch(_ context.Context, object client.Object, patch client.Patch, _ ...client.SubResourcePatchOption) error {
	return s.m.patch(object.(*corev1.Service), patch, true)
}

func (m *memory) patch(service *corev1.Service, patch client.Patch, status bool) error {
	stored, found := m.services[client.ObjectKeyFromObject(service)]
	if !found {
		return apierrors.NewNotFound(servicesResource, service.Name)
	}
	difference, patchErr := patch.Data(service)
	original, encodeErr := json.Marshal(stored)
	merged, mergeErr := jsonpatch.MergePatch(original, difference)
	patched := &corev1.Service{}
	if err := errors.Join(patchErr, encodeErr, mergeErr, json.Unmarshal(merged, patched)); err != nil {
		return err
	}
	if err := m.update(patched, status); err != nil {
		return err
	}
	*service = *patched
	return nil
}

func (m *memory) update(service *corev1.Service, status bool) error {
	stored, found := m.services[client.ObjectKeyFromObject(service)]
	switch {
	case !found:
		return apierrors.NewNotFound(servicesResource, service.Name)
	case service.ResourceVersion != stored.ResourceVersion:
		return apierrors.NewConflict(servicesResource, service.Name, errors.New("the object has been modified"))
	case status:
		service.Spec = *stored.Spec.DeepCopy()
	default:
		service.Status = *stored.Status.DeepCopy()
		if service.Spec.Type != corev1.ServiceTypeLoadBalancer {
			service.Status.LoadBalancer = corev1.LoadBalancerStatus{}
		}
	}
	if problem := validate(stored, service); problem != nil {
		return apierrors.NewInvalid(serviceKind, service.Name, field.ErrorList{problem})
	}
	if m.complete(service); !equality.Semantic.DeepEqual(stored, service) {
		m.store(service)
	}
	return nil
}

func validate(old, service *corev1.Service) *field.Error {
	added := slices.ContainsFunc(service.Finalizers, func(name string) bool { return !slices.Contains(old.Finalizers, name) })
	switch {
	case added && old.DeletionTimestamp != nil:
		return field.Forbidden(field.NewPath("metadata", "finalizers"), "none can be added while the object is being deleted")
	case service.Spec.Type != corev1.ServiceTypeLoadBalancer && len(service.Status.LoadBalancer.Ingress) > 0:
		return field.Forbidden(field.NewPath("status", "loadBalancer", "ingress"), "only for type LoadBalancer")
	}
	return nil
}

// complete allocates what the type needs, and drops what it cannot have.
func (m *memory) complete(service *corev1.Service) {
	spec := &service.Spec
	balanced, external := spec.Type == corev1.ServiceTypeLoadBalancer, spec.Type != corev1.ServiceTypeClusterIP
	spec.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol}
	if !balanced {
		spec.LoadBalancerClass = nil
	}
	if !external {
		spec.ExternalTrafficPolicy = ""
	} else if spec.ExternalTrafficPolicy == "" {
		spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyCluster
	}
	for i := range spec.Ports {
		m.allocate(&spec.Ports[i].NodePort, external)
	}
	m.allocate(&spec.HealthCheckNodePort, balanced && spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal)
	for i, ingress := range service.Status.LoadBalancer.Ingress {
		if ingress.IP != "" && ingress.IPMode == nil {
			service.Status.LoadBalancer.Ingress[i].IPMode = new(corev1.LoadBalancerIPModeVIP)
		}
	}
}

func (m *memory) allocate(port *int32, needed bool) {
	if !needed {
		*port = 0
	} else if *port == 0 {
		m.lastNodePort++
		*port = m.lastNodePort
	}
}

func (m *memory) store(service *corev1.Service) {
	m.version++
	service.ResourceVersion = strconv.Itoa(m.version)
	k := client.ObjectKeyFromObject(service)
	if m.services[k] = service.DeepCopy(); service.DeletionTimestamp != nil && len(service.Finalizers) == 0 {
		delete(m.services, k)
	}
}
