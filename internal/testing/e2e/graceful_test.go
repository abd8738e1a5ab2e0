package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

var (
	graceful = fixtures.Annotations("graceful", "true")
	// notGraceful makes the targets of a Local Service follow its Pods, so that moving a Pod causes writes.
	notGraceful = fixtures.Annotations("graceful", "false")
)

// createRunning adds a Service under the Local policy with Pods on the nodes, and waits for its first health checks.
func (w *world) createRunning(name string, nodes []int, options ...fixtures.ServiceOption) *service {
	w.t.Helper()
	var s *service
	w.together(func() {
		s = w.create(name, append(options, fixtures.Local)...)
		s.runsOn(nodes...)
	})
	w.wait(time.Minute)
	return s
}

func clusterPolicy(s *corev1.Service) {
	s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyCluster
}

// check describes a listener's health check, with names for the Service's own ports.
func (s *service) check(port int) string {
	s.t.Helper()
	check := s.listener(port).HealthCheck
	what := fmt.Sprint(check.Port)
	switch check.Port {
	case s.nodePort(port):
		what = "nodePort"
	case int(s.get().Spec.HealthCheckNodePort):
		what = "healthCheckNodePort"
	}
	if check.HTTP != nil {
		what += check.HTTP.Path
	}
	return fmt.Sprintf("%s %s every %d s, timeout %d s, %d retries", check.Protocol, what, check.Interval, check.Timeout, check.Retries)
}

const (
	defaultCheck  = "tcp nodePort every 15 s, timeout 10 s, 3 retries"
	localCheck    = "http healthCheckNodePort/healthz every 3 s, timeout 2 s, 2 retries"
	nodePortCheck = "tcp nodePort every 3 s, timeout 2 s, 1 retries"
	clusterCheck  = "http 10256/healthz every 3 s, timeout 2 s, 2 retries"
)

func TestGracefulChoosesTheHealthCheck(t *testing.T) {
	w := startWithChecks(t, 2)
	web := w.createRunning("web", []int{1}, notGraceful)
	equal(t, "turned off", web.check(80), defaultCheck)
	w.guardTraffic(web.balancer().ID)
	walkThrough(web, func() string { return web.check(80) }, []stage[string]{
		{"by default", edits(fixtures.WithoutAnnotations("graceful")), localCheck},
		{"own timing", edits(graceful, fixtures.Annotations("lb-check-interval", "5", "lb-retries", "4")), "http healthCheckNodePort/healthz every 5 s, timeout 2 s, 4 retries"},
		{"own request", edits(fixtures.WithoutAnnotations("lb-check-interval", "lb-retries"), fixtures.Annotations("lb-check-path", "/up")), "http nodePort/up every 3 s, timeout 2 s, 1 retries"},
		{"PROXY protocol", edits(fixtures.WithoutAnnotations("lb-check-path"), fixtures.Annotations("lb-proxy-mode", "true")), localCheck},
		{"Cluster policy", edits(fixtures.WithoutAnnotations("lb-proxy-mode"), clusterPolicy), clusterCheck},
		{"by default under Cluster", edits(fixtures.WithoutAnnotations("graceful")), defaultCheck},
	})

	direct := w.createRunning("direct", []int{1}, fixtures.Annotations("lb-check-local-endpoints", "false"))
	equal(t, "with lb-check-local-endpoints off", direct.check(80), nodePortCheck)

	gateway := w.create("gateway", fixtures.Local)
	gateway.setSlice("main", discoveryv1.Endpoint{Addresses: []string{"192.0.2.192"}})
	w.wait(time.Minute)
	equal(t, "an endpoint that names no node", gateway.check(80), "tcp nodePort every 3 s, timeout 2 s, 2 retries")
	gateway.wantServed(public(1, 2))
}

func TestGracefulSettingBeatsTheDefaultChecksButNotAnAnnotation(t *testing.T) {
	w := startWithChecks(t, 3, "--default-lb-retries=5")
	web, plain := w.createRunning("web", []int{1}), w.createRunning("plain", []int{1}, notGraceful)
	was := plain.balancer()
	equal(t, "check without the setting", web.check(80), "http healthCheckNodePort/healthz every 3 s, timeout 2 s, 5 retries")

	w.restart("ROBOTLB_DEFAULT_GRACEFUL=true")
	w.wait(time.Minute)
	equal(t, "check", web.check(80), localCheck)
	web.wantServed(public(1))
	w.wantUntouched(was)
	equal(t, "check of a Service that opts out", plain.check(80), "tcp nodePort every 15 s, timeout 10 s, 5 retries")
	w.createRunning("new", []int{1}).wantServed(public(1, 2, 3))
}

