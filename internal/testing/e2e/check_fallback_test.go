package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// These tests are about the health checks that robotlb chooses by itself.

// beforeUpgrade returns a Local Service with two ports and Pods on nodes 1 and 2, which is not graceful yet.
func beforeUpgrade(t *testing.T) (*world, *service) {
	t.Helper()
	w := startWithChecks(t, 3, gracefulOff)
	web := w.createRunning("web", []int{1, 2}, twoPorts)
	w.guardTraffic(web.balancer().ID)
	return w, web
}

func TestUpgradeTestsTheNewCheckOnceForAllPorts(t *testing.T) {
	w, web := beforeUpgrade(t)
	w.settings = nil
	w.wantOutput("plan", "+ add listener 65535", "change listener 80", "change listener 443", "- remove listener 65535")

	w.upgrade()
	w.wantNoDowntime(web.balancer().ID)
	web.wantCheck(localCheck, 80, 443)
	w.wantTests("by the upgrade", 1)
	web.wantServed(public(1, 2))
	web.wantNoWarnings()
	w.wantIdleCost()
}

func TestUpgradeFallsBackWhereTheHealthCheckNodePortIsBlocked(t *testing.T) {
	t.Parallel()
	for name, blocked := range map[string][]int{"on all nodes": {1, 2}, "on one node": {2}} {
		t.Run(name, func(t *testing.T) {
			w, web := beforeUpgrade(t)
			w.blockPort(web.healthCheckNodePort(), blocked...)
			w.upgrade()
			w.wantNoDowntime(web.balancer().ID)
			web.wantCheck(nodePortCheck, 80, 443)
			told := []string{fmt.Sprint("port ", web.healthCheckNodePort()), "failed on " + nodeName(blocked[0]), "firewall"}
			web.wantEvent(notice.HealthCheckFallback, told...)
			web.wantServed(public(1, 2))
			web.wantHealth(notice.TargetsHealthy)
			w.wantIdleCost()

			w.wantNoWrites(func() {
				w.restart()
				w.wait(resync)
			})
			w.wantTests("by the upgrade", 1)
			web.wantReady()
			w.wantOutput("plan", append(told, "HealthCheckFallback", "1 unchanged")...)
			w.wantOutput("status", append(told, "HealthCheckFallback")...)
			equal(t, "state in robotlb status", w.reportOf("status").Services[0].State, "Ready")
		})
	}
}

func TestFailedTestIsRepeatedAfterAnHourThenDailyAndOnRequest(t *testing.T) {
	w, web := beforeUpgrade(t)
	w.blockPort(web.healthCheckNodePort(), 1, 2)
	w.upgrade()
	w.wait(time.Hour - time.Minute)
	w.wantTests("in the first hour", 1)
	w.wait(2 * resync)
	w.wantTests("just after it", 2)

	w.stop()
	w.wait(23*time.Hour + 30*time.Minute)
	w.start()
	w.wait(2 * resync)
	w.wantTests("in the day after that", 2)
	w.wait(30 * time.Minute)
	w.wantTests("just after that day", 3)
	web.wantCheck(nodePortCheck, 80, 443)

	w.firewall(nil)
	web.editSafely(fixtures.Annotations("reconcile-at", "now"))
	web.wantCheck(localCheck, 80, 443)
	if text := w.command("status"); strings.Contains(text, "HealthCheckFallback") {
		t.Errorf("the warning has outlived its cause:\n%s", text)
	}
	w.wantIdleCost()
}

func TestNewServiceFallsBackWhenItsFirstPodsFailTheCheck(t *testing.T) {
	w := startWithChecks(t, 3)
	web := w.create("web", fixtures.Local, twoPorts)
	w.blockPort(web.healthCheckNodePort(), 1, 2, 3)
	// The Pods come just after a resync.
	w.wait(resync + time.Minute)
	web.wantCheck(localCheck, 80, 443)

	w.instantly(func() { web.runsOn(1, 2) })
	atMost(t, "time until the Pods serve", w.downtime(web.balancer().ID, 2*time.Minute), 25*time.Second)
	web.wantCheck(nodePortCheck, 80, 443)
	web.wantEvent(notice.HealthCheckFallback, fmt.Sprint("port ", web.healthCheckNodePort()))
	web.wantServed(public(1, 2, 3))
	web.wantHealth(notice.TargetsHealthy)
	w.wantIdleCost()
}

func TestRolloutToANodeThatBlocksTheHealthCheckNodePortFallsBack(t *testing.T) {
	w := startWithChecks(t, 2)
	web := w.createRunning("web", []int{1})
	w.blockPort(web.healthCheckNodePort(), 2)
	web.rollTo(1, 2)
	atMost(t, "time until the new Pod serves", w.downtime(web.balancer().ID, 2*time.Minute), 15*time.Second)
	web.wantEvent(notice.HealthCheckFallback, nodeName(2))
}

