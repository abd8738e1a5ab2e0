package resolve_test

import (
	"cmp"
	"strings"
	"testing"

	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/policy"
	"robotlb/internal/resolve"
)

func only(items ...string) policy.Allowed { return policy.Allowed{Limited: true, Items: items} }

func TestLimitsAreJudgedByNamesAlone(t *testing.T) {
	type (
		limits = policy.Limits
		spec   = desired.Spec
		wide   = desired.Wide
	)
	certificates := func(names ...string) []desired.Port { return []desired.Port{{}, {Certificates: names}} }
	domains := func(names ...string) []desired.Port { return []desired.Port{{}, {Domains: names}} }
	for name, c := range map[string]struct {
		limits limits
		spec   spec
		// denies and doubts are words of the error and of the one warning.
		denies, doubts string
	}{
		"no limit":                       {limits{}, spec{Wide: wide{Type: "lb31", Zone: "us-east", Network: "any", PrimaryIPs: []string{"a"}, Public: true}, Retains: true}, "", ""},
		"a type in any case":             {limits{Types: only("LB21")}, spec{Wide: wide{Type: "lb21"}}, "", ""},
		"another type":                   {limits{Types: only("lb11", "lb21")}, spec{Wide: wide{Type: "lb31"}}, `"lb31". Allowed types: lb11, lb21`, ""},
		"a type by ID":                   {limits{Types: only("lb11")}, spec{Wide: wide{Type: "3"}}, "", `balancer type "3"`},
		"auto has a ceiling":             {limits{Types: only("lb11")}, spec{Wide: wide{Type: "auto"}}, "", ""},
		"auto without any type":          {limits{Types: only()}, spec{Wide: wide{Type: "auto"}}, "Allowed types: none", ""},
		"another location":               {limits{Locations: only("fsn1")}, spec{Wide: wide{Location: "hel1"}}, `location "hel1"`, ""},
		"a zone":                         {limits{Locations: only("fsn1")}, spec{Wide: wide{Zone: "eu-central"}}, "", "Allowed locations: fsn1"},
		"a zone without any location":    {limits{Locations: only()}, spec{Wide: wide{Zone: "eu-central"}}, "Allowed locations: none", ""},
		"the location of a Primary IP":   {limits{Locations: only("fsn1")}, spec{Wide: wide{Location: "hel1", PrimaryIPs: []string{"a"}}}, "", "Allowed locations: fsn1"},
		"no network needs no leave":      {limits{Networks: only()}, spec{}, "", ""},
		"another network":                {limits{Networks: only("tenants")}, spec{Wide: wide{Network: "main"}}, `network "main"`, ""},
		"another network's ID":           {limits{Networks: only("1")}, spec{Wide: wide{Network: "2"}}, `network "2"`, ""},
		"a name against an ID":           {limits{Networks: only("tenants", "1")}, spec{Wide: wide{Network: "main"}}, "", `network "main"`},
		"an ID against an empty list":    {limits{Networks: only()}, spec{Wide: wide{Network: "1"}}, "Allowed networks: none", ""},
		"a later certificate":            {limits{Certificates: only("a")}, spec{Ports: certificates("a", "b")}, `certificate "b"`, ""},
		"a doubt is raised once":         {limits{Certificates: only("a")}, spec{Ports: certificates("7", "7")}, "", `certificate "7"`},
		"a domain below the wildcard":    {limits{CertificateDomains: only("*.apps.example.com")}, spec{Ports: domains("a.b.apps.example.com")}, "", ""},
		"the domain above it":            {limits{CertificateDomains: only("*.apps.example.com")}, spec{Ports: domains("a.apps.example.com", "apps.example.com")}, `"apps.example.com"`, ""},
		"another Primary IP":             {limits{PrimaryIPs: only("192.0.2.1")}, spec{Wide: wide{PrimaryIPs: []string{"2001:db8::/64"}}}, `Primary IP "2001:db8::/64"`, ""},
		"an address against a name":      {limits{PrimaryIPs: only("spare")}, spec{Wide: wide{PrimaryIPs: []string{"192.0.2.1"}}}, "", `Primary IP "192.0.2.1"`},
		"public":                         {limits{NoPublic: true}, spec{Wide: wide{Public: true}}, "a public balancer", ""},
		"private and deleted":            {limits{NoPublic: true, NoRetain: true}, spec{}, "", ""},
		"retained":                       {limits{NoRetain: true}, spec{Retains: true}, "kept after its Service", ""},
		"protected":                      {limits{NoRetain: true}, spec{Wide: wide{Protect: true}}, "delete protection", ""},
		"a doubt does not hide a denial": {limits{Networks: only("1"), NoPublic: true}, spec{Wide: wide{Network: "main", Public: true}}, "a public balancer", `network "main"`},
	} {
		c.spec.Limits, c.spec.Type = c.limits, cmp.Or(c.spec.Type, "lb11")
		state := resolve.Offline(desired.State{Role: desired.Serve, Spec: c.spec})
		warnings, err := state.Warnings, state.Err
		if (err != nil) != (c.denies != "") || err != nil && (notice.From(err).Reason != notice.PolicyDenied || !strings.Contains(err.Error(), c.denies)) {
			t.Errorf("%s: got the error %v, want %q", name, err, c.denies)
		}
		if len(warnings) != min(len(c.doubts), 1) || len(warnings) > 0 && !strings.Contains(warnings[0].Message, c.doubts) {
			t.Errorf("%s: got the warnings %v, want %q", name, warnings, c.doubts)
		}
	}
}
