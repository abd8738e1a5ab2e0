package annotation

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/labels"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

var algorithm = choice("least-connections or round-robin", map[string]balancer.Algorithm{
	"leastconnections": balancer.LeastConnections,
	"leastconnection":  balancer.LeastConnections,
	"leastconn":        balancer.LeastConnections,
	"roundrobin":       balancer.RoundRobin,
})

var ipMode = choice("auto, VIP or Proxy", map[string]IPMode{"auto": IPModeAuto, "vip": IPModeVIP, "proxy": IPModeProxy})

var deletionPolicy = choice("delete or retain", map[string]DeletionPolicy{"delete": Delete, "retain": Retain})

var protocol = choice("tcp, http or https", map[string]balancer.Protocol{
	"tcp": balancer.TCP, "http": balancer.HTTP, "https": balancer.HTTPS,
})

var nodePort = kind[NodePort]{"a port's name, or a whole number from 1 to 65535", Shape{Pattern: `\+\d+|[a-z0-9-]+`}, func(text string) (NodePort, error) {
	if name := strings.ToLower(text); strings.Trim(name, "0123456789") != "" && len(content.IsDNS1123Label(name)) == 0 {
		return NodePort{Name: name}, nil
	}
	n, err := number(1, 65535).parse(text)
	return NodePort{Number: n}, err
}}

// printable reads one line of at most limit characters, none of them forbidden.
func printable(allowed string, limit int, forbidden string) kind[string] {
	shape := Shape{Pattern: `[^\n` + regexp.QuoteMeta(forbidden) + `]+`}
	return kind[string]{allowed, shape, func(text string) (string, error) {
		if utf8.RuneCountInString(text) > limit || strings.ContainsAny(text, forbidden) ||
			strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }) {
			return "", errInvalid
		}
		return text, nil
	}}
}

// matching takes a pattern that also fits the text in lower case, since it serves as the Shape.
func matching(allowed, pattern string, normalize func(string) string) kind[string] {
	expression := regexp.MustCompile(whole(pattern))
	return kind[string]{allowed, Shape{Pattern: pattern}, func(text string) (string, error) {
		if text = normalize(text); expression.MatchString(text) {
			return text, nil
		}
		return "", errInvalid
	}}
}

func verbatim(text string) string { return text }

// word reads a name from Hetzner's catalogue. Whether it exists is checked later, against the API.
func word(allowed string) kind[string] {
	return matching(allowed, `[a-z0-9][a-z0-9-]{0,62}`, strings.ToLower)
}

// groupName takes what fits in a label's value.
var groupName = matching("a name of up to 63 letters, digits, inner dots, hyphens and underscores; or `cluster:` and such a name",
	`(`+balancer.ClusterGroupPrefix+`)?[a-z0-9]([a-z0-9._-]{0,61}[a-z0-9])?`, strings.ToLower)

// reference reads a name that a user gave to something in the project.
func reference(allowed string) kind[string] { return printable(allowed, 255, "") }

