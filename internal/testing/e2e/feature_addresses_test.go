package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func TestFeaturePrivateOnlyIsNeverPublic(t *testing.T) {
	underSwitches(t, map[string]hetznersim.Switches{
		"targets refused in a create": {InlinePrivateTargets: hetznersim.InlineRefused, AddressesHiddenWhileOff: true},
		"targets dropped, all late":   {InlinePrivateTargets: hetznersim.InlineDropped, EffectAtEnd: true, Addresses: hetznersim.AddressesWhenActionEnds},
	}, func(t *testing.T, w *world) {
		w.atEveryStep("no balancer is public", func(b hetznersim.Balancer) bool { return b.PrivateOnly })
		w.start(onNetwork)
		// A create request cannot carry the address, so the second is attached afterwards.
		anywhere := w.create("anywhere", fixtures.Annotations("lb-public-interface", "false"))
		fixed := w.create("fixed", fixtures.Annotations("lb-public-interface", "false", "lb-private-ip", "10.0.0.50"))

		anywhere.wantIngress(anywhere.balancer().PrivateIP.String())
		fixed.wantIngress("10.0.0.50")
		for _, s := range []*service{anywhere, fixed} {
			s.wantReady()
			s.wantTargets(private(1, 2))
			s.wantIPModes(corev1.LoadBalancerIPModeProxy)
			s.wantNoWarnings()
		}
		w.wantIdleCost()

		w.must(w.sim.DeleteBalancer(fixed.balancer().ID))
		w.wait(resync)
		fixed.wantReady()
		fixed.wantIngress("10.0.0.50")
	})
}

func TestFeaturePublicInterfaceNeverShowsAPrivatePort(t *testing.T) {
	w := start(t)
	db := w.create("db")
	address := db.address()
	w.atEveryStep("port 5432 is private", func(b hetznersim.Balancer) bool {
		_, open := b.Service(5432)
		return b.PrivateOnly || !open
	})

	db.edit(fixtures.Ports(5432), fixtures.Annotations("lb-network", network, "lb-public-interface", "false"))
	w.awaitNewTargets()
	db.wantReady()
	db.wantListeners(5432)
	db.wantTargets(private(1, 2))
	db.wantIngress(db.balancer().PrivateIP.String())
	w.wantIdleCost()

	db.edit(fixtures.Ports(80), fixtures.WithoutAnnotations("lb-network"), saysPublic)
	w.awaitNewTargets()
	db.wantServed(public(1, 2))
	db.wantListeners(80)
	db.wantIngress(address)
	equal(t, "private-only", db.balancer().PrivateOnly, false)
	db.wantNoWarnings()
}

func TestFeaturePublicInterfaceTurnedOnByHandIsTurnedOff(t *testing.T) {
	w := start(t, onNetwork)
	db := w.create("db", fixtures.Annotations("lb-public-interface", "false"))
	db.tamper(func(b *hetznersim.Balancer) { b.PrivateOnly = false })
	w.wantWritesOf(func() { w.wait(resync) }, hetznersim.OpDisablePublicInterface)
	db.wantIngress(db.balancer().PrivateIP.String())
}

func TestFeatureGoingPrivateClosesThePortsUntilThereIsAPrivateWayToTheNodes(t *testing.T) {
	w := start(t)
	db := w.create("db")
	w.editNode(1, fixtures.InternalIPs("10.9.0.1"))
	w.editNode(2, fixtures.InternalIPs("10.9.0.2"))

	db.edit(fixtures.Ports(80, 5432), fixtures.Annotations("lb-network", network, "lb-public-interface", "false"))
	db.wantEvent(notice.ChangeHeldBack, "still public")
	db.wantCondition(notice.TargetRefused, "vSwitch subnet")
	db.wantTargets(public(1, 2))
	db.wantListeners()
	db.wantIngress()

	w.editNode(1, fixtures.InternalIPs(private(1)...))
	w.awaitNewTargets()
	equal(t, "private-only", db.balancer().PrivateOnly, true)
	db.wantTargets(private(1))
	db.wantListeners(80, 5432)
}

