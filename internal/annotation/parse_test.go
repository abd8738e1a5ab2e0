package annotation_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"robotlb/internal/annotation"
	"robotlb/internal/notice"
)

var ports = []annotation.ServicePort{{Number: 22, Name: "ssh"}, {Number: 443, Name: "https"}, {Number: 80}}

// parse takes pairs of a key without its prefix and a value.
func parse(pairs ...string) (annotation.Parsed, error) {
	annotations := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		annotations["robotlb/"+pair[0]] = pair[1]
	}
	return annotation.Parse(annotations, annotation.BuiltInDefaults(), ports)
}

func field(values annotation.Values, name string) string {
	return fmt.Sprint(reflect.ValueOf(values).FieldByName(name))
}

func items(n int, format string) string {
	listed := make([]string, n)
	for i := range listed {
		listed[i] = fmt.Sprintf(format, 100+i)
	}
	return strings.Join(listed, ",")
}

// keys has every annotation, with the limits of Hetzner's API on both sides.
var keys = []struct {
	key, field, unset string
	// good maps a spelling to what it means.
	good map[string]string
	bad  []string
}{
	{"balancer", "Name", "", map[string]string{"custom name": "custom name", strings.Repeat("ü", 128): strings.Repeat("ü", 128)}, []string{strings.Repeat("a", 129), "a\nb", "\xff"}},
	{"balancer-type", "Type", "lb11", map[string]string{"LB21": "lb21", "Auto": "auto"}, []string{"lb 11", "../lb11"}},
	{"lb-location", "Location", "hel1", map[string]string{"FSN1 ": "fsn1"}, []string{"hel1,fsn1"}},
	{"lb-network-zone", "Zone", "", map[string]string{"EU-Central": "eu-central"}, []string{"eu central"}},
	{"lb-algorithm", "Algorithm", "least_connections", map[string]string{
		"least-connection": "least_connections", "least-connections": "least_connections", "least_connections": "least_connections",
		"round_robin": "round_robin", "round-robin": "round_robin", "Round-Robin": "round_robin",
	}, []string{"random"}},
	{"lb-labels", "ExtraLabels", "map[]", map[string]string{"a=b, example.com/c = d,e": "map[a:b e: example.com/c:d]", "none": "map[]"},
		[]string{"robotlb/service-uid=x", "hetzner.cloud/a=b", "a=b,hcloud-ccm/service-uid=x", "caph-cluster-prod=owned", "a=b/c", "=b", "a=" + strings.Repeat("b", 64), items(17, "k%d=v")}},
	{"lb-network", "Network", "", map[string]string{"My Net": "My Net", "4711": "4711", "None": ""}, []string{"a\tb"}},
	{"lb-subnet", "Subnet", "invalid Prefix", map[string]string{"10.0.1.7/24": "10.0.1.0/24"}, []string{"10.0.1.0", "fd00::/64"}},
	{"lb-private-ip", "PrivateIP", "invalid IP", map[string]string{"10.0.0.5": "10.0.0.5"}, []string{"192.0.2.1", "10.0.0.5/24", "fd00::1"}},
	{"lb-private-targets", "PrivateTargets", "true", map[string]string{"false": "false"}, []string{"public"}},
	{"lb-public-interface", "Public", "true", map[string]string{"false": "false", "No": "false"}, []string{"private"}},
	{"lb-publish-private-ip", "PublishPrivateIP", "false", map[string]string{"true": "true"}, nil},
	{"lb-ipv6", "PublishIPv6", "false", map[string]string{"true": "true"}, nil},
	{"lb-hostname", "Hostname", "", map[string]string{"LB.Example.com.": "lb.example.com"}, []string{"192.0.2.1", "010.0.0.1", "https://example.com", "*.example.com"}},
	{"lb-reverse-dns", "ReverseDNS", "", map[string]string{"lb.example.com": "lb.example.com"}, []string{"a b.example.com", "lb", "*.example.com"}},
	{"lb-reverse-dns-ipv4", "ReverseDNSIPv4", "", map[string]string{"V4.example.com.": "v4.example.com"}, []string{"lb"}},
	{"lb-reverse-dns-ipv6", "ReverseDNSIPv6", "", map[string]string{"V6.example.com.": "v6.example.com"}, []string{"lb"}},
	{"lb-primary-ip", "PrimaryIPs", "[]", map[string]string{"192.0.2.1, v6": "[192.0.2.1 v6]"}, []string{"a,b,c"}},
	{"ip-mode", "IPMode", "auto", map[string]string{"VIP": "VIP", "proxy": "Proxy"}, []string{"nat"}},
	{"node-selector", "NodeSelector", "<nil>", map[string]string{
		"node-role.kubernetes.io/control-plane!=true,beta.kubernetes.io/arch=amd64": "beta.kubernetes.io/arch=amd64,node-role.kubernetes.io/control-plane!=true",
		"edge, !spot, zone in (a, b),":                                              "edge,!spot,zone in (a,b)",
	}, []string{"a=b=c", "zone in a", items(101, "k%d")}},
	{"graceful", "Graceful", "false", map[string]string{"true": "true", "Off": "false"}, []string{"10s"}},
	{"reconcile-at", "", "", map[string]string{"2026-01-01 12:00\n": ""}, nil},
	{"deletion-policy", "DeletionPolicy", "delete", map[string]string{"Retain": "retain"}, []string{"keep"}},
	{"lb-delete-protection", "Protect", "false", map[string]string{"true": "true"}, nil},
	{"ignore-source-ranges", "IgnoreSourceRanges", "false", map[string]string{"true": "true"}, nil},
	{"ignore", "Ignore", "false", map[string]string{"true": "true", "No": "false"}, []string{"please"}},
	{"allow-interruption", "AllowInterruption", "false", map[string]string{"true": "true"}, nil},
	{"allow-address-change", "AllowAddressChange", "false", map[string]string{"true": "true"}, nil},
	{"paused", "Paused", "false", map[string]string{"true": "true", "No": "false"}, []string{"later"}},
	{"guest-of", "GuestOf", "", map[string]string{"API server": "API server", "4711": "4711"}, []string{strings.Repeat("x", 129)}},
	{"shared-balancer", "SharedBalancer", "", map[string]string{"Edge": "edge", "Cluster:Edge-1": "cluster:edge-1"}, []string{"cluster:", "shop/edge", "-edge", "team:edge"}},

	{"lb-protocol", "Protocol", "tcp", map[string]string{"HTTP": "http", "https": "https", "None": ""}, []string{"udp"}},
	{"lb-proxy-mode", "ProxyProtocol", "false", map[string]string{"true": "true", "True": "true", "yes": "true", "1": "true", "OFF": "false"}, []string{"v2", "2"}},
	{"lb-certificates", "Certificates", "[]", map[string]string{"a, 42,\na,": "[a 42]"}, []string{",", items(101, "c%d")}},
	{"lb-certificate-domains", "Domains", "[]", map[string]string{"Example.com,*.example.com,example.com.": "[example.com *.example.com]"}, []string{"localhost", "a.*.example.com", items(101, "d%d.example.com")}},
	{"lb-redirect-http", "Redirect", "false", map[string]string{"true": "true"}, nil},
	{"lb-sticky-sessions", "Sticky", "false", map[string]string{"true": "true"}, nil},
	{"lb-cookie-name", "CookieName", "HCLBSTICKY", map[string]string{"Route": "Route"}, []string{"a;b", strings.Repeat("a", 101)}},
	{"lb-cookie-lifetime", "CookieLifetime", "300", map[string]string{"30": "30", "24h": "86400"}, []string{"29", "86401"}},
	{"lb-idle-timeout", "IdleTimeout", "50", map[string]string{"30s": "30", "5m": "300"}, []string{"29", "301"}},

	{"lb-check-interval", "CheckInterval", "15", map[string]string{"3": "3", "5s": "5", "5 S": "5", "1m": "60"}, []string{"1", "2", "61", "3.5s", "-5", "soon"}},
	{"lb-timeout", "CheckTimeout", "10", map[string]string{"1": "1", "60": "60"}, []string{"0", "61", "500ms", "99999999999999999999"}},
	{"lb-retries", "CheckRetries", "3", map[string]string{"1": "1", "5": "5"}, []string{"0", "6", "3s"}},
	{"lb-check-protocol", "CheckProtocol", "", map[string]string{"HTTPS": "https"}, []string{"icmp"}},
	{"lb-check-port", "CheckPort", "{0 }", map[string]string{"1": "{1 }", "65535": "{65535 }", "Status-Port": "{0 status-port}"}, []string{"0", "65536", "-5", "a b"}},
	{"lb-check-path", "CheckPath", "/", map[string]string{"healthz": "/healthz", "/a?b=c": "/a?b=c"}, []string{"/a b", "http://example.com/", strings.Repeat("a", 256)}},
	{"lb-check-host", "CheckHost", "", map[string]string{"example.com:8080": "example.com:8080"}, []string{"a b", "a%20", `a\b`, strings.Repeat("a", 129)}},
	{"lb-check-status-codes", "CheckStatusCodes", "[2?? 3??]", map[string]string{"200, 3xx,4*": "[200 3?? 4*]"}, []string{"20", "200-299", items(21, "%d")}},
	{"lb-check-response", "CheckResponse", "", map[string]string{`{"ok": true}`: `{"ok": true}`}, []string{strings.Repeat("a", 257)}},
	{"lb-check-tls", "CheckTLS", "false", map[string]string{"true": "true"}, nil},
	{"lb-check-local-endpoints", "CheckLocalEndpoints", "false", map[string]string{"true": "true"}, nil},
}

