package plan

import (
	"maps"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// planner plans for a Service that wants a balancer. Its fields after spec are
// the spec's names, resolved.
type planner struct {
	builder
	spec balancer.Spec

	// public differs from the spec while exposure is held back.
	public bool
	// network is nil for none.
	network *balancer.Network
	size    balancer.Type
	// certificateIDs holds the named certificates by the name or ID given.
	certificateIDs map[string]int64
}

// Serve plans the balancer of a Service. An error is a *notice.Problem, and
// means that nothing may be changed.
func Serve(spec balancer.Spec, snapshot Snapshot, attempt Attempt) (Plan, error) {
	p := &planner{builder: builder{snapshot: snapshot, attempt: attempt}, spec: spec, public: spec.Public}
	p.needs(Balancers)
	return p.finish(p.serve())
}

func (p *planner) serve() error {
	claim, found := p.spec.Find(p.snapshot.Balancers)
	if found {
		p.observe(claim)
	}
	if len(p.spec.Ports) == 0 {
		p.closePorts()
		return nil
	}
	if err := p.resolve(); err != nil {
		return err
	}
	if !found {
		if err := p.create(); err != nil {
			return err
		}
	}
	if p.now != nil && p.claim(p.wantedLabels()) {
		p.converge()
	}
	return nil
}

func (p *planner) observe(claim balancer.Claim) {
	p.now, p.plan.Balancer, p.plan.Owned = claim.Balancer, claim.Balancer, claim.Basis == balancer.ByUID
	for _, other := range claim.Duplicates {
		p.warn(notice.DuplicateBalancer,
			"Balancer %s is labelled for this Service too, but %s is the one served. Delete the one you do not want (%s), or remove its robotlb/ labels.",
			other, claim.Balancer, other.DeleteCommand())
	}
}

// closePorts keeps the address of a Service that has nothing to expose for now.
func (p *planner) closePorts() {
	if p.now == nil || p.now.Retained() || !p.claim(p.now.Labels.Claimed(p.spec.Owner)) {
		return
	}
	for _, listener := range p.now.Listeners {
		p.do(RemoveListener{listener})
	}
}

// converge lists the steps in their order. Whatever a later step needs comes
// before it, and whatever frees or narrows comes last.
func (p *planner) converge() {
	p.protect()
	p.orderCertificates()
	p.grow()
	p.goPublic()
	p.connect()
	p.goPrivate()
	p.syncListeners()
	if p.now.Algorithm != p.spec.Algorithm {
		p.do(ChangeAlgorithm{p.now.Algorithm, p.spec.Algorithm})
	}
	p.nameAddresses()
	p.shrink()
	p.dropMarkers(p.deleteUnusedCertificates())
	p.warnUnchangeable()
}

// claim writes the labels, and reports whether the balancer is ours to change.
func (p *planner) claim(labels balancer.Labels) bool {
	if !maps.Equal(labels, p.now.Labels) {
		step := SetLabels{Balancer: p.now, To: labels}
		if p.now.Labels[balancer.LabelClaimedUID] != p.spec.Owner.UID || p.now.HandedOver() || !p.now.Labels.Has(balancer.LabelServiceUID) {
			step.Purpose = ToAdopt
		}
		p.do(step)
	}
	return p.now.Labels[balancer.LabelServiceUID] == p.spec.Owner.UID
}

// wantedLabels sets each marker before the thing that it marks is made.
func (p *planner) wantedLabels() balancer.Labels {
	labels := p.now.Labels.Claimed(p.spec.Owner).WithExtra(p.spec.ExtraLabels)
	if p.wantsServerTargets() {
		labels.Mark(balancer.MarkerServerTargets, true)
	}
	if len(p.domainSets()) > 0 {
		labels.Mark(balancer.MarkerCertificates, true)
	}
	if p.spec.ReverseDNS != "" {
		labels.Mark(balancer.MarkerReverseDNS(p.spec.ReverseDNS), true)
	}
	return labels
}

// dropMarkers clears each marker after the thing that it marks is gone. That of
// the server targets stays: one may be on its way in an action from before a
// restart, and would then pass for hand-made and never be removed.
func (p *planner) dropMarkers(certificatesLeft bool) {
	labels := maps.Clone(p.now.Labels)
	if !certificatesLeft {
		labels.Mark(balancer.MarkerCertificates, false)
	}
	if p.now.Public && p.now.IPv4.IP.IsValid() {
		labels.KeepReverseDNSMarkers(p.spec.ReverseDNS, p.now.IPv4.ReverseDNS, p.now.IPv6.ReverseDNS)
	}
	if !maps.Equal(labels, p.now.Labels) {
		p.do(SetLabels{Balancer: p.now, To: labels, Final: true})
	}
}

func (p *planner) protect() {
	switch {
	case p.spec.Protect && !p.now.Protected:
		p.do(Protect{})
	case p.spec.Unprotect && p.now.Protected:
		p.warn(notice.ProtectionKept, "robotlb/lb-delete-protection is false, but robotlb never lifts delete protection. To lift it: %s", p.now.UnprotectCommand())
	}
}

// fork returns a copy on which steps can be tried out.
func (p *planner) fork() *planner {
	fork := *p
	fork.plan.Steps = slices.Clone(p.plan.Steps)
	fork.plan.Avoided = slices.Clone(p.plan.Avoided)
	fork.plan.Warnings = slices.Clone(p.plan.Warnings)
	fork.plan.Refused = slices.Clone(p.plan.Refused)
	return &fork
}
