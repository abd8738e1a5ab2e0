// Package desired works out, with no I/O, what a Service asks of Hetzner: from
// the Service, the Nodes, its EndpointSlices and the operator's settings.
package desired

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/policy"
)

// Finalizer holds a Service until its balancer is deleted or retained. It is the Rust robotlb's.
const Finalizer = "robotlb/finalizer"

// Settings are the operator's settings that shape a balancer.
type Settings struct {
	Cluster owner.Cluster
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
	// ReplaceHCCM has Services without a class served as HCCM would, with HCCMDefaults.
	ReplaceHCCM  bool
	HCCMDefaults annotation.Values

	// Now is the time for which states are worked out.
	Now time.Time

	// limits are set by Under.
	limits policy.Limits
}

// Role is what robotlb has to do with a Service.
type Role int

// The roles.
const (
	// Ignore is for a Service that is not ours, or has robotlb/ignore.
	Ignore Role = iota
	// Serve is for a Service that should have a balancer.
	Serve
	// Release is for a Service that has our finalizer, or that of the HCCM that we replace, and should have no balancer.
	Release
)

// Role decides by type, class and finalizer. A Service's class and status are
// cleared with its type, so only the finalizer tells that it was ours.
func (s Settings) Role(service *corev1.Service) Role {
	switch {
	case annotation.Ignores(service.Annotations):
		return Ignore
	case s.Matches(service) && service.DeletionTimestamp == nil:
		return Serve
	case slices.Contains(service.Finalizers, Finalizer), s.CleansUpForHCCM(service):
		return Release
	default:
		return Ignore
	}
}

// MayOwnBalancer reports whether a balancer with robotlb's labels can be the Service's. That includes
// one of HCCM's Services, since going back to HCCM leaves the labels in place.
func (s Settings) MayOwnBalancer(service *corev1.Service) bool {
	return s.IsReported(service) || service.Spec.LoadBalancerClass == nil && HasCloudFinalizer(service)
}

