package owner

import (
	"slices"

	"robotlb/internal/balancer"
)

// Stray is a listener of robotlb's that leads to another Service than the one it is meant for, or
// that is left public although its Service forbids that.
type Stray struct {
	Balancer *balancer.Balancer
	Listener balancer.Listener
	// Recipient has the listener's nodePort now.
	Recipient *Service
	// Forbidden says that the listener is meant for the recipient, which forbids public access.
	Forbidden bool
	// Holder is the Service that the listener is meant for, or nil if this cluster has none.
	Holder *Service
	// Keeper is a Service whose own sync should move or remove the listener, or nil.
	Keeper *Service
}

// MayLeadAstray is a quick test that is true of every Service for which Strays finds something.
func MayLeadAstray(all []*balancer.Balancer, recipient *Service) bool {
	return slices.ContainsFunc(all, func(b *balancer.Balancer) bool {
		return slices.ContainsFunc(b.Listeners, func(l balancer.Listener) bool { return isSuspect(b, l, recipient, all) })
	})
}

// isSuspect leaves out a retained balancer, because robotlb has removed its own listeners from that.
func isSuspect(b *balancer.Balancer, l balancer.Listener, recipient *Service, all []*balancer.Balancer) bool {
	return slices.Contains(recipient.NodePorts, l.NodePort) && !Retained(b) && (!recipient.holds(b, l) || recipient.isExposedBy(b, all))
}

// Strays returns the listeners that must be closed because they lead to the recipient. This is the
// only place that decides it. Without the lists in Lookups, it may miss some.
func (s Survey) Strays(recipient *Service) ([]Stray, Lookups) {
	var strays []Stray
	r := &reach{Survey: s}
	for _, b := range s.Balancers {
		for _, l := range b.Listeners {
			if !isSuspect(b, l, recipient, s.Balancers) || !s.isRobotlbs(b, l) {
				continue
			}
			stray := Stray{Balancer: b, Listener: l, Recipient: recipient, Forbidden: recipient.holds(b, l), Holder: s.holderOf(b, l)}
			// This cluster made that listener for the recipient, and a machine may answer on an address that its Node no longer shows.
			isOwn := stray.Forbidden && InCluster(b, s.Cluster)
			if isOwn || (stray.Forbidden || !s.mayBePreviousOwner(stray)) && r.leadsHere(b, l, s.hasOwnTargets(stray)) {
				stray.Keeper = s.keeperOf(stray)
				strays = append(strays, stray)
			}
		}
	}
	return strays, r.lookups
}

// mayBePreviousOwner reports whether the listener may be waiting in a hand-over, and so rightly lead
// to the recipient. No label names the previous owner once the balancer is claimed, so this goes
// by what is true of one: it has that port, it is mostly older than its heir, and test listeners
// are open while the heir's nodes have yet to answer.
func (s Survey) mayBePreviousOwner(stray Stray) bool {
	b, heir, recipient := stray.Balancer, stray.Holder, stray.Recipient
	if !b.Labels.Has(LabelHandOver) {
		return false
	}
	tests, hasPort := b.HasTests(), recipient.wouldHave(stray.Listener)
	switch {
	case !InCluster(b, s.Cluster):
		// What an earlier cluster left is older than this one's Services.
		return tests || hasPort && (recipient.Had(b) || !recipient.Created.After(b.Created.Add(clockSkew)))
	case heir == nil:
		return tests && hasPort
	case !stray.mayAwaitMove():
		return false
	}
	isOlder := !recipient.Created.After(heir.Created)
	if s.syncs(heir, b) {
		return tests || hasPort || isOlder
	}
	return tests || hasPort && isOlder
}

// mayAwaitMove reports whether the balancer was handed over, and the holder wants the port on another nodePort.
func (stray Stray) mayAwaitMove() bool {
	return stray.Balancer.Labels.Has(LabelHandOver) && stray.Holder != nil && stray.Holder.LoadBalancer && stray.Holder.Routes[stray.Listener.Port] != 0
}

// hasOwnTargets reports whether this cluster's robotlb chose the targets, and not another's or a previous owner.
func (s Survey) hasOwnTargets(stray Stray) bool {
	b := stray.Balancer
	return (InCluster(b, s.Cluster) || unlabelled(b)) && (!b.HasTests() || !b.Labels.Has(LabelHandOver)) && !stray.mayAwaitMove()
}

func (s Survey) keeperOf(stray Stray) *Service {
	b := stray.Balancer
	return s.find(func(service *Service) bool {
		switch {
		case HandedOver(b):
			return ServiceUID(b) == service.Owner.UID && s.syncs(service, b)
		case stray.Holder != nil:
			return service == stray.Holder && s.syncs(service, b)
		}
		// Any member removes the listeners of one that is gone.
		return HasMember(b, s.Cluster, service.Key()) && s.syncs(service, b)
	})
}
