package upgrade

import (
	"context"
	"fmt"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/testing/hetznersim"
)

// patience only turns a hang into a failure; no test waits for time to pass.
const patience = time.Minute

// world is a Hetzner project and the cluster. All worlds share one API server, so only one may exist at a time.
type world struct {
	*testing.T
	sim      *hetznersim.Sim
	endpoint string
	// settings are the operator's, each a NAME=value.
	settings []string
	// policy is the text of the operator's policy file, or empty for none.
	policy string
}

func newWorld(t *testing.T, settings []string) *world {
	sim := hetznersim.New(hetznersim.Options{OwnAllIPs: true, Quota: 50})
	sim.AddDNSZone("example.com")
	server := httptest.NewServer(sim)
	t.Cleanup(server.Close)
	w := &world{T: t, sim: sim, endpoint: server.URL + "/v1", settings: settings}
	t.Cleanup(w.emptyCluster)
	// The API server creates kube-system some time after it begins to answer.
	w.await(func() error { return kube.Get(t.Context(), client.ObjectKey{Name: "kube-system"}, &corev1.Namespace{}) })
	return w
}

func (w *world) emptyCluster() {
	// The test's own context has ended by now.
	ctx := context.Background()
	var services corev1.ServiceList
	w.must(kube.List(ctx, &services, notTheAPIServers))
	for _, service := range services.Items {
		service.Finalizers = nil
		w.must(kube.Update(ctx, &service))
	}
	for _, namespace := range namespaces {
		w.must(kube.DeleteAllOf(ctx, &corev1.Service{}, client.InNamespace(namespace)))
		w.must(kube.DeleteAllOf(ctx, &corev1.Event{}, client.InNamespace(namespace)))
	}
	w.must(kube.DeleteAllOf(ctx, &corev1.Node{}))
}

// environment points an operator at this world, whatever the settings say.
func (w *world) environment() []string {
	w.Helper()
	var policyPath string
	if w.policy != "" {
		policyPath = filepath.Join(w.TempDir(), policyFile)
		w.must(os.WriteFile(policyPath, []byte(w.policy), 0o600))
	}
	return slices.Concat(w.settings, []string{
		"ROBOTLB_POLICY_FILE=" + policyPath,
		"ROBOTLB_HCLOUD_TOKEN=" + hetznersim.DefaultToken,
		"ROBOTLB_HCLOUD_ENDPOINT=" + w.endpoint,
		"ROBOTLB_METRICS_BIND_ADDRESS=0",
		"ROBOTLB_HEALTH_PROBE_BIND_ADDRESS=0",
	})
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) want(err error) {
	w.Helper()
	if err != nil {
		w.Error(err)
	}
}

// await calls check until it passes, and fails with its last error if it never does.
func (w *world) await(check func() error) {
	w.Helper()
	err := check()
	for deadline := time.Now().Add(patience); err != nil && time.Now().Before(deadline); err = check() {
		time.Sleep(20 * time.Millisecond)
	}
	w.must(err)
}

func same[T any](what string, got, want T) error {
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Addr{})); diff != "" {
		return fmt.Errorf("%s (-want +got):\n%s", what, diff)
	}
	return nil
}