func TestFeatureWhatIsPublished(t *testing.T) {
	w := start(t, onNetwork)
	web := w.create("web")
	b := web.balancer()
	ipv4, ipv6, inNetwork := b.IPv4.Addr.String(), b.IPv6.Addr.String(), b.PrivateIP.String()

	w.wantNoWrites(func() {
		walkThrough(web, web.ingress, []stage[[]string]{
			{"IPv6", edits(fixtures.Annotations("lb-ipv6", "true")), []string{ipv4, ipv6}},
			{"the private address too", edits(fixtures.Annotations("lb-publish-private-ip", "true")), []string{ipv4, ipv6, inNetwork}},
			{"a name in their place", edits(fixtures.Annotations("lb-hostname", "LB.example.com.")), []string{"lb.example.com"}},
			{"another name", edits(fixtures.Annotations("lb-hostname", "edge.example.com")), []string{"edge.example.com"}},
			{"name and IPv6 removed", edits(fixtures.WithoutAnnotations("lb-hostname", "lb-ipv6")), []string{ipv4, inNetwork}},
		})
		web.wantIPModes(corev1.LoadBalancerIPModeVIP, corev1.LoadBalancerIPModeProxy)
		walkThrough(web, web.ingress, []stage[[]string]{{"all removed", edits(fixtures.WithoutAnnotations("lb-publish-private-ip")), []string{ipv4}}})
	})
}

func TestFeatureReverseDNS(t *testing.T) {
	w := start(t)
	web := w.create("web")
	names := func() [2]string { return [2]string{web.balancer().IPv4.DNSPtr, web.balancer().IPv6.DNSPtr} }
	hetzners, labels := names(), web.balancer().Labels

	walkThrough(web, names, []stage[[2]string]{
		{"set", edits(fixtures.Annotations("lb-reverse-dns", "mail.example.com")), [2]string{"mail.example.com", "mail.example.com"}},
		{"changed", edits(fixtures.Annotations("lb-reverse-dns", "mx.example.com")), [2]string{"mx.example.com", "mx.example.com"}},
		{"removed", edits(fixtures.WithoutAnnotations("lb-reverse-dns")), hetzners},
	})
	equal(t, "labels afterwards", web.balancer().Labels, labels)

	web.tamper(func(b *hetznersim.Balancer) { b.IPv4.DNSPtr = "by-hand.example.com" })
	w.wantNoWrites(web.force)

	named := w.create("named", fixtures.Annotations("lb-reverse-dns", "new.example.com"))
	equal(t, "on a new balancer", named.balancer().IPv4.DNSPtr, "new.example.com")
}

func TestFeatureNetworkZone(t *testing.T) {
	w := newWorld(t)
	w.sim.SetSwitches(hetznersim.Switches{ActionDuration: actionTime, IPTargetsInAnyZone: true})
	w.start()
	web := w.create("web", fixtures.Annotations("lb-network-zone", "us-east"))
	web.wantServed(public(1, 2))
	equal(t, "location", web.balancer().Location, "ash")
	w.wantIdleCost()

	w.wantNoWrites(func() {
		web.edit(fixtures.Annotations("lb-network-zone", "eu-central"))
		web.wantCondition(notice.ImmutableSetting, "eu-central", "ash")
		web.wantEvent(notice.ImmutableSetting, "robotlb/lb-network-zone")
		web.edit(fixtures.WithoutAnnotations("lb-network-zone"))
		web.wantReady()

		w.create("nowhere", fixtures.Annotations("lb-network-zone", "eu-north")).wantFailure(notice.UnknownLocation, `"eu-north"`, "eu-central")
		w.create("apart", fixtures.Annotations("lb-network-zone", "us-east", "lb-network", network)).wantFailure(notice.NetworkUnusable, "us-east", "eu-central")
	})
}
