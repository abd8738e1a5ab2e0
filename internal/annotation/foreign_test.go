package annotation_test

import (
	"fmt"
	"strings"
	"testing"

	"robotlb/internal/annotation"
	"robotlb/internal/notice"
)

func warningsOf(t *testing.T, annotations map[string]string) []notice.Notice {
	t.Helper()
	parsed, err := annotation.Parse(annotations, annotation.BuiltInDefaults(), []annotation.ServicePort{{Number: 443}})
	if err != nil {
		t.Fatal(err)
	}
	return parsed.Warnings
}

func TestAnotherControllersAnnotationIsNamed(t *testing.T) {
	const beta = "service.beta.kubernetes.io/"
	for _, c := range []struct{ key, value, advice string }{
		{"metallb.universe.tf/allow-shared-ip", "edge", "robotlb/shared-balancer."},
		{"metallb.io/allow-shared-ip", "edge", "robotlb/shared-balancer."},
		{"purelb.io/allow-shared-ip", "edge", "robotlb/shared-balancer."},
		{"lbipam.cilium.io/sharing-key", "edge", "robotlb/shared-balancer."},
		{"io.cilium/lb-ipam-sharing-key", "edge", "robotlb/shared-balancer."},
		{"metallb.io/loadBalancerIPs", "203.0.113.5", "robotlb/lb-primary-ip."},
		{"metallb.io/loadBalancerIPs", "10.0.0.5", "robotlb/lb-private-ip."},
		{"kube-vip.io/loadbalancerIPs", "203.0.113.5", "robotlb/lb-primary-ip."},
		{"lbipam.cilium.io/ips", "10.0.0.5", "robotlb/lb-private-ip."},
		{"metallb.io/address-pool", "production", "robotlb/lb-public-interface."},
		{beta + "aws-load-balancer-scheme", "internet-facing", "robotlb/lb-public-interface."},
		{"networking.gke.io/load-balancer-type", "External", "robotlb/lb-public-interface."},
		{beta + "aws-load-balancer-proxy-protocol", "*", "robotlb/lb-proxy-mode."},
		{beta + "do-loadbalancer-enable-proxy-protocol", "true", "robotlb/lb-proxy-mode."},
		{beta + "aws-load-balancer-ssl-cert", "arn", "robotlb/lb-certificates."},
		{beta + "aws-load-balancer-backend-protocol", "http", "robotlb/lb-protocol."},
		{beta + "aws-load-balancer-healthcheck-protocol", "http", "robotlb/lb-check-protocol."},
		{beta + "azure-load-balancer-health-probe-request-path", "/", "robotlb/lb-check-path."},
		{beta + "do-loadbalancer-name", "web", "robotlb/balancer."},
		{beta + "azure-dns-label-name", "web", "Remove it"},
		{beta + "do-loadbalancer-allow-rules", "cidr:192.0.2.0/24", "cannot filter"},
		{beta + "azure-allowed-service-tags", "AzureCloud", "cannot filter"},
		{beta + "aws-load-balancer-type", "nlb", "Remove it"},
		{beta + "aws-load-balancer-ip-address-type", "dualstack", "robotlb/lb-ipv6."},
		{beta + "alibaba-cloud-loadbalancer-id", "lb-1", "Remove it"},
		{"oci.oraclecloud.com/load-balancer-policy", "ROUND_ROBIN", "Remove it"},
		{"kube-vip.io/serviceInterface", "eth1", "Remove it"},
	} {
		w := warningsOf(t, map[string]string{c.key: c.value})
		if len(w) != 1 || w[0].Reason != notice.ForeignAnnotation || !strings.Contains(w[0].Message, c.key) || !strings.Contains(w[0].Message, c.advice) {
			t.Errorf("%s=%s: got %v, want a warning with %q", c.key, c.value, w, c.advice)
		}
	}
}

func TestWhatAsksNothingOfABalancerIsNotNamed(t *testing.T) {
	for _, key := range []string{
		"metallb.io/ip-allocated-from-pool", "metallb.universe.tf/ip-allocated-from-pool", "kube-vip.io/vipHost", "kube-vip.io/ignore",
		"loadbalancer.openstack.org/load-balancer-id", "service.beta.kubernetes.io/scw-loadbalancer-id", "cloud.google.com/neg-status", "purelb.io/allocated-by",
		"service.beta.kubernetes.io/load-balancer-source-ranges", "service.kubernetes.io/topology-mode", "service.cilium.io/global",
		"external-dns.alpha.kubernetes.io/hostname", "traefik.ingress.kubernetes.io/service.sticky.cookie", "example.com/load-balancer-owner",
	} {
		if w := warningsOf(t, map[string]string{key: "x"}); len(w) > 0 {
			t.Errorf("%s: got %v", key, w)
		}
	}
}

func TestAnAnnotationThatIsAnsweredIsNotNamed(t *testing.T) {
	for _, annotations := range []map[string]string{
		{"metallb.io/allow-shared-ip": "edge", "robotlb/shared-balancer": "edge"},
		{"service.beta.kubernetes.io/aws-load-balancer-proxy-protocol": "*", "robotlb/lb-proxy-mode.443": "true"},
		// ExposureUnconfirmed speaks of this one.
		{"service.beta.kubernetes.io/azure-load-balancer-internal": "true"},
	} {
		if w := warningsOf(t, annotations); len(w) > 0 {
			t.Errorf("%v: got %v", annotations, w)
		}
	}
}

func TestForeignAnnotationsWithTheSameAdviceShareAWarning(t *testing.T) {
	annotations := map[string]string{}
	for i := range 100 {
		annotations[fmt.Sprint("kube-vip.io/option-", i)] = "x"
	}
	if w := warningsOf(t, annotations); len(w) != 1 || !strings.Contains(w[0].Message, "95 more") {
		t.Errorf("got %v", w)
	}
}
