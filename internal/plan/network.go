package plan

import (
	"fmt"
	"net/netip"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// syncNetworkAndTargets updates the two together because they depend on each other: a private
// target needs the network, and the balancer cannot leave the network while it has one.
func (p *planner) syncNetworkAndTargets() {
	switch {
	case p.network == nil:
		p.syncTargets(externalAddress)
		p.leaveNetwork()
	case p.simulated.Network == 0:
		p.attach()
		p.syncTargets(p.addressKindInNetwork())
	case p.attachmentUpToDate():
		p.syncTargets(p.addressKindInNetwork())
	default:
		p.reattach()
	}
}

// addressKindInNetwork lets a balancer that has public targets go on following the nodes in that
// way, for as long as it cannot join its new network or reach any node in it.
func (p *planner) addressKindInNetwork() addressKind {
	if !p.public || !slices.ContainsFunc(p.simulated.Targets, func(t balancer.Target) bool { return !t.Private() && p.manages(t) }) {
		return internalAddress
	}
	present := p.presentTargets()
	for _, node := range p.spec.Nodes {
		if p.needsSlot(node) && slices.ContainsFunc(node.Internal, func(t balancer.Target) bool { return p.checkTarget(t, node.Name, internalAddress, present) == nil }) {
			return internalAddress
		}
	}
	return externalUntilReachable
}

func (p *planner) attachmentUpToDate() bool {
	ip := p.simulated.PrivateIP
	if p.simulated.Network != p.network.ID {
		return false
	}
	return !ip.IsValid() ||
		(!p.spec.PrivateIP.IsValid() || p.spec.PrivateIP == ip) && (!p.spec.Subnet.IsValid() || p.spec.Subnet.Contains(ip))
}

func (p *planner) attach() {
	p.do(Attach{Network: *p.network, IP: p.spec.PrivateIP, Subnet: p.spec.Subnet})
}

func (p *planner) privateTargets() []balancer.Target {
	return slices.DeleteFunc(slices.Clone(p.simulated.Targets), func(t balancer.Target) bool { return !t.Private() })
}

func (p *planner) leaveNetwork() {
	if p.simulated.Network == 0 || !p.simulated.Public {
		return
	}
	if private := p.privateTargets(); len(private) > 0 {
		if p.plan.Awaits != NoWait {
			return
		}
		p.warn(notice.ChangeHeldBack,
			"The Service names no network, but the balancer stays in network %d for the sake of its private targets %s. "+
				"Give the nodes ExternalIPs that Hetzner accepts, or name the network in robotlb/lb-network.", p.simulated.Network, notice.List(names(private, balancer.Target.String)))
		return
	}
	p.do(Detach{p.simulated.Network})
}

// reattach changes the network or the private IP. Hetzner can do that only by detaching, so traffic
// goes over the nodes' public addresses in the meantime.
func (p *planner) reattach() {
	avoided := len(p.plan.Avoided)
	if len(p.privateTargets()) > 0 && !p.switchToPublicTargets() && len(p.plan.Avoided) == avoided && !p.dropPrivateTargets() {
		p.warn(notice.ChangeHeldBack,
			"The balancer keeps address %s in network %d. Moving it means detaching it, which drops its private targets for some seconds, "+
				"and it cannot reach the nodes publicly meanwhile. To accept that, set robotlb/allow-interruption: \"true\"; "+
				"the new network must be able to take a node, and targets added by hand must go first.", p.simulated.PrivateIP, p.simulated.Network)
		p.keepNetwork(p.simulated.Network)
		p.syncTargets(internalAddress)
		return
	}
	if len(p.privateTargets()) == 0 && p.do(Detach{p.simulated.Network}) {
		p.attach()
		p.syncTargets(p.addressKindInNetwork())
	}
}

// switchToPublicTargets replaces the private targets by public ones for the duration of a move. It
// plans nothing and reports false unless all private targets can be removed once a public one is healthy.
func (p *planner) switchToPublicTargets() bool {
	if !p.public || !p.simulated.Public || p.publicTargetsFail() && p.mayDropPrivateTargets() {
		return false
	}
	trial := p.clone()
	trial.ignoresHealth = true
	trial.syncTargets(externalDuringMove)
	if len(trial.privateTargets()) > 0 {
		p.plan.Avoided, p.plan.Refused = trial.plan.Avoided, trial.plan.Refused
		p.plan.Missing, p.plan.Refresh = trial.plan.Missing, trial.plan.Refresh
		return false
	}
	trial = p.clone()
	if trial.syncTargets(externalDuringMove); len(trial.privateTargets()) > 0 {
		p.builder = trial.builder
		return true
	}
	p.plan.Avoided, p.plan.Refused = trial.plan.Avoided, trial.plan.Refused
	p.plan.Missing, p.plan.Refresh = trial.plan.Missing, trial.plan.Refresh
	// The move goes ahead as soon as the last private target is out.
	for _, step := range trial.plan.Steps[len(p.plan.Steps):] {
		if len(p.privateTargets()) > 0 {
			p.do(step)
		}
	}
	return true
}

// publicTargetsFail reports whether public targets were tried for a move, and stayed unhealthy.
func (p *planner) publicTargetsFail() bool {
	return !p.attempt.ChecksPending && p.onlyOtherKindWorks(false)
}

// mayDropPrivateTargets reports whether the Service allows an interruption, and some node can become a target in the new network.
func (p *planner) mayDropPrivateTargets() bool {
	if !p.spec.AllowInterruption || slices.ContainsFunc(p.privateTargets(), func(t balancer.Target) bool { return !p.manages(t) }) {
		return false
	}
	reachable := func(t balancer.Target) bool {
		_, refused := p.snapshot.Refusals[RouteTo(t, p.network.ID)]
		return !refused && p.incompatibility(t, internalAddress) == "" && p.outsideNetwork(t) == "" && p.serverIncompatibility(t) == ""
	}
	return slices.ContainsFunc(p.spec.Nodes, func(n balancer.Node) bool { return n.Wanted() && slices.ContainsFunc(n.Internal, reachable) })
}

// dropPrivateTargets removes the private targets, which interrupts traffic, and reports false if it may not.
func (p *planner) dropPrivateTargets() bool {
	if !p.mayDropPrivateTargets() {
		return false
	}
	private := p.privateTargets()
	for _, target := range private {
		// If one target cannot be removed, the balancer cannot be detached, so the others should keep serving.
		if p.avoids(RemoveTarget{target}) {
			return true
		}
	}
	for _, target := range private {
		p.do(RemoveTarget{target})
	}
	return true
}

// checkAttachment rejects an attachment that cannot work, before the balancer is detached from its
// current network.
func (p *planner) checkAttachment(location balancer.Location) error {
	moving := p.simulated != nil && p.simulated.Network != 0
	why := zoneMismatch(*p.network, location)
	if why == "" {
		why = p.unusableAddress(moving)
	}
	if why != "" || moving {
		p.needsFresh(Networks)
	}
	if why != "" {
		return notice.Stop(notice.NetworkUnusable, "%s", why)
	}
	return nil
}

// zoneMismatch says why a balancer in a location cannot join a network, or returns "".
func zoneMismatch(network balancer.Network, location balancer.Location) string {
	if len(network.Subnets) == 0 {
		return fmt.Sprintf("Network %q has no subnets. Add one of type cloud for the balancer, and one of type vswitch for the Robot servers.", network.Name)
	}
	switch zone := network.Subnets[0].Zone; {
	case zone == location.Zone:
		return ""
	case location.Name == "":
		return fmt.Sprintf("Network %q is in zone %s, but the balancer is to be in %s. "+
			"Correct robotlb/lb-network-zone or ROBOTLB_DEFAULT_LB_NETWORK_ZONE, or choose another network.", network.Name, zone, location.Zone)
	default:
		return fmt.Sprintf("Network %q is in zone %s, but the balancer's location %s is in %s. "+
			"Choose a location in %s with robotlb/lb-location or ROBOTLB_DEFAULT_LB_LOCATION before the balancer is created, or another network.",
			network.Name, zone, location.Name, location.Zone, zone)
	}
}

func (p *planner) unusableAddress(moving bool) string {
	ranges, ip := p.network.CloudRanges(), p.spec.PrivateIP
	switch {
	// It is unverified whether Hetzner refuses a network with no cloud subnet, so the request is
	// sent anyway unless it would put a working attachment at risk.
	case len(ranges) == 0 && moving:
		return fmt.Sprintf("Network %q has no subnet of type cloud in which the balancer could have its address. Add one.", p.network.Name)
	case p.spec.Subnet.IsValid() && !slices.Contains(ranges, p.spec.Subnet):
		return fmt.Sprintf("robotlb/lb-subnet %s is no cloud subnet of network %q, which has %v. Use one of those.", p.spec.Subnet, p.network.Name, ranges)
	case !ip.IsValid():
		return ""
	case !balancer.Within(ranges, ip):
		return fmt.Sprintf("robotlb/lb-private-ip %s is in no cloud subnet of network %q, which has %v. Choose an address in one of those.", ip, p.network.Name, ranges)
	}
	if holder := p.holderOf(ip); holder != "" {
		return fmt.Sprintf("robotlb/lb-private-ip %s is %s. Choose a free address.", ip, holder)
	}
	return ""
}

func (p *planner) holderOf(ip netip.Addr) string {
	for _, subnet := range p.network.CloudRanges() {
		if subnet.Contains(ip) && (ip == subnet.Addr() || !subnet.Contains(ip.Next())) {
			return "the first or last address of its subnet"
		}
	}
	if ip == p.network.Range.Addr().Next() {
		return "the network's gateway"
	}
	p.needsFresh(Balancers | Servers)
	for _, b := range p.snapshot.Balancers {
		if b.Network == p.network.ID && b.PrivateIP == ip && b != p.plan.Balancer {
			return fmt.Sprintf("taken by the balancer with ID %d", b.ID)
		}
	}
	for _, server := range p.snapshot.Servers {
		if slices.Contains(server.PrivateIPs[p.network.ID], ip) {
			return fmt.Sprintf("taken by the server with ID %d", server.ID)
		}
	}
	return ""
}
