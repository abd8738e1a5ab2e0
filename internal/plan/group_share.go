package plan

import (
	"fmt"
	"maps"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// share is what the planner must know beside its spec if the balancer is shared.
type share struct {
	self balancer.Holder
	// holders have their ports already, and wanted are those that this plan gives out.
	holders, wanted map[int]balancer.Holder

	source, retainFor balancer.Holder
	inherited         bool
	// sourceName is for messages, and empty if the plan is for the source.
	sourceName string
	// firstNetwork is the network that the member names, while it has no listener. Otherwise it is 0.
	firstNetwork int64
	// privatePorts are those that the member asks for, if it forbids public access. It keeps them while they are closed.
	privatePorts []int
	// namesType says that the source has an annotation for the type.
	namesType bool

	// otherDomains are those of the other members' managed certificates. If some are unknown, keepsCertificates is set.
	otherDomains      [][]string
	keepsCertificates bool
	// localNodes holds, sorted, the nodes with Pods of each member whose externalTrafficPolicy is Local.
	localNodes [][]string
}

func (g *group) newShare(source balancer.Member, inherited bool) *share {
	s := &share{
		self: g.self.Holder(), holders: g.holders, wanted: map[int]balancer.Holder{},
		source: source.Holder(), inherited: inherited, retainFor: g.retainFor(g.onBalancer()), namesType: source.Annotated.Has(balancer.PartType),
	}
	if source.Key != g.Self {
		s.sourceName = nameFor(g.self, source)
	}
	if g.self.Spec.ForbidsPublic() {
		for _, port := range g.self.Spec.Ports {
			s.privatePorts = append(s.privatePorts, port.Occupies()...)
		}
	}
	if g.self.Spec.Network != "" && !g.isListening(s.self) {
		s.firstNetwork = g.networkID(g.self.Spec.Network)
	}
	for _, m := range g.onBalancer() {
		s.keepsCertificates = s.keepsCertificates || !m.Active || m.Spec.Problem != nil
		for _, port := range m.Spec.Ports {
			if len(port.Domains) > 0 && g.holders[port.Port] == m.Holder() {
				s.otherDomains = append(s.otherDomains, port.Domains)
			}
		}
	}
	return s
}

func (s *share) assign(a admission) {
	s.keepsCertificates = s.keepsCertificates || a.problem != nil && len(s.holders) > 0
	for _, port := range a.ports {
		for _, number := range port.Occupies() {
			s.wanted[number] = a.member.Holder()
		}
	}
}

// isOwn reports whether a port concerns the Service that the plan is for. On a balancer of its own, all do.
func (p *planner) isOwn(port int) bool {
	return p.share == nil || p.share.wanted[port] == p.share.self
}

// awaitsNetwork reports whether the balancer has yet to move to the network of a member that is new on it.
func (p *planner) awaitsNetwork() bool {
	return p.share != nil && p.share.firstNetwork != 0 && p.simulated.Network != 0 && p.simulated.Network != p.share.firstNetwork
}

// ownPart returns the balancer with only the listeners of the Service that the plan is for.
func (p *planner) ownPart() *balancer.Balancer {
	part := *p.simulated
	part.Listeners = slices.DeleteFunc(slices.Clone(part.Listeners), func(l balancer.Listener) bool { return !p.isOwn(l.Port) })
	return &part
}

// labelMembers writes who holds each port, ahead of its listener.
func (p *planner) labelMembers(labels balancer.Labels) {
	s := p.share
	for port, holder := range s.holders {
		labels.SetHolder(port, holder)
	}
	for _, port := range p.servedPorts() {
		for _, number := range port.Occupies() {
			if holder := s.wanted[number]; holder != "" {
				labels.SetHolder(number, holder)
			}
		}
	}
	labels.SetMember(balancer.LabelSettingsFrom, s.source)
	labels.SetMember(balancer.LabelRetainFor, s.retainFor)
	labels.Mark(balancer.MarkerSettingsInherited, s.inherited)
	if !p.spec.Held.Has(balancer.PartTargetAddresses) {
		labels.Mark(balancer.MarkerPublicTargets, p.spec.PublicTargets)
	}
}

// dropPortsWithoutRoom leaves no trace of a port that the type has no room for: no label, and no certificate.
func (p *planner) dropPortsWithoutRoom() {
	p.spec.Ports = p.servedPorts()
	maps.DeleteFunc(p.share.wanted, func(number int, _ balancer.Holder) bool {
		return !slices.ContainsFunc(p.spec.Ports, func(port balancer.Port) bool { return slices.Contains(port.Occupies(), number) })
	})
}

// dropUnlabelledPorts keeps a port closed while its label could not be written, since the other members would close it again.
func (p *planner) dropUnlabelledPorts() {
	lacksLabel := func(port int) bool {
		return p.share.wanted[port] != "" && p.share.holders[port] == "" && p.simulated.Labels.HolderOf(port) != p.share.wanted[port]
	}
	p.spec.Ports = slices.DeleteFunc(p.spec.Ports, func(port balancer.Port) bool { return lacksLabel(port.Port) })
	for i := range p.spec.Ports {
		p.spec.Ports[i].HTTP.Redirect = p.spec.Ports[i].HTTP.Redirect && !lacksLabel(balancer.RedirectPort)
	}
}

// freePorts removes the labels of closed ports that the member no longer wants, or whose holder is gone.
func (p *planner) freePorts(labels balancer.Labels) {
	s, holders := p.share, labels.Holders()
	for _, listener := range p.simulated.Listeners {
		for _, port := range listener.Occupies() {
			delete(holders, port)
		}
	}
	for _, port := range slices.Sorted(maps.Keys(holders)) {
		if s.wanted[port] == "" && (s.holders[port] == "" || s.holders[port] == s.self && !slices.Contains(s.privatePorts, port)) {
			labels.SetHolder(port, "")
		}
	}
}

// keepSharedType refuses a smaller type that the source has not named, or that would cost a member a listener or a target.
func (p *planner) keepSharedType(load balancer.Load) {
	current := p.simulated.Type
	if p.wantedType.Holds(current.Capacity()) || p.share.namesType && p.wantedType.Holds(load) {
		return
	}
	if p.share.namesType {
		p.warn(notice.ChangeHeldBack, "The shared balancer stays %s, because its Services need %d listeners, %d targets and %d certificates, more than %s holds. Set robotlb/balancer-type to %[1]s or auto.",
			current.Name, load.Listeners, load.Targets, load.Certificates, p.wantedType.Name)
	}
	p.wantedType = current
}

// adviceOnType says where the type of a shared balancer is set.
func (s *share) adviceOnType() string {
	if s.sourceName == "" {
		return "Set robotlb/balancer-type to a larger type or to auto."
	}
	return fmt.Sprintf("The balancer is shared: set robotlb/balancer-type to a larger type or to auto on %s, whose settings it has.", s.sourceName)
}
