package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const privateDefault = "ROBOTLB_DEFAULT_LB_PUBLIC_INTERFACE=false"

var (
	saysPrivate = fixtures.Annotations("lb-public-interface", "false")
	saysPublic  = fixtures.Annotations("lb-public-interface", "true")
)

func TestWishForPrivacyStopsAPublicBalancerUntilItIsAnswered(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name   string
		wish   fixtures.ServiceOption
		answer string
	}{
		{"load-balancer.hetzner.cloud/disable-public-network", fixtures.Annotations("load-balancer.hetzner.cloud/disable-public-network", "true"), "false"},
		{"aws-load-balancer-scheme", fixtures.Annotations("service.beta.kubernetes.io/aws-load-balancer-scheme", "internal"), "true"},
		{"robotlb/public-interface", fixtures.Annotations("public-interface", "false"), "false"},
		{"metallb.io/loadBalancerIPs", fixtures.Annotations("metallb.io/loadBalancerIPs", "10.0.0.51"), "false"},
		{"spec.loadBalancerIP", func(s *corev1.Service) { s.Spec.LoadBalancerIP = "10.0.0.50" }, "false"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := start(t, onNetwork)
			db := w.create("db", fixtures.Ports(5432), c.wish)
			db.wantFailure(notice.ExposureUnconfirmed, c.name, "robotlb/lb-public-interface")
			w.wantBalancers(0)

			db.edit(fixtures.Annotations("lb-public-interface", c.answer))
			db.wantReady()
			equal(t, "private-only", db.balancer().PrivateOnly, c.answer == "false")
		})
	}
}

func TestWishForPrivacyOnALiveBalancer(t *testing.T) {
	wish := fixtures.Annotations("networking.gke.io/load-balancer-type", "Internal")
	w := start(t, onNetwork)
	web, db := w.create("web"), w.create("db", saysPrivate)

	w.wantNoWrites(func() {
		web.edit(wish, fixtures.AddPort("ssh", 22, corev1.ProtocolTCP))
		db.edit(wish, fixtures.WithoutAnnotations("lb-public-interface"))
	})
	web.wantIngress(web.address())
	web.wantCondition(notice.PrivacyNotEnforced, "no new port")
	web.wantEvent(notice.PrivacyNotEnforced, "networking.gke.io/load-balancer-type", "everyone on the internet")
	db.wantCondition(notice.ChangeHeldBack, "stays private")

	db.edit(fixtures.Annotations("lb-network", "none"))
	w.addNode(3)
	db.wantFailure(notice.ExposureUnconfirmed)
	db.wantTargets(private(1, 2, 3))
	equal(t, "private-only", db.balancer().PrivateOnly, true)

	web.edit(saysPublic)
	web.wantServed(private(1, 2, 3))
	web.wantListeners(80, 22)
}

func TestWishForPrivacyIsMetByAPrivateDefault(t *testing.T) {
	w := start(t, onNetwork, privateDefault)
	db := w.create("db", fixtures.Annotations("service.beta.kubernetes.io/azure-load-balancer-internal", "true"))
	db.wantReady()
	db.wantNoWarnings()
}

func TestPrivateStaysPrivateWhenTheDefaultIsLost(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string][]string{"the network stays": {onNetwork}, "the network is lost too": nil} {
		t.Run(name, func(t *testing.T) {
			w := start(t, onNetwork, privateDefault)
			db, kept := w.create("db"), w.create("kept", fixtures.Annotations("deletion-policy", "retain"))
			first, second := w.member("first", 8001), w.member("second", 8002)
			w.allowNoTargets()
			kept.delete()

			w.atEveryStep("no balancer is public", func(b hetznersim.Balancer) bool { return b.PrivateOnly })
			w.stop()
			w.start(settings...)
			w.create("kept")
			w.addNode(3)

			for _, s := range []*service{db, first, second} {
				s.wantIngress(s.balancer().PrivateIP.String())
				s.wantTargets(private(1, 2, 3))
			}
			w.wantBalancers(3)
			equal(t, "the condition names the way to a public balancer", containsAll(db.condition().Message, []string{`lb-public-interface: "true"`}), true)
		})
	}
}