func TestValuesAreReadAsPeopleTypeThem(t *testing.T) {
	if len(keys) != len(annotation.Table) {
		t.Errorf("%d keys are tested, and the table has %d", len(keys), len(annotation.Table))
	}
	for _, k := range keys {
		spellings := map[string]string{"": k.unset, "  ": k.unset}
		for text, want := range k.good {
			spellings[text], spellings[" "+text+"\r\n"] = want, want
		}
		for text, want := range spellings {
			parsed, err := parse(k.key, text)
			if err != nil || len(parsed.Warnings) > 0 {
				t.Errorf("%s=%q: %v %v", k.key, text, err, parsed.Warnings)
			} else if k.field != "" && field(parsed.Values, k.field) != want {
				t.Errorf("%s=%q: got %s, want %s", k.key, text, field(parsed.Values, k.field), want)
			}
		}
	}
}

func TestAWrongValueIsNamedWithWhatIsAllowed(t *testing.T) {
	for _, k := range keys {
		for _, text := range k.bad {
			_, err := parse(k.key, text)
			if err == nil {
				t.Errorf("%s=%q is accepted", k.key, text)
				continue
			}
			got := notice.From(err)
			if got.Reason != notice.InvalidAnnotation || !strings.Contains(got.Message, "robotlb/"+k.key+"="+notice.Quote(text)) ||
				!strings.Contains(got.Message, "expected ") && !strings.Contains(got.Message, "UTF-8") {
				t.Errorf("%s=%q: %v", k.key, text, got)
			}
		}
	}
	if _, err := parse("lb-retries", "0", "lb-timeout.ssh", "0"); err == nil || !strings.Contains(err.Error(), "lb-retries") || !strings.Contains(err.Error(), "lb-timeout.ssh") {
		t.Errorf("want both wrong values named, got %v", err)
	}
}

