package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"robotlb/internal/balancer"
	"robotlb/internal/cli/adoption"
)

type adoptFlags struct {
	commonFlags
	balancer, fromCluster string
	yes, deleteReplaced   bool
	timeout               time.Duration
}

func (a *app) adoptCommand() *cobra.Command {
	f := adoptFlags{commonFlags: commonFlags{output: outputText}}
	command := &cobra.Command{
		Use:   "adopt [NAMESPACE/NAME]",
		Short: "Move balancers, and so their addresses, to the Services of this cluster",
		Long: "Gives a balancer of any cluster or tool to a Service here, and waits until the\n" +
			"operator serves the address. It first shows what will change, and asks. It needs\n" +
			"a token that may write. If it is interrupted, run it again.",
		Example: "  PROGRAM adopt shop/web --balancer 4711\n" +
			"  PROGRAM adopt --from-cluster blue --context green",
		ValidArgsFunction: a.completeService,
		RunE: func(command *cobra.Command, arguments []string) error {
			return a.adopt(command.Context(), f, arguments)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.balancer, "balancer", "", "The `name or ID` of the balancer that the Service is to have.")
	flags.StringVar(&f.fromCluster, "from-cluster", "", "Give each Service the balancer of its namesake in the cluster with this `name or ID`.")
	flags.BoolVarP(&f.yes, "yes", "y", false, "Do not ask.")
	flags.BoolVar(&f.deleteReplaced, "delete-replaced", false, "Afterwards, delete the balancers that the Services had before, without asking.")
	flags.DurationVar(&f.timeout, "timeout", 10*time.Minute, "Stop waiting after this `duration`. The operator goes on.")
	flags.StringVarP(&f.namespace, "namespace", "n", "", "The Service's `namespace`. With --from-cluster, move only the Services in it.")
	f.registerSettings(command)
	return command
}

// service returns the one that the arguments name, which is zero for --from-cluster.
func (f adoptFlags) service(arguments []string) (balancer.Key, error) {
	if f.fromCluster != "" && f.balancer == "" && len(arguments) == 0 {
		return balancer.Key{}, nil
	}
	if f.fromCluster == "" && f.balancer != "" && len(arguments) == 1 {
		if key, valid := parseKey(arguments[0], f.namespace); valid && (f.namespace == "" || f.namespace == key.Namespace) {
			return balancer.Key(key), nil
		}
	}
	return balancer.Key{}, errors.New("give either one Service as NAMESPACE/NAME and --balancer NAME_OR_ID, or only --from-cluster NAME_OR_ID")
}

func (a *app) adopt(ctx context.Context, f adoptFlags, arguments []string) error {
	key, err := f.service(arguments)
	if err != nil {
		return err
	}
	o, err := a.resolve(f.commonFlags)
	if err != nil {
		return err
	}
	s, err := a.connect(ctx, o, f.commonFlags)
	if err != nil {
		return err
	}
	m := mover{session: s, say: func(spans ...span) { _ = a.print(outputText, line(spans)) }}
	report, refusal := m.prepare(ctx, f, key)
	if err := a.print(outputText, report); err != nil {
		return err
	}
	if refusal != nil {
		return fmt.Errorf("nothing was changed: %w", refusal)
	}
	answers := bufio.NewScanner(a.Stdin)
	switch {
	case f.yes || !report.changesAnything():
	case !a.StdinIsTerminal:
		return errors.New("nothing was changed: there is no terminal to ask at; add --yes")
	case !a.confirm(answers, "Make these changes?"):
		return errors.New("nothing was changed")
	}
	if err := m.handOver(ctx, report.moves); err != nil {
		return fmt.Errorf("%w. Run the command again to finish", err)
	}
	if err := m.await(ctx, report.moves, f.timeout); err != nil {
		return err
	}
	return m.deleteReplaced(ctx, report.moves, func(question string) bool {
		return f.deleteReplaced || !f.yes && a.StdinIsTerminal && a.confirm(answers, question)
	})
}

func (a *app) confirm(answers *bufio.Scanner, question string) bool {
	fmt.Fprint(a.Stdout, question, " [y/N] ")
	return answers.Scan() && slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answers.Text())))
}

// choose returns the moves that the flags ask for, and the Services that they leave out.
func (f adoptFlags) choose(cluster adoption.Cluster, key balancer.Key) ([]adoption.Move, []balancer.Key, error) {
	if f.fromCluster != "" {
		return cluster.FromCluster(f.fromCluster, f.namespace)
	}
	move, err := cluster.OfBalancer(key, f.balancer)
	return []adoption.Move{move}, nil, err
}
