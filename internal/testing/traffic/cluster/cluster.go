// Package cluster runs a Kubernetes cluster that carries packets, inside a sandbox.
//
// kube-apiserver, etcd, kube-controller-manager and each node's kube-proxy are real. A node is a network namespace.
// With Start, the scheduler and the kubelet are stand-ins, and a Pod is a socket in its node's namespace.
// With StartReal they are real too, and a Pod is a container.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"

	"robotlb/internal/testing/controlplane"
	"robotlb/internal/testing/rig"
	"robotlb/internal/testing/traffic/sandbox"
)

// Programs must be on the PATH, or for the control plane where hack/tools.sh finds them.
var Programs = []string{"etcd", "kube-apiserver", "kubectl", "kube-controller-manager", "kube-proxy", "ip", "nft"}

// Cluster runs until the sandbox ends.
type Cluster struct {
	*rig.Rig
	Client kubernetes.Interface
	// NodePortAddresses is kube-proxy's --nodeport-addresses on the nodes that are added from now on. Empty means all addresses.
	NodePortAddresses string

	pods corelisters.PodLister
	log  *slog.Logger
	// abort ends the test, when a part of the cluster fails in the background.
	abort context.CancelCauseFunc

	mu    sync.Mutex
	nodes map[string]*Node
}

// Start starts a cluster with no nodes, whose programs write their logs to dir.
func Start(ctx context.Context, dir string, log *slog.Logger, abort context.CancelCauseFunc) (*Cluster, error) {
	if err := setUpBridge(); err != nil {
		return nil, err
	}
	return startWithStandIns(ctx, dir, log, abort)
}

// StartNeighbour starts a further cluster on the same bridge, so its nodes need numbers that this one does not use.
// Its logs go to a subdirectory with the name.
func (c *Cluster) StartNeighbour(ctx context.Context, name string) (*Cluster, error) {
	dir := filepath.Join(c.Dir, name)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	return startWithStandIns(ctx, dir, c.log, c.abort)
}

func startWithStandIns(ctx context.Context, dir string, log *slog.Logger, abort context.CancelCauseFunc) (*Cluster, error) {
	c, err := start(dir, log, abort)
	if err != nil {
		return nil, err
	}
	return c, errors.Join(c.startControllers(ctx, "daemonset"), c.watchPods(ctx))
}

func start(dir string, log *slog.Logger, abort context.CancelCauseFunc, apiServerFlags ...string) (*Cluster, error) {
	plane, err := controlplane.Start(apiServerFlags...)
	if err != nil {
		return nil, err
	}
	config := rest.CopyConfig(plane.Config)
	config.QPS, config.WarningHandlerWithContext = -1, rest.NoWarnings{}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Cluster{Rig: &rig.Rig{ControlPlane: plane, Dir: dir}, Client: client, log: log, abort: abort, nodes: map[string]*Node{}}, nil
}

// startControllers starts kube-controller-manager, with the controllers that every cluster needs and some more.
func (c *Cluster) startControllers(ctx context.Context, more string, flags ...string) error {
	return c.startProgram(ctx, sandbox.Network{}, "kube-controller-manager.log", "kube-controller-manager", append(flags,
		"--controllers=deployment,replicaset,endpointslice,nodelifecycle,"+more, "--leader-elect=false", "--secure-port=0",
		// Many rollouts run at once, and the default limit would stretch them.
		"--kube-api-qps=500", "--kube-api-burst=500")...)
}

// startProgram runs a Kubernetes component until the context ends.
func (c *Cluster) startProgram(ctx context.Context, network sandbox.Network, logName, program string, args ...string) error {
	log, err := os.Create(filepath.Join(c.Dir, logName))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := c.Command(ctx, []string{"PATH=" + os.Getenv("PATH")}, program, append(args, "--kubeconfig="+c.Kubeconfig)...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := network.Start(cmd); err != nil {
		return err
	}
	c.background(ctx, strings.TrimSuffix(logName, ".log"), func() error { return errors.Join(errors.New("it exited"), cmd.Wait(), c.logTail(logName)) })
	return nil
}

func (c *Cluster) logTail(name string) error {
	content, err := os.ReadFile(filepath.Join(c.Dir, name))
	if err != nil {
		return err
	}
	lines := strings.Split(strings.TrimSpace(string(content)), "\n")
	return fmt.Errorf("the end of %s:\n%s", name, strings.Join(lines[max(0, len(lines)-10):], "\n"))
}

// background aborts the test if run fails before the context ends.
func (c *Cluster) background(ctx context.Context, what string, run func() error) {
	go func() {
		if err := run(); err != nil && ctx.Err() == nil {
			c.abort(fmt.Errorf("%s: %w", what, err))
		}
	}()
}

// Node returns a node that was added, or nil.
func (c *Cluster) Node(name string) *Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nodes[name]
}
