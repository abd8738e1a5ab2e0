package options_test

import (
	"strings"
	"testing"

	"robotlb/internal/options"
)

func TestANearMissStopsTheStart(t *testing.T) {
	for name, meant := range map[string]string{
		"ROBOTLB_DEFAULT_NETWROK":            "DEFAULT_NETWORK",
		"ROBOTLB_DEFAULT_NETWORKS":           "DEFAULT_NETWORK",
		"ROBOTLB_DEFUALT_NETWORK":            "DEFAULT_NETWORK",
		"ROBOTLB_DEFAULT_LB_NETWORK":         "DEFAULT_NETWORK",
		"ROBOTLB_DEFAULT_NETWORK_NAME":       "DEFAULT_NETWORK",
		"ROBOTLB_DEFAULT_LB_PUBLIC":          "DEFAULT_LB_PUBLIC_INTERFACE",
		"ROBOTLB_NETWORK":                    "DEFAULT_NETWORK",
		"robotlb_default_network":            "DEFAULT_NETWORK",
		"ROBOTLB-DEFAULT-NETWORK":            "DEFAULT_NETWORK",
		"ROBOT_LB_DEFAULT_NETWORK":           "DEFAULT_NETWORK",
		"ROBOTBL_DEFAULT_NETWORK":            "DEFAULT_NETWORK",
		"ROBOTLB_DEFAULT_NETWORK ":           "DEFAULT_NETWORK", //nolint:gocritic // The trailing space is the mistake under test.
		"ROBOTLB_DEFAULT_NETWORK_ZONE":       "DEFAULT_LB_NETWORK_ZONE",
		"ROBOTLB_DEFAULT_BALANCER_TYPE":      "DEFAULT_LB_TYPE",
		"ROBOTLB_DEFAULT_PUBLIC_INTERFACE":   "DEFAULT_LB_PUBLIC_INTERFACE",
		"ROBOTLB_DEFAULT_LB_PROXY_MODE":      "DEFAULT_LB_PROXY_MODE_ENABLED",
		"ROBOTLB_DEFAULT_LB_CHECK_INTERVAL":  "DEFAULT_LB_INTERVAL",
		"ROBOTLB_DEFAULT_LB_DELETION_POLICY": "DEFAULT_DELETION_POLICY",
		"ROBOTLB_RESYNC_INTERVAL_SECS":       "RESYNC_INTERVAL",
		"ROBOTLB_LEADER_ELECTION":            "LEADER_ELECT",
	} {
		_, err := resolve(t, nil, name+"=value-not-shown")
		if err == nil || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), "did you mean ROBOTLB_"+meant+"?") || strings.Contains(err.Error(), "value-not-shown") {
			t.Errorf("%s: got %v, want an error that names %s", name, err, meant)
		}
	}
}

func TestASlipAnywhereNamesItsSetting(t *testing.T) {
	for row, setting := range options.Table {
		v := setting.Variable
		for i := 0; i+1 < len(v); i++ {
			slips := []string{v[:i] + v[i+1:], v[:i] + "X" + v[i:], v[:i] + "X" + v[i+1:], v[:i] + v[i+1:i+2] + v[i:i+1] + v[i+2:]}
			name := slips[(row+i)%len(slips)]
			if _, err := resolve(t, nil, name+"=1"); name != v && (err == nil || !strings.Contains(err.Error(), "did you mean "+v+"?")) {
				t.Errorf("%s: got %v, want an error that names %s", name, err, v)
			}
		}
	}
}

func TestServiceLinksPassInSilence(t *testing.T) {
	services := []string{"ROBOTLB", "ROBOTLB_METRICS", "ROBOTLB_DEFAULT_NET", "ROBOTLB_DEFAULT_LB_CHECK"}
	for _, setting := range options.Table {
		for end := len("ROBOTLB"); end <= len(setting.Variable); end++ {
			services = append(services, setting.Variable[:end])
		}
	}
	var environment []string
	for _, service := range services {
		for _, link := range []string{
			"_SERVICE_HOST=10.0.0.1", "_SERVICE_PORT=80", "_SERVICE_PORT_HTTP_METRICS=80", "_PORT=tcp://10.0.0.1:80", "_PORT_80_TCP=tcp://10.0.0.1:80",
			"_PORT_53_UDP_PROTO=udp", "_PORT_80_SCTP_PORT=80", "_PORT_8080_TCP_ADDR=10.0.0.1",
		} {
			environment = append(environment, service+link)
		}
	}
	if o, err := resolve(t, nil, environment...); err != nil || len(o.Warnings) > 0 {
		t.Errorf("got %v and %.500q", err, strings.Join(o.Warnings, "\n"))
	}
}

func TestVariablesWithoutEffect(t *testing.T) {
	const unknown = "is not a setting and has no effect"
	for entry, want := range map[string]string{
		"ROBOTLB_VERSION=1.2.3":            unknown,
		"ROBOTLB_IMAGE=robotlb":            unknown,
		"ROBOTLB_TAG=dev":                  unknown,
		"ROBOTLB_NAMESPACE=robotlb":        unknown,
		"ROBOTLB_METRICS_PORT=9090":        unknown,
		"ROBOTLB_DEFAULT_COLOUR=red":       unknown,
		"ROBOTLB_DEFAULT_LB=1":             unknown,
		"ROBOTLB_=1":                       unknown,
		"ROBOTLB_TRACING_ENABLED=true":     unknown,
		"ROBOTLB_TRACING_SAMPLE_RATIO=1.0": unknown,
		"ROBOTLB_OTLP_ENDPOINT=http://a":   unknown,
		"ROBOTLB_SERVICE_NAME=robotlb":     unknown,
		// An empty value counts as unset.
		"ROBOTLB_DEFAULT_NETWROK=": "",
		// These belong to other programs.
		"ROBOT_LOG_LEVEL=debug": "",
		"HCLOUD_TOKEN=a":        "",
		"CLUSTER_NAME=a":        "",
	} {
		o, err := resolve(t, nil, entry)
		if got := strings.Join(o.Warnings, "\n"); err != nil || !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %v and %q, want %q", entry, err, got, want)
		}
	}
}
