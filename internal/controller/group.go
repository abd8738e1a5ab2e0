package controller

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/lbsync"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
)

// peers is desired.Peers on the Reconciler's cache.
type peers struct{ r *Reconciler }

func (p peers) Services() []*corev1.Service { return p.r.Cache.Services() }

func (p peers) AllServices() []*corev1.Service { return p.r.Cache.AllServices() }

func (p peers) Slices(service balancer.Key) []*discoveryv1.EndpointSlice {
	return p.r.Cache.Slices(types.NamespacedName(service))
}

func (p peers) SettingsFor(namespace string) (desired.Settings, bool) {
	return p.r.settingsFor(namespace)
}

// membersOf lists the Services that a change in some groups, which may be zero, concerns. The hash tells which of them have anything to do.
func (r *Reconciler) membersOf(groups ...balancer.Group) []types.NamespacedName {
	all, _ := r.Hetzner.Balancers()
	var keys []types.NamespacedName
	for i, group := range groups {
		if group.IsZero() || slices.Contains(groups[:i], group) {
			continue
		}
		for _, key := range r.Settings.Concerned(group, desired.Topology{Balancers: all, Peers: peers{r}}, r.seenBy) {
			// One that waits for its turn will look at the group then.
			if tracked := r.services.get(types.NamespacedName(key)); tracked == nil || !tracked.queued.Load() {
				keys = append(keys, types.NamespacedName(key))
			}
		}
	}
	return keys
}

func (r *Reconciler) seenBy(key balancer.Key) *desired.Seen {
	if tracked := r.services.get(types.NamespacedName(key)); tracked != nil {
		return tracked.seen.Load()
	}
	return nil
}

// concernedMembers lists the Services that share a balancer with one that has changed or is gone. After may be nil.
func (r *Reconciler) concernedMembers(before, after *corev1.Service) []types.NamespacedName {
	if before == nil || !r.Settings.MayOwnBalancer(before) || after != nil && asksTheSame(r.Settings, before, after) {
		return nil
	}
	all, _ := r.Hetzner.Balancers()
	return r.membersOf(desired.GroupsOf(before, r.Settings.Cluster, all)...)
}

func asksTheSame(settings desired.Settings, a, b *corev1.Service) bool {
	return a.UID == b.UID && settings.Role(a) == settings.Role(b) && maps.Equal(a.Annotations, b.Annotations) &&
		slices.EqualFunc(a.Spec.Ports, b.Spec.Ports, func(a, b corev1.ServicePort) bool { return a.Port == b.Port })
}

// wakeMembers lets the others see what a finished change has freed or altered.
func (r *Reconciler) wakeMembers(state desired.State, result lbsync.Result) {
	if !result.Wrote || !slices.Contains([]lbsync.Phase{lbsync.Synced, lbsync.Failed, lbsync.Outdated}, result.Phase) {
		return
	}
	groups := []balancer.Group{state.Group}
	if state.Other != nil {
		groups = append(groups, state.Other.Group)
	}
	for _, applied := range result.Applied {
		groups = append(groups, applied.FormerGroup())
	}
	for _, key := range r.membersOf(groups...) {
		if balancer.Key(key) != state.Key {
			r.Wake(key)
		}
	}
}

// confirmMember is lbsync.Request.ConfirmMember.
func (r *Reconciler) confirmMember(ctx context.Context, member owner.Holder, named bool) (bool, error) {
	services := r.Cache.Services()
	i := slices.IndexFunc(services, func(s *corev1.Service) bool { return owner.HolderFor(desired.KeyOf(s)) == member })
	if i < 0 || !named && r.Settings.Role(services[i]) != desired.Serve {
		return false, nil
	}
	live, err := r.rereadService(ctx, services[i])
	if err != nil {
		return false, notice.Stop(notice.KubernetesError, "Could not read the Service that stays on the shared balancer. robotlb tries again. If this lasts, check its RBAC permissions and the API server.")
	}
	return live != nil, nil
}
