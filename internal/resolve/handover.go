package resolve

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
)

// checkHandOvers returns a refusal if the Service has given its balancer away, or if the one that it is given may not be taken yet.
// A hand-over that is held back beside a balancer that serves is only a deferral.
func checkHandOvers(in input) (r resolution) {
	own, all := in.Members.Identity, in.Project.Balancers
	var ports []int
	for _, m := range in.Members.All {
		for _, port := range m.Spec.Ports {
			ports = append(ports, port.Port)
		}
	}
	switch held, why := in.Identity.HeldHandOver(all, ports); {
	case held == nil:
	case in.Record.Balancer == nil || in.Record.Balancer == held:
		return refused(why)
	default:
		r.Defer(balancer.Deferral{Part: balancer.PartCreation, Until: balancer.InterruptionAllowed, Notice: notice.From(why)})
	}
	switch lost := own.LostTo(all, in.Record.Match); {
	case in.Members.AllowAddressChange:
	case lost == nil && own.GaveBalancerAway && in.Record.Balancer == nil:
		r = refused(own.HandedAway(nil))
		r.handedAway = true
	case lost != nil && owner.EverHandedOver(lost):
		r = refused(own.HandedAway(lost))
		// If it went to another cluster, the address stays, or external-dns here would delete the records that lead there.
		r.handedAway, r.addressLost = true, owner.InCluster(lost, own.Owner.Cluster) && !owner.HandedOver(lost)
	}
	return r
}

// createAnew takes an address that has become another Service's out of the status, also if no balancer can be created.
func createAnew(in input) resolution {
	r := create(in)
	r.addressLost = showsLostAddress(in)
	return r
}

// showsLostAddress reports whether the address in the status is that of a balancer which does not name the Service.
func showsLostAddress(in input) bool {
	lost := in.Members.Identity.LostTo(in.Project.Balancers, in.Record.Match)
	// For a member, the match is the group's balancer, so one that is not shared may be the Service's own.
	return lost != nil && (!in.IsShared() || !owner.GroupOf(lost).IsZero())
}

// setOtherServices tells the goal which listeners of a balancer that was handed over have the nodePort of another Service.
func setOtherServices(in input, setup *plan.Setup) {
	if !setup.HandedOver {
		return
	}
	for _, m := range in.Members.All {
		setup.MembersNodePorts = append(setup.MembersNodePorts, m.Spec.NodePorts...)
	}
	b := in.Record.Balancer
	setup.OtherServices = map[int]string{}
	if !slices.ContainsFunc(b.Listeners, func(l balancer.Listener) bool {
		return !l.IsTest() && !slices.Contains(setup.MembersNodePorts, l.NodePort)
	}) {
		return
	}
	for _, other := range in.Members.Survey(in.Project).OthersOn(b, in.Self.Key) {
		switch nodePort := other.Listener.NodePort; {
		case slices.ContainsFunc(in.Members.All, func(m desired.Member) bool { return m.Key == other.Service.Key() }):
		case other.Previous:
			setup.PreviousNodePorts = append(setup.PreviousNodePorts, nodePort)
		default:
			setup.OtherServices[nodePort] = in.Self.Spec.NameOf(other.Service)
		}
	}
}
