package balancer

import (
	"net/netip"
	"slices"
	"strconv"
	"time"
)

// AutoType asks for the smallest type that holds the Service.
const AutoType = "auto"

// Type is a size of balancer.
type Type struct {
	ID              int64
	Name            string
	MaxListeners    int
	MaxTargets      int
	MaxCertificates int
	MaxConnections  int
	Deprecated      bool
	// UnavailableAfter is when Hetzner stops offering a deprecated type.
	UnavailableAfter time.Time
	// MonthlyPrices is the net price by location name, as Hetzner writes it.
	MonthlyPrices map[string]string
}

// MonthlyPrice returns the net price in a location, and false if Hetzner names none.
func (t Type) MonthlyPrice(in Location) (float64, bool) {
	price, err := strconv.ParseFloat(t.MonthlyPrices[in.Name], 64)
	return price, err == nil
}

// Load counts the resources that a type limits.
type Load struct{ Listeners, Targets, Certificates int }

// Holds reports whether the load is within the type's limits.
func (t Type) Holds(load Load) bool {
	return load.Listeners <= t.MaxListeners && load.Targets <= t.MaxTargets && load.Certificates <= t.MaxCertificates
}

// Capacity is the largest load that the type holds.
func (t Type) Capacity() Load { return Load{t.MaxListeners, t.MaxTargets, t.MaxCertificates} }

// largestTargetLimit is that of lb31. The list of types would tell it too, but costs a request.
const largestTargetLimit = 150

// Largest reports whether Hetzner has no larger type to advise.
func (t Type) Largest() bool { return t.MaxTargets >= largestTargetLimit }

// PublishedListeners holds the types' limits of listeners, for a check that cannot read them from Hetzner.
var PublishedListeners = map[string]int{"lb11": 5, "lb21": 15, "lb31": 30, AutoType: 30}

// Location is a Hetzner site.
type Location struct {
	ID   int64
	Name string
	Zone string
}

// Network is a private network.
type Network struct {
	ID      int64
	Name    string
	Range   netip.Prefix
	Subnets []Subnet
}

// Subnet is a part of a network: for cloud resources, or coupled to a vSwitch.
type Subnet struct {
	Range   netip.Prefix
	Zone    string
	VSwitch bool
}

// CloudRanges lists the subnets in which a balancer can have its address.
func (n Network) CloudRanges() []netip.Prefix { return n.ranges(false) }

// VSwitchRanges lists the subnets in which Robot servers have theirs.
func (n Network) VSwitchRanges() []netip.Prefix { return n.ranges(true) }

func (n Network) ranges(vSwitch bool) []netip.Prefix {
	var ranges []netip.Prefix
	for _, subnet := range n.Subnets {
		if subnet.VSwitch == vSwitch {
			ranges = append(ranges, subnet.Range)
		}
	}
	return ranges
}

// Within reports whether any of the ranges holds the address.
func Within(ranges []netip.Prefix, ip netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Contains(ip) })
}

// Server is a Hetzner Cloud server.
type Server struct {
	ID   int64
	Name string
	// IPv4 and IPv6 are its public addresses. Either may be missing.
	IPv4 netip.Addr
	IPv6 netip.Prefix
	// PrivateIPs holds its addresses, aliases included, by network ID.
	PrivateIPs map[int64][]netip.Addr
}

// Certificate is a TLS certificate of the project.
type Certificate struct {
	ID      int64
	Name    string
	Labels  Labels
	Domains []string
	State   CertificateState
	// Managed says that Hetzner issues and renews it.
	Managed bool
	// Expires is zero until the certificate is issued.
	Expires time.Time
	// Failure is Hetzner's reason for the last failed issuance or renewal.
	Failure string
}

// CertificateState says whether a certificate can be presented.
type CertificateState int

// The states. An uploaded certificate is always Issued.
const (
	Issued CertificateState = iota
	IssuePending
	IssueFailed
	RenewalFailed
)

// Usable reports whether a listener can present the certificate to clients.
func (c Certificate) Usable() bool { return c.State == Issued || c.State == RenewalFailed }

// Presented returns those of the certificates that some listener of the balancer presents.
func (b *Balancer) Presented(certificates []Certificate) []Certificate {
	var presented []Certificate
	for _, certificate := range certificates {
		if b.UsesCertificate(certificate.ID) {
			presented = append(presented, certificate)
		}
	}
	return presented
}

// PrimaryIP is a public address that exists apart from any balancer.
type PrimaryIP struct {
	ID   int64
	Name string
	// Range is one address for IPv4, and may be a whole network for IPv6.
	Range      netip.Prefix
	Location   Location
	Assigned   bool
	Blocked    bool
	AutoDelete bool
}

// Is reports whether a reference names the location or its zone.
func (l Location) Is(reference string) bool {
	return slices.Contains([]string{l.Name, l.Zone, strconv.FormatInt(l.ID, 10)}, reference)
}
