package soak

import (
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/controller"
	"robotlb/internal/testing/hetznersim"
)

const (
	// settling covers the longest backoff, the wait for the budget's reserve, and a resync after those.
	settling = 20 * time.Minute
	// firstVerdict covers the slowest health check that a history asks for, and the resync that reads its result.
	firstVerdict = 2*time.Minute + resync
	// maxRounds is more than the obstacles that one Service can meet in a row.
	maxRounds = 10
)

// checkEnding stops the faults and checks that the operator converges. A
// Service that is not ready must say why; its user then follows that advice.
func (w *world) checkEnding() {
	w.pauseSome()
	w.stopFaults()
	w.restUnderRestraints(func() {})
	w.resumeSome()
	if w.checksTakeTime && w.oneIn(3) {
		w.moveBehindFirewall()
	}
	w.maybeBlockKubeProxy()
	if w.oneIn(4) {
		w.breakSettingsAndAddNode()
	}
	w.converge()
	w.maybeHandOver()
	served := len(slices.DeleteFunc(slices.Clone(w.keys), func(k key) bool { return !wantsBalancer(w.services[k]) }))
	w.checkEntries(controller.Entries{Records: served, Memo: served})
	w.checkIdleResync()
	if w.flaps && !w.setup.staticNodes && w.oneIn(2) {
		w.checkFairness()
	}
	w.ignoreSome()
	w.deleteEverything()
	w.checkLeftovers()
	w.checkEntries(controller.Entries{})
	w.checkNoSeries()
	if len(w.plainKeys) > 0 {
		w.checkForgotten()
	}
	w.maybeSquatEverywhere()
	w.operator.kill()
}

// converge follows the operator's advice until every Service is ready, and compares each with the oracle.
func (w *world) converge() {
	for round := 0; w.err == nil; round++ {
		if w.settle(); !w.vouchForLostBalancers() {
			if w.checkLeftovers(); !w.clearObstacles() {
				break
			}
		}
		if round == maxRounds {
			w.failf("the obstacles never end")
		}
	}
	for _, k := range w.keys {
		if s := w.services[k]; wantsBalancer(s) && w.err == nil {
			w.compare(w.modelOf(s), w.balancersOf(k)[0])
		}
	}
}

// settle also waits for the results of a target or a check that has only just been written, and for a test that is about to be repeated.
func (w *world) settle() {
	w.runUntilIdle(settling)
	if w.checksTakeTime && w.wroteWithin(firstVerdict) {
		w.runUntilIdle(firstVerdict)
	}
	for w.err == nil && w.retestsSoon() {
		w.runUntilIdle(resync + firstVerdict)
	}
	w.checkNoStrays()
}

func (w *world) wroteWithin(d time.Duration) bool {
	for _, h := range w.own {
		if w.clock.Since(h.lastWrite) < d {
			return true
		}
	}
	return false
}

// runUntilIdle gives more time while actions run: many slow ones in a row are not a bug, and neither is a large change on a low budget.
func (w *world) runUntilIdle(atLeast time.Duration) {
	// The time may run out between the poll that ends one action and the reconcile that sends the next.
	for w.run(atLeast); w.err == nil && (w.polling() || len(w.readyWork()) > 0 && w.wroteWithin(time.Minute) || w.slowedAndWriting()); {
		w.run(time.Minute)
	}
}

func (w *world) slowedAndWriting() bool {
	for _, h := range w.own {
		// A short wait for the next turn is not reported as Throttled.
		if reason := reasonOf(w.services[h.owner]); (reason == "Throttled" || reason == "Progressing") && w.clock.Since(h.lastWrite) < time.Minute {
			return true
		}
	}
	return false
}

func conditionOf(s *corev1.Service) *metav1.Condition {
	return meta.FindStatusCondition(s.Status.Conditions, "robotlb/Ready")
}

// reasonOf returns "" for a Service that is gone or has no condition.
func reasonOf(s *corev1.Service) string {
	if s == nil || conditionOf(s) == nil {
		return ""
	}
	return conditionOf(s).Reason
}

func isReady(s *corev1.Service) bool {
	return meta.IsStatusConditionTrue(s.Status.Conditions, "robotlb/Ready")
}

