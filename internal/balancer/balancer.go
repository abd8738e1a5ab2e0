// Package balancer holds the plain types that describe a Hetzner Load Balancer and its project.
package balancer

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"robotlb/internal/slicex"
)

// Algorithm is how a balancer picks a target, in the API's spelling.
type Algorithm string

// The algorithms that Hetzner offers.
const (
	RoundRobin       Algorithm = "round_robin"
	LeastConnections Algorithm = "least_connections"
)

// Balancer is a load balancer as Hetzner reports it. Balancers are shared between reconciles: Clone
// one before changing it.
type Balancer struct {
	ID        int64
	Name      string
	Labels    Labels
	Type      Type
	Location  Location
	Algorithm Algorithm
	Protected bool
	Created   time.Time

	// Public says whether the public interface is on. The addresses may be
	// listed while it is off, and missing for a moment while it is on.
	Public     bool
	IPv4, IPv6 PublicAddress
	// Network is 0 when the balancer is in no network.
	Network   int64
	PrivateIP netip.Addr

	Listeners []Listener
	Targets   []Target
	// Selected are the cloud servers that the label selectors among the Targets pick.
	Selected []Target
	// ExtraSlots counts the target slots that label selectors take beyond the
	// one each that they have in Targets.
	ExtraSlots int
	// Health is as last read, and may still have results for targets and listeners that a step has removed.
	Health []TargetHealth

	Traffic Traffic
}

// PublicAddress is one public address of a balancer.
type PublicAddress struct {
	IP         netip.Addr
	ReverseDNS string
	Blocked    bool
	// PrimaryIP is the ID of the Primary IP behind the address.
	PrimaryIP int64
}

// Clone returns a copy whose labels, listeners and targets can be replaced.
func (b *Balancer) Clone() *Balancer {
	clone := *b
	clone.Labels = maps.Clone(b.Labels)
	clone.Listeners = slices.Clone(b.Listeners)
	clone.Targets = slices.Clone(b.Targets)
	return &clone
}

func (b *Balancer) String() string {
	return fmt.Sprintf("%q (ID %d)", b.Name, b.ID)
}

// Listener returns the listener on a port.
func (b *Balancer) Listener(port int) (Listener, bool) { return OnPort(b.Listeners, port) }

// HasTarget reports whether the balancer has exactly this target.
func (b *Balancer) HasTarget(target Target) bool { return slices.Contains(b.Targets, target) }

// Reached lists the machines that get traffic: the targets, with the servers of a label selector in its place.
func (b *Balancer) Reached() []Target {
	return append(slicex.Filter(b.Targets, Target.IsNode), slicex.Without(b.Selected, b.HasTarget)...)
}

// UsedSlots counts the targets as Hetzner counts them towards the type's limit.
func (b *Balancer) UsedSlots() int { return len(b.Targets) + b.ExtraSlots }

// UsesCertificate reports whether any listener presents the certificate.
func (b *Balancer) UsesCertificate(id int64) bool { return Presents(b.Listeners, id) }

// Address returns the balancer's main address: the public IPv4 address, or the private IP if it is
// private-only.
func (b *Balancer) Address() netip.Addr {
	if b.Public {
		return b.IPv4.IP
	}
	return b.PrivateIP
}

// DeleteCommand is the command that deletes the balancer by hand.
func (b *Balancer) DeleteCommand() string {
	command := fmt.Sprintf("hcloud load-balancer delete %d", b.ID)
	if b.Protected {
		return b.UnprotectCommand() + " && " + command
	}
	return command
}

// UnprotectCommand is the command that disables delete protection by hand.
func (b *Balancer) UnprotectCommand() string {
	return fmt.Sprintf("hcloud load-balancer disable-protection %d delete", b.ID)
}

// MaxNameLength is Hetzner's limit on a balancer's name.
const MaxNameLength = 128

// ReverseDNS holds the names of the public addresses. Either may be empty.
type ReverseDNS struct{ IPv4, IPv6 string }

// HasNode reports whether the balancer, which may be nil, has any target of a node.
func (b *Balancer) HasNode(node Node) bool {
	return b != nil && (slices.ContainsFunc(node.Internal, b.HasTarget) || slices.ContainsFunc(node.External, b.HasTarget))
}

// HasServer reports whether the balancer, which may be nil, has a cloud server as a target.
func (b *Balancer) HasServer(id int64) bool {
	return b != nil && slices.ContainsFunc(b.Targets, func(t Target) bool { return t.Server == id })
}

// HasTests reports whether the balancer has a test listener.
func (b *Balancer) HasTests() bool { return slices.ContainsFunc(b.Listeners, Listener.IsTest) }
