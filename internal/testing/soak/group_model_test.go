package soak

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/hetznersim"
)

// The oracle for groups looks at a balancer as a client does: a listener is the Service's whose nodePort
// it forwards to, and a Service is on the balancer whose address it shows.

const (
	labelShared       = "robotlb/shared-balancer"
	labelSettingsFrom = "robotlb/settings-from"
)

// place is a group, or a Service's own balancer.
type place struct {
	shared bool
	key
}

func placeAskedBy(s *corev1.Service) place {
	name := s.Annotations[prefix+sharedBalancer]
	if name == "" {
		return place{key: keyOf(s)}
	}
	if name, clusterWide := strings.CutPrefix(name, "cluster:"); clusterWide {
		return place{true, key{Name: name}}
	}
	return place{true, key{Namespace: s.Namespace, Name: name}}
}

func placeOf(b hetznersim.Balancer) place {
	if name := b.Labels[labelShared]; name != "" {
		return place{true, key{Namespace: b.Labels[labelNamespace], Name: name}}
	}
	return place{key: key{Namespace: b.Labels[labelNamespace], Name: b.Labels[labelName]}}
}

// portHolder returns the member that a shared balancer's labels name for a port.
func portHolder(b hetznersim.Balancer, port int) key {
	return memberIn(b, "robotlb/port-"+strconv.Itoa(port))
}

func memberIn(b hetznersim.Balancer, label string) key {
	namespace, name, _ := strings.Cut(b.Labels[label], ".")
	return key{Namespace: namespace, Name: name}
}

func retained(b hetznersim.Balancer) bool { return b.Labels[labelRetained] != "" }

// shows reports whether the Service has an address of the balancer. Private addresses repeat across
// networks and over time, so the balancer must also be the one that had the address when it was published.
func (g *groupWorld) shows(s *corev1.Service, b hetznersim.Balancer) bool {
	return s != nil && showsAddressOf(s, b) && g.published[s.UID] == b.ID
}

func (g *groupWorld) balancerShownBy(s *corev1.Service) (hetznersim.Balancer, bool) {
	if s == nil {
		return hetznersim.Balancer{}, false
	}
	b, exists := g.sim.Balancer(g.published[s.UID])
	return b, exists && g.shows(s, b)
}

func showsAddressOf(s *corev1.Service, b hetznersim.Balancer) bool {
	ingress := s.Status.LoadBalancer.Ingress
	return len(ingress) > 0 && !slices.ContainsFunc(ingress, func(entry corev1.LoadBalancerIngress) bool {
		return entry.IP != b.PrivateIP.String() && (b.PrivateOnly || entry.IP != b.IPv4.Addr.String() && entry.IP != b.IPv6.Addr.String())
	})
}

// asksFor reports whether a listener leads to a port of the Service. One that is ignored still has clients.
func asksFor(s *corev1.Service, listener hetznersim.Service) bool {
	return s != nil && s.DeletionTimestamp == nil && s.Spec.Type == corev1.ServiceTypeLoadBalancer &&
		slices.ContainsFunc(s.Spec.Ports, func(port corev1.ServicePort) bool {
			return int(port.Port) == listener.ListenPort && int(port.NodePort) == listener.DestinationPort
		})
}

func listensFor(b hetznersim.Balancer, s *corev1.Service) bool {
	return slices.ContainsFunc(b.Services, func(listener hetznersim.Service) bool { return asksFor(s, listener) })
}

// destinationOf returns the Service that a listener leads to, or nil.
func (w *world) destinationOf(listener hetznersim.Service) *corev1.Service {
	for _, s := range w.services {
		if asksFor(s, listener) {
			return s
		}
	}
	return nil
}

// hasLedTo reports whether a listener was made for a Service of this name, whatever has become of that since.
func (g *groupWorld) hasLedTo(listener hetznersim.Service, k key) bool {
	return keyOfDestination(g.destinationOf(listener)) == k ||
		slices.ContainsFunc(g.superseded, func(old serviceVersion) bool { return old.key == k && asksFor(old.service, listener) })
}

func (g *groupWorld) hasListenerFor(b hetznersim.Balancer, k key) bool {
	return slices.ContainsFunc(b.Services, func(listener hetznersim.Service) bool { return g.hasLedTo(listener, k) })
}

func keyOfDestination(s *corev1.Service) key {
	if s == nil {
		return key{}
	}
	return keyOf(s)
}

// served lists the Services whose clients reach them through the balancer.
func (g *groupWorld) served(b hetznersim.Balancer) []*corev1.Service {
	var found []*corev1.Service
	for _, k := range g.keys {
		if s := g.services[k]; g.shows(s, b) && listensFor(b, s) {
			found = append(found, s)
		}
	}
	return found
}

// neighbours lists the others that are served by a Service's balancer.
func (g *groupWorld) neighbours(k key) []*corev1.Service {
	b, found := g.balancerShownBy(g.services[k])
	if !found {
		return nil
	}
	return slices.DeleteFunc(g.served(b), func(s *corev1.Service) bool { return keyOf(s) == k })
}

func listenerOn(b hetznersim.Balancer, port int) (hetznersim.Service, bool) {
	if i := slices.IndexFunc(b.Services, func(l hetznersim.Service) bool { return l.ListenPort == port }); i >= 0 {
		return b.Services[i], true
	}
	return hetznersim.Service{}, false
}

// needs reports whether a node must be a target for the Service's sake.
func (s serviceModel) needs(m *machine) bool {
	selector := s.value("node-selector")
	selected := func(m *machine) bool { return m.joined && (selector == "" || selector == "pool="+m.pool) }
	return selected(m) && s.placement().on(m) == readyPods && (!m.cordoned || !s.avoidsCordoned(selected))
}

// changesKindOfTargets reports whether the balancer's way to the nodes is to change, if the Service has its say.
func (s serviceModel) changesKindOfTargets(b hetznersim.Balancer) bool {
	return s.network() != b.Network || slices.ContainsFunc(b.Targets, func(t hetznersim.Target) bool { return t.Private() != (b.Network != 0) })
}

// hangsOnOneServer reports whether a cloud server is all that serves the Service, so that it cannot change its address.
func (s serviceModel) hangsOnOneServer() bool {
	needed := slices.DeleteFunc(slices.Clone(s.topology.machines), func(m *machine) bool { return !s.needs(m) })
	return len(needed) == 1 && needed[0].server != 0
}

func reaches(targets []hetznersim.Target, m *machine) bool {
	return slices.ContainsFunc(targets, m.answersOn)
}
