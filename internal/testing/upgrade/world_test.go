package upgrade

import (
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

	"robotlb/internal/testing/controlplane"
	"robotlb/internal/testing/hetznersim"
)

// patience only turns a hang into a failure; no test waits for time to pass.
const patience = time.Minute

// world is a Hetzner project and a cluster. Making one makes the test parallel.
type world struct {
	*testing.T
	plane    *controlplane.ControlPlane
	kube     client.Client
	sim      *hetznersim.Sim
	endpoint string
	// settings are the operator's, each a NAME=value.
	settings []string
	// policy is the text of the operator's policy file, or empty for none.
	policy string
}

func newWorld(t *testing.T, settings []string) *world {
	cluster := clusters.Borrow(t)
	sim := hetznersim.New(hetznersim.Options{OwnAllIPs: true, Quota: 50})
	sim.AddDNSZone("example.com")
	server := httptest.NewServer(sim)
	t.Cleanup(server.Close)
	w := &world{T: t, plane: cluster.ControlPlane, kube: cluster.Admin, sim: sim, endpoint: server.URL + "/v1", settings: settings}
	// Every world has the same namespaces, so it would find the warnings of an earlier one.
	for _, namespace := range namespaces {
		w.must(w.kube.DeleteAllOf(t.Context(), &corev1.Event{}, client.InNamespace(namespace)))
	}
	return w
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
