package plan

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"

	"robotlb/internal/balancer"
)

// live reports whether the balancer serves this Service already. Only then does it hold last good
// values for the Service, and only then is anything changed in spite of a broken setting.
func (p *planner) live() bool {
	b := p.plan.Balancer
	if b == nil || b.Retained() {
		return false
	}
	return p.plan.Owned && !b.HandedOver() || slices.Contains(p.spec.Published, b.Address()) || slices.Contains(p.spec.Published, b.PrivateIP)
}

// hold records a setting that cannot be applied, and the parts that it decides. The first one is reported.
func (p *planner) hold(parts balancer.Parts, problem error) {
	p.spec.Held |= parts
	p.plan.Problem = cmp.Or(p.plan.Problem, problem)
}

// blocker returns the plan's problem if it stops all steps. It does so too while a list is missing,
// since that may be its only cause.
func (p *planner) blocker() error {
	if p.live() && p.plan.Missing == 0 {
		return nil
	}
	return p.plan.Problem
}

// keepHeld replaces the held parts of the spec by what the balancer has, so that no step is planned
// for them. Its labels and reverse DNS cannot be put as a spec, so their steps look at Held themselves.
func (p *planner) keepHeld() {
	if !p.live() {
		if p.plan.Problem == nil {
			// A retained balancer can have to stay private too.
			p.keepTargetAddresses()
		}
		return
	}
	b, spec := p.plan.Balancer, &p.spec
	if spec.Held.Has(balancer.PartCreation) {
		spec.LocationRequested, spec.PrimaryIPs = false, nil
	}
	if spec.Held.Has(balancer.PartType) {
		spec.Type = b.Type.Name
	}
	if spec.Held.Has(balancer.PartAlgorithm) {
		spec.Algorithm = b.Algorithm
	}
	if spec.Held.Has(balancer.PartProtection) {
		spec.Protect, spec.Unprotect = false, false
	}
	p.keepConnectivity()
	if spec.Held.Has(balancer.PartReverseDNS) {
		spec.ReverseDNS = balancer.ReverseDNS{}
	}
	if spec.Held.Has(balancer.PartTargets) {
		// A balancer keeps its targets while no node is wanted.
		spec.Nodes = nil
	}
	p.keepPorts()
	if spec.Held.Has(balancer.PartStandby) && !p.wasGraceful() || spec.KeepsStandby && p.holdsCheckOnOtherPort() {
		p.dropStandby()
	}
}

// wasGraceful goes by the health checks to tell whether robotlb/graceful was on.
func (p *planner) wasGraceful() bool {
	return !slices.ContainsFunc(p.plan.Balancer.Listeners, func(l balancer.Listener) bool { return l.Check.Interval > balancer.GracefulInterval })
}

// holdsCheckOnOtherPort reports whether a Local Service keeps a check that a node without a Pod may pass.
func (p *planner) holdsCheckOnOtherPort() bool {
	isOwn := func(number int) bool {
		return number == p.spec.HealthCheckNodePort || slices.ContainsFunc(p.spec.Ports, func(port balancer.Port) bool { return port.NodePort == number })
	}
	return p.spec.HealthCheckNodePort != 0 && slices.ContainsFunc(p.spec.Ports, func(port balancer.Port) bool {
		return port.Held.Has(balancer.PartCheckRequest) && !isOwn(port.Check.Port)
	})
}

func (p *planner) dropStandby() {
	p.spec.UnusableNodes = slices.Concat(p.spec.UnusableNodes, slices.DeleteFunc(slices.Clone(p.spec.Nodes), balancer.Node.CanServe))
	p.spec.Nodes, p.plan.FollowsAvailability = required(p.spec.Nodes), true
}

// keepConnectivity keeps the network and the public interface, which depend on each other.
func (p *planner) keepConnectivity() {
	b, spec := p.plan.Balancer, &p.spec
	if !b.Public && slices.ContainsFunc(spec.Ports, p.keepsProtocol) {
		// That listener may be meant to get TLS, or to close, before the internet can reach it.
		spec.Held |= balancer.PartPublicInterface
	}
	if spec.Held.Has(balancer.PartPublicInterface) {
		p.public = b.Public
	}
	inNetwork := p.network != nil
	if spec.Held.Has(balancer.PartTargetAddresses) && inNetwork && b.Network != 0 {
		// A move goes over public targets, after which nothing would tell which kind the balancer had.
		spec.Held |= balancer.PartNetwork
	}
	if spec.Held.Has(balancer.PartNetwork) {
		inNetwork = b.Network != 0
	}
	if !p.public && !inNetwork {
		// A private-only balancer needs a network, so neither can change without the other.
		spec.Held |= balancer.PartNetwork | balancer.PartPublicInterface
		p.public = b.Public
	}
	if p.public && !spec.Public {
		// The spec of a private-only balancer has no reverse DNS name, whatever the Service says.
		spec.Held |= balancer.PartReverseDNS
	}
	if spec.Held.Has(balancer.PartNetwork) {
		p.keepNetwork(b.Network)
	}
	p.keepTargetAddresses()
}

