package e2e

import (
	"fmt"
	"strings"
	"testing"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func TestBalancerWideSettingsComeFromTheFounder(t *testing.T) {
	w := start(t)
	founder := w.member("m", 80, fixtures.Annotations("lb-algorithm", "round-robin", "balancer-type", "lb21"))
	b := founder.balancer()
	silent := w.member("n", 81)
	disagrees := w.member("o", 82, fixtures.Annotations("lb-algorithm", "least-connections", "lb-location", "fsn1"))
	settings := func() string { return fmt.Sprint(silent.balancer().Algorithm, " ", silent.balancer().Type) }

	equal(t, "settings", settings(), "round_robin lb21")
	silent.wantNoWarnings()
	disagrees.wantReadyAt(b, 82)
	disagrees.wantEvent(notice.SharedSettingIgnored, "robotlb/lb-algorithm", "robotlb/lb-location", founder.key.String())

	founder.delete()
	w.restart()
	equal(t, "settings without the founder", settings(), "round_robin lb21")
	disagrees.wantEvent(notice.SharedSettingIgnored, silent.key.String())

	silent.edit(fixtures.Annotations("lb-algorithm", "least-connections"))
	equal(t, "settings of the oldest member", settings(), "least_connections lb21")
	w.wantIdleCost()
}

func TestMemberThatWouldBeExposedIsRefused(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		asks  fixtures.ServiceOption
		cause notice.Reason
	}{
		"private-only":    {onlyInner, notice.SharingRefused},
		"another network": {fixtures.Annotations("lb-network", "other"), notice.SharingRefused},
		"source ranges":   {fixtures.SourceRanges("192.0.2.0/24"), notice.SourceRangesUnsupported},
	} {
		for _, atOnce := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", at once ", atOnce), func(t *testing.T) {
				w := newWorld(t)
				_, err := w.sim.AddNetwork(hetznersim.RobotNetwork("other"))
				w.must(err)
				w.atEveryStep("the database is not exposed", func(b hetznersim.Balancer) bool {
					_, open := b.Service(5432)
					return !open
				})
				if !atOnce {
					w.start(onNetwork)
				}
				web, db := w.member("a", 80), w.member("b", 5432, c.asks)
				w.restart(onNetwork)
				web.wantServed(private(1, 2))
				db.wantFailure(c.cause)
				db.wantIngress()
				db.delete()
				db.wantGone()
				web.wantServed(private(1, 2))
			})
		}
	}
}

func TestNoMemberMakesAPrivateBalancerPublic(t *testing.T) {
	w := start(t, onNetwork)
	founder, db := w.member("a", 80, onlyInner), w.member("b", 5432, onlyInner)
	b, isPublic := db.balancer(), fixtures.Annotations("lb-public-interface", "true")
	web := w.member("c", 443, isPublic)
	web.wantEvent(notice.SharedSettingIgnored, "private-only")
	web.wantReachedAt(b, 443)

	founder.edit(isPublic)
	founder.wantCondition(notice.ChangeHeldBack, "private-only")
	db.wantReadyAt(b, 5432)
	founder.delete()
	db.wantReadyAt(b, 5432)

	db.edit(isPublic)
	w.awaitNewTargets()
	equal(t, "private-only once all ask for public", db.balancer().PrivateOnly, false)
	db.wantReadyAt(db.balancer(), 5432)
	web.wantReadyAt(db.balancer(), 443)
}

func TestNoMemberTakesTheOthersAddress(t *testing.T) {
	w := start(t, onNetwork)
	founder, web := w.member("a", 80), w.member("b", 81)
	b := web.balancer()
	w.wantNoWrites(func() {
		founder.edit(fixtures.Annotations("lb-network", "none"))
		founder.wantEvent(notice.SharedSettingIgnored, "keeps its network")
		founder.edit(fixtures.Annotations("lb-network", network, "lb-private-ip", "10.2.0.99", "allow-interruption", "true"))
	})
	web.wantReadyAt(b, 81)
	web.wantNoWarnings()
}

func TestNodeSelectorTakesNoNodeFromOtherMembers(t *testing.T) {
	w := start(t)
	w.addNode(3, fixtures.Label("edge", "yes"))
	picky := w.member("a", 80, fixtures.Annotations("node-selector", "edge=yes"))
	picky.wantTargets(public(3))
	other := w.member("b", 81)
	other.wantServed(public(1, 2, 3))

	picky.edit(fixtures.Annotations("node-selector", "edge=nowhere"))
	other.wantServed(public(1, 2, 3))
	picky.edit(fixtures.Annotations("node-selector", "edge=yes"))
	picky.wantEvent(notice.SharedSettingIgnored, "robotlb/node-selector")

	other.delete()
	w.wait(resync)
	picky.wantServed(public(3))
}

