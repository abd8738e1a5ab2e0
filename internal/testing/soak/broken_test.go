package soak

import (
	"cmp"
	"slices"
	"strconv"

	"robotlb/internal/testing/hetznersim"
)

// broken reports whether the Service has a setting that cannot be applied.
func (s serviceModel) broken() bool { return s.unreadable() || len(s.contradictions()) > 0 }

// breakSettingsAndAddNode makes targets change while settings are broken, which few histories end with by chance.
func (w *world) breakSettingsAndAddNode() {
	w.settle()
	for _, k := range w.keys {
		if wantsBalancer(w.services[k]) {
			w.editService(k, "gets an invalid annotation", w.annotateInvalid)
		}
	}
	w.addMachine(false)
}

// heldViolationBy says why a request changes a part that an invalid annotation governs, or returns "". A test listener is no such part.
func (w *world) heldViolationBy(request hetznersim.Request, b hetznersim.Balancer, unseen bool) string {
	if testListener.MatchString(request.Body) {
		return ""
	}
	governing := map[hetznersim.Op][]string{
		hetznersim.OpChangeAlgorithm:        {"lb-algorithm"},
		hetznersim.OpEnablePublicInterface:  {"lb-public-interface"},
		hetznersim.OpDisablePublicInterface: {"lb-public-interface"},
		hetznersim.OpAddTarget:              {"node-selector"},
		hetznersim.OpRemoveTarget:           {"node-selector"},
		hetznersim.OpAddService:             {"lb-retries", when(!b.PrivateOnly && !unseen, "lb-public-interface")},
	}
	for _, name := range governing[request.Op] {
		if !w.allows(func(s serviceModel) bool { return released(s) || s.value(name) != invalid || s.setPerPort(name) }) {
			return "has an invalid " + name
		}
	}
	return ""
}

func (s serviceModel) setPerPort(name string) bool {
	return slices.ContainsFunc(s.ports(), func(p portModel) bool { return p.rank(name) == 2 })
}

// checkTargetsFollow checks that a live balancer has the Service's targets in spite of a broken setting.
func (w *world) checkTargetsFollow(s serviceModel, b hetznersim.Balancer) {
	if !w.claimed(s, b) || s.value("node-selector") == invalid || len(s.ports()) == 0 {
		return
	}
	// The previous owner keeps its targets until the listeners have moved.
	if h := w.handOver; h != nil && h.given.ID == b.ID && slices.ContainsFunc(b.Services, h.hasNotMoved) {
		return
	}
	if s.value("graceful") == invalid {
		s = s.gracefulAs(b)
	}
	if s.networkHeld(b) {
		s = s.inNetworkOf(b)
	}
	if s.targetKindHeld(b) {
		s = s.withTargetKindOf(b)
	}
	// These have their own obstacles, which show once the setting is repaired.
	shrinking := b.Type != "lb11" && cmp.Or(s.value("balancer-type"), "lb11") == "lb11"
	cutOff := b.PrivateOnly && s.network() == 0
	held := s.heldForHealth(b) || s.awaitsOwnFailingCheck(b)
	if len(w.refused) > 0 || cutOff || len(s.machines()) == 0 || s.needsInterruption(b) || s.movesWithoutReadyNode(b) || s.onlyReadyServerChangesAddress(b) || held || s.handOverLacksPods(b) || shrinking {
		return
	}
	w.tally.comparedBroken++
	w.compareTargets(s, b)
}

// claimed reports whether the Service has a live balancer and shows it. One without finalizer and address looks new.
func (w *world) claimed(s serviceModel, b hetznersim.Balancer) bool {
	looksNew := !slices.Contains(s.Finalizers, finalizer) && len(ingressOf(s.Service)) == 0
	return !looksNew && w.proves(b, s.Service) && (b.Labels[labelCluster] != "" || w.own[b.ID].foreign)
}

// targetKindHeld reports whether the balancer must go on reaching the nodes as it does, privately or publicly.
func (s serviceModel) targetKindHeld(b hetznersim.Balancer) bool {
	return s.value("lb-private-targets") == invalid || s.asksForPublicTargetsInVain() || b.PrivateOnly && (s.value("lb-public-interface") == invalid || s.isPublicByDefault())
}

func (s serviceModel) withTargetKindOf(b hetznersim.Balancer) serviceModel {
	s.Service = s.DeepCopy()
	if s.asksForPublicTargetsInVain() {
		annotate(s.Service, "lb-public-interface", strconv.FormatBool(!b.PrivateOnly))
	}
	annotate(s.Service, "lb-private-targets", strconv.FormatBool(b.PrivateOnly || slices.ContainsFunc(b.Targets, hetznersim.Target.Private)))
	return s
}

// gracefulAs returns the Service with the value of robotlb/graceful that the balancer's checks show. In place of HCCM, the nodes are chosen as without it.
func (s serviceModel) gracefulAs(b hetznersim.Balancer) serviceModel {
	s.Service = s.DeepCopy()
	slow := slices.ContainsFunc(b.Services, func(listener hetznersim.Service) bool { return listener.HealthCheck.Interval > 3 })
	annotate(s.Service, "graceful", strconv.FormatBool(!slow && !s.asHCCM()))
	return s
}

// networkHeld reports whether the balancer must stay in the network that it has, or in none.
func (s serviceModel) networkHeld(b hetznersim.Balancer) bool {
	if s.network() == 0 {
		return s.privateOnly() || b.PrivateOnly || s.lacksNetworkOfHCCM() || s.inUnnamedNetwork(b)
	}
	return s.addressOutsideSubnet()
}

// inUnnamedNetwork reports whether HCCM would detach the balancer because nothing names a network. robotlb keeps it there.
func (s serviceModel) inUnnamedNetwork(b hetznersim.Balancer) bool {
	return s.asHCCM() && s.value("lb-network") == "" && b.Network != 0
}

// inNetworkOf returns the Service as if it asked for the network that the balancer has.
func (s serviceModel) inNetworkOf(b hetznersim.Balancer) serviceModel {
	s.Service = s.DeepCopy()
	unannotate(s.Service, "lb-private-ip", "lb-subnet")
	annotate(s.Service, "lb-network", "none")
	for name, id := range s.w.networks {
		if id == b.Network {
			annotate(s.Service, "lb-network", name)
		}
	}
	return s
}
