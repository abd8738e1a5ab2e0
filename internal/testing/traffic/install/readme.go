package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/traffic/cluster"
)

// application is what the README's Service selects, and what Traefik forwards to.
const application = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - {name: web, image: "` + webImage + `", args: [":8080"], resources: {requests: {cpu: 200m}}}
`

// install runs the README's commands, with the sandbox's registry, the simulator, and the chart as a release packs it.
func (w *world) install(ctx context.Context) error {
	commands, err := w.example("README.md", "Install", "make push ")
	if err != nil {
		return err
	}
	push, install, _ := strings.Cut(strings.ReplaceAll(commands, "registry.example.com", cluster.Registry), "\n")
	if err := w.pushAndPackage(ctx, push); err != nil {
		return err
	}
	if w.before, err = w.objects(ctx); err != nil {
		return err
	}
	const chart = " charts/robotlb "
	if !strings.Contains(install, chart) {
		return fmt.Errorf("the README does not install %q", chart)
	}
	cmd := w.command(ctx, "bash", "-euc", strings.ReplaceAll(install, chart, " "+w.chart+" "+pointAtSimulator+" "))
	cmd.Env = append(cmd.Env, "HCLOUD_TOKEN="+hetznersim.DefaultToken)
	if _, err := output(cmd); err != nil {
		return err
	}
	_, err = w.awaitOperators(ctx, 1, w.image)
	return err
}

func (w *world) pushAndPackage(ctx context.Context, push string) error {
	inRepository := func(script string) (string, error) {
		cmd := exec.CommandContext(ctx, "bash", "-euc", script)
		// An outer make's variables and the user's logins must not apply.
		cmd.Dir, cmd.Env = w.job.Root, slices.Concat(os.Environ(), w.job.Go, []string{"MAKEFLAGS=--silent", "RELEASE=-quick", "DOCKER_CONFIG=" + os.TempDir()})
		return output(cmd)
	}
	var err error
	if w.image, err = inRepository(push); err != nil {
		return err
	}
	if _, err := inRepository(`hack/package.sh ` + w.image + ` "$TMPDIR/dist"`); err != nil {
		return err
	}
	charts, err := filepath.Glob(filepath.Join(os.TempDir(), "dist", "*.tgz"))
	w.chart = strings.Join(charts, " ")
	return err
}

// awaitOperators waits until there are just so many of robotlb's Pods, all ready and with this image.
func (w *world) awaitOperators(ctx context.Context, count int, image string) ([]corev1.Pod, error) {
	return w.awaitPods(ctx, "robotlb", "app.kubernetes.io/name=robotlb", count, func(pod corev1.Pod) bool { return pod.Spec.Containers[0].Image == image })
}

func (w *world) awaitPods(ctx context.Context, namespace, selector string, count int, wanted func(corev1.Pod) bool) (pods []corev1.Pod, err error) {
	err = await(ctx, func() error {
		list, err := w.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return err
		}
		if pods = list.Items; len(pods) != count {
			return fmt.Errorf("there are %d Pods with %s, not %d", len(pods), selector, count)
		}
		for _, pod := range pods {
			if !cluster.IsReady(pod) || !wanted(pod) {
				return fmt.Errorf("%s is not ready, or is not the Pod that should be there", pod.Name)
			}
		}
		return nil
	})
	if i := slices.IndexFunc(pods, hasRestarted); i >= 0 {
		return nil, fmt.Errorf("%s has restarted: %v", pods[i].Name, pods[i].Status.ContainerStatuses[0].LastTerminationState.Terminated)
	}
	return pods, err
}

func hasRestarted(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.RestartCount > 0 })
}

func (w *world) serveReadmeService(ctx context.Context) error {
	service, err := w.example("README.md", "Install", "apiVersion: v1\nkind: Service")
	if err != nil {
		return err
	}
	if err := w.apply(ctx, service); err != nil {
		return err
	}
	_, err = w.awaitAnswers(ctx, "web")
	return err
}

func (w *world) checkAdmission(ctx context.Context) error {
	const restrict = `patch service web --dry-run=server --patch={"spec":{"loadBalancerSourceRanges":["192.0.2.0/24"]}`
	if _, err := w.kubectl(ctx, restrict+"}"); err == nil || !strings.Contains(err.Error(), "'robotlb-deny'") {
		return errors.Join(errors.New("source ranges on a public balancer were not refused by the policy"), err)
	}
	if _, err := w.kubectl(ctx, restrict+`,"metadata":{"annotations":{"robotlb/ignore-source-ranges":"true"}}}`); err != nil {
		return err
	}
	_, err := w.kubectl(ctx, "annotate service web --dry-run=server --warnings-as-errors robotlb/lb-retires=3")
	if err == nil || !strings.Contains(err.Error(), "'robotlb-warn'") {
		return errors.Join(errors.New("a misspelt annotation got no warning from the policy"), err)
	}
	return nil
}

const statusInPod = "-n robotlb exec deploy/robotlb -- robotlb status"

func (w *world) checkStatus(ctx context.Context) error {
	b, err := w.balancerOf(ctx, "web")
	if err != nil {
		return err
	}
	printed, err := w.kubectl(ctx, statusInPod)
	if err == nil && !strings.Contains(printed, b.IPv4.Addr.String()) {
		return fmt.Errorf("the status lacks the address %s:\n%s", b.IPv4.Addr, printed)
	}
	return err
}

func (w *world) rotateToken(ctx context.Context) error {
	token := strings.Repeat("rotated0", 8)
	w.project.AddToken(token)
	if _, err := w.kubectl(ctx, `-n robotlb patch secret robotlb-token --patch={"stringData":{"token":"`+token+`"}}`); err != nil {
		return err
	}
	// The command reads the same file as the operator, and so shows when the kubelet has refreshed it.
	err := awaitSlowly(ctx, func() error {
		_, err := w.kubectl(ctx, statusInPod)
		if _, seen := w.tokens.Load("Bearer " + token); !seen {
			return errors.Join(errors.New("the Pod still has the old token"), err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	w.project.RevokeToken(hetznersim.DefaultToken)
	if err := w.changeAlgorithm(ctx, "web"); err != nil {
		return err
	}
	_, err = w.awaitOperators(ctx, 1, w.image)
	return err
}
