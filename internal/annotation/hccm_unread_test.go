package annotation_test

import (
	"strings"
	"testing"

	"robotlb/internal/annotation"
	"robotlb/internal/notice"
)

// The keys are all that the reference of hcloud-cloud-controller-manager lists.
func TestEveryHCCMAnnotationNamesOurs(t *testing.T) {
	for theirs, ours := range map[string]string{
		"ipv4-rdns": "lb-reverse-dns-ipv4", "ipv6-rdns": "lb-reverse-dns-ipv6", "public-net-ipv4": "lb-primary-ip", "public-net-ipv6": "lb-primary-ip",
		"ipv6-disabled": "lb-ipv6", "name": "balancer", "disable-public-network": "lb-public-interface", "disable-private-ingress": "lb-publish-private-ip",
		"use-private-ip": "lb-private-targets", "private-ipv4": "lb-private-ip", "private-subnet-ip-range": "lb-subnet", "hostname": "lb-hostname",
		"protocol": "lb-protocol", "algorithm-type": "lb-algorithm", "type": "balancer-type", "location": "lb-location", "network-zone": "lb-network-zone",
		"node-selector": "node-selector", "uses-proxyprotocol": "lb-proxy-mode", "http-cookie-name": "lb-cookie-name", "http-cookie-lifetime": "lb-cookie-lifetime",
		"http-timeout-idle": "lb-idle-timeout", "certificate-type": "lb-certificate-domains", "http-certificates": "lb-certificates",
		"http-managed-certificate-name": "", "http-managed-certificate-domains": "lb-certificate-domains", "http-redirect-http": "lb-redirect-http",
		"http-sticky-sessions": "lb-sticky-sessions", "health-check-protocol": "lb-check-protocol", "health-check-port": "lb-check-port",
		"health-check-interval": "lb-check-interval", "health-check-timeout": "lb-timeout", "health-check-retries": "lb-retries",
		"health-check-http-domain": "lb-check-host", "health-check-http-path": "lb-check-path", "health-check-http-validate-certificate": "lb-check-tls",
		"http-status-codes": "lb-check-status-codes",
	} {
		want := "Use robotlb/" + ours + " instead."
		if ours == "" {
			want = "Remove it."
		}
		expectForeignWarning(t, theirs, want)
	}
	expectForeignWarning(t, "http-redirect-https", "closest robotlb annotation is robotlb/lb-redirect-http.")
}

func expectForeignWarning(t *testing.T, theirs, want string) {
	t.Helper()
	key := "load-balancer.hetzner.cloud/" + theirs
	parsed, err := annotation.Parse(map[string]string{key: "x", "example.com/other": "x"}, annotation.BuiltInDefaults(), nil)
	if w := parsed.Warnings; err != nil || len(w) != 1 || w[0].Reason != notice.ForeignAnnotation || !strings.Contains(w[0].Message, key) || !strings.Contains(w[0].Message, want) {
		t.Errorf("%s: got %v and %v, want a warning with %q", theirs, err, w, want)
	}
}