var (
	balancerName  = printable("one line of at most 128 characters", balancer.MaxNameLength, "")
	checkHost     = printable(`at most 128 characters, without space, % or \`, 128, ` %\`)
	checkResponse = printable("one line of at most 256 characters", 256, "")
	cookieName    = matching("1 to 100 letters, digits, dots, hyphens and underscores", `[A-Za-z0-9._-]{1,100}`, verbatim)
	statusCode    = matching("a status such as 200, 2?? or 2*", `[1-5?x][0-9?x]{2}|([1-5?x][0-9?x]?)?\*`,
		strings.NewReplacer("x", "?", "X", "?").Replace)
)

var checkPath = kind[string]{"a path of at most 256 characters, without spaces", Shape{Pattern: `\S+`}, func(text string) (string, error) {
	if strings.Contains(text, "://") && !strings.HasPrefix(text, "/") {
		return "", errInvalid
	}
	return printable("", 256, " ").parse("/" + strings.TrimPrefix(text, "/"))
}}

var hostname = kind[string]{"a DNS name such as lb.example.com", Shape{Pattern: `[a-z0-9.-]+`}, func(text string) (string, error) {
	name := strings.ToLower(strings.TrimSuffix(text, "."))
	// Kubernetes rejects a hostname that parses as an IP address, even in a non-canonical form.
	if strings.Trim(name, "0123456789.") == "" || len(content.IsDNS1123Subdomain(name)) > 0 {
		return "", errInvalid
	}
	return name, nil
}}

var fullHostname = kind[string]{hostname.allowed, hostname.shape, func(text string) (string, error) {
	name, err := hostname.parse(text)
	if err != nil || !strings.Contains(name, ".") {
		return "", errInvalid
	}
	return name, nil
}}

var domain = kind[string]{"a domain such as example.com or *.example.com", Shape{Pattern: `(\*\.)?` + hostname.shape.Pattern}, func(text string) (string, error) {
	rest, wildcard := strings.CutPrefix(text, "*.")
	name, err := fullHostname.parse(rest)
	if err == nil && wildcard {
		return "*." + name, nil
	}
	return name, err
}}

var privateIP = kind[netip.Addr]{"a private IPv4 address such as 10.0.0.5", Shape{Pattern: `(10|172|192)(\.\d+){3}`}, func(text string) (netip.Addr, error) {
	ip, err := netip.ParseAddr(text)
	if err != nil || !ip.Is4() || !ip.IsPrivate() {
		return netip.Addr{}, errInvalid
	}
	return ip, nil
}}

var subnet = kind[netip.Prefix]{"an IPv4 range such as 10.0.0.0/24", Shape{Pattern: `\d+(\.\d+){3}/\d+`}, func(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	if err != nil || !prefix.Addr().Is4() {
		return netip.Prefix{}, errInvalid
	}
	return prefix.Masked(), nil
}}

var selector = kind[labels.Selector]{"a label selector such as pool=edge,zone in (a,b),!spot", Shape{}, func(text string) (labels.Selector, error) {
	if terms := strings.Count(text, ",") + 1; terms > MaxListLength {
		return nil, fmt.Errorf("it has %d terms and values, and the limit is %d", terms, MaxListLength)
	}
	parsed, err := labels.Parse(strings.TrimRight(text, ", "))
	if err != nil {
		return nil, fmt.Errorf("the parser says %s", notice.Quote(err.Error()))
	}
	return parsed, nil
}}

// Each extra label needs a second label as its marker, and both must fit beside robotlb's own labels.
const maxExtraLabels = 16

// reservedLabelPrefixes include those by which Hetzner's cloud controller manager and Cluster API claim a balancer.
var reservedLabelPrefixes = []string{balancer.LabelPrefix, "hetzner.cloud/", "hcloud-ccm/", "caph-cluster-"}

var extraLabels = kind[balancer.Labels]{
	fmt.Sprintf("up to %d labels such as team=web,env=prod", maxExtraLabels),
	Shape{},
	func(text string) (balancer.Labels, error) {
		pairs, err := split(text, maxExtraLabels)
		if err != nil {
			return nil, err
		}
		parsed := balancer.Labels{}
		for _, pair := range pairs {
			key, value, _ := strings.Cut(pair, "=")
			key, value = strings.TrimSpace(key), strings.TrimSpace(value)
			if len(content.IsLabelKey(key)) > 0 || len(content.IsLabelValue(value)) > 0 {
				return nil, fmt.Errorf("%s is not a valid label: names and values may have up to 63 letters, digits and inner dots, hyphens or underscores", notice.Quote(pair))
			}
			if slices.ContainsFunc(reservedLabelPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
				return nil, fmt.Errorf("the prefix of %s is reserved for Hetzner, or for a controller that marks its balancers with it", notice.Quote(key))
			}
			parsed[key] = value
		}
		return parsed, nil
	},
}
