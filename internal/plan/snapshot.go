package plan

import (
	"time"

	"robotlb/internal/balancer"
)

// Lists is a bit set of the resource lists that can be read from the Hetzner API.
type Lists uint8

// The lists.
const (
	Balancers Lists = 1 << iota
	Networks
	Types
	Locations
	Certificates
	PrimaryIPs
	Servers

	AllLists = Servers<<1 - 1
)

// Snapshot is what is known of the Hetzner project.
type Snapshot struct {
	balancer.Project
	// Loaded says which of the project's lists are filled in. Each costs a request, so a plan
	// asks for one only when it needs it.
	Loaded Lists
	// Now is when the snapshot was taken.
	Now time.Time

	// Refusals holds the reason for each target that Hetzner is known to refuse.
	Refusals map[Route]string
	// CreateWithoutTargets says that Hetzner does not accept private targets in a create request.
	CreateWithoutTargets bool
	// Creating holds, by namespace, the UIDs of the Services that have lately sent a create request.
	Creating map[string][]string
}

// Reads records which lists a decision rests on. If one is not loaded, the work goes on with it
// empty, to find out which others are missing.
type Reads struct {
	Needed Lists
	// Fresh could make the decision wrong if the cached copy is stale.
	Fresh Lists
}

// Needs records lists that are about to be looked at.
func (r *Reads) Needs(lists Lists) { r.Needed |= lists }

// NeedsFresh is Needs, for lists that must also have been read recently.
func (r *Reads) NeedsFresh(lists Lists) { r.Needed, r.Fresh = r.Needed|lists, r.Fresh|lists }

// PresentAttachment returns the network that a balancer is in, or nil. It reports false if the list
// lacks that network, so that no target can be checked against its subnets.
func (r *Reads) PresentAttachment(b *balancer.Balancer, project balancer.Project) (*Attachment, bool) {
	if b.Network == 0 {
		return nil, true
	}
	r.Needs(Networks)
	network, listed := project.NetworkByID(b.Network)
	if !listed {
		r.NeedsFresh(Networks)
	}
	return &Attachment{Network: network}, listed
}

// Route is a target as seen from one network, which is 0 for a public target.
// Hetzner refuses a route for every balancer alike.
type Route struct {
	Target  balancer.Target
	Network int64
}

// RouteTo returns the route by which a balancer in a network reaches a target.
func RouteTo(target balancer.Target, network int64) Route {
	if target.Private() {
		return Route{target, network}
	}
	return Route{Target: target}
}
