package desired_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestRedirectToAnotherPortThan443Warns(t *testing.T) {
	redirect := annotated("lb-certificates=shop", "lb-redirect-http=true", "lb-protocol.8443=https")
	expectMessage(t, build(addPort(8443, 30843, ""), redirect).state(), "RedirectUnverified", "robotlb/lb-redirect-http", "8443", "port 443")
	expectMessage(t, build(addPort(8443, 30843, ""), redirect, annotated("lb-protocol.443=https")).state())
}

func TestRequiredDualStackWarnsUnlessIPv6IsDecided(t *testing.T) {
	policy := func(p corev1.IPFamilyPolicy) edit { return spec(func(s *corev1.ServiceSpec) { s.IPFamilyPolicy = &p }) }
	required := policy(corev1.IPFamilyPolicyRequireDualStack)
	expectMessage(t, build(required).state(), "UnsupportedField", "RequireDualStack", "robotlb/lb-ipv6")
	expectMessage(t, build(required, annotated("lb-network=net", "lb-public-interface=false")).state(), "UnsupportedField", "private-only", "robotlb/lb-ipv6")
	for _, quiet := range []edit{
		annotated("lb-ipv6=true"), annotated("lb-ipv6=false"), byDefault("lb-ipv6=true"), annotated("lb-hostname=lb.example.com"), policy(corev1.IPFamilyPolicyPreferDualStack),
	} {
		expectMessage(t, build(required, quiet).state())
	}
}
