package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	token = "secret0token0secret0token0secret0token0secret0token0secret0token"
	// asProgram makes the test binary run main, which spares building another.
	asProgram = "RUN_ROBOTLB_MAIN=1"
)

func TestMain(m *testing.M) {
	if slices.Contains(os.Environ(), asProgram) {
		main()
	}
	os.Exit(m.Run())
}

// invocation runs in an empty directory, with no kubeconfig and no variables but its own.
type invocation struct {
	args, env     []string
	dotEnv, stdin string
}

func (i invocation) run(t *testing.T) (output string, exit int) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), self, i.args...)
	command.Dir, command.Stdin = t.TempDir(), strings.NewReader(i.stdin)
	command.Env = append([]string{asProgram, "HOME=" + command.Dir, "GOCOVERDIR=" + t.TempDir(), "GORACE=atexit_sleep_ms=0"}, i.env...)
	if i.dotEnv != "" {
		if err := os.WriteFile(filepath.Join(command.Dir, ".env"), []byte(i.dotEnv), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	out, err := command.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	return string(out), command.ProcessState.ExitCode()
}

func TestVersion(t *testing.T) {
	if output, exit := (invocation{args: []string{"--version"}}).run(t); exit != 0 || output != "robotlb version dev\n" {
		t.Errorf("got exit code %d and %q", exit, output)
	}
}

func TestWithoutACommandNoRequestIsMade(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("got %s %s", r.Method, r.URL)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(kubeconfig, fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: test,
  clusters: [{name: test, cluster: {server: %q}}], contexts: [{name: test, context: {cluster: test}}]}`, server.URL), 0o600); err != nil {
		t.Fatal(err)
	}
	laptop := []string{"KUBECONFIG=" + kubeconfig, "ROBOTLB_HCLOUD_ENDPOINT=" + server.URL, "ROBOTLB_HCLOUD_TOKEN=" + token}
	for name, i := range map[string]invocation{
		"nothing set":       {},
		"ready to run":      {env: laptop},
		"a bad variable":    {env: append(laptop, "ROBOTLB_DEFAULT_LB_RETRIES=many")},
		"an operator flag":  {env: laptop, args: []string{"--default-network=robot"}},
		"a connection flag": {env: laptop[1:2], args: []string{"--kubeconfig", kubeconfig, "-t", token}},
	} {
		output, exit := i.run(t)
		hasFlags := len(i.args) > 0
		if !strings.Contains(output, "Usage:\n  robotlb COMMAND") || strings.Contains(output, token[:12]) ||
			(exit != 0) != hasFlags || strings.Contains(output, `use "robotlb run"`) != hasFlags {
			t.Errorf("%s: got exit code %d and\n%s", name, exit, output)
		}
	}
}

func TestAMistakeGivesOneLineWithoutTheToken(t *testing.T) {
	withToken := []string{"ROBOTLB_HCLOUD_TOKEN=" + token}
	run := []string{"run"}
	tests := map[string]struct {
		invocation
		want string
	}{
		"bad variable":              {invocation{args: run, env: append(withToken, "ROBOTLB_DEFAULT_LB_RETRIES=many")}, "ROBOTLB_DEFAULT_LB_RETRIES"},
		"bad flag":                  {invocation{args: []string{"status", "--resync-interval=soon"}, env: withToken}, "ROBOTLB_RESYNC_INTERVAL (--resync-interval)"},
		"unusable policy":           {invocation{args: []string{"plan"}, env: append(withToken, "ROBOTLB_POLICY_FILE=.env"), dotEnv: "# No rules yet\n"}, "ROBOTLB_POLICY_FILE .env: line 1"},
		"no token":                  {invocation{args: run}, "ROBOTLB_HCLOUD_TOKEN (--hcloud-token) is not set"},
		"no cluster":                {invocation{args: run, env: withToken}, "set KUBECONFIG or --kubeconfig"},
		"no cluster for plan":       {invocation{args: []string{"plan"}, env: withToken}, "set KUBECONFIG or --kubeconfig"},
		"token with a space":        {invocation{args: []string{"run", "-t", token + " x"}}, "ROBOTLB_HCLOUD_TOKEN (--hcloud-token) is invalid"},
		"token as the file's path":  {invocation{args: run, env: []string{"ROBOTLB_HCLOUD_TOKEN_FILE=" + token}}, "ROBOTLB_HCLOUD_TOKEN_FILE"},
		"token without its flag":    {invocation{args: []string{token}}, "stray argument"},
		"token after run":           {invocation{args: []string{"run", token}}, "stray argument"},
		"token after a command":     {invocation{args: []string{"status", token}}, "takes one Service"},
		"token after a wrong short": {invocation{args: []string{"-T" + token}}, "unknown shorthand flag"},
		"token after a wrong long":  {invocation{args: []string{"plan", "--token=" + token}}, "unknown flag: --token"},
		"near miss":                 {invocation{args: run, env: append(withToken, "ROBOTLB_DEFAULT_NETWROK=net")}, "did you mean ROBOTLB_DEFAULT_NETWORK?"},
		"near miss for plan":        {invocation{args: []string{"plan", "--offline", "-f", "-"}, env: []string{"robotlb_hcloud_token=" + token}}, "did you mean ROBOTLB_HCLOUD_TOKEN?"},
		"near miss for status":      {invocation{args: []string{"status"}, env: []string{"ROBOLB_HCLOUD_TOKEN=" + token}}, "did you mean ROBOTLB_HCLOUD_TOKEN?"},
		"tracing flag":              {invocation{args: []string{"run", "--tracing-enabled"}, env: withToken}, "unknown flag: --tracing-enabled"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			output, exit := test.run(t)
			if exit != 1 || strings.Count(output, "\n") != 1 || !strings.Contains(output, test.want) || strings.Contains(output, token[:12]) {
				t.Errorf("want exit code 1 and one line with %q and no token, got %d and %q", test.want, exit, output)
			}
		})
	}
}

func TestHelpHidesTheToken(t *testing.T) {
	for _, args := range [][]string{{"--help"}, {"run", "--help"}, {"plan", "--help"}, {"status", "-h"}, {"help", "plan"}} {
		output, exit := invocation{args: append(args, "-t", token), env: []string{"ROBOTLB_HCLOUD_TOKEN=" + token}}.run(t)
		if exit != 0 || !strings.Contains(output, "ROBOTLB_HCLOUD_TOKEN") || strings.Contains(output, token[:12]) {
			t.Errorf("%v: got exit code %d and\n%s", args, exit, output)
		}
	}
}

func TestFlagBeatsVariableAndDotEnvIsNotRead(t *testing.T) {
	i := invocation{
		args:   []string{"plan", "--offline", "-f", "-"},
		stdin:  "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer, loadBalancerClass: other, ports: [{port: 80}]}}",
		dotEnv: "ROBOTLB_LOAD_BALANCER_CLASS=from-file\n",
	}
	expect := func(class string) {
		t.Helper()
		if output, exit := i.run(t); exit != 0 || !strings.Contains(output, `robotlb serves "`+class+`"`) {
			t.Errorf("want class %s, got exit code %d and\n%s", class, exit, output)
		}
	}
	expect("robotlb")
	i.env = []string{"ROBOTLB_LOAD_BALANCER_CLASS=from-variable"}
	expect("from-variable")
	i.args = append(i.args, "--load-balancer-class=from-flag")
	expect("from-flag")
}
