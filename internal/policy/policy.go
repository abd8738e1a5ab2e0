// Package policy reads the administrator's rules on what each namespace may ask for, finds the rule
// of a namespace, and judges what is asked by that rule's Limits.
package policy

import (
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"robotlb/internal/annotation"
)

// Policy is an ordered list of rules. It never changes once parsed. A nil Policy has no rules.
type Policy struct {
	rules []scopedRule
}

// Unusable stands in for a policy that has never been loaded. It gives every namespace a rule that is Unknown.
var Unusable = &Policy{rules: []scopedRule{{Rule: Rule{Limits: Limits{Applies: true, Unknown: true}}}}}

// Rule is what holds in the namespaces that it matches. Callers share it and must not change it.
type Rule struct {
	Limits Limits
	// Defaults are in the order of annotation.Table.
	Defaults []Default
}

// Default replaces the cluster-wide default of one annotation. Its text is valid and not empty.
type Default struct {
	Key  annotation.Key
	Text string
}

// scopedRule is a rule with the namespaces that it is for. It has globs, a selector or both.
type scopedRule struct {
	Rule
	globs    []string
	selector labels.Selector
}

func (r scopedRule) matchesName(namespace string) bool {
	return len(r.globs) == 0 || slices.ContainsFunc(r.globs, func(glob string) bool {
		matched, _ := path.Match(glob, namespace) // Parse has rejected malformed globs.
		return matched
	})
}

func (p *Policy) all() []scopedRule {
	if p == nil {
		return nil
	}
	return p.rules
}

// RuleFor returns the first rule that matches a namespace, or nil.
func (p *Policy) RuleFor(namespace string, namespaceLabels map[string]string) *Rule {
	for i, rule := range p.all() {
		if rule.matchesName(namespace) && (rule.selector == nil || rule.selector.Matches(labels.Set(namespaceLabels))) {
			return &p.rules[i].Rule
		}
	}
	return nil
}

// NeedsLabels reports whether RuleFor looks at the labels of a namespace. It does not if the name
// alone decides, or if the first selector reached is the empty one.
func (p *Policy) NeedsLabels(namespace string) bool {
	for _, rule := range p.all() {
		if rule.matchesName(namespace) {
			return rule.selector != nil && !rule.selector.Empty()
		}
	}
	return false
}

// UsesSelectors reports whether any rule has a namespaceSelector, even an empty one.
func (p *Policy) UsesSelectors() bool {
	return slices.ContainsFunc(p.all(), func(rule scopedRule) bool { return rule.selector != nil })
}

// Len returns the number of rules.
func (p *Policy) Len() int { return len(p.all()) }
