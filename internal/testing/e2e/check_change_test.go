package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

// These tests are about the health checks that a Service asks for, and about what can happen during a test.

// startServing returns a Service under the Cluster policy whose default check passes.
func startServing(t *testing.T, options ...fixtures.ServiceOption) (*world, *service) {
	t.Helper()
	w := startWithChecks(t, 2)
	web := w.create("web", options...)
	w.wait(time.Minute)
	return w, web
}

// startTesting returns a Service whose test listener has just been added, and has no result yet.
func startTesting(t *testing.T, options ...fixtures.ServiceOption) (*world, *service) {
	t.Helper()
	w, web := startServing(t, options...)
	web.edit(checksUp)
	if !slices.ContainsFunc(web.balancer().Services, isTestListener) || web.check(80) != defaultCheck {
		t.Fatalf("no test is running: %+v", web.balancer().Services)
	}
	return w, web
}

func TestDrainRecipeIsHeldBackWhileKubeProxysPortIsClosed(t *testing.T) {
	w, web := startServing(t)
	w.guardTraffic(web.balancer().ID)
	w.blockPort(kubeProxyPort, 1, 2)
	web.editSafely(graceful, fixtures.Annotations("lb-check-port", fmt.Sprint(kubeProxyPort), "lb-check-path", "/healthz"))
	told := []string{"port 10256", "--kube-proxy-arg=healthz-bind-address=0.0.0.0"}
	web.wantCondition(notice.ChangeHeldBack, told...)
	web.wantEvent(notice.ChangeHeldBack, told...)
	web.wantCheck(defaultCheck, 80)
	w.wantHeldCost()

	w.wantTests("in all", 1)
}

func TestHeldCheckIsTestedAgainOnceTheOldOneFails(t *testing.T) {
	w, web := startServing(t, fixtures.Annotations("lb-check-path", "/old"))
	refusesPath := func(path string) {
		w.refuseChecks(func(l hetznersim.Service) bool { return httpChecks(l) && l.HealthCheck.HTTP.Path == path })
	}
	refusesPath("/up")
	web.editSafely(checksUp)
	web.wantCondition(notice.ChangeHeldBack, "/up")

	// A rollout brings the Pods that answer the new path only.
	refusesPath("/old")
	w.wait(checkTime + resync)
	web.wantCheck(upCheck, 80)
	web.wantReady()
}

func TestCheckThatFailsIsReplacedAtOnce(t *testing.T) {
	w, web := startServing(t, fixtures.Annotations("lb-check-port", "8080"))
	web.wantHealth(notice.NoHealthyTargets)
	web.edit(fixtures.WithoutAnnotations("lb-check-port"), checksUp)
	equal(t, "port of the check", web.listener(80).HealthCheck.Port, web.nodePort(80))
	w.wait(2 * time.Minute)
	web.wantCheck(upCheck, 80)
	web.wantHealth(notice.TargetsHealthy)
	w.wantTests("in all", 0)
}

func TestCheckWithNoListenerToSpareWaitsForConsent(t *testing.T) {
	w, web := startServing(t, everyListener)
	w.wantNoWrites(func() { web.editSafely(checksUp) })
	web.wantCondition(notice.ChangeHeldBack, "no free listener", "robotlb/allow-interruption")
	w.wantHeldCost()

	web.edit(fixtures.Annotations("allow-interruption", "true"))
	web.wantCheck(upCheck, 80, 81, 82, 83, 84)
	web.wantReady()
}

func TestUpgradeWithNoListenerToSpareChecksTheNodePortUntilConsent(t *testing.T) {
	w := startWithChecks(t, 2, gracefulOff)
	web := w.createRunning("web", []int{1}, everyListener)
	w.upgrade()
	w.wantNoDowntime(web.balancer().ID)
	web.wantCheck(nodePortCheck, 80, 81, 82, 83, 84)
	web.wantEvent(notice.HealthCheckFallback, "no free listener")
	web.wantReady()
	w.wantIdleCost()

	web.editSafely(fixtures.Annotations("allow-interruption", "true"))
	web.wantCheck(localCheck, 80, 81, 82, 83, 84)
}

