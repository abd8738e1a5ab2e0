// Package options reads the operator's settings from flags and ROBOTLB_
// variables, and checks them all before anything starts.
package options

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/joho/godotenv"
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
	Resync            time.Duration
	// BudgetReserve is a percentage.
	BudgetReserve int

	// The addresses are "0" for off.
	MetricsAddress, ProbeAddress string
	Election                     Election
	LogLevel                     zapcore.Level
	LogConsole                   bool

	// Kubernetes finds the cluster: by kubeconfig, or from inside a Pod.
	Kubernetes clientcmd.ClientConfig
	// Warnings name variables that look misspelt or have no effect.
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
		flag.Hidden = setting.Ignored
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

// LoadDotEnv adds the variables of a .env file in the working directory to those that are not set.
func LoadDotEnv() error {
	err := godotenv.Load()
	if _, unreadable := errors.AsType[*fs.PathError](err); err == nil || unreadable {
		return nil
	}
	// The parser's own message quotes the file, which may hold the token.
	return errors.New("the .env file in the working directory cannot be parsed: expected lines of NAME=value")
}

// Resolve checks every setting: a flag beats its variable, and an empty value
// counts as unset. The environment is in the form of os.Environ. The error is
// one line that names the variable.
func (f *Flags) Resolve(environment []string) (Options, error) {
	variables := map[string]string{}
	o := Options{Settings: desired.Settings{Defaults: annotation.BuiltInDefaults()}}
	for _, entry := range environment {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, Prefix) {
			variables[name] = value
			o.warnIfMisspelt(name)
		}
	}
	for _, setting := range Table {
		value := variables[setting.Variable]
		if flag := f.set.Lookup(setting.Flag); flag.Changed {
			value = flag.Value.String()
		}
		if err := setting.apply(&o, strings.TrimSpace(value)); err != nil {
			return Options{}, setting.invalid(value, err)
		}
	}
	defaults := o.Settings.Defaults
	if location, zone := defaults.Origin(annotation.Location), defaults.Origin(annotation.NetworkZone); min(location.Level, zone.Level) > annotation.BuiltIn {
		return Options{}, fmt.Errorf("%s and %s both say where balancers go: unset one", location, zone)
	}

	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	o.Kubernetes = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.context})
	return o, nil
}

func (s Setting) invalid(value string, err error) error {
	if s.secret {
		return fmt.Errorf("%s (--%s) is invalid: %w", s.Variable, s.Flag, err)
	}
	return fmt.Errorf("%s (--%s) is %s: %w", s.Variable, s.Flag, notice.Quote(value), err)
}

// warnIfMisspelt warns only of variables that resemble a setting. Other unknown ones are ignored,
// because Kubernetes adds ROBOTLB_PORT and the like for a Service named robotlb.
func (o *Options) warnIfMisspelt(name string) {
	const slips = 2
	nearest := ""
	for _, setting := range Table {
		if setting.Variable == name {
			return
		}
		asFlag := Prefix + strings.ToUpper(strings.ReplaceAll(setting.Flag, "-", "_"))
		if name == asFlag || len(name) <= len(setting.Variable)+slips && levenshtein.ComputeDistance(name, setting.Variable) <= slips {
			nearest = setting.Variable
		}
	}
	if nearest != "" {
		o.Warnings = append(o.Warnings, fmt.Sprintf("%s is no setting and has no effect; did you mean %s?", notice.Quote(name), nearest))
	}
}
