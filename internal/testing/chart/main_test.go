package chart

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"

	"robotlb/internal/testing/controlplane"
)

const (
	root     = "../../.."
	chartDir = root + "/charts/robotlb"

	// waitTimeout bounds a wait that normally takes a moment, on a machine that is busy with other tests.
	waitTimeout = 90 * time.Second
)

var (
	cluster *controlplane.ControlPlane
	admin   *kubernetes.Clientset
	// home keeps Helm and kubectl away from the developer's own settings and caches.
	home string
)

func TestMain(m *testing.M) {
	var err error
	if home, err = os.MkdirTemp("", "robotlb-install-"); err != nil {
		log.Fatal(err)
	}
	if cluster, err = controlplane.Start(); err != nil {
		log.Fatal(errors.Join(err, os.RemoveAll(home)))
	}
	admin = kubernetes.NewForConfigOrDie(cluster.Config)
	m.Run()
	if err := errors.Join(cluster.Stop(), controlplane.RemoveBinary(), os.RemoveAll(home)); err != nil {
		log.Fatal(err)
	}
}

// try runs a pinned tool as the cluster's admin and returns what it printed. The error holds its complaints.
func try(t *testing.T, tool string, args ...string) (string, error) {
	t.Helper()
	path, err := controlplane.Tool(tool)
	check(t, err)
	var stderr bytes.Buffer
	cmd := exec.Command(path, args...)
	cmd.Env = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "KUBECONFIG=" + cluster.Kubeconfig}
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", tool, err, stdout, &stderr)
	}
	return string(stdout), err
}

func run(t *testing.T, tool string, args ...string) string {
	t.Helper()
	stdout, err := try(t, tool, args...)
	check(t, err)
	return stdout
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