func TestOnlyTheServiceMakesAPrivateBalancerPublic(t *testing.T) {
	w := start(t, onNetwork)
	db, byHand := w.create("db", saysPrivate), w.create("by-hand")

	db.edit(fixtures.WithoutAnnotations("lb-public-interface"))
	byHand.tamper(func(b *hetznersim.Balancer) { b.PrivateOnly = true })
	w.advance(2 * resync)
	for _, s := range []*service{db, byHand} {
		s.wantCondition(notice.ChangeHeldBack, "stays private")
		equal(t, "private-only", s.balancer().PrivateOnly, true)

		s.edit(saysPublic)
		s.wantServed(private(1, 2))
	}
}

func TestAPrivateBalancerThatIsGoneGetsNoPublicReplacement(t *testing.T) {
	w := start(t, onNetwork, privateDefault)
	db := w.create("db")
	w.stop()
	w.start(onNetwork)

	w.must(w.sim.DeleteBalancer(db.balancer().ID))
	w.advance(2 * resync)
	w.restart()
	w.advance(2 * resync)
	db.wantFailure(notice.ExposureUnconfirmed, "private so far")
	w.wantBalancers(0)

	db.edit(saysPrivate)
	db.wantReady()
}

func TestAPrivateServiceDoesNotMoveToAPublicBalancerByDefault(t *testing.T) {
	w := start(t, onNetwork)
	w.member("web", 443)
	db := w.create("db", fixtures.Ports(5432), saysPrivate)
	was := db.balancer()

	db.edit(fixtures.WithoutAnnotations("lb-public-interface"), sharing("edge"), mayMove)
	db.wantFailure(notice.ExposureUnconfirmed)
	db.wantReachedAt(was, 5432)
}

func TestSourceRangesOnALiveServiceOpenNoNewPort(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		options []fixtures.ServiceOption
		who     string
	}{
		"public":         {nil, "everyone on the internet"},
		"private":        {edits(saysPrivate), "everything in the network"},
		"shared":         {edits(sharing("edge")), "everyone on the internet"},
		"shared private": {edits(sharing("edge"), saysPrivate), "everything in the network"},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, onNetwork)
			web := w.create("web", c.options...)
			was := web.balancer()

			w.wantNoWrites(func() {
				web.edit(fixtures.SourceRanges("10.0.3.7/32"))
				web.edit(fixtures.AddPort("ssh", 22, corev1.ProtocolTCP))
			})
			w.addNode(3)
			web.wantCondition(notice.SourceRangesNotEnforced, c.who, "robotlb/ignore-source-ranges")
			web.wantReachedAt(was, 80)
			web.wantTargets(private(1, 2, 3))

			web.edit(fixtures.Annotations("ignore-source-ranges", "true"))
			web.wantReadyAt(was, 80, 22)
		})
	}
}

func TestSourceRangesOfANewPrivateServiceMustCoverItsNetwork(t *testing.T) {
	t.Parallel()
	for name, placement := range map[string]fixtures.ServiceOption{"alone": unshared, "shared": sharing("edge")} {
		t.Run(name, func(t *testing.T) {
			w := start(t, onNetwork)
			db := w.create("db", placement, saysPrivate, fixtures.SourceRanges("10.0.3.7/32"))
			db.wantFailure(notice.SourceRangesUnsupported, "everything in the network")
			w.wantBalancers(0)

			db.edit(fixtures.SourceRanges("10.0.0.0/8"))
			db.wantReady()
			db.wantNoEvent(notice.SourceRangesNotEnforced)
		})
	}
}

func TestAPublicBalancerIsNotHandedToAServiceThatIsNotMeantForEveryone(t *testing.T) {
	t.Parallel()
	for cause, history := range map[notice.Reason]func(*world) *service{
		notice.SourceRangesUnsupported: func(w *world) *service { return w.create("db", fixtures.SourceRanges("192.0.2.0/24")) },
		notice.ExposureUnconfirmed: func(w *world) *service {
			db := w.create("db", saysPrivate)
			db.edit(fixtures.WithoutAnnotations("lb-public-interface"))
			return db
		},
	} {
		t.Run(string(cause), func(t *testing.T) {
			w := start(t, onNetwork)
			db := history(w)
			spare := w.handSpareTo(db)

			db.wantFailure(cause)
			w.wantUntouched(spare)
		})
	}
}
