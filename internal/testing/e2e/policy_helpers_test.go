package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"robotlb/internal/notice"
)

// tenantWorld is a world with a policy file, whose rules are for the world's first namespace.
type tenantWorld struct {
	*world
	file string
}

// newTenantWorld returns a world without an operator. The rule is given as lines of YAML; with none, there is no rule.
func newTenantWorld(t *testing.T, rule ...string) *tenantWorld {
	t.Helper()
	w := &tenantWorld{newWorld(t), filepath.Join(t.TempDir(), "policy.yaml")}
	w.writePolicy(w.ruleText(rule))
	return w
}

func startWithRule(t *testing.T, rule ...string) *tenantWorld {
	t.Helper()
	w := newTenantWorld(t, rule...)
	w.startWithPolicy()
	return w
}

func (w *tenantWorld) startWithPolicy(settings ...string) {
	w.t.Helper()
	w.start(append(settings, "ROBOTLB_POLICY_FILE="+w.file)...)
}

func (w *tenantWorld) ruleText(rule []string) string {
	if len(rule) == 0 {
		return "rules: []"
	}
	return fmt.Sprintf("rules:\n  - namespaces: [%s]\n    %s\n", w.namespace, strings.Join(rule, "\n    "))
}

func (w *tenantWorld) writePolicy(text string) {
	w.t.Helper()
	w.must(os.WriteFile(w.file, []byte(text), 0o600))
}

// reload writes the file, and waits as long as robotlb may take to read it.
func (w *tenantWorld) reload(text string) {
	w.t.Helper()
	w.writePolicy(text)
	w.wait(time.Minute)
}

func (w *tenantWorld) setRule(rule ...string) {
	w.t.Helper()
	w.reload(w.ruleText(rule))
}

func (s *service) wantDenied(fragments ...string) {
	s.t.Helper()
	s.wantFailure(notice.PolicyDenied, fragments...)
}

// wantUnsaid checks that no event or condition of the Service has any of the texts.
func (s *service) wantUnsaid(texts ...string) {
	s.t.Helper()
	said := fmt.Sprint(s.events(), s.get().Status.Conditions)
	for _, text := range texts {
		if strings.Contains(said, text) {
			s.t.Errorf("%s was told of %q: %s", s.key.Name, text, said)
		}
	}
}
