package chart

import (
	"fmt"
	"path"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/policy"
)

func policyValues(t *testing.T, text string) string {
	t.Helper()
	return "--values=" + write(t, t.TempDir(), "values.yaml", "policy: "+text)
}

// mountedPolicy follows ROBOTLB_POLICY_FILE through the mount and the volume to the ConfigMap.
func mountedPolicy(t *testing.T, all manifests) *policy.Policy {
	t.Helper()
	spec := podSpec(t, all)
	file := variable(spec, "ROBOTLB_POLICY_FILE").Value
	for _, mount := range spec.Containers[0].VolumeMounts {
		for _, volume := range spec.Volumes {
			// The kubelet never refreshes a subPath mount.
			if mount.MountPath != path.Dir(file) || mount.SubPath != "" || volume.Name != mount.Name {
				continue
			}
			text := object[corev1.ConfigMap](t, all, "ConfigMap/"+volume.ConfigMap.Name).Data[path.Base(file)]
			parsed, err := policy.Parse([]byte(text))
			check(t, err)
			return parsed
		}
	}
	t.Fatalf("no directory is mounted for the policy file %q", file)
	return nil
}

func TestPolicyReachesTheOperatorUnchanged(t *testing.T) {
	// With the token in a variable, the policy is the only volume.
	all := render(t, "--set=existingSecrets={credentials}", policyValues(t, `
  rules:
    - namespaces: ["*-tenant"]
      namespaceSelector:
        matchLabels: {paid: "true"}
        matchExpressions: [{key: tier, operator: In, values: [a]}]
      defaults: {lb-public-interface: false, lb-network: 123456789}
      types: [lb11]
      locations: [fsn1]
      networks: [123456789]
      certificates: []
      certificateDomains: ["*.apps.example.com"]
      primaryIPs: []
      public: false
      retain: false
      maxBalancers: 0
      sharedBalancers: [databases]
`))
	rule := mountedPolicy(t, all).RuleFor("a-tenant", map[string]string{"paid": "true", "tier": "a"})
	if rule == nil {
		t.Fatal("the rule does not match")
	}
	only := func(items ...string) policy.Allowed { return policy.Allowed{Limited: true, Items: items} }
	want := policy.Limits{
		Applies: true, Types: only("lb11"), Locations: only("fsn1"), Networks: only("123456789"),
		Certificates: only(), CertificateDomains: only("*.apps.example.com"), PrimaryIPs: only(),
		NoPublic: true, NoRetain: true, MaxBalancers: new(0), SharedBalancers: []string{"databases"},
	}
	if diff := cmp.Diff(want, rule.Limits); diff != "" {
		t.Errorf("limits (-want +got):\n%s", diff)
	}
	if len(rule.Defaults) != 2 || rule.Defaults[0].Text != "123456789" || rule.Defaults[1].Text != "false" {
		t.Errorf("defaults = %+v, want the network's ID and false", rule.Defaults)
	}
}

func TestPolicyEditRestartsNoPod(t *testing.T) {
	before := render(t, withToken, policyValues(t, "{rules: []}"))
	after := render(t, withToken, policyValues(t, "{rules: [{namespaces: [a]}]}"))
	if from, to := mountedPolicy(t, before).Len(), mountedPolicy(t, after).Len(); from != 0 || to != 1 {
		t.Errorf("%d rules and then %d, want 0 and then 1", from, to)
	}
	if diff := cmp.Diff(before["Deployment/robotlb"], after["Deployment/robotlb"]); diff != "" {
		t.Errorf("Deployment (-before +after):\n%s", diff)
	}
}

func watchesNamespaces(rule rbacv1.PolicyRule) bool {
	return slices.Equal(rule.Resources, []string{"namespaces"}) && slices.Equal(rule.Verbs, []string{"list", "watch"})
}

func TestNamespacesAreWatchedOnlyForASelector(t *testing.T) {
	for text, want := range map[string]bool{
		"null":                         false,
		"{rules: [{namespaces: [a]}]}": false,
		"{rules: [{namespaceSelector: {}}, {namespaces: [a]}]}":                    true,
		"{rules: [{namespaces: [a]}, {namespaceSelector: {matchLabels: {a: b}}}]}": true,
	} {
		role := object[rbacv1.ClusterRole](t, render(t, withToken, policyValues(t, text)), "ClusterRole/robotlb-cr")
		if got := slices.ContainsFunc(role.Rules, watchesNamespaces); got != want {
			t.Errorf("%s: may watch namespaces: %v, want %v", text, got, want)
		}
	}
}

func TestInstalledPolicyLimitsAService(t *testing.T) {
	const rules = "{rules: [{namespaceSelector: {matchExpressions: [{key: trusted, operator: DoesNotExist}]}, maxBalancers: 0}]}"
	deployment := install(t, chartDir, newNamespace(t), "--set=envs.ROBOTLB_HCLOUD_TOKEN="+token, policyValues(t, rules))
	startPod(t, deployment, newProject(t, token)).waitReady()
	service := waitForCondition(t, addService(t), metav1.ConditionFalse)
	wantText(t, fmt.Sprint(service.Status.Conditions), "PolicyDenied", "Allowed: 0")
}

func TestASelectorWithoutItsPermissionMakesThePolicyUnusable(t *testing.T) {
	deployment := install(t, chartDir, newNamespace(t), "--set=envs.ROBOTLB_HCLOUD_TOKEN="+token, policyValues(t, "{rules: [{namespaceSelector: {matchLabels: {a: b}}}]}"))
	role, err := admin.RbacV1().ClusterRoles().Get(t.Context(), deployment.Name+"-cr", metav1.GetOptions{})
	check(t, err)
	role.Rules = slices.DeleteFunc(role.Rules, watchesNamespaces)
	_, err = admin.RbacV1().ClusterRoles().Update(t.Context(), role, metav1.UpdateOptions{})
	check(t, err)

	robotlb := startPod(t, deployment, newProject(t, token)).waitReady()
	service := waitForCondition(t, addService(t), metav1.ConditionFalse)
	wantText(t, fmt.Sprint(service.Status.Conditions), "PolicyUnusable")
	wantText(t, robotlb.logs(), "namespaceSelector", "watch namespaces")
}

func TestWrongPolicyValuesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"{rule: []}":                                             "'rule'",
		"{rules: [{types: [lb11]}]}":                             "namespaces",
		"{rules: [{namespaces: [a], type: [lb11]}]}":             "'type'",
		"{rules: [{namespaces: [a], types: null}]}":              "/types",
		"{rules: [{namespaceSelector: {matchLabels: {a: on}}}]}": "/matchLabels/a",
		"{rules: []}\nenvs: {ROBOTLB_POLICY_FILE: /mine.yaml}":   "policy and envs.ROBOTLB_POLICY_FILE",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := try(t, "helm", "template", chartDir, withToken, policyValues(t, text))
			if err == nil {
				t.Fatal("the chart was rendered")
			}
			wantText(t, err.Error(), want)
		})
	}
}
