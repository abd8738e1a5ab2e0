package policyfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/utils/clock"

	"robotlb/internal/policy"
)

const (
	oneRule  = "rules:\n  - namespaces: [a]\n"
	twoRules = oneRule + "  - namespaces: [b]\n"
	misspelt = oneRule + "    type: [lb11]\n"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy.yaml")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestLoadNamesTheVariableThePathAndTheCause(t *testing.T) {
	for want, path := range map[string]string{
		"line 3":            writeFile(t, misspelt),
		"larger than 1 MiB": writeFile(t, oneRule+strings.Repeat("\n", policy.MaxBytes)),
		"no such file":      filepath.Join(t.TempDir(), "missing"),
		"is a directory":    t.TempDir(),
	} {
		_, err := Load(path)
		if err == nil || !strings.HasPrefix(err.Error(), "ROBOTLB_POLICY_FILE "+path+": ") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want the variable, the path and %q", err, want)
		}
	}
}

func TestNilSourceHasNoPolicy(t *testing.T) {
	var s *Source
	s.Watch(t.Context(), clock.RealClock{}, nil, nil)
	if s.Policy() != nil || s.Failing() {
		t.Errorf("policy %v, failing %v", s.Policy(), s.Failing())
	}
}
