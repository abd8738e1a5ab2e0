package policy

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"robotlb/internal/annotation"
)

const (
	fullYAML = `rules:
  - namespaces: [tenant-*]
    defaults: {LB-Retries: 2, lb-public-interface: false, Robotlb/balancer-type: auto}
    types: [LB11, lb21]
    locations: [fsn1]
    networks: [Tenants, 77]
    certificates: []
    certificateDomains: ["*.Apps.example.com."]
    primaryIPs: ["2001:DB8:0::1"]
    public: false
    retain: true
    maxBalancers: 0
    sharedBalancers: [databases]
`
	fullJSON = `	{
	"rules":[{
		"namespaces":["tenant-*"],
		"defaults":{"lb-retries":2,"lb-public-interface":"false","robotlb\/balancer-type":"auto"},
		"types":["lb11","lb21"],"locations":["fsn1"],"networks":["Tenants",77],"certificates":[],
		"certificateDomains":["*.apps.example.com"],"primaryIPs":["2001:db8::1"],
		"public":false,"retain":true,"maxBalancers":0,"sharedBalancers":["databases"]
	}]
}`
	merging = `rules:
  - &base {namespaces: [a], types: &small [lb11], public: false}
  - {<<: *base, namespaces: [b], public: true}
  - {<<: [{retain: false, public: true}, *base], namespaces: [c], types: *small}
`
)

func only(items ...string) Allowed { return Allowed{Limited: true, Items: items} }

func TestEveryKeyInEveryFormat(t *testing.T) {
	want := Limits{
		Applies: true, Types: only("lb11", "lb21"), Locations: only("fsn1"), Networks: only("Tenants", "77"),
		Certificates: only(), CertificateDomains: only("*.apps.example.com"), PrimaryIPs: only("2001:db8::1"),
		NoPublic: true, MaxBalancers: new(0), SharedBalancers: []string{"databases"},
	}
	for name, text := range map[string]string{
		"YAML":          fullYAML,
		"markers":       "---\n" + fullYAML + "---\n# nothing\n",
		"BOM and CRLF":  "\uFEFF" + strings.ReplaceAll(fullYAML, "\n", "\r\n"),
		"CR":            strings.ReplaceAll(fullYAML, "\n", "\r"),
		"UTF-16":        "\xff\xfe" + strings.Join(strings.Split(fullYAML, ""), "\x00") + "\x00",
		"JSON":          fullJSON,
		"JSON with BOM": "\uFEFF" + fullJSON,
		"at the limit":  fullYAML + strings.Repeat("#", MaxBytes-len(fullYAML)),
	} {
		t.Run(name, func(t *testing.T) {
			rule := mustParse(t, text).RuleFor("tenant-a", nil)
			if diff := cmp.Diff(want, rule.Limits); diff != "" {
				t.Errorf("limits (-want +got):\n%s", diff)
			}
			var defaults []string
			for _, d := range rule.Defaults {
				defaults = append(defaults, string(d.Key.Name)+"="+d.Text)
			}
			if diff := cmp.Diff([]string{"balancer-type=auto", "lb-public-interface=false", "lb-retries=2"}, defaults); diff != "" {
				t.Errorf("defaults (-want +got):\n%s", diff)
			}
		})
	}
}

func TestAliasesAndMerges(t *testing.T) {
	p := mustParse(t, merging)
	for namespace, want := range map[string]Limits{
		"a": {Applies: true, Types: only("lb11"), NoPublic: true},
		"b": {Applies: true, Types: only("lb11")},
		"c": {Applies: true, Types: only("lb11"), NoRetain: true},
	} {
		if diff := cmp.Diff(want, p.RuleFor(namespace, nil).Limits); diff != "" {
			t.Errorf("%s (-want +got):\n%s", namespace, diff)
		}
	}
}

