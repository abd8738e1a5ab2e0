// Command install follows the manual on two real kubelets: it pushes the image, installs the chart, puts Traefik behind a
// balancer, upgrades under traffic and uninstalls. Hetzner is the simulator, and the balancer is the traffic test's model.
//
// It needs Linux, root, writable cgroups and the programs that hack/tools.sh installs. All of it runs in one sandbox.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"robotlb/internal/testing/controlplane"
	"robotlb/internal/testing/rig"
	"robotlb/internal/testing/traffic/cluster"
	"robotlb/internal/testing/traffic/launch"
	"robotlb/internal/testing/traffic/previous"
	"robotlb/internal/testing/traffic/sandbox"
)

// job is what the sandbox gets from outside.
type job struct {
	// Root is the repository.
	Root string
	// Pod and Previous are programs, and PreviousSource holds the latter's chart.
	Pod, Previous, PreviousSource string
	// Go holds the variables with which make works without a network.
	Go     []string
	Cgroup sandbox.Cgroup
	Logs   string
}

func main() {
	launch.Work(play)
	logs := flag.String("logs", "", "keep the logs of the programs and the Pods in this directory")
	ifPossible := flag.Bool("if-possible", false, "where the machine or the clone does not allow the test, say why and succeed")
	flag.Parse()
	rig.Main("test-cluster", func(ctx context.Context) error {
		if flag.NArg() > 0 {
			return fmt.Errorf("unexpected argument %q; -h lists the flags", flag.Arg(0))
		}
		err := cmp.Or(sandbox.SupportsContainers(), previous.Available(ctx))
		if err == nil {
			return test(ctx, *logs)
		}
		if *ifPossible {
			fmt.Println("SKIPPED: the test on real kubelets did not run:", err)
			return nil
		}
		return err
	})
}

func test(ctx context.Context, logs string) (err error) {
	started := time.Now()
	// rig.Main has made the temporary directory for this process alone.
	cgroup, remove, err := sandbox.NewCgroup(ctx, os.TempDir())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, remove()) }()
	j := job{Cgroup: cgroup}
	if logs != "" {
		if j.Logs, err = filepath.Abs(logs); err != nil {
			return err
		}
	}
	tools, err := launch.Install(slices.Concat(cluster.Programs, cluster.RealPrograms, []string{"helm", "kustomize", "traefik"})...)
	if err != nil {
		return err
	}
	if err := j.build(ctx); err != nil {
		return err
	}
	if err := tools.Run(ctx, j, os.Stdout, os.Stderr); err != nil {
		return fmt.Errorf("%w; CLUSTER='-logs DIR' keeps the logs", err)
	}
	fmt.Printf("The test took %.0f s.\n", time.Since(started).Seconds())
	return nil
}

// build does what may need the machine's network, which a sandbox cannot reach.
func (j *job) build(ctx context.Context) (err error) {
	if j.Root, err = controlplane.Root(); err != nil {
		return err
	}
	if j.Previous, err = previous.Binary(ctx); err != nil {
		return err
	}
	if j.PreviousSource, err = previous.Source(ctx); err != nil {
		return err
	}
	j.Pod = filepath.Join(os.TempDir(), "pod")
	var printed string
	for _, args := range [][]string{
		{"build", "-o", j.Pod, "./internal/testing/traffic/install/pod"},
		// This fills Go's caches for "make push".
		{"build", "./hack/release", "./cmd/robotlb"},
		{"env", "GOROOT", "GOCACHE"},
	} {
		cmd := exec.CommandContext(ctx, "go", args...)
		cmd.Dir, cmd.Env = j.Root, append(os.Environ(), "CGO_ENABLED=0")
		if printed, err = output(cmd); err != nil {
			return err
		}
	}
	goRoot, goCache, _ := strings.Cut(printed, "\n")
	j.Go = []string{"GOCACHE=" + goCache, "GOTOOLCHAIN=local", "GOPROXY=off", "PATH=" + strings.Join(
		[]string{filepath.Join(goRoot, "bin"), os.Getenv("PATH")}, string(os.PathListSeparator))}
	return nil
}

// output returns what a program prints. The error holds its complaints.
func output(cmd *exec.Cmd) (string, error) {
	var complaints strings.Builder
	cmd.Stderr = &complaints
	printed, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, printed, &complaints)
	}
	return strings.TrimSpace(string(printed)), nil
}
