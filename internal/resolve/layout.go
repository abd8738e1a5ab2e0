package resolve

import (
	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/sharing"
	"robotlb/internal/slicex"
)

// layout is the balancer as a whole, with its settings resolved and its kept parts filled in.
type layout struct {
	findings
	sharing.Settings
	members []desired.Member

	// attachment is nil for no network.
	attachment *plan.Attachment
	// ports are those that this plan settles, and others the listeners of the other members.
	ports  []sharing.Port
	others []balancer.Listener
	// restricted says that none of the ports may open, because the network is wider than the Service's source ranges.
	restricted bool

	targets plan.Targets
	matched []balancer.Node
	// surplus are targets that robotlb has added to a host, and that go whatever the nodes are.
	surplus []balancer.Target
	// interim says that a guest's targets follow in another goal.
	interim bool
	size    balancer.Type
	auto    *AutoSize
	// tooManyCertificates says that the problem may be that.
	tooManyCertificates bool

	// fresh is a balancer that is to be created, and naming has the warnings about its name.
	fresh  *balancer.Balancer
	naming balancer.Report
}

// layOut stops at the first problem, unless the balancer is live.
func layOut(in input, s sharing.Settings, members []desired.Member, ports []sharing.Port) layout {
	first := layOutAsAsked(in, s, members, ports)
	if !first.tooManyCertificates || in.Record.Use != owner.Live {
		return first
	}
	// Either side of the conflict may be the mistake, so both are kept.
	s.Kept.Invalid |= balancer.PartType
	l := layOutAsAsked(in, s, members, slicex.Map(ports, func(port sharing.Port) sharing.Port {
		if port.Protocol == balancer.HTTPS {
			port.Kept.Invalid |= balancer.PartProtocol
		}
		return port
	}))
	l.problem, l.Reads = first.problem, plan.Reads{Needed: l.Needed | first.Needed, Fresh: l.Fresh | first.Fresh}
	return l
}

func layOutAsAsked(in input, s sharing.Settings, members []desired.Member, ports []sharing.Port) layout {
	l, b := layout{Settings: s, members: members, ports: ports, others: sharing.OtherListeners(in.Group, ports)}, in.Record.Balancer
	if resolveNetwork(in, &l); l.problem != nil && in.Record.Use != owner.Live {
		return l
	}
	has := in.HoldingOf(in.Self)
	if b != nil {
		keepConnectivity(in, &l)
		has.Public = b.Public
		l.Settings, l.ports = keepWide(l.Settings, b), keepPorts(&l.findings, l.ports, has, l.Kept.Invalid)
	}
	// A member has been admitted to the group's network already. A Service's own is settled only now.
	if !l.Public && l.attachment != nil && !in.IsShared() {
		l.ports, l.restricted = guardNetwork(&l.findings, in.Self.Spec, has, &l.attachment.Network, l.ports)
	}
	if resolveNodes(in, &l); in.AreGuests() {
		limitTargets(in, &l)
	}
	resolveType(in, &l)
	return l
}
