package plan

import (
	"maps"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// planner plans for a Service that needs a balancer. The fields after spec hold the Hetzner
// resources and settings that the spec resolves to.
type planner struct {
	builder
	spec balancer.Spec

	// public differs from the spec while guardExposure keeps the balancer private, or the public interface is held.
	public bool
	// network is nil for none.
	network    *balancer.Network
	wantedType balancer.Type
	// certificateIDs holds the named certificates by the name or ID given.
	certificateIDs map[string]int64
	// nodes holds the node behind each target that Kubernetes knows of, chosen or not.
	nodes map[balancer.Target]*balancer.Node
	// ignoresHealth is for a trial that only asks whether Hetzner would take the targets.
	ignoresHealth bool
	// share is nil unless the balancer is shared.
	share *share
}

// Serve plans the balancer of a Service. An error is a *notice.Problem, and
// means that nothing may be changed. On a live balancer, a broken setting is
// the plan's Problem instead.
func Serve(spec balancer.Spec, snapshot Snapshot, attempt Attempt) (Plan, error) {
	p := &planner{builder: builder{snapshot: snapshot, attempt: attempt}, spec: spec, public: spec.Public}
	// The planner changes its own copy of the ports.
	p.spec.Ports, p.plan.Problem = slices.Clone(spec.Ports), spec.Problem
	p.needs(Balancers)
	return p.finish(p.serve())
}

func (p *planner) serve() error {
	if err := p.findBalancer(); err != nil {
		return err
	}
	if err := p.blocker(); err != nil {
		return err
	}
	if len(p.spec.Ports) == 0 {
		p.closePorts()
		return nil
	}
	// All of these run even if one finds a problem, so that one round of reads fetches every missing list.
	p.guardExposure()
	p.denySwitches()
	p.keepUnset()
	p.resolveNetwork()
	p.resolveCertificates()
	p.denyDomains()
	p.keepHeld()
	p.guardNetwork(p.network)
	p.resolveNodes()
	p.dropNodesWithoutProviderID()
	p.resolveType()
	if err := p.blocker(); err != nil {
		return err
	}
	p.indexNodes()
	if p.simulated == nil {
		p.attempt.Filling = true
		if err := p.create(); err != nil {
			return err
		}
	}
	p.build()
	return nil
}

func (p *planner) indexNodes() {
	p.nodes = balancer.NodesByTarget(p.spec.Nodes, p.plan.Matched, p.spec.OtherNodes, p.spec.UnusableNodes)
}

// build plans what follows once the spec is resolved and the balancer is created.
func (p *planner) build() {
	if p.simulated != nil && p.share != nil {
		p.dropPortsWithoutRoom()
	}
	if p.simulated != nil && p.claim(p.wantedLabels()) {
		if p.share != nil {
			p.dropUnlabelledPorts()
		}
		p.converge()
	}
	p.confirmMatches()
	p.reportViolation()
}

// closePorts removes the listeners of a Service that currently has no port to expose. The balancer
// stays, so that the Service keeps its address.
func (p *planner) closePorts() {
	if p.simulated == nil || p.simulated.Retained() || !p.claim(p.simulated.Labels.Claimed(p.spec.Owner)) {
		return
	}
	for _, listener := range p.simulated.Listeners {
		p.do(RemoveListener{listener})
	}
}

// converge plans the steps in their order. Each step comes after the steps that it depends on, and
// steps that free resources or reduce capacity come last.
func (p *planner) converge() {
	fillsAlready := p.attempt.Filling || len(p.simulated.Targets) == 0 || len(p.simulated.Listeners) == 0
	p.attempt.Filling = fillsAlready
	if p.public {
		p.closePublicPorts()
	}
	p.protect()
	p.orderCertificates()
	p.upgradeType()
	p.enablePublicInterface()
	p.repairHealthzChecks()
	p.syncNetworkAndTargets()
	p.disablePublicInterface()
	p.syncListeners()
	p.enablePublicInterfaceAfterHandOver()
	if p.simulated.Algorithm != p.spec.Algorithm {
		p.do(ChangeAlgorithm{p.simulated.Algorithm, p.spec.Algorithm})
	}
	p.syncReverseDNS()
	p.rename()
	p.downgradeType()
	p.dropMarkers(p.deleteUnusedCertificates())
	p.noteLeftOut()
	p.noteFilling(fillsAlready)
	p.warnImmutable()
	p.warnExpiring()
}

// wantedLabels includes the marker labels, so that each is written before the resource that it
// marks is created.
func (p *planner) wantedLabels() balancer.Labels {
	labels := p.simulated.Labels.Claimed(p.spec.Owner)
	if !p.spec.Held.Has(balancer.PartLabels) {
		labels = labels.WithExtra(p.spec.ExtraLabels)
	}
	labels.Mark(balancer.MarkerPrivateByDefault, p.followsPrivateDefault())
	// HCCM removes any server target that is no node.
	if p.wantsServerTargets() || p.spec.Owner.AsHCCM {
		labels.Mark(balancer.MarkerServerTargets, true)
	}
	if len(p.domainSets()) > 0 {
		labels.Mark(balancer.MarkerCertificates, true)
	}
	for _, name := range []string{p.spec.ReverseDNS.IPv4, p.spec.ReverseDNS.IPv6} {
		// HCCM never resets a name.
		if name != "" && !p.spec.Owner.AsHCCM {
			labels.Mark(balancer.MarkerReverseDNS(name), true)
		}
	}
	if p.share != nil {
		p.labelMembers(labels)
	}
	return labels
}

// dropMarkers clears each marker label after the resource that it marks is gone. The marker for
// server targets is never cleared: an action from before a restart may still be adding such a
// target, which without the marker would look manually added and never be removed.
func (p *planner) dropMarkers(certificatesLeft bool) {
	if p.plan.Foreign {
		return
	}
	labels := maps.Clone(p.simulated.Labels)
	if !certificatesLeft {
		labels.Mark(balancer.MarkerCertificates, false)
	}
	if p.share != nil {
		p.freePorts(labels)
	}
	// Another member may have written a marker for a name that it has yet to set.
	if p.simulated.Public && p.simulated.IPv4.IP.IsValid() && (p.share == nil || p.share.source == p.share.self) {
		labels.KeepReverseDNSMarkers(p.spec.ReverseDNS.IPv4, p.spec.ReverseDNS.IPv6, p.simulated.IPv4.ReverseDNS, p.simulated.IPv6.ReverseDNS)
	}
	if !maps.Equal(labels, p.simulated.Labels) {
		p.do(SetLabels{Balancer: p.simulated, To: labels, Final: true})
	}
}

func (p *planner) protect() {
	switch {
	case p.spec.Protect && !p.simulated.Protected:
		p.do(Protect{})
	case p.spec.Unprotect && p.simulated.Protected:
		p.warn(notice.ProtectionKept, "robotlb/lb-delete-protection is false, but robotlb never turns delete protection off. To turn it off: %s", p.simulated.UnprotectCommand())
	}
}

// clone returns a copy of the planner on which steps can be tried without affecting this plan.
func (p *planner) clone() *planner {
	clone := *p
	clone.plan.Steps = slices.Clone(p.plan.Steps)
	clone.plan.Avoided = slices.Clone(p.plan.Avoided)
	clone.plan.Warnings = slices.Clone(p.plan.Warnings)
	clone.plan.Refused = slices.Clone(p.plan.Refused)
	return &clone
}
