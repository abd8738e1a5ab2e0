// Package adoption decides, with no I/O, what `robotlb adopt` changes, and when it is done.
// The command only sets nodePorts and the owner label. The operator makes the move.
package adoption

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/owner"
	"robotlb/internal/slicex"
)

// Cluster is the one that gets the balancers, and its project.
type Cluster struct {
	Settings desired.Settings
	// Services are all that are of type LoadBalancer or have a nodePort, untrimmed.
	Services []*corev1.Service
	Nodes    []*corev1.Node
	// HasReadyPod is true for each Service with a ready endpoint.
	HasReadyPod map[balancer.Key]bool
	Project     balancer.Project
}

// Move gives one balancer to one Service, or to those that share it.
type Move struct {
	Balancer *balancer.Balancer
	Heir     owner.Identity
	Services []*corev1.Service
	// NodePorts are the changes after which no listener has to switch.
	NodePorts []NodePortChange
	// Notes say what else the user should know before agreeing.
	Notes []string
}

// OfBalancer returns the move of the balancer with that name or ID.
func (c Cluster) OfBalancer(key balancer.Key, nameOrID string) (Move, error) {
	service, found := slicex.Find(c.Services, func(s *corev1.Service) bool { return desired.KeyOf(s) == key })
	if !found || c.Settings.Role(service) != desired.Serve {
		return Move{}, fmt.Errorf("this cluster has no Service %s that robotlb serves; create it first, with type LoadBalancer, or ask robotlb plan why it is left out", key)
	}
	if isGuest(service) {
		return Move{}, fmt.Errorf("%s is a guest on another tool's balancer, and owns none; remove robotlb/guest-of first", key)
	}
	b, found := slicex.Find(c.Project.Balancers, func(b *balancer.Balancer) bool { return strconv.FormatInt(b.ID, 10) == nameOrID })
	if !found {
		b, found = slicex.Find(c.Project.Balancers, func(b *balancer.Balancer) bool { return b.Name == nameOrID })
	}
	if !found {
		return Move{}, errors.New("the token's project has no balancer with the name or ID in --balancer; hcloud load-balancer list shows them")
	}
	return c.move(service, b), nil
}

// FromCluster returns a move for each Service whose namesake has a balancer in the cluster with that name or ID.
// It also returns the Services that have no such namesake. An empty namespace means all.
func (c Cluster) FromCluster(nameOrID, namespace string) (moves []Move, without []balancer.Key, err error) {
	theirs, err := owner.OfOtherCluster(nameOrID, c.Settings.Cluster, c.Project.Balancers)
	if err != nil {
		return nil, nil, err
	}
	for _, service := range slicex.Filter(c.served(), func(s *corev1.Service) bool { return namespace == "" || s.Namespace == namespace }) {
		switch found := c.candidates(service, theirs); len(found) {
		case 0:
			without = append(without, desired.KeyOf(service))
		case 1:
			if moves, err = withMove(moves, c.move(service, found[0])); err != nil {
				return nil, nil, err
			}
		default:
			return nil, nil, fmt.Errorf("%s is on balancers %s and %s there; name one with --balancer", desired.KeyOf(service), found[0], found[1])
		}
	}
	if len(moves) == 0 {
		return nil, nil, errors.New("no Service here has a namesake with a balancer in that cluster; create the Services first, and compare --from-cluster with the cluster's name and ID in the balancers' labels")
	}
	return moves, slicex.Without(without, func(key balancer.Key) bool {
		return slices.ContainsFunc(moves, func(m Move) bool { return m.has(key) })
	}), nil
}

// candidates prefers a balancer that the Service has been given already. So a second run finishes
// the first, and does not take a spare balancer that the other cluster still has.
func (c Cluster) candidates(service *corev1.Service, theirs []*balancer.Balancer) []*balancer.Balancer {
	if own := c.heir(service).Labelled(c.Project.Balancers); len(own) > 0 && (owner.EverHandedOver(own[0]) || !owner.InCluster(own[0], c.Settings.Cluster)) {
		return own[:1]
	}
	return owner.OfNamesake(desired.KeyOf(service), theirs)
}

func withMove(moves []Move, next Move) ([]Move, error) {
	for _, m := range moves {
		switch sameHeir, sameBalancer := m.Heir.Owner.UID == next.Heir.Owner.UID, m.Balancer.ID == next.Balancer.ID; {
		case sameHeir && sameBalancer:
			return moves, nil
		case sameHeir:
			return nil, fmt.Errorf("%s shares one balancer here, but its Services are on %s and %s there; name one with --balancer", desired.KeyOf(m.Services[0]), m.Balancer, next.Balancer)
		case sameBalancer:
			return nil, fmt.Errorf("%s and %s share balancer %s there; give both the same robotlb/shared-balancer here",
				desired.KeyOf(m.Services[0]), desired.KeyOf(next.Services[0]), m.Balancer)
		}
	}
	return append(moves, next), nil
}

func (c Cluster) move(service *corev1.Service, b *balancer.Balancer) Move {
	m := Move{Balancer: b, Heir: c.heir(service), Services: []*corev1.Service{service}}
	if group := desired.GroupOf(service); !group.IsZero() {
		m.Services = slicex.Filter(c.served(), func(other *corev1.Service) bool { return desired.GroupOf(other) == group })
	}
	return m
}

func (c Cluster) heir(service *corev1.Service) owner.Identity {
	if group := desired.GroupOf(service); !group.IsZero() {
		return c.Settings.IdentityOf(service).In(group)
	}
	return c.Settings.For(service, desired.Topology{Balancers: c.Project.Balancers}).Identity
}

func (c Cluster) served() []*corev1.Service {
	return slicex.Filter(c.Services, func(s *corev1.Service) bool { return c.Settings.Role(s) == desired.Serve && !isGuest(s) })
}

func isGuest(service *corev1.Service) bool {
	return desired.GroupOf(service).Guests
}

func (m Move) has(key balancer.Key) bool {
	return slices.ContainsFunc(m.Services, func(s *corev1.Service) bool { return desired.KeyOf(s) == key })
}

// IsLabelled reports whether the balancer already carries the heir's UID.
func (m Move) IsLabelled() bool { return owner.ServiceUID(m.Balancer) == m.Heir.Owner.UID }

// Labelled returns the balancer as the command leaves it.
func (m Move) Labelled() *balancer.Balancer {
	b := m.Balancer.Clone()
	b.Labels = m.Heir.HandOverLabels(b)
	return b
}

// Dropped returns the listeners for which none of the Services has a port.
func (m Move) Dropped() []balancer.Listener {
	return slicex.Without(m.Balancer.Listeners, func(l balancer.Listener) bool {
		service, _ := m.holder(l)
		return l.IsTest() || service != nil
	})
}

// Replaced returns the heir's other balancers that may be deleted: robotlb made them here, and nothing protects them.
func (m Move) Replaced(all []*balancer.Balancer) []*balancer.Balancer {
	return slicex.Filter(m.Heir.Labelled(all), func(b *balancer.Balancer) bool {
		return b.ID != m.Balancer.ID && owner.InCluster(b, m.Heir.Owner.Cluster) && !owner.EverHandedOver(b) && !b.Protected
	})
}
