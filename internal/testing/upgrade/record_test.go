package upgrade

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/testing/hetznersim"
)

var (
	recordedBinary = flag.String("record", "", "absolute path of the robotlb binary whose data TestRecord records")
	recordedFormat = flag.String("format", "", "new folder of testdata to record into, such as v3")
)

func TestRecord(t *testing.T) {
	if *recordedBinary == "" {
		t.Skip("runs only with -record")
	}
	dir := filepath.Join("testdata", *recordedFormat)
	if _, err := os.Stat(dir); err == nil {
		t.Fatalf("%s exists, and a format is never recorded again; name a new folder with -format", dir)
	}
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			w := newWorld(t, s.settings)
			w.createNamespaces()
			w.create(robotNode(1), robotNode(2))
			s.play(w)

			recorded := snapshot{settings: w.settings, policy: w.policy, hetzner: w.listProject(w.sim), kubernetes: w.listCluster()}
			restored := hetznersim.New(hetznersim.Options{})
			w.must(restoreProject(restored, recorded.hetzner))
			w.must(same("the project after a restore", string(w.listProject(restored)), string(recorded.hetzner)))
			w.must(recorded.write(filepath.Join(dir, s.name)))
		})
	}
}

// runRecorded runs the binary that is being recorded until every Service is ready, and then deletes the named ones.
func (w *world) runRecorded(thenDelete ...string) {
	w.Helper()
	stop := w.startRecorded()
	w.awaitAllReady()
	w.deleteServices(thenDelete...)
	w.awaitGone(thenDelete...)
	stop()
}

func (w *world) startRecorded() (stop func()) {
	w.Helper()
	cmd := exec.Command(*recordedBinary, "run", "--kubeconfig="+w.plane.Kubeconfig)
	log := w.logFile()
	// An empty directory keeps it from reading a .env file.
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = w.TempDir(), w.environment(), log, log
	w.must(cmd.Start())
	stop = sync.OnceFunc(func() {
		w.want(cmd.Process.Signal(syscall.SIGTERM))
		w.want(cmd.Wait())
	})
	w.Cleanup(stop)
	return stop
}

func (w *world) listProject(sim *hetznersim.Sim) []byte {
	w.Helper()
	var lists []string
	for _, kind := range []string{"networks", "servers", "primary_ips", "certificates", "load_balancers"} {
		var resources []json.RawMessage
		w.must(json.Unmarshal(w.listResources(sim, kind), &resources))
		list, err := onePerLine(resources)
		w.must(err)
		lists = append(lists, fmt.Sprintf("%q: %s", kind, list))
	}
	return []byte("{" + strings.Join(lists, ",\n") + "}")
}

func (w *world) listResources(sim *hetznersim.Sim, kind string) json.RawMessage {
	w.Helper()
	request, err := http.NewRequestWithContext(w.Context(), http.MethodGet, hetznersim.Endpoint+"/"+kind+"?per_page=50", nil)
	w.must(err)
	request.Header.Set("Authorization", "Bearer "+hetznersim.DefaultToken)
	response, err := sim.Client().Do(request)
	w.must(err)
	defer response.Body.Close()
	var body map[string]json.RawMessage
	w.must(json.NewDecoder(response.Body).Decode(&body))
	var meta struct {
		Pagination struct {
			NextPage int `json:"next_page"`
		} `json:"pagination"`
	}
	w.must(json.Unmarshal(body["meta"], &meta))
	if meta.Pagination.NextPage != 0 {
		w.Fatalf("the %s fill more than one page; split the scenario", kind)
	}
	return body[kind]
}

func (w *world) listCluster() []*unstructured.Unstructured {
	w.Helper()
	var objects []*unstructured.Unstructured
	add := func(kind string, options ...client.ListOption) {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
		w.must(w.kube.List(w.Context(), list, options...))
		for _, item := range list.Items {
			objects = append(objects, &item)
		}
	}
	add("NamespaceList", client.MatchingFields{"metadata.name": "kube-system"})
	add("NodeList")
	add("ServiceList", notTheAPIServers)
	return objects
}
