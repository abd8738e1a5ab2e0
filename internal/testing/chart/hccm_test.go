package chart

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/testing/hetznersim"
)

func variable(spec corev1.PodSpec, name string) corev1.EnvVar {
	env := spec.Containers[0].Env
	if i := slices.IndexFunc(env, func(v corev1.EnvVar) bool { return v.Name == name }); i >= 0 {
		return env[i]
	}
	return corev1.EnvVar{}
}

func TestHCCMSecretGivesTheTokenAndTheNetwork(t *testing.T) {
	for name, args := range map[string][]string{
		"in kube-system": {"--namespace=kube-system"},
		"elsewhere":      {"--set=hccmSecret.namespace=lb"},
	} {
		t.Run(name, func(t *testing.T) {
			spec := podSpec(t, render(t, append(args, "--set=hccmSecret.name=hcloud")...))
			network := &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
				LocalObjectReference: corev1.LocalObjectReference{Name: "hcloud"}, Key: "network", Optional: new(true),
			}}
			if diff := cmp.Diff(network, variable(spec, "HCLOUD_NETWORK").ValueFrom); diff != "" {
				t.Errorf("HCLOUD_NETWORK (-want +got):\n%s", diff)
			}
			// The volume is not optional, so a missing Secret stops the Pod and is not read as "no network".
			volumes := []corev1.Volume{{Name: "token", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{
				SecretName: "hcloud", Items: []corev1.KeyToPath{{Key: "token", Path: "token"}},
			}}}}
			if diff := cmp.Diff(volumes, spec.Volumes); diff != "" {
				t.Errorf("volumes (-want +got):\n%s", diff)
			}
			if got := variable(spec, "ROBOTLB_REPLACE_HCCM"); got.Name != "" {
				t.Errorf("the Secret alone set %v", got)
			}
		})
	}
}

func TestOperatorRunsOnHCCMsSecret(t *testing.T) {
	for name, hasNetwork := range map[string]bool{"with a network": true, "without one": false} {
		t.Run(name, func(t *testing.T) {
			namespace, hetzner := newNamespace(t), newProject(t, token)
			network, err := hetzner.AddNetwork(hetznersim.RobotNetwork("cluster"))
			check(t, err)
			secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "hcloud"}, StringData: map[string]string{"token": token}}
			var want int64
			if hasNetwork {
				secret.StringData["network"], want = network.Name, network.ID
			}
			_, err = admin.CoreV1().Secrets(namespace).Create(t.Context(), secret, metav1.CreateOptions{})
			check(t, err)
			deployment := install(t, chartDir, namespace, "--set=replaceHCCM=true,hccmSecret.name=hcloud,hccmSecret.namespace="+namespace)
			addNode(t, "203.0.113.1")

			startPod(t, deployment, hetzner).waitReady()
			service := waitForCondition(t, addClasslessService(t), metav1.ConditionTrue)
			b := hetzner.Balancers()[0]
			if b.Network != want || b.Labels["hcloud-ccm/service-uid"] != string(service.UID) {
				t.Errorf("the balancer has network %d and labels %v, want network %d and HCCM's label", b.Network, b.Labels, want)
			}
		})
	}
}

func TestReplaceHCCMWithItsVariables(t *testing.T) {
	spec := podSpec(t, render(t, withToken,
		"--set=replaceHCCM=true,envs.HCLOUD_NETWORK=12345678,envs.HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP=false"))
	for name, want := range map[string]string{
		"ROBOTLB_REPLACE_HCCM":                 "true",
		"HCLOUD_NETWORK":                       "12345678",
		"HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP": "false",
	} {
		if got := variable(spec, name).Value; got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
}

func TestContradictoryHCCMValuesAreRefused(t *testing.T) {
	for set, want := range map[string]string{
		"hccmSecret.namespace=hccm":                        "install with --namespace hccm",
		"token.existingSecret=mine":                        "hccmSecret.name and token.existingSecret",
		"envs.ROBOTLB_HCLOUD_TOKEN=secret":                 "hccmSecret.name and envs.ROBOTLB_HCLOUD_TOKEN",
		"envs.HCLOUD_NETWORK=net":                          "hccmSecret.name and envs.HCLOUD_NETWORK",
		"replaceHCCM=true,envs.ROBOTLB_REPLACE_HCCM=false": "replaceHCCM and envs.ROBOTLB_REPLACE_HCCM",
	} {
		t.Run(set, func(t *testing.T) {
			_, err := try(t, "helm", "template", chartDir, "--namespace=kube-system", "--set=hccmSecret.name=hcloud,"+set)
			if err == nil {
				t.Fatal("the chart was rendered")
			}
			wantText(t, err.Error(), want)
		})
	}
}
