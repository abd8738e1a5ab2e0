package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// otherClustersPort is the nodePort of the Service that a balancer is taken over from.
const otherClustersPort = 29999

// seedOtherClustersBalancer returns a balancer that serves port 80 from machines of another cluster.
func (w *world) seedOtherClustersBalancer() hetznersim.Balancer {
	w.t.Helper()
	w.addForeignMachines(public(101, 102), otherClustersPort)
	b := w.seed(hetznersim.Balancer{
		Name:     "production",
		Services: []hetznersim.Service{{Protocol: hetznersim.TCP, ListenPort: 80, DestinationPort: otherClustersPort}},
		Targets:  ipTargets(public(101, 102)),
	})
	w.guardTraffic(b.ID)
	return b
}

func TestHandOverFromAnotherClusterMovesTheListenerOnceANodeAnswers(t *testing.T) {
	w := startWithChecks(t, 2)
	production, heir := w.seedOtherClustersBalancer(), w.createRunning("heir", []int{1})
	w.must(w.sim.DeleteBalancer(heir.balancer().ID))
	w.handOver(production, heir)
	heir.wantCondition(notice.Progressing, "health check")
	equal(t, "nodePort before the first check", heir.listener(80).DestinationPort, otherClustersPort)

	w.wait(2 * time.Minute)
	heir.wantServedBy(production, public(1))
	heir.wantListeners(80)
	equal(t, "check", heir.check(80), localCheck)
	heir.wantHealth(notice.TargetsHealthy)
	heir.wantNoEvent(notice.ChangeHeldBack)
	heir.wantNoEvent(notice.NoHealthyTargets)
}

func TestHandOverBehindAFirewallIsHeldUntilThatOpens(t *testing.T) {
	w := startWithChecks(t, 2)
	production, heir := w.seedOtherClustersBalancer(), w.createRunning("heir", []int{1})
	w.must(w.sim.DeleteBalancer(heir.balancer().ID))
	w.firewall(targetsAt(public(1, 2)))
	wantHeld := func() {
		t.Helper()
		heir.wantCondition(notice.ChangeHeldBack, fmt.Sprint("TCP port ", heir.nodePort(80)), "from "+production.IPv4.Addr.String(), "firewall")
		equal(t, "nodePort", heir.listener(80).DestinationPort, otherClustersPort)
	}

	w.handOver(production, heir)
	w.wait(2 * time.Minute)
	wantHeld()
	w.wantNoWrites(func() {
		w.wantCost("an hour on hold", heldCost, func() { w.wait(time.Hour) })
		w.restart()
	})
	wantHeld()

	heir.rollTo(1, 2)
	w.wait(2 * time.Minute)
	wantHeld()

	w.firewall(nil)
	w.wait(3 * time.Minute)
	heir.wantServedBy(production, public(1, 2))
	heir.wantListeners(80)
	equal(t, "check", heir.check(80), localCheck)
	heir.wantNoEvent(notice.NoHealthyTargets)
	w.wantIdleCost()
}

func TestHandOverWithinTheClusterKeepsATargetThatAnswers(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string][]string{"not graceful": {"ROBOTLB_DEFAULT_GRACEFUL=false"}, "graceful": nil} {
		t.Run(name, func(t *testing.T) {
			w := startWithChecks(t, 2, settings...)
			old, heir := w.createRunning("old", []int{1}), w.createRunning("heir", []int{2})
			production, check := old.balancer(), heir.check(80)
			w.guardTraffic(production.ID)
			w.must(w.sim.DeleteBalancer(heir.balancer().ID))
			w.handOver(production, heir)
			w.wait(2 * time.Minute)
			heir.wantReady()
			heir.wantSameBalancer(production)
			heir.wantListeners(80)
			equal(t, "check", heir.check(80), check)
			heir.wantHealth(notice.TargetsHealthy)
			heir.wantNoEvent(notice.ChangeHeldBack)
			heir.wantNoEvent(notice.NoHealthyTargets)
		})
	}
}

func TestHandOverWithNoListenerToSpareWaitsForConsent(t *testing.T) {
	w := startWithChecks(t, 2)
	production, heir := w.seedOtherClustersBalancer(), w.createRunning("heir", []int{1}, fixtures.Ports(80, 81, 82, 83, 84))
	w.must(w.sim.DeleteBalancer(heir.balancer().ID))
	w.handOver(production, heir)
	w.wait(2 * time.Minute)
	heir.wantCondition(notice.ChangeHeldBack, "no free listener", "robotlb/allow-interruption")
	equal(t, "nodePort", heir.listener(80).DestinationPort, otherClustersPort)

	heir.edit(fixtures.Annotations("allow-interruption", "true"))
	w.wait(2 * time.Minute)
	heir.wantServedBy(production, public(1))
	heir.wantListeners(80, 81, 82, 83, 84)
}

