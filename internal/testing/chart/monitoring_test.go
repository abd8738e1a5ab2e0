package chart

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"robotlb/internal/testing/hetznersim"
)

const withMonitoring = "--values=testdata/values/fork.yaml"

// custom is a resource of the Prometheus Operator.
type custom[Spec any] struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     Spec              `json:"spec"`
}

type rule struct {
	Alert  string `json:"alert,omitempty"`
	Record string `json:"record,omitempty"`
	Expr   string `json:"expr"`
}

type ruleGroup struct {
	Name  string `json:"name"`
	Rules []rule `json:"rules"`
}

type ruleFile struct {
	Groups []ruleGroup `json:"groups"`
}

func renderedRules(t *testing.T, all manifests) string {
	t.Helper()
	return string(object[custom[json.RawMessage]](t, all, "PrometheusRule/robotlb").Spec)
}

func alerts(t *testing.T, all manifests) []rule {
	t.Helper()
	var file ruleFile
	check(t, json.Unmarshal([]byte(renderedRules(t, all)), &file))
	return file.Groups[0].Rules
}

// dashboardQueries returns each panel's queries as recording rules, with Grafana's variables filled in.
// The first query of the panel "Idle targets" is recorded as idle_targets:0.
func dashboardQueries(t *testing.T, all manifests) []rule {
	t.Helper()
	var dashboard struct {
		Panels []struct {
			Title   string `json:"title"`
			Targets []rule `json:"targets"`
		} `json:"panels"`
	}
	check(t, json.Unmarshal([]byte(object[corev1.ConfigMap](t, all, "ConfigMap/robotlb-dashboard").Data["robotlb.json"]), &dashboard))
	var queries []rule
	variables := strings.NewReplacer("$__rate_interval", "5m", "$job", "robotlb-metrics")
	for _, panel := range dashboard.Panels {
		name := strings.NewReplacer(" ", "_", "-", "_").Replace(strings.ToLower(panel.Title))
		for i, target := range panel.Targets {
			queries = append(queries, rule{Record: fmt.Sprintf("%s:%d", name, i), Expr: variables.Replace(target.Expr)})
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	return queries
}

func TestAlertsFire(t *testing.T) {
	all, dir, cases := render(t, withMonitoring), t.TempDir(), read(t, "testdata/alerts_test.yaml")
	write(t, dir, "rules.yaml", renderedRules(t, all))
	run(t, "promtool", "test", "rules", write(t, dir, "test.yaml", cases))

	for _, alert := range alerts(t, all) {
		if !strings.Contains(cases, `alertname="`+alert.Alert+`"`) {
			t.Errorf("no case makes %s fire", alert.Alert)
		}
		if !strings.Contains(read(t, root+"/docs/install.md"), "`"+alert.Alert+"`") {
			t.Errorf("docs/install.md does not list %s", alert.Alert)
		}
	}
}

func TestDashboardQueries(t *testing.T) {
	file, err := yaml.Marshal(ruleFile{Groups: []ruleGroup{{Name: "dashboard", Rules: dashboardQueries(t, render(t, withMonitoring))}}})
	check(t, err)
	dir := t.TempDir()
	write(t, dir, "rules.yaml", string(file))
	run(t, "promtool", "test", "rules", write(t, dir, "test.yaml", read(t, "testdata/dashboard_test.yaml")))
}

func TestServiceMonitorReachesThePod(t *testing.T) {
	all := render(t, withMonitoring)
	monitor := object[custom[struct {
		Selector  metav1.LabelSelector `json:"selector"`
		Endpoints []struct {
			Port          string            `json:"port"`
			Interval      string            `json:"interval"`
			ScrapeTimeout string            `json:"scrapeTimeout"`
			Relabelings   []json.RawMessage `json:"relabelings"`
		} `json:"endpoints"`
	}]](t, all, "ServiceMonitor/robotlb")
	endpoint := monitor.Spec.Endpoints[0]
	if monitor.Metadata.Labels["release"] != "monitoring" || endpoint.Interval != "1m" || len(endpoint.Relabelings) != 1 {
		t.Errorf("the ServiceMonitor lacks the saved values: %+v", monitor)
	}

	service := object[corev1.Service](t, all, "Service/robotlb-metrics")
	if !labels.SelectorFromSet(monitor.Spec.Selector.MatchLabels).Matches(labels.Set(service.Labels)) || endpoint.Port != service.Spec.Ports[0].Name {
		t.Errorf("%+v misses the Service %v", monitor.Spec, service)
	}
	template := object[appsv1.Deployment](t, all, "Deployment/robotlb").Spec.Template
	isTarget := func(port corev1.ContainerPort) bool { return port.Name == service.Spec.Ports[0].TargetPort.StrVal }
	if !labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(template.Labels)) || !slices.ContainsFunc(template.Spec.Containers[0].Ports, isTarget) {
		t.Errorf("%v misses the Pod %v", service.Spec, template)
	}
}

func TestQueriesNameRealMetricsAndLabels(t *testing.T) {
	// Some metrics are served only with a policy, or with the setting.
	deployment := install(t, chartDir, newNamespace(t), "--set=envs.ROBOTLB_HCLOUD_TOKEN="+token, "--set-string=envs.ROBOTLB_TRAFFIC_METRICS=true",
		"--set-string=envs.ROBOTLB_RESYNC_INTERVAL=2", policyValues(t, "{rules: [{namespaceSelector: {matchLabels: {a: b}}}]}"))
	addNode(t, "203.0.113.1")
	project := newProject(t, token)
	robotlb := startPod(t, deployment, project).waitReady()
	waitForCondition(t, addService(t), metav1.ConditionTrue)
	project.SetTraffic(project.Balancers()[0].ID, hetznersim.Traffic{})
	var served string
	eventually(t, "the series that come late are there", func() bool {
		served, _ = robotlb.get("metrics", "/metrics")
		return strings.Contains(served, "robotlb_service_targets{") && strings.Contains(served, "\nrobotlb_orphaned_balancers ") &&
			strings.Contains(served, "robotlb_balancer_open_connections{") && strings.Contains(served, "robotlb_balancer_traffic_bytes{")
	})

	metric := regexp.MustCompile(`(\w+)\{`)
	labelsUsed := regexp.MustCompile(`\{[^}]*\}|by \([^)]*\)`)
	quotedOrKeyword := regexp.MustCompile(`"[^"]*"|by \(`)
	word := regexp.MustCompile(`\w+`)
	all := render(t, withMonitoring)
	for _, query := range append(alerts(t, all), dashboardQueries(t, all)...) {
		// What Prometheus adds by itself.
		series := `up{job="",namespace=""}`
		for _, name := range metric.FindAllStringSubmatch(query.Expr, -1) {
			sample := regexp.MustCompile(`(?m)^` + name[1] + `[{ ].*`).FindString(served)
			if sample == "" && name[1] != "up" {
				t.Errorf("robotlb serves no %s", name[1])
			}
			series += sample
		}
		used := quotedOrKeyword.ReplaceAllString(strings.Join(labelsUsed.FindAllString(query.Expr, -1), ""), "")
		for _, label := range word.FindAllString(used, -1) {
			if !strings.Contains(series, "{"+label+"=") && !strings.Contains(series, ","+label+"=") {
				t.Errorf("no label %s for %s", label, query.Expr)
			}
		}
	}
}
