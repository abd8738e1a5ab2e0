package desired

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/slicex"
)

// asGuest sets aside the settings that are for the owner of the balancer to choose.
func (b *builder) asGuest(ownersTargets bool) {
	theirs := balancer.SharedParts &^ balancer.PartPublicInterface
	if ownersTargets {
		theirs |= balancer.PartTargets
		b.values.NodeSelector, b.settings.IgnoreExclusionLabel, b.ignoresCordons = nil, true, true
	}
	if keys := b.values.AnnotatedKeys(theirs); len(keys) > 0 {
		b.Warn(notice.SharedSettingIgnored, "These annotations have no effect on a guest, because they are for the balancer's owner to choose: %s. Remove them.", notice.List(keys))
	}
	for _, port := range servicePorts(b.service) {
		if v := b.portValues[port.Number]; len(v.Domains) > 0 {
			b.invalidatePort(port.Number, balancer.PartProtocol, contradiction(
				"%s asks for a managed certificate, which robotlb cannot keep track of for a guest. Have the balancer's owner create it, and name it in robotlb/lb-certificates.",
				v.Origin(annotation.CertificateDomains)))
		}
	}
}

// hostsOf returns the groups of the balancers on which a Service is a guest, or asks to be.
func hostsOf(service *corev1.Service, cluster owner.Cluster, all []*balancer.Balancer) []balancer.Group {
	id, named := guestIdentity(service, cluster), GroupOf(service)
	groups := slicex.Map(slicex.Without(id.Externals, func(e owner.External) bool { return e.Whole }), func(e owner.External) balancer.Group { return balancer.GuestsOf(e.BalancerID) })
	if host := id.FindHost(named, all); host.Host != 0 && !slices.Contains(groups, host) {
		groups = append(groups, host)
	}
	return groups
}

// guestsOf returns the Services to which a host grants a port, or that remember having something there.
func guestsOf(group balancer.Group, cluster owner.Cluster, services []*corev1.Service, all []*balancer.Balancer) []*corev1.Service {
	grant := owner.GrantOf(balancer.WithID(all, group.Host), cluster)
	return slices.SortedFunc(slices.Values(slicex.Filter(services, func(service *corev1.Service) bool {
		return grant.Names(KeyOf(service)) || !ReadStored(service).Externals().Of(group.Host).IsEmpty()
	})), ByAge)
}

func guestIdentity(service *corev1.Service, cluster owner.Cluster) owner.Identity {
	return Settings{Cluster: cluster}.Identity(service, "")
}

// hostView is what a guest's hash covers of its host and of the other guests.
type hostView struct {
	Public bool
	Grant  owner.Grant
	// Cordons are the guest's own, if robotlb adds its targets.
	Cordons Cordons
	// Added are the targets that this guest has to remember too.
	Added []netip.Addr
	// Guests change when a Service vanishes, whose listener another then closes.
	Guests []balancer.Key
}

func (m *membership) viewOfHost(b *balancer.Balancer, all []*balancer.Balancer) *hostView {
	services := m.services(all)
	return &hostView{
		Public: b.Public, Grant: owner.GrantOf(b, m.settings.Cluster), Guests: slicex.Map(services, KeyOf), Cordons: m.self.Cordons,
		Added: owner.AddedTargets(slicex.Map(services, func(service *corev1.Service) owner.External { return ReadStored(service).Externals().Of(b.ID) })),
	}
}

// noteGuest notes what a Service has on the host.
func (members *Members) noteGuest(member *Member, id owner.Identity, host *balancer.Balancer) {
	member.External, members.HostTaken = id.GuestOn(host), members.HostTaken || id.HasWhole(host)
}

// identityOf takes the Service's own from the state, which knows what the sync has stored so far.
func (m *membership) identityOf(service *corev1.Service, self State) owner.Identity {
	if service == m.service {
		return self.Identity
	}
	return m.settings.Identity(service, "")
}

// Remembering returns the state as it is once the Service's status has stored more of another tool's balancer.
func (s State) Remembering(external owner.External) State {
	s.Identity.Externals = s.Identity.Externals.With(external)
	return s
}
