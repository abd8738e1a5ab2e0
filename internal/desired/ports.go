package desired

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

func isTCP(port corev1.ServicePort) bool {
	return port.Protocol == corev1.ProtocolTCP || port.Protocol == ""
}

func servicePorts(service *corev1.Service) []annotation.ServicePort {
	var ports []annotation.ServicePort
	for _, port := range service.Spec.Ports {
		ports = append(ports, annotation.ServicePort{Number: int(port.Port), Name: port.Name, NotTCP: !isTCP(port)})
	}
	return ports
}

func (b *builder) ports() []Port {
	var ports []Port
	var skipped, unwanted []string
	for _, port := range b.service.Spec.Ports {
		switch {
		case !isTCP(port):
			skipped = append(skipped, fmt.Sprintf("%d/%s (Hetzner balances only TCP)", port.Port, port.Protocol))
		case b.wantsNoListener(int(port.Port)):
			unwanted = append(unwanted, fmt.Sprintf("%d/TCP (%s)", port.Port, b.portValues[int(port.Port)].Origin(annotation.Protocol)))
		case port.NodePort == 0:
			skipped = append(skipped, fmt.Sprintf("%d/TCP (it has no nodePort; give it one, or set allocateLoadBalancerNodePorts: true)", port.Port))
		default:
			ports = append(ports, b.port(port))
		}
	}
	switch {
	case len(ports) == 0:
		b.Warn(notice.NoUsablePort, "No port can be exposed, so the Service gets no address: %s. Add a TCP port with a nodePort.",
			notice.List(append(skipped, unwanted...)))
	case len(skipped) > 0:
		b.Warn(notice.PortSkipped, "Not exposed: %s. The other ports are served.", notice.List(skipped))
	}
	b.keepOneRedirect(ports)
	b.warnUnusedPortValues(ports)
	for i := range ports {
		b.keepGracefulMode(ports[i].Port)
		ports[i].Kept.Invalid = b.portInvalid[ports[i].Port]
	}
	return ports
}

func (b *builder) wantsNoListener(port int) bool {
	v := b.portValues[port]
	return v.Protocol == "" && !v.Broken(annotation.Protocol)
}

func (b *builder) port(servicePort corev1.ServicePort) Port {
	number, nodePort := int(servicePort.Port), int(servicePort.NodePort)
	v := b.portValues[number]
	check, fallbackRetries := b.healthCheck(v, number, nodePort)
	port := Port{FallbackRetries: fallbackRetries, Listener: balancer.Listener{
		Port:          number,
		NodePort:      nodePort,
		Protocol:      v.Protocol,
		ProxyProtocol: v.ProxyProtocol,
		HTTP: balancer.HTTPOptions{
			Redirect:       v.Redirect,
			Sticky:         v.Sticky,
			CookieName:     v.CookieName,
			CookieLifetime: v.CookieLifetime,
			IdleTimeout:    v.IdleTimeout,
		},
		Check: check,
	}.Normalized()}
	port.Kept.Unset = b.unsetParts(v, port)
	b.warnOfMismatch(servicePort, port.Listener)
	if v.Protocol != balancer.HTTPS {
		return port
	}
	port.Domains = slices.Sorted(slices.Values(v.Domains))
	// A Service that orders its own certificate does not want the cluster-wide ones too.
	if len(v.Domains) == 0 || v.Annotated(annotation.Certificates) {
		port.Certificates = v.Certificates
	}
	if len(port.Certificates) == 0 && len(port.Domains) == 0 && !port.Kept.Unset.Has(balancer.PartCertificates) {
		b.invalidatePort(number, balancer.PartProtocol, contradiction(
			"%s makes port %d HTTPS, but neither robotlb/lb-certificates nor robotlb/lb-certificate-domains gives it a certificate. "+
				"Set one of them, or change the protocol.", v.Origin(annotation.Protocol), number))
	}
	return port
}

const httpsPort = 443

// keepOneRedirect leaves the HTTP redirect on only one listener, because a redirect occupies port 80.
func (b *builder) keepOneRedirect(ports []Port) {
	var redirecting []int
	for _, port := range ports {
		if port.HTTP.Redirect && !b.portInvalid[port.Port].Has(balancer.PartProtocol) {
			redirecting = append(redirecting, port.Port)
		}
	}
	if len(redirecting) == 0 {
		return
	}
	chosen := slices.Min(redirecting)
	if slices.Contains(redirecting, httpsPort) {
		chosen = httpsPort
	}
	origin := b.portValues[chosen].Origin(annotation.RedirectHTTP)
	if chosen != httpsPort {
		b.Warn(notice.RedirectUnverified,
			"%s is to redirect port 80 to port %d, but Hetzner documents only a redirect to port 443. Check where it leads, or serve HTTPS on port 443.", origin, chosen)
	}
	for i := range ports {
		ports[i].HTTP.Redirect = ports[i].Port == chosen
		if ports[i].Port == balancer.RedirectPort {
			problem := contradiction("%s makes the balancer answer port 80 itself, but the Service has a port 80 too. "+
				"Remove the port or the redirect, or set robotlb/lb-protocol.80: none.", origin)
			for _, side := range append(redirecting, balancer.RedirectPort) {
				b.invalidatePort(side, balancer.PartProtocol, problem)
			}
		}
	}
}

// conditionalKeys are the per-port annotations that have an effect only on some kinds of listener.
var conditionalKeys = []struct {
	names []annotation.Name
	needs string
	used  func(Port) bool
}{
	{
		[]annotation.Name{annotation.Certificates, annotation.CertificateDomains, annotation.RedirectHTTP},
		"robotlb/lb-protocol: https",
		func(p Port) bool { return p.Protocol == balancer.HTTPS },
	},
	{
		[]annotation.Name{annotation.StickySessions, annotation.IdleTimeout},
		"robotlb/lb-protocol: http or https",
		func(p Port) bool { return p.Protocol != balancer.TCP },
	},
	{
		[]annotation.Name{annotation.CookieName, annotation.CookieLifetime},
		"robotlb/lb-sticky-sessions on an http or https port",
		func(p Port) bool { return p.HTTP.Sticky },
	},
	{
		httpCheckKeys,
		"robotlb/lb-check-protocol: http or https",
		func(p Port) bool { return p.Check.Protocol == balancer.HTTP },
	},
}

// warnUnusedPortValues names the annotations that no port at all makes use of.
func (b *builder) warnUnusedPortValues(ports []Port) {
	for _, group := range conditionalKeys {
		for _, name := range group.names {
			var unused, used []annotation.Origin
			for _, port := range ports {
				switch origin := b.portValues[port.Port].Origin(name); {
				case origin.Level < annotation.Service || origin.TurnsOff():
				case group.used(port):
					used = append(used, origin)
				default:
					unused = append(unused, origin)
				}
			}
			for _, origin := range unused {
				if !slices.Contains(used, origin) {
					b.ineffective(origin, group.needs)
				}
			}
		}
	}
}
