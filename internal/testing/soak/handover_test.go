package soak

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const (
	handsOver               situation = "ends ready on a balancer that was handed over"
	handsOverAmongFaults    situation = "hands a balancer over among faults"
	movesListenerOnceTested situation = "moves a serving listener to its new owner"
	retainsUnclaimed        situation = "retains a balancer whose hand-over was not completed"
	previousOwnerServed     situation = "gives a previous owner a new balancer"
)

// handOver is a label set by hand between two Services that are ready, whatever their settings have become.
type handOver struct {
	from, to key
	// given is the balancer that changes hands, and first the one that the new owner had.
	given, first hetznersim.Balancer
	// calm says that no fault or edit disturbs it. abandoned says that the new owner is deleted before the operator has seen it.
	calm, abandoned bool
}

// maybeHandOver follows the comparison with the oracle. The usual invariants hold throughout, with the new owner in the old one's place.
func (w *world) maybeHandOver() {
	ready := slices.DeleteFunc(slices.Clone(w.keys), func(k key) bool {
		return w.err != nil || !wantsBalancer(w.services[k]) || w.modelOf(w.services[k]).asHCCM()
	})
	if len(ready) < 2 || w.oneIn(2) {
		return
	}
	order := w.rand.Perm(len(ready))
	h := &handOver{from: ready[order[0]], to: ready[order[1]], calm: w.oneIn(2), abandoned: w.oneIn(6)}
	if w.shareAPort(h); w.err != nil {
		return
	}
	if w.checksTakeTime && w.oneIn(3) {
		w.blockAllButWayOf(h.from)
	}
	w.playHandOver(h)
}

// blockAllButWayOf leaves only one Service's way to the nodes open, and gives the checks time to show that.
func (w *world) blockAllButWayOf(k key) {
	private := w.modelOf(w.services[k]).privateTargets()
	w.setFirewall(firewall{private: !private, public: private})
	w.run(firstVerdict)
}

func (w *world) playHandOver(h *handOver) {
	h.given, h.first = w.balancersOf(h.from)[0], w.balancersOf(h.to)[0]
	w.handOver = h
	if h.abandoned || w.oneIn(4) {
		w.crash()
	}
	w.relabel(h)
	if h.abandoned {
		w.deleteService(h.to)
	} else {
		w.editService(h.to, "is forced to reconcile", fixtures.Annotations("reconcile-at", "handed-over"))
	}
	if !h.calm {
		w.disturbHandOver(h)
	}
	w.settle()
	w.checkPreviousOwner(h)
	h.calm = false
	w.converge()
	w.checkHandedOver(h)
}

// shareAPort gives the new owner a port of the old one, so that a listener has to move.
func (w *world) shareAPort(h *handOver) {
	if port := w.modelOf(w.services[h.from]).ports()[0].port.Port; !hasPort(w.services[h.to], int(port)) && !w.oneIn(3) {
		w.editService(h.to, "is edited", func(s *corev1.Service) { s.Spec.Ports = append(s.Spec.Ports, servicePort(port)) })
		w.converge()
	}
}

func hasPort(s *corev1.Service, number int) bool {
	return slices.ContainsFunc(s.Spec.Ports, func(port corev1.ServicePort) bool { return int(port.Port) == number })
}

func (w *world) relabel(h *handOver) {
	w.logf("by hand: somebody hands %d from %s to %s", h.given.ID, h.from, h.to)
	w.must(w.sim.EditBalancer(h.given.ID, func(b *hetznersim.Balancer) { b.Labels[labelUID] = string(w.services[h.to].UID) }))
	w.own[h.given.ID].owner, w.own[h.first.ID].replaced = h.to, true
	for _, certificate := range w.managedCertificates(h.from) {
		if balancerIDOf(certificate) == h.given.ID {
			w.orderedFor[certificate.ID] = h.to
		}
	}
}

// disturbHandOver changes nodes and Pods among faults, and may delete the previous owner too early.
func (w *world) disturbHandOver(h *handOver) {
	w.note(handsOverAmongFaults, true)
	w.writeFaultOdds, w.profile.edits = pick(w, 0, 3, 6), nodeOperations
	for range 1 + w.rand.IntN(6) {
		w.operate(slices.Concat(faultOperations, nodeOperations))
		if w.oneIn(8) && w.services[h.from] != nil {
			w.deleteService(h.from)
		}
		w.run(pick(w, 0, time.Second, 3*time.Second, 20*time.Second))
	}
	w.stopFaults()
}

// checkTakesTraffic requires that a listener which serves the previous owner moves only once a target passes the new
// owner's check. It judges calm hand-overs, where the operator's reads are up to date, between Services that are equally public.
func (w *world) checkTakesTraffic(r write) {
	h, b := w.handOver, r.balancer
	if h == nil || !h.calm || !w.checksTakeTime || b.ID != h.given.ID || r.Op != hetznersim.OpUpdateService || h.given.PrivateOnly != h.first.PrivateOnly {
		return
	}
	answers := w.answers()
	serves := func(b hetznersim.Balancer, l hetznersim.Service) bool {
		return slices.ContainsFunc(b.Targets, func(t hetznersim.Target) bool { return answers(b, t, l) })
	}
	old, _ := listenerOn(b, r.body.Port)
	next := r.body.listener()
	if !asksFor(w.services[h.from], old) || !serves(b, old) || w.modelOf(w.services[h.to]).on("allow-interruption") {
		return
	}
	if w.note(movesListenerOnceTested, true); !serves(b, next) {
		w.failf("port %d of balancer %d was moved to %s, although no target passes its check", old.ListenPort, b.ID, h.to)
	}
}

