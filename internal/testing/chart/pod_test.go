package chart

import (
	"cmp"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/testing/controlplane"
)

// pod does a kubelet's job for one replica of a Deployment: it runs the real binary with the container's
// arguments, variables and Secrets, and with no RBAC permissions but its service account's. Only the addresses are moved,
// to loopback, and the mounts, to under a temporary directory.
type pod struct {
	t         *testing.T
	namespace string
	spec      corev1.PodSpec
	dir       string
	addresses map[string]string // by port name
	cmd       *exec.Cmd
	exited    chan struct{}
}

func startPod(t *testing.T, deployment *appsv1.Deployment, hetzner *project) *pod {
	t.Helper()
	return newPod(t, deployment, hetzner).start()
}

func newPod(t *testing.T, deployment *appsv1.Deployment, hetzner *project) *pod {
	t.Helper()
	p := &pod{
		t: t, namespace: deployment.Namespace, spec: deployment.Spec.Template.Spec, dir: t.TempDir(),
		addresses: map[string]string{}, exited: make(chan struct{}),
	}
	p.syncVolumes()
	binary, err := controlplane.Binary()
	check(t, err)
	kubeconfig, err := cluster.ServiceAccountKubeconfig(p.namespace, p.spec.ServiceAccountName)
	check(t, err)
	p.cmd = exec.Command(binary, append(p.container().Command[1:], p.container().Args...)...)
	p.cmd.Env = append(p.environment(),
		"KUBECONFIG="+kubeconfig, "ROBOTLB_HCLOUD_ENDPOINT="+hetzner.endpoint, "GORACE=atexit_sleep_ms=0")
	return p
}

func (p *pod) start() *pod {
	t := p.t
	t.Helper()
	logs, err := os.Create(filepath.Join(p.dir, "log"))
	check(t, err)
	defer logs.Close()
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = p.dir, logs, logs
	check(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // exitCode reports it
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.signal(syscall.SIGKILL)
		<-p.exited
		if t.Failed() || strings.Contains(p.logs(), "DATA RACE") {
			t.Errorf("robotlb's log:\n%s", p.logs())
		}
	})
	return p
}

func (p *pod) container() corev1.Container { return p.spec.Containers[0] }

func (p *pod) secret(name string) map[string][]byte {
	secret, err := admin.CoreV1().Secrets(p.namespace).Get(p.t.Context(), name, metav1.GetOptions{})
	check(p.t, err)
	return secret.Data
}

func (p *pod) environment() []string {
	var env []string
	for _, source := range p.container().EnvFrom {
		for name, value := range p.secret(source.SecretRef.Name) {
			env = append(env, name+"="+string(value))
		}
	}
	for _, variable := range p.container().Env {
		value := variable.Value
		switch {
		case variable.ValueFrom != nil && variable.ValueFrom.SecretKeyRef != nil:
			source := variable.ValueFrom.SecretKeyRef
			data, found := p.secret(source.Name)[source.Key]
			if !found {
				if source.Optional == nil || !*source.Optional {
					p.t.Fatalf("the Secret lacks the key of %v", variable)
				}
				continue
			}
			value = string(data)
		case variable.ValueFrom != nil:
			if field := variable.ValueFrom.FieldRef; field == nil || field.FieldPath != "metadata.namespace" {
				p.t.Fatalf("cannot supply %v", variable)
			}
			value = p.namespace
		case strings.HasSuffix(variable.Name, "_FILE"):
			value = filepath.Join(p.dir, value)
		case strings.HasSuffix(variable.Name, "_BIND_ADDRESS"):
			value = p.moveToLoopback(value)
		}
		env = append(env, variable.Name+"="+value)
	}
	return env
}

func (p *pod) moveToLoopback(address string) string {
	for _, port := range p.container().Ports {
		if address == ":"+strconv.Itoa(int(port.ContainerPort)) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			check(p.t, err)
			check(p.t, listener.Close())
			p.addresses[port.Name] = listener.Addr().String()
			return listener.Addr().String()
		}
	}
	p.t.Fatalf("the container declares no port for %s", address)
	return ""
}

// files returns the content of a Secret's or a ConfigMap's volume, by path.
func (p *pod) files(volume corev1.Volume) map[string]string {
	if volume.ConfigMap != nil {
		configMap, err := admin.CoreV1().ConfigMaps(p.namespace).Get(p.t.Context(), volume.ConfigMap.Name, metav1.GetOptions{})
		check(p.t, err)
		return configMap.Data
	}
	files := map[string]string{}
	for _, item := range volume.Secret.Items {
		files[item.Path] = string(p.secret(volume.Secret.SecretName)[item.Key])
	}
	return files
}

// syncVolumes lays volumes out as the kubelet does: the file is a symlink that never changes, through a
// directory symlink that is swapped.
func (p *pod) syncVolumes() {
	volumes := map[string]corev1.Volume{}
	for _, volume := range p.spec.Volumes {
		volumes[volume.Name] = volume
	}
	for _, mount := range p.container().VolumeMounts {
		if cmp.Or(mount.SubPath, mount.SubPathExpr) != "" {
			p.t.Fatalf("the kubelet never refreshes a subPath mount such as %s", mount.Name)
		}
		dir, version := filepath.Join(p.dir, mount.MountPath), p.t.TempDir()
		check(p.t, os.MkdirAll(dir, 0o700))
		for name, content := range p.files(volumes[mount.Name]) {
			write(p.t, version, name, content)
			if err := os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)); !os.IsExist(err) {
				check(p.t, err)
			}
		}
		check(p.t, os.Symlink(version, filepath.Join(dir, "..next")))
		check(p.t, os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
	}
}

// get returns the body of a 200 from a named port.
func (p *pod) get(port, path string) (string, bool) {
	client := http.Client{Timeout: waitTimeout}
	response, err := client.Get("http://" + p.addresses[port] + path)
	if err != nil {
		return "", false
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err == nil && response.StatusCode == http.StatusOK
}

func (p *pod) passesProbes() bool {
	for _, probe := range []*corev1.Probe{p.container().LivenessProbe, p.container().ReadinessProbe} {
		if _, ok := p.get(probe.HTTPGet.Port.StrVal, probe.HTTPGet.Path); !ok {
			return false
		}
	}
	return true
}

func (p *pod) waitReady() *pod {
	p.t.Helper()
	eventually(p.t, "the Pod passes its probes", func() bool {
		if p.hasExited() {
			p.t.Fatal("robotlb exited")
		}
		return p.passesProbes()
	})
	return p
}

func (p *pod) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *pod) signal(signal syscall.Signal) {
	_ = p.cmd.Process.Signal(signal) // fails only if it has exited
}

func (p *pod) exitCode() int {
	p.t.Helper()
	eventually(p.t, "robotlb exits", p.hasExited)
	return p.cmd.ProcessState.ExitCode()
}

func (p *pod) logs() string { return read(p.t, filepath.Join(p.dir, "log")) }