func TestGracefulRolloutCostsNoRequest(t *testing.T) {
	t.Parallel()
	for name, option := range map[string]fixtures.ServiceOption{"plain": fixtures.Annotations(), "PROXY protocol": fixtures.Annotations("lb-proxy-mode", "true")} {
		t.Run(name, func(t *testing.T) {
			w := startWithChecks(t, 4)
			web := w.createRunning("web", []int{1}, option)
			web.wantServed(public(1, 2, 3, 4))
			version := web.get().ResourceVersion

			rollOut := func() {
				web.rollTo(1, 2)
				web.rollTo(2, 3)
				web.runsOn(3, 4)
				web.runsOn(4)
				w.wait(time.Minute)
				web.rollTo(4, 1)
			}
			// Health is read once or twice for each node that the Pods move to for the first time.
			w.wantNoWrites(func() { w.wantCost("the first rollouts", 2*3, rollOut) })
			w.wantNoRequests(rollOut)
			w.wantIdleCost()
			web.wantServed(public(1, 2, 3, 4))
			web.wantHealth(notice.TargetsHealthy)
			web.wantNoWarnings()
			equal(t, "version of the Service", web.get().ResourceVersion, version)
		})
	}
}

func TestGracefulRolloutNeedsNoOperator(t *testing.T) {
	w := startWithChecks(t, 3)
	web := w.createRunning("web", []int{1})
	w.stop()
	web.rollTo(1, 3)
	equal(t, "a target answers", w.forwards(web.balancer()), true)

	w.wantNoWrites(func() { w.start() })
	web.wantServed(public(1, 2, 3))
	web.wantNoWarnings()
}

func TestGracefulAddsANodeOnceItHasAPodAndThenKeepsIt(t *testing.T) {
	w := startWithChecks(t, 2)
	web := w.createRunning("web", []int{1})
	w.wantNoWrites(func() {
		w.addNode(3)
		w.wait(resync)
		w.restart()
	})
	web.wantServed(public(1, 2))

	w.instantly(func() { web.runsOn(1, 3) })
	web.wantTargets(public(1, 2, 3))
	w.wait(time.Minute)

	w.wantNoRequests(func() { web.runsOn(1) })
	w.deleteNode(2)
	web.wantServed(public(1, 3))
	web.wantNoWarnings()
}

func TestGracefulIsTurnedOnAndOffOnALiveService(t *testing.T) {
	w := startWithChecks(t, 3)
	web := w.createRunning("web", []int{1}, notGraceful)
	w.guardTraffic(web.balancer().ID)
	web.edit(fixtures.WithoutAnnotations("graceful"))
	w.wait(time.Minute)
	web.rollTo(1, 2)
	web.wantServed(public(1, 2))

	// The nodes without a Pod go first, or the slow check would send them traffic.
	w.atEveryStep("only the Pod's node is behind the slow check", func(b hetznersim.Balancer) bool {
		listener, _ := b.Service(80)
		return listener.HealthCheck.Interval == 3 || len(b.Targets) == 1
	})
	web.edit(notGraceful)
	w.wait(time.Minute)
	equal(t, "check", web.check(80), defaultCheck)
	web.wantServed(public(2))
	web.wantNoWarnings()
}

func TestGracefulServiceGoesFromLocalToClusterAndBack(t *testing.T) {
	w := startWithChecks(t, 2)
	web := w.createRunning("web", []int{1}, graceful)
	w.addNode(3)

	// The healthCheckNodePort closes with the edit, so every target fails until the check has moved.
	w.wantWritesOf(func() { w.instantly(func() { web.edit(clusterPolicy) }) }, hetznersim.OpUpdateService)
	w.wait(time.Minute)
	equal(t, "check", web.check(80), clusterCheck)
	web.wantServed(public(1, 2, 3))
	web.wantTargetMetric(map[string]float64{"healthy": 3})

	web.edit(fixtures.Local)
	w.wait(time.Minute)
	equal(t, "check", web.check(80), localCheck)
	web.wantTargetMetric(map[string]float64{"healthy": 1, "idle": 2})
	web.wantNoWarnings()
}

func TestNewGracefulBalancerGetsAllNodes(t *testing.T) {
	t.Parallel()
	for name, fate := range map[string]hetznersim.InlineTargets{
		"accepted": hetznersim.InlineAccepted, "refused": hetznersim.InlineRefused, "dropped": hetznersim.InlineDropped,
	} {
		t.Run("inline targets "+name, func(t *testing.T) {
			w := startWithChecks(t, 5, onNetwork)
			w.addNode(6, fixtures.NotReady)
			w.addNode(7, fixtures.Label(exclusionLabel, ""))
			w.sim.SetSwitches(hetznersim.Switches{ActionDuration: 5 * time.Second, InlinePrivateTargets: fate})

			// The Pods start while the targets are being added.
			var web *service
			w.instantly(func() { web = w.create("web", fixtures.Local) })
			w.advance(7 * time.Second)
			w.instantly(func() { web.runsOn(4) })
			w.advance(7 * time.Second)
			w.instantly(func() { web.runsOn(4, 2) })
			w.wait(time.Minute)
			web.wantServed(private(1, 2, 3, 4, 5))
			web.wantHealth(notice.TargetsHealthy)
			web.wantNoEvent(notice.NoHealthyTargets)

			w.wantNoWrites(func() { w.addNode(8) })
		})
	}
}

