package desired

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/owner"
)

// Peers is the rest of the cluster. It is not asked in the usual reconcile, of a Service that has a balancer of its own.
type Peers interface {
	// Services lists those that may own a balancer.
	Services() []*corev1.Service
	// AllServices lists those of every type and class.
	AllServices() []*corev1.Service
	Slices(service balancer.Key) []*discoveryv1.EndpointSlice
	// SettingsFor reports false if the namespace's rule is not known.
	SettingsFor(namespace string) (Settings, bool)
}

// KeyOf returns the Service's namespace and name.
func KeyOf(service *corev1.Service) balancer.Key {
	return balancer.Key{Namespace: service.Namespace, Name: service.Name}
}

// GroupOf returns the group that a Service names, or the zero Group.
func GroupOf(service *corev1.Service) balancer.Group {
	return annotation.SharingOf(service.Namespace, service.Annotations).Group
}

// GroupsOf returns the group that a Service names, and those whose balancers name it.
func GroupsOf(service *corev1.Service, cluster owner.Cluster, all []*balancer.Balancer) []balancer.Group {
	groups := hostsOf(service, cluster, all)
	if group := GroupOf(service); !group.IsZero() && !group.Guests {
		groups = append(groups, group)
	}
	for _, b := range all {
		if owner.HasMember(b, cluster, KeyOf(service)) && !slices.Contains(groups, owner.GroupOf(b)) {
			groups = append(groups, owner.GroupOf(b))
		}
	}
	return groups
}

// InGroup returns, the oldest first, the Services that name a group or that its balancer still names, as a member or in a reservation.
func InGroup(group balancer.Group, cluster owner.Cluster, services []*corev1.Service, all []*balancer.Balancer, now time.Time) []*corev1.Service {
	if group.Guests {
		return guestsOf(group, cluster, services, all)
	}
	named := map[owner.Holder]bool{}
	for _, b := range all {
		if owner.GroupOf(b) == group && (owner.InCluster(b, cluster) || owner.ServiceUID(b) == owner.OfGroup(group, cluster).UID) {
			for _, holder := range owner.MembershipOf(b).Members() {
				named[holder] = true
			}
			for _, reservation := range owner.ReservationsIn(b.Labels, now) {
				named[reservation.Holder] = true
			}
		}
	}
	var found []*corev1.Service
	for _, service := range services {
		if (group.IsClusterWide() || service.Namespace == group.Namespace) && (named[owner.HolderFor(KeyOf(service))] || annotation.MayName(service.Annotations, group) && GroupOf(service) == group) {
			found = append(found, service)
		}
	}
	slices.SortFunc(found, ByAge)
	return found
}

// ByAge orders Services from the oldest to those that are not created yet.
func ByAge(a, b *corev1.Service) int {
	isNew := func(service *corev1.Service) int {
		if service.CreationTimestamp.IsZero() {
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(isNew(a), isNew(b)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// membership is a Service's view of the group that it is in.
type membership struct {
	group    balancer.Group
	settings Settings
	service  *corev1.Service
	topology Topology
	// self is not active if the Service is to leave the balancer.
	self Member
}

// inGroup leaves out a later Service that another controller serves. Labels go by name, so they fit that too.
func (s Settings) inGroup(group balancer.Group, topology Topology) []*corev1.Service {
	return slices.DeleteFunc(InGroup(group, s.Cluster, topology.services(), topology.Balancers, s.Now), func(service *corev1.Service) bool {
		return s.TitleTo(service, topology).LeftAlone()
	})
}

// services lists the group's Services, with this one as the reconcile has it.
func (m *membership) services(all []*balancer.Balancer) []*corev1.Service {
	services := m.settings.inGroup(m.group, Topology{Balancers: all, Peers: m.topology.Peers})
	services = append(slices.DeleteFunc(services, func(other *corev1.Service) bool { return KeyOf(other) == m.self.Key }), m.service)
	slices.SortFunc(services, ByAge)
	return services
}

// members works out what all members ask for. That reads the annotations of each, so it is done only for a plan.
func (m *membership) members(self State, all []*balancer.Balancer) Members {
	members := Members{Group: m.group, Identity: self.Identity, Self: m.self.Key}
	match, exists := self.Find(all)
	var named []owner.Holder
	if exists {
		named = owner.MembershipOf(match.Balancer).Members()
	}
	var retained *Conversion
	nodes := newPeerNodes(m.topology.Nodes)
	for _, service := range m.services(all) {
		state, member := self, m.self
		if service != m.service {
			state, member = m.peer(service, all, nodes)
		}
		if exists && m.group.Guests {
			members.noteGuest(&member, m.identityOf(service, self), match.Balancer)
		}
		if member.Active || service == m.service || slices.Contains(named, member.Holder()) || !member.External.IsEmpty() {
			members.All = append(members.All, member)
		}
		// A group is founded with a balancer that a member uses, or else with one that was retained for a member.
		if !exists && !m.group.Guests && member.Active && state.mode.Placement.On == m.group {
			members.Converted, retained = cmp.Or(members.Converted, state.conversion(all)), cmp.Or(retained, state.retainedBalancer(all))
		}
	}
	members.Converted = cmp.Or(members.Converted, retained)
	plain := &builder{settings: m.settings, service: &corev1.Service{}, group: m.group, ignoresCordons: true}
	members.Eligible = plain.nodes(m.topology)
	members.Unusable = plain.unusableNodes(members.Eligible, m.topology)
	return members
}

// peer returns what another Service asks of the group's balancer.
func (m *membership) peer(service *corev1.Service, all []*balancer.Balancer, nodes *peerNodes) (State, Member) {
	settings, known := m.topology.Peers.SettingsFor(service.Namespace)
	if !known || settings.Role(service) != Serve {
		return State{}, m.settings.inactiveMember(service)
	}
	topology := Topology{Slices: m.topology.Peers.Slices(KeyOf(service)), Balancers: all, peerNodes: nodes}
	input := settings.modeInput(service)
	state := settings.stateFor(service, topology, input)
	p := state.mode.Placement
	if !p.Serves(m.group) || m.isPausedElsewhere(service, settings) {
		return State{}, m.settings.inactiveMember(service)
	}
	if input.forOther = p.On != m.group; input.forOther {
		state = settings.stateFor(service, topology, input)
	}
	if state.Err != nil || state.membership == nil {
		return State{}, m.settings.inactiveMember(service)
	}
	return state, state.membership.self
}

// isPausedElsewhere reports whether a Service of another namespace is paused. The own namespace's pause
// stops the writes anyway, and the plan should then show what resuming would do.
func (m *membership) isPausedElsewhere(service *corev1.Service, its Settings) bool {
	return service.Namespace != m.service.Namespace && its.pausedBy(service, m.group, m.topology) != nil
}

func (s State) retainedBalancer(all []*balancer.Balancer) *Conversion {
	if match, found := s.Identity.Find(all); found && owner.Retained(match.Balancer) && s.Spec.Problem == nil && s.HasPorts() {
		return &Conversion{User: s.Key, Match: match}
	}
	return nil
}
