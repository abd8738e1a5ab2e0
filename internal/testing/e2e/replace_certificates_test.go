package e2e

import (
	"fmt"
	"testing"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

var managedByHCCM = hccm("protocol", "https", "certificate-type", "managed", "http-managed-certificate-domains", "example.com")

func (s *service) hccmCertificateName() string { return "ccm-managed-certificate-" + string(s.uid) }

func TestReplaceGoesOnUsingHCCMsCertificates(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		annotations fixtures.ServiceOption
		certificate hetznersim.Certificate
	}{
		"managed": {managedByHCCM, hetznersim.Certificate{Managed: true, Domains: []string{"example.com"}}},
		// HCCM finds a certificate by its label alone, and never changes its domains.
		"managed, with another name and other domains": {managedByHCCM, hetznersim.Certificate{Name: "shop", Managed: true, Domains: []string{"example.org"}}},
		"uploaded":              {hccm("protocol", "https", "http-certificates", "shop"), hetznersim.Certificate{Name: "shop"}},
		"chosen in the console": {hccm("protocol", "https"), hetznersim.Certificate{Name: "shop"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newRecordedWorld(t, hccmclusters.Defaults, "local")
			local := w.services["local"]
			local.edit(c.annotations)
			if c.certificate.Name == "" {
				c.certificate.Name = local.hccmCertificateName()
			}
			if c.certificate.Managed {
				c.certificate.Labels = map[string]string{hccmLabel: string(local.uid)}
			}
			certificate, err := w.sim.AddCertificate(c.certificate)
			w.must(err)
			local.editInConsole(func(b *hetznersim.Balancer) {
				b.Services[0].Protocol = hetznersim.HTTPS
				b.Services[0].HTTP = &hetznersim.ServiceHTTP{Certificates: []int64{certificate.ID}, RedirectHTTP: true}
			})

			wantSameStatus := local.keepsStatus()
			w.wantOnlyLabelWrites(func() {
				w.replace()
				w.wait(resync)
			})
			local.wantReplaced()
			wantSameStatus()

			local.delete()
			w.wait(resync)
			w.wantBalancers(0)
			equal(t, "certificates", w.sim.Certificates(), []hetznersim.Certificate{certificate})
		})
	}
}

func TestReplaceOrdersACertificateThatHCCMWouldFind(t *testing.T) {
	w := newRecordedWorld(t, hccmclusters.Defaults)
	w.sim.AddDNSZone("example.com")
	w.replace()
	web := w.create("web", fixtures.Ports(443), managedByHCCM)
	shop := w.create("shop", fixtures.Ports(443), managedByHCCM, hccm("http-managed-certificate-name", "shop"))
	w.wait(issuedAndSeen)

	names := map[string]string{}
	for _, certificate := range w.sim.Certificates() {
		names[certificate.Name] = certificate.Labels[hccmLabel]
	}
	equal(t, "HCCM's label on the certificates", names, map[string]string{web.hccmCertificateName(): string(web.uid), "shop": string(shop.uid)})
	for _, s := range []*service{web, shop} {
		s.wantReplaced()
		s.wantPresented("example.com")
		s.wantIPModes(viaVIP, viaVIP, viaVIP)
	}
	w.wantNoWrites(func() { w.restart() })
}

// presentsHCCMsCertificate gives a recorded Service with port 443 the managed certificate that HCCM would have.
func (s *service) presentsHCCMsCertificate(domains ...string) hetznersim.Certificate {
	s.t.Helper()
	s.edit(managedByHCCM)
	certificate, err := s.w.sim.AddCertificate(hetznersim.Certificate{
		Name: s.hccmCertificateName(), Labels: map[string]string{hccmLabel: string(s.uid)}, Managed: true, Domains: domains,
	})
	s.w.must(err)
	s.editInConsole(speaking(hetznersim.HTTPS, certificate.ID))
	return certificate
}

func TestReplaceChangesTheDomainsOnlyForRobotlbsAnnotation(t *testing.T) {
	w := newRecordedWorld(t, hccmclusters.Defaults, "local")
	w.sim.AddDNSZone("example.com")
	local := w.services["local"]
	theirs := local.presentsHCCMsCertificate("example.com")
	w.replace()

	w.wantNoWrites(func() { local.edit(hccm("http-managed-certificate-domains", "shop.example.com")) })
	local.wantEvent(notice.IneffectiveAnnotation, "robotlb/lb-certificate-domains")

	local.edit(managedFor("shop.example.com"))
	w.wait(issuedAndSeen)
	local.wantPresented("shop.example.com")
	local.wantReplaced()

	local.delete()
	equal(t, "certificates", w.sim.Certificates(), []hetznersim.Certificate{theirs})
}

func TestReplaceTakesNoCertificateByNameAlone(t *testing.T) {
	w := newRecordedWorld(t, hccmclusters.Defaults)
	theirs, err := w.sim.AddCertificate(hetznersim.Certificate{
		Name: "shop", Labels: map[string]string{hccmLabel: "uid-of-an-earlier-service"}, Managed: true, Domains: []string{"example.com"},
	})
	w.must(err)
	w.replace()
	shop := w.create("shop", fixtures.Ports(443), managedByHCCM, hccm("http-managed-certificate-name", theirs.Name))
	shop.wantCondition(notice.CertificateFailed, fmt.Sprintf("hcloud certificate add-label --overwrite %d %s=%s", theirs.ID, hccmLabel, shop.uid))
	equal(t, "certificates", w.sim.Certificates(), []hetznersim.Certificate{theirs})
}
