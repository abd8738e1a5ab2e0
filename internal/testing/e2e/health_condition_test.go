package e2e

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// atEveryPhase runs a test at several times of day, because health is read at round times.
func atEveryPhase(t *testing.T, w *world, test func(name string)) {
	t.Helper()
	for second := range 4 {
		w.advance(w.now().Truncate(time.Minute).Add(time.Minute + time.Duration(second)*time.Second).Sub(w.now()))
		test(fmt.Sprint("web-", second))
	}
}

func TestUnreachableTargetsAreReportedWithinAMinuteOfTheCreate(t *testing.T) {
	w := startWithChecks(t, 2)
	w.firewall(everything)
	atEveryPhase(t, w, func(name string) {
		var web *service
		w.instantly(func() { web = w.create(name) })
		w.advance(checkTime - time.Second)
		web.wantHealth(notice.HealthUnknown, "port 80")
		web.wantNoWarnings()

		w.advance(time.Minute - checkTime)
		told := []string{"port 80", fmt.Sprint("TCP port ", web.nodePort(80)), "from " + web.address(), "Robot firewall", "targetPort"}
		web.wantHealth(notice.NoHealthyTargets, told...)
		web.wantEvent(notice.NoHealthyTargets, told...)
		web.wantServed(public(1, 2))
	})
}

func TestWarningNamesTheCheckAndItsLikelyCauses(t *testing.T) {
	w := startWithChecks(t, 2, onNetwork)
	w.firewall(everything)
	web := w.createRunning("web", []int{1}, fixtures.Annotations("lb-check-local-endpoints", "true"))
	web.wantEvent(notice.NoHealthyTargets, fmt.Sprint("/healthz on HTTP port ", web.get().Spec.HealthCheckNodePort),
		"from "+web.balancer().PrivateIP.String(), "firewall", "vSwitch", "kube-proxy")
	for _, e := range web.events(notice.NoHealthyTargets) {
		equal(t, "type", e.Type, corev1.EventTypeWarning)
	}

	proxied := w.createRunning("proxied", []int{1}, fixtures.Annotations("lb-proxy-mode", "true", "lb-check-local-endpoints", "true"))
	proxied.wantEvent(notice.NoHealthyTargets, "PROXY header")
}

func TestNewPortThatIsBlockedIsReportedWithinAMinute(t *testing.T) {
	w := startWithChecks(t, 2)
	web := w.create("web")
	w.wait(time.Minute)
	web.wantHealth(notice.TargetsHealthy)
	open := web.nodePort(80)
	w.firewall(func(_ hetznersim.Target, port int) bool { return port != open })

	w.instantly(func() { web.edit(fixtures.Ports(80, 443)) })
	w.advance(time.Minute)
	web.wantHealth(notice.NoHealthyTargets, "for port 443,", fmt.Sprint("TCP port ", web.nodePort(443)))
	web.wantReady()
}

func TestOutageShowsAtTheResyncAndWarnsOnce(t *testing.T) {
	w := startWithChecks(t, 2)
	web := w.create("web")
	w.wait(time.Minute)
	ready := web.condition()

	w.firewall(targetsAt(public(2)))
	w.wantIdleCost()
	web.wantHealth(notice.SomeTargetsUnhealthy, nodeName(2))
	web.wantTargetMetric(map[string]float64{"healthy": 1, "unhealthy": 1})
	web.wantNoWarnings()

	w.firewall(everything)
	w.wait(resync)
	web.wantHealth(notice.NoHealthyTargets)
	web.wantTargetMetric(map[string]float64{"unhealthy": 2})
	w.wantNoWrites(func() {
		w.wantCost("an hour without a healthy target", 30, func() { w.wait(time.Hour) })
	})
	w.addNode(3)
	w.wait(resync)
	equal(t, "warnings", web.times(notice.NoHealthyTargets), 1)

	w.firewall(nil)
	w.wait(checkTime + resync)
	web.wantHealth(notice.TargetsHealthy)
	w.wantIdleCost()

	w.firewall(everything)
	w.wait(checkTime + resync)
	equal(t, "warnings after a second outage", web.times(notice.NoHealthyTargets), 2)
	equal(t, "robotlb/Ready", web.condition().Status, ready.Status)
	web.wantReady()
	equal(t, "robotlb_service_ready", w.metric("robotlb_service_ready", "web"), 1)
}

func TestHealthConditionSurvivesARestartAndGoesWithTheBalancer(t *testing.T) {
	w := startWithChecks(t, 2)
	w.firewall(everything)
	web := w.create("web")
	w.wait(time.Minute)
	was := web.health()
	w.wantNoWrites(func() { w.restart() })
	equal(t, "condition after a restart", web.health(), was)

	web.editStatus(emptyStatus)
	web.wantHealth(notice.NoHealthyTargets)

	web.edit(fixtures.Type(corev1.ServiceTypeClusterIP))
	w.wantBalancers(0)
	equal(t, "conditions", web.get().Status.Conditions, nil)
	equal(t, "series", w.series("robotlb_service_targets"), nil)
	w.wantNoRequests(func() { w.wait(time.Minute) })
}

