package cli

import (
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

// The names under which kubectl looks for a plugin, and for the program that completes its arguments.
const (
	pluginProgram           = "kubectl-robotlb"
	pluginCompletionProgram = "kubectl_complete-robotlb"
)

// actAsPlugin adapts the command line if the program has one of those names.
func (a *app) actAsPlugin(root *cobra.Command) {
	switch strings.TrimSuffix(strings.ToLower(filepath.Base(a.Program)), ".exe") {
	case pluginProgram:
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl robotlb"}
	case pluginCompletionProgram:
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, a.Args...))
	}
}
