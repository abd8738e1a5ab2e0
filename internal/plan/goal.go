package plan

import (
	"net/netip"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// Goal is what a balancer is to become. Every name in it is resolved, and a value that is not to change is the present one.
type Goal struct {
	// Balancer is as observed, or nil.
	Balancer *balancer.Balancer
	End      End
	// First is written before every other step, and Last only once all of a Removal is done.
	First, Last Relabel
	// Confidential are the keys of the labels that a step's description leaves out.
	Confidential []string

	// Setup is for Serve. The Removal comes first, whatever the end.
	Setup
	Removal Removal
}

// End is what happens to the balancer.
type End int

// The ends.
const (
	// Keep removes what the Removal lists, and leaves the rest. So the zero Goal changes nothing.
	Keep End = iota
	// Serve creates the balancer or brings it up to date.
	Serve
	// Discard removes what the Removal lists, and then deletes the balancer.
	Discard
)

// Relabel is a change of labels. The zero value is none.
type Relabel struct {
	To      balancer.Labels
	Purpose Purpose
}

// Removal lists what is taken off a balancer, or out of the project.
type Removal struct {
	Listeners []balancer.Listener
	Targets   []balancer.Target
	// Certificates take along the listeners that present them.
	Certificates []balancer.Certificate
}

// Setup is a balancer that serves.
type Setup struct {
	// New has the labels, the location and the addresses of a balancer that is to be created.
	New *balancer.Balancer

	Name       string
	Type       balancer.Type
	Algorithm  balancer.Algorithm
	Protect    bool
	ReverseDNS balancer.ReverseDNS

	Public bool
	// ForbidsPublic closes the listeners that are Mine for as long as the public interface is on.
	ForbidsPublic bool
	// Attachment is nil for no network.
	Attachment *Attachment

	// Listeners fit the Type.
	Listeners []Listener
	// OthersUnopened is the number of listeners that other Services have yet to add. They would remove a test that took the place of one.
	OthersUnopened int
	// ListenersNetwork is 0, or else no listener opens or changes while the balancer is in another network.
	ListenersNetwork int64
	// NodePorts are the Service's. They include its HealthCheckNodePort, unless that is 0.
	NodePorts           []int
	HealthCheckNodePort int
	Targets             Targets
	// OwnNodes are the Service's, sorted by name. OthersChecks are listeners as other Services want them, whose tests
	// are left alone. Both matter only if the Targets are shared.
	OwnNodes     []balancer.Node
	OthersChecks []balancer.Listener

	// Ordered are the managed certificates that the listeners need, and Surplus those that go once none presents them.
	Ordered []ManagedCertificate
	Surplus []SurplusCertificate
	// Markers are the labels that go last, if what they stand for is gone by then.
	Markers []balancer.Marker

	// HandedOver says that listeners and targets may be a previous owner's, and serve until the Service's are known to work.
	HandedOver bool
	// The next three are set only then. MembersNodePorts are those of all Services that the balancer is for. PreviousNodePorts are those of a
	// previous owner on the same nodes. OtherServices names any further Service that has a listener's nodePort, by that nodePort.
	MembersNodePorts, PreviousNodePorts []int
	OtherServices                       map[int]string

	// AllowInterruption is the consent of all Services on the balancer. AllowUntestedChecks takes only that of the Listeners' own.
	AllowInterruption, AllowUntestedChecks bool
}

// Attachment is a place in a network. IP and Subnet are optional.
type Attachment struct {
	Network balancer.Network
	IP      netip.Addr
	Subnet  netip.Prefix
}

// IsOf reports whether a balancer has this attachment.
func (a Attachment) IsOf(b *balancer.Balancer) bool {
	ip := b.PrivateIP
	return b.Network == a.Network.ID && (!ip.IsValid() || (!a.IP.IsValid() || a.IP == ip) && (!a.Subnet.IsValid() || a.Subnet.Contains(ip)))
}

// Listener is a normalized listener, and what a plan may do with it.
type Listener struct {
	balancer.Listener
	// Mine says that it is for the Service that will read the warnings.
	Mine bool
	// MayOpen is false for a listener that may be updated, but not added.
	MayOpen bool
	// Fixed are the parts that have their present values. A plan must not change them even for a while, or they would be lost.
	Fixed balancer.Parts
	// FallbackRetries is 0 unless robotlb chose the check. Where that fails, the nodePort is checked, with so many retries.
	FallbackRetries int
}

func (l Listener) isChosen() bool { return l.FallbackRetries != 0 }

func (l Listener) candidates() []balancer.Listener { return l.Candidates(l.FallbackRetries) }

// quickened returns a version of the listener with a quick check, unless its timing is fixed.
func (l Listener) quickened(version balancer.Listener) balancer.Listener {
	if !l.Fixed.Has(balancer.PartCheckTiming) {
		version.Check = version.Check.Quickened()
	}
	return version
}

// stopgap returns the listener with a check that needs no test, and that quickly brings back targets which have failed.
func (l Listener) stopgap() balancer.Listener {
	if l.Fixed.Has(balancer.PartCheckRequest) {
		return l.quickened(l.safest())
	}
	return l.quickened(l.safest().CheckingNodePort())
}

// safest returns the last of the candidates.
func (l Listener) safest() balancer.Listener {
	candidates := l.candidates()
	return candidates[len(candidates)-1]
}

// ManagedCertificate is a certificate that Hetzner issues.
type ManagedCertificate struct {
	// Order is what to send if it is not Present. Its Domains are always set.
	Order   OrderCertificate
	Present *balancer.Certificate
}

// SurplusCertificate is a managed certificate that is not wanted any more.
type SurplusCertificate struct {
	balancer.Certificate
	// Successor is the ID of one that a listener has to present first, or 0.
	Successor int64
}

// Targets says where the traffic is to go.
type Targets struct {
	// Nodes are sorted by name. While there are none, the balancer keeps the targets that it has.
	Nodes []balancer.Node
	// Known holds the node behind each target that Kubernetes knows of, chosen or not.
	Known map[balancer.Target]*balancer.Node
	// Public says to reach the nodes by their public addresses although the balancer is in a network.
	Public bool
	// RemovesServers says that server targets are robotlb's to remove, as IP targets always are.
	RemovesServers bool
	// Fixed are targets that stay whatever their kind.
	Fixed []balancer.Target
	// Shared says that other Services send traffic to them too.
	Shared bool
	// Subsets has a list for each Service that only some nodes can serve: those nodes, sorted by name, with the
	// availability that they have for it. Each list gets a slot before any gets a second one.
	Subsets [][]balancer.Node
	// FollowsAvailability is the least value of Plan.FollowsAvailability.
	FollowsAvailability bool

	// The rest is for when there are more nodes than slots.

	// Seed breaks ties, so that different balancers spread over different nodes.
	Seed string
	// KeepsCount keeps as many targets as the balancer has, even where label selectors leave fewer slots.
	KeepsCount bool
	// TypeHint completes the advice to use a larger type.
	TypeHint string
}

// manages reports whether robotlb may remove the target. Label selectors always stay.
func (t Targets) manages(target balancer.Target) bool {
	return (target.IP.IsValid() || target.Server != 0 && t.RemovesServers) && !slices.Contains(t.Fixed, target)
}

// HasServers reports whether any of the nodes is a cloud server.
func (t Targets) HasServers() bool {
	return slices.ContainsFunc(t.Nodes, func(n balancer.Node) bool { return n.Server() != 0 })
}

// Slots counts the slots that a type must have to serve in full. The balancer may be nil.
func (t Targets) Slots(b *balancer.Balancer) int {
	// A target that is NotReady keeps its slot.
	slots := slicex.Count(t.Nodes, func(node balancer.Node) bool { return node.Wanted() || !node.Standby && b.HasNode(node) })
	if b != nil {
		slots += t.unmanagedSlots(b)
	}
	return slots
}

func (t Targets) unmanagedSlots(b *balancer.Balancer) int {
	adoptsServers := t.HasServers()
	return b.ExtraSlots + slicex.Count(b.Targets, func(target balancer.Target) bool { return !t.manages(target) && (target.Server == 0 || !adoptsServers) })
}

func (s *Setup) listener(port int) (Listener, bool) {
	return slicex.Find(s.Listeners, func(l Listener) bool { return l.Port == port })
}

// reachesPrivately reports whether the balancer is to reach the nodes through its network.
func (s *Setup) reachesPrivately() bool { return s.Attachment != nil && !s.Targets.Public }