// clearObstacles reports whether it changed anything.
func (w *world) clearObstacles() bool {
	// All Services are checked before any is fixed, because a fix can add a node that all of them use.
	found := map[key]obstacle{}
	for _, k := range w.keys {
		if s := w.services[k]; wantsBalancer(s) {
			if o, blocked := w.explain(w.modelOf(s)); blocked {
				found[k] = o
			}
		}
	}
	for _, k := range sortedKeys(found) {
		w.tally.obstacles[found[k].reason]++
		w.editService(k, "follows the advice for "+found[k].reason, found[k].fix)
	}
	refusing := len(w.refused) > 0
	if refusing {
		w.allowTargets()
	}
	blocking := w.firewall != firewall{}
	if blocking {
		w.setFirewall(firewall{})
	}
	return refusing || blocking || len(found) > 0 || w.retestRejected()
}

// explain returns the obstacle that the Service's condition names, and fails if the oracle finds no such obstacle.
func (w *world) explain(s serviceModel) (obstacle, bool) {
	k, condition := keyOf(s.Service), conditionOf(s.Service)
	var b *hetznersim.Balancer
	if own := w.balancersOf(k); len(own) > 0 {
		b = &own[0]
	}
	if condition == nil {
		w.failf("%s has no condition", k)
		return obstacle{}, false
	}
	if b != nil {
		w.checkHealthCondition(s, *b)
		w.checkChecksAtRest(s, *b)
		// The ports of a balancer in transit are still the previous owner's, and so are those of one whose hand-over is held back.
		inTransit := b.Labels[labelUID] != b.Labels["robotlb/claimed-uid"] || b.Labels[labelUID] == "" && s.isHeldOff(*b)
		if s.saysPrivate() && !b.PrivateOnly && w.claimed(s, *b) && !inTransit && len(b.Services) > 0 {
			w.failf("%s says that it is private, and balancer %d has public ports", k, b.ID)
		}
	}
	w.checkNotPublic(s)
	obstacles := s.obstacles(b)
	if condition.Status == metav1.ConditionTrue {
		if i := slices.IndexFunc(obstacles, func(o obstacle) bool { return !o.optional }); i >= 0 {
			w.failf("%s is ready, and should say %s", k, obstacles[i].reason)
		} else if b == nil {
			w.failf("%s is ready, and has no balancer", k)
		}
		return obstacle{}, false
	}
	i := slices.IndexFunc(obstacles, func(o obstacle) bool { return o.reason == condition.Reason })
	if i < 0 {
		w.failf("%s has no cause to say %s: %s", k, condition.Reason, condition.Message)
		return obstacle{}, false
	}
	w.note(heldForHealth, condition.Reason == "ChangeHeldBack" && s.awaitsHealth(*b, s.targets()))
	w.checkWhileBlocked(s, b, condition.Reason)
	return obstacles[i], true
}

// checkWhileBlocked checks the invariants that hold while an obstacle lasts.
func (w *world) checkWhileBlocked(s serviceModel, b *hetznersim.Balancer, reason string) {
	k := keyOf(s.Service)
	switch {
	case b != nil && slices.Contains([]string{"InvalidAnnotation", "ConflictingSettings", "SourceRangesUnsupported", "ExposureUnconfirmed"}, reason):
		w.checkTargetsFollow(s, *b)
	case reason == "NoUsablePort" && len(ingressOf(s.Service)) > 0:
		w.failf("%s has no usable port, but an address", k)
	case reason == "NoUsablePort" && b != nil && b.Labels[labelRetained] == "" && len(b.Services) > 0:
		w.failf("%s has no usable port, but its balancer listens", k)
	case reason == "TargetRefused" && s.attachmentUpToDate(*b) && len(b.Targets) < typeLimits[b.Type].targets:
		for _, target := range s.targets() {
			if target.IP.IsValid() && !slices.Contains(w.refused, target.IP) && !slices.Contains(b.Targets, target) {
				w.failf("%s lacks the target %s, which Hetzner would take", k, target.IP)
			}
		}
	}
}

