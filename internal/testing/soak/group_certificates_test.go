package soak

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/hetznersim"
)

const (
	endsWithUploaded     situation = "ends with an uploaded certificate beside other members"
	endsWithManaged      situation = "ends with a managed certificate beside other members"
	deletesOwnFromShared situation = "deletes a certificate while its shared balancer serves others"
)

// switchCertificates gives a member HTTPS on every port, or takes that away. Members often ask for the same domains.
func (g *groupWorld) switchCertificates(s *corev1.Service) {
	had := g.modelOf(s).value("lb-protocol") == "https"
	if unannotate(s, "lb-protocol", "lb-certificates", "lb-certificate-domains"); had && g.oneIn(2) {
		return
	}
	annotate(s, "lb-protocol", "https")
	if g.oneIn(3) {
		annotate(s, "lb-certificates", pick(g.world, namedCertSets...))
	} else {
		annotate(s, "lb-certificate-domains", pick(g.world, domainLists...))
	}
}

// checkPresented requires that the listener of a ready member has the certificates that the member asks for, and no other's.
func (g *groupWorld) checkPresented(port portModel, b hetznersim.Balancer, listener hetznersim.Service) {
	if listener.Protocol != hetznersim.HTTPS {
		return
	}
	var names, domains []string
	for _, certificate := range g.sim.Certificates() {
		switch {
		case !slices.Contains(listener.HTTP.Certificates, certificate.ID):
		case !certificate.Managed:
			names = append(names, certificate.Name)
		case certificate.Issuance == hetznersim.IssuanceCompleted:
			domains = append(domains, certificate.Domains...)
		}
	}
	k := keyOf(port.service.Service)
	if strings.Join(names, ",") != port.value("lb-certificates") || strings.Join(domains, ",") != port.domains() {
		g.failf("%s is ready, and port %d of balancer %d presents %v and %v", k, listener.ListenPort, b.ID, names, domains)
	}
	g.note(endsWithUploaded, len(names) > 0 && len(g.neighbours(k)) > 0)
	g.note(endsWithManaged, len(domains) > 0 && len(g.neighbours(k)) > 0)
}

func (g *groupWorld) checkCertificateRequest(request hetznersim.Request) {
	for id, j := range g.underWay {
		// docs/safety.md states this limit: the order may be for a balancer that a stuck or late delete then takes.
		if request.Op == hetznersim.OpCreateCertificate && j.deletes && (g.sim.RunningActions() > 0 || g.hasDelayedWrite(id)) {
			g.wantedWhileDeleting[id] = true
		}
	}
	if request.Op != hetznersim.OpDeleteCertificate {
		return
	}
	for _, certificate := range g.sim.Certificates() {
		if !strings.HasSuffix(request.Path, "/"+strconv.FormatInt(certificate.ID, 10)) {
			continue
		}
		if !certificate.Managed {
			g.failf("%s was sent for the certificate %q, which robotlb did not order", request.Op, certificate.Name)
		}
		b, _ := g.sim.Balancer(balancerIDOf(certificate))
		g.note(deletesOwnFromShared, slices.ContainsFunc(g.served(b), func(s *corev1.Service) bool { return keyOf(s) != g.operator.current.key }))
	}
}

// noteLateDelete covers a limit that docs/safety.md states: a late delete takes a balancer whose address a Service has been given again.
func (g *groupWorld) noteLateDelete(cause hetznersim.Op, b hetznersim.Balancer) {
	if cause == hetznersim.OpDeleteBalancer && g.hasHadLateWrite(b.ID) && len(g.served(b)) > 0 {
		g.wantedWhileDeleting[b.ID] = true
	}
}

// wasOrderedUnknown covers a limit that docs/safety.md states: the late order of a previous process, for a Service that was deleted by force.
func (g *groupWorld) wasOrderedUnknown(certificate hetznersim.Certificate) bool {
	return slices.ContainsFunc(g.delayed, func(d delayedWrite) bool {
		return d.request.Op == hetznersim.OpCreateCertificate && strings.Contains(d.request.Body, certificate.Name) && d.process != g.operator && g.unreleased[d.sender.key]
	})
}

// checkCertificatesLeft is for when every Service is ready or gone. Only a balancer without members may keep a certificate that it does not present.
func (g *groupWorld) checkCertificatesLeft() {
	for _, certificate := range g.sim.Certificates() {
		id := balancerIDOf(certificate)
		b, exists := g.sim.Balancer(id)
		if certificate.Managed && len(certificate.UsedBy) == 0 && !g.wantedWhileDeleting[id] && !g.wasOrderedUnknown(certificate) && (!exists || len(g.served(b)) > 0) {
			g.failf("certificate %d for %v of balancer %d was left behind", certificate.ID, certificate.Domains, id)
		}
	}
}

// checkSurplusCertificates is for a balancer with a member that is ready. What is wrong with the others keeps no certificate that nobody asks for.
func (g *groupWorld) checkSurplusCertificates(b hetznersim.Balancer) {
	for _, certificate := range g.sim.Certificates() {
		asks := func(k key) bool {
			return g.services[k] != nil && g.services[k].Annotations[prefix+"lb-certificate-domains"] == strings.Join(certificate.Domains, ",")
		}
		if certificate.Managed && balancerIDOf(certificate) == b.ID && len(certificate.UsedBy) == 0 && !slices.ContainsFunc(g.keys, asks) && !g.wasOrderedUnknown(certificate) {
			g.failf("certificate %d for %v of balancer %d is nobody's", certificate.ID, certificate.Domains, b.ID)
		}
	}
}
