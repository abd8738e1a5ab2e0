package policy

import (
	"errors"

	"robotlb/internal/balancer"
)

// errEmpty keeps a file that is being written, or that a failed command left, from lifting all limits.
var errEmpty = errors.New(`line 1: the policy is empty; to limit nothing, write "rules: []"`)

// Parse reads a policy in YAML or JSON. It is strict, because a key that was passed over would be a
// limit that is not enforced. An error names the line, unless the text is larger than MaxBytes.
func Parse(data []byte) (*Policy, error) {
	root, err := document(data)
	if err != nil {
		return nil, err
	}
	if root == nil {
		return nil, errEmpty
	}
	var p Policy
	if err := (fields{"rules": into(&p.rules, listOf(readRule))}).read(value{"the policy", root}); err != nil {
		return nil, err
	}
	return &p, nil
}

func readRule(v value) (scopedRule, error) {
	rule := scopedRule{Rule: Rule{Limits: balancer.Limits{Applies: true}}}
	limits := &rule.Limits
	var defaults []writtenDefault
	v.name = "a rule"
	err := fields{
		"namespaces":         into(&rule.globs, readGlobs),
		"namespaceSelector":  into(&rule.selector, readSelector),
		"defaults":           into(&defaults, readDefaults),
		"types":              into(&limits.Types, allowed(readType)),
		"locations":          into(&limits.Locations, allowed(readLocation)),
		"networks":           into(&limits.Networks, allowed(readReference)),
		"certificates":       into(&limits.Certificates, allowed(readReference)),
		"certificateDomains": into(&limits.CertificateDomains, allowed(readDomain)),
		"primaryIPs":         into(&limits.PrimaryIPs, allowed(readPrimaryIP)),
		"public":             into(&limits.NoPublic, readDenial),
		"retain":             into(&limits.NoRetain, readDenial),
		"maxBalancers":       into(&limits.MaxBalancers, readMaximum),
		"sharedBalancers":    into(&limits.SharedBalancers, listOf(readSharedBalancer)),
	}.read(v)
	if err != nil {
		return scopedRule{}, err
	}
	if rule.globs == nil && rule.selector == nil {
		return scopedRule{}, errorAt(v.node, `the rule names no namespaces; add namespaces or namespaceSelector, or namespaces: ["*"] for all`)
	}
	rule.Defaults, err = checkDefaults(defaults, rule.Limits)
	return rule, err
}
