package soak

import (
	"regexp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const (
	fallsBackByFirewall situation = "rests on the fallback behind a firewall"
	fallsBackByHeader   situation = "rests on the fallback for the PROXY header"
	endsGracefulUnasked situation = "rests on the healthCheckNodePort by default"
	endsOnKubeProxy     situation = "rests on kube-proxy's own port by choice"
	holdsFailingCheck   situation = "holds back a check that fails"
	retestsOnRequest    situation = "tests a check again on request"
	retestsInTime       situation = "tests a check again in time"
)

const (
	rejectedCondition = "robotlb/HealthCheckRejected"
	// longestRetest is how long a check that has failed may go untested.
	longestRetest = 24 * time.Hour
)

func isRejected(s *corev1.Service) bool {
	return meta.IsStatusConditionTrue(s.Status.Conditions, rejectedCondition)
}

var retestTime = regexp.MustCompile(`tested again after (\S+Z)`)

// retestsSoon reports whether some Service announces a test that is under way, or would fall into the next quiet period.
func (w *world) retestsSoon() bool {
	for _, s := range w.services {
		if !isRejected(s) {
			continue
		}
		for _, match := range retestTime.FindAllStringSubmatch(meta.FindStatusCondition(s.Status.Conditions, rejectedCondition).Message, -1) {
			due, err := time.Parse(time.RFC3339, match[1])
			if w.must(err); w.clock.Since(due).Abs() < 2*resync {
				return true
			}
		}
	}
	return false
}

// checkAtRest returns the check that a ready Service's port must have. retestRejected judges whether a rejection has a cause.
func (p portModel) checkAtRest(wanted hetznersim.Service, b hetznersim.Balancer) hetznersim.HealthCheck {
	has, _ := listenerOn(b, wanted.ListenPort)
	s, check := p.service, wanted.HealthCheck
	switch {
	case !p.hasFallback() || probeOf(has) == probeOf(wanted):
	case len(s.witnesses(b, has)) == 0:
		// Nothing can be tested, so the port may have any earlier check.
		return has.HealthCheck
	case isRejected(s.Service) || lacksRoomForTest(b) && !s.on("allow-interruption"):
		check = p.fallback()
	}
	// A check that has replaced one of a port that is gone stays quick until a target is healthy.
	if now := has.HealthCheck; now.Interval == 3 && now.Retries == 1 && !s.w.hasHealthy(b, has, b.Targets) {
		check.Interval, check.Timeout, check.Retries = now.Interval, now.Timeout, now.Retries
	}
	return check
}

// wantedOn returns the port's listener as it is, and with the check that it should have.
func (p portModel) wantedOn(b hetznersim.Balancer) (has, wanted hetznersim.Service, open bool) {
	has, _ = listenerOn(b, int(p.port.Port))
	return has, p.keepingUnset(p.listener(nil), b), asksFor(p.service.Service, has)
}

// awaitsCheck reports whether some port has another check than it should, or a slower one.
func (s serviceModel) awaitsCheck(b hetznersim.Balancer) bool {
	return slices.ContainsFunc(s.ports(), func(p portModel) bool {
		has, wanted, _ := p.wantedOn(b)
		// A switch of PROXY protocol has the nodePort checked at first.
		return has.ProxyProtocol != wanted.ProxyProtocol || probeOf(has) != probeOf(wanted) || has.HealthCheck.Interval > wanted.HealthCheck.Interval
	})
}

// heldCheck is a check that the Service asks for, and that has failed its test or cannot be tested.
func (s serviceModel) heldCheck(b hetznersim.Balancer) obstacle {
	held := obstacle{holds: true, reason: "ChangeHeldBack", optional: true}
	for _, p := range s.ports() {
		has, wanted, open := p.wantedOn(b)
		switch witnesses := s.witnesses(b, has); {
		case !open || p.hasFallback() || probeOf(has) == probeOf(wanted):
			continue
		case len(witnesses) == 0:
			held.fix = s.w.provideHealthyNode
		case isRejected(s.Service) && len(s.w.passing(b, wanted, witnesses)) > 0:
			held.fix = s.w.forceReconcile
		case isRejected(s.Service):
			s.w.note(holdsFailingCheck, true)
			held.fix = without("lb-check-port", "lb-check-path", "lb-check-local-endpoints")
		case lacksRoomForTest(b) && !s.on("allow-interruption"):
			held.fix = fixtures.Annotations("allow-interruption", "true", "balancer-type", "lb21")
		default:
			continue
		}
		return held
	}
	return obstacle{}
}

func (w *world) forceReconcile(s *corev1.Service) {
	annotate(s, "reconcile-at", strconv.Itoa(w.tally.reconciles))
}

// checkChecksAtRest requires that no test listener is left, and that no port lacks a healthy target which the fallback would have.
// Test listeners stay only for a hand-over that is held back, and on a balancer that the Service has yet to claim.
func (w *world) checkChecksAtRest(s serviceModel, b hetznersim.Balancer) {
	k := keyOf(s.Service)
	if slices.ContainsFunc(b.Services, isTest) && (isReady(s.Service) || b.Labels["robotlb/hand-over"] == "" && !s.isHeldOff(b) && (placeOf(b).shared || w.claimed(s, b))) {
		w.failf("balancer %d of %s is left with a test listener", b.ID, k)
	}
	for _, p := range s.ports() {
		has, wanted, open := p.wantedOn(b)
		if !open || !p.hasFallback() || s.broken() || len(s.witnesses(b, withCheck(has, p.fallback()))) == 0 {
			continue
		}
		if !w.hasHealthy(b, has, b.Targets) {
			w.failf("port %d of %s has no healthy target with the check %s, and would have one with the fallback", has.ListenPort, k, probeOf(has))
		}
		preferred, fails := probeOf(has) == probeOf(wanted), len(w.passing(b, wanted, b.Targets)) == 0
		w.note(fallsBackByFirewall, fails && !wanted.ProxyProtocol)
		w.note(fallsBackByHeader, fails && w.firewall == firewall{})
		w.note(endsGracefulUnasked, preferred && !s.asksForGraceful())
		w.note(endsOnKubeProxy, preferred && !s.isLocal())
	}
}

// retestRejected has a preferred check tested again that has failed and would pass now. It reports whether there was one.
func (w *world) retestRejected() (found bool) {
	for _, k := range w.keys {
		if service := w.services[k]; !wantsBalancer(service) || !isRejected(service) || !w.modelOf(service).wouldPassTest() {
			continue
		}
		if found = true; w.oneIn(8) {
			w.note(retestsInTime, true)
			w.logf("a day passes")
			w.run(longestRetest)
			break
		}
		w.note(retestsOnRequest, true)
		w.editService(k, "has its health check tested again", w.forceReconcile)
	}
	return found
}

func (s serviceModel) wouldPassTest() bool {
	// A duplicate has the Service's labels too, and is not kept up to date.
	showsNone := !slices.ContainsFunc(s.w.sim.Balancers(), func(b hetznersim.Balancer) bool { return showsAddressOf(s.Service, b) })
	return slices.ContainsFunc(s.w.sim.Balancers(), func(b hetznersim.Balancer) bool {
		return (showsAddressOf(s.Service, b) || showsNone && s.w.proves(b, s.Service)) && slices.ContainsFunc(s.ports(), func(p portModel) bool {
			has, wanted, open := p.wantedOn(b)
			witnesses := s.witnesses(b, has)
			return open && probeOf(has) != probeOf(wanted) && len(witnesses) > 0 && len(s.w.passing(b, wanted, witnesses)) == len(witnesses)
		})
	})
}
