package hetznersim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

const certificateLifetime = 90 * 24 * time.Hour

// Issuance is the state of a managed certificate.
type Issuance string

// The states of issuance.
const (
	IssuancePending   Issuance = "pending"
	IssuanceCompleted Issuance = "completed"
	IssuanceFailed    Issuance = "failed"
)

// Certificate is an uploaded or a managed TLS certificate.
type Certificate struct {
	ID      int64
	Name    string
	Labels  map[string]string
	Domains []string
	Managed bool
	// Issuance is empty for an uploaded certificate; Error says why it failed.
	Issuance Issuance
	Error    Code
	// PEM and Fingerprint are only known for one uploaded through the API.
	PEM                 string
	Fingerprint         string
	NotBefore, NotAfter time.Time
	Created             time.Time
	// UsedBy lists the balancers whose services have the certificate.
	UsedBy []int64
}

func (c Certificate) identity() identity { return identity{c.ID, c.Name, c.Labels, c.Created} }

func (c Certificate) issued() bool { return !c.Managed || c.Issuance == IssuanceCompleted }

func (s *Sim) cloneCertificate(cert *Certificate) Certificate {
	c := *cert
	c.Labels, c.Domains = cloneLabels(c.Labels), append([]string{}, c.Domains...)
	c.UsedBy = idsWhere(s.balancers, func(b *Balancer) bool { return slices.Contains(b.certificates(), c.ID) })
	return c
}

// AddCertificate stores a certificate, by default a valid one under a new ID.
// One seeded as pending stays so.
func (s *Sim) AddCertificate(c Certificate) (Certificate, error) {
	s.lock()
	defer s.unlock()
	c = s.cloneCertificate(&c)
	c.ID, c.Created = cmp.Or(c.ID, s.nextID()), s.now
	if c.Managed {
		c.Issuance = cmp.Or(c.Issuance, IssuanceCompleted)
	}
	if c.issued() && c.NotAfter.IsZero() {
		c.NotBefore, c.NotAfter = s.now, s.now.Add(certificateLifetime)
	}
	if err := checkSeed(c, s.certificates); err != nil {
		return Certificate{}, fmt.Errorf("add certificate %q: %w", c.Name, err)
	}
	s.certificates[c.ID] = &c
	return s.cloneCertificate(&c), nil
}

// RenameCertificate frees a certificate's name for another.
func (s *Sim) RenameCertificate(id int64, name string) error {
	s.lock()
	defer s.unlock()
	if s.certificates[id] == nil {
		return notFound("certificate", id)
	}
	renamed := *s.certificates[id]
	renamed.Name = name
	if err := checkIdentity(renamed.identity(), s.certificates); err != nil {
		return err
	}
	s.certificates[id].Name = name
	return nil
}

// Certificates returns all certificates, by ID.
func (s *Sim) Certificates() []Certificate {
	s.lock()
	defer s.unlock()
	return snapshot(s.certificates, s.cloneCertificate)
}

// AddDNSZone puts a zone in Hetzner DNS. Managed certificates for domains in no
// zone fail with dns_zone_not_found.
func (s *Sim) AddDNSZone(zone string) {
	s.lock()
	defer s.unlock()
	s.dnsZones = append(s.dnsZones, strings.ToLower(zone))
}

// FailIssuance makes issuance for a domain fail with a code; an empty code clears the failure.
func (s *Sim) FailIssuance(domain string, code Code) {
	s.lock()
	defer s.unlock()
	s.issuanceFailures[strings.ToLower(domain)] = code
}

// startIssuance makes a managed certificate pending until its action ends.
func (s *Sim) startIssuance(c *call, cert *Certificate, command string) *action {
	cert.Issuance, cert.Error = IssuancePending, ""
	a := &action{
		command:     command,
		resources:   []resourceRef{{cert.ID, "certificate"}},
		duration:    s.switches.IssuanceDuration,
		effect:      func() *apiError { return s.checkDomains(cert.Domains) },
		effectAtEnd: true,
		neverAtOnce: true,
	}
	a.atEnd = func() {
		if a.failure != nil {
			cert.Issuance, cert.Error = IssuanceFailed, a.failure.Code
			return
		}
		cert.Issuance, cert.NotBefore, cert.NotAfter = IssuanceCompleted, s.now, s.now.Add(certificateLifetime)
	}
	s.applyActionFault(c, a)
	s.launch(a)
	return a
}

func (s *Sim) checkDomains(domains []string) *apiError {
	for _, domain := range domains {
		domain = strings.ToLower(domain)
		if code := s.issuanceFailures[domain]; code != "" {
			return issuanceFailure(code)
		}
		if !slices.ContainsFunc(s.dnsZones, func(zone string) bool { return strings.HasSuffix("."+domain, "."+zone) }) {
			return issuanceFailure(CodeDNSZoneNotFound)
		}
	}
	return nil
}

func issuanceFailure(code Code) *apiError {
	return refuse(code, "issuance failed: %s", strings.ReplaceAll(string(code), "_", " "))
}