func TestASuffixSetsOnePort(t *testing.T) {
	parsed, err := parse("lb-proxy-mode", "true", "lb-proxy-mode.22", "false", "lb-retries.https", "5", "lb-retries.443", " 5", "lb-retries.80", "")
	if err != nil || len(parsed.Warnings) > 0 {
		t.Fatal(err, parsed.Warnings)
	}
	for port, want := range map[int]string{22: "false 3", 443: "true 5", 80: "true 3"} {
		if got := fmt.Sprint(parsed.Ports[port].ProxyProtocol, parsed.Ports[port].CheckRetries); got != want {
			t.Errorf("port %d: got %s, want %s", port, got, want)
		}
	}
	if !parsed.ProxyProtocol || parsed.CheckRetries != 3 || parsed.Annotated(annotation.CheckRetries) {
		t.Errorf("a suffix changed the values without one: %+v", parsed.Values)
	}
}

func TestOnePortByNumberAndByName(t *testing.T) {
	for _, c := range []struct {
		key, byNumber, byName string
		conflict              bool
	}{
		{"lb-retries", "1", "2", true},
		{"lb-check-path", "/Ready", "/ready", true},
		{"lb-proxy-mode", "true", "Yes", false},
		{"lb-proxy-mode", "true", "", false},
	} {
		_, err := parse(c.key+".22", c.byNumber, c.key+".ssh", c.byName)
		if named := err != nil && strings.Contains(err.Error(), c.key+".22") && strings.Contains(err.Error(), c.key+".ssh"); named != c.conflict {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAKeyWithoutEffectGetsAHintAndStopsNothing(t *testing.T) {
	for key, hint := range map[string]string{
		"lb-type": "robotlb/balancer-type.", "lb-balancer-type": "robotlb/balancer-type.", "lb-node-selector": "robotlb/node-selector.",
		"location": "robotlb/lb-location.", "lb-interval": "robotlb/lb-check-interval.", "lb-check-timeout": "robotlb/lb-timeout.",
		"lb-proxy-mode-enabled": "robotlb/lb-proxy-mode.", "lb-algorithms": "robotlb/lb-algorithm.", "lb_network": "robotlb/lb-network.",
		"http-redirect-https": "robotlb/lb-redirect-http.", "lb-proxymode.22": "robotlb/lb-proxy-mode.<port>",
		"lb-proxy-mode.8080": "22 or ssh, 443 or https, 80", "lb-location.22": "takes no port",
	} {
		parsed, err := parse(key, "true")
		if w := parsed.Warnings; err != nil || len(w) != 1 || w[0].Reason != notice.UnknownAnnotation || !strings.Contains(w[0].Message, key) || !strings.Contains(w[0].Message, hint) {
			t.Errorf("%s: got %v and %v, want a warning with %q", key, err, w, hint)
		}
	}
}

func TestLimits(t *testing.T) {
	unknown := func(n int) []string { return strings.Split(items(n, "unknown-%d,x"), ",") }
	if parsed, err := parse(unknown(annotation.MaxKeys)...); err != nil || len(parsed.Warnings) > 11 {
		t.Errorf("at the limit of keys: %v, and %d warnings", err, len(parsed.Warnings))
	}
	if _, err := parse(unknown(annotation.MaxKeys + 1)...); err == nil || !strings.Contains(err.Error(), "limit is 512") {
		t.Errorf("past the limit of keys: %v", err)
	}
	// Allocations are measured instead of time: a value past the limit must be rejected without being parsed.
	huge := items(30000, "k%d")
	for _, key := range annotation.Table {
		var err error
		allocations := testing.AllocsPerRun(1, func() { _, err = parse(string(key.Name), huge) })
		if err == nil || !strings.Contains(err.Error(), "limit is 8192") || len(err.Error()) > 500 || allocations > 1000 {
			t.Errorf("%s: %.0f allocations, and %.600v", key.Name, allocations, err)
		}
	}
}

func TestReleaseNeedsNoValidAnnotationAndRetainsInDoubt(t *testing.T) {
	retaining, _ := parse("deletion-policy", "retain")
	for _, c := range []struct {
		defaults annotation.Values
		policy   string
		want     annotation.DeletionPolicy
	}{
		{annotation.BuiltInDefaults(), "", annotation.Delete},
		{annotation.BuiltInDefaults(), " Retain", annotation.Retain},
		{annotation.BuiltInDefaults(), "retian", annotation.Retain},
		{retaining.Values, "", annotation.Retain},
		{retaining.Values, "delete", annotation.Delete},
	} {
		name, policy, certificates := annotation.ForRelease(map[string]string{
			"robotlb/deletion-policy": c.policy, "robotlb/lb-retries": "never", "robotlb/balancer": "edge", "robotlb/lb-certificate-domains.443": "?",
		}, c.defaults)
		if name != "edge" || policy != c.want || !certificates {
			t.Errorf("%q over %s: got %q, %s, %t", c.policy, c.defaults.DeletionPolicy, name, policy, certificates)
		}
	}
	// A normal reconcile warns that this key has no effect, so it must not cause the balancer to be
	// deleted either.
	if _, policy, _ := annotation.ForRelease(map[string]string{"robotlb/deletion-policy": "retain", "robotlb/deletion-policy.80": "delete"}, annotation.BuiltInDefaults()); policy != annotation.Retain {
		t.Errorf("a key with a suffix overrode retain")
	}
}
