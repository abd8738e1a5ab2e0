// Package owner alone reads and writes the labels of balancers and certificates. From them it finds
// a Service's balancer, and says in a Record what robotlb may do to that. It does no I/O.
package owner

import (
	"net/netip"
	"slices"
	"time"

	"robotlb/internal/balancer"
)

// Cluster identifies a Kubernetes cluster.
type Cluster struct {
	// ID is the UID of its kube-system namespace.
	ID string
	// Name is the operator's optional setting.
	Name string
}

// Owner identifies a Service, or a Group of them.
type Owner struct {
	Cluster         Cluster
	Namespace, Name string
	UID             string
	Class           string
	// AsHCCM says that robotlb serves it in place of hcloud-cloud-controller-manager, and as that would.
	AsHCCM bool
	// Shared says that the owner is a Group.
	Shared bool
	// Guests and Host are those of the Group.
	Guests bool  `json:",omitempty"`
	Host   int64 `json:",omitempty"`
}

// Identity holds everything that decides which balancer belongs to a Service.
type Identity struct {
	Owner Owner
	// RequestedName is the name from the annotation. It names a new balancer, but is never enough to
	// take over an existing one, because any tenant can write annotations.
	RequestedName string
	// Published are the addresses in the Service's status.
	Published         []netip.Addr `json:"-"`
	PublishesHostname bool         `json:"-"`
	// LastAddress is the address that the condition gives where the status shows none. It is never
	// evidence that a balancer is the Service's.
	LastAddress netip.Addr `json:"-"`
	// LastBalancer is the ID that the condition gives, or 0. It is no evidence either.
	LastBalancer int64     `json:"-"`
	HCCM         HCCMSigns `json:"-"`
	// NodePorts are the TCP ports that the nodes open for it.
	NodePorts []int `json:"-"`
	// Ports are its ports of TCP.
	Ports              []int `json:"-"`
	AllowsInterruption bool  `json:"-"`
	// GaveBalancerAway is the last report. It stands when the balancer can no longer be recognised, or is gone.
	GaveBalancerAway bool `json:"-"`
	// Member is the Service that acts for a group, and otherwise zero.
	Member balancer.Key `json:"-"`
	// InUseByOther reports whether another Service that exists has a balancer. It may be nil.
	InUseByOther func(*balancer.Balancer) bool `json:"-"`
	Externals    Externals                     `json:"-"`
	// GuestOf is the value of robotlb/guest-of.
	GuestOf string `json:"-"`
	// Tenant says that a rule of the policy covers the namespace, so messages must show nothing of other namespaces.
	Tenant bool
	// Created is when the Service was.
	Created time.Time `json:"-"`
}

// HasAddress reports whether the Service's status shows an address or a hostname.
func (id Identity) HasAddress() bool { return len(id.Published) > 0 || id.PublishesHostname }

// Addresses lists those in the Service's status and in its condition.
func (id Identity) Addresses() []netip.Addr {
	if !id.LastAddress.IsValid() {
		return id.Published
	}
	return slices.Concat([]netip.Addr{id.LastAddress}, id.Published)
}

func (id Identity) publishes(b *balancer.Balancer) bool {
	return slices.Contains(id.Published, b.Address()) || b.Public && slices.Contains(id.Published, b.IPv6.IP)
}

// forwardedBy reports whether one of the balancer's listeners leads to a nodePort of the Service.
func (id Identity) forwardedBy(b *balancer.Balancer) bool {
	return slices.ContainsFunc(b.Listeners, func(l balancer.Listener) bool { return slices.Contains(id.NodePorts, l.NodePort) })
}

// NameOf names another Service in a message. A tenant is told nothing of other namespaces.
func (id Identity) NameOf(other *Service) string {
	if id.Tenant && other.Owner.Namespace != id.Owner.Namespace {
		return "another Service"
	}
	return "Service " + other.Key().String()
}

// MustNotSee reports whether a message for the Service has to leave the balancer out, because it may be another tenant's.
func (id Identity) MustNotSee(b *balancer.Balancer) bool {
	sameNamespace := id.Owner.Namespace != "" && InCluster(b, id.Owner.Cluster) && b.Labels[LabelNamespace] == id.Owner.Namespace && !HandedOver(b)
	return id.Tenant && !sameNamespace && !id.publishes(b) && b.Labels[LabelHCCM] != id.Owner.UID
}

func (o Owner) namedIn(labels balancer.Labels) bool {
	return labels[LabelNamespace] == o.Namespace && labels[o.nameLabel()] == o.Name
}

func (o Owner) nameLabel() string {
	if o.Shared {
		return LabelShared
	}
	return LabelName
}

func (o Owner) sharesClusterName(b *balancer.Balancer) bool {
	return o.Cluster.Name != "" && b.Labels[LabelClusterName] == o.Cluster.Name
}

// Had reports whether the Service's status or its condition gives the balancer's address. That is no evidence of ownership.
func (id Identity) Had(b *balancer.Balancer) bool {
	return id.publishes(b) || id.LastAddress.IsValid() && id.LastAddress == b.Address()
}

// ShowsAddressOf is Had for a balancer that is known to be the Service's or its group's. It may have turned public since the status was written.
func (id Identity) ShowsAddressOf(b *balancer.Balancer) bool {
	return id.Had(b) || slices.Contains(id.Published, b.PrivateIP) || id.LastAddress.IsValid() && id.LastAddress == b.PrivateIP
}

// HadOnly is ShowsAddressOf, unless the Service's own balancer has that address too, as a private one in another network can.
func (id Identity) HadOnly(b *balancer.Balancer, all []*balancer.Balancer) bool {
	own, found := id.Find(all)
	return id.ShowsAddressOf(b) && (!found || own.Balancer.ID == b.ID || !id.ShowsAddressOf(own.Balancer))
}

// Key returns the Service's namespace and name.
func (o Owner) Key() balancer.Key { return balancer.Key{Namespace: o.Namespace, Name: o.Name} }

// In returns the identity by which a member finds the balancer of a group. For no group, that is its own.
func (id Identity) In(group balancer.Group) Identity {
	if !group.IsZero() {
		id.Member, id.Owner, id.HCCM = id.Owner.Key(), OfGroup(group, id.Owner.Cluster), HCCMSigns{}
	}
	return id
}
