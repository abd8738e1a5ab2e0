// Command robotlb gives Kubernetes Services of type LoadBalancer a Hetzner
// Cloud Load Balancer that points at bare-metal and cloud nodes.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"

	"golang.org/x/term"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"robotlb/internal/cli"
	"robotlb/internal/operator"
	"robotlb/internal/options"
)

// version is set by the linker, or else by main.
var version string

// gcPercent is half of Go's default, which trades CPU for memory: the operator's memory is reserved
// all day, while it uses the CPU only for seconds.
const gcPercent = 50

func main() {
	// controller-runtime links the profiler in, but robotlb serves no profile, and the samples take a megabyte.
	runtime.MemProfileRate = 0
	if version == "" {
		version = recordedVersion()
	}
	os.Exit(cli.Run(context.Background(), cli.Process{
		Program: os.Args[0], Args: os.Args[1:], Env: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		StdinIsTerminal: term.IsTerminal(int(os.Stdin.Fd())), Version: version, Operate: operate, IsPodsProgram: isPodsProgram,
	}))
}

// recordedVersion returns what Go took from Git when it built the program: the tag, or else the commit's time and hash.
func recordedVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}

// operate runs the operator, and is the only place that handles signals. The other commands have
// nothing to clean up, and must exit at once even while they wait for standard input.
func operate(o options.Options) error {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	ctx := signals.SetupSignalHandler()
	logger := o.Logger(os.Stderr)
	log.SetLogger(logger)
	klog.SetLogger(logger)
	// These come first, because one may explain why the start fails.
	for _, warning := range o.Warnings {
		logger.Info(warning)
	}

	op, err := operator.New(ctx, operator.Config{Options: o, Version: version, Logger: logger})
	if err != nil {
		return err
	}
	logger.Info("Starting robotlb", "version", version, "class", o.Settings.Class, "clusterID", op.Reconciler.Settings.Cluster.ID)
	return op.Run(ctx)
}
