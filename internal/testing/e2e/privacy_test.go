package e2e

import (
	"testing"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
)

func TestWishForPrivacyStopsAPublicBalancerUntilItIsAnswered(t *testing.T) {
	for _, c := range []struct{ key, value, answer string }{
		{"load-balancer.hetzner.cloud/disable-public-network", "true", "false"},
		{"service.beta.kubernetes.io/aws-load-balancer-scheme", "internal", "true"},
		{"robotlb/public-interface", "false", "false"},
	} {
		t.Run(c.key, func(t *testing.T) {
			w := start(t, onNetwork)
			db := w.create("db", fixtures.Ports(5432), fixtures.Annotations(c.key, c.value))
			db.wantFailure(notice.ExposureUnconfirmed, c.key, "robotlb/lb-public-interface")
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
	web, db := w.create("web"), w.create("db", fixtures.Annotations("lb-public-interface", "false"))

	w.wantNoWrites(func() {
		web.edit(wish)
		db.edit(wish, fixtures.WithoutAnnotations("lb-public-interface"))
	})
	web.wantServed(private(1, 2))
	web.wantEvent(notice.PrivacyNotEnforced, "networking.gke.io/load-balancer-type", "everyone on the internet")
	db.wantCondition(notice.ChangeHeldBack, "stays private")

	db.edit(fixtures.Annotations("lb-network", "none"))
	w.addNode(3)
	db.wantFailure(notice.ExposureUnconfirmed)
	db.wantTargets(private(1, 2, 3))
	equal(t, "private-only", db.balancer().PrivateOnly, true)
}

func TestWishForPrivacyIsMetByAPrivateDefault(t *testing.T) {
	w := start(t, onNetwork, "ROBOTLB_DEFAULT_LB_PUBLIC_INTERFACE=false")
	db := w.create("db", fixtures.Annotations("service.beta.kubernetes.io/azure-load-balancer-internal", "true"))
	db.wantReady()
	db.wantNoWarnings()
}
