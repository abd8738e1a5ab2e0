package upgrade

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

// forEachFormat runs a test on the scenario's snapshot in every version of the storage format that has the scenario.
func forEachFormat(t *testing.T, s scenario, test func(*testing.T, snapshot)) {
	t.Parallel()
	formats, err := os.ReadDir("testdata")
	if err != nil {
		t.Fatal(err)
	}
	formats = slices.DeleteFunc(formats, func(format os.DirEntry) bool { return versionOf(t, format.Name()) < s.since })
	if len(formats) == 0 {
		t.Fatalf("testdata has no version from v%d on", s.since)
	}
	for _, format := range formats {
		t.Run(format.Name(), func(t *testing.T) {
			stored, err := readSnapshot(filepath.Join("testdata", format.Name(), s.name))
			if err != nil {
				t.Fatal(err)
			}
			test(t, stored)
		})
	}
}

func versionOf(t *testing.T, format string) int {
	version, err := strconv.Atoi(strings.TrimPrefix(format, "v"))
	if err != nil {
		t.Fatalf("testdata/%s is not named like v1: %v", format, err)
	}
	return version
}

// load makes a world of a snapshot. The API server chooses UIDs, so each loaded object's recorded UID, and what is
// derived from it, is replaced in Hetzner's data. Nothing else there is changed.
func load(t *testing.T, stored snapshot) *world {
	w := newWorld(t, stored.settings)
	w.policy = stored.policy
	w.createNamespaces()
	var project listedProject
	w.must(json.Unmarshal(stored.hetzner, &project))
	var replacements []string
	for _, object := range stored.kubernetes {
		was, now := object.GetUID(), w.restore(object)
		replacements = append(replacements, string(was), string(now), hccmclusters.DefaultName(was), hccmclusters.DefaultName(now))
		for _, b := range project.Balancers {
			if b.Labels["robotlb/cluster-id"] == string(was) && b.Labels["robotlb/shared-balancer"] != "" {
				replacements = append(replacements, groupUID(was, b.Labels), groupUID(now, b.Labels))
			}
		}
	}
	w.must(restoreProject(w.sim, []byte(strings.NewReplacer(replacements...).Replace(string(stored.hetzner)))))
	return w
}

// groupUID repeats how v2 derives the UID of a shared balancer's owner. Calling the operator's function would hide a
// change to it.
func groupUID(cluster types.UID, labels map[string]string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%s/%s", cluster, labels["robotlb/service-namespace"], labels["robotlb/shared-balancer"]))
	return fmt.Sprintf("shared-%x", sum[:20])
}

// listedProject is the part of hetzner.json that the loader reads itself.
type listedProject struct {
	Balancers []struct {
		ID      int64
		Labels  map[string]string
		Targets []struct {
			IP     struct{ IP netip.Addr }
			Health []hetznersim.Health `json:"health_status"`
		}
	} `json:"load_balancers"`
}

// restoreProject also restores the failing checks of IP targets, since they are what holds a change back.
func restoreProject(sim *hetznersim.Sim, listed []byte) error {
	var project listedProject
	if err := json.Unmarshal(listed, &project); err != nil {
		return err
	}
	for _, b := range project.Balancers {
		for _, target := range b.Targets {
			for _, health := range target.Health {
				if health.Status != hetznersim.Healthy {
					sim.SetHealth(b.ID, hetznersim.Target{IP: target.IP.IP}, health)
				}
			}
		}
	}
	return sim.Restore(listed)
}

// restore stores the object as it was but for its UID, resourceVersion and creation time, and returns the new UID.
func (w *world) restore(stored *unstructured.Unstructured) types.UID {
	w.Helper()
	live := stored.DeepCopy()
	if stored.GetKind() == "Namespace" {
		// This is kube-system, which the API server makes itself.
		w.must(w.kube.Get(w.Context(), client.ObjectKeyFromObject(stored), live))
		return live.GetUID()
	}
	asStored := func(uid types.UID, resourceVersion string) *unstructured.Unstructured {
		live = stored.DeepCopy()
		live.SetUID(uid)
		live.SetResourceVersion(resourceVersion)
		return live
	}
	w.must(w.kube.Create(w.Context(), asStored("", "")))
	w.must(w.kube.Status().Update(w.Context(), asStored(live.GetUID(), live.GetResourceVersion())))
	// Writing the status made this test its field manager, so the recorded managedFields are put back.
	w.must(w.kube.Update(w.Context(), asStored(live.GetUID(), live.GetResourceVersion())))
	return live.GetUID()
}