// checkLeftovers looks for duplicates, orphans, stuck finalizers and leaked certificates.
func (w *world) checkLeftovers() {
	w.checkPrimaryIPs()
	w.checkInherited()
	for _, k := range slices.Concat(w.keys, w.plainKeys) {
		s, own := w.services[k], w.balancersOf(k)
		if len(own) > 1 {
			w.failf("%s has the balancers %d and %d", k, own[0].ID, own[1].ID)
		}
		if wantsBalancer(s) {
			continue
		}
		if s != nil && (slices.Contains(s.Finalizers, finalizer) || slices.ContainsFunc(s.Status.Conditions, func(c metav1.Condition) bool {
			return !ignored(s) || c.Type != "robotlb/ExternalBalancer"
		})) {
			w.failf("%s was not released: %s", k, describeService(s))
		}
		for _, b := range own {
			w.checkLeftBehind(k, b)
		}
		for _, certificate := range w.managedCertificates(k) {
			if len(own) == 0 && !w.untraceable(certificate) && !w.leftWithForeign(certificate) {
				w.failf("certificate %d of %s has outlived its balancer", certificate.ID, k)
			}
		}
	}
	for name, id := range w.certificates {
		if !slices.ContainsFunc(w.sim.Certificates(), func(c hetznersim.Certificate) bool { return c.ID == id }) {
			w.failf("the certificate %q, which robotlb did not order, was deleted", name)
		}
	}
}

func (w *world) checkLeftBehind(k key, b hetznersim.Balancer) {
	switch retained := b.Labels[labelRetained] != ""; {
	case b.Labels[labelCluster] == "" && b.Labels[labelHCCM] != "", ignored(w.services[k]), w.looksHandMade(k, b):
	case !retained && !w.abandoned[b.Labels[labelUID]]:
		w.failf("balancer %d of %s is an orphan", b.ID, k)
	case retained && len(b.Services)+len(b.Targets) > 0 && !w.own[b.ID].edited:
		w.failf("retained balancer %d of %s is not empty: %s", b.ID, k, describeBalancer(&b))
	}
}

func (w *world) managedCertificates(k key) []hetznersim.Certificate {
	return slices.DeleteFunc(w.sim.Certificates(), func(c hetznersim.Certificate) bool { return w.orderedFor[c.ID] != k })
}

// untraceable is a certificate whose balancer was lost, and with it the label that leads to the certificate.
func (w *world) untraceable(certificate hetznersim.Certificate) bool {
	h := w.balancerOf(certificate)
	return h != nil && h.lost
}

// leftWithForeign is a certificate of another tool's balancer whose Service went without a cleanup.
func (w *world) leftWithForeign(certificate hetznersim.Certificate) bool {
	b, exists := w.sim.Balancer(balancerIDOf(certificate))
	return exists && w.own[b.ID].foreign && w.abandoned[b.Labels[labelHCCM]]
}

func (w *world) balancerOf(certificate hetznersim.Certificate) *ownedBalancer {
	return w.own[balancerIDOf(certificate)]
}

func balancerIDOf(certificate hetznersim.Certificate) int64 {
	id, _ := strconv.ParseInt(certificate.Labels["robotlb/balancer-id"], 10, 64)
	return id
}

func (w *world) checkEntries(want controller.Entries) {
	if got := w.operator.reconciler.Entries(); got != want {
		w.failf("the operator remembers %+v, and should remember %+v", got, want)
	}
}

func (w *world) watchesUnservedPort() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(w.own)), func(h *ownedBalancer) bool {
		s := w.services[h.owner]
		return s != nil && meta.IsStatusConditionFalse(s.Status.Conditions, healthCondition) && w.clock.Since(h.lastWrite) < 2*resync
	})
}

func (w *world) checkIdleResync() {
	w.logf("a resync should write nothing")
	before := w.writes
	// The health of the last change is read within a minute. If a port has no healthy target, the reads thin out until they are resyncs.
	w.run(time.Minute)
	for w.err == nil && w.watchesUnservedPort() {
		w.run(time.Minute)
	}
	w.sim.ResetRequests()
	if w.run(resync + time.Minute); w.writes != before {
		w.failf("a resync with nothing to do made %d writes", w.writes-before)
	}
	// That time holds two resyncs at most, and all Services share each one's lists.
	counts := w.sim.Counts()
	for _, op := range slices.Sorted(maps.Keys(counts)) {
		if counts[op] > 2 || op != hetznersim.OpListBalancers && op != hetznersim.OpListCertificates {
			w.failf("a quiet cluster cost %d requests of %s", counts[op], op)
		}
	}
	w.note(quietResync, len(counts) > 0)
}

func (w *world) deleteEverything() {
	for _, k := range sortedKeys(w.services) {
		if slices.Contains(w.services[k].Finalizers, otherFinalizer) {
			w.switchOtherFinalizer(k)
		}
		if w.services[k] != nil {
			w.deleteService(k)
		}
		if w.services[k] != nil {
			w.finishForHCCM(k)
		}
	}
	w.settle()
	for _, k := range sortedKeys(w.services) {
		w.failf("%s does not go: %s", k, describeService(w.services[k]))
	}
}
