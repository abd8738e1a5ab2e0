// Command traffic sends real packets through a model of the balancer and real kube-proxy, while the robotlb binary
// manages the balancer and Pods and nodes come and go. It prints what the clients lost, and fails if a goal is missed.
//
// It needs Linux, as root or with user namespaces, and the programs that hack/tools.sh installs. Each group of cases
// gets a cluster in namespaces of its own; within a group, all runs go at once, each with its own Service.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"robotlb/internal/testing/rig"
	"robotlb/internal/testing/traffic/launch"
	"robotlb/internal/testing/traffic/sandbox"
)

func main() {
	launch.Work(runJob)
	var s selection
	var l launcher
	flag.StringVar(&s.cases, "case", "", "run only these cases, separated by commas: "+strings.Join(caseNames(), ", "))
	flag.StringVar(&s.modes, "graceful", "", "run only with these values of robotlb/graceful: unset, true, false")
	flag.StringVar(&s.retries, "retries", "", "run with each of these values of robotlb/lb-retries, such as 1,2,3")
	flag.BoolVar(&s.roundRobin, "round-robin", false, "use that algorithm in all cases, in place of the default, least connections")
	flag.IntVar(&s.repeat, "repeat", 1, "make each run this many times, since losses depend on when the checks fall")
	flag.IntVar(&l.parallel, "parallel", 3, "how many clusters run at a time")
	flag.StringVar(&l.binary, "binary", "", "test this robotlb binary instead of building one")
	flag.StringVar(&l.logs, "logs", "", "keep the programs' logs and a timeline of each cluster in this directory")
	flag.Parse()
	rig.Main("traffic", func(ctx context.Context) error { return test(ctx, s, l) })
}

func test(ctx context.Context, s selection, l launcher) error {
	started := time.Now()
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: name cases with -case", flag.Arg(0))
	}
	runs, err := s.runs()
	if err := errors.Join(err, sandbox.Supported()); err != nil {
		return err
	}
	results, err := l.launch(ctx, runs)
	if len(results) > 0 {
		printTable(os.Stdout, results)
		fmt.Printf("The test took %.0f s on %d cores.\n", time.Since(started).Seconds(), runtime.NumCPU())
	}
	if missed := misses(results); len(missed) > 0 {
		err = errors.Join(err, fmt.Errorf("these runs failed; -logs keeps a timeline:\n  %s", strings.Join(missed, "\n  ")))
	}
	return err
}
