package hetznersim_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	sim "robotlb/internal/testing/hetznersim"
)

func (p *project) order() *hcloud.Certificate {
	return got(p.api.Certificate.CreateCertificate(p.ctx, hcloud.CertificateCreateOpts{
		Name: "site", Type: hcloud.CertificateTypeManaged, DomainNames: []string{"*.example.org"},
	})).Certificate
}

func (p *project) addHTTPS(lb *hcloud.LoadBalancer, cert *hcloud.Certificate) string {
	return codeOf(p.lbs.AddService(p.ctx, lb, hcloud.LoadBalancerAddServiceOpts{
		Protocol: "https", HTTP: &hcloud.LoadBalancerAddServiceOptsHTTP{Certificates: []*hcloud.Certificate{cert}, RedirectHTTP: new(true)},
	}))
}

func TestManagedCertificate(t *testing.T) {
	p := newProject(t, sim.Switches{})
	cert := p.order()
	read := func() *hcloud.Certificate { return got(p.api.Certificate.GetByID(p.ctx, cert.ID)) }
	equal(t, "at first", cert.Status.Issuance, "pending")
	equal(t, "without a zone", read().Status.Error.Code, "dns_zone_not_found")

	p.AddDNSZone("example.org")
	p.FailIssuance("*.example.org", "caa_record_does_not_allow_ca")
	equal(t, "retry", p.poll(got(p.api.Certificate.RetryIssuance(p.ctx, cert))), "caa_record_does_not_allow_ca")
	p.FailIssuance("*.example.org", "")
	got(p.api.Certificate.RetryIssuance(p.ctx, cert))
	equal(t, "in the end", read().Status.Issuance, "completed")
	equal(t, "needless retry", codeOf(p.api.Certificate.RetryIssuance(p.ctx, cert)), "service_error")

	lb := p.seed(sim.Balancer{})
	equal(t, "use", p.addHTTPS(lb, cert), "ok")
	equal(t, "user", read().UsedBy[0].ID, lb.ID)
	got(p.lbs.UpdateService(p.ctx, lb, 443, hcloud.LoadBalancerUpdateServiceOpts{Protocol: "tcp"}))
	must(p.api.Certificate.Delete(p.ctx, cert))
	equal(t, "left behind", p.Certificates(), nil)
}

func TestUploadedCertificate(t *testing.T) {
	p := newProject(t, sim.Switches{})
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{DNSNames: []string{"example.org"}}
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	opts := hcloud.CertificateCreateOpts{
		Name: "site", PrivateKey: "not a key",
		Certificate: encode("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))),
	}
	equal(t, "bad key", codeOf(p.api.Certificate.CreateCertificate(p.ctx, opts)), "invalid_input")
	opts.PrivateKey = encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key)))
	result := got(p.api.Certificate.CreateCertificate(p.ctx, opts))
	equal(t, "domains", result.Certificate.DomainNames, template.DNSNames)
	equal(t, "no action and no status", result.Action == nil && result.Certificate.Status == nil, true)
	equal(t, "same name", codeOf(p.api.Certificate.CreateCertificate(p.ctx, opts)), "uniqueness_error")
	got(p.api.Certificate.Update(p.ctx, result.Certificate, hcloud.CertificateUpdateOpts{Name: "renamed"}))
	equal(t, "name", p.Certificates()[0].Name, "renamed")
}