// closesPortLeftBehind reports whether the previous owner closes a listener that still leads to it, on a port that the new owner does not have.
func (w *world) closesPortLeftBehind(r write) bool {
	h := w.handOver
	if h == nil || r.Op != hetznersim.OpDeleteService || r.balancer.ID != h.given.ID || w.operator.current.key != h.from {
		return false
	}
	listener, open := listenerOn(r.balancer, r.body.Port)
	heir := w.services[h.to]
	return heir != nil && (!open || hasNodePort(w.services[h.from], listener.DestinationPort)) && !hasPort(heir, r.body.Port)
}

// checkPreviousOwner comes before any user has followed advice. Even a Service that cannot get a new balancer must let go
// of the address, unless the new owner has not taken the balancer, which then still serves the old one.
func (w *world) checkPreviousOwner(h *handOver) {
	now, _ := w.sim.Balancer(h.given.ID)
	taken := now.Labels[labelUID] == now.Labels["robotlb/claimed-uid"]
	if s := w.services[h.from]; wantsBalancer(s) && taken && !h.given.PrivateOnly && showsAddressOf(s, h.given) {
		w.failf("%s still shows the address of balancer %d, which it has given away", h.from, h.given.ID)
	}
	if s := w.services[h.from]; wantsBalancer(s) && h.calm && !h.abandoned && !w.modelOf(s).on("allow-address-change") && len(w.balancersOf(h.from)) > 0 {
		w.failf("%s has bought a balancer in place of the one that it gave away", h.from)
	}
}

// looksHandMade reports whether a Rust robotlb's balancer has only the bare name of its Service, which no longer shows its address.
// docs/from-rust.md says that robotlb cannot tell it from one that somebody made and labelled by hand.
func (w *world) looksHandMade(k key, b hetznersim.Balancer) bool {
	return w.own[b.ID].addressCleared && b.Labels[labelCluster] == "" && b.Labels[labelHCCM] == "" && b.Name == k.Name
}

// gaveBalancerAway is optional where the new owner was deleted first, because a retained balancer is nobody's.
func (s serviceModel) gaveBalancerAway() obstacle {
	h := s.w.handOver
	if h == nil || h.from != keyOf(s.Service) || s.on("allow-address-change") {
		return obstacle{}
	}
	return obstacle{holds: true, reason: "BalancerHandedOver", optional: h.abandoned, fix: fixtures.Annotations("allow-address-change", "true")}
}

// checkHandedOver follows the comparison of both Services with the oracle, and takes the procedure's last steps.
func (w *world) checkHandedOver(h *handOver) {
	if w.err != nil {
		return
	}
	w.note(previousOwnerServed, wantsBalancer(w.services[h.from]))
	if w.services[h.from] != nil && w.oneIn(2) {
		w.deleteService(h.from)
		w.settle()
	}
	given, exists := w.sim.Balancer(h.given.ID)
	first, firstExists := w.sim.Balancer(h.first.ID)
	switch {
	case !exists || h.abandoned != retained(given):
		w.failf("balancer %d was handed to %s, and is now %s with %v", h.given.ID, h.to, describeBalancer(&given), given.Labels)
	case h.abandoned && firstExists && !retained(first):
		w.failf("balancer %d, which %s had at first, is an orphan", h.first.ID, h.to)
	case !h.abandoned && !firstExists:
		w.failf("balancer %d, which %s had at first, was deleted", h.first.ID, h.to)
	case firstExists:
		w.logf("by hand: somebody deletes %d", h.first.ID)
		w.must(w.sim.DeleteBalancer(h.first.ID))
	}
	w.note(handsOver, !h.abandoned)
	w.note(retainsUnclaimed, h.abandoned)
	w.converge()
}

// hasNotMoved reports whether a listener still leads where it did for the previous owner.
func (h *handOver) hasNotMoved(l hetznersim.Service) bool {
	old, had := listenerOn(h.given, l.ListenPort)
	return had && old.DestinationPort == l.DestinationPort
}

// wasAbandoned is true of the balancer that was handed to a Service which never claimed it.
func (h *handOver) wasAbandoned(id int64) bool { return h != nil && h.abandoned && h.given.ID == id }

// Few random hand-overs have a new owner whose nodes do not answer, so this case is written out.
func TestHandOverWaitsForATargetThatAnswers(t *testing.T) {
	w := newWorld(t.Context(), 0, newMemory(), true)
	w.keys, w.checksTakeTime = allKeys[:2], true
	w.configure(nil)
	w.openProject(0)
	for i, network := range []string{"none", "blue"} {
		w.placePod(w.keys[i], w.addMachine(false))
		s := member(w.keys[i], 80, fixtures.Annotations("lb-network", network))
		if i == 0 {
			// On standby, the new owner's node would be a target already, by an address that answers.
			annotate(s, "graceful", "false")
		}
		s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
		w.submit(s)
	}
	w.start()
	w.converge()
	w.blockAllButWayOf(w.keys[0])

	w.playHandOver(&handOver{from: w.keys[0], to: w.keys[1], calm: true})

	if w.err != nil || w.tally.obstacles["ChangeHeldBack"] == 0 {
		t.Fatalf("the hand-over met the obstacles %v: %v\n%s", w.tally.obstacles, w.err, w.trace)
	}
}
