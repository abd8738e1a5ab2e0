package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const (
	issuanceTime = 2 * time.Minute
	// issuedAndSeen adds the longest time between two looks at a pending certificate.
	issuedAndSeen = issuanceTime + 2*time.Minute
)

// startWithDNS returns a world in which certificates for example.com can be issued, and take their time.
func startWithDNS(t *testing.T) *world {
	t.Helper()
	w := newWorld(t)
	// With late effects, a certificate that is deleted too soon is still in use.
	w.sim.SetSwitches(hetznersim.Switches{ActionDuration: actionTime, IssuanceDuration: issuanceTime, EffectAtEnd: true})
	w.sim.AddDNSZone("example.com")
	w.atEveryStep("an HTTPS port presents issued certificates only", func(b hetznersim.Balancer) bool {
		return !slices.ContainsFunc(w.sim.Certificates(), func(c hetznersim.Certificate) bool {
			return c.Managed && c.Issuance != hetznersim.IssuanceCompleted && slices.Contains(c.UsedBy, b.ID)
		})
	})
	w.start()
	return w
}

func managedFor(domains string) fixtures.ServiceOption {
	return fixtures.Annotations("lb-protocol.443", "https", "lb-certificate-domains", domains)
}

// certificateDomains names the given certificates, or all of the project's, by their domains.
func (w *world) certificateDomains(only ...int64) []string {
	var all []string
	for _, c := range w.sim.Certificates() {
		if len(only) == 0 || slices.Contains(only, c.ID) {
			all = append(all, strings.Join(slices.Sorted(slices.Values(c.Domains)), " "))
		}
	}
	return all
}

func (s *service) wantPresented(domains ...string) {
	s.t.Helper()
	listener := s.listener(443)
	if listener.Protocol != hetznersim.HTTPS || len(listener.HTTP.Certificates) == 0 {
		s.t.Fatalf("port 443 presents no certificate: %+v", listener)
	}
	equal(s.t, "certificates on port 443", s.w.certificateDomains(listener.HTTP.Certificates...), domains)
}

func TestFeatureManagedCertificateIsOrderedReplacedAndRemoved(t *testing.T) {
	w := startWithDNS(t)
	web := w.create("web", fixtures.Ports(22, 443), managedFor("example.com"))
	web.wantCondition(notice.CertificatePending, "example.com")
	web.wantListeners(22)
	web.wantIngress(web.address())

	w.wait(issuedAndSeen)
	web.wantReady()
	web.wantPresented("example.com")
	equal(t, "the certificate's owner", w.sim.Certificates()[0].Labels["robotlb/balancer-id"], idText(web.balancer().ID))
	w.wantIdleCost()
	w.atEveryStep("port 443 stays open", func(b hetznersim.Balancer) bool {
		_, open := b.Service(443)
		return open
	})

	web.edit(managedFor("www.example.com, example.com"))
	web.wantCondition(notice.CertificatePending, "www.example.com")
	web.wantPresented("example.com")
	w.restart()
	w.wait(issuedAndSeen)
	web.wantReady()
	web.wantPresented("example.com www.example.com")
	equal(t, "certificates", w.certificateDomains(), []string{"example.com www.example.com"})
	equal(t, "orders", w.sim.Count(hetznersim.Ops(hetznersim.OpCreateCertificate)), 2)

	w.wantNoWrites(func() { web.edit(managedFor("Example.com,www.example.com.")) })

	web.edit(fixtures.WithoutAnnotations("lb-protocol.443", "lb-certificate-domains"))
	web.wantReady()
	equal(t, "protocol", web.listener(443).Protocol, hetznersim.TCP)
	equal(t, "certificates", w.certificateDomains(), nil)
	web.wantNoWarnings()
	w.wantIdleCost()
}

func TestFeatureFailedIssuanceIsShownAndRetriedOnRequest(t *testing.T) {
	w := startWithDNS(t)
	web := w.create("web", fixtures.Ports(443), managedFor("example.com"))
	w.wait(issuedAndSeen)

	web.edit(managedFor("example.org"))
	w.wait(issuedAndSeen)
	web.wantCondition(notice.CertificateFailed, "example.org", "dns_zone_not_found", "robotlb/reconcile-at")
	web.wantPresented("example.com")

	w.sim.AddDNSZone("example.org")
	w.wantNoWrites(func() { w.wait(3 * resync) })
	equal(t, "warnings", web.times(notice.CertificateFailed), 1)
	w.addNode(3)
	web.wantTargets(public(1, 2, 3))

	w.wantWritesOf(web.force, hetznersim.OpRetryCertificate)
	w.wait(issuedAndSeen)
	web.wantReady()
	web.wantPresented("example.org")
	equal(t, "certificates", w.certificateDomains(), []string{"example.org"})
}

func TestFeatureManagedCertificatesGoWithTheirBalancerOnly(t *testing.T) {
	w := startWithDNS(t)
	_, err := w.sim.AddCertificate(hetznersim.Certificate{Name: "by hand", Managed: true, Domains: []string{"example.com"}})
	w.must(err)
	web := w.create("web", fixtures.Ports(443), managedFor("example.com"))
	api := w.create("api", fixtures.Ports(443), managedFor("api.example.com"))
	w.wait(issuedAndSeen)

	// One of its certificates is in use and one is pending.
	web.edit(managedFor("new.example.com"))
	equal(t, "certificates", len(w.sim.Certificates()), 4)
	web.delete()

	web.wantGone()
	w.wantBalancers(1)
	equal(t, "certificates", w.certificateDomains(), []string{"example.com", "api.example.com"})
	equal(t, "the one left for example.com", w.sim.Certificates()[0].Name, "by hand")
	api.wantPresented("api.example.com")
}

