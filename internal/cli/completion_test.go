package cli

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func executeAs(t *testing.T, program string, args ...string) result {
	var stdout, stderr strings.Builder
	exit := Run(t.Context(), Process{Program: program, Args: args, Stdout: &stdout, Stderr: &stderr})
	return result{stdout.String(), stderr.String(), exit}
}

func TestHelpOfThePluginNamesKubectl(t *testing.T) {
	for _, program := range []string{"/usr/local/bin/kubectl-robotlb", "kubectl-robotlb.EXE"} {
		executeAs(t, program, "--help").expect(t, exitOK, "Usage:\n  kubectl robotlb COMMAND")
		executeAs(t, program, "status", "--help").expect(t, exitOK,
			"Usage:\n  kubectl robotlb status [", "\n  kubectl robotlb status shop/web", "exec deploy/robotlb -- robotlb status")
		executeAs(t, program, "plan", "--wrong").expect(t, exitError, "see kubectl robotlb plan --help")
	}
	executeAs(t, "bin/robotlb", "plan", "--help").expect(t, exitOK, "\n  robotlb plan --context").lacks(t, "kubectl robotlb")
}

func TestCompletionScripts(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		executeAs(t, "robotlb", "completion", shell).expect(t, exitOK, "# "+shell+" completion", "robotlb")
	}
	executeAs(t, "robotlb", "completion").expect(t, exitError, "takes one shell: bash, zsh")
}

func TestCompletionNeedsNoToken(t *testing.T) {
	w := newWorld(t)
	w.addService("web")
	w.addService("mqtt")
	w.addService("database", func(service *corev1.Service) { service.Spec.Type = corev1.ServiceTypeNodePort })
	for typed, want := range map[string]string{
		"status ":                           "shop/mqtt shop/web",
		"status shop/w":                     "shop/web",
		"status other/":                     "",
		"status -n shop ":                   "mqtt web",
		"status shop/web ":                  "",
		"plan -n ":                          "shop",
		"plan -o ":                          "text json",
		"plan --context ":                   "envtest",
		"status --kubeconfig no-such-file ": "",
	} {
		args := append([]string{"--kubeconfig", w.reader}, strings.Split(typed, " ")...)
		r := executeAs(t, pluginCompletionProgram, args...)
		// The last line tells the shell not to offer files.
		if got := strings.Join(strings.Fields(r.stdout), " "); got != strings.TrimSpace(want+" :4") {
			t.Errorf("%q: want %q, got %s", typed, want, r)
		}
	}
}
