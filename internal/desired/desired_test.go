package desired_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/resolve"
	"robotlb/internal/testing/fixtures"
)

func finalized(in *input)    { in.service.Finalizers = []string{"other", "robotlb/finalizer"} }
func deleted(in *input)      { in.service.DeletionTimestamp = &metav1.Time{} }
func clusterIP(in *input)    { in.service.Spec.Type = corev1.ServiceTypeClusterIP }
func requireClass(in *input) { in.RequireClass = true }

func class(name string) edit { return service(fixtures.Class(name)) }

func sourceRanges(ranges ...string) edit { return service(fixtures.SourceRanges(ranges...)) }

func olderSourceRanges(text string) edit {
	return service(fixtures.Annotations("service.beta.kubernetes.io/load-balancer-source-ranges", text))
}

func loadBalancerIP(in *input) { in.service.Spec.LoadBalancerIP = "203.0.113.9" }

var roleCases = map[string]struct {
	edits []edit
	want  desired.Role
}{
	"no class":                    {nil, desired.Serve},
	"our class":                   {[]edit{class("robotlb"), requireClass}, desired.Serve},
	"a class of our choice":       {[]edit{class("example.com/lb"), func(in *input) { in.Class = "example.com/lb" }}, desired.Serve},
	"another class":               {[]edit{class("metallb")}, desired.Ignore},
	"no class, but one is needed": {[]edit{requireClass}, desired.Ignore},
	"another type":                {[]edit{clusterIP}, desired.Ignore},
	"deleted, never ours":         {[]edit{deleted}, desired.Ignore},
	"deleted, whatever it asks":   {[]edit{finalized, deleted, annotated("lb-retries=never")}, desired.Release},
	"was ours, now another type":  {[]edit{finalized, clusterIP}, desired.Release},
	"was ours, now another class": {[]edit{finalized, class("metallb")}, desired.Release},
}

func TestWhichServicesAreOurs(t *testing.T) {
	for name, c := range roleCases {
		if state := build(c.edits...).state(); state.Role != c.want || state.Err != nil {
			t.Errorf("%s: got role %d and %v, want role %d", name, state.Role, state.Err, c.want)
		}
	}
}

var messageCases = map[string]struct {
	edits []edit
	want  []string
}{
	"the Rust robotlb's example": {[]edit{annotated("balancer=custom name", "lb-network=net", "lb-private-ip=10.10.10.10", "lb-check-interval=5", "lb-timeout=3",
		"lb-retries=3", "lb-location=hel1", "balancer-type=lb11", "lb-algorithm=least-connection", "lb-proxy-mode=false", "node-selector=role!=true,name=a")}, nil},
	"defaults that do not apply": {[]edit{byDefault("lb-certificates=a", "lb-sticky-sessions=true", "lb-check-local-endpoints=true", "lb-subnet=10.0.0.0/24")}, nil},
	"features turned off":        {[]edit{annotated("lb-redirect-http=false", "lb-certificates=none", "lb-check-tls=no", "lb-publish-private-ip=false")}, nil},
	"used by one port":           {[]edit{annotated("lb-protocol.443=https", "lb-certificates=a", "lb-sticky-sessions=true")}, nil},

	"HTTPS without a certificate":    {[]edit{annotated("lb-protocol.443=https")}, []string{"ConflictingSettings", "lb-protocol.443", "lb-certificates"}},
	"private-only without a network": {[]edit{byDefault("lb-public-interface=false")}, []string{"ConflictingSettings", "ROBOTLB_DEFAULT_LB_PUBLIC_INTERFACE", "lb-network"}},
	"location and zone":              {[]edit{annotated("lb-location=fsn1", "lb-network-zone=eu-central")}, []string{"ConflictingSettings", "lb-location", "lb-network-zone"}},
	"timeout above interval":         {[]edit{annotated("lb-check-interval=5", "lb-timeout=15")}, []string{"ConflictingSettings", "lb-check-interval", "lb-timeout"}},
	"address outside the subnet": {[]edit{annotated("lb-network=net", "lb-private-ip=10.0.0.5", "lb-subnet=10.0.1.0/24")},
		[]string{"ConflictingSettings", "lb-private-ip", "lb-subnet"}},
	"private-only with a Primary IP": {[]edit{annotated("lb-network=net", "lb-public-interface=false", "lb-primary-ip=a")},
		[]string{"ConflictingSettings", "lb-primary-ip", "lb-public-interface"}},
	"redirect beside port 80": {[]edit{addPort(80, 30080, ""), annotated("lb-protocol.443=https", "lb-certificates=a", "lb-redirect-http=true")},
		[]string{"ConflictingSettings", "lb-redirect-http", "port 80"}},
	"two health checks": {[]edit{local(on("a")), annotated("lb-check-local-endpoints=true", "lb-check-path=/x")},
		[]string{"ConflictingSettings", "lb-check-local-endpoints", "lb-check-path"}},

	"UDP beside TCP":     {[]edit{addPort(443, 31443, corev1.ProtocolUDP)}, []string{"PortSkipped", "443/UDP"}},
	"no nodePort":        {[]edit{addPort(25, 0, "")}, []string{"PortSkipped", "25/TCP", "allocateLoadBalancerNodePorts"}},
	"only SCTP":          {[]edit{spec(func(s *corev1.ServiceSpec) { s.Ports = nil }), addPort(65535, 30001, corev1.ProtocolSCTP)}, []string{"NoUsablePort", "65535/SCTP"}},
	"session affinity":   {[]edit{spec(func(s *corev1.ServiceSpec) { s.SessionAffinity = corev1.ServiceAffinityClientIP })}, []string{"UnsupportedField", "sessionAffinity"}},
	"loadBalancerIP":     {[]edit{loadBalancerIP}, []string{"UnsupportedField", "203.0.113.9", "ROBOTLB_PRIMARY_IP_SELECTOR"}},
	"private IP alone":   {[]edit{annotated("lb-private-ip=10.0.0.5")}, []string{"IneffectiveAnnotation", "lb-private-ip", "lb-network"}},
	"certificate on TCP": {[]edit{annotated("lb-certificates=a")}, []string{"IneffectiveAnnotation", "lb-certificates", "https"}},
	"cookie alone":       {[]edit{annotated("lb-protocol=http", "lb-cookie-name=a")}, []string{"IneffectiveAnnotation", "lb-cookie-name", "lb-sticky-sessions"}},
	"reverse DNS, private-only": {[]edit{annotated("lb-network=net", "lb-public-interface=false", "lb-reverse-dns=lb.example.com")},
		[]string{"IneffectiveAnnotation", "lb-reverse-dns", "lb-public-interface"}},
	"local check under Cluster": {[]edit{annotated("lb-check-local-endpoints=true")}, []string{"IneffectiveAnnotation", "Local"}},
}