func TestShortSlotsGoToNodesWithAPod(t *testing.T) {
	const slots = 25
	w := startWithChecks(t, slots+2)
	fixed, auto := w.createRunning("fixed", []int{1}), w.createRunning("auto", []int{1}, fixtures.Annotations("balancer-type", "auto"))
	for _, s := range []*service{fixed, auto} {
		s.wantReady()
		left := s.nodesLeftOut(slots + 2)
		equal(t, "nodes left out", len(left), 2)
		w.guardTraffic(s.balancer().ID)

		s.runsOn(append(left, 1)...)
		for _, n := range s.nodesLeftOut(slots + 2) {
			if n == 1 || n == left[0] || n == left[1] {
				t.Errorf("%s has a Pod of %s, and is no target", nodeName(n), s.key.Name)
			}
		}
		equal(t, "targets", len(s.balancer().Targets), slots)
		equal(t, "type", s.balancer().Type, "lb11")
		s.wantNoWarnings()
	}

	auto.runsOn(upTo(slots + 1)...)
	equal(t, "type for 26 Pods", auto.balancer().Type, "lb21")
	if left := auto.nodesLeftOut(slots + 1); len(left) > 0 {
		t.Errorf("the nodes %v have a Pod, and are no targets", left)
	}
	fixed.runsOn(upTo(slots + 1)...)
	fixed.wantEvent(notice.TooManyTargets, "25")
}

// nodesLeftOut returns those of the nodes 1 to n that are not public targets.
func (s *service) nodesLeftOut(n int) []int {
	s.t.Helper()
	targets := s.balancer().TargetIPs()
	return slices.DeleteFunc(upTo(n), func(n int) bool { return slices.Contains(targets, public(n)[0]) })
}

func TestScaledDownNodeDrainsOnlyBehindKubeProxysHealthCheck(t *testing.T) {
	w := startWithChecks(t, 3)
	healthz := fixtures.Annotations("lb-check-port", fmt.Sprint(kubeProxyPort), "lb-check-path", "/healthz")
	draining, plain, notGraceful := w.create("draining", graceful, healthz), w.create("plain", graceful), w.create("not-graceful", healthz)

	w.editNode(3, fixtures.Taint(autoscalerTaint))
	w.addNode(4, fixtures.Taint(autoscalerTaint))
	w.wait(time.Minute + resync)
	draining.wantServed(public(1, 2, 3))
	draining.wantHealth(notice.TargetsHealthy)
	draining.wantTargetMetric(map[string]float64{"healthy": 2, "idle": 1})
	plain.wantServed(public(1, 2))
	notGraceful.wantServed(public(1, 2))

	w.deleteNode(3)
	draining.wantServed(public(1, 2))
	draining.wantNoWarnings()
}

func TestGracefulKeepsNoIdleNodeBehindACheckThatItWouldPass(t *testing.T) {
	w := startWithChecks(t, 2)
	web := w.createRunning("web", []int{1}, graceful, fixtures.Annotations("lb-check-port", fmt.Sprint(kubeProxyPort)))
	web.wantTargets(public(1))
	web.wantEvent(notice.IneffectiveAnnotation, "robotlb/graceful", "robotlb/lb-check-port")
}

func TestBrokenGracefulValueChangesNoBalancer(t *testing.T) {
	w := startWithChecks(t, 2)
	on, off := w.createRunning("on", []int{1}), w.createRunning("off", []int{1}, notGraceful)
	for _, s := range []*service{on, off} {
		w.wantNoWrites(func() { s.edit(fixtures.Annotations("graceful", "yes please")) })
		s.wantFailure(notice.InvalidAnnotation, "robotlb/graceful")
		s.rollTo(1, 2)
	}
	w.wait(time.Minute)
	on.wantTargets(public(1, 2))
	off.wantTargets(public(2))
}

func TestAfterAChangeOfNetworkAnIdleNodeIsAddedOnceItHasAPod(t *testing.T) {
	w := startWithChecks(t, 4)
	web := w.createRunning("web", []int{1})
	web.wantServed(public(1, 2, 3, 4))

	web.edit(fixtures.Annotations("lb-network", idText(w.networkID)))
	w.wait(2 * time.Minute)
	web.wantServed(private(1))
	web.rollTo(1, 2)
	web.wantServed(private(1, 2))
}

func TestGracefulKeepsNoIdleNodeBehindAHeldCheckThatItWouldPass(t *testing.T) {
	w := startWithChecks(t, 2)
	web := w.createRunning("web", []int{1, 2}, graceful, fixtures.Annotations("lb-check-port", fmt.Sprint(kubeProxyPort)))
	web.edit(fixtures.Annotations("lb-check-port", "102560"))
	web.wantFailure(notice.InvalidAnnotation)
	equal(t, "port of the check", web.listener(80).HealthCheck.Port, kubeProxyPort)

	web.runsOn(1)
	w.wait(2 * resync)
	web.wantTargets(public(1))
}