func TestClusterWideGroupNeedsThePolicy(t *testing.T) {
	w := newTenantWorld(t)
	second, outside := w.addNamespace(), w.addNamespace()
	allow := func(namespaces string) string {
		return "rules:\n  - namespaces: [" + namespaces + "]\n    sharedBalancers: [edge]\n  - namespaces: [" + outside + "]\n    maxBalancers: 1\n"
	}
	w.writePolicy(allow(w.namespace + ", " + second))
	w.startWithPolicy()
	wide := sharing("cluster:edge")
	a, b := w.member("a", 80, wide), w.member("b", 81, wide, fixtures.Namespace(second))
	shared := a.balancer()
	b.wantReadyAt(shared, 81)

	w.wantNoWrites(func() {
		denied := w.member("c", 82, wide, fixtures.Namespace(outside))
		denied.wantDenied("cluster:edge", "sharedBalancers")
		denied.wantIngress()
		denied.wantUnsaid(addressOf(shared), w.namespace)

		clashes := w.member("d", 80, wide, fixtures.Namespace(second))
		clashes.wantCondition(notice.PortTaken, "Port 80", "another Service")
		clashes.wantUnsaid(w.namespace)
		clashes.delete()
	})
	w.member("e", 80).wantReady()
	w.wantBalancers(2)

	w.reload(allow(second))
	a.wantDenied("cluster:edge")
	a.edit(fixtures.Ports(80, 90))
	a.wantReachedAt(shared, 80)
	w.addNode(3)
	b.wantServed(public(1, 2, 3))
	a.delete()
	a.wantGone()
	w.wantOpenPorts(shared, 81)
}

func TestEventsNameNoMemberOfAnotherNamespace(t *testing.T) {
	w := newTenantWorld(t)
	second := w.addNamespace()
	w.writePolicy("rules:\n  - namespaces: [" + w.namespace + ", " + second + "]\n    sharedBalancers: [edge]\n")
	w.startWithPolicy()
	wide := sharing("cluster:edge")
	founder := w.member("a", 80, wide)
	w.member("b", 81, wide, fixtures.Namespace(second))
	founder.delete()
	founder.wantEvent(notice.BalancerChanged, "remove listener 80")
	if said := fmt.Sprint(founder.events()); strings.Contains(said, second) {
		t.Errorf("the founder was told of namespace %s: %s", second, said)
	}
}

func TestOnlyMemberFollowsTheNodesWhileItsNamespaceHasNoRoomForTheBalancer(t *testing.T) {
	w := startWithRule(t, "sharedBalancers: [edge]", "maxBalancers: 1")
	single, web := w.create("single"), w.member("web", 80, sharing("cluster:edge"))
	shared := web.balancer()
	web.edit(unshared)
	w.addNode(3)
	web.wantDenied("balancer number 2")
	web.wantReachedAt(shared, 80)
	web.wantTargets(public(1, 2, 3))

	single.delete()
	web.wantReadyAt(shared, 80)
	equal(t, "group of the balancer", web.balancer().Labels[sharedLabel], "")
}

func TestSharedBalancerCountsOnceTowardsTheLimit(t *testing.T) {
	w := startWithRule(t, "maxBalancers: 1")
	var members []*service
	w.together(func() { members = w.members(3) })
	for _, member := range append(members, w.member("z", 80)) {
		member.wantReady()
	}
	w.create("single").wantDenied()
	w.create("other-group", sharing("other")).wantDenied()
	w.wantBalancers(1)
}

func TestAMemberAloneDecidesToSwitchItsCheckUntested(t *testing.T) {
	w := startWithChecks(t, 2)
	web := w.member("web", 80)
	web.runsOn(1)
	for _, other := range w.members(4) {
		other.runsOn(1)
	}
	w.wait(checkTime)
	web.edit(fixtures.Annotations("lb-check-path", "/ready"))
	web.wantCondition(notice.ChangeHeldBack, "no free listener", "allow-interruption")

	web.edit(fixtures.Annotations("allow-interruption", "true"))
	w.wait(checkTime)
	web.wantReady()
}

func TestAMemberWithoutAPortDropsThePrivateAddressOfABalancerThatTurnedPublic(t *testing.T) {
	w := start(t)
	web := w.member("web", 80, onlyInner)
	b := w.sim.Balancers()[0]
	web.wantIngress(b.PrivateIP.String())

	w.stop()
	w.must(w.sim.EditBalancer(b.ID, func(b *hetznersim.Balancer) { b.PrivateOnly, b.Services = false, nil }))
	web.edit(fixtures.Annotations("lb-public-interface", "maybe"))
	w.start()
	web.wantCondition(notice.InvalidAnnotation)
	web.wantIngress()
}
