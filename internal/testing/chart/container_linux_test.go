package chart

import (
	"context"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// unshare gives a command its own process 1, and mounts that the machine does not see.
var unshare = []string{"unshare", "--user", "--map-root-user", "--mount", "--pid", "--kill-child", "--mount-proc"}

// contained gives the Pod its own credentials in place of a kubeconfig, and runs a shell script as its process 1.
// The script's arguments are the container's command.
func (p *pod) contained(script string) *pod {
	t := p.t
	t.Helper()
	if output, err := exec.Command(unshare[0], append(unshare[1:], "true")...).CombinedOutput(); err != nil {
		t.Skipf("this needs user namespaces: %v: %s", err, output)
	}
	issued, err := admin.CoreV1().ServiceAccounts(p.namespace).CreateToken(t.Context(), p.spec.ServiceAccountName, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	check(t, err)
	write(t, p.dir, "serviceaccount/token", issued.Status.Token)
	write(t, p.dir, "serviceaccount/ca.crt", string(cluster.Config.CAData))
	server, err := url.Parse(cluster.Config.Host)
	check(t, err)

	const mount = "mount -t tmpfs tmpfs /var/run && mkdir -p /var/run/secrets/kubernetes.io && cp -R serviceaccount /var/run/secrets/kubernetes.io && "
	env := slices.DeleteFunc(p.cmd.Env, func(entry string) bool { return strings.HasPrefix(entry, "KUBECONFIG=") })
	p.cmd = exec.Command(unshare[0], slices.Concat(unshare[1:], []string{"sh", "-c", mount + script, "sh"}, p.cmd.Args)...)
	env = append(env, "PATH="+os.Getenv("PATH"), "HOME="+p.dir, "KUBERNETES_SERVICE_HOST="+server.Hostname(), "KUBERNETES_SERVICE_PORT="+server.Port())
	p.cmd.Env = env
	return p
}

// exec is "kubectl exec" for a Pod that is contained.
func (p *pod) exec(args ...string) string {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), waitTimeout)
	defer cancel()
	namespaces := "/proc/" + strconv.Itoa(p.cmd.Process.Pid) + "/ns/"
	cmd := exec.CommandContext(ctx, "nsenter", append([]string{
		"--preserve-credentials", "--user=" + namespaces + "user", "--mount=" + namespaces + "mnt", "--pid=" + namespaces + "pid_for_children",
	}, args...)...)
	cmd.Env, cmd.WaitDelay = p.cmd.Env, time.Second
	output, err := cmd.CombinedOutput()
	if err != nil {
		p.t.Fatalf("%v: %v\n%s", args, err, output)
	}
	return string(output)
}

func TestWithoutACommandOnlyThePodsProgramIsTheOperator(t *testing.T) {
	const usage = "robotlb COMMAND [flags]"
	deployment := install(t, chartDir, newNamespace(t), "--set=envs.ROBOTLB_HCLOUD_TOKEN="+token)
	// As the manifests of earlier releases and the Rust chart have it.
	deployment.Spec.Template.Spec.Containers[0].Args = nil
	hetzner := newProject(t, token)

	t.Run("as process 1, and then by kubectl exec", func(t *testing.T) {
		p := newPod(t, deployment, hetzner)
		binary := p.cmd.Path
		wantText(t, p.contained(`exec "$@"`).start().waitReady().exec(binary), usage)
	})
	t.Run("under an init, and then at a terminal", func(t *testing.T) {
		p := newPod(t, deployment, hetzner)
		binary := p.cmd.Path
		wantText(t, p.contained(`"$@" --log-level=debug; exit`).start().waitReady().exec("script", "--quiet", "--return", "--command", binary, os.DevNull), usage)
	})
	for name, script := range map[string]string{
		"with KUBECONFIG":           `KUBECONFIG=` + cluster.Kubeconfig + ` exec "$@"`,
		"with a missing KUBECONFIG": `KUBECONFIG=missing exec "$@"`,
		"with ~/.kube/config":       `mkdir .kube && cp ` + cluster.Kubeconfig + ` .kube/config && exec "$@"`,
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t, deployment, hetzner).contained(script).start()
			eventually(t, "robotlb exits or starts", func() bool { return p.hasExited() || p.passesProbes() })
			wantText(t, p.logs(), usage)
		})
	}
}
