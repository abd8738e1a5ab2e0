package chart

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"robotlb/internal/options"
)

const withToken = "--set=token.existingSecret=hcloud"

// manifests holds rendered YAML documents by "Kind/name".
type manifests map[string]string

func parse(t *testing.T, text string) manifests {
	t.Helper()
	found := manifests{}
	for document := range strings.SplitSeq(text, "\n---\n") {
		var head metav1.PartialObjectMetadata
		check(t, yaml.Unmarshal([]byte(document), &head))
		found[head.Kind+"/"+head.Name] = document
	}
	return found
}

func render(t *testing.T, args ...string) manifests {
	t.Helper()
	return parse(t, run(t, "helm", append([]string{"template", "robotlb", chartDir, "--namespace=lb"}, args...)...))
}

// object decodes strictly, so a misplaced field in a template fails the test.
func object[T any](t *testing.T, all manifests, key string) T {
	t.Helper()
	document, ok := all[key]
	if !ok {
		t.Fatalf("no %s among %v", key, slices.Sorted(maps.Keys(all)))
	}
	var decoded T
	check(t, yaml.UnmarshalStrict([]byte(document), &decoded))
	return decoded
}

func podSpec(t *testing.T, all manifests) corev1.PodSpec {
	t.Helper()
	return object[appsv1.Deployment](t, all, "Deployment/robotlb").Spec.Template.Spec
}

func TestWhichObjectsAreMade(t *testing.T) {
	const (
		account  = " ServiceAccount/robotlb"
		roles    = " ClusterRole/robotlb-cr ClusterRoleBinding/robotlb-crb"
		election = " Role/robotlb-leader-election RoleBinding/robotlb-leader-election"
		metrics  = " Service/robotlb-metrics"
		budget   = " PodDisruptionBudget/robotlb"
		deny     = " ValidatingAdmissionPolicy/robotlb-deny ValidatingAdmissionPolicyBinding/robotlb-deny"
		warn     = " ValidatingAdmissionPolicy/robotlb-warn ValidatingAdmissionPolicyBinding/robotlb-warn"
		usual    = account + roles + election + metrics + deny + warn
	)
	for set, want := range map[string]string{
		"replicaCount=1": usual,
		"replicaCount=2": usual + budget,
		"replicas=2":     usual + budget,
		"replicas=2,podDisruptionBudget.enabled=false":              usual,
		"envs.ROBOTLB_LEADER_ELECT=false":                           account + roles + metrics + deny + warn,
		"serviceAccount.create=false":                               metrics + deny + warn,
		"serviceAccount.create=false,rbac.create=true":              roles + election + metrics + deny + warn,
		"rbac.create=false":                                         account + metrics + deny + warn,
		"metrics.enabled=false,metrics.serviceMonitor.enabled=true": account + roles + election + deny + warn,
		"admissionPolicies.deny=false":                              account + roles + election + metrics + warn,
		"admissionPolicies.warn=false":                              account + roles + election + metrics + deny,
		"admissionPolicies=null":                                    usual,
	} {
		t.Run(set, func(t *testing.T) {
			got := slices.Sorted(maps.Keys(render(t, withToken, "--set="+set)))
			if diff := cmp.Diff(slices.Sorted(strings.FieldsSeq("Deployment/robotlb"+want)), got); diff != "" {
				t.Errorf("objects (-want +got):\n%s", diff)
			}
		})
	}
}

func TestWrongValuesAreRefusedByName(t *testing.T) {
	for set, want := range map[string]string{
		"replicaCont=2":                                                     "replicaCont",
		"tracing.enabled=false":                                             "tracing",
		"image.repo=x":                                                      "repo",
		"metrics.serviceMonitor.enable=true":                                "enable",
		"resources.limit.memory=1Gi":                                        "limit",
		"serviceAccount.permissions[0].verb={get}":                          "verb",
		"existingSecrets=hcloud":                                            "existingSecrets",
		"dnsPolicy=default":                                                 "dnsPolicy",
		"dnsPolicy=None":                                                    "dnsConfig.nameservers",
		"dnsConfig.nameserver={192.0.2.53}":                                 "nameserver",
		"replicas=-1":                                                       "replicas",
		"envs.ROBOTLB_DEFAULT_NETWROK=do-not-print":                         "envs.ROBOTLB_DEFAULT_NETWROK is not a setting; the closest one is ROBOTLB_DEFAULT_NETWORK.",
		"envs.ROBOTLB_LEADER_ELECTION=true":                                 "the closest one is ROBOTLB_LEADER_ELECT.",
		"envs.robot_lb_log_level=debug":                                     "the closest one is ROBOTLB_LOG_LEVEL.",
		"envs.ROBOTLB_IPV6_INGRES=false":                                    "the closest one is ROBOTLB_IPV6_INGRESS.",
		"token.existingSecret=":                                             "no Hetzner token is given",
		"envs.ROBOTLB_HCLOUD_TOKEN=do-not-print":                            "token.existingSecret and envs.ROBOTLB_HCLOUD_TOKEN",
		"replicas=2,envs.ROBOTLB_LEADER_ELECT=False":                        "without leader election",
		"replicas=2,envs.ROBOTLB_LEADER_ELECT=disabled":                     "without leader election",
		"metrics.serviceMonitor.enabled=true,metrics.service.enabled=false": "no Service to scrape",
	} {
		t.Run(set, func(t *testing.T) {
			_, err := try(t, "helm", "template", chartDir, withToken, "--set="+set)
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "do-not-print") {
				t.Errorf("got %v, want a refusal that says %q and shows no token", err, want)
			}
		})
	}
}

