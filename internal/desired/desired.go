// Package desired works out, with no I/O, what a Service asks of Hetzner: from
// the Service, the Nodes, its EndpointSlices and the operator's settings.
package desired

import (
	"cmp"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/plan"
)

// Finalizer holds a Service until its balancer is deleted or retained. It is the Rust robotlb's.
const Finalizer = "robotlb/finalizer"

// ConditionType is the condition that says whether a Service's balancer is up to date.
const ConditionType = "robotlb/Ready"

// HealthCondition is the condition that says whether every port of the balancer has a healthy target.
const HealthCondition = "robotlb/TargetsHealthy"

// WritePendingCondition is on a Service only while a request to Hetzner may still take effect.
const WritePendingCondition = "robotlb/WritePending"

// Settings are the operator's settings that shape a balancer.
type Settings struct {
	Cluster balancer.Cluster
	// Class is the loadBalancerClass that robotlb serves.
	Class string
	// RequireClass leaves Services without a class alone.
	RequireClass bool
	// StaticNodes makes the node selector alone choose the targets.
	StaticNodes          bool
	IgnoreExclusionLabel bool
	// PrimaryIPsAllowed says that the operator lets Services pick Primary IPs.
	PrimaryIPsAllowed bool
	Defaults          annotation.Values
}

// Role is what robotlb has to do with a Service.
type Role int

// The roles.
const (
	// Ignore is for a Service that is not ours and never was.
	Ignore Role = iota
	// Serve is for a Service that should have a balancer.
	Serve
	// Release is for a Service that has our finalizer and should have no balancer.
	Release
)

// Role decides by type, class and finalizer. A Service's class and status are
// cleared with its type, so only the finalizer tells that it was ours.
func (s Settings) Role(service *corev1.Service) Role {
	switch {
	case s.Matches(service) && service.DeletionTimestamp == nil:
		return Serve
	case slices.Contains(service.Finalizers, Finalizer):
		return Release
	default:
		return Ignore
	}
}

// Matches reports whether the Service's type and class are those that robotlb serves.
func (s Settings) Matches(service *corev1.Service) bool {
	if service.Spec.Type != corev1.ServiceTypeLoadBalancer {
		return false
	}
	if class := service.Spec.LoadBalancerClass; class != nil {
		return *class == s.Class
	}
	return !s.RequireClass
}

// Topology is the part of the cluster that decides a Service's targets.
type Topology struct {
	Nodes []*corev1.Node
	// Slices are the Service's own.
	Slices []*discoveryv1.EndpointSlice
}

// For works out the state that a Service asks for.
func (s Settings) For(service *corev1.Service, topology Topology) State {
	state := State{Role: s.Role(service)}
	if state.Role == Ignore {
		return state
	}
	state.Key = balancer.Key{Namespace: service.Namespace, Name: service.Name}
	state.Identity, state.ReconcileAt = s.IdentityOf(service), service.Annotations[annotation.ReconcileAt.Key()]
	switch state.Role {
	case Release:
		state.Release = s.release(service)
	default:
		s.serve(&state, service, topology)
	}
	state.Hash = hash(service, state)
	return state
}

// Check validates a Service by itself, for when there is no cluster to ask for nodes. It takes the
// Service for a new one.
func (s Settings) Check(service *corev1.Service) State {
	state := State{Role: s.Role(service)}
	if state.Role == Serve {
		b := s.newBuilder(service, Topology{})
		state.Spec = b.spec()
		state.Warnings, state.Err = b.warnings, cmp.Or(b.problem, plan.CheckPrivacy(state.Spec))
	}
	return state
}

func (s Settings) serve(state *State, service *corev1.Service, topology Topology) {
	b := s.newBuilder(service, topology)
	spec := b.spec()
	if b.problem != nil && !wasServed(service) {
		state.Warnings, state.Err = b.warnings, b.problem
		return
	}
	b.chooseNodes(&spec, topology)
	state.Spec, state.Publishing, state.Warnings = spec, b.publishing(spec), b.warnings
}

// wasServed reports whether the Service may have a live balancer. If not, a broken setting costs no request.
func wasServed(service *corev1.Service) bool {
	return slices.Contains(service.Finalizers, Finalizer) || len(service.Status.LoadBalancer.Ingress) > 0
}

func (s Settings) release(service *corev1.Service) balancer.Release {
	name, policy, ordersCertificates := annotation.ForRelease(service.Annotations, s.Defaults)
	return balancer.Release{
		Identity:           s.Identity(service, name),
		Retain:             policy == annotation.Retain,
		StillLoadBalancer:  service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.DeletionTimestamp == nil,
		MayOwnCertificates: ordersCertificates,
	}
}

// IdentityOf is Identity for a Service whose other annotations may be invalid.
func (s Settings) IdentityOf(service *corev1.Service) balancer.Identity {
	name, _, _ := annotation.ForRelease(service.Annotations, s.Defaults)
	return s.Identity(service, name)
}

// Identity gathers what decides which balancer is the Service's.
func (s Settings) Identity(service *corev1.Service, requestedName string) balancer.Identity {
	identity := balancer.Identity{
		Owner:         balancer.Owner{Cluster: s.Cluster, Namespace: service.Namespace, Name: service.Name, UID: string(service.UID)},
		RequestedName: requestedName,
	}
	if class := service.Spec.LoadBalancerClass; class != nil {
		identity.Owner.Class = *class
	}
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		if ip, err := netip.ParseAddr(ingress.IP); err == nil {
			identity.Published = append(identity.Published, ip)
		}
	}
	addHistory(&identity, service)
	return identity
}
