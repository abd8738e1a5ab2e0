package options_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"robotlb/internal/options"
)

func resolve(t *testing.T, args []string, environment ...string) (options.Options, error) {
	t.Helper()
	set := pflag.NewFlagSet("robotlb", pflag.ContinueOnError)
	flags := options.Register(set)
	if err := set.Parse(args); err != nil {
		t.Fatal(err)
	}
	return flags.Resolve(environment)
}

// effective lists what the settings come to, by variable.
func effective(o options.Options) map[string]string {
	s, d := o.Settings, o.Settings.Defaults
	text := map[string]string{}
	for variable, value := range map[string]any{
		"CLUSTER_NAME": s.Cluster.Name, "DEFAULT_NETWORK": d.Network, "DYNAMIC_NODE_SELECTOR": !s.StaticNodes,
		"DEFAULT_LB_RETRIES": d.CheckRetries, "DEFAULT_LB_TIMEOUT": d.CheckTimeout, "DEFAULT_LB_INTERVAL": d.CheckInterval,
		"DEFAULT_LB_LOCATION": d.Location, "DEFAULT_LB_TYPE": d.Type, "DEFAULT_LB_ALGORITHM": d.Algorithm,
		"DEFAULT_LB_PROXY_MODE_ENABLED": d.ProxyProtocol, "IPV6_INGRESS": d.PublishIPv6, "RESYNC_INTERVAL": o.Resync,
		"LOG_LEVEL": o.LogLevel, "DEFAULT_IP_MODE": d.IPMode, "HCLOUD_ENDPOINT": o.Endpoint, "LOAD_BALANCER_CLASS": s.Class,
		"REQUIRE_CLASS": s.RequireClass, "METRICS_BIND_ADDRESS": o.MetricsAddress, "HEALTH_PROBE_BIND_ADDRESS": o.ProbeAddress,
		"LEADER_ELECT": o.Election.Enabled, "LEADER_ELECTION_NAMESPACE": o.Election.Namespace, "LEADER_ELECTION_LEASE_NAME": o.Election.LeaseName,
		"LEADER_ELECTION_LEASE_TTL_SECS": o.Election.TTL, "LEADER_ELECTION_RENEW_INTERVAL_SECS": o.Election.Interval,
		"TRAFFIC_METRICS": o.TrafficMetrics, "BUDGET_RESERVE": o.BudgetReserve, "IGNORE_EXCLUSION_LABEL": s.IgnoreExclusionLabel, "DEFAULT_DELETION_POLICY": d.DeletionPolicy,
		"PRIMARY_IP_SELECTOR": fmt.Sprint(o.PrimaryIPSelector, "/", s.PrimaryIPsAllowed),
	} {
		text[variable] = fmt.Sprint(value)
	}
	return text
}

var settings = []struct {
	flag, variable, unset, text, want string
	bad                               []string
}{
	// The Rust robotlb's settings, with the same names and defaults, except for the IP mode.
	{"cluster-name", "CLUSTER_NAME", "", "Prod-1", "prod-1", []string{"-prod", "a.b", strings.Repeat("a", 64)}},
	{"default-network", "DEFAULT_NETWORK", "", "my net", "my net", nil},
	{"dynamic-node-selector", "DYNAMIC_NODE_SELECTOR", "true", "false", "false", []string{"maybe"}},
	{"default-lb-retries", "DEFAULT_LB_RETRIES", "3", "5", "5", []string{"0", "6"}},
	{"default-lb-timeout", "DEFAULT_LB_TIMEOUT", "10", "5s", "5", []string{"0"}},
	{"default-lb-interval", "DEFAULT_LB_INTERVAL", "15", " 30\n", "30", []string{"1"}},
	{"default-lb-location", "DEFAULT_LB_LOCATION", "hel1", "FSN1", "fsn1", []string{"hel 1"}},
	{"default-balancer-type", "DEFAULT_LB_TYPE", "lb11", "LB21", "lb21", nil},
	{"default-lb-algorithm", "DEFAULT_LB_ALGORITHM", "least_connections", "round-robin", "round_robin", []string{"random"}},
	{"default-lb-proxy-mode-enabled", "DEFAULT_LB_PROXY_MODE_ENABLED", "false", "True", "true", nil},
	{"ipv6-ingress", "IPV6_INGRESS", "false", "yes", "true", nil},
	{"resync-interval", "RESYNC_INTERVAL", "5m0s", "31536000", "8760h0m0s", []string{"0", "31536001", "1.5"}},
	{"log-level", "LOG_LEVEL", "info", "DEBUG", "debug", []string{"loud", "6"}},
	{"default-ip-mode", "DEFAULT_IP_MODE", "auto", "Proxy", "Proxy", []string{"nat"}},
	// The settings of its fork.
	{"leader-election-namespace", "LEADER_ELECTION_NAMESPACE", "", "system", "system", []string{"a/b"}},
	{"leader-election-lease-name", "LEADER_ELECTION_LEASE_NAME", "robotlb-leader-election", "a.b", "a.b", []string{"a b"}},
	{"leader-election-lease-ttl-secs", "LEADER_ELECTION_LEASE_TTL_SECS", "15s", "30", "30s", []string{"0"}},
	{"leader-election-renew-interval-secs", "LEADER_ELECTION_RENEW_INTERVAL_SECS", "1s", "5", "5s", nil},
	// The settings that are new in this operator.
	{"hcloud-endpoint", "HCLOUD_ENDPOINT", "https://api.hetzner.cloud/v1", "http://127.0.0.1:1/", "http://127.0.0.1:1/v1", []string{"example.com/v1", "ftp://example.com", "http://127.0.0.1/v1?"}},
	{"load-balancer-class", "LOAD_BALANCER_CLASS", "robotlb", "example.com/lb", "example.com/lb", []string{"a/b/c"}},
	{"require-class", "REQUIRE_CLASS", "false", "true", "true", nil},
	{"metrics-bind-address", "METRICS_BIND_ADDRESS", ":8080", "0", "0", []string{"localhost", ":65536"}},
	{"health-probe-bind-address", "HEALTH_PROBE_BIND_ADDRESS", ":8081", "9000", ":9000", nil},
	{"leader-elect", "LEADER_ELECT", "false", "true", "true", nil},
	{"budget-reserve", "BUDGET_RESERVE", "10", "25%", "25", []string{"-1", "100"}},
	{"traffic-metrics", "TRAFFIC_METRICS", "false", "true", "true", nil},
	{"ignore-exclusion-label", "IGNORE_EXCLUSION_LABEL", "false", "true", "true", nil},
	{"default-deletion-policy", "DEFAULT_DELETION_POLICY", "delete", "retain", "retain", []string{"keep"}},
	// To Hetzner an empty selector means all Primary IPs, and an empty value is an error.
	{"primary-ip-selector", "PRIMARY_IP_SELECTOR", "/false", "pool = ingress", "pool=ingress/true", []string{"pool=", "a>1", ",", "pool in ()"}},
}