func TestVariablesThatTheOperatorAcceptsPass(t *testing.T) {
	args := []string{withToken, "--set=envs.ROBOTLB_TRACING_ENABLED=true,envs.ROBOTLB_DEFAULT_NETWROK=,envs.ROBOT_USER=a,envs.HTTPS_PROXY=b"}
	for _, setting := range options.Table {
		if !strings.Contains(setting.Variable, "TOKEN") {
			args = append(args, "--set=envs."+setting.Variable+"=1")
		}
	}
	render(t, args...)
}

func TestReplicasAreSpreadAndProtected(t *testing.T) {
	all := render(t, withToken, "--set=replicaCount=5,replicas=2")
	deployment := object[appsv1.Deployment](t, all, "Deployment/robotlb").Spec
	if *deployment.Replicas != 2 {
		t.Errorf("replicas = %d, want 2", *deployment.Replicas)
	}
	budget := object[policyv1.PodDisruptionBudget](t, all, "PodDisruptionBudget/robotlb").Spec
	if !cmp.Equal(budget.Selector, deployment.Selector) || budget.MaxUnavailable.IntValue() != 1 {
		t.Errorf("disruption budget = %v, want one of the Deployment's Pods at a time", budget)
	}
	spread := deployment.Template.Spec.TopologySpreadConstraints
	if len(spread) != 1 || spread[0].TopologyKey != corev1.LabelHostname || !cmp.Equal(spread[0].LabelSelector, deployment.Selector) {
		t.Errorf("spreading = %v, want the Deployment's Pods by node", spread)
	}
	for version, want := range map[string]int{"1.26.9": 0, "1.27.0-gke.1": 1} {
		keys := podSpec(t, render(t, withToken, "--set=replicas=2", "--kube-version="+version)).TopologySpreadConstraints[0].MatchLabelKeys
		if len(keys) != want {
			t.Errorf("on Kubernetes %s, matchLabelKeys = %v", version, keys)
		}
	}

	spread = podSpec(t, render(t, "--values=testdata/values/fork.yaml")).TopologySpreadConstraints
	if len(spread) != 1 || spread[0].TopologyKey != corev1.LabelTopologyZone {
		t.Errorf("spreading = %v, want only the user's", spread)
	}
}

func TestPortsAndLeasePermissionsFollowTheSettings(t *testing.T) {
	all := render(t, withToken, "--values="+write(t, t.TempDir(), "values.yaml", `
envs:
  ROBOTLB_METRICS_BIND_ADDRESS: "[::]:9090"
  ROBOTLB_HEALTH_PROBE_BIND_ADDRESS: 0
  ROBOTLB_LEADER_ELECTION_NAMESPACE: locks
  ROBOTLB_LEADER_ELECTION_LEASE_NAME: mine
  ROBOTLB_DEFAULT_NETWORK: 12345678
  ROBOTLB_DYNAMIC_NODE_SELECTOR: false
`))
	container := podSpec(t, all).Containers[0]
	if diff := cmp.Diff([]corev1.ContainerPort{{Name: "metrics", ContainerPort: 9090}}, container.Ports); diff != "" {
		t.Errorf("ports (-want +got):\n%s", diff)
	}
	if container.LivenessProbe != nil || container.ReadinessProbe != nil {
		t.Error("probes remain although nothing answers them")
	}
	want := []corev1.EnvVar{
		{Name: "ROBOTLB_DEFAULT_NETWORK", Value: "12345678"},
		{Name: "ROBOTLB_DYNAMIC_NODE_SELECTOR", Value: "false"},
		{Name: "ROBOTLB_HCLOUD_TOKEN_FILE", Value: "/var/run/secrets/robotlb/token"},
		{Name: "ROBOTLB_HEALTH_PROBE_BIND_ADDRESS", Value: "0"},
		{Name: "ROBOTLB_LEADER_ELECT", Value: "true"},
		{Name: "ROBOTLB_LEADER_ELECTION_LEASE_NAME", Value: "mine"},
		{Name: "ROBOTLB_LEADER_ELECTION_NAMESPACE", Value: "locks"},
		{Name: "ROBOTLB_METRICS_BIND_ADDRESS", Value: "[::]:9090"},
	}
	if diff := cmp.Diff(want, container.Env); diff != "" {
		t.Errorf("variables (-want +got):\n%s", diff)
	}
	role := object[rbacv1.Role](t, all, "Role/robotlb-leader-election")
	namesLease := func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.ResourceNames, "mine") }
	if role.Namespace != "locks" || !slices.ContainsFunc(role.Rules, namesLease) {
		t.Errorf("role = %v, want RBAC permissions on the Lease locks/mine", role)
	}
}

