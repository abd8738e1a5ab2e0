package e2e

import (
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func TestFeatureClusterWideDefaults(t *testing.T) {
	w := newWorld(t)
	w.addSpareSubnet()
	wildcard := w.uploadCertificate("wildcard")
	w.start(onNetwork,
		"ROBOTLB_DEFAULT_LB_TYPE=lb21", "ROBOTLB_DEFAULT_LB_LOCATION=nbg1", "ROBOTLB_DEFAULT_LB_ALGORITHM=round-robin",
		"ROBOTLB_DEFAULT_LB_LABELS=env=prod", "ROBOTLB_DEFAULT_LB_SUBNET="+spareSubnet,
		"ROBOTLB_DEFAULT_LB_PUBLISH_PRIVATE_IP=true", "ROBOTLB_IPV6_INGRESS=true",
		"ROBOTLB_DEFAULT_LB_PROTOCOL=https", "ROBOTLB_DEFAULT_LB_CERTIFICATES=wildcard", "ROBOTLB_DEFAULT_LB_REDIRECT_HTTP=true",
		"ROBOTLB_DEFAULT_LB_PROXY_MODE_ENABLED=true", "ROBOTLB_DEFAULT_LB_STICKY_SESSIONS=true", "ROBOTLB_DEFAULT_LB_COOKIE_NAME=route",
		"ROBOTLB_DEFAULT_LB_COOKIE_LIFETIME=600", "ROBOTLB_DEFAULT_LB_IDLE_TIMEOUT=90",
		"ROBOTLB_DEFAULT_LB_INTERVAL=6", "ROBOTLB_DEFAULT_LB_TIMEOUT=4", "ROBOTLB_DEFAULT_LB_RETRIES=2",
		"ROBOTLB_DEFAULT_LB_CHECK_PROTOCOL=http", "ROBOTLB_DEFAULT_LB_CHECK_PATH=/healthz", "ROBOTLB_DEFAULT_LB_CHECK_STATUS_CODES=204")
	web := w.create("web", fixtures.Ports(443))
	nodePort := web.nodePort(443)

	wantDefaults := func() {
		t.Helper()
		b := web.balancer()
		equal(t, "type, location and algorithm", []string{b.Type, b.Location, string(b.Algorithm)}, []string{"lb21", "nbg1", "round_robin"})
		equal(t, "labels", extraLabelsOf(web), map[string]string{"env": "prod"})
		wantWithin(t, b.PrivateIP, spareSubnet)
		equal(t, "listener", web.listener(443), hetznersim.Service{
			Protocol: hetznersim.HTTPS, ListenPort: 443, DestinationPort: nodePort, ProxyProtocol: true,
			HTTP: &hetznersim.ServiceHTTP{
				StickySessions: true, CookieName: "route", CookieLifetime: 600, TimeoutIdle: 90, Certificates: []int64{wildcard}, RedirectHTTP: true,
			},
			HealthCheck: hetznersim.HealthCheck{
				Protocol: hetznersim.HTTP, Port: nodePort, Interval: 6, Timeout: 4, Retries: 2,
				HTTP: &hetznersim.HealthCheckHTTP{Path: "/healthz", StatusCodes: []string{"204"}},
			},
		})
		web.wantTargets(private(1, 2))
		web.wantIngress(b.IPv4.Addr.String(), b.IPv6.Addr.String(), b.PrivateIP.String())
		w.wantIdleCost()
	}
	wantDefaults()

	overrides := map[string]string{
		"balancer-type": "lb11", "lb-labels": "none", "lb-network": "none", "lb-ipv6": "false",
		"lb-protocol": "tcp", "lb-proxy-mode": "false", "lb-check-protocol": "tcp",
	}
	web.edit(func(s *corev1.Service) {
		for key, value := range overrides {
			fixtures.Annotations(key, value)(s)
		}
	})
	w.awaitNewTargets()
	web.wantServed(public(1, 2))
	equal(t, "type", web.balancer().Type, "lb11")
	equal(t, "labels", extraLabelsOf(web), nil)
	equal(t, "listener", web.listener(443), hetznersim.Service{
		Protocol: hetznersim.TCP, ListenPort: 443, DestinationPort: nodePort,
		HealthCheck: hetznersim.HealthCheck{Protocol: hetznersim.TCP, Port: nodePort, Interval: 6, Timeout: 4, Retries: 2},
	})

	web.edit(fixtures.WithoutAnnotations(slices.Collect(maps.Keys(overrides))...))
	w.awaitNewTargets()
	wantDefaults()

	// A new default reaches the balancers that exist, but a location cannot, and is no complaint.
	w.wantWritesOf(func() { w.restart("ROBOTLB_DEFAULT_LB_RETRIES=4", "ROBOTLB_DEFAULT_LB_LOCATION=fsn1") }, hetznersim.OpUpdateService)
	equal(t, "retries", web.listener(443).HealthCheck.Retries, 4)
	web.wantReady()
	web.wantNoWarnings()
}

func TestFeatureCautiousClusterWideDefaults(t *testing.T) {
	w := start(t, onNetwork, "ROBOTLB_DEFAULT_LB_PUBLIC_INTERFACE=false", "ROBOTLB_DEFAULT_LB_DELETE_PROTECTION=true",
		"ROBOTLB_DEFAULT_LB_NETWORK_ZONE=eu-central", "ROBOTLB_DEFAULT_LB_CHECK_LOCAL_ENDPOINTS=true")
	var inner, outer *service
	w.together(func() {
		inner = w.create("inner", fixtures.Local)
		inner.runsOn(1)
		outer = w.create("outer", fixtures.Annotations("lb-public-interface", "true", "lb-delete-protection", "false", "lb-location", "nbg1"))
	})

	b := inner.balancer()
	equal(t, "private-only and protected", []bool{b.PrivateOnly, b.Protected}, []bool{true, true})
	equal(t, "check port", inner.listener(80).HealthCheck.Port, int(inner.get().Spec.HealthCheckNodePort))
	inner.wantNoWarnings()

	b = outer.balancer()
	equal(t, "private-only and protected", []bool{b.PrivateOnly, b.Protected}, []bool{false, false})
	equal(t, "location", b.Location, "nbg1")
	equal(t, "check port under policy Cluster", outer.listener(80).HealthCheck.Port, outer.nodePort(80))
	outer.wantNoWarnings()
}
