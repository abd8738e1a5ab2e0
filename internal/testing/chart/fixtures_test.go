package chart

import (
	"context"
	"net/http/httptest"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// project is a simulated Hetzner project on loopback.
type project struct {
	*hetznersim.Sim
	endpoint string
}

func newProject(t *testing.T, token string) *project {
	t.Helper()
	sim := hetznersim.New(hetznersim.Options{Token: token, OwnAllIPs: true})
	server := httptest.NewServer(sim)
	t.Cleanup(func() {
		sim.ClearFaults()
		server.Close()
	})
	return &project{Sim: sim, endpoint: server.URL + "/v1"}
}

// newNamespace makes one that admits only Pods of the restricted level.
func newNamespace(t *testing.T) string {
	t.Helper()
	namespace, err := admin.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name:   "lb-" + rand.String(6),
		Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}, metav1.CreateOptions{})
	check(t, err)
	return namespace.Name
}

// install makes or upgrades a release named after its namespace, which keeps cluster-wide objects apart.
func install(t *testing.T, chart, namespace string, args ...string) *appsv1.Deployment {
	t.Helper()
	run(t, "helm", append([]string{"upgrade", "--install", namespace, chart, "--namespace", namespace}, args...)...)
	return onlyDeployment(t, namespace)
}

func onlyDeployment(t *testing.T, namespace string) *appsv1.Deployment {
	t.Helper()
	list, err := admin.AppsV1().Deployments(namespace).List(t.Context(), metav1.ListOptions{})
	check(t, err)
	if len(list.Items) != 1 {
		t.Fatalf("%d Deployments in %s, want one", len(list.Items), namespace)
	}
	return &list.Items[0]
}

func addNode(t *testing.T, address string, options ...fixtures.NodeOption) {
	t.Helper()
	node, err := admin.CoreV1().Nodes().Create(t.Context(), fixtures.Node("node-"+rand.String(6), append(options, fixtures.ExternalIPs(address))...), metav1.CreateOptions{})
	check(t, err)
	t.Cleanup(func() {
		check(t, admin.CoreV1().Nodes().Delete(context.Background(), node.Name, metav1.DeleteOptions{}))
	})
}

// addService makes the Service of the first sample, in a namespace that the operator has no special RBAC permissions in.
func addService(t *testing.T) string {
	t.Helper()
	namespace := newServiceNamespace(t)
	run(t, "kubectl", "apply", "--namespace", namespace, "--filename", root+"/config/samples/basic.yaml")
	return namespace
}

// addClasslessService is addService for one that HCCM would take.
func addClasslessService(t *testing.T) string {
	t.Helper()
	namespace := newServiceNamespace(t)
	run(t, "kubectl", "create", "service", "loadbalancer", "web", "--tcp=80", "--namespace", namespace)
	return namespace
}

// newServiceNamespace makes one whose Service web goes when the test ends.
func newServiceNamespace(t *testing.T) string {
	t.Helper()
	namespace := newNamespace(t)
	t.Cleanup(func() {
		// The next test's operator must not find it. Both calls fail if the test has deleted it.
		services, ctx := admin.CoreV1().Services(namespace), context.Background()
		_ = services.Delete(ctx, "web", metav1.DeleteOptions{})
		_, _ = services.Patch(ctx, "web", types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
	})
	return namespace
}

func waitForCondition(t *testing.T, namespace string, want metav1.ConditionStatus) *corev1.Service {
	t.Helper()
	var service *corev1.Service
	eventually(t, "robotlb/Ready is "+string(want), func() bool {
		var err error
		service, err = admin.CoreV1().Services(namespace).Get(t.Context(), "web", metav1.GetOptions{})
		check(t, err)
		return meta.IsStatusConditionPresentAndEqual(service.Status.Conditions, "robotlb/Ready", want)
	})
	return service
}
