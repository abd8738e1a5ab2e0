// Package options reads the operator's settings from flags and ROBOTLB_
// variables, and checks them all before anything starts.
package options

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"go.uber.org/zap/zapcore"
	"k8s.io/client-go/tools/clientcmd"

	"robotlb/internal/annotation"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
)

// Prefix starts every variable.
const Prefix = "ROBOTLB_"

// Options are the checked settings.
type Options struct {
	// Settings lacks the cluster's ID, which has to be read from the cluster.
	Settings          desired.Settings
	Endpoint          string
	PrimaryIPSelector string
	// PolicyFile is empty for none.
	PolicyFile string
	Resync     time.Duration
	// BudgetReserve is a percentage.
	BudgetReserve  int
	TrafficMetrics bool

	// The addresses are "0" for off.
	MetricsAddress, ProbeAddress string
	Election                     Election
	LogLevel                     zapcore.Level
	LogConsole                   bool

	// Kubernetes finds the cluster: by kubeconfig, or from inside a Pod.
	Kubernetes clientcmd.ClientConfig
	// Warnings name variables that have no effect.
	Warnings []string

	token     secret
	tokenFile string
}

// Election holds the settings of leader election.
type Election struct {
	Enabled bool
	// Namespace is empty for the Pod's own.
	Namespace string
	LeaseName string
	TTL       time.Duration
	Interval  time.Duration
}

// Flags are the registered flags, to be resolved once they are parsed.
type Flags struct {
	set                 *pflag.FlagSet
	kubeconfig, context string
}

// Register adds a flag for every setting. No variable's value becomes a flag's
// default, so that the help text cannot show the token.
func Register(set *pflag.FlagSet) *Flags {
	flags := &Flags{set: set}
	set.SortFlags = false
	for _, setting := range Table {
		flag := set.VarPF(&text{value: setting.Default, isSwitch: setting.IsSwitch}, setting.Flag, setting.shorthand,
			fmt.Sprintf("%s [%s]", strings.ReplaceAll(setting.Meaning, "`", ""), setting.Variable))
		if setting.IsSwitch {
			flag.NoOptDefVal = "true"
		}
	}
	set.StringVar(&flags.kubeconfig, "kubeconfig", "", "Path to a kubeconfig; otherwise KUBECONFIG, ~/.kube/config, or the Pod's own credentials.")
	set.StringVar(&flags.context, "context", "", "Context of the kubeconfig to use.")
	return flags
}

// text is a flag that accepts any value. Values are validated later, together with the variables,
// by parsers whose messages name the fix.
type text struct {
	value    string
	isSwitch bool
}

func (t *text) String() string { return t.value }

func (t *text) Set(value string) error {
	t.value = value
	return nil
}

func (t *text) Type() string {
	if t.isSwitch {
		return "bool"
	}
	return "value"
}

// Resolve checks every setting: a flag beats its variable, and an empty value
// counts as unset. The environment is in the form of os.Environ. The error is
// one line that names the variable.
func (f *Flags) Resolve(environment []string) (Options, error) {
	return f.resolve(f.Given(environment))
}

func (f *Flags) resolve(variables map[string]string) (Options, error) {
	unknown, err := checkNames(variables)
	if err != nil {
		return Options{}, err
	}
	o := Options{Settings: desired.Settings{Defaults: annotation.BuiltInDefaults()}, Warnings: unknown}
	for _, setting := range Table {
		value := variables[setting.Variable]
		if err := setting.apply(&o, strings.TrimSpace(value)); err != nil {
			return Options{}, setting.invalid(value, err)
		}
	}
	if err := o.Settings.Defaults.CheckPlace(); err != nil {
		return Options{}, err
	}
	if err := o.readHCCMVariables(variables); err != nil {
		return Options{}, err
	}
	o.Kubernetes = f.Kubernetes()
	return o, nil
}

// Given returns the variables that the environment or a flag sets, even to nothing. The flag wins.
func (f *Flags) Given(environment []string) map[string]string {
	values := map[string]string{}
	for _, entry := range environment {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	for _, setting := range Table {
		if flag := f.set.Lookup(setting.Flag); flag.Changed {
			values[setting.Variable] = flag.Value.String()
		}
	}
	return values
}

func (s Setting) invalid(value string, err error) error {
	if s.secret {
		return fmt.Errorf("%s (--%s) is invalid: %w", s.Variable, s.Flag, err)
	}
	return fmt.Errorf("%s (--%s) is %s: %w", s.Variable, s.Flag, notice.Quote(value), err)
}