// keepTargetAddresses keeps the kind of address by which a balancer in a network reaches the nodes,
// where that setting is broken or the balancer has to stay private.
func (p *planner) keepTargetAddresses() {
	b, spec := p.plan.Balancer, &p.spec
	switch {
	case !p.public && spec.PublicTargets:
		spec.PublicTargets = false
	case spec.Held.Has(balancer.PartTargetAddresses):
		spec.PublicTargets = p.public && b.Public && !slices.ContainsFunc(b.Targets, func(t balancer.Target) bool { return t.Private() && isNodeTarget(t) })
	case !spec.Held.Has(balancer.PartNetwork):
		return
	}
	p.pickNodes()
}

// keepsProtocol reports whether the port has a listener that cannot get the protocol asked for.
func (p *planner) keepsProtocol(port balancer.Port) bool {
	current, open := p.plan.Balancer.Listener(port.Port)
	return open && heldParts(port, current).Has(balancer.PartProtocol)
}

// heldParts adds to a port's held parts those that cannot change without them.
func heldParts(port balancer.Port, current balancer.Listener) balancer.Parts {
	// A TCP listener has no session values to keep, so it cannot become an HTTP one.
	if port.Held.Has(balancer.PartSessions) && current.Protocol == balancer.TCP && port.Protocol != balancer.TCP {
		return port.Held | balancer.PartProtocol
	}
	return port.Held
}

// keepNetwork makes the balancer's present network, or none, the wanted one.
func (p *planner) keepNetwork(id int64) {
	p.network, p.spec.Network, p.spec.PrivateIP, p.spec.Subnet = nil, "", netip.Addr{}, netip.Prefix{}
	if id != 0 {
		p.needs(Networks)
		p.network, p.spec.Network = &balancer.Network{ID: id}, strconv.FormatInt(id, 10)
		if i := slices.IndexFunc(p.snapshot.Networks, func(n balancer.Network) bool { return n.ID == id }); i >= 0 {
			p.network = &p.snapshot.Networks[i]
		} else {
			// Without the network's subnets, no target can be checked.
			p.needsFresh(Networks)
			p.spec.Held |= balancer.PartTargets
		}
	}
}

// pickNodes picks the nodes that have an address for a balancer that stays as it is.
func (p *planner) pickNodes() {
	nodes := slices.Concat(p.spec.Nodes, p.spec.OtherNodes)
	slices.SortFunc(nodes, func(a, b balancer.Node) int { return cmp.Compare(a.Name, b.Name) })
	p.spec.OtherNodes = nil
	p.spec.Nodes = slices.DeleteFunc(nodes, func(n balancer.Node) bool { return len(n.Candidates(p.targetNetwork() != nil)) == 0 && !mayBeServer(n) })
}

// keepPorts gives the held parts of each port the values of its listener. A port that has no
// listener has no such values, and stays closed.
func (p *planner) keepPorts() {
	b := p.plan.Balancer
	var ports []balancer.Port
	for _, port := range p.spec.Ports {
		if b.Public && p.spec.Held.Has(balancer.PartPublicInterface) {
			// The Service may be meant to be private, so no port opens and none loses its TLS.
			port.Held |= balancer.PartProtocol
		}
		current, open := b.Listener(port.Port)
		if open {
			port = keepListener(port, current)
		}
		if open || port.Held == balancer.NoPart {
			ports = append(ports, port)
		} else if len(port.Domains) > 0 {
			// The port's managed certificate is still wanted, although the port stays closed.
			port.Held |= balancer.PartProtocol
		}
		p.spec.Held |= port.Held
	}
	// Only one listener can have the redirect, and a held one does not give it up.
	if slices.ContainsFunc(ports, func(port balancer.Port) bool { return port.Held.Has(balancer.PartProtocol) && port.HTTP.Redirect }) {
		for i := range ports {
			ports[i].HTTP.Redirect = ports[i].HTTP.Redirect && ports[i].Held.Has(balancer.PartProtocol)
		}
	}
	p.spec.Ports = ports
}

func keepListener(port balancer.Port, current balancer.Listener) balancer.Port {
	port.Held = heldParts(port, current)
	switch {
	case port.Held.Has(balancer.PartProtocol):
		port.Protocol, port.HTTP, port.Certificates, port.Domains = current.Protocol, current.HTTP, nil, nil
	case port.Held.Has(balancer.PartSessions) && port.Protocol != balancer.TCP:
		current.HTTP.Certificates, current.HTTP.Redirect = port.HTTP.Certificates, port.HTTP.Redirect
		port.HTTP = current.HTTP
	}
	if port.Held.Has(balancer.PartProxyProtocol) {
		port.ProxyProtocol = current.ProxyProtocol
	}
	check, now := &port.Check, current.Check
	if port.Held.Has(balancer.PartCheckTiming) {
		check.Interval, check.Timeout, check.Retries = now.Interval, now.Timeout, now.Retries
	}
	if port.Held.Has(balancer.PartCheckRequest) {
		check.Protocol, check.Port, check.HTTP = now.Protocol, now.Port, now.HTTP
		if now.Port == current.NodePort {
			check.Port = port.NodePort
		}
	}
	return port
}
