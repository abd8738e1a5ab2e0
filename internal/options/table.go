package options

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap/zapcore"

	"robotlb/internal/annotation"
	"robotlb/internal/hetzner"
)

// Setting is one row of the table: a flag and a variable.
type Setting struct {
	Variable string
	Flag     string
	Default  string
	Meaning  string
	// Annotation is the key whose cluster-wide default this is, if any.
	Annotation annotation.Name
	IsSwitch   bool

	shorthand string
	secret    bool
	// apply gets the trimmed value, which is empty if unset.
	apply func(o *Options, value string) error
}

// Table lists every setting. The manual's reference page is generated from it.
var Table = slices.Concat(operatorSettings, annotationDefaults())

var operatorSettings = []Setting{
	tokenSetting(),
	define("HCLOUD_TOKEN_FILE", "", "File that holds the token. It overrides the variable, and is read again when it changes.",
		anyText, func(o *Options, path string) { o.tokenFile = path }),
	define("HCLOUD_ENDPOINT", hetzner.DefaultEndpoint, "Address of the Hetzner Cloud API.",
		endpoint, func(o *Options, url string) { o.Endpoint = url }),
	define("CLUSTER_NAME", "", "Prefix of default balancer names. Clusters of equal name can take over each other's retained balancers.",
		dnsLabel, func(o *Options, name string) { o.Settings.Cluster.Name = name }),
	define("LOAD_BALANCER_CLASS", "robotlb", "The `loadBalancerClass` to serve.",
		className, func(o *Options, class string) { o.Settings.Class = class }),
	toggle("REQUIRE_CLASS", "false", "Leave Services without a class alone.",
		func(o *Options, on bool) { o.Settings.RequireClass = on }),
	toggle("REPLACE_HCCM", "false", "Serve Services without a class as hcloud-cloud-controller-manager would, by its annotations and variables, and take its balancers over.",
		func(o *Options, on bool) { o.Settings.ReplaceHCCM = on }),
	toggle("DYNAMIC_NODE_SELECTOR", "true", "Choose targets by `externalTrafficPolicy`. If false, `robotlb/node-selector` alone decides.",
		func(o *Options, on bool) { o.Settings.StaticNodes = !on }),
	toggle("IGNORE_EXCLUSION_LABEL", "false", "Use nodes labelled `node.kubernetes.io/exclude-from-external-load-balancers` too, as a cluster of only control-plane nodes must.",
		func(o *Options, on bool) { o.Settings.IgnoreExclusionLabel = on }),
	define("PRIMARY_IP_SELECTOR", "", "Hetzner label selector for the Primary IPs that Services may pick. Unset, they may pick none.",
		labelSelector, func(o *Options, selector string) { o.PrimaryIPSelector, o.Settings.PrimaryIPsAllowed = selector, true }),
	define("POLICY_FILE", "", "YAML or JSON file that limits what each namespace may ask for. It is read again when it changes.",
		anyText, func(o *Options, path string) { o.PolicyFile = path }),
	define("RESYNC_INTERVAL", "300", "Seconds between resyncs of a balancer that is up to date. A resync undoes changes made outside robotlb; all Services share one request per 50 balancers.",
		seconds(1, 31536000), func(o *Options, interval time.Duration) { o.Resync = interval }),
	define("BUDGET_RESERVE", "10", "Percentage of the project's request budget below which resyncs wait. Changes never wait for it.",
		percentage, func(o *Options, percent int) { o.BudgetReserve = percent }),
	define("METRICS_BIND_ADDRESS", ":8080", "Where `/metrics` is served; `0` turns it off.",
		bindAddress, func(o *Options, address string) { o.MetricsAddress = address }),
	toggle("TRAFFIC_METRICS", "false", "Export each balancer's connections, requests and bandwidth, for one Hetzner request per balancer and resync.",
		func(o *Options, on bool) { o.TrafficMetrics = on }),
	define("HEALTH_PROBE_BIND_ADDRESS", ":8081", "Where `/healthz` and `/readyz` are served; `0` turns them off.",
		bindAddress, func(o *Options, address string) { o.ProbeAddress = address }),
	toggle("LEADER_ELECT", "false", "Let only one replica act at a time. The chart turns it on.",
		func(o *Options, on bool) { o.Election.Enabled = on }),
	define("LEADER_ELECTION_NAMESPACE", "", "Namespace of the Lease; otherwise the Pod's own, or the kubeconfig's.",
		dnsLabel, func(o *Options, namespace string) { o.Election.Namespace = namespace }),
	define("LEADER_ELECTION_LEASE_NAME", "robotlb-leader-election", "Name of the Lease.",
		dnsName, func(o *Options, name string) { o.Election.LeaseName = name }),
	define("LEADER_ELECTION_LEASE_TTL_SECS", "15", "Seconds for which a leader keeps the Lease without renewing it.",
		seconds(1, 86400), func(o *Options, ttl time.Duration) { o.Election.TTL = ttl }),
	define("LEADER_ELECTION_RENEW_INTERVAL_SECS", "1", "Seconds between tries to renew or take the Lease; at most a third of the above is used.",
		seconds(1, 86400), func(o *Options, interval time.Duration) { o.Election.Interval = interval }),
	define("LOG_LEVEL", "info", "`off`, `error`, `warn`, `info`, `debug` or `trace`, or 0 to 5.",
		logLevel, func(o *Options, level zapcore.Level) { o.LogLevel = level }),
	define("LOG_FORMAT", "json", "`json` or `console`.",
		isConsole, func(o *Options, console bool) { o.LogConsole = console }),
}

func flagFor(variable string) string { return strings.ToLower(strings.ReplaceAll(variable, "_", "-")) }

func define[T any](variable, fallback, meaning string, parse func(string) (T, error), store func(*Options, T)) Setting {
	return Setting{
		Variable: Prefix + variable, Flag: flagFor(variable), Default: fallback, Meaning: meaning,
		apply: func(o *Options, value string) error {
			if value = cmp.Or(value, fallback); value == "" {
				return nil
			}
			parsed, err := parse(value)
			if err == nil {
				store(o, parsed)
			}
			return err
		},
	}
}

func toggle(variable, fallback, meaning string, store func(*Options, bool)) Setting {
	setting := define(variable, fallback, meaning, annotation.ParseBool, store)
	setting.IsSwitch = true
	return setting
}

func tokenSetting() Setting {
	setting := define("HCLOUD_TOKEN", "", "Read & Write API token of the Hetzner Cloud project. This or the file is required.",
		parseToken, func(o *Options, token string) { o.token = func() string { return token } })
	setting.shorthand, setting.secret = "t", true
	return setting
}

func annotationDefaults() []Setting {
	var settings []Setting
	for _, key := range annotation.Table {
		if key.Variable == "" {
			continue
		}
		settings = append(settings, Setting{
			Variable:   Prefix + key.Variable,
			Flag:       cmp.Or(key.Flag, flagFor(key.Variable)),
			Default:    key.Default,
			Meaning:    fmt.Sprintf("Default of `%s`: %s.", key.Name.Key(), key.Allowed()),
			Annotation: key.Name,
			IsSwitch:   key.IsSwitch(),
			apply: func(o *Options, value string) error {
				return o.Settings.Defaults.SetDefault(key, Prefix+key.Variable, value)
			},
		})
	}
	return settings
}
