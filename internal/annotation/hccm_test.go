package annotation_test

import (
	"slices"
	"strings"
	"testing"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

const (
	hccmPrefix         = "load-balancer.hetzner.cloud/"
	hccmVariablePrefix = "HCLOUD_LOAD_BALANCERS_"
)

// parseAsHCCM takes entries such as "protocol=http", "robotlb/lb-protocol=tcp" and "HCLOUD_NETWORK=net".
func parseAsHCCM(entries ...string) (annotation.Parsed, error) {
	annotations, variables := map[string]string{}, map[string]string{}
	for _, entry := range entries {
		switch key, value, _ := strings.Cut(entry, "="); {
		case strings.HasPrefix(key, "HCLOUD_"):
			variables[key] = value
		case strings.HasPrefix(key, "robotlb/"):
			annotations[key] = value
		default:
			annotations[hccmPrefix+key] = value
		}
	}
	defaults, err := annotation.HCCMDefaults(annotation.BuiltInDefaults(), variables)
	if err != nil {
		return annotation.Parsed{}, err
	}
	return annotation.Parse(annotations, defaults, ports)
}

// hccmKey is a key of HCCM that has a meaning by itself, as HCCM's source gives it.
type hccmKey struct {
	key, variable, field string
	// unset is the value for a new balancer, and kept the field that a live one keeps instead.
	unset string
	kept  balancer.Parts
	// text means want. HCCM rejects bad.
	text, want, bad string
	// ours is an annotation of robotlb that makes the field wins.
	ours, wins string
}

var hccmKeys = []hccmKey{
	{"name", "", "Name", "", 0, "edge", "edge", "", "balancer=front", "front"},
	{"type", "TYPE", "Type", "lb11", balancer.PartType, "lb21", "lb21", "lb 21", "balancer-type=auto", "auto"},
	{"location", "LOCATION", "Location", "hel1", 0, "fsn1", "fsn1", "a b", "lb-location=nbg1", "nbg1"},
	{"network-zone", "NETWORK_ZONE", "Zone", "", 0, "us-east", "us-east", "a b", "lb-network-zone=us-west", "us-west"},
	{"algorithm-type", "ALGORITHM_TYPE", "Algorithm", "round_robin", balancer.PartAlgorithm, "LEAST_connections", "least_connections", "round-robin", "lb-algorithm=round-robin", "round_robin"},
	{"use-private-ip", "USE_PRIVATE_IP", "PrivateTargets", "false", 0, "1", "true", "yes", "lb-private-targets=no", "false"},
	{"disable-public-network", "DISABLE_PUBLIC_NETWORK", "Public", "true", balancer.PartPublicInterface, "T", "false", "on", "lb-public-interface=true", "true"},
	{"disable-private-ingress", "DISABLE_PRIVATE_INGRESS", "PublishPrivateIP", "true", 0, "true", "false", "yes", "lb-publish-private-ip=true", "true"},
	{"ipv6-disabled", "DISABLE_IPV6", "PublishIPv6", "true", 0, "TRUE", "false", "yes", "lb-ipv6=true", "true"},
	{"private-ipv4", "", "PrivateIP", "invalid IP", 0, "10.0.0.5", "10.0.0.5", "10.0.0", "lb-private-ip=10.0.0.6", "10.0.0.6"},
	{"private-subnet-ip-range", "PRIVATE_SUBNET_IP_RANGE", "Subnet", "invalid Prefix", 0, "10.0.1.0/24", "10.0.1.0/24", "10.0.1.0", "lb-subnet=10.0.2.0/24", "10.0.2.0/24"},
	{"hostname", "", "Hostname", "", 0, "a.example.com", "a.example.com", "", "lb-hostname=b.example.com", "b.example.com"},
	{"ipv4-rdns", "", "ReverseDNSIPv4", "", 0, "a.example.com", "a.example.com", "", "lb-reverse-dns-ipv4=b.example.com", "b.example.com"},
	{"ipv6-rdns", "", "ReverseDNSIPv6", "", 0, "a.example.com", "a.example.com", "", "lb-reverse-dns=b.example.com", ""},
	{"node-selector", "", "NodeSelector", "<nil>", 0, "zone in (a,b)", "zone in (a,b)", "a=b=c", "node-selector=edge", "edge"},
	{"public-net-ipv4", "", "PrimaryIPs", "[]", 0, "4711", "[4711]", "192.0.2.1", "lb-primary-ip=spare", "[spare]"},
	{"public-net-ipv6", "", "PrimaryIPs", "[]", 0, "4712", "[4712]", "spare", "lb-primary-ip=spare", "[spare]"},

	{"protocol", "", "Protocol", "tcp", 0, "HTTP", "http", "none", "lb-protocol=https", "https"},
	{"uses-proxyprotocol", "USES_PROXYPROTOCOL", "ProxyProtocol", "false", balancer.PartProxyProtocol, "true", "true", "yes", "lb-proxy-mode=off", "false"},
	{"http-certificates", "", "Certificates", "[]", balancer.PartCertificates, "a,42", "[a 42]", ",", "lb-certificates=b", "[b]"},
	{"http-redirect-http", "", "Redirect", "false", balancer.PartRedirect, "true", "true", "yes", "lb-redirect-http=false", "false"},
	{"http-sticky-sessions", "", "Sticky", "false", balancer.PartSticky, "true", "true", "yes", "lb-sticky-sessions=false", "false"},
	{"http-cookie-name", "", "CookieName", "HCLBSTICKY", balancer.PartCookieName, "route", "route", "", "lb-cookie-name=ours", "ours"},
	{"http-cookie-lifetime", "", "CookieLifetime", "300", balancer.PartCookieLifetime, "1h30m", "5400", "600", "lb-cookie-lifetime=60", "60"},
	{"http-timeout-idle", "", "IdleTimeout", "50", balancer.PartIdleTimeout, "90.9s", "90", "301s", "lb-idle-timeout=60", "60"},

	{"health-check-protocol", "", "CheckProtocol", "", 0, "Http", "http", "icmp", "lb-check-protocol=tcp", "tcp"},
	{"health-check-port", "", "CheckPort", "{0 }", 0, "10256", "{10256 }", "ssh", "lb-check-port=ssh", "{0 ssh}"},
	{"health-check-interval", "HEALTH_CHECK_INTERVAL", "CheckInterval", "15", balancer.PartCheckInterval, "1m", "60", "15", "lb-check-interval=5", "5"},
	{"health-check-timeout", "HEALTH_CHECK_TIMEOUT", "CheckTimeout", "10", balancer.PartCheckTimeout, "3000ms", "3", "3", "lb-timeout=5", "5"},
	{"health-check-retries", "HEALTH_CHECK_RETRIES", "CheckRetries", "3", balancer.PartCheckRetries, "5", "5", "5s", "lb-retries=1", "1"},
	{"health-check-http-domain", "", "CheckHost", "", balancer.PartCheckHost, "a.example.com", "a.example.com", "", "lb-check-host=b.example.com", "b.example.com"},
	{"health-check-http-path", "", "CheckPath", "/", balancer.PartCheckPath, "/live", "/live", "", "lb-check-path=/ready", "/ready"},
	{"health-check-http-validate-certificate", "", "CheckTLS", "false", balancer.PartCheckTLS, "true", "true", "yes", "lb-check-tls=false", "false"},
	{"http-status-codes", "", "CheckStatusCodes", "[2?? 3??]", balancer.PartCheckStatusCodes, "200,4??", "[200 4??]", "", "lb-check-status-codes=204", "[204]"},
}

// hccmKeysTogether are the other keys: those that have a meaning only with others, and those that HCCM never reads.
var hccmKeysTogether = []string{
	"certificate-type", "http-managed-certificate-domains", "http-managed-certificate-name", "http-managed-certificate-acme-staging", "id", "ipv4", "ipv6",
}

func TestEveryRowOfTheTableIsTested(t *testing.T) {
	for _, e := range annotation.Equivalents {
		i := slices.IndexFunc(hccmKeys, func(k hccmKey) bool { return k.key == e.Theirs })
		if i < 0 && !slices.Contains(hccmKeysTogether, e.Theirs) || i >= 0 && hccmKeys[i].variable != e.Variable {
			t.Errorf("%s with the variable %q is not among the tested keys", e.Theirs, e.Variable)
		}
	}
}

// expectField returns the fields that a live balancer keeps.
func expectField(t *testing.T, name, want string, entries ...string) balancer.Parts {
	t.Helper()
	parsed, err := parseAsHCCM(entries...)
	if got := field(parsed.Values, name); err != nil || len(parsed.Warnings) > 0 || got != want {
		t.Errorf("%q: got %s %s, want %s; %v %v", entries, name, got, want, err, parsed.Warnings)
	}
	return parsed.UnsetParts()
}

func TestHCCMsKeysMeanWhatTheyDoThere(t *testing.T) {
	for _, k := range hccmKeys {
		allKept := expectField(t, k.field, k.unset)
		sets := func(want string, entries ...string) {
			t.Helper()
			if freed := (allKept &^ expectField(t, k.field, want, entries...)) &^ balancer.PartSubnet; freed != k.kept {
				t.Errorf("%q: the fields %b are no longer kept, want %b", entries, freed, k.kept)
			}
		}
		sets(k.want, k.key+"="+k.text)
		sets(k.wins, k.key+"="+k.text, "robotlb/"+k.ours)
		if k.bad != "" {
			sets(k.wins, k.key+"="+k.bad, "robotlb/"+k.ours)
		}
		if k.variable != "" {
			sets(k.want, hccmVariablePrefix+k.variable+"="+k.text)
			sets(k.wins, hccmVariablePrefix+k.variable+"="+k.text, "robotlb/"+k.ours)
		}
	}
}

func TestWhatHCCMRejectsIsNamedAndHoldsItsPart(t *testing.T) {
	for _, k := range hccmKeys {
		if k.bad == "" {
			continue
		}
		parsed, err := parseAsHCCM(k.key + "=" + k.bad)
		if err == nil || notice.From(err).Reason != notice.InvalidAnnotation || !strings.Contains(err.Error(), hccmPrefix+k.key+"="+notice.Quote(k.bad)) || parsed.InvalidParts() == balancer.NoPart {
			t.Errorf("%s=%q: got %v, and the held parts %b", k.key, k.bad, err, parsed.InvalidParts())
		}
		if variable := hccmVariablePrefix + k.variable; k.variable != "" {
			if _, err := parseAsHCCM(variable + "=" + k.bad); err == nil || !strings.Contains(err.Error(), variable) {
				t.Errorf("%s=%q: got %v", variable, k.bad, err)
			}
		}
	}
}

func TestHCCMsKeysTogether(t *testing.T) {
	const managed, domains = "certificate-type=managed", "http-managed-certificate-domains=a.example.com,b.example.com"
	for _, c := range []struct {
		field, want string
		entries     []string
	}{
		{"Type", "lb31", []string{hccmVariablePrefix + "TYPE=lb21", "type=lb31"}},
		{"ProxyProtocol", "false", []string{hccmVariablePrefix + "USES_PROXYPROTOCOL=true", "uses-proxyprotocol=false"}},
		{"Network", "net", []string{"HCLOUD_NETWORK=net"}},
		{"Network", "", []string{"HCLOUD_NETWORK=net", "robotlb/lb-network=none"}},
		{"PrimaryIPs", "[1 2]", []string{"public-net-ipv4=1", "public-net-ipv6=2"}},

		// A location beats a zone, unless an empty annotation cancels its variable.
		{"Zone", "", []string{"location=fsn1", "network-zone=us-east"}},
		{"Zone", "", []string{hccmVariablePrefix + "LOCATION=fsn1", "network-zone=us-east"}},
		{"Zone", "us-east", []string{hccmVariablePrefix + "LOCATION=fsn1", "location=", "network-zone=us-east"}},

		{"Domains", "[a.example.com b.example.com]", []string{managed, domains}},
		{"Domains", "[]", []string{"certificate-type=Managed", domains}},
		{"Certificates", "[]", []string{managed, domains, "http-certificates=a"}},
		{"Certificates", "[]", []string{"http-certificates=a", "robotlb/lb-certificate-domains=c.example.com"}},
		{"Domains", "[]", []string{managed, domains, "robotlb/lb-certificates=a"}},
		{"Domains", "[c.example.com]", []string{managed, "robotlb/lb-certificate-domains=c.example.com"}},
		{"HCCM", "{true false shop true}", []string{"http-managed-certificate-name=shop", "http-managed-certificate-acme-staging=true"}},
		{"HCCM", "{true false  false}", []string{"http-managed-certificate-acme-staging=yes", "id=1", "ipv4=192.0.2.1", "ipv6=2001:db8::1"}},

		// The check's port or timing makes it speak the listener's protocol, and its path does not. Zero in a variable is unset.
		{"HCCM", "{true true  false}", []string{"health-check-port=80"}},
		{"HCCM", "{true true  false}", []string{hccmVariablePrefix + "HEALTH_CHECK_TIMEOUT=3s"}},
		{"HCCM", "{true false  false}", []string{"health-check-http-path=/live", hccmVariablePrefix + "HEALTH_CHECK_RETRIES=0", hccmVariablePrefix + "HEALTH_CHECK_INTERVAL=0s"}},

		// A robotlb/ annotation wins over no other key, an empty one over none, and one for a port only there.
		{"CheckInterval", "20", []string{"health-check-interval=20s", "robotlb/lb-timeout=5"}},
		{"Protocol", "http", []string{"protocol=http", "robotlb/lb-protocol="}},
		{"Protocol", "http", []string{"protocol=http", "robotlb/lb-protocol.ssh=tcp"}},
	} {
		expectField(t, c.field, c.want, c.entries...)
	}
	if parsed, err := parseAsHCCM(managed); err == nil || !parsed.Broken(annotation.CertificateDomains) {
		t.Errorf("a managed certificate without domains: got %v", err)
	}
}

func TestOnlyRobotlbsSubnetMovesABalancer(t *testing.T) {
	for entry, kept := range map[string]bool{"private-subnet-ip-range=10.0.1.0/24": true, "robotlb/lb-subnet=10.0.1.0/24": false} {
		if expectField(t, "Subnet", "10.0.1.0/24", entry).Has(balancer.PartSubnet) != kept {
			t.Errorf("%s: want the subnet kept: %t", entry, kept)
		}
	}
}