func TestEachSettingIsAFlagAndAVariable(t *testing.T) {
	for _, s := range settings {
		variable, flag := "ROBOTLB_"+s.variable+"=", "--"+s.flag+"="
		for name, c := range map[string]struct {
			args, environment []string
			want              string
		}{
			"unset":              {nil, nil, s.unset},
			"empty":              {nil, []string{variable}, s.unset},
			"variable":           {nil, []string{variable + s.text}, s.want},
			"flag over variable": {[]string{flag + s.text}, []string{variable + "\x01"}, s.want},
		} {
			o, err := resolve(t, c.args, c.environment...)
			if err != nil || len(o.Warnings) > 0 {
				t.Errorf("%s, %s: %v %v", s.variable, name, err, o.Warnings)
				continue
			}
			got := effective(o)
			for _, other := range settings {
				want := other.unset
				if other.variable == s.variable {
					want = c.want
				}
				if got[other.variable] != want {
					t.Errorf("%s, %s: %s is %q, want %q", s.variable, name, other.variable, got[other.variable], want)
				}
			}
		}
	}
}

func TestASwitchTakesNoValue(t *testing.T) {
	o, err := resolve(t, []string{"--ipv6-ingress", "--default-lb-proxy-mode-enabled", "--dynamic-node-selector"})
	if d := o.Settings.Defaults; err != nil || !d.PublishIPv6 || !d.ProxyProtocol || o.Settings.StaticNodes {
		t.Errorf("got %v and %v", effective(o), err)
	}
}

func TestABadSettingNamesItsVariable(t *testing.T) {
	for _, s := range settings {
		for _, text := range s.bad {
			_, err := resolve(t, nil, "ROBOTLB_"+s.variable+"="+text)
			if err == nil || !strings.Contains(err.Error(), "ROBOTLB_"+s.variable) || !strings.Contains(err.Error(), text) || !strings.Contains(err.Error(), "expected ") {
				t.Errorf("%s=%s: got %v", s.variable, text, err)
			}
		}
	}
	_, err := resolve(t, nil, "ROBOTLB_DEFAULT_LB_LOCATION=fsn1", "ROBOTLB_DEFAULT_LB_NETWORK_ZONE=eu-central")
	if err == nil || !strings.Contains(err.Error(), "DEFAULT_LB_LOCATION") || !strings.Contains(err.Error(), "DEFAULT_LB_NETWORK_ZONE") {
		t.Errorf("a location and a zone: got %v", err)
	}
}

func TestLogLevels(t *testing.T) {
	for i, c := range []struct {
		level string
		lines int
	}{{"OFF", 0}, {"Error", 1}, {"warn", 1}, {"INFO", 2}, {"debug", 3}, {"trace", 4}} {
		for _, level := range []string{c.level, fmt.Sprint(i)} {
			o, err := resolve(t, nil, "ROBOTLB_LOG_LEVEL="+level)
			var out bytes.Buffer
			logger := o.Logger(&out)
			logger.Error(os.ErrClosed, "error")
			for _, verbosity := range []int{0, 1, 5, 6} {
				logger.V(verbosity).Info("info")
			}
			if err != nil || strings.Count(out.String(), "\n") != c.lines {
				t.Errorf("%s: got %v and %q, want %d lines", level, err, &out, c.lines)
			}
		}
	}
}
