package e2e

import (
	"fmt"
	"testing"
	"time"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const namedBlue = "ROBOTLB_CLUSTER_NAME=blue"

func TestAdoptMovesAClustersBalancersAndCreatesNone(t *testing.T) {
	w := startWithChecks(t, 2, namedBlue)
	// The second has no free listener.
	first, full := w.seedBlue("web", bluePort, 80), w.seedBlue("mail", bluePort+1, 80, 25, 465, 587, 993)
	w.neverMoreThan(2)
	w.wantNoSwitch(first)
	w.wantNoSwitch(full)
	web, mail := w.createRunning("web", []int{1}), w.create("mail", fixtures.Ports(80, 25, 465, 587, 993))
	mail.runsOn(2)
	web.wantCondition(notice.BalancerConflict, "robotlb adopt")

	run := w.adopt("--from-cluster", "blue")
	w.wantRun(run, 1, fmt.Sprint("-> ", bluePort), "remove target", "add target")
	web.wantServedBy(first, public(1))
	mail.wantServedBy(full, public(1, 2))
	equal(t, "check", web.check(80), localCheck)
	web.wantHealth(notice.TargetsHealthy)
}

func TestAdoptMovesASharedBalancer(t *testing.T) {
	w := startWithChecks(t, 2, namedBlue)
	shared := w.seedBlueGroup([]string{"web", "mail"}, 80, 25)
	w.neverMoreThan(1)
	w.wantNoSwitch(shared)
	web, mail := w.member("web", 80, fixtures.Local), w.member("mail", 25)
	web.runsOn(1)
	mail.runsOn(2)

	w.adopt("--from-cluster", blue.ID)
	web.wantReadyAt(shared, 80)
	mail.wantReadyAt(shared, 25)
	now, _ := w.sim.Balancer(shared.ID)
	equal(t, "targets", now.TargetIPs(), public(1, 2))
}

func TestAdoptWaitsUntilTheAddressIsServed(t *testing.T) {
	w := startWithChecks(t, 2, namedBlue)
	production := w.seedBlue("web", bluePort, 80)
	web := w.createRunning("web", []int{1})
	w.firewall(targetsAt(public(1, 2)))
	w.beginAdopt("y\n", web.adopting(production)...)
	w.wait(5 * time.Minute)
	w.wantRun(w.runAdopt("", web.adopting(production, "--timeout=5s")...), 1, "stopped waiting for "+web.key.String(), "firewall")

	w.firewall(nil)
	w.wait(5 * time.Minute)
	w.wantRun(w.runAdopt("", web.adopting(production)...), 0, "is served from this cluster")
	web.wantServedBy(production, public(1))
}

func TestAdoptChangesNothingWithoutConsentOrWithAnObstacle(t *testing.T) {
	w := startWithChecks(t, 2, namedBlue)
	production := w.seedBlue("web", bluePort, 80, 443)
	web := w.createRunning("web", nil)
	agreed := web.adopting(production, "--yes")
	web.wantAdoptRefused("", agreed, "no ready Pod")

	web.runsOn(1)
	web.wantAdoptRefused("", web.adopting(production), "--yes", "not kept: port 443")
	web.wantAdoptRefused("no\n", web.adopting(production), "[y/N]")

	web.edit(fixtures.Annotations("paused", "true"))
	web.wantAdoptRefused("", agreed, "is paused")
	web.edit(fixtures.WithoutAnnotations("paused"))

	db := w.database(bluePort)
	web.wantAdoptRefused("", agreed, fmt.Sprint("nodePort ", bluePort), db.key.String())
}

func TestAdoptOffersToDeleteTheReplacedBalancer(t *testing.T) {
	w := startWithChecks(t, 2)
	production := w.seedBlue("pay", bluePort, 80)
	web := w.createRunning("web", []int{1})
	spare := web.balancer()

	w.wantRun(w.adopt(web.key.String(), "--balancer", production.Name), 1, "It replaces balancer")
	w.wantBalancers(2)
	w.wantRun(w.runAdopt("n\n", web.adopting(production)...), 0, fmt.Sprint("hcloud load-balancer delete ", spare.ID))
	w.wantBalancers(2)
	w.wantRun(w.runAdopt("Y\r\n", web.adopting(production)...), 0, spare.IPv4.Addr.String(), "Deleted.")
	w.wait(resync)
	w.wantBalancers(1)
	web.wantServedBy(production, public(1))
}

func TestAdoptTakesABalancerBack(t *testing.T) {
	w := startWithChecks(t, 2)
	web := w.createRunning("web", []int{1})
	production, nodePort := web.balancer(), web.nodePort(80)
	w.neverMoreThan(1)
	w.addForeignMachines(public(101), nodePort)
	web.tamper(func(b *hetznersim.Balancer) {
		b.Labels[ownerLabel], b.Labels["robotlb/claimed-uid"], b.Labels[clusterLabel], b.Labels["robotlb/hand-over"] = "uid-green", "uid-green", "id-of-green", "1"
		b.Targets, b.Services[0].HealthCheck.Port = ipTargets(public(101)), nodePort
	})
	w.wantNoWrites(func() { w.wait(2 * resync) })
	web.wantCondition(notice.BalancerHandedOver, "allow-address-change", "robotlb adopt "+web.key.String())
	web.wantIngress(production.IPv4.Addr.String())
	equal(t, "health", web.health().Reason, "")

	w.guardTraffic(production.ID)
	w.wantNoSwitch(production)
	w.adopt("--from-cluster", "id-of-green")
	web.wantServedBy(production, public(1))
}

func TestBalancerThatNoControllerMadeIsNotStripped(t *testing.T) {
	w := start(t)
	theirs, web := w.seed(handMade("api-server")), w.create("web")
	spare := web.balancer()
	web.runsOn(1)
	web.wantAdoptRefused("", web.adopting(theirs, "--yes"), "not kept: port 6443", "robotlb/guest-of")

	w.handOver(theirs, web)
	labelled, _ := w.sim.Balancer(theirs.ID)
	equal(t, "listeners", labelled.Services, theirs.Services)
	web.wantCondition(notice.ChangeHeldBack, "6443", "robotlb/guest-of", "allow-interruption")
	web.wantIngress(spare.IPv4.Addr.String())
	w.wantOutput("plan", "ChangeHeldBack")
	w.wait(resync)
	w.wantUntouched(labelled)

	web.edit(fixtures.Annotations("allow-interruption", "true"))
	w.wait(time.Minute)
	web.wantServedBy(theirs, public(1, 2))
}

func TestDeletingAServiceLeavesTheBalancerThatItWasNotAllowedToStrip(t *testing.T) {
	w := start(t)
	theirs, web := w.seed(handMade("api-server")), w.create("web")
	w.handOver(theirs, web)
	labelled, _ := w.sim.Balancer(theirs.ID)
	web.delete()
	web.wantGone()
	web.wantEvent(notice.ChangeHeldBack, `"api-server"`, "still billed")
	w.wantUntouched(labelled)
}

func TestLabelSetByHandLeadsNoPortToAnotherService(t *testing.T) {
	w := startWithChecks(t, 2, namedBlue)
	production := w.seedBlue("web", bluePort, 80)
	db, web := w.database(bluePort), w.create("web")
	w.handOver(production, web)
	w.wait(resync)
	web.wantCondition(notice.ChangeHeldBack, db.key.String())
	w.wantOutput("plan", "ChangeHeldBack")
	now, _ := w.sim.Balancer(production.ID)
	equal(t, "targets", now.TargetIPs(), public(101, 102))

	db.delete()
	w.wait(2 * resync)
	web.wantServedBy(production, public(1, 2))
}

func TestPlanForetellsAHandOverWithNoRoomForATest(t *testing.T) {
	w := startWithChecks(t, 2, namedBlue)
	full := w.seedBlue("mail", bluePort, 80, 25, 465, 587, 993)
	mail := w.create("mail", fixtures.Ports(80, 25, 465, 587, 993))
	w.must(w.sim.EditBalancer(full.ID, func(b *hetznersim.Balancer) { b.Labels[ownerLabel] = string(mail.uid) }))
	w.wantOutput("plan", "ChangeHeldBack", "no free listener")
	mail.runsOn(1)
	mail.force()
	w.wait(resync)
	mail.wantCondition(notice.ChangeHeldBack, "no free listener")

	w.adopt(mail.adopting(full)...)
	mail.wantServedBy(full, public(1, 2))
}

func TestAdoptSwitchesAListenerWhosePortIsNoNodePort(t *testing.T) {
	w := startWithChecks(t, 2, namedBlue)
	production := w.seedBlue("web", 80, 80)
	web := w.createRunning("web", []int{1})
	w.wantRun(w.adopt(web.adopting(production)...), 1, "does not allow nodePort 80")
	web.wantServedBy(production, public(1))
}

func TestNoMessageOffersABalancerThatAnotherServiceUses(t *testing.T) {
	w := start(t)
	w.create("first", fixtures.Annotations("balancer", "edge"))
	second := w.create("second", fixtures.Annotations("balancer", "edge"))
	second.wantFailure(notice.BalancerConflict, "robotlb/shared-balancer")
	second.wantUnsaid("adopt", "add-label")
}
