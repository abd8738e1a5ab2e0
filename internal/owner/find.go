package owner

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// Basis is the kind of evidence that a balancer belongs to a Service.
type Basis int

// The kinds of evidence, strongest first.
const (
	// ByUID means that it carries the Service's UID.
	ByUID Basis = iota
	// ByHCCMLabel means that it carries the Service's UID in HCCM's label, and no label of robotlb's. Once another
	// tool has erased that label, the Service's Externals stand in for it.
	// It counts only for a Service that is served as HCCM would.
	ByHCCMLabel
	// ByGrant means that the Service is a guest there.
	ByGrant
	// ByServiceName means that it was, in this cluster, the balancer of an
	// earlier Service of the same namespace and name.
	ByServiceName
	// ByClusterName means that another cluster of the same name retained it.
	ByClusterName
	// ByRustName means that it is unlabelled and not HCCM's, is named as the Rust
	// robotlb would have named it, and has the address in the Service's status.
	ByRustName
)

// Owns reports whether the evidence names this very Service, and not just one of its name.
func (basis Basis) Owns() bool { return basis <= ByGrant }

// Match is a balancer that a Service may use.
type Match struct {
	Balancer *balancer.Balancer
	Basis    Basis
	// Duplicates are further balancers with the same evidence.
	Duplicates []*balancer.Balancer
}

// All returns the balancer and its duplicates.
func (m Match) All() []*balancer.Balancer {
	return append([]*balancer.Balancer{m.Balancer}, m.Duplicates...)
}

// Find returns the Service's balancer. This is the only place that decides it.
func (id Identity) Find(all []*balancer.Balancer) (Match, bool) {
	for basis := ByUID; basis <= ByRustName; basis++ {
		var found []*balancer.Balancer
		for _, b := range all {
			if id.matches(basis, b) && (id.Owner.Shared || len(id.strips(b, id.Ports)) == 0) {
				found = append(found, b)
			}
		}
		if len(found) > 0 {
			id.sortByPreference(found)
			return Match{Balancer: found[0], Basis: basis, Duplicates: found[1:]}, true
		}
	}
	return Match{}, false
}

func (id Identity) matches(basis Basis, b *balancer.Balancer) bool {
	owner := id.Owner
	if owner.Guests || basis == ByGrant {
		return basis == ByGrant && owner.Guests && b.ID == owner.Host
	}
	switch basis {
	case ByUID:
		return id.isLabelledOn(b)
	case ByHCCMLabel:
		return id.hasFromHCCM(b)
	case ByServiceName:
		return InCluster(b, owner.Cluster) && owner.namedIn(b.Labels) && !HandedOver(b)
	case ByClusterName:
		return Retained(b) && owner.namedIn(b.Labels) && owner.sharesClusterName(b)
	default:
		return id.wasRusts(b)
	}
}

func (id Identity) isLabelledOn(b *balancer.Balancer) bool {
	// Where the listeners still lead to the Service, HCCM has not passed the balancer on, whatever its label suggests.
	return id.Owner.UID != "" && b.Labels[LabelServiceUID] == id.Owner.UID && (!passedOnByHCCM(b) || id.forwardedBy(b))
}

func (id Identity) hasFromHCCM(b *balancer.Balancer) bool {
	return id.Owner.AsHCCM && unlabelled(b) && (b.Labels[LabelHCCM] == id.Owner.UID || !HasHCCMLabel(b) && id.HasWhole(b))
}

func (id Identity) wasRusts(b *balancer.Balancer) bool {
	return !id.Owner.AsHCCM && !id.Owner.Shared && unlabelled(b) && id.publishes(b) && !id.isHCCMs(b) && slices.Contains(id.rustNames(), b.Name) && !id.mayBeHost(b)
}

// ShownUnlabelled returns a balancer without robotlb's labels whose address is in the Service's status, or nil. It leaves out a host.
func (id Identity) ShownUnlabelled(all []*balancer.Balancer) *balancer.Balancer {
	found, _ := slicex.Find(all, func(b *balancer.Balancer) bool { return unlabelled(b) && id.publishes(b) && !id.mayHaveBeenGuestOn(b) })
	return found
}
