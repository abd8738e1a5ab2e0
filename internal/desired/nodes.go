package desired

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/plan"
)

// AutoscalerTaint marks a node that the cluster autoscaler is about to delete.
const AutoscalerTaint = "ToBeDeletedByClusterAutoscaler"

// smallestTargetLimit is the target limit of the smallest type. Up to that many nodes all of them
// are targets, so readiness has no effect and must not change the hash.
const smallestTargetLimit = 25

// filter is one rule for which nodes get traffic.
type filter struct {
	keeps func(*corev1.Node) bool
	// explain says why the filter rejected all of the given number of nodes.
	explain func(nodes int) string
}

func (b *builder) nodes(topology Topology) []balancer.Node {
	chosen := slices.Clone(topology.Nodes)
	if len(chosen) == 0 {
		b.noTargets("the cluster has no Nodes")
		return nil
	}
	for _, f := range b.filters(topology) {
		before := len(chosen)
		if chosen = slices.DeleteFunc(chosen, func(node *corev1.Node) bool { return !f.keeps(node) }); len(chosen) == 0 {
			b.noTargets(f.explain(before))
			return nil
		}
	}
	slices.SortFunc(chosen, func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	return b.withTargets(chosen)
}

func (b *builder) noTargets(why string) {
	b.warnings = append(b.warnings, plan.NoTargets(why))
}

func (b *builder) filters(topology Topology) []filter {
	var filters []filter
	if selector := b.values.NodeSelector; selector != nil {
		filters = append(filters, filter{
			func(node *corev1.Node) bool { return selector.Matches(labels.Set(node.Labels)) },
			func(nodes int) string {
				return fmt.Sprintf("0 of %d Kubernetes Nodes match %s. It selects by the Nodes' labels, not by labels at Hetzner", nodes, b.values.Origin(annotation.NodeSelector))
			},
		})
	}
	if !b.settings.StaticNodes {
		filters = append(filters, b.policyFilter(topology.Slices))
	}
	if !b.settings.IgnoreExclusionLabel {
		filters = append(filters, filter{
			func(node *corev1.Node) bool { return !excluded(node) },
			func(nodes int) string {
				return fmt.Sprintf("all %d candidates have the label %s. Remove it from some, or set ROBOTLB_IGNORE_EXCLUSION_LABEL=true", nodes, corev1.LabelNodeExcludeBalancers)
			},
		})
	}
	return filters
}

// FollowsEndpoints reports whether the Service's targets depend on its EndpointSlices.
func (s Settings) FollowsEndpoints(service *corev1.Service) bool {
	return !s.StaticNodes && service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

func (b *builder) policyFilter(endpointSlices []*discoveryv1.EndpointSlice) filter {
	if b.settings.FollowsEndpoints(b.service) {
		// An endpoint that names no node, such as Cilium's placeholder, may be served anywhere.
		if serving := ServingNodes(endpointSlices...); !serving[""] {
			return filter{
				func(node *corev1.Node) bool { return serving[node.Name] },
				func(nodes int) string {
					return fmt.Sprintf("externalTrafficPolicy is Local, and none of %d candidates has a ready endpoint. Check the Service's Pods", nodes)
				},
			}
		}
	}
	// Cordoned and not-ready nodes stay targets: removing a target cuts its connections, and the
	// health check is a better test of whether the node can serve traffic.
	return filter{
		func(node *corev1.Node) bool { return !beingDeleted(node) },
		func(nodes int) string {
			return fmt.Sprintf("all %d candidates are being deleted or have the taint %s", nodes, AutoscalerTaint)
		},
	}
}

// ServiceOf names the Service that a slice belongs to.
func ServiceOf(slice *discoveryv1.EndpointSlice) types.NamespacedName {
	return types.NamespacedName{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}
}

// ServingNodes returns the names of the nodes with an endpoint that takes
// traffic; the empty name stands for endpoints that name no node.
func ServingNodes(endpointSlices ...*discoveryv1.EndpointSlice) map[string]bool {
	serving := map[string]bool{}
	for _, slice := range endpointSlices {
		for _, endpoint := range slice.Endpoints {
			if Serves(endpoint) {
				serving[ptr.Deref(endpoint.NodeName, "")] = true
			}
		}
	}
	return serving
}

// Serves reports whether kube-proxy would send traffic to the endpoint.
func Serves(endpoint discoveryv1.Endpoint) bool {
	c := endpoint.Conditions
	return ptr.Deref(c.Ready, true) || ptr.Deref(c.Serving, true) && ptr.Deref(c.Terminating, false)
}

func beingDeleted(node *corev1.Node) bool {
	return node.DeletionTimestamp != nil ||
		slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == AutoscalerTaint })
}

// excluded follows Kubernetes: any value excludes, unless it reads as false.
func excluded(node *corev1.Node) bool {
	value, labelled := node.Labels[corev1.LabelNodeExcludeBalancers]
	if !labelled {
		return false
	}
	exclude, err := strconv.ParseBool(value)
	return exclude || err != nil
}

func ready(node *corev1.Node) bool {
	return !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
}
