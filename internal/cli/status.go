package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"robotlb/internal/balancer"
	"robotlb/internal/cli/preview"
	"robotlb/internal/desired"
	"robotlb/internal/lbsync"
	"robotlb/internal/notice"
	"robotlb/internal/options"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/ratelimit"
)

type statusFlags struct {
	commonFlags
	unhealthy, detailedExitCode bool
}

func (a *app) statusCommand() *cobra.Command {
	var f statusFlags
	command := &cobra.Command{
		Use:   "status [NAMESPACE/NAME]",
		Short: "Show each Service's balancer, health and price, and what is billed but unused",
		Long: "Shows each Service's balancer, its health and its price; this cluster's retained\n" +
			"and orphaned balancers; and the request budget left. It writes nothing to Hetzner\n" +
			"or Kubernetes, and works with a read-only token.\n\n" +
			"Given a Service, it follows the path from its address to its Pods, and says where\n" +
			"that breaks and what is likely to fix it. That also works without a token, or with\n" +
			"access to the Service's namespace only, and then says what it could not see.",
		Example: "  PROGRAM status --unhealthy\n" +
			"  PROGRAM status shop/web\n" +
			"  kubectl -n robotlb exec deploy/robotlb -- robotlb status",
		ValidArgsFunction: a.completeService,
		RunE: func(command *cobra.Command, arguments []string) error {
			if len(arguments) > 0 {
				return a.statusOfService(command.Context(), f, arguments)
			}
			err := a.status(command.Context(), f)
			if apierrors.IsForbidden(err) || errors.Is(err, options.ErrNoToken) {
				return fmt.Errorf("%w. robotlb status NAMESPACE/NAME works without that", err)
			}
			return err
		},
	}
	command.Flags().SortFlags = false
	command.Flags().BoolVar(&f.unhealthy, "unhealthy", false, "List each unhealthy target with Hetzner's reason. The JSON always has them.")
	command.Flags().BoolVar(&f.detailedExitCode, "detailed-exitcode", false, "Exit with 2 if the path of a Service is broken, and with 1 for errors.")
	f.register(command, "Only this `namespace`, instead of all.")
	return command
}

func (a *app) status(ctx context.Context, f statusFlags) error {
	o, err := a.resolve(f.commonFlags)
	if err != nil {
		return err
	}
	s, err := a.connect(ctx, o, f.commonFlags)
	if err != nil {
		return err
	}
	subjects, err := s.liveSubjects(ctx, f.namespace)
	if err != nil {
		return err
	}
	result, err := s.predict(ctx, subjects)
	if err != nil {
		return err
	}
	leftovers, err := s.leftovers(ctx, result, f.namespace)
	if err != nil {
		return err
	}
	types, err := s.readTypes(ctx, result.outcomes...)
	if err != nil {
		return err
	}
	report := newStatusReport(result, leftovers, types)
	report.listUnhealthy = f.unhealthy
	if report.Broken, err = s.brokenPaths(ctx, result, f.namespace); err != nil {
		return err
	}
	if len(report.Broken) > 0 && f.detailedExitCode {
		a.exit = exitBroken
	}
	if budget, known := s.hetzner.Gate().Budget(); known {
		report.Budget = &budget
	}
	return a.print(f.output, report)
}

// leftovers are those of one namespace, or of all for the empty one.
func (s *session) leftovers(ctx context.Context, f prediction, namespace string) (owner.Leftovers, error) {
	leftovers, err := lbsync.LookUp(ctx, s.hetzner, func(project plan.Snapshot) (owner.Leftovers, owner.Lookups) {
		return s.settings.Survey(project.Project, s.surveyed, f.nodes, f.applied.In).Leftovers()
	})
	if err != nil {
		return leftovers, explainRead(err)
	}
	isElsewhere := func(l owner.Leftover) bool {
		return namespace != "" && owner.LabelledFor(l.Balancer).Namespace != namespace
	}
	for _, list := range []*[]owner.Leftover{&leftovers.Retained, &leftovers.Orphans, &leftovers.External} {
		*list = slices.DeleteFunc(*list, isElsewhere)
	}
	return leftovers, nil
}

// statusReport is the output of status. Scripts read its JSON, so fields are
// only ever added, and no array is null.
type statusReport struct {
	Setup    setupReport       `json:"setup"`
	Services []serviceStatus   `json:"services"`
	Retained []leftoverReport  `json:"retained"`
	Orphans  []leftoverReport  `json:"orphans"`
	External []leftoverReport  `json:"external"`
	Budget   *ratelimit.Budget `json:"budget"`
	Settings settingsReport    `json:"settings"`
	Broken   []brokenPath      `json:"broken"`

	listUnhealthy bool
}

// state is one of the constants below, or the reason of what is wrong.
type state string

const (
	stateReady     state = "Ready"
	statePending   state = "Pending"
	stateReleasing state = "Releasing"
	stateUnhealthy state = "Unhealthy"
)

