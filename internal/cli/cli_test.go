package cli

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"robotlb/internal/options"
)

func TestOffline(t *testing.T) {
	tests := map[string]struct {
		manifest string
		args     []string
		exit     int
		want     []string
	}{
		"valid":                 {webManifest(`robotlb/lb-retries: "3"`, onePort), []string{"--detailed-exitcode"}, exitOK, []string{"default/web: valid\n\nChecked offline: 1 valid.\n"}},
		"in a namespace":        {webManifest("", onePort), []string{"-n", "shop"}, exitOK, []string{"shop/web: valid"}},
		"invalid annotation":    {webManifest(`robotlb/lb-retries: "9"`, onePort), nil, exitError, []string{"from standard input, document 1 (line 1)", "error InvalidAnnotation", "from 1 to 5"}},
		"unquoted annotation":   {webManifest(`robotlb/lb-retries: 3`, onePort), nil, exitError, []string{"error InvalidManifest", `put the value in quotes: "3"`}},
		"misspelt annotation":   {webManifest(`robotlb/lb-retires: "3"`, onePort), nil, exitOK, []string{"The closest known one is robotlb/lb-retries", "1 valid, 1 warning."}},
		"contradiction":         {webManifest(`robotlb/lb-protocol: https`, onePort), nil, exitError, []string{"error ConflictingSettings"}},
		"fixed by a default":    {webManifest(`robotlb/lb-protocol: https`, onePort), []string{"--default-lb-certificates=wildcard"}, exitOK, []string{"1 valid."}},
		"another class":         {webManifest(`robotlb/lb-retries: "9"`, onePort+", loadBalancerClass: metallb"), nil, exitOK, []string{"default/web: ignored", `is "metallb"`}},
		"annotated ClusterIP":   {webManifest(`robotlb/lb-retries: "3"`, "ports: [{port: 80}]"), nil, exitOK, []string{"Its type is not LoadBalancer"}},
		"no Service":            {"apiVersion: v1\nkind: ConfigMap\n", nil, exitOK, []string{"no Service for robotlb"}},
		"nothing from the pipe": {"", nil, exitError, []string{"no Kubernetes object"}},
		"stray file":            {"", []string{"second.yaml"}, exitError, []string{"put -f before each file"}},
		"unknown format":        {"", []string{"-o", "yaml"}, exitError, []string{"must be text or json"}},
		"invalid namespace":     {"", []string{"-n", "a/b"}, exitError, []string{"--namespace (-n) must be"}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			args := append([]string{"plan", "--offline", "--kubeconfig", "no-such-file", "-f", "-"}, test.args...)
			execute(t.Context(), nil, test.manifest, args...).expect(t, test.exit, test.want...)
		})
	}
	execute(t.Context(), nil, "", "plan", "--offline").expect(t, exitError, "name them with -f")
}

func TestOfflineWarnsOfWhatOnlyTheClusterCanSettle(t *testing.T) {
	offline := func(annotations string, ports int, args ...string) result {
		var list []string
		for i := range ports {
			list = append(list, fmt.Sprintf("{name: p%d, port: %[1]d}", 80+i))
		}
		manifest := webManifest(annotations, "type: LoadBalancer, ports: ["+strings.Join(list, ", ")+"]")
		return execute(t.Context(), nil, manifest, append([]string{"plan", "--offline", "-f", "-"}, args...)...)
	}
	const private = `robotlb/lb-public-interface: "false"`
	offline(private, 1).expect(t, exitOK, "1 valid, 1 warning", "ROBOTLB_DEFAULT_NETWORK")
	offline(private+", robotlb/lb-private-ip: 10.0.0.5", 1).expect(t, exitOK, "1 valid, 1 warning")
	offline(private, 1, "--default-network=robots").expect(t, exitOK).lacks(t, "warning")
	offline(private+", robotlb/lb-network: none", 1).expect(t, exitError, "error ConflictingSettings")

	offline("", 5).expect(t, exitOK).lacks(t, "warning")
	offline("", 6).expect(t, exitOK, "warning TooManyPorts", "lb11", "robotlb/balancer-type")
	offline("robotlb/balancer-type: lb21", 15).expect(t, exitOK).lacks(t, "warning")
	offline("robotlb/balancer-type: lb99", 16).expect(t, exitOK).lacks(t, "warning")
	offline("robotlb/balancer-type: auto", 31).expect(t, exitOK, "warning TooManyPorts", "second Service")
	// Another member may give the type.
	offline("robotlb/shared-balancer: edge", 6).expect(t, exitOK).lacks(t, "warning")

	offline("metallb.io/allow-shared-ip: edge", 1).expect(t, exitOK, "warning ForeignAnnotation", "robotlb/shared-balancer")
}

func TestHelp(t *testing.T) {
	root := execute(t.Context(), nil, "", "--help").expect(t, exitOK, "\n  run ", "\n  plan ", "\n  status ")
	execute(t.Context(), nil, "", "run", "--help").expect(t, exitOK, "robotlb run [flags]", "ROBOTLB_LEADER_ELECT\n", "ROBOTLB_DEFAULT_NETWORK\n")
	for _, setting := range options.Table {
		if !strings.Contains(root.stdout, " "+setting.Variable+"\n") {
			t.Errorf("%s is not listed", setting.Variable)
		}
	}
	for command, own := range map[string]string{"plan": "  -f, --filename", "status": "  --unhealthy"} {
		r := execute(t.Context(), nil, "", command, "--help").expect(t, exitOK, "Flags:\n"+own, "--kubeconfig", "robotlb --help lists them")
		r.lacks(t, "ROBOTLB_DEFAULT_")
	}
}

func TestWantsColour(t *testing.T) {
	tests := []struct {
		terminal bool
		variable string
		want     bool
	}{
		{true, "TERM=xterm", true},
		{false, "TERM=xterm", false},
		{true, "NO_COLOR=1", false},
		{true, "NO_COLOR=false", false},
		{true, "NO_COLOR=", true},
		{true, "TERM=dumb", false},
	}
	for _, test := range tests {
		if got := wantsColour(test.terminal, []string{test.variable}); got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}

func TestColourChangesNothingElse(t *testing.T) {
	report := statusReport{Services: []serviceStatus{
		{Namespace: "shop", Name: "web", State: stateReady, Balancer: &balancerReport{Name: "größer"}, Targets: targetCounts{Healthy: 1, Unhealthy: 1, Total: 2}},
		{Namespace: "shop", Name: "new", State: statePending},
	}}
	coloured, uncoloured := &printer{colour: true}, &printer{}
	report.render(coloured)
	report.render(uncoloured)
	const want = "" +
		"SERVICE   BALANCER  ADDRESS  TYPE  HEALTHY  NET/MONTH  STATE\n" +
		"shop/web  größer    -        -     1/2      -          Ready\n" +
		"shop/new  -         -        -     -        -          Pending\n"
	if got := uncoloured.out.String(); got != want {
		t.Errorf("want\n%sgot\n%s", want, got)
	}
	got := coloured.out.String()
	if !strings.Contains(got, "\x1b[32mReady\x1b[0m") || regexp.MustCompile("\x1b\\[\\d+m").ReplaceAllString(got, "") != want {
		t.Errorf("want the same table in colour, got %q", got)
	}
}
