package policy

import (
	"errors"
	"testing"
)

func mustParse(t *testing.T, text string) *Policy {
	t.Helper()
	p, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestFirstMatchingRuleApplies(t *testing.T) {
	p := mustParse(t, `
rules:
  - {maxBalancers: 1, namespaces: [kube-system, "team-[a-c]?"]}
  - {maxBalancers: 2, namespaces: [tenant-*], namespaceSelector: {matchLabels: {paid: true}}}
  - {maxBalancers: 3, namespaces: [tenant-*]}
  - maxBalancers: 4
    namespaceSelector:
      matchExpressions:
        - {key: tier, operator: In, values: [a, b]}
        - {key: zone, operator: NotIn, values: [x]}
        - {key: owner, operator: Exists}
        - {key: exempt, operator: DoesNotExist}
`)
	type set = map[string]string
	for _, test := range []struct {
		namespace   string
		labels      set
		rule        int
		needsLabels bool
	}{
		{"kube-system", set{"tier": "a", "owner": ""}, 1, false},
		{"team-b1", nil, 1, false},
		{"team-d1", nil, 0, true},
		{"tenant-a", set{"paid": "true"}, 2, true},
		{"tenant-a", nil, 3, true},
		{"my-tenant-a", set{"paid": "true"}, 0, true},
		{"web", set{"tier": "b", "owner": ""}, 4, true},
		{"web", set{"tier": "c", "owner": ""}, 0, true},
		{"web", set{"tier": "b", "owner": "", "zone": "x"}, 0, true},
		{"web", set{"tier": "b"}, 0, true},
		{"web", set{"tier": "b", "owner": "", "exempt": ""}, 0, true},
	} {
		got := 0
		if rule := p.RuleFor(test.namespace, test.labels); rule != nil {
			got = *rule.Limits.MaxBalancers
		}
		if needs := p.NeedsLabels(test.namespace); got != test.rule || needs != test.needsLabels {
			t.Errorf("%+v: got rule %d, needs labels %v", test, got, needs)
		}
	}
}

func TestEmptySelectorMatchesAllWithoutLabels(t *testing.T) {
	p := mustParse(t, "rules: [{namespaceSelector: {}}]")
	if rule := p.RuleFor("web", nil); rule == nil || !rule.Limits.Applies {
		t.Errorf("rule = %v, want one that applies", rule)
	}
	if p.NeedsLabels("web") || !p.UsesSelectors() {
		t.Errorf("needs labels %v, uses selectors %v; want false and true", p.NeedsLabels("web"), p.UsesSelectors())
	}
	if mustParse(t, "rules: [{namespaces: [web]}]").UsesSelectors() {
		t.Error("a policy of names uses selectors")
	}
}

func TestNoRulesLimitNothing(t *testing.T) {
	limitsNothing := func(p *Policy) bool {
		return p.RuleFor("web", nil) == nil && !p.NeedsLabels("web") && !p.UsesSelectors() && p.Len() == 0
	}
	if !limitsNothing(nil) {
		t.Error("a nil policy limits something")
	}
	for _, text := range []string{"{}", "rules: []"} {
		if p := mustParse(t, text); !limitsNothing(p) {
			t.Errorf("%q gave %+v, want no rules", text, p)
		}
	}
}

func TestAnEmptyFileIsAnError(t *testing.T) {
	for _, text := range []string{"", "\uFEFF\r\n", "# Tenants\n---\n"} {
		if _, err := Parse([]byte(text)); !errors.Is(err, errEmpty) {
			t.Errorf("%q gave the error %v", text, err)
		}
	}
}