func TestWhatCannotBeHonouredIsNamed(t *testing.T) {
	for name, c := range messageCases {
		t.Run(name, func(t *testing.T) {
			in := build(c.edits...)
			expectMessage(t, in.state(), c.want...)
			expectMessage(t, resolve.Offline(in.Check(in.service)), c.want...)
			if stops := len(c.want) > 0 && c.want[0] == "ConflictingSettings"; stops != (len(in.state().Spec.Nodes) == 0) {
				t.Errorf("only a contradiction leaves no spec; got %+v", in.state().Spec)
			}
		})
	}
}

func describe(p desired.Port) string {
	c := p.Check
	text := fmt.Sprintf("%s; check %s %d, %d/%d/%d", p.Listener, c.Protocol, c.Port, c.Interval, c.Timeout, c.Retries)
	if c.Protocol == balancer.HTTP {
		text += fmt.Sprintf(" %s%s %v tls=%t", c.HTTP.Host, c.HTTP.Path, c.HTTP.StatusCodes, c.HTTP.TLS)
	}
	if p.Protocol == balancer.HTTPS {
		text += fmt.Sprintf("; %v %v redirect=%t", p.Certificates, p.Domains, p.HTTP.Redirect)
	}
	return text
}

func TestListeners(t *testing.T) {
	const ssh, https = "tcp 22 -> 30022; check tcp 30022, 15/10/3", "tcp 443 -> 30443; check tcp 30443, 15/10/3"
	for name, c := range map[string]struct {
		edits      []edit
		ssh, https string
	}{
		"defaults":               {nil, ssh, https},
		"UDP on the same number": {[]edit{addPort(443, 31443, corev1.ProtocolUDP)}, ssh, https},
		"PROXY protocol but for one port": {[]edit{annotated("lb-proxy-mode=true", "lb-proxy-mode.22=false")},
			ssh, "tcp 443 -> 30443 with PROXY protocol; check tcp 30443, 15/10/3"},
		"port over Service over cluster": {[]edit{byDefault("lb-retries=1", "lb-check-interval=20"), annotated("lb-retries=2", "lb-retries.ssh=4")},
			"tcp 22 -> 30022; check tcp 30022, 20/10/4", "tcp 443 -> 30443; check tcp 30443, 20/10/2"},
		"a default timeout shrinks": {[]edit{byDefault("lb-timeout=12"), annotated("lb-check-interval.22=5")},
			"tcp 22 -> 30022; check tcp 30022, 5/5/3", "tcp 443 -> 30443; check tcp 30443, 15/12/3"},
		"a path asks for an HTTP check": {[]edit{annotated("lb-check-path.443=ready", "lb-check-host.443=example.com", "lb-check-port.443=8080")},
			ssh, "tcp 443 -> 30443; check http 8080, 15/10/3 example.com/ready [2?? 3??] tls=false"},
		"an https check is http with TLS": {[]edit{annotated("lb-check-protocol.443=https")},
			ssh, "tcp 443 -> 30443; check http 30443, 15/10/3 / [2?? 3??] tls=true"},
		"Local without graceful mode": {[]edit{abrupt, local(on("a"))}, ssh, https},
		"local endpoints but for one port": {[]edit{abrupt, local(on("a")), annotated("lb-check-local-endpoints=true", "lb-check-protocol.22=tcp")},
			ssh, "tcp 443 -> 30443; check http 32000, 15/10/3 /healthz [200] tls=false"},
		"one redirect, and own domains replace default certificates": {
			[]edit{byDefault("lb-certificates=shared"), annotated("lb-protocol=https", "lb-redirect-http=true", "lb-certificate-domains.443=b.example.com,a.example.com")},
			"https 22 -> 30022; check tcp 30022, 15/10/3; [shared] [] redirect=false",
			"https 443 -> 30443; check tcp 30443, 15/10/3; [] [a.example.com b.example.com] redirect=true"},
	} {
		state := build(c.edits...).state()
		var got []string
		for _, port := range state.Spec.Ports {
			got = append(got, describe(port))
		}
		if strings.Join(got, "\n") != c.ssh+"\n"+c.https {
			t.Errorf("%s: got %q (%v)\nwant %q, %q", name, got, state.Err, c.ssh, c.https)
		}
	}
}

