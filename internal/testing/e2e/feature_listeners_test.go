package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func TestFeaturePortSuffix(t *testing.T) {
	w := start(t)
	forge := w.create("forge", fixtures.Ports(80, 443), fixtures.AddPort("ssh", 22, corev1.ProtocolTCP))
	proxied := func() []int {
		var numbers []int
		for _, port := range []int{22, 80, 443} {
			if forge.listener(port).ProxyProtocol {
				numbers = append(numbers, port)
			}
		}
		return numbers
	}

	walkThrough(forge, proxied, []stage[[]int]{
		{"all but one, by number", edits(fixtures.Annotations("lb-proxy-mode", "true", "lb-proxy-mode.22", "false")), []int{80, 443}},
		{"another, by name", edits(fixtures.WithoutAnnotations("lb-proxy-mode.22"), fixtures.Annotations("lb-proxy-mode.port-80", "false")), []int{22, 443}},
		{"no exception", edits(fixtures.WithoutAnnotations("lb-proxy-mode.port-80")), []int{22, 80, 443}},
		{"only one", edits(fixtures.WithoutAnnotations("lb-proxy-mode"), fixtures.Annotations("lb-proxy-mode.ssh", "true")), []int{22}},
		{"removed", edits(fixtures.WithoutAnnotations("lb-proxy-mode.ssh")), nil},
	})

	w.wantWritesOf(func() { forge.edit(fixtures.Annotations("lb-retries.443", "5")) }, hetznersim.OpUpdateService)
	equal(t, "retries of 443", forge.listener(443).HealthCheck.Retries, 5)
	equal(t, "retries of 80", forge.listener(80).HealthCheck.Retries, 3)
	forge.wantEvent(notice.BalancerChanged, "443", "retries")
}

func TestFeatureSuffixThatFitsNothingIsOnlyAWarning(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Annotations("lb-proxy-mode.8443", "true", "lb-algorithm.80", "round-robin"))
	web.wantServed(public(1, 2))
	web.wantEvent(notice.UnknownAnnotation, "robotlb/lb-proxy-mode.8443", "80 or port-80")
	web.wantEvent(notice.UnknownAnnotation, "robotlb/lb-algorithm.80", "takes no port")
	equal(t, "PROXY protocol on 80", web.listener(80).ProxyProtocol, false)
	equal(t, "algorithm", web.balancer().Algorithm, hetznersim.LeastConnections)

	web.edit(fixtures.Ports(80, 8443))
	equal(t, "PROXY protocol once the port exists", web.listener(8443).ProxyProtocol, true)
}

type listenerMode struct {
	Protocol hetznersim.Protocol
	HTTP     *hetznersim.ServiceHTTP
}

func modeOf(s *service, port int) func() listenerMode {
	return func() listenerMode {
		listener := s.listener(port)
		return listenerMode{listener.Protocol, listener.HTTP}
	}
}

func TestFeatureHTTPListener(t *testing.T) {
	w := start(t, onNetwork)
	web := w.create("web")
	web.wantIPModes(corev1.LoadBalancerIPModeVIP)
	http := func(sticky bool, cookie string, lifetime, idle int) listenerMode {
		return listenerMode{hetznersim.HTTP, &hetznersim.ServiceHTTP{StickySessions: sticky, CookieName: cookie, CookieLifetime: lifetime, TimeoutIdle: idle}}
	}

	walkThrough(web, modeOf(web, 80), []stage[listenerMode]{
		{"http", edits(fixtures.Annotations("lb-protocol", "http")), http(false, "HCLBSTICKY", 300, 50)},
		{"sticky", edits(fixtures.Annotations("lb-sticky-sessions", "true", "lb-cookie-name", "node", "lb-cookie-lifetime", "10m", "lb-idle-timeout", "120")), http(true, "node", 600, 120)},
		{"changed", edits(fixtures.Annotations("lb-cookie-name", "route", "lb-cookie-lifetime", "1h", "lb-idle-timeout.80", "30s")), http(true, "route", 3600, 30)},
		{"values removed", edits(fixtures.WithoutAnnotations("lb-cookie-name", "lb-cookie-lifetime", "lb-idle-timeout", "lb-idle-timeout.80")), http(true, "HCLBSTICKY", 300, 50)},
		{"sticky removed", edits(fixtures.WithoutAnnotations("lb-sticky-sessions")), http(false, "HCLBSTICKY", 300, 50)},
	})
	web.wantIPModes(corev1.LoadBalancerIPModeProxy)

	walkThrough(web, modeOf(web, 80), []stage[listenerMode]{
		{"protocol removed", edits(fixtures.WithoutAnnotations("lb-protocol")), listenerMode{Protocol: hetznersim.TCP}},
	})
	web.wantIPModes(corev1.LoadBalancerIPModeVIP)
	equal(t, "times that the port was closed", w.sim.Count(hetznersim.Ops(hetznersim.OpDeleteService)), 0)
}

