// Package rig sets up what the demo, the benchmark, the live test and the traffic test share: a real API server, the
// simulator on loopback, and the robotlb binary. Nothing in it reads the user's kubeconfig or ROBOTLB_ variables.
package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"robotlb/internal/testing/controlplane"
)

// Main runs a program with a context that Ctrl-C ends, so that it always gets to clean up, and then exits.
func Main(name string, run func(context.Context) error) {
	log.SetLogger(logr.Discard())
	// Catch SIGPIPE. Otherwise a reader that quits early, such as head, would kill this process and
	// leave the servers running.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := inOwnTempDir(func() error { return run(ctx) })
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

// inOwnTempDir keeps all temporary files in one directory that it removes, because an interrupted
// go build or API server does not remove its own.
func inOwnTempDir(run func() error) error {
	dir, err := os.MkdirTemp("", "robotlb-")
	if err != nil {
		return err
	}
	if err = os.Setenv("TMPDIR", dir); err == nil {
		err = run()
	}
	return errors.Join(err, os.RemoveAll(dir))
}

// Rig is a running, empty cluster, and a directory in which programs run.
type Rig struct {
	*controlplane.ControlPlane
	Dir string
}

// Start starts the cluster. Call Stop to end it.
func Start() (*Rig, error) {
	dir, err := os.MkdirTemp("", "work-")
	if err != nil {
		return nil, err
	}
	plane, err := controlplane.Start()
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return &Rig{ControlPlane: plane, Dir: dir}, nil
}

// Stop ends the cluster and removes all files.
func (r *Rig) Stop() error { return errors.Join(r.ControlPlane.Stop(), os.RemoveAll(r.Dir)) }

// Command prepares a program that sees this cluster, the given variables, and nothing of the user's.
func (r *Rig) Command(ctx context.Context, variables []string, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = r.Dir
	cmd.Env = append([]string{"HOME=" + r.Dir, "KUBECONFIG=" + r.Kubeconfig}, variables...)
	return cmd
}

// Await calls check until it returns nil, and returns its last error if the time runs out first.
func Await(ctx context.Context, patience time.Duration, check func() error) error {
	deadline := time.Now().Add(patience)
	for {
		err := check()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %s: %w", patience, err)
		}
		if err := Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}

// Sleep waits, unless the context ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
