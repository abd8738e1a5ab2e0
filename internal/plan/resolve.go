package plan

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// find picks an item by its exact name, else by its ID, else by its name in any case.
func find[T any](items []T, reference string, identify func(T) (name string, id int64)) (T, bool) {
	for _, matches := range []func(name string, id int64) bool{
		func(name string, _ int64) bool { return name == reference },
		func(_ string, id int64) bool { return strconv.FormatInt(id, 10) == reference },
		func(name string, _ int64) bool { return strings.EqualFold(name, reference) },
	} {
		var found []T
		for _, item := range items {
			if matches(identify(item)) {
				found = append(found, item)
			}
		}
		if len(found) == 1 {
			return found[0], true
		}
	}
	var none T
	return none, false
}

func names[T any](items []T, name func(T) string) []string {
	listed := make([]string, len(items))
	for i, item := range items {
		listed[i] = name(item)
	}
	return listed
}

// findNetwork picks a network by name or ID. Its error is a *notice.Problem.
func findNetwork(networks []balancer.Network, reference string) (balancer.Network, error) {
	network, found := find(networks, reference, identifyNetwork)
	if !found {
		return network, notice.Stop(notice.NetworkNotFound,
			"The token's project has no network %s. Correct robotlb/lb-network or ROBOTLB_DEFAULT_NETWORK; `hcloud network list` shows the names and IDs.",
			notice.Quote(reference))
	}
	return network, nil
}

func (p *planner) resolveNetwork() {
	if p.spec.Network == "" || p.spec.Held.Has(balancer.PartNetwork) {
		return
	}
	p.needs(Networks)
	network, err := findNetwork(p.snapshot.Networks, p.spec.Network)
	refusal := p.denyNetwork(network.ID)
	if err != nil {
		p.needsFreshUnlessNone(Networks, p.spec.Limits.Networks)
		p.hold(balancer.PartNetwork, cmp.Or(refusal, err))
		return
	}
	p.network = &network
	if b := p.simulated; b != nil && b.Network == network.ID && p.spec.AsHCCM.Kept.Has(balancer.FieldSubnet) {
		p.spec.Subnet = netip.Prefix{}
	}
	switch attached := p.simulated != nil && p.attachmentUpToDate(); {
	case refusal != nil && (!attached || !p.inService()):
		p.hold(balancer.PartNetwork, refusal)
	case p.simulated != nil && !attached:
		if err := p.checkAttachment(p.simulated.Location); err != nil {
			p.hold(balancer.PartNetwork, err)
		}
	}
}

func (p *planner) resolveCertificates() {
	p.certificateIDs = map[string]int64{}
	for i := range p.spec.Ports {
		port := &p.spec.Ports[i]
		for _, reference := range port.Certificates {
			if port.Held.Has(balancer.PartProtocol) {
				break
			}
			p.needs(Certificates)
			certificate, found := find(p.snapshot.Certificates, reference, identifyCertificate)
			p.certificateIDs[reference] = certificate.ID
			err := p.denyCertificate(reference, certificate.ID)
			if !found && err == nil {
				err = notice.Stop(notice.CertificateNotFound,
					"The token's project has no certificate %s, which port %d asks for. Upload it, or correct robotlb/lb-certificates.", notice.Quote(reference), port.Port)
			}
			if err != nil {
				p.needsFreshUnlessNone(Certificates, p.spec.Limits.Certificates)
				port.Held |= balancer.PartProtocol
				p.hold(port.Held, err)
			}
		}
	}
}

// resolved returns a port's listener with the certificates that it names, or that it keeps while held.
func (p *planner) resolved(port balancer.Port) balancer.Listener {
	listener := port.Listener
	listener.HTTP.Certificates = slices.Clone(listener.HTTP.Certificates)
	for _, reference := range port.Certificates {
		listener.HTTP.Certificates = append(listener.HTTP.Certificates, p.certificateIDs[reference])
	}
	return listener
}

// load is the capacity that the type needs for the Service to be served in full.
func (p *planner) load() balancer.Load {
	listeners := make([]balancer.Listener, len(p.spec.Ports))
	for i, port := range p.spec.Ports {
		listeners[i] = p.resolved(port)
	}
	load := balancer.Load{Listeners: len(listeners), Targets: p.neededSlots(), Certificates: balancer.CountCertificates(listeners) + len(p.domainSets())}
	if p.simulated != nil {
		load.Targets += p.unmanagedSlots()
	}
	return load
}

