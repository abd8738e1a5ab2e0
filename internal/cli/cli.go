// Package cli is robotlb's command line: run, which starts the operator; plan and status,
// which read Kubernetes and Hetzner and write to neither; and adopt, which hands balancers over.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/notice"
	"robotlb/internal/options"
)

// The exit codes.
const (
	exitOK      = 0
	exitError   = 1
	exitChanges = 2
	exitBroken  = 2
)

// Process holds everything that the command line takes from its environment.
type Process struct {
	// Program is the path by which the process was started.
	Program string
	// Args does not include the program's name.
	Args []string
	// Env is in the form of os.Environ.
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// StdinIsTerminal says that somebody can answer a question.
	StdinIsTerminal bool
	Version         string
	// Operate runs the operator.
	Operate func(options.Options) error
	// IsPodsProgram reports whether the process is what a Pod was made to run, and has that Pod's credentials.
	IsPodsProgram func() bool
}

// app is one run of the command line.
type app struct {
	Process
	settings *options.Flags
	// exit is the exit code, set by a command that has already printed its result.
	exit int
}

// Run returns the exit code.
func Run(ctx context.Context, process Process) int {
	a := &app{Process: process}
	if err := a.rootCommand().ExecuteContext(ctx); err != nil {
		a.printError(err.Error())
		return exitError
	}
	return a.exit
}

func (a *app) printError(text string) {
	fmt.Fprintln(a.Stderr, "robotlb:", notice.Escape(strings.ReplaceAll(text, "\n", "; ")))
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "robotlb",
		Long:              "robotlb gives each Service of type LoadBalancer a Hetzner Cloud Load Balancer.",
		Version:           a.Version,
		Args:              noArguments("unknown command or stray argument; a boolean flag takes its value as --flag=false"),
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE:              a.withoutCommand,
	}
	// Never nil, which would make cobra fall back on os.Args.
	root.SetArgs(append([]string{}, a.Args...))
	a.actAsPlugin(root)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	root.SetHelpFunc(printHelp)
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		// The parser's error quotes an unknown short flag in full, which would print the token
		// after an easy mistake such as "-Ttoken".
		cause, _, _ := strings.Cut(err.Error(), " in -")
		return fmt.Errorf("%s; see %s --help", cause, command.CommandPath())
	})
	a.settings = options.Register(root.PersistentFlags())
	root.AddCommand(a.runCommand(), a.planCommand(), a.statusCommand(), a.adoptCommand(), completionCommand())
	a.registerCompletions(root)
	return root
}

// noArguments rejects positional arguments without quoting them, since one may be a token whose
// flag was forgotten.
func noArguments(message string) cobra.PositionalArgs {
	return func(command *cobra.Command, arguments []string) error {
		if len(arguments) > 0 {
			return fmt.Errorf("%s. See %s --help", message, command.CommandPath())
		}
		return nil
	}
}

// commonFlags are the flags that plan, status and adopt share.
type commonFlags struct {
	namespace     string
	output        string
	settingsFrom  string
	localSettings bool
}

const (
	outputText = "text"
	outputJSON = "json"
)

func (f *commonFlags) register(command *cobra.Command, namespaceUsage string) {
	command.Flags().StringVarP(&f.namespace, "namespace", "n", "", namespaceUsage)
	command.Flags().StringVarP(&f.output, "output", "o", outputText, "The `format`: text or json.")
	f.registerSettings(command)
}

func (f *commonFlags) registerSettings(command *cobra.Command) {
	command.Flags().StringVar(&f.settingsFrom, "settings-from", "", "Take the operator's settings from the Deployment `namespace/name`, instead of looking for it.")
	command.Flags().BoolVar(&f.localSettings, "local-settings", false, "Take no settings from the operator's Deployment.")
}

// parseKey reads NAMESPACE/NAME, or only NAME if there is a namespace.
func parseKey(text, namespace string) (key types.NamespacedName, valid bool) {
	if !strings.Contains(text, "/") {
		text = namespace + "/" + text
	}
	key.Namespace, key.Name, _ = strings.Cut(text, "/")
	return key, len(content.IsDNS1123Label(key.Namespace)) == 0 && len(content.IsDNS1123Subdomain(key.Name)) == 0
}

// resolve checks the flags and the operator's settings.
func (a *app) resolve(f commonFlags) (options.Options, error) {
	if f.output != outputText && f.output != outputJSON {
		return options.Options{}, errors.New("--output (-o) must be text or json")
	}
	if f.namespace != "" && len(content.IsDNS1123Label(f.namespace)) > 0 {
		return options.Options{}, errors.New("--namespace (-n) must be the name of a namespace: lower-case letters, digits and inner hyphens")
	}
	if err := f.checkSettingsFlags(); err != nil {
		return options.Options{}, err
	}
	o, err := a.settings.Resolve(a.Env)
	for _, warning := range o.Warnings {
		a.printError(warning)
	}
	return o, err
}
