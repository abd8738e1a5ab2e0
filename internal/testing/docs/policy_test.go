package docs

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"robotlb/internal/cli"
)

func TestThePolicyExampleGivesTheOutputShown(t *testing.T) {
	blocks := readPage(t, "docs/multi-tenancy.md").blocks
	values, service, console := blocks[0].text, blocks[1].text, blocks[2].text
	var parsed struct {
		Policy json.RawMessage `json:"policy"`
	}
	check(t, yaml.Unmarshal([]byte(values), &parsed))
	t.Chdir(t.TempDir())
	check(t, os.WriteFile("policy.yaml", parsed.Policy, 0o600))
	command, shown, _ := strings.Cut(console, "\n")
	plan := func(manifest string) (string, int) {
		check(t, os.WriteFile("web.yaml", []byte(manifest), 0o600))
		var output strings.Builder
		exit := cli.Run(t.Context(), cli.Process{Args: strings.Fields(strings.TrimPrefix(command, "$ robotlb")), Stdout: &output, Stderr: &output})
		return strings.TrimSpace(output.String()), exit
	}

	if output, exit := plan(service); output != strings.TrimSpace(shown) || exit != 1 {
		t.Errorf("exit code %d and the output:\n%s", exit, output)
	}
	if output, exit := plan(strings.Replace(service, "lb31", "lb11", 1)); exit != 0 || strings.Contains(output, "warning") {
		t.Errorf("with an allowed type, exit code %d and the output:\n%s", exit, output)
	}
}