func TestDeathOfTheOnlyPodsNodeLeavesNoFallback(t *testing.T) {
	w := startWithChecks(t, 2)
	web := w.createRunning("web", []int{1})

	// A resync comes before Kubernetes has noticed, when the node looks like one behind a firewall.
	w.firewall(targetsAt(public(1)))
	w.wait(20 * time.Second)
	web.force()
	w.wait(30 * time.Second)
	w.editNode(1, fixtures.NotReady)
	web.runsOn()
	w.wait(resync)

	w.instantly(func() { web.runsOn(2) })
	atMost(t, "time until the new Pod serves", w.downtime(web.balancer().ID, 2*time.Minute), 10*time.Second)
	web.wantCheck(localCheck, 80)
	web.wantReady()
}

func TestProxyProtocolUsesTheHealthCheckNodePortUnlessChecksCarryTheHeader(t *testing.T) {
	t.Parallel()
	for name, carried := range map[string]bool{"no header": false, "header": true} {
		t.Run(name, func(t *testing.T) {
			w := startWithChecks(t, 2)
			w.refuseChecks(func(l hetznersim.Service) bool { return carried && l.ProxyProtocol && httpChecks(l) })
			live := w.createRunning("live", []int{1}, twoPorts)
			w.guardTraffic(live.balancer().ID)
			live.editSafely(withProxy)

			var fresh *service
			w.together(func() {
				fresh = w.create("fresh", fixtures.Local, twoPorts, withProxy)
				fresh.runsOn(1)
			})
			atMost(t, "time until a new Service serves", w.downtime(fresh.balancer().ID, 2*time.Minute), 6*time.Second)

			for _, s := range []*service{live, fresh} {
				s.wantReady()
				equal(t, "PROXY protocol", s.listener(80).ProxyProtocol && s.listener(443).ProxyProtocol, true)
				if carried {
					s.wantCheck(nodePortCheck, 80, 443)
					s.wantEvent(notice.HealthCheckFallback, "PROXY header")
				} else {
					s.wantCheck(localCheck, 80, 443)
					s.wantNoWarnings()
				}
			}
			w.wantTests("for both Services", 2)
			w.wantIdleCost()
		})
	}
}

func TestLocalToClusterRecoversWithinSeconds(t *testing.T) {
	w := startWithChecks(t, 3)
	web := w.createRunning("web", []int{1}, twoPorts)
	w.sim.SetSwitches(hetznersim.Switches{ActionDuration: 5 * time.Second, EffectAtEnd: true})
	w.instantly(func() { web.edit(clusterPolicy) })
	atMost(t, "time without a healthy target", w.downtime(web.balancer().ID, 2*time.Minute), 10*time.Second)
	web.wantCheck(defaultCheck, 80, 443)
	web.wantServed(public(1, 2, 3))
	w.wantIdleCost()
}

func TestAdoptedRustBalancerGetsTheNewCheckOnlyIfThatPasses(t *testing.T) {
	w := newWorld(t)
	w.machines.Store(&machines{})
	open, blocked := w.create("open", fixtures.Local), w.create("blocked", fixtures.Local)
	var ids []int64
	for _, s := range []*service{open, blocked} {
		s.runsOn(1)
		ids = append(ids, s.leftByRust(s.defaultName(), nil, public(1)).ID)
	}
	w.blockPort(blocked.healthCheckNodePort(), 1, 2)
	w.wait(time.Minute)

	w.upgrade()
	w.wantNoDowntime(ids[1])
	open.wantCheck(localCheck, 80)
	open.wantNoWarnings()
	blocked.wantCheck(nodePortCheck, 80)
	blocked.wantEvent(notice.HealthCheckFallback)
	wantAllServed([]*service{open, blocked}, public(1))
	w.wantBalancers(2)
}

func TestFoundingAndJoiningAGroupBehindAFirewallKeepsTheTraffic(t *testing.T) {
	w := startWithChecks(t, 2, gracefulOff)
	founder, joiner := w.createRunning("a", []int{1}), w.createRunning("b", []int{2}, fixtures.Ports(81))
	ports := []int{founder.healthCheckNodePort(), joiner.healthCheckNodePort()}
	w.firewall(func(_ hetznersim.Target, port int) bool { return slices.Contains(ports, port) })
	was := founder.balancer()
	w.guardTraffic(was.ID)

	// Members are graceful whatever the default.
	founder.editSafely(sharing("edge"))
	joiner.edit(sharing("edge"), mayMove)
	w.wait(2 * time.Minute)
	for port, s := range map[int]*service{80: founder, 81: joiner} {
		s.wantReachedAt(was, port)
		s.wantEvent(notice.HealthCheckFallback, fmt.Sprint("port ", s.healthCheckNodePort()))
	}
	equal(t, "check of the founder", founder.check(80), nodePortCheck)
	w.wantNoDowntime(was.ID)
}
