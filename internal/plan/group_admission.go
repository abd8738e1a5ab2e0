package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// admission is what a member may have on the shared balancer.
type admission struct {
	member balancer.Member
	// ports have their certificates resolved, and their held parts filled in.
	ports []balancer.Port
	// problem leaves a member that has no listener yet without ports.
	problem  error
	warnings []notice.Notice
}

// admit judges a member by its own settings and its own namespace's policy, as if its listeners
// were all that the balancer had. The common planner has the balancer-wide settings.
func (g *group) admit(m balancer.Member, common *planner) admission {
	p := &planner{builder: builder{snapshot: g.snapshot}, spec: m.Spec, public: common.public}
	p.spec.Ports, p.spec.Published, p.plan.Problem = slices.Clone(m.Spec.Ports), nil, m.Spec.Problem
	if listeners := g.listenersOf(m.Holder()); len(listeners) > 0 {
		part := *g.claim.Balancer
		part.Listeners, part.Protected = listeners, false
		p.simulated, p.plan.Balancer, p.plan.Owned = &part, &part, true
	} else if err := cmp.Or(m.Spec.Problem, m.Spec.CheckHCCM(g.snapshot.Balancers)); err != nil {
		return admission{member: m, problem: err}
	}
	// A balancer that is turning private stays public once a member joins that has not asked for that.
	p.public = p.public || g.joinsAsItIs(p, m, common) && g.claim.Balancer.Public
	refusal := cmp.Or(m.Denial, g.refuseExposure(p, m, common))
	p.spec.Owner = g.Identity.Owner
	p.spec.Owner.AsHCCM, p.spec.AsHCCM.NetworkUnset = m.Spec.Owner.AsHCCM, false
	p.spec.Public = p.public
	if refusal != nil {
		p.hold(balancer.PartPublicInterface, refusal)
		p.spec.Ports = slices.DeleteFunc(p.spec.Ports, func(port balancer.Port) bool { return !p.reaches(port) })
	} else {
		p.guardExposure()
		p.guardNetwork(g.networkFor(p, common))
		p.denySwitches()
	}
	a := admission{member: m, ports: p.resolvePorts(), problem: p.plan.Problem, warnings: p.plan.Warnings}
	if common.plan.Missing |= p.plan.Missing; m.Key == g.Self {
		common.plan.Refresh |= p.plan.Refresh
	}
	return a
}

// networkFor returns the network from which a member with source ranges would be reachable, or nil.
func (g *group) networkFor(p, common *planner) *balancer.Network {
	if p.public || !p.spec.RestrictsSources {
		return nil
	}
	p.needs(Networks)
	reference := common.spec.Network
	if b := g.claim.Balancer; b != nil && b.Network != 0 {
		reference = strconv.FormatInt(b.Network, 10)
	}
	if network, found := find(g.snapshot.Networks, reference, identifyNetwork); found {
		return &network
	}
	return nil
}

// reaches reports whether a port is open already. With another nodePort, the listener may be that of an earlier Service of the same name.
func (p *planner) reaches(port balancer.Port) bool {
	if p.simulated == nil {
		return false
	}
	listener, open := p.simulated.Listener(port.Port)
	return open && listener.NodePort == port.NodePort
}

// resolvePorts returns a member's ports as listeners that need nothing more looked up.
func (p *planner) resolvePorts() []balancer.Port {
	p.keepUnset()
	p.resolveCertificates()
	p.denyDomains()
	if p.live() {
		p.keepPorts()
	} else if p.plan.Problem != nil {
		return nil
	}
	if p.live() && p.spec.Limits.Applies && p.plan.Problem == nil {
		if err := cmp.Or(p.keptSwitch(p.simulated), p.keptCertificate(p.simulated)); err != nil {
			p.plan.Warnings = append(p.plan.Warnings, notice.From(err))
		}
	}
	ports := slices.Clone(p.spec.Ports)
	for i, port := range ports {
		ports[i].Listener, ports[i].Certificates = p.resolved(port), nil
	}
	return ports
}

// isRestricted reports whether something keeps a member from becoming reachable by everyone.
func isRestricted(m balancer.Member) bool {
	return len(publicRestrictions(m.Spec)) > 0 || m.Spec.Limits.NoPublic
}

// joinsAsItIs reports whether a member must accept the balancer's present addresses. While those
// change, only the members that they change for are on it.
func (g *group) joinsAsItIs(p *planner, m balancer.Member, common *planner) bool {
	return g.claim.Balancer != nil && m.Holder() != common.share.source && !p.live()
}

// refuseExposure compares what a member asks of the public interface and the network with what the balancer has and is to have.
func (g *group) refuseExposure(p *planner, m balancer.Member, common *planner) error {
	b, isSource := g.claim.Balancer, m.Holder() == common.share.source
	if !m.Spec.Public && p.public {
		return g.refusal(m, "is private-only", "public", "set "+goPublic, keepPrivate)
	}
	if m.Spec.Network == "" || m.Spec.Held.Has(balancer.PartNetwork) || p.live() && !m.Annotated.Has(balancer.PartNetwork) {
		return nil
	}
	p.needs(Networks)
	asked, wanted := g.networkID(m.Spec.Network), g.networkID(common.spec.Network)
	if b != nil && (common.spec.Held.Has(balancer.PartNetwork) || g.joinsAsItIs(p, m, common) && b.Network != 0) {
		wanted = b.Network
	}
	if asked == wanted && (asked != 0 || isSource && !common.spec.Held.Has(balancer.PartNetwork)) {
		return nil
	}
	p.needsFresh(Networks)
	has, fix := g.describeNetwork(wanted, m)
	return g.refusal(m, "asks for network "+notice.Quote(m.Spec.Network), has, fix, "the same robotlb/lb-network")
}

func (g *group) describeNetwork(id int64, reader balancer.Member) (has, fix string) {
	i := slices.IndexFunc(g.snapshot.Networks, func(n balancer.Network) bool { return n.ID == id })
	switch {
	case id == 0:
		return "in no network", "set robotlb/lb-network: none"
	case i < 0 || !allows(reader.Spec.Limits.Networks, g.snapshot.Networks, identifyNetwork, id):
		return "in another network", "set robotlb/lb-network: none"
	}
	return fmt.Sprintf("in network %q", g.snapshot.Networks[i].Name), "name that network in robotlb/lb-network"
}

func (g *group) refusal(m balancer.Member, asks, has, fix, onAll string) error {
	if g.holdsPort(m.Holder()) {
		effect := "This one's open ports are still reachable there, and it gets no new ones."
		if m.Spec.ForbidsPublic() && g.claim.Balancer.Public {
			effect = "This one's ports are closed, and are kept for it."
		}
		return notice.Stop(notice.SharingRefused,
			"The Service %s, but shared balancer %s stays %s for its other Services. %s "+
				"Set %s on all of them, or move this one to another balancer with robotlb/shared-balancer and robotlb/allow-address-change.", asks, g.Group, has, effect, onAll)
	}
	return notice.Stop(notice.SharingRefused, "The Service %s, but shared balancer %s is %s, so it gets no listener there. Give robotlb/shared-balancer another name or, to accept that, %s.",
		asks, g.Group, has, fix)
}

// networkID is 0 for no network, and for one that does not exist.
func (g *group) networkID(reference string) int64 {
	network, _ := find(g.snapshot.Networks, reference, identifyNetwork)
	return network.ID
}