func (p *planner) resolveType() {
	if p.live() && p.public && p.share == nil && p.spec.ForbidsPublic() {
		// Its ports are closed, and must still fit when they open again.
		p.spec.Type = p.simulated.Type.Name
	}
	load := p.load()
	if err := p.pickType(load); err != nil {
		p.hold(balancer.PartType, err)
		if !p.live() {
			return
		}
		p.wantedType = p.simulated.Type
	}
	if p.simulated != nil && p.share != nil {
		p.keepSharedType(load)
	}
	if p.simulated != nil && p.wantedType.MaxListeners < min(load.Listeners, p.simulated.Type.MaxListeners) {
		p.warn(notice.ChangeHeldBack, "The balancer stays %s, because %s holds only %d of the Service's %d ports. Remove ports, or set robotlb/balancer-type to %s or auto.",
			p.simulated.Type.Name, p.wantedType.Name, p.wantedType.MaxListeners, load.Listeners, p.simulated.Type.Name)
		p.wantedType = p.simulated.Type
	}
	if load.Certificates > p.wantedType.MaxCertificates {
		p.holdCertificates(notice.Stop(notice.ConflictingSettings,
			"robotlb/lb-certificates and robotlb/lb-certificate-domains ask for %d certificates, but robotlb/balancer-type %s holds %d. Use fewer, or a larger type.",
			load.Certificates, p.wantedType.Name, p.wantedType.MaxCertificates))
	}
}

// holdCertificates holds both sides of a conflict between the type and the number of certificates.
func (p *planner) holdCertificates(problem error) {
	p.hold(balancer.PartType, problem)
	if !p.live() {
		return
	}
	p.wantedType = p.simulated.Type
	for i, port := range p.spec.Ports {
		if port.Protocol == balancer.HTTPS {
			p.spec.Ports[i].Held |= balancer.PartProtocol
		}
	}
	p.keepHeld()
}

func (p *planner) pickType(load balancer.Load) error {
	auto := p.spec.Type == balancer.AutoType
	if b := p.simulated; b != nil && (b.Type.Name == p.spec.Type || auto && b.Type.Holds(load)) && p.mayHaveType(b.Type) {
		p.wantedType = b.Type
		return nil
	}
	p.needs(Types)
	var found bool
	if auto {
		p.wantedType, found = p.smallestType(load)
	} else {
		p.wantedType, found = find(p.snapshot.Types, p.spec.Type, func(t balancer.Type) (string, int64) { return t.Name, t.ID })
	}
	if allowed := p.spec.Limits.Types; found && !p.mayHaveType(p.wantedType) || !found && !allowed.Allows(p.spec.Type) {
		return limitedTypes.denied(p.spec.Type, allowed)
	}
	if !found {
		p.needsFresh(Types)
		return notice.Stop(notice.UnknownType, "Hetzner has no balancer type %s. Set robotlb/balancer-type or ROBOTLB_DEFAULT_LB_TYPE to one of %s, or to auto.",
			notice.Quote(p.spec.Type), strings.Join(names(p.snapshot.Types, func(t balancer.Type) string { return t.Name }), ", "))
	}
	return nil
}

// smallestType returns the smallest allowed type that holds the load, or else the
// largest, and never one smaller than the balancer has.
func (p *planner) smallestType(load balancer.Load) (balancer.Type, bool) {
	offered := slices.DeleteFunc(slices.Clone(p.snapshot.Types), func(t balancer.Type) bool {
		return t.Deprecated || !p.allowsType(t)
	})
	if b := p.simulated; b != nil && p.mayHaveType(b.Type) {
		offered = slices.Insert(slices.DeleteFunc(offered, func(t balancer.Type) bool { return !t.Holds(b.Type.Capacity()) }), 0, b.Type)
	}
	if len(offered) == 0 {
		return balancer.Type{}, false
	}
	slices.SortStableFunc(offered, func(a, b balancer.Type) int { return cmp.Compare(a.MaxTargets, b.MaxTargets) })
	if i := slices.IndexFunc(offered, func(t balancer.Type) bool { return t.Holds(load) }); i >= 0 {
		return offered[i], true
	}
	return offered[len(offered)-1], true
}

func (p *planner) upgradeType() {
	if p.wantedType.Name != p.simulated.Type.Name && p.wantedType.Holds(p.simulated.Type.Capacity()) {
		p.do(ChangeType{p.simulated.Type, p.wantedType})
	}
}

func (p *planner) downgradeType() {
	if p.wantedType.Holds(p.simulated.Type.Capacity()) {
		return
	}
	// A hand-over that waits may yet need room for its test listeners.
	if p.plan.Awaits != NoWait && p.hasListenersToMove() {
		return
	}
	load := balancer.Load{Listeners: len(p.simulated.Listeners), Targets: p.simulated.UsedSlots(), Certificates: balancer.CountCertificates(p.simulated.Listeners)}
	if p.wantedType.Holds(load) {
		p.do(ChangeType{p.simulated.Type, p.wantedType})
		return
	}
	if p.plan.Awaits == PendingChecks {
		return
	}
	p.warn(notice.ChangeHeldBack, "The balancer stays %s for now: it has %d listeners, %d targets and %d certificates, more than %s holds. See the Service's other warnings.",
		p.simulated.Type.Name, load.Listeners, load.Targets, load.Certificates, p.wantedType.Name)
}
