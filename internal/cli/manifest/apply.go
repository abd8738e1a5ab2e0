package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/utils/ptr"

	"robotlb/internal/notice"
)

// These are placeholders for the ports that the API server has yet to allocate. No real port, and
// so no listener of an existing balancer, can equal them.
const (
	futureNodePort  = math.MinInt32
	futureCheckPort = math.MinInt32 + 1
)

// NotAllocated is shown for a port that the API server has yet to pick.
const NotAllocated = "<not allocated yet>"

var placeholders = strings.NewReplacer(strconv.Itoa(futureNodePort), NotAllocated, strconv.Itoa(futureCheckPort), NotAllocated)

// HidePlaceholders replaces the placeholder ports of SimulateApply in a text with NotAllocated.
func HidePlaceholders(text string) string { return placeholders.Replace(text) }

// SimulateApply returns the Service as the API server would hold it once the manifest is
// applied over the live one, which is nil for none. The manifest must have a
// namespace and no Err. The error is a *notice.Problem.
func (m Manifest) SimulateApply(live *corev1.Service) (*corev1.Service, error) {
	if live == nil {
		service := &corev1.Service{
			// A manifest saved from a cluster has a UID and a status, which a create discards.
			ObjectMeta: metav1.ObjectMeta{Namespace: m.Service.Namespace, Name: m.Service.Name, Annotations: m.Service.Annotations},
			Spec:       *m.Service.Spec.DeepCopy(),
		}
		// Messages quote the UID in commands, so its placeholder must not look like a real one.
		service.UID = types.UID(fmt.Sprintf("<UID of %s/%s once it is applied>", service.Namespace, service.Name))
		allocate(&service.Spec)
		return service, nil
	}
	// As with kubectl apply, fields that others have set are kept only if the last applied manifest is recorded.
	edit, last := m.Service, live.Annotations[corev1.LastAppliedConfigAnnotation]
	if last != "" {
		var err error
		if edit, err = threeWayMerge([]byte(last), m.written, live); err != nil {
			return nil, notice.Stop(Invalid, "The manifest cannot be merged into the live Service as kubectl apply does it: %s. "+
				"Check the manifest, or replace the Service's annotation %s with kubectl apply set-last-applied.", notice.Cut(err.Error(), 200), corev1.LastAppliedConfigAnnotation)
		}
	}
	service := live.DeepCopy()
	service.Annotations, service.Spec = edit.Annotations, *edit.Spec.DeepCopy()
	spec := &service.Spec
	switch {
	case spec.Type != corev1.ServiceTypeLoadBalancer:
		spec.LoadBalancerClass = nil
	case live.Spec.Type != corev1.ServiceTypeLoadBalancer:
	case spec.LoadBalancerClass == nil && last == "":
		spec.LoadBalancerClass = live.Spec.LoadBalancerClass
	case !ptr.Equal(spec.LoadBalancerClass, live.Spec.LoadBalancerClass):
		return nil, invalidManifest(fmt.Sprintf("spec.loadBalancerClass cannot change from %s to %s on a live LoadBalancer. "+
			"Keep the class, or delete and re-create the Service (robotlb/deletion-policy: retain, applied first, keeps the address)",
			describeClass(live.Spec.LoadBalancerClass), describeClass(spec.LoadBalancerClass)))
	}
	keepAllocated(spec, live.Spec)
	allocate(spec)
	return service, nil
}

func describeClass(class *string) string {
	if class == nil {
		return "none"
	}
	return notice.Quote(*class)
}

func threeWayMerge(last, next []byte, live *corev1.Service) (*corev1.Service, error) {
	current, err := json.Marshal(live)
	if err != nil {
		return nil, err
	}
	schema, err := strategicpatch.NewPatchMetaFromStruct(live)
	if err != nil {
		return nil, err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(last, next, current, schema, true)
	if err != nil {
		return nil, err
	}
	patched, err := strategicpatch.StrategicMergePatchUsingLookupPatchMeta(current, patch, schema)
	if err != nil {
		return nil, err
	}
	var service corev1.Service
	return &service, json.Unmarshal(patched, &service)
}

// keepAllocated carries over what the API server allocated earlier. A port is matched by its
// number, as in a patch, or else by its name, as in an update.
func keepAllocated(spec *corev1.ServiceSpec, live corev1.ServiceSpec) {
	spec.HealthCheckNodePort = cmp.Or(spec.HealthCheckNodePort, live.HealthCheckNodePort)
	if len(spec.IPFamilies) == 0 {
		spec.IPFamilies = live.IPFamilies
	}
	for _, same := range []func(a, b corev1.ServicePort) bool{
		func(a, b corev1.ServicePort) bool { return keyOf(a) == keyOf(b) },
		func(a, b corev1.ServicePort) bool { return a.Name == b.Name },
	} {
		for _, old := range live.Ports {
			taken := slices.ContainsFunc(spec.Ports, func(p corev1.ServicePort) bool {
				return p.NodePort == old.NodePort && keyOf(p).protocol == old.Protocol
			})
			if i := slices.IndexFunc(spec.Ports, func(p corev1.ServicePort) bool { return p.NodePort == 0 && same(p, old) }); i >= 0 && !taken {
				spec.Ports[i].NodePort = old.NodePort
			}
		}
	}
}

func allocate(spec *corev1.ServiceSpec) {
	if spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal {
		spec.HealthCheckNodePort = cmp.Or(spec.HealthCheckNodePort, futureCheckPort)
	} else {
		spec.HealthCheckNodePort = 0
	}
	if !ptr.Deref(spec.AllocateLoadBalancerNodePorts, true) {
		return
	}
	for i := range spec.Ports {
		spec.Ports[i].NodePort = cmp.Or(spec.Ports[i].NodePort, futureNodePort)
	}
}
