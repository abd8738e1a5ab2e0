package desired

import (
	"net/netip"

	"robotlb/internal/balancer"
	"robotlb/internal/hccm"
	"robotlb/internal/owner"
	"robotlb/internal/policy"
)

// Spec is the balancer that a Service asks for. It names networks, types and certificates as the user did.
type Spec struct {
	owner.Identity
	Wide

	Ports []Port
	// Nodes are sorted by name.
	Nodes []balancer.Node `json:"-"`
	// OtherNodes qualify too, but have only the kind of address that Network does not call for.
	// They count if the balancer keeps a network that is not the one asked for.
	OtherNodes []balancer.Node `json:"-"`
	// UnusableNodes are not in Nodes and cannot serve either: they have no local endpoint, or are out of service.
	UnusableNodes []balancer.Node `json:"-"`
	// KeepsStandby says that Nodes may include nodes on standby.
	KeepsStandby bool
	// HealthCheckNodePort is 0 unless the Service's externalTrafficPolicy is Local.
	HealthCheckNodePort int

	// RestrictsSources says that the Service expects a filter on client
	// addresses, and has not acknowledged that there is none.
	RestrictsSources bool
	SourceRanges     []netip.Prefix
	// PrivacyWish quotes an annotation or a field that asks for a private balancer in words that robotlb does
	// not obey. It is empty once the Service has set its public interface either way.
	PrivacyWish string
	// WasPrivate says that the Service has had a private balancer, or closed public ports, and has not asked to be public since.
	WasPrivate bool `json:"-"`

	// Lingers says that the Service has moved away from the balancer. Its open ports and its nodes still apply there, and nothing else.
	Lingers bool

	// Limits are the namespace's. Retains says that the balancer is to outlive the Service, if they forbid that.
	Limits  policy.Limits
	Retains bool
	// Neighbours are the other Services of the namespace, if Limits counts its balancers.
	Neighbours []owner.Neighbour `json:"-"`

	HCCM hccm.Settings

	// Problem is the first of the Service's broken settings. The values for the Kept parts mean nothing on a live balancer.
	Problem error `json:"-"`
	Kept    balancer.Kept
}

// Wide holds the settings of the balancer as a whole. On a shared balancer, those of one member apply.
type Wide struct {
	// Location or Zone is set, not both. They apply at creation.
	Location, Zone string
	// LocationRequested says that the Service itself chose the location or zone. Only then is a mismatch
	// reported, so that changing the cluster-wide default causes no warnings for existing balancers.
	LocationRequested bool
	Type              string
	Algorithm         balancer.Algorithm

	Network   string
	PrivateIP netip.Addr
	Subnet    netip.Prefix
	// PublicTargets says to reach the nodes by their public addresses although there is a Network.
	PublicTargets bool
	Public        bool
	// PrivateByDefault says that a default which spares public balancers in use is "private".
	// PublicAnnotated says that an annotation sets the public interface.
	PrivateByDefault, PublicAnnotated bool
	// PrimaryIPs are addresses, names or IDs.
	PrimaryIPs []string
	ReverseDNS balancer.ReverseDNS

	ExtraLabels balancer.Labels
	// Unprotect says that the Service asks for delete protection to be off.
	Protect, Unprotect bool
	AllowInterruption  bool
}

// ForbidsPublic reports whether the Service itself, and not a default, says that it must not be public.
func (s Spec) ForbidsPublic() bool { return s.PublicAnnotated && !s.Public }

// AsksForPublic is the opposite of ForbidsPublic. An annotation that cannot be read says neither.
func (s Spec) AsksForPublic() bool {
	return s.PublicAnnotated && s.Public && !s.Kept.Invalid.Has(balancer.PartPublicInterface)
}

// Port is a listener whose certificates are not resolved yet.
type Port struct {
	balancer.Listener
	// Certificates are names or IDs.
	Certificates []string
	// Domains, sorted, ask for one managed certificate that covers them all.
	Domains []string
	// FallbackRetries is 0 unless robotlb chose the check. Where that fails, the nodePort is checked, with so many retries.
	FallbackRetries int
	Kept            balancer.Kept
}

// InvalidParts adds to the port's invalid parts those of its listener that cannot change without them.
func (p Port) InvalidParts(current balancer.Listener) balancer.Parts {
	// A TCP listener has no session values to keep, so it cannot become an HTTP one.
	if p.Kept.Invalid.Has(balancer.PartSessions) && current.Protocol == balancer.TCP && p.Protocol != balancer.TCP {
		return p.Kept.Invalid | balancer.PartProtocol
	}
	return p.Kept.Invalid
}

// Departure describes a Service that no longer wants its balancer.
type Departure struct {
	Retain bool
	// Deleted says that the Service may be created again.
	Deleted bool
	// StillLoadBalancer says that the Service still exists with type LoadBalancer, which means that
	// either its class changed or the operator's settings did.
	StillLoadBalancer bool
	// MayOwnCertificates says to look for managed certificates even if the balancer is gone.
	MayOwnCertificates bool
}
