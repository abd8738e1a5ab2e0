package e2e

import (
	"testing"
	"time"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const expiryMetric = "robotlb_certificate_expiry_timestamp_seconds"

var withShopCertificate = fixtures.Annotations("lb-protocol", "https", "lb-certificates", "shop")

func TestCertificateReplacedUnderItsNameIsPickedUpAtTheResync(t *testing.T) {
	w := start(t)
	old := w.uploadCertificate("shop")
	services := w.createMany(3, fixtures.Ports(443), withShopCertificate)
	w.create("plain")
	w.wantIdleCost()

	w.must(w.sim.RenameCertificate(old, "shop-old"))
	replacement := w.uploadCertificate("shop")
	w.wait(resync)
	for _, s := range services {
		equal(t, "certificates", s.listener(443).HTTP.Certificates, []int64{replacement})
		s.wantNoWarnings()
	}
}

func TestCertificateWarnsOnceBeforeItExpiresAndOnceAfter(t *testing.T) {
	const fortnight = 14 * 24 * time.Hour
	w := start(t)
	expiry := w.now().Add(fortnight + resync/2)
	old, err := w.sim.AddCertificate(hetznersim.Certificate{Name: "shop", NotAfter: expiry})
	w.must(err)
	web, plain := w.create("web", fixtures.Ports(443), withShopCertificate), w.create("plain")
	web.wantNoWarnings()
	equal(t, "expiry", w.series(expiryMetric, "web", "shop"), []float64{float64(expiry.Unix())})

	w.wait(3 * resync)
	web.wantEvent(notice.CertificateExpiring, `"shop"`, "expires", expiry.UTC().Format(time.DateOnly), "robotlb/lb-certificates")
	equal(t, "warnings", web.times(notice.CertificateExpiring), 1)
	web.wantReady()

	w.stop()
	w.advance(fortnight)
	w.start()
	w.wait(2 * resync)
	web.wantEvent(notice.CertificateExpiring, `"shop"`, "expired")
	equal(t, "warnings", web.times(notice.CertificateExpiring), 2)

	w.must(w.sim.RenameCertificate(old.ID, "shop-old"))
	replacement, err := w.sim.AddCertificate(hetznersim.Certificate{Name: "shop"})
	w.must(err)
	w.wait(resync)
	equal(t, "expiries after the replacement", w.series(expiryMetric), []float64{float64(replacement.NotAfter.Unix())})
	equal(t, "warnings", web.times(notice.CertificateExpiring), 2)
	plain.wantNoWarnings()
}

func TestTargetsFollowWhileCertificatesCannotBeListed(t *testing.T) {
	w := start(t)
	w.uploadCertificate("shop")
	web := w.create("web", fixtures.Ports(443), withShopCertificate)
	w.answerWith(hetznersim.CodeUnavailable, hetznersim.Ops(hetznersim.OpListCertificates))
	w.wait(resync)
	w.addNode(3)
	web.wantTargets(public(1, 2, 3))
}

func TestDeprecatedTypeIsReportedWithItsDate(t *testing.T) {
	w := start(t)
	web, large := w.create("web"), w.create("large", fixtures.Annotations("balancer-type", "lb21"))
	w.sim.DeprecateType("lb11", time.Date(2099, time.March, 1, 0, 0, 0, 0, time.UTC))
	w.wantIdleCost()
	w.wantIdleCost()
	web.wantEvent(notice.TypeDeprecated, "lb11", "2099-03-01", "robotlb/balancer-type")
	equal(t, "warnings", web.times(notice.TypeDeprecated), 1)
	web.wantReady()
	large.wantNoWarnings()
}