// IsReported reports whether a Service is robotlb's, or would be without robotlb/ignore.
func (s Settings) IsReported(service *corev1.Service) bool {
	return s.Role(service) != Ignore || annotation.Ignores(service.Annotations)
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

// Topology is what surrounds a Service: the part of the cluster that decides its targets, and the project's balancers.
type Topology struct {
	Nodes []*corev1.Node
	// Slices are the Service's own.
	Slices []*discoveryv1.EndpointSlice
	// Balancers may be stale or missing. State.IsOutdated notices where that matters.
	Balancers []*balancer.Balancer
	// Unlisted says that they have not been read yet.
	Unlisted bool
	// Peers is nil if there are no other Services.
	Peers Peers

	// peerNodes stands in for Nodes while the Service is looked at for another member's plan.
	peerNodes *peerNodes
}

func (t Topology) services() []*corev1.Service {
	if t.Peers == nil {
		return nil
	}
	return t.Peers.Services()
}

// For works out the state that a Service asks for.
func (s Settings) For(service *corev1.Service, topology Topology) State {
	if s.Role(service) == Ignore {
		return State{}
	}
	title := s.TitleTo(service, topology)
	if title.LeftAlone() {
		return leftAlone(title)
	}
	input := s.modeInput(service)
	state := s.stateFor(service, topology, input)
	state.Title, state.Formers = title, input.FormersLeft(state.Identity, topology.Balancers)
	if state.Move() != owner.NoMove && state.Err == nil {
		input.forOther = true
		other := s.stateFor(service, topology, input)
		other.seal(topology.Balancers)
		state.Other = &other
	}
	state.seal(topology.Balancers)
	return state
}

// stateFor works out the state of one balancer, but for its hash.
func (s Settings) stateFor(service *corev1.Service, topology Topology, input modeInput) State {
	state := State{Role: s.Role(service), Key: KeyOf(service), ReconcileAt: service.Annotations[annotation.ReconcileAt.Key()], modeInput: input}
	state.settings, state.service, state.peers, state.nodes = &s, service, topology.Peers, topology.Nodes
	state.Served, state.Consent = s.ServedSign(service), consentOf(service, input.AllowAddressChange)
	state.mode = input.decide(topology.Balancers)
	state.Identity, state.Group = input.identityAs(state.mode.AsHCCM), input.groupIn(state.mode.Placement)
	state.ForbidsRetain, state.RetainRefused = s.forbidsRetain(service, state.mode)
	if input.forOther {
		// The Service's address is that of the first balancer.
		state.Identity = withoutAddress(state.Identity)
		if state.mode.Placement.Move == owner.Leaving {
			state.Role = Release
		}
	}
	state.Pause = s.pause(service, state, topology)
	if !state.Group.IsZero() {
		state.membership = &membership{group: state.Group, settings: s, service: service, topology: topology, self: Member{Key: state.Key}}
	}
	switch {
	case state.Role == Release:
		s.release(&state, service)
	case state.mode.AsHCCM && !s.ReplaceHCCM:
		state.switchedOff = true
	case state.mode.AsHCCM && ReadStored(service).Takeover == TakenOver && HasCloudFinalizer(service):
		state.Err = ErrHCCMRuns
	default:
		s.serve(&state, service, topology)
	}
	return state
}

func withoutAddress(id owner.Identity) owner.Identity {
	id.Published, id.PublishesHostname, id.LastAddress, id.LastBalancer = nil, false, netip.Addr{}, 0
	return id
}

// builderFor returns the builder of a state's spec, and settles the state's mode.
func (s Settings) builderFor(state *State, service *corev1.Service, topology Topology) *builder {
	b := s.newBuilder(service, topology, state.mode, state.Group)
	b.checkPlacement(state.modeInput.Sharing, state.mode.Placement)
	if b.keepsPublic() {
		// Nearly every other setting depends on this one, so it cannot wait for package resolve.
		state.modeInput.keepsPublic, state.modeInput.defaultPublic = true, b.values.Public
		state.mode = state.modeInput.decide(topology.Balancers)
		b.keepPublic(state.mode.Public)
	}
	b.checkExposureByMove(state.mode)
	return b
}

func (s Settings) serve(state *State, service *corev1.Service, topology Topology) {
	b := s.builderFor(state, service, topology)
	spec := b.spec()
	if err := b.checkFamily(topology.Nodes); err != nil {
		b.invalidate(balancer.PartTargets, err)
		spec.Problem, spec.Kept.Invalid = b.problem, b.invalid
	}
	// Another member's sync can open a port for a Service that has no finalizer yet.
	holdsPort := func(shared *balancer.Balancer) bool { return owner.HasMember(shared, s.Cluster, KeyOf(service)) }
	if b.problem != nil && !s.wasServed(service) && !slices.ContainsFunc(topology.Balancers, holdsPort) {
		state.Report, state.Err = b.Report, b.problem
		return
	}
	if state.modeInput.forOther {
		spec.Identity, spec.Lingers = withoutAddress(spec.Identity), state.Move() == owner.Lingering
	}
	if topology.peerNodes != nil {
		if state.Spec = spec; b.shares() {
			state.membership.self = topology.peerNodes.addTo(b.member(spec, state.ForbidsRetain), b)
		}
		return
	}
	b.chooseNodes(&spec, topology)
	if s.limits.MaxBalancers != nil {
		spec.Neighbours = s.neighbours(service, topology.services())
	}
	if b.shares() {
		b.withOthersNodes(&spec, topology)
		state.membership.self = b.member(spec, state.ForbidsRetain)
		state.membership.self.Cordons = b.cordons(spec.Nodes, topology)
	}
	state.Spec, state.Publishing = spec, b.publishing(spec)
	state.Report = b.Report
}

// wasServed reports whether the Service may have a live balancer. If not, a broken setting costs no request.
func (s Settings) wasServed(service *corev1.Service) bool {
	stored := ReadStored(service)
	return slices.Contains(service.Finalizers, Finalizer) || s.CleansUpForHCCM(service) || stored.HasIngress() || stored.Health != ""
}

func (s Settings) release(state *State, service *corev1.Service) {
	if s.limits.Unknown && state.Pause == nil {
		// The rule may say to retain the balancer, or forbid that.
		state.Pause = errPolicyUnusable
	}
	_, deletion, ordersCertificates := annotation.ForRelease(service.Annotations, s.defaultsFor(state.mode))
	if deletion == annotation.Retain && state.ForbidsRetain {
		deletion, state.Warnings = annotation.Delete, []notice.Notice{notRetained}
	}
	// A shared balancer has the protection only if the member that gives the settings asks for it.
	if state.membership != nil && !state.ForbidsRetain && annotation.Protects(service.Annotations, s.defaultsFor(state.mode)) {
		deletion = annotation.Retain
	}
	state.Release = Departure{
		Retain:             deletion == annotation.Retain || state.mode.Placement.Retain,
		StillLoadBalancer:  service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.DeletionTimestamp == nil && !state.modeInput.forOther,
		MayOwnCertificates: ordersCertificates,
		Deleted:            service.DeletionTimestamp != nil,
	}
}

// IdentityOf is Identity for a Service whose other annotations may be invalid.
func (s Settings) IdentityOf(service *corev1.Service) owner.Identity {
	name, _, _ := annotation.ForRelease(service.Annotations, s.Defaults)
	return s.Identity(service, name)
}

// Identity gathers what decides which balancer is the Service's.
func (s Settings) Identity(service *corev1.Service, requestedName string) owner.Identity {
	stored := ReadStored(service)
	identity := owner.Identity{
		Owner:              owner.Owner{Cluster: s.Cluster, Namespace: service.Namespace, Name: service.Name, UID: string(service.UID)},
		RequestedName:      requestedName,
		Tenant:             s.limits.Applies,
		Ports:              tcpPorts(service),
		AllowsInterruption: annotation.AllowsInterruption(service.Annotations),
		GaveBalancerAway:   stored.ReportsHandedOver(),
		NodePorts:          NodePorts(service),
		Externals:          stored.Externals(),
		GuestOf:            service.Annotations[annotation.GuestOf.Key()],
		Created:            service.CreationTimestamp.Time,

		Published: stored.Published(), PublishesHostname: stored.HasHostname(), LastAddress: stored.LastAddress, LastBalancer: stored.LastBalancer,
	}
	if class := service.Spec.LoadBalancerClass; class != nil {
		// HCCM never serves a Service that has a class.
		identity.Owner.Class = *class
		return identity
	}
	identity.HCCM.WasServed = HasCloudFinalizer(service) || stored.Takeover != NoTakeover
	identity.HCCM.Name = service.Annotations[annotation.HCCMPrefix+"name"]
	for key := range service.Annotations {
		if strings.HasPrefix(key, annotation.HCCMPrefix) {
			identity.HCCM.Accepted = HasCloudFinalizer(service)
		}
	}
	return identity
}
