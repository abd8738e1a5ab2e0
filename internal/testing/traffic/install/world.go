package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/rig"
	"robotlb/internal/testing/traffic/cluster"
	"robotlb/internal/testing/traffic/launch"
	"robotlb/internal/testing/traffic/lbmodel"
	"robotlb/internal/testing/traffic/web"
)

const (
	nodes = 2
	// stepTimeout is how long any one wait may take.
	stepTimeout = 3 * time.Minute
	timeoutFlag = "--timeout=3m"

	hetznerAddress = cluster.BridgeIP + ":8080"
	// pointAtSimulator is a flag that every Helm release gets.
	pointAtSimulator = "--set=envs.ROBOTLB_HCLOUD_ENDPOINT=http://" + hetznerAddress + "/v1"
)

// world is a cluster, a registry and a Hetzner project, and what earlier steps have left for later ones.
type world struct {
	*cluster.Cluster
	job     job
	log     *slog.Logger
	project *rig.Project
	// models holds a *lbmodel.Balancer for each listener.
	models sync.Map
	// tokens holds each Authorization header that Hetzner has seen.
	tokens sync.Map

	// image is the pushed one with its digest, and chart the package that names it.
	image, chart string
	// before lists the cluster's objects from before the installation.
	before  []string
	clients *web.Clients
	// counted is the number of requests that earlier steps have reported.
	counted int
}

// play runs the steps in order, and stops at the first that fails.
func play(ctx context.Context, j job, abort context.CancelCauseFunc) error {
	w := &world{job: j}
	for _, step := range []struct {
		claim string
		check func(context.Context) error
	}{
		{"two kubelets are Ready", func(ctx context.Context) error { return w.start(ctx, abort) }},
		{"the README's commands push the image and install the chart", w.install},
		{"the README's Service gets an address that answers", w.serveReadmeService},
		{"the admission policies refuse and warn", w.checkAdmission},
		{"kubectl exec runs robotlb status", w.checkStatus},
		{"a rotated token takes effect with no restart", w.rotateToken},
		{"deleting the Service and uninstalling leaves what the manual says", w.uninstallWithoutBalancer},
		{"under the previous version, Traefik sees the client's address", w.serveTraefik},
		{"helm upgrade loses no request, and keeps the replicas apart", w.losingNothing(w.upgrade)},
		{"a change of leader loses no request", w.losingNothing(w.changeLeader)},
		{"a rolling update that takes Traefik off a node loses no request", w.losingNothing(w.moveTraefik)},
		{"an ignored Service goes on serving after the uninstall", w.losingNothing(w.uninstallKeepingBalancer)},
	} {
		started := time.Now()
		if err := step.check(ctx); err != nil {
			return fmt.Errorf("FAIL  %s: %w\n%s", step.claim, err, w.describe(ctx))
		}
		fmt.Printf("ok  %3.0f s  %s%s\n", time.Since(started).Seconds(), step.claim, w.newRequests())
		w.log.Info("step passed", "claim", step.claim)
	}
	return nil
}

func (w *world) start(ctx context.Context, abort context.CancelCauseFunc) error {
	dir, log, err := launch.Timeline(w.job.Logs)
	if err != nil {
		return err
	}
	w.log = log
	if w.Cluster, err = cluster.StartReal(ctx, dir, w.log, abort); err != nil {
		return err
	}
	if err := w.startHetzner(ctx); err != nil {
		return err
	}
	var booting errgroup.Group
	booting.Go(func() error { return w.startRegistry(ctx) })
	for number := 1; number <= nodes; number++ {
		booting.Go(func() error { return w.AddRealNode(ctx, number, w.job.Cgroup) })
	}
	if err := booting.Wait(); err != nil {
		return err
	}
	return w.apply(ctx, application)
}

func (w *world) startHetzner(ctx context.Context) (err error) {
	options := rig.Usual()
	options.OwnAllIPs = true
	if w.project, err = rig.NewProject(options); err != nil {
		return err
	}
	for number := 1; number <= nodes; number++ {
		lbmodel.StartUnknown(w.project.Sim, cluster.PrivateIP(number))
	}
	w.project.Observe(func(c hetznersim.Change) { w.modelListeners(ctx, c.After) })
	return serve(hetznerAddress, http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		w.tokens.Store(request.Header.Get("Authorization"), true)
		w.project.ServeHTTP(response, request)
	}))
}

// serve serves until the sandbox ends.
func serve(address string, handler http.Handler) error {
	listener, err := net.Listen("tcp", address)
	if err == nil {
		go func() { _ = http.Serve(listener, handler) }()
	}
	return err
}

// run runs kubectl, helm or a shell as the cluster's admin.
func (w *world) run(ctx context.Context, program string, args ...string) (string, error) {
	return output(w.command(ctx, program, args...))
}

func (w *world) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	w.log.Info("running", "program", program, "args", args)
	return w.Command(ctx, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.TempDir(), "TMPDIR=" + os.TempDir()}, program, args...)
}

// kubectl takes arguments without spaces.
func (w *world) kubectl(ctx context.Context, args string) (string, error) {
	return w.run(ctx, "kubectl", strings.Fields(args)...)
}

func (w *world) apply(ctx context.Context, manifests string) error {
	cmd := w.command(ctx, "kubectl", "apply", "--filename=-")
	cmd.Stdin = strings.NewReader(manifests)
	_, err := output(cmd)
	return err
}

// describe returns what usually explains a failed step.
func (w *world) describe(ctx context.Context) string {
	if w.Cluster == nil {
		return ""
	}
	var text strings.Builder
	for _, args := range []string{
		"get pods,services --all-namespaces --output=wide",
		"get events --all-namespaces --field-selector=type=Warning,reason!=MissingClusterDNS",
		"logs -n robotlb --selector=app.kubernetes.io/name=robotlb --tail=15 --prefix",
	} {
		printed, _ := w.kubectl(ctx, args+" --request-timeout=10s")
		fmt.Fprintf(&text, "\n$ kubectl %s\n%s\n", args, printed)
	}
	return text.String()
}

func await(ctx context.Context, check func() error) error { return rig.Await(ctx, stepTimeout, check) }

// awaitSlowly is for a check that starts a program.
func awaitSlowly(ctx context.Context, check func() error) error {
	return await(ctx, func() error {
		if err := check(); err != nil {
			return errors.Join(err, rig.Sleep(ctx, time.Second))
		}
		return nil
	})
}