func TestFeatureHTTPSListener(t *testing.T) {
	w := start(t)
	shop, blog := w.uploadCertificate("shop"), w.uploadCertificate("blog")
	web := w.create("web", fixtures.Ports(443, 22))
	https := func(redirect bool, certificates ...int64) listenerMode {
		return listenerMode{hetznersim.HTTPS, &hetznersim.ServiceHTTP{
			CookieName: "HCLBSTICKY", CookieLifetime: 300, TimeoutIdle: 50, Certificates: certificates, RedirectHTTP: redirect,
		}}
	}

	walkThrough(web, modeOf(web, 443), []stage[listenerMode]{
		{"by name", edits(fixtures.Annotations("lb-protocol.443", "https", "lb-certificates", "shop")), https(false, shop)},
		{"a second, by ID", edits(fixtures.Annotations("lb-certificates", "shop, "+idText(blog))), https(false, shop, blog)},
		{"redirect", edits(fixtures.Annotations("lb-certificates", "blog", "lb-redirect-http", "true")), https(true, blog)},
		{"redirect removed", edits(fixtures.WithoutAnnotations("lb-redirect-http")), https(false, blog)},
		{"removed", edits(fixtures.WithoutAnnotations("lb-protocol.443", "lb-certificates")), listenerMode{Protocol: hetznersim.TCP}},
	})
	equal(t, "the other port", modeOf(web, 22)(), listenerMode{Protocol: hetznersim.TCP})

	web.edit(fixtures.Annotations("lb-protocol.443", "https", "lb-certificates", "shop"))
	web.delete()
	w.wantBalancers(0)
	equal(t, "uploaded certificates left", len(w.sim.Certificates()), 2)
}

func TestFeatureRedirectAndPort80TakeTurns(t *testing.T) {
	w := start(t)
	w.uploadCertificate("shop")
	web := w.create("web", fixtures.Ports(80, 443), fixtures.Annotations("lb-protocol.443", "https", "lb-certificates", "shop"))

	web.edit(fixtures.Ports(443), fixtures.Annotations("lb-redirect-http", "true"))
	web.wantListeners(443)
	equal(t, "redirect", web.listener(443).HTTP.RedirectHTTP, true)

	web.edit(fixtures.Ports(80, 443), fixtures.WithoutAnnotations("lb-redirect-http"))
	web.wantListeners(80, 443)
	equal(t, "redirect", web.listener(443).HTTP.RedirectHTTP, false)
	web.wantNoWarnings()
}

func TestFeatureMissingCertificateIsFoundOnceUploaded(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Ports(443))
	w.wantNoWrites(func() { web.edit(fixtures.Annotations("lb-protocol", "https", "lb-certificates", "shop")) })
	web.wantFailure(notice.CertificateNotFound, `"shop"`, "robotlb/lb-certificates")

	shop := w.uploadCertificate("shop")
	w.wait(resync)
	web.wantReady()
	equal(t, "certificates", web.listener(443).HTTP.Certificates, []int64{shop})
}

