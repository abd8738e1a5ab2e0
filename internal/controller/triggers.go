package controller

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/desired"
)

// Triggers says which Services must be reconciled after a change in the cache.
// Each method takes the trimmed object before and after, nil for none.
type Triggers struct{ r *Reconciler }

// Triggers returns those for the Reconciler's cache.
func (r *Reconciler) Triggers() Triggers { return Triggers{r} }

// Service wakes a Service for any change of its own, since the status is watched too. One that is
// not robotlb's is woken when it gets a nodePort, to which another's listener may still lead. An edit also
// wakes those with which it shares a balancer.
func (t Triggers) Service(before, after *corev1.Service) []types.NamespacedName {
	return append(t.itself(before, after), t.r.concernedMembers(before, after)...)
}

func (t Triggers) itself(before, after *corev1.Service) []types.NamespacedName {
	if after == nil {
		return []types.NamespacedName{client.ObjectKeyFromObject(before)}
	}
	if gainsCloudFinalizer(t.r.Settings, before, after) {
		t.r.services.noteHCCMSighting(after)
	}
	if concerns(t.r.Settings, after) || before != nil && concerns(t.r.Settings, before) || gainsNodePort(before, after) {
		return []types.NamespacedName{client.ObjectKeyFromObject(after)}
	}
	return nil
}

func gainsNodePort(before, after *corev1.Service) bool {
	var had []int
	if before != nil && before.UID == after.UID {
		had = desired.NodePorts(before)
	}
	return slices.ContainsFunc(desired.NodePorts(after), func(port int) bool { return !slices.Contains(had, port) })
}

// Node wakes every served Service, unless the change was only a heartbeat. A new machine or address
// may be a target of any balancer already, so that also wakes the other Services that have a nodePort.
func (t Triggers) Node(before, after *corev1.Node) []types.NamespacedName {
	if before != nil && after != nil && sameNode(before, after) {
		return nil
	}
	var keys []types.NamespacedName
	for _, service := range t.r.Cache.Services() {
		if t.r.Settings.Role(service) == desired.Serve {
			keys = append(keys, client.ObjectKeyFromObject(service))
		}
	}
	t.r.services.noteNodeChange(keys, t.r.Hetzner.NextSeq())
	if after == nil || before != nil && sameMachine(before, after) {
		return keys
	}
	for _, service := range t.r.Cache.AllServices() {
		if t.r.Settings.Role(service) != desired.Serve && len(desired.NodePorts(service)) > 0 {
			keys = append(keys, client.ObjectKeyFromObject(service))
		}
	}
	return keys
}

func sameMachine(a, b *corev1.Node) bool {
	return a.Spec.ProviderID == b.Spec.ProviderID && slices.Equal(a.Status.Addresses, b.Status.Addresses)
}

func sameNode(a, b *corev1.Node) bool {
	return maps.Equal(a.Labels, b.Labels) && a.DeletionTimestamp.Equal(b.DeletionTimestamp) &&
		equality.Semantic.DeepEqual(a.Spec, b.Spec) &&
		slices.Equal(a.Status.Addresses, b.Status.Addresses) && slices.Equal(a.Status.Conditions, b.Status.Conditions)
}

// Slice wakes the slice's Service if its traffic policy is Local and the serving nodes changed.
func (t Triggers) Slice(before, after *discoveryv1.EndpointSlice) []types.NamespacedName {
	if before != nil && after != nil && desired.ServiceOf(before) == desired.ServiceOf(after) &&
		maps.Equal(desired.ServingNodes(before), desired.ServingNodes(after)) {
		return nil
	}
	var keys []types.NamespacedName
	for _, slice := range []*discoveryv1.EndpointSlice{before, after} {
		if slice == nil {
			continue
		}
		key := desired.ServiceOf(slice)
		if service, found := t.r.Cache.Service(key); found && desired.IsLocal(service) && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}
