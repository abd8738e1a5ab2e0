package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/cluster"
	"robotlb/internal/owner"
	"robotlb/internal/testing/controlplane"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const readOnlyToken = "may0only0read0may0only0read0may0only0read0may0only0read0may0only"

// These tests are short, so a second cluster would take longer to start than it saves.
var clusters = controlplane.NewPool(1)

func TestMain(m *testing.M) { clusters.Main(m) }

// addReader returns a kubeconfig that may list three kinds and get kube-system, and nothing else.
func (w *world) addReader() string {
	w.Helper()
	reader := metav1.ObjectMeta{Name: "reader"}
	for _, object := range []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}},
		&rbacv1.ClusterRole{ObjectMeta: reader, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"services", "nodes"}, Verbs: []string{"list"}},
			{APIGroups: []string{discoveryv1.GroupName}, Resources: []string{"endpointslices"}, Verbs: []string{"list"}},
			{APIGroups: []string{""}, Resources: []string{"namespaces"}, ResourceNames: []string{"kube-system"}, Verbs: []string{"get"}},
		}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: reader,
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "reader"},
			Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "shop", Name: "reader"}},
		},
	} {
		w.must(client.IgnoreAlreadyExists(w.admin.Create(w.Context(), object)))
	}
	kubeconfig, err := w.plane.ServiceAccountKubeconfig("shop", "reader")
	w.must(err)
	return kubeconfig
}

// world is a cluster with two Robot nodes, and an empty Hetzner project.
type world struct {
	*testing.T
	plane *controlplane.ControlPlane
	admin client.Client
	// reader is the kubeconfig that the commands get.
	reader string
	sim    *hetznersim.Sim
	// env holds the settings of both the commands and the operator.
	env   []string
	stdin string
}

func newWorld(t *testing.T) *world {
	t.Helper()
	borrowed := clusters.Borrow(t)
	w := &world{T: t, plane: borrowed.ControlPlane, admin: borrowed.Admin, sim: hetznersim.New(hetznersim.Options{OwnAllIPs: true})}
	w.reader = w.addReader()
	w.sim.AddReadOnlyToken(readOnlyToken)
	server := httptest.NewServer(w.sim)
	t.Cleanup(server.Close)
	w.env = []string{"ROBOTLB_HCLOUD_ENDPOINT=" + server.URL + "/v1", "ROBOTLB_HCLOUD_TOKEN=" + readOnlyToken}
	w.addNode("robot-1", "10.1.0.1", "198.51.100.1")
	w.addNode("robot-2", "10.1.0.2", "198.51.100.2")
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// addNode leaves out an address that is empty.
func (w *world) addNode(name, internal, external string) {
	w.Helper()
	node := fixtures.Node(name, fixtures.InternalIPs(strings.Fields(internal)...), fixtures.ExternalIPs(strings.Fields(external)...))
	w.must(w.admin.Create(w.Context(), node))
}

// addService makes a LoadBalancer with port 80 in the namespace shop.
func (w *world) addService(name string, edits ...fixtures.ServiceOption) *corev1.Service {
	w.Helper()
	service := fixtures.Service("shop", name, edits...)
	w.must(w.admin.Create(w.Context(), service))
	return service
}

func (w *world) service(name string) *corev1.Service {
	w.Helper()
	var service corev1.Service
	w.must(w.admin.Get(w.Context(), client.ObjectKey{Namespace: "shop", Name: name}, &service))
	return &service
}

func (w *world) edit(name string, edits ...fixtures.ServiceOption) {
	w.Helper()
	service := w.service(name)
	for _, edit := range edits {
		edit(service)
	}
	w.must(w.admin.Update(w.Context(), service))
}

func (w *world) addEndpoint(service, node string) {
	w.Helper()
	w.must(w.admin.Create(w.Context(), fixtures.EndpointSlice("shop", service, node, fixtures.Endpoint(node))))
}

func (w *world) addBalancer(b hetznersim.Balancer) hetznersim.Balancer {
	w.Helper()
	b, err := w.sim.AddBalancer(b)
	w.must(err)
	return b
}

func (w *world) addNetwork(network hetznersim.Network) {
	w.Helper()
	_, err := w.sim.AddNetwork(network)
	w.must(err)
}

// owner is a Service of this cluster as labels name it.
func (w *world) owner(namespace, name string, uid types.UID) owner.Owner {
	w.Helper()
	id, err := cluster.ID(w.Context(), w.admin)
	w.must(err)
	return owner.Owner{Cluster: owner.Cluster{ID: id}, Namespace: namespace, Name: name, UID: string(uid)}
}

// publish writes the address into the Service's status, as the Rust robotlb did.
func (w *world) publish(service *corev1.Service, b hetznersim.Balancer) {
	w.Helper()
	fixtures.Ingress(b.IPv4.Addr.String())(service)
	w.must(w.admin.Status().Update(w.Context(), service))
}

func (w *world) eventually(what string, holds func() bool) {
	w.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatalf("timed out waiting until %s", what)
		}
	}
}

type result struct {
	stdout, stderr string
	exit           int
}

func (r result) String() string {
	return fmt.Sprintf("exit code %d\nstdout:\n%sstderr:\n%s", r.exit, r.stdout, r.stderr)
}

func execute(ctx context.Context, env []string, stdin string, args ...string) result {
	var stdout, stderr strings.Builder
	exit := Run(ctx, Process{Args: args, Env: env, Stdin: strings.NewReader(stdin), Stdout: &stdout, Stderr: &stderr})
	return result{stdout.String(), stderr.String(), exit}
}

// expect checks the exit code, and that each text is somewhere in the output.
func (r result) expect(t *testing.T, exit int, texts ...string) result {
	t.Helper()
	if r.exit != exit {
		t.Fatalf("want exit code %d, got %s", exit, r)
	}
	for _, text := range texts {
		if !strings.Contains(r.stdout+r.stderr, text) {
			t.Errorf("want %q in the output, got %s", text, r)
		}
	}
	return r
}

func (r result) lacks(t *testing.T, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(r.stdout+r.stderr, text) {
			t.Errorf("want no %q in the output, got %s", text, r)
		}
	}
}

// run runs a command with the fewest RBAC permissions and a read-only token, and fails the test if it tries to write to Hetzner.
func (w *world) run(args ...string) result {
	w.Helper()
	writes := w.sim.Count(hetznersim.Writes)
	r := execute(w.Context(), w.env, w.stdin, append([]string{"--kubeconfig", w.reader}, args...)...)
	if w.sim.Count(hetznersim.Writes) != writes {
		w.Errorf("%v wrote to Hetzner: %v", args, w.sim.Requests(hetznersim.Writes)[writes:])
	}
	return r
}

func decode[Report any](w *world, args ...string) Report {
	w.Helper()
	var report Report
	r := w.run(append(args, "-o", "json")...)
	if err := json.Unmarshal([]byte(r.stdout), &report); err != nil {
		w.Fatalf("%v: %s", err, r)
	}
	return report
}

func (w *world) plan(args ...string) planReport {
	w.Helper()
	return decode[planReport](w, append([]string{"plan"}, args...)...)
}

func (w *world) status(args ...string) statusReport {
	w.Helper()
	return decode[statusReport](w, append([]string{"status"}, args...)...)
}