func TestPodThatMovedSinceTheLastReadRaisesNoAlarm(t *testing.T) {
	w := startWithChecks(t, 3)
	web := w.createRunning("web", []int{1})
	was := web.health()

	// The cached list has node 2 as unhealthy, and this edit is planned on it.
	web.runsOn(2)
	w.wait(20 * time.Second)
	w.addNode(4)
	web.wantNoWarnings()
	if got := web.health(); got.Reason == string(notice.NoHealthyTargets) || got.Reason == string(notice.SomeTargetsUnhealthy) {
		t.Errorf("false alarm: %+v", got)
	}

	// This read is fresh, but comes before the node has passed its checks.
	w.wait(time.Minute)
	web.runsOn(3)
	w.wait(2 * time.Second)
	web.force()
	w.wait(time.Minute)
	equal(t, "health", web.health().Reason, was.Reason)
	equal(t, "unhealthy targets", w.metric("robotlb_service_targets", "unhealthy"), 0)
	w.wait(resync)
	web.wantNoWarnings()
	web.wantTargetMetric(map[string]float64{"healthy": 1, "idle": 2})
}

func TestPodThatMovedJustBeforeARestartRaisesNoAlarm(t *testing.T) {
	w := startWithChecks(t, 2)
	web := w.createRunning("web", []int{1})
	w.stop()
	web.runsOn()
	w.wait(time.Minute)
	web.runsOn(2)
	w.start()
	w.wait(time.Minute)
	web.wantHealth(notice.TargetsHealthy)
	web.wantNoWarnings()
}

func TestIdleNodesAreNotUnhealthy(t *testing.T) {
	w := startWithChecks(t, 4)
	web := w.createRunning("web", []int{1, 2})
	web.wantHealth(notice.TargetsHealthy)
	web.wantTargetMetric(map[string]float64{"healthy": 2, "idle": 2})

	w.firewall(targetsAt(public(2, 3)))
	web.setSlice("main", endpointOn(1), endpointOn(2), terminatingOn(4))
	w.wait(resync)
	web.wantHealth(notice.SomeTargetsUnhealthy, "fails on "+nodeName(2)+".")
	web.wantTargetMetric(map[string]float64{"healthy": 1, "unhealthy": 1, "idle": 2})

	web.runsOn()
	w.wait(resync + time.Minute)
	web.wantTargets(public(1, 2, 3, 4))
	web.wantCondition(notice.NoTargets, "no ready Pod")
	web.wantHealth(notice.NoHealthyTargets, "Check the Service's Pods")
	web.wantTargetMetric(map[string]float64{"idle": 4})
	w.wantIdleCost()

	web.runsOn(1)
	w.wait(time.Minute)
	web.wantReady()
	web.wantHealth(notice.TargetsHealthy)
}

func TestServicesShareTheReadsOfHealth(t *testing.T) {
	w := startWithChecks(t, 2)
	w.firewall(everything)
	services := w.createMany(12)
	reads := w.requests(func() { w.wait(time.Minute) })
	atMost(t, "requests in the minute after the creates", len(reads), 8)
	w.wantCost("an hour without a healthy target", 30, func() { w.wait(time.Hour) })
	for _, s := range services {
		s.wantHealth(notice.NoHealthyTargets)
	}

	w.firewall(nil)
	w.wait(checkTime + resync)
	w.addNode(3)
	equal(t, "requests after a node has joined", operationsOf(w.requests(func() { w.wait(time.Minute) })), []hetznersim.Op{hetznersim.OpListBalancers})
	for _, s := range services {
		s.wantTargetMetric(map[string]float64{"healthy": 3})
	}
}

func TestNodesWithoutAPodAreIdleAlsoWithoutDynamicSelection(t *testing.T) {
	w := startWithChecks(t, 3, "ROBOTLB_DYNAMIC_NODE_SELECTOR=false")
	for _, s := range []*service{w.createRunning("plain", []int{1}, notGraceful), w.createRunning("default", []int{1}), w.createRunning("graceful", []int{1}, graceful)} {
		s.wantServed(public(1, 2, 3))
		s.wantHealth(notice.TargetsHealthy)
		s.wantTargetMetric(map[string]float64{"healthy": 1, "idle": 2})
		w.wantNoWrites(func() { s.rollTo(1, 2) })
	}
}

func TestBrokenSettingDoesNotHideAnOutage(t *testing.T) {
	w := startWithChecks(t, 2)
	web := w.createRunning("web", []int{1}, notGraceful)
	web.edit(fixtures.Annotations("lb-algorithm", "fastest"))
	w.advance(11 * time.Minute)
	w.firewall(targetsAt(public(2)))
	w.instantly(func() { web.runsOn(2) })
	w.advance(time.Minute)
	web.wantFailure(notice.InvalidAnnotation)
	web.wantHealth(notice.NoHealthyTargets)
}

func TestIdleNodesAreNotUnhealthyWhileTheNodeSelectorIsBroken(t *testing.T) {
	w := startWithChecks(t, 3)
	web := w.createRunning("web", []int{1})
	web.edit(fixtures.Annotations("node-selector", "pool in ("))
	w.wait(2 * resync)
	web.wantFailure(notice.InvalidAnnotation)
	web.wantHealth(notice.TargetsHealthy)
	web.wantTargetMetric(map[string]float64{"healthy": 1, "idle": 2})
}
