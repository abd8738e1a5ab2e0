package policy

import (
	"strings"
	"testing"

	"robotlb/internal/balancer"
)

func TestAllowedByNameOrID(t *testing.T) {
	project := balancer.Project{Networks: []balancer.Network{{ID: 77, Name: "tenants"}}}
	for _, test := range []struct {
		allowed Allowed
		want    bool
		text    string
	}{
		{Allowed{}, true, "any"},
		{Allowed{Limited: true}, false, "none"},
		{Allowed{true, []string{"other", "TENANTS"}}, true, "other, TENANTS"},
		{Allowed{true, []string{"77"}}, true, "77"},
		{Allowed{true, []string{"7", "tenant"}}, false, "7, tenant"},
		{Allowed{true, strings.Split("abcdefghijkl", "")}, false, "a, b, c, d, e, f, g, h, i, j and 2 more"},
	} {
		if got := (Limits{Networks: test.allowed}).Judge(Ask{Kind: Network, Name: "tenants", ID: 77}, project) == nil; got != test.want {
			t.Errorf("%s allows the network: %v, want %v", test.text, got, test.want)
		}
		if got := test.allowed.String(); got != test.text {
			t.Errorf("described as %q, want %q", got, test.text)
		}
	}
}

func TestAllowedDomains(t *testing.T) {
	limits := Limits{CertificateDomains: Allowed{true, []string{"*.apps.example.com", "example.org"}}}
	for domain, want := range map[string]bool{
		"a.apps.example.com":      true,
		"a.b.apps.example.com":    true,
		"A.Apps.Example.COM.":     true,
		"*.apps.example.com":      true,
		"*.a.apps.example.com":    true,
		"example.org":             true,
		"apps.example.com":        false,
		".apps.example.com":       false,
		"myapps.example.com":      false,
		"*.example.com":           false,
		"a.apps.example.com.test": false,
		"www.example.org":         false,
		"*.example.org":           false,
	} {
		if got := limits.AllowsDomain(domain); got != want {
			t.Errorf("%s allowed: %v, want %v", domain, got, want)
		}
		if !(Limits{}).AllowsDomain(domain) {
			t.Errorf("%s is denied without limits", domain)
		}
	}
}
