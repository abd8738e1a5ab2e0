package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/cluster"
	"robotlb/internal/slicex"
)

const (
	completionName = "completion"
	// completionTimeout is short, because the shell takes no input meanwhile.
	completionTimeout = 3 * time.Second
)

func completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   completionName + " bash|zsh|fish|powershell",
		Short: "Print a script with which the shell completes commands, flags and Services",
		Long: "Prints a script with which the shell completes robotlb's commands, flags and Services.\n\n" +
			"\"kubectl robotlb\" needs no script of its own. kubectl completes it once a link to this\n" +
			"program, named " + pluginCompletionProgram + ", is on the PATH.",
		Example:               "  source <(robotlb completion bash)\n  robotlb completion fish | source",
		DisableFlagsInUseLine: true,
		ValidArgs:             []string{"bash", "zsh", "fish", "powershell"},
		RunE: func(command *cobra.Command, arguments []string) error {
			root, out := command.Root(), command.OutOrStdout()
			switch strings.Join(arguments, " ") {
			case "bash":
				return root.GenBashCompletionV2(out, true)
			case "zsh":
				return root.GenZshCompletion(out)
			case "fish":
				return root.GenFishCompletion(out, true)
			case "powershell":
				return root.GenPowerShellCompletionWithDesc(out)
			default:
				return fmt.Errorf("completion takes one shell: %s", strings.Join(command.ValidArgs, ", "))
			}
		},
	}
}

// registerCompletions completes the values of flags, in each command that has them.
func (a *app) registerCompletions(root *cobra.Command) {
	for _, command := range append([]*cobra.Command{root}, root.Commands()...) {
		for flag, complete := range map[string]cobra.CompletionFunc{
			"context":   a.completeContext,
			"namespace": a.completeNamespace,
			"output":    cobra.FixedCompletions([]string{outputText, outputJSON}, cobra.ShellCompDirectiveNoFileComp),
		} {
			// It fails only where the command lacks the flag, or has inherited it.
			_ = command.RegisterFlagCompletionFunc(flag, complete)
		}
	}
}

func (a *app) completeContext(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	config, _ := a.settings.Kubernetes().RawConfig()
	return completions(slices.Collect(maps.Keys(config.Contexts)), typed)
}

// completeNamespace takes the namespaces from the Services, because listing them would need another RBAC permission.
func (a *app) completeNamespace(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return completions(a.nameServices(command.Context(), "", (*corev1.Service).GetNamespace), typed)
}

func (a *app) completeService(command *cobra.Command, arguments []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(arguments) > 0 {
		return completions(nil, typed)
	}
	namespace, name := command.Flag("namespace").Value.String(), (*corev1.Service).GetName
	if typedNamespace, _, found := strings.Cut(typed, "/"); found || namespace == "" {
		name = func(service *corev1.Service) string { return service.Namespace + "/" + service.Name }
		if found {
			namespace = typedNamespace
		}
	}
	return completions(a.nameServices(command.Context(), namespace, name), typed)
}

// nameServices names each Service of type LoadBalancer. It reports no error, which would garble the line being typed.
func (a *app) nameServices(ctx context.Context, namespace string, name func(*corev1.Service) string) (names []string) {
	config, err := cluster.Config(a.settings.Kubernetes())
	if err != nil {
		return nil
	}
	kubernetes, err := cluster.NewClient(config)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	_ = eachObject(ctx, kubernetes, &corev1.ServiceList{}, "Services", namespace, func(service *corev1.Service) {
		if service.Spec.Type == corev1.ServiceTypeLoadBalancer {
			names = append(names, name(service))
		}
	})
	return names
}

func completions(all []string, typed string) ([]string, cobra.ShellCompDirective) {
	matches := slicex.Filter(all, func(word string) bool { return strings.HasPrefix(word, typed) })
	slices.Sort(matches)
	return slices.Compact(matches), cobra.ShellCompDirectiveNoFileComp
}
