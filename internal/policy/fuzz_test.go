package policy

import (
	"regexp"
	"testing"

	"robotlb/internal/annotation"
)

func FuzzParse(f *testing.F) {
	for _, text := range []string{fullYAML, fullJSON, merging, expression("{key: a, operator: NotIn, values: [b]}")} {
		f.Add([]byte(text), "tenant-a")
	}
	for _, mistake := range mistakes {
		f.Add([]byte(mistake.text), "a")
	}
	oneLine := regexp.MustCompile(`^(document \d+ \()?line [1-9]\P{Cc}+$`)
	f.Fuzz(func(t *testing.T, data []byte, namespace string) {
		p, err := Parse(data)
		if err != nil {
			if !oneLine.MatchString(err.Error()) {
				t.Fatalf("the error %q is not one line that names a line", err)
			}
			return
		}
		rule := p.RuleFor(namespace, nil)
		if !p.NeedsLabels(namespace) && rule != p.RuleFor(namespace, map[string]string{"a": "b"}) {
			t.Fatal("labels that were not needed changed the rule")
		}
		for _, rule := range p.rules {
			values := annotation.BuiltInDefaults()
			for _, d := range rule.Defaults {
				if err := values.SetDefault(d.Key, d.Key.Variable, d.Text); err != nil || values.Origin(d.Key.Name).Level != annotation.Cluster {
					t.Fatalf("the accepted default %s=%q does not apply: %v", d.Key.Name, d.Text, err)
				}
			}
			for _, pattern := range rule.Limits.CertificateDomains.Items {
				if !rule.Limits.AllowsDomain(pattern) {
					t.Fatalf("the pattern %q does not allow itself", pattern)
				}
			}
		}
	})
}
