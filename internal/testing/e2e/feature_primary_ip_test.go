package e2e

import (
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// openToServices is the label that opens a Primary IP to Services.
var openToServices = map[string]string{"pool": "kubernetes"}

const openPool = "ROBOTLB_PRIMARY_IP_SELECTOR=pool=kubernetes"

func (w *world) addPrimaryIP(ip hetznersim.PrimaryIP) hetznersim.PrimaryIP {
	w.t.Helper()
	ip, err := w.sim.AddPrimaryIP(ip)
	w.must(err)
	return ip
}

func askingFor(ip hetznersim.PrimaryIP) fixtures.ServiceOption {
	return func(s *corev1.Service) { s.Spec.LoadBalancerIP = ip.Addr.String() }
}

func TestFeaturePrimaryIPOutlivesItsBalancers(t *testing.T) {
	w := start(t, openPool)
	own := w.addPrimaryIP(hetznersim.PrimaryIP{Name: "mail", Location: "fsn1", Labels: openToServices})

	for way, pick := range map[string]fixtures.ServiceOption{
		"field":   askingFor(own),
		"name":    fixtures.Annotations("lb-primary-ip", "mail"),
		"id":      fixtures.Annotations("lb-primary-ip", idText(own.ID)),
		"address": fixtures.Annotations("lb-primary-ip", own.Addr.String()),
	} {
		mail := w.create("by-"+way, pick)
		mail.wantReady()
		mail.wantIngress(own.Addr.String())
		equal(t, "the location follows the address", mail.balancer().Location, "fsn1")
		mail.wantNoWarnings()
		w.wantIdleCost()

		mail.delete()
		w.wantBalancers(0)
		equal(t, "Primary IPs after picking by "+way, w.sim.PrimaryIPs(), []hetznersim.PrimaryIP{own})
	}
}

func TestFeaturePrimaryIPOfEachFamily(t *testing.T) {
	w := start(t, openPool)
	ipv4 := w.addPrimaryIP(hetznersim.PrimaryIP{Name: "four", Labels: openToServices})
	ipv6 := w.addPrimaryIP(hetznersim.PrimaryIP{Name: "six", Labels: openToServices, Addr: netip.MustParseAddr("2001:db8:5::")})
	web := w.create("web", askingFor(ipv4), fixtures.Annotations("lb-primary-ip", "six", "lb-ipv6", "true"))
	web.wantReady()
	web.wantIngress(ipv4.Addr.String(), "2001:db8:5::1")

	web.delete()
	equal(t, "Primary IPs", w.sim.PrimaryIPs(), []hetznersim.PrimaryIP{ipv4, ipv6})
}

func TestFeaturePrimaryIPCannotChangeAndSurvivesALostBalancer(t *testing.T) {
	w := start(t, openPool)
	first := w.addPrimaryIP(hetznersim.PrimaryIP{Name: "first", Labels: openToServices})
	w.addPrimaryIP(hetznersim.PrimaryIP{Name: "second", Labels: openToServices})
	web := w.create("web", fixtures.Annotations("lb-primary-ip", "first"))

	w.wantNoWrites(func() {
		web.edit(fixtures.Annotations("lb-primary-ip", "second"))
		web.wantCondition(notice.ImmutableSetting, `"second"`, first.Addr.String())
		web.edit(fixtures.WithoutAnnotations("lb-primary-ip"))
		web.wantReady()
		web.edit(fixtures.Annotations("lb-primary-ip", "first"))
	})

	w.must(w.sim.DeleteBalancer(web.balancer().ID))
	w.wait(resync)
	web.wantReady()
	web.wantIngress(first.Addr.String())
	web.wantNoEvent(notice.AddressChanged)
}

func TestFeaturePrimaryIPThatMayNotBePicked(t *testing.T) {
	w := start(t, openPool)
	w.addPrimaryIP(hetznersim.PrimaryIP{Name: "closed"})
	w.addPrimaryIP(hetznersim.PrimaryIP{Name: "taken", Labels: openToServices})
	w.addPrimaryIP(hetznersim.PrimaryIP{Name: "blocked", Labels: openToServices, Blocked: true})
	w.addPrimaryIP(hetznersim.PrimaryIP{Name: "fleeting", Labels: openToServices, AutoDelete: true})
	w.addPrimaryIP(hetznersim.PrimaryIP{Name: "free", Labels: openToServices, Location: "fsn1"})
	w.create("holder", fixtures.Annotations("lb-primary-ip", "taken")).wantReady()

	w.wantNoWrites(func() {
		for name, why := range map[string]string{
			"closed":   "ROBOTLB_PRIMARY_IP_SELECTOR",
			"unknown":  "ROBOTLB_PRIMARY_IP_SELECTOR",
			"taken":    "assigned already",
			"blocked":  "blocked by Hetzner",
			"fleeting": "--auto-delete=false",
		} {
			s := w.create(name, fixtures.Annotations("lb-primary-ip", name))
			s.wantFailure(notice.PrimaryIPUnavailable, `"`+name+`"`, why)
			s.wantIngress()
		}
		w.create("apart", fixtures.Annotations("lb-primary-ip", "free", "lb-location", "nbg1")).wantFailure(notice.ConflictingSettings, "fsn1", "nbg1")
	})
}

func TestFeatureNoPrimaryIPIsOpenByDefault(t *testing.T) {
	w := start(t)
	own := w.addPrimaryIP(hetznersim.PrimaryIP{Name: "mail", Labels: openToServices})

	w.create("annotated", fixtures.Annotations("lb-primary-ip", "mail")).wantFailure(notice.PrimaryIPUnavailable, "ROBOTLB_PRIMARY_IP_SELECTOR")
	w.wantBalancers(0)

	// The Rust robotlb ignored the field, so such a Service is still served.
	field := w.create("field", askingFor(own))
	field.wantServed(public(1, 2))
	field.wantEvent(notice.UnsupportedField, "spec.loadBalancerIP", "ROBOTLB_PRIMARY_IP_SELECTOR")
	equal(t, "the Primary IP", w.sim.PrimaryIPs()[0], own)
	equal(t, "reads of Primary IPs", w.sim.Count(hetznersim.Ops(hetznersim.OpListPrimaryIPs)), 0)
}

func TestFeaturePrimaryIPGoesToOneServiceAndThenToTheNext(t *testing.T) {
	w := start(t, openPool)
	own := w.addPrimaryIP(hetznersim.PrimaryIP{Name: "mail", Labels: openToServices})
	var winner, loser *service
	w.together(func() { winner, loser = w.create("a", askingFor(own)), w.create("b", askingFor(own)) })
	w.wait(resync)
	if len(winner.ingress()) == 0 {
		winner, loser = loser, winner
	}
	w.wantBalancers(1)
	winner.wantIngress(own.Addr.String())
	loser.wantFailure(notice.PrimaryIPUnavailable, "assigned already")

	winner.delete()
	w.wait(resync)
	loser.wantReady()
	loser.wantIngress(own.Addr.String())
}
