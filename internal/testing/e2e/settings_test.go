package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// rustOptions is all that the Rust robotlb's settings and annotations decide.
type rustOptions struct {
	Type, Location             string
	Algorithm                  hetznersim.Algorithm
	Interval, Timeout, Retries int
	ProxyProtocol, InNetwork   bool
	IPMode                     corev1.LoadBalancerIPMode
}

var rustDefaults = rustOptions{
	Type: "lb11", Location: "hel1", Algorithm: hetznersim.LeastConnections, Interval: 15, Timeout: 10, Retries: 3, InNetwork: true, IPMode: "VIP",
}

func (s *service) wantOptions(want rustOptions) {
	s.t.Helper()
	b, listener := s.balancer(), s.listener(80)
	check := listener.HealthCheck
	equal(s.t, "options of "+s.key.Name, rustOptions{
		b.Type, b.Location, b.Algorithm, check.Interval, check.Timeout, check.Retries, listener.ProxyProtocol, b.Network != 0, s.firstIPMode(),
	}, want)
}

func (s *service) firstIPMode() corev1.LoadBalancerIPMode {
	s.t.Helper()
	ingress := s.get().Status.LoadBalancer.Ingress
	if len(ingress) == 0 {
		s.t.Fatalf("%s has no address; condition: %+v", s.key.Name, s.condition())
	}
	return *ingress[0].IPMode
}

func TestRustAnnotationsApplyInPlaceAndTheirRemovalRestoresTheDefaults(t *testing.T) {
	w := start(t, onNetwork)
	web := w.create("web")
	web.wantOptions(rustDefaults)
	listener := web.listener(80)
	equal(t, "protocols", []hetznersim.Protocol{listener.Protocol, listener.HealthCheck.Protocol}, []hetznersim.Protocol{"tcp", "tcp"})
	equal(t, "name", web.balancer().Name, web.defaultName())
	was := web.balancer()

	web.edit(fixtures.Annotations("balancer-type", "lb21", "lb-algorithm", "round-robin", "lb-check-interval", "8", "lb-timeout", "4",
		"lb-retries", "2", "lb-proxy-mode", "true", "ip-mode", "Proxy"))
	web.wantOptions(rustOptions{"lb21", "hel1", hetznersim.RoundRobin, 8, 4, 2, true, true, "Proxy"})

	web.edit(func(s *corev1.Service) { s.Annotations = nil })
	web.wantOptions(rustDefaults)
	web.wantSameBalancer(was)
	web.wantNoWarnings()
}

func TestRustSettingsWorkAsVariablesAndAsFlags(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string][]string{
		"variables": {
			"ROBOTLB_CLUSTER_NAME=prod", "ROBOTLB_DEFAULT_NETWORK=" + network, "ROBOTLB_DEFAULT_LB_RETRIES=2", "ROBOTLB_DEFAULT_LB_TIMEOUT=4",
			"ROBOTLB_DEFAULT_LB_INTERVAL=8", "ROBOTLB_DEFAULT_LB_LOCATION=fsn1", "ROBOTLB_DEFAULT_LB_TYPE=lb21",
			"ROBOTLB_DEFAULT_LB_ALGORITHM=round-robin", "ROBOTLB_DEFAULT_LB_PROXY_MODE_ENABLED=true", "ROBOTLB_IPV6_INGRESS=true",
			"ROBOTLB_DEFAULT_IP_MODE=VIP", "ROBOTLB_RESYNC_INTERVAL=60", "ROBOTLB_LOG_LEVEL=INFO",
		},
		"flags, which beat variables": {
			"--cluster-name=prod", "--default-network=" + network, "--default-lb-retries=2", "--default-lb-timeout=4",
			"--default-lb-interval=8", "--default-lb-location=fsn1", "--default-balancer-type=lb21",
			"--default-lb-algorithm=round-robin", "--default-lb-proxy-mode-enabled", "--ipv6-ingress",
			"--default-ip-mode=VIP", "--resync-interval=60", "--log-level=INFO", "--dynamic-node-selector",
			"-t=" + hetznersim.DefaultToken, "ROBOTLB_HCLOUD_TOKEN=wrong", "ROBOTLB_DEFAULT_LB_TYPE=lb31",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, settings...)
			web := w.create("web")
			web.wantOptions(rustOptions{"lb21", "fsn1", hetznersim.RoundRobin, 8, 4, 2, true, true, "VIP"})
			web.wantIngress(web.address(), web.balancer().IPv6.Addr.String())
			equal(t, "name", web.balancer().Name, "prod."+web.defaultName())
			equal(t, "resyncs in three minutes", len(w.requests(func() { w.advance(3 * time.Minute) })), 3)
			equal(t, "the log has debug lines", strings.Contains(w.logs(), `"level":"debug"`), false)

			own := w.create("own", fixtures.Annotations("lb-location", "nbg1", "balancer-type", "lb11", "lb-proxy-mode", "false"))
			own.wantOptions(rustOptions{"lb11", "nbg1", hetznersim.RoundRobin, 8, 4, 2, false, true, "VIP"})
		})
	}
}

func TestTokenMayEndInALineBreak(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	w := newWorld(t)
	w.must(os.WriteFile(file, []byte(hetznersim.DefaultToken+"\r\n"), 0o600))
	for name, settings := range map[string][]string{
		"variable": {"ROBOTLB_HCLOUD_TOKEN=" + hetznersim.DefaultToken + "\n"},
		"file":     {"ROBOTLB_HCLOUD_TOKEN=", "ROBOTLB_HCLOUD_TOKEN_FILE=" + file},
	} {
		w.start(settings...)
		w.create(name).wantReady()
		w.stop()
	}
}

func TestRotatedTokenFileNeedsNoRestart(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	w := newWorld(t)
	w.must(os.WriteFile(file, []byte(hetznersim.DefaultToken), 0o600))
	w.start("ROBOTLB_HCLOUD_TOKEN_FILE=" + file)

	w.sim.RotateToken("rotated")
	web := w.create("web")
	web.wantFailure(notice.TokenRefused, "ROBOTLB_HCLOUD_TOKEN_FILE")

	w.must(os.WriteFile(file, []byte("rotated"), 0o600))
	w.wait(5 * time.Second)
	web.wantReady()
}
