package plan

import (
	"maps"
	"slices"

	"robotlb/internal/balancer"
)

// serve plans the steps in their order. Each step comes after the steps that it depends on, and
// steps that free resources or reduce capacity come last.
func serve(d *draft) {
	if d.simulated == nil && !create(d) {
		return
	}
	fillsAlready := d.attempt.Filling || len(d.simulated.Targets) == 0 || len(d.simulated.Listeners) == 0
	d.attempt.Filling, d.plan.FollowsAvailability = fillsAlready, d.goal.Targets.FollowsAvailability
	if !prepareHandOver(d) {
		closePublicPorts(d)
		return
	}
	if d.goal.Public {
		closePublicPorts(d)
	}
	if d.goal.Protect && !d.simulated.Protected {
		d.do(Protect{})
	}
	orderCertificates(d)
	upgradeType(d)
	chooseChecks(d)
	enablePublicInterface(d)
	repairChecks(d)
	syncNetworkAndTargets(d)
	disablePublicInterface(d)
	syncListeners(d)
	testChecks(d)
	enablePublicInterfaceAfterHandOver(d)
	if d.simulated.Algorithm != d.goal.Algorithm {
		d.do(ChangeAlgorithm{d.simulated.Algorithm, d.goal.Algorithm})
	}
	syncReverseDNS(d)
	if d.simulated.Name != d.goal.Name {
		d.do(Rename{From: d.simulated.Name, To: d.goal.Name})
	}
	downgradeType(d)
	dropMarkers(d, deleteSurplusCertificates(d))
	noteLeftOut(d)
	noteFilling(d, fillsAlready)
}

// create plans one request with the listeners and targets that would otherwise take a request each.
func create(d *draft) bool {
	b := d.goal.New.Clone()
	b.Name, b.Type, b.Algorithm, b.Public = d.goal.Name, d.goal.Type, d.goal.Algorithm, d.goal.Public
	// A create request has no field for the private address or its subnet.
	if a := d.goal.Attachment; a != nil && !a.IP.IsValid() && !a.Subnet.IsValid() {
		b.Network = a.Network.ID
	}
	d.attempt.Filling = true
	trial := d.trial()
	trial.simulated = b
	chooseChecks(trial)
	syncListeners(trial)
	switch {
	case !d.goal.reachesPrivately():
		syncTargets(trial, externalAddress)
	case !d.snapshot.CreateWithoutTargets:
		syncTargets(trial, internalAddress)
	}
	return d.do(Create{trial.simulated})
}

func upgradeType(d *draft) {
	if from, to := d.simulated.Type, d.goal.Type; to.Name != from.Name && to.Holds(from.Capacity()) {
		d.do(ChangeType{from, to})
	}
}

func downgradeType(d *draft) {
	b, to := d.simulated, d.goal.Type
	load := balancer.Load{Listeners: len(b.Listeners), Targets: b.UsedSlots(), Certificates: balancer.CountCertificates(b.Listeners)}
	tooSmall := balancer.Deferral{Part: balancer.PartType, Until: balancer.Fits}
	switch {
	case to.Holds(b.Type.Capacity()):
	case d.awaits() != NoWait && hasListenersToMove(d):
		// The hand-over may yet need room for its test listeners.
		d.plan.Defer(balancer.Deferral{Part: balancer.PartType, Until: balancer.HandedOver})
	case to.Holds(load):
		d.do(ChangeType{b.Type, to})
	case waitFor(d.plan.Deferred) == PendingChecks:
		d.plan.Defer(tooSmall)
	default:
		d.plan.Defer(tooSmall.Because("The balancer stays %s for now: it has %d listeners, %d targets and %d certificates, more than %s holds. See the Service's other warnings.",
			b.Type.Name, load.Listeners, load.Targets, load.Certificates, to.Name))
	}
}

func syncReverseDNS(d *draft) {
	for _, step := range []SetReverseDNS{{To: d.goal.ReverseDNS.IPv4}, {IPv6: true, To: d.goal.ReverseDNS.IPv6}} {
		address := *step.Address(d.simulated)
		// A balancer that this plan creates or makes public has its addresses by then.
		known := address.IP.IsValid() || d.goal.Balancer == nil || !d.goal.Balancer.Public
		if step.From = address.ReverseDNS; d.simulated.Public && known && step.From != step.To {
			d.do(step)
		}
	}
}

// dropMarkers removes each marker label after the thing that it stands for is gone.
func dropMarkers(d *draft, certificatesGone bool) {
	b, labels := d.simulated, maps.Clone(d.simulated.Labels)
	for _, marker := range d.goal.Markers {
		var gone bool
		switch marker.Part {
		case balancer.PartCertificates:
			gone = certificatesGone
		case balancer.PartReverseDNS:
			gone = b.Public && b.IPv4.IP.IsValid() && (marker.Name == "" || !slices.Contains([]string{b.IPv4.ReverseDNS, b.IPv6.ReverseDNS}, marker.Name))
		default:
			gone = balancer.Occupying(b.Listeners, marker.Port) == 0
		}
		if gone {
			delete(labels, marker.Key)
		}
	}
	if len(labels) < len(b.Labels) {
		d.relabel(Relabel{To: labels}, true)
	}
}

func noteLeftOut(d *draft) {
	present := d.presentTargets()
	isPresent := func(target balancer.Target) bool { return present[target] }
	for _, node := range d.goal.Targets.Nodes {
		if !d.plan.FollowsAvailability && !slices.ContainsFunc(node.Candidates(d.goal.reachesPrivately()), isPresent) {
			d.plan.LeftOut = append(d.plan.LeftOut, node.Name)
		}
	}
}

// noteFilling tells the caller whether the next plan is to go on adding nodes on standby.
// A balancer that only a later step of this plan empties still carries traffic.
func noteFilling(d *draft, fillsAlready bool) {
	isAddition := func(step Step) bool {
		_, is := step.(AddTarget)
		return is
	}
	// Hetzner may drop the targets of a create request.
	d.plan.Filling = d.goal.Balancer == nil ||
		fillsAlready && (slices.ContainsFunc(d.plan.Steps, isAddition) || slices.ContainsFunc(d.plan.Avoided, isAddition))
}
