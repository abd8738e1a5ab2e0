package owner

import (
	"slices"

	"robotlb/internal/balancer"
)

// Leftovers are the balancers that serve no Service and are still billed.
type Leftovers struct {
	// Retained were kept on purpose.
	Retained []Leftover
	// Orphans lost their Service without robotlb's clean-up, in this cluster or in an earlier one on its nodes.
	Orphans []Leftover
	// External were made by another tool, and are empty since the Service that HCCM used them for has gone.
	External []Leftover
}

// Leftover is one of the Leftovers.
type Leftover struct {
	*balancer.Balancer
	// OfEarlierCluster says that it has another cluster's labels, and this one's nodes as targets.
	OfEarlierCluster bool
	// Doubtful says that the other cluster may be alive, so nobody should be told to delete the balancer.
	Doubtful bool
}

// Leftovers leaves out a balancer that a Service will adopt, even if it cannot yet, because nobody
// should be told to delete that. Without the lists in Lookups, it may miss some.
func (s Survey) Leftovers() (Leftovers, Lookups) {
	var leftovers Leftovers
	r, wanted := &reach{Survey: s}, s.wanted()
	for _, b := range s.Balancers {
		switch {
		case unlabelled(b):
			if s.wasEmptied(b) {
				leftovers.External = append(leftovers.External, Leftover{Balancer: b, Doubtful: true})
			}
		// One that was handed over may belong to a Service of any cluster.
		case wanted[b.ID] || !b.Labels.Has(LabelClusterID) || HandedOver(b) || s.isInUse(b):
		case Retained(b):
			if InCluster(b, s.Cluster) || (Owner{Cluster: s.Cluster}).sharesClusterName(b) {
				leftovers.Retained = append(leftovers.Retained, Leftover{Balancer: b})
			}
		case InCluster(b, s.Cluster):
			leftovers.Orphans = append(leftovers.Orphans, Leftover{Balancer: b})
		default:
			others := r.otherTargets(b, false)
			if len(others) < len(b.Reached()) && !slices.ContainsFunc(b.Listeners, func(l balancer.Listener) bool { return !r.leadsHere(b, l, false) }) {
				leftovers.Orphans = append(leftovers.Orphans, Leftover{Balancer: b, OfEarlierCluster: true, Doubtful: len(others) > 0 || EverHandedOver(b)})
			}
		}
	}
	return leftovers, r.lookups
}

func (s Survey) wasEmptied(b *balancer.Balancer) bool {
	return HasHCCMLabel(b) && len(b.Listeners) == 0 && !s.isInUse(b)
}

// wanted holds the IDs of the balancers that Services have or will adopt.
func (s Survey) wanted() map[int64]bool {
	wanted := map[int64]bool{}
	for _, service := range s.Services {
		if !service.Adopts {
			continue
		}
		match, found := service.In(service.Group).Find(s.Balancers)
		if found {
			wanted[match.Balancer.ID] = true
		}
		if service.Group.IsZero() {
			continue
		}
		if own, has := service.Find(s.Balancers); has && (!found || !Retained(own.Balancer)) {
			wanted[own.Balancer.ID] = true
		}
	}
	return wanted
}

// isInUse reports whether the balancer carries a Service's traffic, or is still in some controller's care.
func (s Survey) isInUse(b *balancer.Balancer) bool {
	members := MembershipOf(b).Members()
	return s.find(func(service *Service) bool {
		isNamed := ServiceUID(b) == service.Owner.UID || InCluster(b, s.Cluster) && slices.Contains(members, HolderFor(service.Key()))
		if isNamed && (service.Managed || service.Adopts || service.HCCMFinalizer) || service.isFoundByHCCM(b) {
			return true
		}
		return slices.ContainsFunc(b.Listeners, func(l balancer.Listener) bool {
			return slices.Contains(service.NodePorts, l.NodePort) &&
				(service.holds(b, l) || s.mayBePreviousOwner(Stray{Balancer: b, Listener: l, Recipient: service, Holder: s.holderOf(b, l)}))
		})
	}) != nil
}