type serviceStatus struct {
	Namespace string            `json:"namespace"`
	Name      string            `json:"name"`
	State     state             `json:"state"`
	Balancer  *balancerReport   `json:"balancer"`
	Targets   targetCounts      `json:"targets"`
	Unhealthy []unhealthyTarget `json:"unhealthy"`
	Error     *notice.Notice    `json:"error"`
	Warnings  []notice.Notice   `json:"warnings"`
	// SmallerType is nil unless auto has grown the balancer beyond what it needs now.
	SmallerType *smallerType `json:"smallerType"`
}

type targetCounts struct {
	Healthy   int `json:"healthy"`
	Unhealthy int `json:"unhealthy"`
	Unknown   int `json:"unknown"`
	Total     int `json:"total"`
	// Idle targets are meant to fail their check: their node has no ready endpoint, or is being drained.
	Idle int `json:"idle"`
}

type unhealthyTarget struct {
	Target string `json:"target"`
	// Node is empty for a target that is no node of the cluster.
	Node       string `json:"node"`
	Port       int    `json:"port"`
	Reason     string `json:"reason"`
	HTTPStatus int    `json:"httpStatus"`
}

type leftoverReport struct {
	// Namespace and Name are those of the last Service. A shared balancer has no Name.
	Namespace string          `json:"namespace"`
	Name      string          `json:"name"`
	Balancer  *balancerReport `json:"balancer"`
	// DeleteCommand is empty if another cluster or tool may still want the balancer.
	DeleteCommand  string `json:"deleteCommand"`
	EarlierCluster bool   `json:"earlierCluster"`
}

func newStatusReport(f prediction, leftovers owner.Leftovers, types balancer.Project) statusReport {
	report := statusReport{
		Setup: newSetupReport(f.setup), Settings: f.settings, Services: []serviceStatus{},
		Retained: newLeftoverReports(leftovers.Retained), Orphans: newLeftoverReports(leftovers.Orphans), External: newLeftoverReports(leftovers.External),
	}
	priced := pricedBalancers{}
	for _, outcome := range f.outcomes {
		if outcome.Role != desired.Ignore || outcome.Title.LeftAlone() {
			service := newServiceStatus(outcome, types)
			priced.countOnce(service.Balancer, outcome.Group)
			report.Services = append(report.Services, service)
		}
	}
	return report
}

func newLeftoverReports(balancers []owner.Leftover) []leftoverReport {
	reports := make([]leftoverReport, len(balancers))
	for i, b := range balancers {
		reports[i] = leftoverReport{owner.LabelledFor(b.Balancer).Namespace, owner.LabelledFor(b.Balancer).Name, newBalancerReport(b.Balancer), "", b.OfEarlierCluster}
		if !b.Doubtful {
			reports[i].DeleteCommand = b.DeleteCommand()
		}
	}
	return reports
}

func newServiceStatus(o preview.Outcome, types balancer.Project) serviceStatus {
	status := serviceStatus{
		Namespace: o.Service.Namespace, Name: o.Service.Name, Balancer: newBalancerReport(o.Balancer),
		Unhealthy: []unhealthyTarget{}, Error: o.Failure, Warnings: orEmpty(o.Warnings), SmallerType: newSmallerType(o, types),
	}
	if b := o.Balancer; b != nil {
		status.Targets = targetCounts{Unknown: len(b.Reached()), Total: len(b.Reached())}
	}
	if report := o.Checks; report != nil {
		counts := report.Counts
		status.Targets = targetCounts{counts.Healthy, counts.Unhealthy, counts.Unknown, status.Targets.Total, counts.Idle}
		for _, f := range report.Failures {
			status.Unhealthy = append(status.Unhealthy, unhealthyTarget{f.Target.String(), f.Node, f.Port, f.Detail, f.HTTPStatus})
		}
	}
	condition := o.Condition
	if last, reported := o.LastReport(); reported {
		last.Message = "The operator last reported: " + last.Message
		if last.Reason.Class() == notice.Failure {
			status.Error = &last
		} else {
			status.Warnings = append(status.Warnings, last)
		}
		if !condition.Reason.Degrades() {
			condition = &last
		}
	}
	if status.State = state(notice.OtherController); !o.Title.LeftAlone() {
		status.State = status.state(o.Role, condition, o.Checks)
	}
	return status
}

// state follows the condition, which is nil for a Service that only has to lose its finalizer.
func (s serviceStatus) state(role desired.Role, condition *notice.Notice, checks *balancer.HealthReport) state {
	switch {
	case s.Error != nil:
		return state(s.Error.Reason)
	case condition != nil && condition.Reason.Degrades():
		return state(condition.Reason)
	case role == desired.Release:
		return stateReleasing
	case checks != nil && hasFailingPort(*checks):
		return stateUnhealthy
	case condition.Reason != notice.BalancerReady:
		return statePending
	default:
		return stateReady
	}
}

// hasFailingPort reports whether some port has no healthy target although one should pass its check.
func hasFailingPort(checks balancer.HealthReport) bool {
	return slices.ContainsFunc(checks.Failures, func(failure balancer.CheckFailure) bool {
		return slices.ContainsFunc(checks.Down, func(listener balancer.Listener) bool { return listener.Port == failure.Port })
	})
}