// HCCM asks for a check in the listener's protocol, and Hetzner refuses https there. So the listener has kept its TCP check.
func TestTakeoverKeepsATCPCheckThatHCCMFailedToReplace(t *testing.T) {
	w := newRecordedWorld(t, hccmclusters.Defaults)
	w.machines.Store(&machines{refuses: httpChecks})
	web := leftByHCCM{
		service:  edits(fixtures.Ports(443), hccm("protocol", "https", "http-certificates", "shop", "health-check-interval", "15s")),
		balancer: speaking(hetznersim.HTTPS, w.uploadCertificate("shop")),
	}.install(w, "web")
	w.wait(time.Minute)

	w.replace()
	w.wantNoDowntime(web.balancer().ID)
	web.wantCheck(defaultCheck, 443)
	web.wantCondition(notice.ChangeHeldBack, fmt.Sprint("HTTP port ", web.nodePort(443)))
	w.wantHeldCost()
}

func TestMembersTestAtTheSameTime(t *testing.T) {
	w := startWithChecks(t, 2)
	passing, failing := w.member("a", 80), w.member("b", 81)
	w.wait(time.Minute)
	w.instantly(func() {
		passing.edit(checksUp)
		failing.edit(fixtures.Annotations("lb-check-port", "8080"))
	})
	w.advance(5 * time.Second)
	equal(t, "listeners during the tests", len(passing.balancer().Services), 4)

	w.wantNoDowntime(passing.balancer().ID)
	w.wantTests("for both members", 2)
	equal(t, "listeners after them", len(passing.balancer().Services), 2)
	equal(t, "checks", []string{passing.check(80), failing.check(81)}, []string{upCheck, defaultCheck})
	passing.wantReady()
	passing.wantNoWarnings()
	failing.wantCondition(notice.ChangeHeldBack, "port 8080")
	w.wantHeldCost()
}

func TestTestGoesOnAfterAnInterruption(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ interrupt, resume func(*service) }{
		"pause":   {func(s *service) { s.edit(paused) }, func(s *service) { s.edit(resumed) }},
		"ignore":  {func(s *service) { s.edit(ignored) }, func(s *service) { s.edit(fixtures.WithoutAnnotations("ignore")) }},
		"restart": {func(s *service) { s.w.stop() }, func(s *service) { s.w.start() }},
	} {
		t.Run(name, func(t *testing.T) {
			w, web := startTesting(t)
			w.wantNoWrites(func() {
				c.interrupt(web)
				w.wait(2 * resync)
			})
			c.resume(web)
			w.wantNoDowntime(web.balancer().ID)
			web.wantCheck(upCheck, 80)
			web.wantReady()
			w.wantTests("in all", 1)
		})
	}
}

func TestRestartDoesNotTakeATestWithoutAResultForPassed(t *testing.T) {
	w, web := startTesting(t)
	w.refuseChecks(httpChecks)
	w.restart()
	w.wantNoDowntime(web.balancer().ID)
	web.wantCheck(defaultCheck, 80)
	web.wantCondition(notice.ChangeHeldBack, "/up")
	w.wantTests("in all", 1)
}

func TestServiceThatGoesDuringATestLeavesNoTestListener(t *testing.T) {
	t.Parallel()
	t.Run("deleted", func(t *testing.T) {
		w, web := startTesting(t)
		web.delete()
		web.wantGone()
		w.wantBalancers(0)
	})
	t.Run("retained", func(t *testing.T) {
		w, web := startTesting(t, fixtures.Annotations("deletion-policy", "retain"))
		w.allowNoTargets()
		was := web.balancer()
		web.delete()
		web.wantGone()
		w.wantRetained(was)
	})
	t.Run("a member", func(t *testing.T) {
		w := startWithChecks(t, 2)
		stays, web := w.member("a", 81), w.member("b", 80)
		w.wait(time.Minute)
		web.edit(checksUp)
		w.wantTests("before the deletion", 1)
		web.delete()
		web.wantGone()
		w.wait(resync + time.Minute)
		stays.wantCheck(defaultCheck, 81)
	})
}

func TestPlanShowsTheTestOfAPortThatIsNotAllocatedYet(t *testing.T) {
	w, _ := startServing(t)
	file := filepath.Join(t.TempDir(), "service.yaml")
	const manifest = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer, externalTrafficPolicy: Local, ports: [{name: port-80, port: 80}]}}"
	w.must(os.WriteFile(file, []byte(manifest), 0o600))
	w.must(w.kube.Create(w.ctx, fixtures.EndpointSlice(w.namespace, "web", "main", endpointOn(1))))
	w.wantOutput("plan -n "+w.namespace+" -f "+file, "+ add listener 65535", "/healthz on HTTP port <not allocated yet>", "- remove listener 65535")
}
