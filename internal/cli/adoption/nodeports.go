package adoption

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/owner"
	"robotlb/internal/slicex"
)

// NodePortChange gives a Service's port the nodePort that its listener forwards to.
type NodePortChange struct {
	Service        balancer.Key
	Port, From, To int
}

// InDefaultRange reports whether an API server that has no other range of nodePorts accepts the change.
func (c NodePortChange) InDefaultRange() bool { return c.To >= 30000 && c.To <= 32767 }

const switches = "port %d switches to the Service's own. New connections can then fail for about 3 s."

// Prepare adds the nodePort changes to a move. Its error names all that stands in the way.
func (c Cluster) Prepare(m Move) (Move, error) {
	var problems []error
	for _, service := range m.Services {
		key := desired.KeyOf(service)
		if paused, _ := annotation.Pauses(service.Annotations); paused {
			problems = append(problems, fmt.Errorf("%s is paused, so the operator would not move it; remove robotlb/paused first", key))
		}
		if !c.HasReadyPod[key] {
			problems = append(problems, fmt.Errorf("%s has no ready Pod, so its requests would fail; start its Pods first", key))
		}
	}
	survey := c.Settings.Survey(c.Project, c.Services, c.Nodes, func(string) desired.Settings { return c.Settings })
	others := survey.OthersOn(m.Balancer, balancer.Key{})
	for _, l := range m.Balancer.Listeners {
		service, port := m.holder(l)
		if service == nil || int(port.NodePort) == l.NodePort {
			continue
		}
		key, user := desired.KeyOf(service), c.userOf(l.NodePort, service)
		switch {
		case user == nil:
			change := NodePortChange{key, l.Port, int(port.NodePort), l.NodePort}
			if m.NodePorts = append(m.NodePorts, change); !change.InDefaultRange() {
				m.Notes = append(m.Notes, fmt.Sprintf("If this cluster does not allow nodePort %d, "+switches, l.NodePort, l.Port))
			}
		case slices.ContainsFunc(others, func(o owner.Other) bool { return o.Listener.Port == l.Port && o.Previous }):
			m.Notes = append(m.Notes, fmt.Sprintf("%s keeps nodePort %d, so "+switches, desired.KeyOf(user), l.NodePort, l.Port))
		default:
			problems = append(problems, fmt.Errorf("port %d of %s needs nodePort %d, which %s has; give that Service another nodePort, or re-create it if this is its healthCheckNodePort",
				l.Port, key, l.NodePort, desired.KeyOf(user)))
		}
	}
	return m, errors.Join(problems...)
}

// WithNodePorts returns a copy of the Service with those of the changes that are about it.
func WithNodePorts(service *corev1.Service, changes ...NodePortChange) *corev1.Service {
	service = service.DeepCopy()
	for _, change := range changes {
		for i, port := range service.Spec.Ports {
			if change.Service == desired.KeyOf(service) && isTCP(port, change.Port) {
				service.Spec.Ports[i].NodePort = int32(change.To)
			}
		}
	}
	return service
}

// holder returns the Service that has the listener's port, or nil. Of several, it prefers the one that has it there.
func (m Move) holder(l balancer.Listener) (holder *corev1.Service, port corev1.ServicePort) {
	for _, service := range m.Services {
		own, found := slicex.Find(service.Spec.Ports, func(p corev1.ServicePort) bool { return isTCP(p, l.Port) })
		if found && (holder == nil || owner.MembershipOf(m.Balancer).Ports[l.Port] == owner.HolderFor(desired.KeyOf(service))) {
			holder, port = service, own
		}
	}
	return holder, port
}

// userOf returns the Service that keeps the heir from having a nodePort, or nil.
func (c Cluster) userOf(nodePort int, heir *corev1.Service) *corev1.Service {
	user, _ := slicex.Find(c.Services, func(s *corev1.Service) bool {
		return int(s.Spec.HealthCheckNodePort) == nodePort ||
			s != heir && slices.ContainsFunc(s.Spec.Ports, func(p corev1.ServicePort) bool { return int(p.NodePort) == nodePort })
	})
	return user
}

func isTCP(p corev1.ServicePort, port int) bool {
	return int(p.Port) == port && p.Protocol == corev1.ProtocolTCP
}
