package failover

import (
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"k8s.io/client-go/rest"

	"robotlb/internal/testing/controlplane"
	"robotlb/internal/testing/hetznersim"
)

// leaseTTL is in seconds. It is long enough that a busy machine deposes no leader by itself.
const leaseTTL = 9

// replica is a robotlb process.
type replica struct {
	relay
	cmd    *exec.Cmd
	exited chan struct{}
}

func (w *world) startReplica(name string) *replica {
	r := &replica{exited: make(chan struct{})}
	hetzner := httptest.NewServer(r.to(w.sim))
	w.Cleanup(hetzner.Close)
	kubernetes := httptest.NewServer(r.to(w.apiServerProxy()))
	w.Cleanup(kubernetes.Close)

	dir := w.TempDir()
	kubeconfig := filepath.Join(dir, "kubeconfig")
	w.check(os.WriteFile(kubeconfig, fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: test,
  clusters: [{name: test, cluster: {server: %q}}], contexts: [{name: test, context: {cluster: test}}]}`, kubernetes.URL), 0o600))
	binary, err := controlplane.Binary()
	w.check(err)

	var output strings.Builder
	r.cmd = exec.Command(binary, "run")
	r.cmd.Dir, r.cmd.Stdout, r.cmd.Stderr = dir, &output, &output
	r.cmd.Env = []string{
		"KUBECONFIG=" + kubeconfig, "GORACE=atexit_sleep_ms=0",
		"ROBOTLB_HCLOUD_ENDPOINT=" + hetzner.URL, "ROBOTLB_HCLOUD_TOKEN=" + hetznersim.DefaultToken,
		"ROBOTLB_METRICS_BIND_ADDRESS=0", "ROBOTLB_HEALTH_PROBE_BIND_ADDRESS=0",
		"ROBOTLB_LEADER_ELECT=true", "ROBOTLB_LEADER_ELECTION_LEASE_NAME=" + leaseKey.Name,
		fmt.Sprint("ROBOTLB_LEADER_ELECTION_LEASE_TTL_SECS=", leaseTTL),
	}
	w.check(r.cmd.Start())
	go func() {
		_ = r.cmd.Wait() // ProcessState reports it
		close(r.exited)
	}()
	w.Cleanup(func() {
		r.signal(syscall.SIGKILL)
		<-r.exited
		if w.Failed() || strings.Contains(output.String(), "DATA RACE") {
			w.Errorf("the log of the %s replica:\n%s", name, &output)
		}
	})
	return r
}

func (w *world) apiServerProxy() *httputil.ReverseProxy {
	target, err := url.Parse(w.config.Host)
	w.check(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(w.config)
	w.check(err)
	// A replica that ends cuts off its watches.
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	return proxy
}

func (r *replica) signal(signal syscall.Signal) {
	_ = r.cmd.Process.Signal(signal) // fails only if it has exited
}

// freeze returns once every thread has stopped. On a busy machine they run on for a while after the signal is sent.
func (r *replica) freeze() error {
	r.signal(syscall.SIGSTOP)
	_, err := syscall.Wait4(r.cmd.Process.Pid, nil, syscall.WUNTRACED, nil)
	return err
}

func (r *replica) hasExited() bool {
	select {
	case <-r.exited:
		return true
	default:
		return false
	}
}
