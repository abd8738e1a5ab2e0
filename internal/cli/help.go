package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"robotlb/internal/options"
	"robotlb/internal/slicex"
)

// thisProgram stands in an example for the words that start the program, which differ for a kubectl plugin.
const thisProgram = "PROGRAM"

// connectionFlags are the settings that the commands' own help repeats.
var connectionFlags = []string{"kubeconfig", "context", "hcloud-token", "hcloud-token-file"}

// printHelp replaces cobra's single long list of flags, in which a command's own few flags would be
// hard to find.
func printHelp(command *cobra.Command, _ []string) {
	var h help
	h.usage(command)
	h.examples(command)
	switch {
	case !command.HasParent(), command.Name() == options.RunCommand:
		h.allSettings(command.Root())
	case command.Name() != completionName:
		h.ownFlags(command)
	}
	fmt.Fprint(command.OutOrStdout(), h.String())
}

// printUsage leaves out the settings, which would push the commands off the screen.
func printUsage(root *cobra.Command) {
	var h help
	h.usage(root)
	fmt.Fprintf(&h, "\n%[1]s COMMAND --help describes a command, and %[1]s --help lists the settings.\n", root.DisplayName())
	fmt.Fprint(root.OutOrStdout(), h.String())
}

type help struct{ strings.Builder }

func (h *help) usage(command *cobra.Command) {
	fmt.Fprintf(h, "%s\n\nUsage:\n", cmp.Or(command.Long, command.Short))
	if command.HasParent() {
		fmt.Fprintf(h, "  %s\n", command.UseLine())
		return
	}
	fmt.Fprintf(h, "  %[1]s COMMAND [flags]\n  %[1]s --version\n\nCommands:\n", command.DisplayName())
	for _, child := range command.Commands() {
		if child.IsAvailableCommand() {
			fmt.Fprintf(h, "  %-11s %s\n", child.Name(), child.Short)
		}
	}
}

func (h *help) examples(command *cobra.Command) {
	if command.Example != "" {
		fmt.Fprintf(h, "\nExamples:\n%s\n", strings.ReplaceAll(command.Example, thisProgram, command.Root().DisplayName()))
	}
}

func (h *help) ownFlags(command *cobra.Command) {
	h.flags("Flags", command.LocalFlags(), func(flag *pflag.Flag) bool { return flag.Name != "help" })
	h.flags("Connection", command.Root().PersistentFlags(), isConnection)
	fmt.Fprintf(h, "\nAll other settings of the operator apply too; %s --help lists them. They are\n"+
		"taken from its Deployment, except the token and the endpoint. A flag or variable overrides them.\n", command.Root().DisplayName())
}

func (h *help) allSettings(root *cobra.Command) {
	h.WriteString("\nA flag overrides its variable.\n")
	settings := root.PersistentFlags()
	h.flags("Connection", settings, isConnection)
	h.flags("Operator", settings, func(flag *pflag.Flag) bool { return !isConnection(flag) && settingOf(flag).Annotation == "" })
	h.flags("Defaults for Services without the annotation", settings, func(flag *pflag.Flag) bool { return settingOf(flag).Annotation != "" })
}

func isConnection(flag *pflag.Flag) bool { return slices.Contains(connectionFlags, flag.Name) }

// settingOf returns the zero Setting for a flag that has no variable.
func settingOf(flag *pflag.Flag) options.Setting {
	setting, _ := slicex.Find(options.Table, func(s options.Setting) bool { return s.Flag == flag.Name })
	return setting
}

func (h *help) flags(heading string, set *pflag.FlagSet, belongs func(*pflag.Flag) bool) {
	fmt.Fprintf(h, "\n%s:\n", heading)
	set.VisitAll(func(flag *pflag.Flag) {
		if belongs(flag) {
			h.flag(flag)
		}
	})
}

func (h *help) flag(flag *pflag.Flag) {
	valueName, usage := pflag.UnquoteUsage(flag)
	title := strings.TrimSpace("--" + flag.Name + " " + strings.ToUpper(valueName))
	if flag.Shorthand != "" {
		title = "-" + flag.Shorthand + ", " + title
	}
	if setting := settingOf(flag); setting.Variable != "" {
		title, usage = fmt.Sprintf("%-40s %s", title, setting.Variable), strings.ReplaceAll(setting.Meaning, "`", "")
	}
	if !slices.Contains([]string{"", "false", "[]"}, flag.DefValue) {
		usage += " If unset: " + flag.DefValue + "."
	}
	fmt.Fprintf(h, "  %s\n", title)
	const indent, width = "     ", 88
	line := indent
	for word := range strings.FieldsSeq(usage) {
		if len(line)+1+len(word) > width {
			fmt.Fprintln(h, line)
			line = indent
		}
		line += " " + word
	}
	fmt.Fprintln(h, line)
}
