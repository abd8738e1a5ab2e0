package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"robotlb/internal/cli/deployment"
	"robotlb/internal/notice"
	"robotlb/internal/options"
	"robotlb/internal/policy"
)

// lookupTimeout bounds each request for the operator's settings.
const lookupTimeout = 30 * time.Second

// settingsSource is where a command's settings came from, beside its flags and variables.
type settingsSource string

const (
	sourceLocal      settingsSource = "local"
	sourceDeployment settingsSource = "deployment"
	sourcePod        settingsSource = "pod"
)

// settingsReport says where the settings came from, in the output of both commands.
type settingsReport struct {
	Source     settingsSource `json:"source"`
	Deployment string         `json:"deployment"`
	// PolicyConfigMap is empty unless the policy was taken from the cluster.
	PolicyConfigMap string `json:"policyConfigMap"`
	// Taken are the variables whose value is the Deployment's, and Overridden those that are given here with another.
	Taken      []string `json:"taken"`
	Overridden []string `json:"overridden"`
	Warnings   []string `json:"warnings"`

	// why explains sourceLocal. Without it, the text says nothing.
	why string
}

func newSettingsReport(source settingsSource) settingsReport {
	return settingsReport{Source: source, Taken: []string{}, Overridden: []string{}, Warnings: []string{}}
}

func (r *settingsReport) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

func (r *settingsReport) render(p *printer) {
	var text string
	switch {
	case r.Source == sourceDeployment:
		text = "from Deployment " + r.Deployment
		if r.PolicyConfigMap != "" {
			text += ", with the policy in ConfigMap " + r.PolicyConfigMap
		}
		if len(r.Overridden) > 0 {
			text += "; overridden here: " + strings.Join(r.Overridden, ", ")
		}
	case r.why != "":
		text = "from flags and variables only, since " + r.why
	default:
		return
	}
	p.gap()
	p.line(styled(faint, "Settings: "+text+"."))
	for _, warning := range r.Warnings {
		p.line(styled(yellow, "  warning: "), plain(warning))
	}
}

// effective are the settings that a command works with.
type effective struct {
	options.Options
	policy *policy.Policy
	report settingsReport
}

// inherit lays the local settings over those of the operator's Deployment, if there is one to use.
func (a *app) inherit(ctx context.Context, config *rest.Config, f commonFlags, local effective) (effective, error) {
	given := a.settings.Given(a.Env)
	switch {
	case f.localSettings:
		local.report.why = "--local-settings is given"
		return local, nil
	// The chart and the manifests always set this variable, which no command has a use for.
	case f.settingsFrom == "" && a.hasVariable(options.Prefix+"LEADER_ELECTION_NAMESPACE"):
		local.report.Source = sourcePod
		return local, nil
	}
	config = rest.CopyConfig(config)
	config.Timeout = lookupTimeout
	cluster, err := kubernetes.NewForConfig(config)
	if err != nil {
		return local, err
	}
	operator, err := a.chooseOperator(ctx, cluster, f, &local.report)
	if operator == nil {
		return local, err
	}
	theirs, e := operator.Read(ctx, cluster), local
	if e.Options, err = a.settings.ResolveOver(theirs.Variables, a.Env); err != nil {
		return e, fmt.Errorf("with the settings of Deployment %s: %w. Override that with a flag, or leave them all out with --local-settings", operator, err)
	}
	e.report.Source, e.report.Deployment = sourceDeployment, operator.String()
	if trouble := operator.Trouble(); trouble != "" {
		e.report.warn("%s", trouble)
	}
	e.noteVariables(theirs, given)
	e.inheritPolicy(theirs.Policy, given)
	return e, nil
}

