package desired_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"robotlb/internal/testing/fixtures"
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

func TestAListenerThatContradictsItsPortWarns(t *testing.T) {
	port := func(appProtocol, targetPort string) edit {
		return spec(func(s *corev1.ServiceSpec) {
			if s.Ports[1].TargetPort = intstr.Parse(targetPort); appProtocol != "" {
				s.Ports[1].AppProtocol = &appProtocol
			}
		})
	}
	http, https := annotated("lb-protocol.443=http"), annotated("lb-protocol.443=https", "lb-certificates=shop")
	plainOn8080 := spec(func(s *corev1.ServiceSpec) {
		s.Ports[0].TargetPort, s.Ports[0].AppProtocol = intstr.FromInt32(8080), new("http")
	})
	const mismatch, passThrough = "ProtocolMismatch", "robotlb/lb-protocol.443: tcp"
	for name, c := range map[string]struct {
		edits []edit
		want  []string
	}{
		"https to TLS":           {[]edit{https, port("https", "8443")}, []string{mismatch, `appProtocol "https"`, "plain HTTP", passThrough}},
		"http to TLS":            {[]edit{http, port("kubernetes.io/wss", "8443")}, []string{mismatch, "TLS", passThrough}},
		"by default":             {[]edit{byDefault("lb-protocol=http"), port("HTTPS", "8443")}, []string{mismatch, "ROBOTLB_DEFAULT_LB_PROTOCOL"}},
		"a targetPort for TLS":   {[]edit{https, port("", "https")}, []string{mismatch, `targetPort "https"`}},
		"h2c":                    {[]edit{https, port("kubernetes.io/h2c", "8080")}, []string{mismatch, "HTTP/2", passThrough}},
		"gRPC":                   {[]edit{http, port("grpc", "http")}, []string{mismatch, "HTTP/2"}},
		"no HTTP at all":         {[]edit{http, port("postgresql", "5432")}, []string{mismatch, passThrough}},
		"a plain check of TLS":   {[]edit{annotated("lb-check-path.443=/ready"), port("https", "8443")}, []string{mismatch, "robotlb/lb-check-tls.443"}},
		"a TLS check of TLS":     {[]edit{annotated("lb-check-path.443=/ready", "lb-check-tls.443=true"), port("https", "8443")}, nil},
		"a check of kube-proxy":  {[]edit{local(on("a")), port("https", "8443")}, nil},
		"passed through":         {[]edit{port("https", "8443")}, nil},
		"terminated":             {[]edit{https, port("http", "https")}, nil},
		"pointed at the plain":   {[]edit{https, port("https", "http")}, nil},
		"shared with the plain":  {[]edit{https, port("https", "8080"), plainOn8080}, nil},
		"beside the plain":       {[]edit{https, port("https", "8443"), plainOn8080}, []string{mismatch}},
		"an unknown appProtocol": {[]edit{https, port("example.com/custom", "8443")}, nil},
		"nothing declared":       {[]edit{https, port("", "443")}, nil},
	} {
		t.Run(name, func(t *testing.T) { expectMessage(t, build(c.edits...).state(), c.want...) })
	}
}

func TestAnIPv6OnlyServiceIsToldWhereItNeedsIPv4(t *testing.T) {
	const fix = "Add IPv4 to ipFamilies"
	only6, cloud := families("IPv6"), func(names string) edit { return nodes(names, fixtures.ProviderID("hcloud://42")) }
	for name, c := range map[string]struct {
		edits   []edit
		reason  string
		refused bool
	}{
		"cloud servers":          {[]edit{cloud("abc")}, "NoTargets", true},
		"and no Pod yet":         {[]edit{cloud("abc"), local()}, "NoTargets", true},
		"only those selected":    {[]edit{cloud("a"), annotated("node-selector=name=a")}, "NoTargets", true},
		"some cloud servers":     {[]edit{cloud("a")}, "NodeWithoutAddress", false},
		"its Pods only on those": {[]edit{cloud("a"), local(), overIPv6(on("a"))}, "NoTargets", false},
		"a network":              {[]edit{nodes("abc", fixtures.InternalIPs("10.1.0.1")), annotated("lb-network=net")}, "NoTargets", true},
	} {
		t.Run(name, func(t *testing.T) {
			state := build(append(c.edits, only6)...).state()
			if expectMessage(t, state, c.reason, fix); (state.Err != nil) != c.refused {
				t.Errorf("got the error %v, want one: %t", state.Err, c.refused)
			}
		})
	}
}

func TestPodsOnOtherNodesAreNotCalledUnready(t *testing.T) {
	expectMessage(t, build(local()).state(), "NoTargets", "has no ready Pod")
	expectMessage(t, build(local(on("c")), annotated("node-selector=name=a")).state(), "NoTargets", "ready Pods are all on nodes that may not be targets")
}
