package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/cli/diagnosis"
	"robotlb/internal/desired"
)

// getService needs the RBAC permission either to get or to list Services.
func getService(ctx context.Context, reader client.Reader, key types.NamespacedName) (*corev1.Service, error) {
	service := &corev1.Service{}
	err := reader.Get(ctx, key, service)
	if apierrors.IsForbidden(err) {
		var named corev1.ServiceList
		if err = reader.List(ctx, &named, client.InNamespace(key.Namespace), client.MatchingFields{"metadata.name": key.Name}); len(named.Items) > 0 {
			service = &named.Items[0]
		}
	}
	switch {
	case client.IgnoreNotFound(err) != nil:
		return nil, fmt.Errorf("cannot read Service %s: %w", key, err)
	case service.Name == "":
		return nil, fmt.Errorf("there is no Service %s. robotlb status lists the Services, and the balancers that deleted ones left behind", key)
	}
	return service, nil
}

// listSlices returns the wanted Services' EndpointSlices, untrimmed.
func listSlices(ctx context.Context, reader client.Reader, namespace string, wanted func(types.NamespacedName) bool) (map[types.NamespacedName][]*discoveryv1.EndpointSlice, error) {
	all := map[types.NamespacedName][]*discoveryv1.EndpointSlice{}
	err := eachObject(ctx, reader, &discoveryv1.EndpointSliceList{}, "EndpointSlices", namespace, func(slice *discoveryv1.EndpointSlice) {
		if key := desired.ServiceOf(slice); wanted(key) {
			all[key] = append(all[key], slice.DeepCopy())
		}
	})
	return all, err
}

// listWorkloads returns those whose Pods the Service selects. With an error, some may be missing.
func listWorkloads(ctx context.Context, reader client.Reader, service *corev1.Service) ([]diagnosis.Workload, error) {
	if len(service.Spec.Selector) == 0 {
		return nil, nil
	}
	var selected []diagnosis.Workload
	add := func(w diagnosis.Workload) {
		if w.IsBehind(service) {
			selected = append(selected, w)
		}
	}
	err := cmp.Or(
		eachObject(ctx, reader, &appsv1.DeploymentList{}, "Deployments", service.Namespace, func(d *appsv1.Deployment) { add(diagnosis.FromDeployment(d)) }),
		eachObject(ctx, reader, &appsv1.StatefulSetList{}, "StatefulSets", service.Namespace, func(s *appsv1.StatefulSet) { add(diagnosis.FromStatefulSet(s)) }),
		eachObject(ctx, reader, &appsv1.DaemonSetList{}, "DaemonSets", service.Namespace, func(d *appsv1.DaemonSet) { add(diagnosis.FromDaemonSet(d)) }),
	)
	return selected, err
}

// refusal matches how the API server words a missing RBAC permission.
var refusal = regexp.MustCompile(`cannot (\w+) resource "([^"]+)"`)

// shortenRefusal leaves out the user and the API group, since a tenant gets several such errors at once.
func shortenRefusal(err error) string {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsForbidden(status) && status.Status().Details != nil {
		if match := refusal.FindStringSubmatch(status.Error()); match != nil {
			return fmt.Sprintf("you lack the RBAC permission to %s %s", match[1], strings.TrimSuffix(match[2]+"/"+status.Status().Details.Name, "/"))
		}
	}
	return err.Error()
}