func TestWhenAServiceRestrictsItsSources(t *testing.T) {
	for name, c := range map[string]struct {
		edits []edit
		want  bool
	}{
		"by the field":        {[]edit{sourceRanges(" 192.0.2.0/24")}, true},
		"by the annotation":   {[]edit{olderSourceRanges("192.0.2.0/24, 10.0.0.0/8")}, true},
		"unreadably":          {[]edit{olderSourceRanges("office")}, true},
		"to IPv6":             {[]edit{sourceRanges("::/0")}, true},
		"the field wins":      {[]edit{sourceRanges("192.0.2.0/24"), olderSourceRanges("0.0.0.0/0")}, true},
		"not at all":          {[]edit{olderSourceRanges(" ")}, false},
		"to everyone":         {[]edit{sourceRanges("10.0.0.0/8", "0.0.0.0/0")}, false},
		"and acknowledges it": {[]edit{sourceRanges("192.0.2.0/24"), annotated("ignore-source-ranges=true")}, false},
	} {
		if got := build(c.edits...).state().Spec.RestrictsSources; got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestTheMoreSpecificPlaceWins(t *testing.T) {
	open := func(in *input) { in.PrimaryIPsAllowed = true }
	for want, edits := range map[string][]edit{
		"hel1 false invalid Prefix []":               nil,
		"us-east false invalid Prefix []":            {byDefault("lb-network-zone=us-east")},
		"fsn1 true invalid Prefix []":                {byDefault("lb-network-zone=us-east"), annotated("lb-location=fsn1")},
		"eu-central true invalid Prefix []":          {byDefault("lb-location=ash"), annotated("lb-network-zone=eu-central")},
		"hel1 false 10.0.1.0/24 []":                  {byDefault("lb-network=net", "lb-subnet=10.0.1.0/24")},
		"nbg1 false invalid Prefix []":               {byDefault("lb-location=nbg1", "lb-network=net", "lb-subnet=10.0.1.0/24"), annotated("lb-network=other")},
		"hel1 false invalid Prefix [v6 203.0.113.9]": {open, loadBalancerIP, annotated("lb-primary-ip=v6")},
	} {
		s := build(edits...).state().Spec
		if got := fmt.Sprintf("%s %t %s %v", s.Location+s.Zone, s.LocationRequested, s.Subnet, s.PrimaryIPs); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// Another member's sync may have opened its port before it had the finalizer.
func TestABrokenNewServiceIsSyncedOnlyIfItHoldsAPort(t *testing.T) {
	for holder, synced := range map[string]bool{"web": true, "other": false} {
		in := build(annotated("shared-balancer=edge", "lb-retries=?"))
		in.Balancers = []*balancer.Balancer{newScene([]twist{sharedIn("cluster", edgeGroup, map[int]string{22: holder})}).b}
		if err := in.state().Err; (err == nil) != synced {
			t.Errorf("with the port held by %s: %v", holder, err)
		}
	}
}
