package soak

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const (
	endsPaused           situation = "rests with a paused balancer"
	deletionWaits        situation = "rests with a deletion that waits for a pause"
	pausedByNeighbour    situation = "rests with a member paused by another"
	writesBesideAPause   situation = "writes to a balancer that another namespace has paused"
	pausedWithHealthRead situation = "reports the health of a paused balancer"
)

// paused also holds for a value that cannot be read.
func paused(s *corev1.Service) bool {
	return s != nil && !ignored(s) && !slices.Contains([]string{"", "false"}, s.Annotations[prefix+"paused"])
}

func (w *world) switchPause(k key) {
	if paused(w.services[k]) {
		w.editService(k, "is resumed", pick(w, without("paused"), fixtures.Annotations("paused", "false")))
	} else {
		w.editService(k, "is paused", fixtures.Annotations("paused", pick(w, "true", "true", "true", "for now")))
	}
}

// pauseSome comes just before the faults stop, since few histories would rest with a pause by chance.
func (w *world) pauseSome() {
	if k := pick(w, w.keys...); w.oneIn(5) && wantsBalancer(w.services[k]) && !paused(w.services[k]) {
		w.switchPause(k)
		w.run(w.pause())
		if w.addMachine(false); w.oneIn(3) && w.services[k] != nil {
			w.deleteService(k)
		}
	}
}

// knownPaused reports whether the running reconcile can have seen the Service only with a pause.
func (w *world) knownPaused(k key) bool {
	return !slices.ContainsFunc(w.versionsSeen(k), func(s *corev1.Service) bool { return !paused(s) })
}

// checkNotPaused lets a squatter close a listener, which checkForSquatter judges.
func (w *world) checkNotPaused(r write) {
	if k := w.operator.current.key; w.knownPaused(k) && (r.Op != hetznersim.OpDeleteService || !slices.Contains(w.squatters, k)) && !w.closesPortOfFormerMember(r) {
		w.failf("%s was sent for %s, which is paused", r.Op, k)
	}
}

// closesPortOfFormerMember goes through a pause, as docs/safety.md says: the listener of a shared
// balancer leads to a Service that is no LoadBalancer any more and has no finalizer.
func (w *world) closesPortOfFormerMember(r write) bool {
	listener, _ := listenerOn(r.balancer, r.body.Port)
	return r.Op == hetznersim.OpDeleteService && placeOf(r.balancer).shared && slices.ContainsFunc(w.operator.current.versions, func(s *corev1.Service) bool {
		return hasNodePort(s, listener.DestinationPort) && s.Spec.Type != corev1.ServiceTypeLoadBalancer && !slices.Contains(s.Finalizers, finalizer)
	})
}

// checkNeighboursNotPaused is for a write to a shared balancer, which a pause closes to one namespace.
func (g *groupWorld) checkNeighboursNotPaused(r write) {
	k, b := g.operator.current.key, r.balancer
	for _, s := range g.served(b) {
		if !g.knownPaused(keyOf(s)) {
			continue
		}
		if g.note(writesBesideAPause, true); s.Namespace == k.Namespace && !g.closesPortOfFormerMember(r) {
			g.failf("%s was sent for %s to balancer %d, which %s has paused", r.Op, k, b.ID, keyOf(s))
		}
	}
}

// checkPausedRest is for when the operator has had its time. That nothing was written is checked at each request.
func (w *world) checkPausedRest(k key) {
	s := w.services[k]
	if reasonOf(s) == "Paused" && !slices.ContainsFunc(w.keys, func(other key) bool {
		return paused(w.services[other]) && (other == k || w.setup.sharing && other.Namespace == k.Namespace)
	}) {
		w.failf("%s has no cause to say Paused: %s", k, conditionOf(s).Message)
	}
	if !paused(s) {
		return
	}
	for _, b := range w.sim.Balancers() {
		if !w.isLiveFor(b, s) {
			continue
		}
		if reasonOf(s) != "Paused" {
			w.failf("%s is paused on balancer %d, and does not say so: %s", k, b.ID, describeService(s))
		}
		w.note(endsPaused, true)
		w.note(deletionWaits, s.DeletionTimestamp != nil)
		if own := w.balancersOf(k); wantsBalancer(s) && len(own) > 0 && len(own[0].Services) > 0 {
			w.checkHealthCondition(w.modelOf(s), own[0])
			w.note(pausedWithHealthRead, true)
		}
	}
}

