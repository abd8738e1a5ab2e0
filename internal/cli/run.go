package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"robotlb/internal/options"
)

func (a *app) runCommand() *cobra.Command {
	return &cobra.Command{
		Use:   options.RunCommand,
		Short: "Run the operator, which creates, changes and deletes balancers",
		Args:  noArguments("stray argument; a boolean flag takes its value as --flag=false"),
		RunE:  func(*cobra.Command, []string) error { return a.operate() },
	}
}

func (a *app) operate() error {
	o, err := a.settings.Resolve(a.Env)
	if err != nil {
		return err
	}
	return a.Operate(o)
}

// withoutCommand runs the operator only for a Deployment that names no command, as those of earlier
// releases and of the Rust robotlb do. Anywhere else it would be a second operator, with other settings.
func (a *app) withoutCommand(root *cobra.Command, _ []string) error {
	if !a.settings.HasKubeconfig() && a.IsPodsProgram() {
		return a.operate()
	}
	printUsage(root)
	if root.Flags().NFlag() > 0 {
		return errors.New(`flags need a command; to start the operator with them, use "robotlb run"`)
	}
	return nil
}
