package hetznersim

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	certificateUploaded = "uploaded"
	certificateManaged  = "managed"
)

type certificateRequest struct {
	Name        string            `json:"name"`
	Labels      map[string]string `json:"labels"`
	Type        string            `json:"type"`
	Domains     []string          `json:"domain_names"`
	Certificate string            `json:"certificate"`
	PrivateKey  string            `json:"private_key"`
}

func (s *Sim) createCertificate(c *call, req certificateRequest) answer {
	cert := &Certificate{Name: req.Name, Labels: cloneLabels(req.Labels), Created: s.now}
	if err := cmp.Or(checkIdentity(cert.identity(), s.certificates), req.applyTo(cert)); err != nil {
		return err.answer()
	}
	cert.ID = s.nextID()
	s.certificates[cert.ID] = cert
	var issuing *wireAction
	if cert.Managed {
		issuing = new(s.startIssuance(c, cert, "create_certificate").render())
	}
	return reply(http.StatusCreated, object{"certificate": s.renderCertificate(cert), "action": issuing})
}

func (req certificateRequest) applyTo(cert *Certificate) *apiError {
	switch req.Type {
	case certificateManaged:
		malformed := func(domain string) bool { return !validHostname(strings.TrimPrefix(domain, "*.")) }
		if len(req.Domains) == 0 || slices.ContainsFunc(req.Domains, malformed) {
			return invalid("domain_names", "must be one or more domain names")
		}
		cert.Managed, cert.Domains = true, req.Domains
		return nil
	case certificateUploaded, "":
		pair, err := tls.X509KeyPair([]byte(req.Certificate), []byte(req.PrivateKey))
		if err != nil {
			return invalid("certificate", "must be in PEM form and match the private key")
		}
		cert.PEM, cert.Domains = req.Certificate, pair.Leaf.DNSNames
		cert.NotBefore, cert.NotAfter = pair.Leaf.NotBefore, pair.Leaf.NotAfter
		cert.Fingerprint = strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(pair.Leaf.Raw)), " ", ":")
		return nil
	default:
		return invalid("type", "must be uploaded or managed")
	}
}

func (s *Sim) updateCertificate(c *call, req updateRequest) answer {
	cert := s.certificates[c.id]
	if cert == nil {
		return notFound("certificate", c.id).answer()
	}
	changed := *cert
	req.applyTo(&changed.Name, &changed.Labels)
	if err := checkIdentity(changed.identity(), s.certificates); err != nil {
		return err.answer()
	}
	*cert = changed
	return s.getCertificate(c)
}

func (s *Sim) deleteCertificate(c *call) answer {
	cert := s.certificates[c.id]
	if cert == nil {
		return notFound("certificate", c.id).answer()
	}
	if len(s.cloneCertificate(cert).UsedBy) > 0 {
		code := CodeResourceInUse
		if s.switches.CertificateInUseIsServiceError {
			code = CodeServiceError
		}
		return refuse(code, "the certificate is still in use").answer()
	}
	delete(s.certificates, c.id)
	return noContent()
}

func (s *Sim) retryCertificate(c *call) answer {
	switch cert := s.certificates[c.id]; {
	case cert == nil:
		return notFound("certificate", c.id).answer()
	case cert.Issuance != IssuanceFailed:
		return refuse(CodeServiceError, "only a failed issuance can be retried").answer()
	default:
		return s.startIssuance(c, cert, "issue_certificate").answer()
	}
}

func (s *Sim) listCertificates(c *call) answer {
	all := slices.DeleteFunc(byID(s.certificates), func(cert *Certificate) bool { return c.excludes("type", cert.kind()) })
	return list(c, "certificates", all, s.renderCertificate)
}

func (s *Sim) getCertificate(c *call) answer {
	return get(c, "certificate", s.certificates, s.renderCertificate)
}

type wireCertificate struct {
	ID          int64                  `json:"id"`
	Name        string                 `json:"name"`
	Created     time.Time              `json:"created"`
	Labels      map[string]string      `json:"labels"`
	Type        string                 `json:"type"`
	Domains     []string               `json:"domain_names"`
	PEM         *string                `json:"certificate"`
	Fingerprint *string                `json:"fingerprint"`
	NotBefore   *time.Time             `json:"not_valid_before"`
	NotAfter    *time.Time             `json:"not_valid_after"`
	Status      *wireCertificateStatus `json:"status"`
	UsedBy      []resourceRef          `json:"used_by"`
}

type wireCertificateStatus struct {
	Issuance Issuance     `json:"issuance"`
	Renewal  string       `json:"renewal"`
	Error    *wireFailure `json:"error"`
}

func (c Certificate) kind() string {
	if c.Managed {
		return certificateManaged
	}
	return certificateUploaded
}

func (s *Sim) renderCertificate(stored *Certificate) wireCertificate {
	c := s.cloneCertificate(stored)
	w := wireCertificate{
		ID: c.ID, Name: c.Name, Created: stamp(c.Created), Labels: c.Labels, Type: c.kind(), Domains: c.Domains,
		PEM: nullIfZero(c.PEM), Fingerprint: nullIfZero(c.Fingerprint), UsedBy: []resourceRef{},
	}
	for _, id := range c.UsedBy {
		w.UsedBy = append(w.UsedBy, balancerRef(id))
	}
	renewal := "unavailable"
	if c.issued() {
		w.NotBefore, w.NotAfter, renewal = new(stamp(c.NotBefore)), new(stamp(c.NotAfter)), "scheduled"
	}
	if c.Managed {
		w.Status = &wireCertificateStatus{Issuance: c.Issuance, Renewal: renewal}
		if c.Error != "" {
			w.Status.Error = &wireFailure{c.Error, issuanceFailure(c.Error).Message}
		}
	}
	return w
}
