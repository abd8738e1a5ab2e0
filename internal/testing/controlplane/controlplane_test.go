package controlplane_test

import (
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"robotlb/internal/testing/controlplane"
	"robotlb/internal/testing/fixtures"
)

func TestControlPlane(t *testing.T) {
	t.Setenv("USE_EXISTING_CLUSTER", "true")
	t.Setenv("KUBECONFIG", os.DevNull)
	cluster, err := controlplane.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cluster.Stop(); err != nil {
			t.Error(err)
		}
	})

	web := fixtures.Service("default", "web")
	web.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyRequireDualStack)
	service, err := clientFor(t, cluster.Kubeconfig).CoreV1().Services("default").Create(t.Context(), web, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if got := service.Spec.ClusterIPs; len(got) != 2 {
		t.Errorf("cluster IPs = %v, want one of each family", got)
	}

	kubeconfig, err := cluster.ServiceAccountKubeconfig("default", "nobody")
	if err != nil {
		t.Fatal(err)
	}
	_, err = clientFor(t, kubeconfig).CoreV1().Services("default").Get(t.Context(), "web", metav1.GetOptions{})
	if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "system:serviceaccount:default:nobody") {
		t.Errorf("a service account without RBAC permissions got %v, want a refusal that names it", err)
	}
}

func TestUnknownToolListsTheKnownOnes(t *testing.T) {
	if _, err := controlplane.Tool("hlem"); err == nil || !strings.Contains(err.Error(), "helm") {
		t.Errorf("got %v, want an error that lists helm", err)
	}
}

func clientFor(t *testing.T, kubeconfig string) *kubernetes.Clientset {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	return kubernetes.NewForConfigOrDie(config)
}