func TestFeatureHealthCheck(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Ports(80, 443))
	nodePort, untouched := web.nodePort(80), web.listener(443).HealthCheck
	tcp := hetznersim.HealthCheck{Protocol: hetznersim.TCP, Port: nodePort, Interval: 15, Timeout: 10, Retries: 3}
	http := func(port int, options hetznersim.HealthCheckHTTP) hetznersim.HealthCheck {
		return hetznersim.HealthCheck{Protocol: hetznersim.HTTP, Port: port, Interval: 15, Timeout: 10, Retries: 3, HTTP: &options}
	}
	usual := []string{"2??", "3??"}

	walkThrough(web, func() hetznersim.HealthCheck { return web.listener(80).HealthCheck }, []stage[hetznersim.HealthCheck]{
		{
			"a path implies HTTP", edits(fixtures.Annotations("lb-check-path.80", "/healthz")),
			http(nodePort, hetznersim.HealthCheckHTTP{Path: "/healthz", StatusCodes: usual}),
		},
		{
			"everything", edits(fixtures.Annotations("lb-check-path.80", "/ready", "lb-check-port.80", "10256", "lb-check-host.80", "example.com",
				"lb-check-status-codes.80", "204,3xx", "lb-check-response.80", "all well", "lb-check-tls.80", "true")),
			http(10256, hetznersim.HealthCheckHTTP{Path: "/ready", Domain: "example.com", Response: "all well", StatusCodes: []string{"204", "3??"}, TLS: true}),
		},
		{
			"only https", edits(fixtures.Annotations("lb-check-protocol.80", "https"),
				fixtures.WithoutAnnotations("lb-check-path.80", "lb-check-port.80", "lb-check-host.80", "lb-check-status-codes.80", "lb-check-response.80", "lb-check-tls.80")),
			http(nodePort, hetznersim.HealthCheckHTTP{Path: "/", StatusCodes: usual, TLS: true}),
		},
		{
			"http", edits(fixtures.Annotations("lb-check-protocol.80", "http")),
			http(nodePort, hetznersim.HealthCheckHTTP{Path: "/", StatusCodes: usual}),
		},
		{
			"a short interval shrinks the timeout", edits(fixtures.WithoutAnnotations("lb-check-protocol.80"), fixtures.Annotations("lb-check-interval.80", "5s", "lb-retries.80", "1")),
			hetznersim.HealthCheck{Protocol: hetznersim.TCP, Port: nodePort, Interval: 5, Timeout: 5, Retries: 1},
		},
		{
			"a timeout of its own", edits(fixtures.Annotations("lb-timeout.80", "2")),
			hetznersim.HealthCheck{Protocol: hetznersim.TCP, Port: nodePort, Interval: 5, Timeout: 2, Retries: 1},
		},
		{"removed", edits(fixtures.WithoutAnnotations("lb-check-interval.80", "lb-retries.80", "lb-timeout.80")), tcp},
	})
	equal(t, "the other port's check", web.listener(443).HealthCheck, untouched)
}

func TestFeatureCheckOfLocalEndpoints(t *testing.T) {
	w := start(t)
	var web *service
	w.together(func() {
		web = w.create("web", fixtures.Local, notGraceful)
		web.runsOn(1)
	})
	check := func() hetznersim.HealthCheck { return web.listener(80).HealthCheck }
	onNodePort := hetznersim.HealthCheck{Protocol: hetznersim.TCP, Port: web.nodePort(80), Interval: 15, Timeout: 10, Retries: 3}
	onKubeProxy := onNodePort
	onKubeProxy.Protocol, onKubeProxy.Port = hetznersim.HTTP, int(web.get().Spec.HealthCheckNodePort)
	onKubeProxy.HTTP = &hetznersim.HealthCheckHTTP{Path: "/healthz", StatusCodes: []string{"200"}}
	equal(t, "by default", check(), onNodePort)

	walkThrough(web, check, []stage[hetznersim.HealthCheck]{
		{"on", edits(fixtures.Annotations("lb-check-local-endpoints", "true")), onKubeProxy},
		{"removed", edits(fixtures.WithoutAnnotations("lb-check-local-endpoints")), onNodePort},
	})

	web.edit(fixtures.Annotations("lb-check-local-endpoints", "true", "lb-proxy-mode", "true"))
	w.awaitNewTargets()
	equal(t, "with PROXY protocol", check(), onKubeProxy)
	web.wantReady()

	web.edit(func(s *corev1.Service) { s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyCluster })
	w.wait(resync)
	equal(t, "under policy Cluster", check(), onNodePort)
	web.wantEvent(notice.IneffectiveAnnotation, "robotlb/lb-check-local-endpoints", "externalTrafficPolicy: Local")
}
