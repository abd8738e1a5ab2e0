package soak

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/testing/hetznersim"
)

const (
	lingerTime = time.Hour

	restsWithOldAddress situation = "rests with an old address that still works"
)

// formerAddress is a balancer that a Service has moved away from.
type formerAddress struct {
	service  types.UID
	balancer int64
}

// noteMove starts the hour of the old address. The operator counts from the start of its reconcile, in whole seconds.
func (g *groupWorld) noteMove(s *corev1.Service, from, to hetznersim.Balancer) {
	delete(g.formers, formerAddress{s.UID, to.ID})
	if listensFor(from, s) && (from.PrivateOnly || !to.PrivateOnly) {
		g.formers[formerAddress{s.UID, from.ID}] = g.clock.Now().Add(lingerTime - time.Minute)
	}
}

// noteFormers goes by the condition, because a Service can also move while its status shows no address.
func (g *groupWorld) noteFormers(before, after *corev1.Service) {
	const condition = "robotlb/FormerAddress"
	was, is := meta.FindStatusCondition(before.Status.Conditions, condition), meta.FindStatusCondition(after.Status.Conditions, condition)
	if is != nil && (was == nil || was.Message != is.Message) {
		g.lastMove = g.clock.Now()
	}
}

// mustLinger reports whether the balancer has an old address of the Service that has to keep working. The Service may be nil.
func (g *groupWorld) mustLinger(s *corev1.Service, b hetznersim.Balancer) bool {
	if s == nil || !g.clock.Now().Before(g.formers[formerAddress{s.UID, b.ID}]) {
		return false
	}
	shown, _ := g.sim.Balancer(g.published[s.UID])
	if shown.PrivateOnly && !b.PrivateOnly || g.seenAs(keyOf(s), func(seen serviceModel) bool {
		return len(seen.Spec.LoadBalancerSourceRanges) > 0 || seen.saysPrivate() && !b.PrivateOnly || !listensFor(b, seen.Service)
	}) {
		// The operator need not stop closing it if the cause goes away.
		delete(g.formers, formerAddress{s.UID, b.ID})
		return false
	}
	return true
}

// outlastFormers lets the hour of every old address pass. The ending then finds any that is still open.
func (g *groupWorld) outlastFormers() {
	// A move may have waited for the port of an old address.
	for g.err == nil && g.clock.Since(g.lastMove) < lingerTime+settling {
		g.note(restsWithOldAddress, true)
		g.run(max(lingerTime-g.clock.Since(g.lastMove), 0))
		g.settle()
	}
}
