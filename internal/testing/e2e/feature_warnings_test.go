package e2e

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func TestFeatureContradictionHoldsItsPartsAndNamesBothSides(t *testing.T) {
	w := start(t, openPool)
	w.uploadCertificate("shop")
	var web *service
	w.together(func() {
		web = w.create("web", fixtures.Ports(80, 443), fixtures.Local)
		web.runsOn(1, 2)
	})
	address, listeners := web.address(), web.balancer().Services

	for _, c := range []struct {
		annotations, named []string
	}{
		{[]string{"lb-protocol.443", "https"}, []string{"robotlb/lb-protocol.443", "robotlb/lb-certificates"}},
		{[]string{"lb-public-interface", "false"}, []string{"robotlb/lb-public-interface", "robotlb/lb-network"}},
		{[]string{"lb-location", "hel1", "lb-network-zone", "eu-central"}, []string{"robotlb/lb-location", "robotlb/lb-network-zone"}},
		{[]string{"lb-check-interval", "5", "lb-timeout", "6"}, []string{"robotlb/lb-check-interval", "robotlb/lb-timeout"}},
		{[]string{"lb-proxy-mode.80", "true", "lb-proxy-mode.port-80", "false"}, []string{"robotlb/lb-proxy-mode.80", "robotlb/lb-proxy-mode.port-80"}},
		{[]string{"lb-check-local-endpoints", "true", "lb-check-port", "8080"}, []string{"robotlb/lb-check-local-endpoints", "robotlb/lb-check-port"}},
		{
			[]string{"lb-protocol.443", "https", "lb-certificates", "shop", "lb-redirect-http", "true"},
			[]string{"robotlb/lb-redirect-http", "the Service has a port 80"},
		},
		{
			[]string{"lb-network", network, "lb-subnet", "10.0.0.0/16", "lb-private-ip", "10.2.0.5"},
			[]string{"robotlb/lb-subnet", "robotlb/lb-private-ip"},
		},
		{
			[]string{"lb-network", network, "lb-public-interface", "false", "lb-primary-ip", "mail"},
			[]string{"robotlb/lb-public-interface", "robotlb/lb-primary-ip"},
		},
	} {
		web.edit(fixtures.Annotations(c.annotations...), fixtures.Annotations("lb-algorithm", "round-robin"))
		web.wantFailure(notice.ConflictingSettings, c.named...)
		equal(t, "the sound half of the edit", web.balancer().Algorithm, hetznersim.RoundRobin)
		if slices.Contains(c.annotations, "lb-public-interface") {
			web.wantListeners()
		} else {
			web.wantIngress(address)
			equal(t, "listeners", web.balancer().Services, listeners)
		}
		equal(t, "private-only", web.balancer().PrivateOnly, false)

		w.wantNoRequests(func() {
			fresh := w.create("fresh", fixtures.Ports(80, 443), fixtures.Local, fixtures.Annotations(c.annotations...))
			fresh.wantFailure(notice.ConflictingSettings, c.named...)
			fresh.delete()
			fresh.wantGone()
		})
		// Ports that were closed for privacy open again only when the Service asks for it.
		web.edit(func(s *corev1.Service) { s.Annotations = nil }, fixtures.Annotations("lb-public-interface", "true"))
		web.wantReady()
	}
}

func TestFeatureContradictionNamesTheSettingBehindADefault(t *testing.T) {
	w := start(t, "ROBOTLB_DEFAULT_LB_PUBLIC_INTERFACE=false", onNetwork)
	web := w.create("web", fixtures.Annotations("lb-network", "none"))
	web.wantFailure(notice.ConflictingSettings, "ROBOTLB_DEFAULT_LB_PUBLIC_INTERFACE", `robotlb/lb-network="none"`)
	w.wantBalancers(0)
}

func TestFeatureAnnotationWithoutItsPartnerIsNamed(t *testing.T) {
	w := start(t)
	web := w.create("web")
	for _, c := range []struct{ key, value, needs string }{
		{"lb-certificate-domains", "example.com", "robotlb/lb-protocol: https"},
		{"lb-redirect-http", "true", "robotlb/lb-protocol: https"},
		{"lb-sticky-sessions", "true", "robotlb/lb-protocol: http or https"},
		{"lb-idle-timeout", "60", "robotlb/lb-protocol: http or https"},
		{"lb-cookie-name", "route", "robotlb/lb-sticky-sessions"},
		{"lb-private-ip", "10.0.0.50", "robotlb/lb-network"},
		{"lb-publish-private-ip", "true", "robotlb/lb-network"},
	} {
		w.wantNoRequests(func() { web.edit(fixtures.Annotations(c.key, c.value)) })
		web.wantEvent(notice.IneffectiveAnnotation, "robotlb/"+c.key, c.needs)
	}
	web.wantServed(public(1, 2))
}

func TestFeatureLeftOverHCCMAnnotationsAreNamedAndNotObeyed(t *testing.T) {
	const theirs = "load-balancer.hetzner.cloud/"
	w := start(t)
	web := w.create("web", fixtures.Annotations(theirs+"uses-proxyprotocol", "true", theirs+"location", "fsn1"))
	web.wantServed(public(1, 2))
	web.wantEvent(notice.ForeignAnnotation, theirs+"uses-proxyprotocol", "robotlb/lb-proxy-mode")
	web.wantEvent(notice.ForeignAnnotation, theirs+"location", "robotlb/lb-location")
	equal(t, "PROXY protocol", web.listener(80).ProxyProtocol, false)
	equal(t, "location", web.balancer().Location, "hel1")

	// This misspelling of one of theirs is common.
	w.wantNoRequests(func() { web.edit(fixtures.Annotations(theirs+"http-redirect-https", "true")) })
	web.wantEvent(notice.ForeignAnnotation, theirs+"http-redirect-https", "robotlb/lb-redirect-http")
	w.wantIdleCost()
	equal(t, "warnings", web.times(notice.ForeignAnnotation), 3)

	w.wantWritesOf(func() {
		web.edit(fixtures.WithoutAnnotations(theirs+"uses-proxyprotocol", theirs+"location", theirs+"http-redirect-https"), fixtures.Annotations("lb-proxy-mode", "true"))
	}, hetznersim.OpUpdateService)
	equal(t, "warnings", web.times(notice.ForeignAnnotation), 3)
}
