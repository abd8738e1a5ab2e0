package desired

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/owner"
)

// commonView is what the hash of every member covers of its group.
type commonView struct {
	ID, Network int64
	Public      bool
	Type        string
	Source      owner.Holder
	// SourceSettings are the source's balancer-wide annotations.
	SourceSettings []string
	// Gone are the members that the balancer names, and that no longer exist.
	Gone []owner.Holder
}

func commonViewOf(b *balancer.Balancer, labelled owner.Membership, services []*corev1.Service) commonView {
	view := commonView{ID: b.ID, Network: b.Network, Public: b.Public, Type: b.Type.Name, Source: labelled.SettingsFrom, Gone: labelled.Members()}
	for _, service := range services {
		holder := owner.HolderFor(KeyOf(service))
		view.Gone = slices.DeleteFunc(view.Gone, func(other owner.Holder) bool { return other == holder })
		if holder == view.Source {
			view.SourceSettings = annotation.BalancerWide(service.Annotations)
		}
	}
	return view
}

// groupView is what a member's hash covers of the others. It leaves out their listeners and nodes,
// so that their changes cost this one nothing.
type groupView struct {
	commonView
	// Settings are set for the source. A change of the network or the public interface needs the annotations of all members, and it makes that.
	Settings map[owner.Holder][]string
	// Holders and Rivals, the ports that the others ask for, are set while the member lacks a port.
	Holders map[int]owner.Holder
	Rivals  map[owner.Holder][]int32
	// Cordons are the member's own. When its last Pod leaves a cordoned node, no other member is woken to remove that.
	Cordons Cordons
	// Host is set for a guest, in place of the others.
	Host *hostView
}

func (m *membership) view(self State, all []*balancer.Balancer) groupView {
	match, exists := self.Find(all)
	if !exists {
		return groupView{}
	}
	if m.group.Guests {
		return groupView{Host: m.viewOfHost(match.Balancer, all)}
	}
	labelled, services, me := owner.MembershipOf(match.Balancer), m.services(all), m.self.Holder()
	view := groupView{commonView: commonViewOf(match.Balancer, labelled, services), Cordons: m.self.Cordons}
	if view.Source == me {
		view.Settings = map[owner.Holder][]string{}
		named := labelled.Members()
		for _, service := range services {
			if holder := owner.HolderFor(KeyOf(service)); slices.Contains(named, holder) {
				view.Settings[holder] = annotation.BalancerWide(service.Annotations)
			}
		}
	}
	if !holdsAll(labelled, me, m.self.Spec.Ports) {
		view.Holders, view.Rivals = labelled.Ports, map[owner.Holder][]int32{}
		for _, service := range services {
			if holder := owner.HolderFor(KeyOf(service)); service.DeletionTimestamp == nil {
				for _, port := range service.Spec.Ports {
					view.Rivals[holder] = append(view.Rivals[holder], port.Port)
				}
			}
		}
	}
	return view
}

func holdsAll(labelled owner.Membership, member owner.Holder, ports []Port) bool {
	return !slices.ContainsFunc(ports, func(port Port) bool {
		return slices.ContainsFunc(port.Occupies(), func(number int) bool { return labelled.Ports[number] != member })
	})
}

// Seen is all that a settled member's state takes from its group. While that stays the same, the member need not be reconciled for the others' sake.
type Seen struct {
	common commonView
	ports  []Port
}

// Seen is nil for a Service that any change in its group may concern: the source, and one that lacks a port, moves, leaves, or is paused.
func (s State) Seen() *Seen {
	view, stays := s.view, s.mode.Placement == owner.Placement{On: s.Group} && s.modeInput.Group == s.Group
	if view == nil || view.ID == 0 || view.Settings != nil || view.Holders != nil || !stays || !s.HasPorts() || s.Pause != nil {
		return nil
	}
	return &Seen{common: view.commonView, ports: s.Spec.Ports}
}

// Concerned lists the Services of a group whose state may differ from the last one, of which seenBy tells.
func (s Settings) Concerned(group balancer.Group, topology Topology, seenBy func(balancer.Key) *Seen) []balancer.Key {
	services := s.inGroup(group, topology)
	isCurrent := func(*corev1.Service) bool { return false }
	if match, exists := (owner.Identity{Owner: owner.Owner{Cluster: s.Cluster}}).In(group).Find(topology.Balancers); exists && len(match.Duplicates) == 0 {
		labelled, paused := owner.MembershipOf(match.Balancer), map[string]bool{}
		common := commonViewOf(match.Balancer, labelled, services)
		for _, service := range services {
			paused[service.Namespace] = paused[service.Namespace] || hasPause(service)
		}
		isCurrent = func(service *corev1.Service) bool {
			seen := seenBy(KeyOf(service))
			return seen != nil && !paused[service.Namespace] && reflect.DeepEqual(seen.common, common) && holdsAll(labelled, owner.HolderFor(KeyOf(service)), seen.ports)
		}
	}
	var keys []balancer.Key
	for _, service := range services {
		if !isCurrent(service) {
			keys = append(keys, KeyOf(service))
		}
	}
	return keys
}
