package chart

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// The policies' rules are tested in package admission, on a status that the test writes.
func TestAdmissionReadsWhatTheOperatorWrites(t *testing.T) {
	deployment := install(t, chartDir, newNamespace(t), "--set=replaceHCCM=true,envs.ROBOTLB_HCLOUD_TOKEN="+token,
		"--set=envs.ROBOTLB_DEFAULT_NETWORK=robot,envs.ROBOTLB_DEFAULT_LB_PUBLIC_INTERFACE=false,envs.HCLOUD_NETWORK=robot")
	hetzner := newProject(t, token)
	_, err := hetzner.AddNetwork(hetznersim.RobotNetwork("robot"))
	check(t, err)
	addNode(t, "203.0.113.1", fixtures.InternalIPs("10.1.0.2"))
	startPod(t, deployment, hetzner).waitReady()

	const (
		ranges      = `{"spec": {"loadBalancerSourceRanges": ["10.0.0.0/8"]}}`
		hccmPrivate = `{"metadata": {"annotations": {"load-balancer.hetzner.cloud/disable-public-network": "true"}}}`
	)
	class, hostname := fixtures.Class("robotlb"), fixtures.Annotations("lb-hostname", "lb.example.com")
	public := fixtures.Annotations("lb-public-interface", "true")
	for _, c := range []struct {
		name    string
		service []fixtures.ServiceOption
		patch   string
		denied  bool
	}{
		{"public", []fixtures.ServiceOption{class, public}, ranges, true},
		{"public behind a hostname", []fixtures.ServiceOption{class, public, hostname}, ranges, true},
		{"private by default", []fixtures.ServiceOption{class}, ranges, false},
		{"private by default behind a hostname", []fixtures.ServiceOption{class, hostname}, ranges, false},
		{"in place of HCCM", []fixtures.ServiceOption{fixtures.Annotations("load-balancer.hetzner.cloud/disable-public-network", "false")}, hccmPrivate, false},
	} {
		namespace := newServiceNamespace(t)
		services := admin.CoreV1().Services(namespace)
		_, err := services.Create(t.Context(), fixtures.Service(namespace, "web", c.service...), metav1.CreateOptions{})
		check(t, err)
		waitForCondition(t, namespace, metav1.ConditionTrue)
		// The first case waits until the policy is in force.
		eventually(t, "the policy is right about a Service that is "+c.name, func() bool {
			_, err := services.Patch(t.Context(), "web", types.MergePatchType, []byte(c.patch), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
			return !c.denied && err == nil || c.denied && err != nil && strings.Contains(err.Error(), "robotlb/ignore-source-ranges")
		})
	}
}

func TestAdmissionPoliciesAreLeftOutBefore130(t *testing.T) {
	for version, want := range map[string]int{"1.29.15": 0, "1.30.0": 2, "v1.30.4-eks-a737599": 2} {
		rendered := run(t, "helm", "template", "edge", chartDir, withToken, "--kube-version="+version)
		if got := strings.Count(rendered, "policyName: edge-robotlb-"); got != want {
			t.Errorf("%s: %d policies of the release, want %d", version, got, want)
		}
	}
	older := parse(t, run(t, "kubectl", "kustomize", root+"/config/before-1.30"))
	for key := range parse(t, read(t, root+"/config/install.yaml")) {
		if _, kept := older[key]; kept == strings.HasPrefix(key, "ValidatingAdmissionPolicy") {
			t.Errorf("%s: kept is %t", key, kept)
		}
	}
}