func TestHandOverFromCloudServersIsHeldBehindAFirewall(t *testing.T) {
	w := startWithChecks(t, 2)
	server := hetznersim.Target{Server: w.addServer("old-cluster", 70)}
	w.updateMachines(func(m *machines) { m.foreign = openPorts{server: {otherClustersPort: true}} })
	production := w.seed(hetznersim.Balancer{
		Name:     "production",
		Services: []hetznersim.Service{{Protocol: hetznersim.TCP, ListenPort: 80, DestinationPort: otherClustersPort}},
		Targets:  []hetznersim.Target{server},
	})
	w.guardTraffic(production.ID)
	heir := w.createRunning("heir", []int{1})
	w.must(w.sim.DeleteBalancer(heir.balancer().ID))
	w.firewall(targetsAt(public(1, 2)))

	w.handOver(production, heir)
	w.wait(2 * time.Minute)
	heir.wantCondition(notice.ChangeHeldBack, "firewall")
	equal(t, "nodePort", heir.listener(80).DestinationPort, otherClustersPort)
}

func TestHeldHandOverWithTheSameNodePortKeepsThePreviousOwnerPrivate(t *testing.T) {
	w := startWithChecks(t, 2, onNetwork)
	heir := w.createRunning("heir", []int{1})
	w.must(w.sim.DeleteBalancer(heir.balancer().ID))
	w.addForeignMachines(private(101), heir.nodePort(80))
	internal := w.seed(hetznersim.Balancer{
		Name: "internal", PrivateOnly: true, Network: w.networkID,
		Services: []hetznersim.Service{{Protocol: hetznersim.TCP, ListenPort: 80, DestinationPort: heir.nodePort(80)}},
		Targets:  ipTargets(private(101)),
	})
	w.firewall(targetsAt(private(1, 2)))
	w.wait(time.Minute)

	w.handOver(internal, heir)
	w.wait(time.Hour)
	if b := heir.balancer(); !b.PrivateOnly && slices.Contains(b.TargetIPs(), private(101)[0]) {
		t.Errorf("the previous owner's machine is reachable at %s; the condition says %q", b.IPv4.Addr, heir.condition().Message)
	}
}

func TestHandOverFallsBackWhereTheHealthCheckNodePortIsBlocked(t *testing.T) {
	w := startWithChecks(t, 2)
	production, heir := w.seedOtherClustersBalancer(), w.createRunning("heir", []int{1})
	w.must(w.sim.DeleteBalancer(heir.balancer().ID))
	blocked := int(heir.get().Spec.HealthCheckNodePort)
	w.firewall(func(_ hetznersim.Target, port int) bool { return port == blocked })

	w.handOver(production, heir)
	w.wait(2 * time.Minute)
	heir.wantServedBy(production, public(1))
	heir.wantListeners(80)
	equal(t, "check", heir.check(80), nodePortCheck)
	heir.wantEvent(notice.HealthCheckFallback, fmt.Sprint("port ", blocked))
	heir.wantNoEvent(notice.NoHealthyTargets)
}

func TestHandOverMovesNoListenerWhoseNodePortIsBlocked(t *testing.T) {
	w := startWithChecks(t, 2)
	w.addForeignMachines(public(101), otherClustersPort)
	production := w.seed(hetznersim.Balancer{
		Name: "production",
		Services: []hetznersim.Service{
			{Protocol: hetznersim.TCP, ListenPort: 80, DestinationPort: otherClustersPort},
			{Protocol: hetznersim.TCP, ListenPort: 443, DestinationPort: otherClustersPort},
		},
		Targets: ipTargets(public(101)),
	})
	heir := w.createRunning("heir", []int{1}, fixtures.Ports(80, 443))
	w.must(w.sim.DeleteBalancer(heir.balancer().ID))
	blocked := heir.nodePort(443)
	w.firewall(func(_ hetznersim.Target, port int) bool { return port == blocked })

	w.handOver(production, heir)
	w.wait(2 * time.Minute)
	heir.wantCondition(notice.ChangeHeldBack, "for port 443", fmt.Sprint("TCP port ", blocked))
	equal(t, "nodePort of 80", heir.listener(80).DestinationPort, otherClustersPort)
	equal(t, "nodePort of 443", heir.listener(443).DestinationPort, otherClustersPort)

	w.firewall(nil)
	w.wait(3 * time.Minute)
	heir.wantServedBy(production, public(1))
	heir.wantListeners(80, 443)
}
