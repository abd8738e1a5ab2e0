package annotation_test

import (
	"testing"

	"robotlb/internal/annotation"
)

func TestWhatCountsAsAWishForPrivacy(t *testing.T) {
	const beta = "service.beta.kubernetes.io/"
	for _, c := range []struct{ key, private, public string }{
		{"load-balancer.hetzner.cloud/disable-public-network", "True", "false"},
		{"load-balancer.hetzner.cloud/disable-public-interface", "true", "false"},
		{beta + "aws-load-balancer-scheme", "internal", "internet-facing"},
		{beta + "aws-load-balancer-internal", "0.0.0.0/0", "false"},
		{beta + "azure-load-balancer-internal", "true", "false"},
		{beta + "openstack-internal-load-balancer", "true", "false"},
		{beta + "oci-load-balancer-internal", "true", "false"},
		{beta + "do-loadbalancer-network", "INTERNAL", "EXTERNAL"},
		{beta + "scw-loadbalancer-private", "true", "false"},
		{beta + "alibaba-cloud-loadbalancer-address-type", "intranet", "internet"},
		{"networking.gke.io/load-balancer-type", "Internal", "External"},
		{"cloud.google.com/load-balancer-type", " Internal ", ""},
		{"metallb.io/loadBalancerIPs", "10.0.0.51", "203.0.113.5"},
		{"metallb.universe.tf/loadBalancerIPs", "2001:db8::1, 192.168.0.5", "2001:db8::1, 203.0.113.5"},
		{"metallb.io/address-pool", "Internal-pool", "international"},
		{"metallb.universe.tf/address-pool", "fsn1-private", "public"},
		{"lbipam.cilium.io/ips", "fd00::5", "2001:db8::1"},
		{"io.cilium/lb-ipam-ips", "100.64.0.7", "true"},
		{"kube-vip.io/loadbalancerIPs", " 172.16.0.9 ", "0.0.0.0"},
		{"cloud.example.com/load-balancer-internal", "true", "false"},
		{"loadbalancer.example.com/scheme", "private", "public"},
		{"robotlb/public-interface", "false", "true"},
		{"robotlb/lb-public-interfase", "no", "yes"},
		{"robotlb/lb.public.interface", "false", "true"},
		{"robotlb/lb_public_interface", "false", "true"},
		{"robotlb/lb-public-interface.5432", "false", "true"},
		{"robotlb.io/lb-public-interface", "false", "true"},
		{"robolb/lb-public-interface", "false", "true"},
		{"lb-public-interface", "false", "true"},
		{"robotlb/lb-public", "false", "true"},
		{"robotlb/lb-internal", "true", "false"},
		{"robotlb/private", "true", "false"},
		{"robotlb/disable-public-network", "true", "false"},
		{"robotlb/default-lb-public-interface", "false", "true"},
		{"robotlb/lb-public-interface-enabled", "false", "true"},
		{"robotlb/enable-public-interface", "false", "true"},
		{"robotlb/balancer-public-interface", "false", "true"},
		{"robotlb/lb-public-interface-disabled", "true", "false"},
		{"robotlb/no-public-ip", "true", "false"},
		{"robotlb/lb-public-net", "false", "true"},
		{"robotlb/internal-load-balancer", "true", "false"},
		{"robotlb/lb-type", "internal", "lb11"},
		{"robotlb/lb-visibility", "private", "public"},
		{"ROBOTLB_DEFAULT_LB_PUBLIC_INTERFACE", "false", "true"},
	} {
		if origin, found := annotation.PrivacyWish(map[string]string{c.key: c.private}); !found || origin.Key != c.key {
			t.Errorf("%s=%q is no wish", c.key, c.private)
		}
		if _, found := annotation.PrivacyWish(map[string]string{c.key: c.public}); found {
			t.Errorf("%s=%q is a wish", c.key, c.public)
		}
	}
}

func TestAKeyThatRobotlbReadsIsNoWishForPrivacy(t *testing.T) {
	for _, key := range annotation.Table {
		if _, found := annotation.PrivacyWish(map[string]string{key.Name.Key(): "internal"}); found {
			t.Errorf("%s is a wish", key.Name)
		}
	}
}

func TestOtherKeysAreNoWishForPrivacy(t *testing.T) {
	keys := []string{"example.com/internal", "private", "metallb.io/address-pool", "service.beta.kubernetes.io/aws-load-balancer-name",
		"robotlb/use-private-ip", "robotlb/publish-private-ip", "robotlb/lb-private-network", "robotlb/disable-public-ipv6", "robotlb/lb-interval"}
	for _, key := range annotation.Table {
		keys = append(keys, key.Name.Key())
	}
	for _, equivalent := range annotation.Equivalents {
		if equivalent.Ours != annotation.PublicInterface {
			keys = append(keys, annotation.HCCMPrefix+equivalent.Theirs)
		}
	}
	for _, key := range keys {
		for _, value := range []string{"true", "false", "lb11"} {
			if _, found := annotation.PrivacyWish(map[string]string{key: value}); found {
				t.Errorf("%s=%q is a wish", key, value)
			}
		}
	}
}
