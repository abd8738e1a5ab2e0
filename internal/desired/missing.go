package desired

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/slicex"
)

// Served is what a Service shows of a balancer that served it. An address in the status is not
// enough, because the controller that had the Service before, or still competes for it, may have written it.
type Served int

// The signs.
const (
	NotServed Served = iota
	// ServedByPredecessor is a public address from the Rust robotlb, or from the HCCM that robotlb replaces, and no report since.
	ServedByPredecessor
	// ServedHere is HealthCondition.
	ServedHere
)

// ServedSign returns the sign that a Service has.
func (s Settings) ServedSign(service *corev1.Service) Served {
	id, stored := s.Identity(service, ""), ReadStored(service)
	switch {
	case s.Role(service) == Ignore || !slices.Contains(service.Finalizers, Finalizer) && (!s.ReplaceHCCM || !id.HCCM.Accepted):
		return NotServed
	case stored.Health != "":
		return ServedHere
	case !stored.Reported() && stored.Takeover == NoTakeover && len(id.Published) > 0 && !id.Published[0].IsPrivate():
		return ServedByPredecessor
	}
	return NotServed
}

// balancersMissing reports whether several of the Services' balancers are not in the project, and nothing
// there belongs to this cluster. That is what the token of another project looks like.
func (s Settings) balancersMissing(self *corev1.Service, topology Topology) bool {
	all := topology.Balancers
	if slices.ContainsFunc(all, func(b *balancer.Balancer) bool { return owner.InCluster(b, s.Cluster) }) {
		return false
	}
	services := slicex.Without(topology.services(), func(other *corev1.Service) bool { return KeyOf(other) == KeyOf(self) })
	services = append(services, self)
	return s.showSeveralBalancers(services) && !slices.ContainsFunc(services, func(service *corev1.Service) bool { return s.hasTraceIn(service, all) })
}

// showSeveralBalancers goes by the addresses. The Services on one balancer all have its main address, in the status or in the condition.
func (s Settings) showSeveralBalancers(services []*corev1.Service) bool {
	var first []netip.Addr
	for _, service := range services {
		addresses := s.Identity(service, "").Addresses()
		switch {
		case len(addresses) == 0 || s.ServedSign(service) == NotServed:
		case first == nil:
			first = addresses
		case !slices.ContainsFunc(addresses, func(ip netip.Addr) bool { return slices.Contains(first, ip) }):
			return true
		}
	}
	return false
}

// hasTraceIn reports whether a balancer without this cluster's ID shows that the project is the Service's.
// Other projects use the same private addresses, so one counts only on a balancer that looks handed away.
func (s Settings) hasTraceIn(service *corev1.Service, all []*balancer.Balancer) bool {
	id := s.IdentityOf(service)
	_, found := id.In(GroupOf(service)).Find(all)
	return found || slices.ContainsFunc(all, func(b *balancer.Balancer) bool {
		wasHandedAway := owner.EverHandedOver(b) && slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
			_, open := b.Listener(int(port.Port))
			return open
		})
		return (b.Public || wasHandedAway) && id.Had(b) || !id.Externals.Of(b.ID).IsEmpty() || id.Owner.UID != "" && owner.ServiceUID(b) == id.Owner.UID
	})
}

// Consent is whether a Service lets robotlb go on although the cluster's balancers are missing.
type Consent int

// The kinds of consent.
const (
	NoConsent Consent = iota
	// StaleConsent is robotlb/allow-address-change without ConsentCondition.
	StaleConsent
	Consents
)

func consentOf(service *corev1.Service, allowsAddressChange bool) Consent {
	switch {
	case !allowsAddressChange:
		return NoConsent
	case ReadStored(service).AwaitsConsent:
		return Consents
	}
	return StaleConsent
}

// Project is whether the token's project is taken for the one that has the cluster's balancers.
type Project int

// The verdicts.
const (
	ProjectUnread Project = iota
	ProjectTrusted
	// ProjectDoubted means that several balancers are missing, and none of the cluster's is left.
	ProjectDoubted
)

// JudgeProject returns an error if nothing may be done in the project. Begun says that the attempt has made a step.
func (s State) JudgeProject(all []*balancer.Balancer, begun bool) (Project, error) {
	// A release that has made a step has seen its balancer, and may have deleted the cluster's last one.
	if s.Role == Release && begun || !s.settings.balancersMissing(s.service, Topology{Balancers: all, Peers: s.peers}) {
		return ProjectTrusted, nil
	}
	return ProjectDoubted, s.refuseWhileMissing()
}

// refuseWhileMissing returns why nothing may be done while the cluster's balancers are missing, or nil.
func (s State) refuseWhileMissing() error {
	if s.Consent == Consents || s.Role == Release && s.Served == NotServed {
		return nil
	}
	effect, outcome := "no balancer is created, and the Services keep their addresses", "The Services then get new balancers with new addresses."
	if s.Role == Release {
		effect, outcome = "this Service keeps its finalizer, or its balancer would be left behind", "It is then released."
	}
	consent := `set robotlb/allow-address-change: "true" on this Service.`
	if s.Consent == StaleConsent {
		consent = "remove robotlb/allow-address-change, which this Service had already, wait for this message to change, and set it again."
	}
	return notice.Stop(notice.BalancersMissing,
		"The balancers of several Services are missing, and the Hetzner project has none of this cluster's. The token may be another project's, so %s. "+
			"Check ROBOTLB_HCLOUD_TOKEN or its file. If the balancers are really gone, %s %s", effect, consent, outcome)
}

// AddressGone reports whether robotlb has given the Service an address that no balancer has any more.
func (s State) AddressGone(all []*balancer.Balancer) bool {
	wasGiven := s.Served != NotServed || s.Identity.GaveBalancerAway && s.Identity.HasAddress()
	return s.Role == Serve && wasGiven && !s.modeInput.forOther &&
		!s.modeInput.IsOnAny(s.Identity, all) && !slices.ContainsFunc(all, s.Identity.Had)
}
