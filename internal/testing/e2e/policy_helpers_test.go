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

// newTenantWorld returns a world with a policy file and without an operator. The rule is for the world's first
// namespace, and is given as lines of YAML; with none, there is no rule.
func newTenantWorld(t *testing.T, rule ...string) *world {
	t.Helper()
	w := newWorld(t)
	w.policyFile = filepath.Join(t.TempDir(), "policy.yaml")
	w.writePolicy(w.ruleText(rule))
	return w
}

func startWithRule(t *testing.T, rule ...string) *world {
	t.Helper()
	w := newTenantWorld(t, rule...)
	w.startWithPolicy()
	return w
}

func (w *world) startWithPolicy(settings ...string) {
	w.t.Helper()
	w.start(append(settings, "ROBOTLB_POLICY_FILE="+w.policyFile)...)
}

func (w *world) ruleText(rule []string) string {
	if len(rule) == 0 {
		return "rules: []"
	}
	return fmt.Sprintf("rules:\n  - namespaces: [%s]\n    %s\n", w.namespace, strings.Join(rule, "\n    "))
}

func (w *world) writePolicy(text string) {
	w.t.Helper()
	w.must(os.WriteFile(w.policyFile, []byte(text), 0o600))
}

// reload writes the file, and waits as long as robotlb may take to read it.
func (w *world) reload(text string) {
	w.t.Helper()
	w.writePolicy(text)
	w.wait(time.Minute)
}

func (w *world) setRule(rule ...string) {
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
