package owner

import (
	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// Survey sets the project's balancers against the whole cluster. It finds what no one Service's
// plan can: listeners that lead to the wrong Service, and balancers that serve none.
type Survey struct {
	Cluster   Cluster
	Balancers []*balancer.Balancer
	// Services are at least those that have a nodePort or may own a balancer.
	Services []*Service
	Machines Machines
}

// Service is what a Survey knows of a Service of any type or class.
type Service struct {
	Identity
	// LoadBalancer says that this is its type. Routes holds the nodePort of each TCP port, whatever the type.
	LoadBalancer bool
	Routes       map[int]int
	// Adopts says that it takes a balancer that it finds, now or once it is no longer ignored or paused.
	Adopts bool
	// Group is the one that it names, if it may join that.
	Group balancer.Group
	// Managed says that robotlb serves or releases it, or would without the pause.
	Managed, Paused bool
	// StaysOut says that it is paused, and is not on its Group's balancer or going there.
	StaysOut bool
	// ForbidsPublic says that it has robotlb/lb-public-interface: "false".
	ForbidsPublic bool
	// LooksNew says that it shows no sign of a balancer, so that a broken setting keeps its sync from looking for one.
	LooksNew bool
	// HCCMFinalizer says that it has no class, and the finalizer with which HCCM marks its Services.
	HCCMFinalizer bool
	// TakenOver says that robotlb manages it in place of HCCM.
	TakenOver bool
}

// Key returns the Service's namespace and name.
func (s *Service) Key() balancer.Key { return s.Owner.Key() }

// wouldHave reports whether the listener is the one that a load balancer of the Service has for that port.
func (s *Service) wouldHave(l balancer.Listener) bool {
	return s.LoadBalancer && s.Routes[l.Port] == l.NodePort
}

// holds reports whether a listener is meant for the Service. Its annotations have no say in that.
func (s *Service) holds(b *balancer.Balancer, l balancer.Listener) bool {
	owner := s.Owner
	if owner.UID != "" && ServiceUID(b) == owner.UID || s.isFoundByHCCM(b) || s.remembers(b, l) {
		return true
	}
	if granted := GrantOf(b, owner.Cluster).Ports[l.Port]; granted != "" {
		return granted == HolderFor(s.Key())
	}
	if !b.Labels.Has(LabelShared) {
		isPrevious := owner.UID != "" && b.Labels[LabelClaimedUID] == owner.UID
		// A namesake is the same Service, restored. Within one cluster it must also want a balancer like that.
		return isPrevious || owner.namedIn(b.Labels) && (!InCluster(b, owner.Cluster) || s.Adopts || s.LoadBalancer && ServedUnder(b, owner.Class))
	}
	return s.holdsAsMember(b, l)
}

// remembers reports whether the Service's status has the listener, on a balancer that has not passed to a controller since.
func (s *Service) remembers(b *balancer.Balancer, l balancer.Listener) bool {
	stored := s.Externals.Of(b.ID)
	return unlabelled(b) && stored.Has(l) && (!stored.Whole || !HasHCCMLabel(b) && !b.Labels.Has(LabelGuestCluster))
}

func (s *Service) holdsAsMember(b *balancer.Balancer, l balancer.Listener) bool {
	if holder := holderOf(b, l.Port); holder != "" {
		return holder == HolderFor(s.Key()) && (s.LoadBalancer || s.Managed || !InCluster(b, s.Owner.Cluster))
	}
	// Somebody has removed the port's label.
	return s.wouldHave(l) && (s.publishes(b) || MembershipOf(b).Names(s.Key()))
}

// isExposedBy reports whether a balancer is public against the Service's word, and is not the one that
// its own sync keeps to that: it is a duplicate, or one that a broken setting keeps it from adopting.
func (s *Service) isExposedBy(b *balancer.Balancer, all []*balancer.Balancer) bool {
	if !s.ForbidsPublic || !s.Managed || s.Paused || !b.Public || unlabelled(b) || HasMember(b, s.Owner.Cluster, s.Key()) {
		return false
	}
	match, found := s.Find(all)
	return s.LooksNew || !found || match.Balancer != b || match.Basis != ByUID || HandedOver(b)
}

// isFoundByHCCM trusts the name in HCCM's annotation only once HCCM has accepted the Service.
func (s *Service) isFoundByHCCM(b *balancer.Balancer) bool {
	id := s.Identity
	if !s.HCCMFinalizer {
		id.HCCM.Name = ""
	}
	return s.LoadBalancer && id.isHCCMs(b) && id.hccmFinds(b)
}

// holderOf returns the Service that a listener is meant for, or nil if that is gone. Of a balancer
// in transit, that is the previous owner.
func (s Survey) holderOf(b *balancer.Balancer, l balancer.Listener) *Service {
	return s.find(func(service *Service) bool {
		isHeir := HandedOver(b) && ServiceUID(b) == service.Owner.UID
		return !isHeir && service.holds(b, l) && (unlabelled(b) || InCluster(b, s.Cluster))
	})
}

func (s Survey) find(matches func(*Service) bool) *Service {
	found, _ := slicex.Find(s.Services, matches)
	return found
}

// isRobotlbs reports whether a listener is that of a robotlb, of this cluster or another.
func (s Survey) isRobotlbs(b *balancer.Balancer, l balancer.Listener) bool {
	if unlabelled(b) {
		// Another tool's balancer never gets robotlb's labels, so only a grant or a Service shows that robotlb writes the listeners.
		return GrantOf(b, s.Cluster).Ports[l.Port] != "" || s.find(func(service *Service) bool {
			return service.TakenOver && b.Labels[LabelHCCM] == service.Owner.UID || service.remembers(b, l)
		}) != nil
	}
	// Going back to HCCM leaves robotlb's labels in place.
	return b.Labels.Has(LabelClusterID) && s.find(func(service *Service) bool {
		wasHandedToRobotlb := service.Managed && ServiceUID(b) == service.Owner.UID && !b.Labels.Has(LabelAsHCCM)
		return service.HCCMFinalizer && service.isFoundByHCCM(b) && !wasHandedToRobotlb
	}) == nil
}

// syncs reports whether robotlb now writes to the balancer for the Service. A pause covers a namespace's members.
func (s Survey) syncs(service *Service, b *balancer.Balancer) bool {
	return service.Managed && !service.Paused && (GroupOf(b).IsZero() || s.find(func(other *Service) bool {
		return other.Managed && other.Paused && other.Owner.Namespace == service.Owner.Namespace &&
			(other.Group == GroupOf(b) && !other.StaysOut || HasMember(b, s.Cluster, other.Key()))
	}) == nil)
}