func (a *app) hasVariable(name string) bool {
	return slices.ContainsFunc(a.Env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
}

// chooseOperator returns nil, and puts the cause in the report, unless exactly one Deployment qualifies.
func (a *app) chooseOperator(ctx context.Context, cluster kubernetes.Interface, f commonFlags, report *settingsReport) (*deployment.Operator, error) {
	const choose = "--settings-from NAMESPACE/NAME"
	if key, named := parseKey(f.settingsFrom, ""); named {
		operator, err := deployment.Get(ctx, cluster, key)
		if err != nil {
			return nil, fmt.Errorf("--settings-from: %w", err)
		}
		return &operator, nil
	}
	search, err := deployment.Find(ctx, cluster)
	switch {
	case apierrors.IsForbidden(err) && a.hasVariable("KUBERNETES_SERVICE_HOST"):
		// This is likely the operator's Pod, from manifests of the user's own.
	case apierrors.IsForbidden(err):
		report.why = "you may not list Deployments. If you may get the operator's, name it with " + choose
	case err != nil:
		report.why = fmt.Sprintf("the Deployments cannot be listed: %v", err)
	case len(search.Candidates) == 1:
		if search.Doubtful {
			report.warn("You may not check that it has the operator's RBAC permissions. If it is the operator, confirm that with --settings-from %s.", search.Candidates[0])
		}
		return &search.Candidates[0], nil
	case len(search.Candidates) > 1:
		report.why = "several Deployments run robotlb"
		report.warn("Choose one of %s with %s.", listOperators(search.Candidates), choose)
	default:
		report.why = "no Deployment runs the operator"
		if len(search.Unauthorized) > 0 {
			report.warn("Skipped, because they lack the operator's RBAC permissions: %s. To use one anyway, give %s.", listOperators(search.Unauthorized), choose)
		}
	}
	return nil, nil
}

func listOperators(operators []deployment.Operator) string {
	names := make([]string, len(operators))
	for i, operator := range operators {
		names[i] = operator.String()
	}
	return notice.List(names)
}

// noteVariables reports what became of each of the operator's variables.
func (e *effective) noteVariables(theirs deployment.Settings, given map[string]string) {
	hasEffect := func(name string) bool { return e.Settings.ReplaceHCCM || !options.IsHCCMVariable(name) }
	for _, name := range slices.Sorted(maps.Keys(theirs.Variables)) {
		switch value, isGiven := given[name]; {
		case !hasEffect(name):
		case isGiven && value != theirs.Variables[name]:
			e.report.Overridden = append(e.report.Overridden, name)
		default:
			e.report.Taken = append(e.report.Taken, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(theirs.Unread)) {
		if _, isGiven := given[name]; !isGiven && hasEffect(name) {
			e.report.warn("Its %s comes from %s. Set that variable here, or this output may be wrong.", name, theirs.Unread[name])
		}
	}
	e.report.Warnings = append(e.report.Warnings, theirs.Warnings...)
}

// inheritPolicy goes on without a policy that it cannot have, so that the command still shows what it can.
func (e *effective) inheritPolicy(file *deployment.PolicyFile, given map[string]string) {
	const consequence = "No policy is applied here; give a copy with --policy-file."
	switch _, isGiven := given[options.PolicyFileVariable]; {
	case file == nil:
	case isGiven:
		e.report.Overridden = append(e.report.Overridden, options.PolicyFileVariable)
	case file.Unread != "":
		e.report.warn("Its policy is in %s. %s", file.Unread, consequence)
	default:
		parsed, err := policy.Parse(file.Text)
		if err != nil {
			e.report.warn("Its policy in ConfigMap %s is invalid, so the operator keeps the last good one or, since a restart, only follows the nodes: %v. %s", file.ConfigMap, err, consequence)
			return
		}
		e.policy, e.report.PolicyConfigMap = parsed, file.ConfigMap
	}
}

func (f commonFlags) checkSettingsFlags() error {
	switch _, valid := parseKey(f.settingsFrom, ""); {
	case f.settingsFrom == "":
		return nil
	case !valid:
		return errors.New("--settings-from must be the NAMESPACE/NAME of the operator's Deployment, such as robotlb/robotlb")
	case f.localSettings:
		return errors.New("--settings-from takes settings from the cluster, and --local-settings takes none: give only one")
	}
	return nil
}