func TestPodValuesArePassedOn(t *testing.T) {
	const shared = `
imagePullSecrets: [{name: pull}]
priorityClassName: high
nodeSelector: {pool: edge}
tolerations: [{operator: Exists}]
affinity: {nodeAffinity: {}}
dnsPolicy: None
dnsConfig: {nameservers: [192.0.2.53], options: [{name: ndots, value: "1"}]}
`
	var want corev1.PodSpec
	check(t, yaml.UnmarshalStrict([]byte(shared+"volumes: [{name: vault, emptyDir: {}}]"), &want))
	got := podSpec(t, render(t, "--values="+write(t, t.TempDir(), "values.yaml", shared+`
envs: {ROBOTLB_HCLOUD_TOKEN_FILE: /vault/token}
extraVolumes: [{name: vault, emptyDir: {}}]
extraVolumeMounts: [{name: vault, mountPath: /vault}]
`)))
	if diff := cmp.Diff(want, corev1.PodSpec{
		ImagePullSecrets: got.ImagePullSecrets, PriorityClassName: got.PriorityClassName, NodeSelector: got.NodeSelector,
		Tolerations: got.Tolerations, Affinity: got.Affinity, Volumes: got.Volumes, DNSPolicy: got.DNSPolicy, DNSConfig: got.DNSConfig,
	}); diff != "" {
		t.Errorf("Pod (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff([]corev1.VolumeMount{{Name: "vault", MountPath: "/vault"}}, got.Containers[0].VolumeMounts); diff != "" {
		t.Errorf("mounts (-want +got):\n%s", diff)
	}
}

func TestOldestKubernetesIsStatedButNotEnforced(t *testing.T) {
	const oldest = "Kubernetes 1.22 or later"
	tested, err := admin.ServerVersion()
	check(t, err)
	wantText(t, run(t, "helm", "show", "chart", chartDir), oldest)
	wantText(t, read(t, root+"/docs/install.md"), oldest, "The tests run against "+tested.Major+"."+tested.Minor)
	// Some tools claim this version when they render a chart without a cluster.
	object[appsv1.Deployment](t, render(t, withToken, "--kube-version=1.20.0"), "Deployment/robotlb")
}

func TestAsSubchart(t *testing.T) {
	parent := t.TempDir()
	check(t, os.CopyFS(filepath.Join(parent, "charts/robotlb"), os.DirFS(chartDir)))
	write(t, parent, "Chart.yaml", `
apiVersion: v2
name: platform
version: 1.0.0
dependencies: [{name: robotlb, version: "*", condition: robotlb.enabled}]
`)
	write(t, parent, "values.yaml", `
global: {domain: example.com}
robotlb: {enabled: true, replicas: 1, existingSecrets: [credentials]}
`)
	all := parse(t, run(t, "helm", "template", "platform", parent))
	container := object[appsv1.Deployment](t, all, "Deployment/platform-robotlb").Spec.Template.Spec.Containers[0]
	if len(container.EnvFrom) != 1 || container.EnvFrom[0].SecretRef.Name != "credentials" {
		t.Errorf("envFrom = %v, want the parent's Secret", container.EnvFrom)
	}
	if _, err := try(t, "helm", "template", parent, "--set=robotlb.replicass=2"); err == nil {
		t.Error("a misspelt key passed through the parent")
	}
}

type schema struct {
	Properties map[string]schema `json:"properties"`
}

func TestManualListsEveryValue(t *testing.T) {
	var top schema
	check(t, yaml.Unmarshal([]byte(read(t, chartDir+"/values.schema.json")), &top))
	_, manual, _ := strings.Cut(read(t, root+"/docs/install.md"), "## Values")

	var visit func(prefix string, parent schema)
	visit = func(prefix string, parent schema) {
		for name, child := range parent.Properties {
			switch key := prefix + name; {
			case strings.Contains(manual, "`"+key+"`"):
			case len(child.Properties) > 0:
				visit(key+".", child)
			default:
				t.Errorf("docs/install.md does not list %s", key)
			}
		}
	}
	visit("", top)
}
