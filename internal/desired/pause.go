package desired

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/slicex"
)

// pausedBy returns the Service whose robotlb/paused applies to this one, or nil. On a shared balancer
// a pause covers one namespace, because a tenant must not keep the others from following their nodes.
func (s Settings) pausedBy(service *corev1.Service, group balancer.Group, topology Topology) *corev1.Service {
	if hasPause(service) {
		return service
	}
	if group.IsZero() {
		return nil
	}
	var paused []*corev1.Service
	for _, other := range topology.services() {
		if other.Namespace == service.Namespace && other.Name != service.Name && hasPause(other) && s.Role(other) != Ignore {
			paused = append(paused, other)
		}
	}
	// This runs in every reconcile of a member, and InGroup goes through all balancers.
	if len(paused) == 0 {
		return nil
	}
	first, _ := slicex.Find(InGroup(group, s.Cluster, paused, topology.Balancers, s.Now), func(other *corev1.Service) bool {
		return !s.staysOutOf(group, other, topology.Balancers)
	})
	return first
}

// staysOutOf reports whether a Service is neither on a group's balancer nor going there, as when its move is held back.
func (s Settings) staysOutOf(group balancer.Group, service *corev1.Service, all []*balancer.Balancer) bool {
	in := s.modeInput(service)
	return !in.decide(all).Placement.Serves(group) && !in.IsOn(in.identity, group, all)
}

func hasPause(service *corev1.Service) bool {
	paused, _ := annotation.Pauses(service.Annotations)
	return paused
}

// pause returns State.Pause.
func (s Settings) pause(service *corev1.Service, state State, topology Topology) error {
	by := s.pausedBy(service, state.Group, topology)
	if by == nil {
		return nil
	}
	cause := "robotlb/paused is set"
	if _, unreadable := annotation.Pauses(by.Annotations); unreadable {
		cause = `robotlb/paused is neither "true" nor "false"`
	}
	if by != service {
		cause += fmt.Sprintf(" on Service %s, which shares the balancer", by.Name)
	}
	effect := "robotlb does not change the balancer, and its targets do not follow the nodes"
	switch {
	case state.Role == Release:
		effect = "the Service is not removed from its balancer, and a deletion waits"
	case state.Group.Guests:
		effect = "robotlb does not change this namespace's listeners, even if their grant is withdrawn"
	case state.Group.IsClusterWide():
		effect = "robotlb does not change this namespace's listeners. The targets and other settings still follow the balancer's Services in other namespaces"
	}
	return notice.Stop(notice.Paused, "%s, so %s. Remove the annotation to resume; that undoes changes made by hand.", cause, effect)
}