func TestEveryClusterWideDefaultCanBeGiven(t *testing.T) {
	for _, key := range annotation.Table {
		if key.Default == "" {
			continue
		}
		_, err := Parse([]byte(ruleWith(fmt.Sprintf("defaults: {%s: %q}", key.Name, key.Default))))
		if (err == nil) != (key.Variable != "") {
			t.Errorf("%s, with the variable %q: %v", key.Name, key.Variable, err)
		}
	}
}

func TestDefaultsThatTheirRuleMayAllow(t *testing.T) {
	mustParse(t, ruleWith("defaults: {lb-network: 77, lb-certificates: none, deletion-policy: delete, lb-delete-protection: false}",
		"networks: [tenants]", "certificates: []", "retain: false"))
}

// ruleWith returns a policy in which the given lines begin at line 3.
func ruleWith(lines ...string) string {
	return "rules:\n  - namespaces: [a]\n    " + strings.Join(lines, "\n    ") + "\n"
}

func expression(text string) string {
	return ruleWith("namespaceSelector:", "  matchExpressions:", "    - "+text)
}

func aliasBomb() string {
	text := "a0: &a0 [x, x]\n"
	for i := range 64 {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	return text
}

var mistakes = []struct {
	text string
	line int
	want string
}{
	{"rule: []", 1, `no key "rule"; the nearest is rules`},
	{"- namespaces: [a]", 1, "the policy must be a map"},
	{"rules:\n", 1, "leave it out, or write []"},
	{"rules: {namespaces: [a]}", 1, "rules must be a list"},
	{"rules:\n  - a", 2, "a rule must be a map"},
	{"rules: []\n---\nrules: []", 3, "a second document"},
	{"rules: [", 1, "invalid yaml"},
	{"rules:\n\t- a", 2, "indent with spaces"},
	{"rules: []\n# caf\xe9", 2, "UTF-8"},
	{"rules: []\n\x00", 2, "control character"},
	{"rules: &r\n  - *r", 2, "inside its own anchor"},
	{aliasBomb(), 18, "larger than 1 MiB"},
	{"rules:\n  - types: [lb11]", 2, "names no namespaces"},
	{"rules:\n  - namespaces: []", 2, "would never apply"},
	{"rules:\n  - namespaces:\n    public: true", 2, "namespaces has no value"},
	{"rules:\n  - namespaces: [Tenant-*]", 2, "lower-case"},
	{"rules:\n  - namespaces: [tenant-.*]", 2, "a glob such as"},
	{"rules:\n  - namespaces: ['a[b']", 2, "a glob such as"},
	{"rules:\n  - namespaces: ['a*[b-]']", 2, "a glob such as"},
	{"rules:\n  - namespaces: [*-prod]", 2, "begins with *: put it in quotes"},
	{ruleWith("certificateDomains: [*.example.com]"), 3, "begins with *: put it in quotes"},
	{ruleWith("maxbalancer: 1"), 3, "the nearest is maxBalancers"},
	{ruleWith("domains: []"), 3, "the nearest is certificateDomains"},
	{ruleWith("types: []", "types: [lb11]"), 4, `"types" is already set on line 3`},
	{ruleWith("[a]: b"), 3, "a key of a rule must be"},
	{ruleWith("<<: a"), 3, "what << merges must be a map"},
	{ruleWith("types:", "public: true"), 3, "leave it out, or write []"},
	{ruleWith("types: lb11"), 3, "types must be a list"},
	{ruleWith("types:", "  - lb11", "  - lb 21"), 5, "a type such as lb11"},
	{ruleWith("types: [Auto]"), 3, "auto is not a type"},
	{ruleWith("locations: [null]"), 3, "a location such as fsn1, but is empty"},
	{ruleWith("networks: [none]"), 3, "write [] to allow none"},
	{ruleWith("networks: [!a b]"), 3, "the YAML tag"},
	{ruleWith(`certificates: ["*"]`), 3, "leave the list out"},
	{ruleWith("primaryIPs: [[a]]"), 3, "but is a list"},
	{ruleWith("certificateDomains: [a.*.example.com]"), 3, "one domain such as"},
	{ruleWith("certificateDomains: ['a.example,b.example']"), 3, "one domain such as"},
	{ruleWith("sharedBalancers: ['cluster:db']"), 3, `without "cluster:"`},
	{ruleWith(`public: "false"`), 3, "true or false, without quotes"},
	{ruleWith("retain:"), 3, "true or false"},
	{ruleWith("maxBalancers: -1"), 3, "from 0 up"},
	{ruleWith("maxBalancers: 1.5"), 3, "a whole number"},
	{ruleWith("namespaceSelector:"), 3, "namespaceSelector must be a map"},
	{ruleWith("namespaceSelector: {labels: {a: b}}"), 3, "the nearest is matchLabels"},
	{ruleWith("namespaceSelector: {matchLabels: {a b: c}}"), 3, `key: Invalid value: "a b"`},
	{ruleWith("namespaceSelector: {matchLabels: {a: b*}}"), 3, `Invalid value: "b*"`},
	{expression("{key: a}"), 4, `"" is not a valid label selector operator`},
	{expression("{key: a, operator: in, values: [b]}"), 4, `"in" is not a valid label selector operator`},
	{expression("{key: a, operator: In}"), 4, "values set can't be empty"},
	{expression("{key: a, operator: Exists, values: [b]}"), 4, "values set must be empty"},
	{expression("{operator: Exists}"), 4, "name part must be non-empty"},
	{ruleWith("namespaceSelector: {matchLabels: {a: }}"), 3, "a must be one piece of text"},
	{ruleWith("defaults: {location: fsn1}"), 3, "the nearest is lb-location"},
	{ruleWith("defaults: {lb-hostname: a.example}"), 3, "set it on each Service"},
	{ruleWith("defaults: {lb-protocol.443: https}"), 3, "cannot be for one port"},
	{ruleWith("defaults:", "  lb-retries: 1", "  robotlb/LB-retries: 2"), 5, "already set on line 4"},
	{ruleWith("defaults: {lb-retries: 9}"), 3, "from 1 to 5"},
	{ruleWith("defaults: {lb-network: ' '}"), 3, "or none"},
	{ruleWith("defaults: {lb-certificates: [a, b]}"), 3, "comma-separated"},
	{ruleWith("defaults: {lb-network-zone: eu-central, lb-location: hel1}"), 3, "both set the balancers' location"},
	{ruleWith("defaults: {balancer-type: LB31}", "types: [lb11, lb21]"), 3, "(types: lb11, lb21)"},
	{ruleWith("defaults: {balancer-type: auto}", "types: []"), 3, "(types: none)"},
	{ruleWith("defaults: {lb-location: hel1}", "locations: [fsn1]"), 3, "(locations: fsn1)"},
	{ruleWith("defaults: {lb-network: a}", "networks: []"), 3, "(networks: none)"},
	{ruleWith("defaults: {lb-certificates: a}", "certificates: []"), 3, "(certificates: none)"},
	{ruleWith("defaults: {lb-public-interface: yes}", "public: false"), 3, "(public: false)"},
	{ruleWith("defaults: {deletion-policy: Retain}", "retain: false"), 3, "(retain: false)"},
	{ruleWith("defaults: {lb-delete-protection: true}", "retain: false"), 3, "(retain: false)"},
}

func TestMistakesNameTheLineAndTheFix(t *testing.T) {
	for _, test := range mistakes {
		p, err := Parse([]byte(test.text))
		if p != nil || err == nil || !regexp.MustCompile(fmt.Sprintf(`\bline %d\b`, test.line)).MatchString(err.Error()) || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%.100q: got %v, want line %d and %q", test.text, err, test.line, test.want)
		}
	}
}

func TestSizeLimit(t *testing.T) {
	if _, err := Parse([]byte("rules: []\n" + strings.Repeat("#", MaxBytes))); err == nil || !strings.Contains(err.Error(), "larger than 1 MiB") {
		t.Errorf("got %v, want the limit", err)
	}
}
