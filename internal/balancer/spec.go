package balancer

import "net/netip"

// AutoType asks for the smallest type that holds the Service.
const AutoType = "auto"

// Spec is the balancer that a Service asks for. It names networks, types and
// certificates as the user did; the planner resolves them.
type Spec struct {
	Identity

	// Location or Zone is set, not both. They apply at creation.
	Location, Zone string
	// LocationRequested says that the Service itself chose the location or zone. Only then is a mismatch
	// reported, so that changing the cluster-wide default causes no warnings for existing
	// balancers.
	LocationRequested bool
	Type              string
	Algorithm         Algorithm

	Network   string
	PrivateIP netip.Addr
	Subnet    netip.Prefix
	// PublicTargets says to reach the nodes by their public addresses although there is a Network.
	PublicTargets bool
	Public        bool
	// PrimaryIPs are addresses, names or IDs.
	PrimaryIPs []string
	ReverseDNS ReverseDNS

	Ports []Port
	// Nodes are sorted by name.
	Nodes []Node `json:"-"`
	// OtherNodes qualify too, but have only the kind of address that Network does not call for.
	// They count if the balancer's network is held and is not the one asked for.
	OtherNodes []Node `json:"-"`
	// UnusableNodes are not in Nodes and cannot serve either: they have no local endpoint, or are out of service.
	UnusableNodes []Node `json:"-"`
	// KeepsStandby says that Nodes may include nodes on standby.
	KeepsStandby bool
	// HealthCheckNodePort is 0 unless the Service's externalTrafficPolicy is Local.
	HealthCheckNodePort int

	ExtraLabels Labels
	Protect     bool
	// Unprotect says that the Service asks for protection to be off.
	Unprotect bool
	// RestrictsSources says that the Service expects a filter on client
	// addresses, and has not acknowledged that there is none.
	RestrictsSources bool
	SourceRanges     []netip.Prefix
	// PrivacyWish quotes an annotation or a field that asks for a private balancer in words that robotlb does
	// not obey. It is empty once the Service has set its public interface either way.
	PrivacyWish       string
	AllowInterruption bool

	// PrivateByDefault says that a default which spares public balancers in use is "private".
	// PublicAnnotated says that an annotation sets the public interface.
	PrivateByDefault, PublicAnnotated bool
	// WasPrivate says that the Service has had a private balancer, or closed public ports, and has not asked to be public since.
	WasPrivate bool `json:"-"`

	// Limits are the namespace's. Retains says that the balancer is to outlive the Service, if they forbid that.
	Limits  Limits
	Retains bool
	// Neighbours are the other Services of the namespace, if Limits counts its balancers.
	Neighbours []Neighbour `json:"-"`

	// AsHCCM is set only if Owner.AsHCCM is.
	AsHCCM HCCMSpec

	// Problem is the first of the Service's broken settings, and Held the parts that they decide.
	// The spec's values for those parts mean nothing.
	Problem error `json:"-"`
	Held    Parts
}

// ForbidsPublic reports whether the Service itself, and not a default, says that it must not be public.
func (s Spec) ForbidsPublic() bool { return s.PublicAnnotated && !s.Public }

// AsksForPublic is the opposite of ForbidsPublic. An annotation that cannot be read says neither.
func (s Spec) AsksForPublic() bool {
	return s.PublicAnnotated && s.Public && !s.Held.Has(PartPublicInterface)
}

// Neighbour is a Service whose balancer counts towards the same limit.
type Neighbour struct {
	UID string
	// Creating says that a balancer may be on its way that no list shows yet.
	Creating bool
}

// ReverseDNS holds the names of the public addresses. Either may be empty.
type ReverseDNS struct{ IPv4, IPv6 string }

// HCCMSpec is what only a Service that is served as HCCM would can ask for.
type HCCMSpec struct {
	Kept Fields
	// Renames says that RequestedName applies to a live balancer too.
	Renames bool
	// PicksPrimaryIPs says that PrimaryIPs come from HCCM's annotations, which mean nothing to a live balancer.
	PicksPrimaryIPs bool
	// NetworkUnset says that nothing names a network, or none.
	NetworkUnset bool
	// NeedsProviderID says to leave out the nodes that have none of Hetzner's.
	NeedsProviderID bool
	// Domains, sorted, are those that HCCM's annotation lists. The one certificate with HCCM's label stands for them.
	Domains         []string
	CertificateName string
	Staging         bool
}

// Port is a listener whose certificates are not resolved yet.
type Port struct {
	Listener
	// Certificates are names or IDs.
	Certificates []string
	// Domains, sorted, ask for one managed certificate that covers them all.
	Domains []string
	// Held are the parts of this listener that a broken setting decides.
	Held Parts
	Kept Fields
}

// Release describes a Service that no longer wants its balancer.
type Release struct {
	Identity
	Retain bool
	// StillLoadBalancer says that the Service still exists with type LoadBalancer, which means that
	// either its class changed or the operator's settings did.
	StillLoadBalancer bool
	// MayOwnCertificates says to look for managed certificates even if the
	// balancer is gone.
	MayOwnCertificates bool
}