// isLiveFor reports whether robotlb has the Service in hand, and the balancer has a listener that is labelled as the Service's.
func (w *world) isLiveFor(b hetznersim.Balancer, s *corev1.Service) bool {
	return slices.Contains(s.Finalizers, finalizer) && b.Labels[labelCluster] == clusterID && slices.ContainsFunc(b.Services, func(listener hetznersim.Service) bool {
		return hasNodePort(s, listener.DestinationPort) && (b.Labels[labelUID] == string(s.UID) || portHolder(b, listener.ListenPort) == keyOf(s))
	})
}

// checkDeletionWaits is for every write of the operator to a Service. after is nil if the write completed its deletion.
func (w *world) checkDeletionWaits(before, after *corev1.Service) {
	if !paused(before) || !paused(w.operator.current.versions[0]) || after != nil && slices.Contains(after.Finalizers, finalizer) {
		return
	}
	for _, b := range w.sim.Balancers() {
		if w.isLiveFor(b, before) {
			w.failf("%s was released while it is paused on balancer %d", keyOf(before), b.ID)
		}
	}
}

// mayPause reports whether one Service's pause may cover another. That of a Service whose move is held back covers only the balancers that it is on.
func (g *groupWorld) mayPause(by, s *corev1.Service) bool {
	if !paused(by) || by.Namespace != s.Namespace {
		return false
	}
	balancers := slices.DeleteFunc(g.sim.Balancers(), retained)
	b, served := g.balancerShownBy(by)
	heldBack := served && listensFor(b, by) && placeOf(b) != placeAskedBy(by) && !g.modelOf(by).on(consent) &&
		slices.ContainsFunc(balancers, func(b hetznersim.Balancer) bool { return placeOf(b) == placeAskedBy(by) })
	return !heldBack || by == s || slices.ContainsFunc(balancers, func(b hetznersim.Balancer) bool {
		return isLabelledFor(b, keyOf(by)) && (isLabelledFor(b, keyOf(s)) || placeOf(b) == placeAskedBy(s))
	})
}

func (g *groupWorld) checkPausedNeighbours() {
	for _, k := range g.keys {
		if s := g.services[k]; reasonOf(s) == "Paused" && !slices.ContainsFunc(g.keys, func(by key) bool { return g.mayPause(g.services[by], s) }) {
			g.failf("%s is paused by a Service that is not on its balancer: %s", k, conditionOf(s).Message)
		}
		// A member that was restored while the operator ran may have lost its ports (docs/sharing.md). It then pauses nobody.
		if b, _ := g.balancerShownBy(g.services[k]); !isLabelledFor(b, k) {
			continue
		}
		for _, other := range g.neighbours(k) {
			if paused(g.services[k]) && other.Namespace == k.Namespace && !paused(other) && !ignored(other) {
				if g.note(pausedByNeighbour, true); reasonOf(other) != "Paused" {
					g.failf("%s shares a balancer with %s, which is paused, and does not say so: %s", keyOf(other), k, describeService(other))
				}
			}
		}
	}
}

// restUnderRestraints lets the operator come to rest under the pauses and the limits that are in force, checks
// that state, and lifts them. The rest of the ending then shows that they have left nothing behind.
func (w *world) restUnderRestraints(checkMore func()) {
	isPaused := func(k key) bool { return paused(w.services[k]) }
	if slices.ContainsFunc(w.keys, isPaused) || w.policy.limits != (rule{}) {
		w.settle()
		for _, k := range w.keys {
			w.checkPausedRest(k)
			w.checkLimitedRest(k)
		}
		checkMore()
		w.setLimits(rule{})
	}
	// An ignored Service may have a pause too, which would apply once it is served again.
	for _, k := range w.keys {
		if s := w.services[k]; s != nil && s.Annotations[prefix+"paused"] != "" {
			w.editService(k, "is resumed", without("paused"))
		}
	}
}
