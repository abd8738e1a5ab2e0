package balancer

import (
	"net/netip"
	"strconv"
	"strings"

	"robotlb/internal/slicex"
)

// Project holds the resources of a Hetzner project. Its methods find one by a reference as users
// write it: its exact name, else its ID, else its name in any case.
type Project struct {
	Balancers    []*Balancer
	Networks     []Network
	Types        []Type
	Locations    []Location
	Certificates []Certificate
	// PrimaryIPs holds only those that Services may pick.
	PrimaryIPs []PrimaryIP
	Servers    []Server
}

// Balancer finds a balancer.
func (p Project) Balancer(reference string) (*Balancer, bool) {
	return find(p.Balancers, reference, func(b *Balancer) (string, int64) { return b.Name, b.ID })
}

// Network finds a network.
func (p Project) Network(reference string) (Network, bool) {
	return find(p.Networks, reference, func(n Network) (string, int64) { return n.Name, n.ID })
}

// NetworkID is 0 for no network, and for one that does not exist.
func (p Project) NetworkID(reference string) int64 {
	network, _ := p.Network(reference)
	return network.ID
}

// NetworkByID returns a network that has only its ID, and false, if the list lacks it.
func (p Project) NetworkByID(id int64) (Network, bool) {
	network, found := slicex.Find(p.Networks, func(n Network) bool { return n.ID == id })
	network.ID = id
	return network, found
}

// Type finds a type.
func (p Project) Type(reference string) (Type, bool) {
	return find(p.Types, reference, func(t Type) (string, int64) { return t.Name, t.ID })
}

// Location finds a location.
func (p Project) Location(reference string) (Location, bool) {
	return find(p.Locations, reference, func(l Location) (string, int64) { return l.Name, l.ID })
}

// Certificate finds a certificate.
func (p Project) Certificate(reference string) (Certificate, bool) {
	return find(p.Certificates, reference, func(c Certificate) (string, int64) { return c.Name, c.ID })
}

// PrimaryIP finds a Primary IP, also by its address.
func (p Project) PrimaryIP(reference string) (PrimaryIP, bool) {
	if address, err := netip.ParseAddr(strings.TrimSuffix(reference, "/64")); err == nil {
		if ip, found := slicex.Find(p.PrimaryIPs, func(ip PrimaryIP) bool { return ip.Range.Contains(address) }); found {
			return ip, true
		}
	}
	return find(p.PrimaryIPs, reference, func(ip PrimaryIP) (string, int64) { return ip.Name, ip.ID })
}

// Named returns the balancer of a name, or nil.
func Named(all []*Balancer, name string) *Balancer {
	b, _ := slicex.Find(all, func(b *Balancer) bool { return b.Name == name })
	return b
}

// WithID returns the balancer of an ID, or nil.
func WithID(all []*Balancer, id int64) *Balancer {
	b, _ := slicex.Find(all, func(b *Balancer) bool { return b.ID == id })
	return b
}

func find[T any](items []T, reference string, identify func(T) (name string, id int64)) (none T, ok bool) {
	for _, matches := range []func(name string, id int64) bool{
		func(name string, _ int64) bool { return name == reference },
		func(_ string, id int64) bool { return strconv.FormatInt(id, 10) == reference },
		func(name string, _ int64) bool { return strings.EqualFold(name, reference) },
	} {
		if found := slicex.Filter(items, func(item T) bool { return matches(identify(item)) }); len(found) == 1 {
			return found[0], true
		}
	}
	return none, false
}
