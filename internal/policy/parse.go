package policy

import (
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"

	"robotlb/internal/yamlfile"
)

// MaxBytes limits a policy, with each YAML alias counted as the text that it stands for. A ConfigMap
// holds no more.
const MaxBytes = 1 << 20

// errEmpty keeps a file that is being written, or that a failed command left, from lifting all limits.
var errEmpty = errors.New(`line 1: the policy is empty; to limit nothing, write "rules: []"`)

// Parse reads a policy in YAML or JSON. It is strict, because a key that was passed over would be a
// limit that is not enforced. An error names the line.
func Parse(data []byte) (*Policy, error) {
	root, err := onlyDocument(data)
	if err != nil {
		return nil, err
	}
	var p Policy
	if err := (fields{"rules": into(&p.rules, listOf(readRule))}).read(value{"the policy", root}); err != nil {
		return nil, err
	}
	return &p, nil
}

func onlyDocument(data []byte) (*yaml.Node, error) {
	documents, err := yamlfile.Documents(data)
	if err != nil {
		return nil, err
	}
	var root *yaml.Node
	for doc := range documents {
		switch next, _, err := doc.Nodes(MaxBytes); {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", doc.Place(), err)
		case isNull(next):
		case root != nil:
			return nil, errorAt(next, "a second document begins; put all rules in one list")
		default:
			root = next
		}
	}
	if root == nil {
		return nil, errEmpty
	}
	return root, nil
}

func readRule(v value) (scopedRule, error) {
	rule := scopedRule{Rule: Rule{Limits: Limits{Applies: true}}}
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
