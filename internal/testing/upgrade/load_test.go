package upgrade

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// forEachFormat runs a test on the scenario's snapshot in every version of the storage format.
func forEachFormat(t *testing.T, s scenario, test func(*testing.T, snapshot)) {
	formats, err := os.ReadDir("testdata")
	if err != nil || len(formats) == 0 {
		t.Fatalf("testdata has no snapshots (error: %v)", err)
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

// load makes a world of a snapshot. The API server chooses UIDs, so each loaded object's recorded UID is replaced by
// its new one in Hetzner's data. Nothing else there is changed.
func load(t *testing.T, stored snapshot) *world {
	w := newWorld(t, stored.settings)
	w.createNamespace()
	hetzner := stored.hetzner
	for _, object := range stored.kubernetes {
		hetzner = bytes.ReplaceAll(hetzner, []byte(object.GetUID()), []byte(w.restore(object)))
	}
	w.must(w.sim.Restore(hetzner))
	return w
}

// restore stores the object as it was but for its UID, resourceVersion and creation time, and returns the new UID.
func (w *world) restore(stored *unstructured.Unstructured) types.UID {
	w.Helper()
	live := stored.DeepCopy()
	if stored.GetKind() == "Namespace" {
		// This is kube-system, which the API server makes itself.
		w.must(kube.Get(w.Context(), client.ObjectKeyFromObject(stored), live))
		return live.GetUID()
	}
	asStored := func(uid types.UID, resourceVersion string) *unstructured.Unstructured {
		live = stored.DeepCopy()
		live.SetUID(uid)
		live.SetResourceVersion(resourceVersion)
		return live
	}
	w.must(kube.Create(w.Context(), asStored("", "")))
	w.must(kube.Status().Update(w.Context(), asStored(live.GetUID(), live.GetResourceVersion())))
	// Writing the status made this test its field manager, so the recorded managedFields are put back.
	w.must(kube.Update(w.Context(), asStored(live.GetUID(), live.GetResourceVersion())))
	return live.GetUID()
}