func TestFeatureRetainedBalancerKeepsItsCertificate(t *testing.T) {
	w := startWithDNS(t)
	w.allowNoTargets()
	first := w.create("web", fixtures.Ports(443), managedFor("example.com"), fixtures.Annotations("deletion-policy", "retain"))
	w.wait(issuedAndSeen)
	first.delete()
	first.wantGone()

	second := w.create("web", fixtures.Ports(443), managedFor("example.com"))
	second.wantReady()
	second.wantPresented("example.com")
	equal(t, "orders", w.sim.Count(hetznersim.Ops(hetznersim.OpCreateCertificate)), 1)

	second.delete()
	equal(t, "certificates", w.certificateDomains(), nil)
}

func TestFeatureManagedCertificateBesideAnUploadedOne(t *testing.T) {
	w := startWithDNS(t)
	uploaded := w.uploadCertificate("shop")
	web := w.create("web", fixtures.Ports(443), managedFor("example.com"), fixtures.Annotations("lb-certificates", "shop"))
	equal(t, "while pending", web.listener(443).HTTP.Certificates, []int64{uploaded})

	w.wait(issuedAndSeen)
	equal(t, "once issued", web.listener(443).HTTP.Certificates, []int64{uploaded, w.sim.Certificates()[1].ID})

	web.edit(fixtures.WithoutAnnotations("lb-certificate-domains"))
	web.wantReady()
	equal(t, "after removal", web.listener(443).HTTP.Certificates, []int64{uploaded})
	equal(t, "certificates", len(w.sim.Certificates()), 1)
}

func TestFeatureEachPortCanHaveItsOwnManagedCertificate(t *testing.T) {
	w := startWithDNS(t)
	w.sim.FailIssuance("admin.example.com", "caa_record_does_not_allow_ca")
	web := w.create("web", fixtures.Ports(443, 8443, 9443),
		fixtures.Annotations("lb-protocol", "https", "lb-certificate-domains", "example.com", "lb-certificate-domains.9443", "admin.example.com"))
	w.wait(issuedAndSeen)

	equal(t, "orders", w.sim.Count(hetznersim.Ops(hetznersim.OpCreateCertificate)), 2)
	web.wantListeners(443, 8443)
	web.wantPresented("example.com")
	web.wantCondition(notice.CertificateFailed, "admin.example.com", "caa_record_does_not_allow_ca")

	web.edit(fixtures.WithoutAnnotations("lb-certificate-domains.9443"))
	web.wantReady()
	web.wantListeners(443, 8443, 9443)
	equal(t, "certificates", w.certificateDomains(), []string{"example.com"})
}

func TestFeatureManagedCertificateIsNeverOrderedTwiceOrLeftBehind(t *testing.T) {
	w := startWithDNS(t)
	w.sim.Inject(hetznersim.Fault{Kind: hetznersim.LoseAnswer, Match: hetznersim.Ops(hetznersim.OpCreateCertificate), Times: 1})
	web := w.create("web", fixtures.Ports(443), managedFor("example.com"))
	w.wait(issuedAndSeen)
	web.wantReady()
	equal(t, "after a lost answer", w.certificateDomains(), []string{"example.com"})

	w.must(w.sim.DeleteBalancer(web.balancer().ID))
	w.wait(resync)
	web.wantPresented("example.com")
	equal(t, "after a lost balancer", w.certificateDomains(), []string{"example.com"})

	w.must(w.sim.DeleteBalancer(web.balancer().ID))
	web.delete()
	web.wantGone()
	equal(t, "after the Service", w.certificateDomains(), nil)
}

func TestFeatureCertificateOfALostBalancerGoesWithItsAnnotation(t *testing.T) {
	t.Parallel()
	for shown, annotations := range map[string][]string{"address": nil, "hostname": {"lb-hostname", "lb.example.com"}} {
		t.Run("status with its "+shown, func(t *testing.T) {
			w := startWithDNS(t)
			web := w.create("web", fixtures.Ports(443), managedFor("example.com"), fixtures.Annotations(annotations...))
			w.wait(issuedAndSeen)
			web.wantPresented("example.com")

			w.must(w.sim.DeleteBalancer(web.balancer().ID))
			web.edit(fixtures.WithoutAnnotations("lb-protocol.443", "lb-certificate-domains"))
			web.wantReady()
			web.wantListeners(443)
			equal(t, "certificates", w.certificateDomains(), nil)
		})
	}
}

func TestFeatureCertificateRetrySurvivesAFailedRead(t *testing.T) {
	w := startWithDNS(t)
	web := w.create("web", fixtures.Ports(443), managedFor("example.org"))
	w.wait(issuedAndSeen)
	web.wantCondition(notice.CertificateFailed)

	w.sim.AddDNSZone("example.org")
	w.answerOnceWith(hetznersim.CodeUnavailable, onList)
	web.force()
	w.wait(5*time.Second + issuedAndSeen)
	web.wantReady()
}
