package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"robotlb/internal/slicex"
	"robotlb/internal/testing/controlplane"
	"robotlb/internal/testing/traffic/cluster"
	"robotlb/internal/testing/traffic/launch"
	"robotlb/internal/testing/traffic/previous"
)

// job is the work of one sandbox, which prints its results as JSON.
type job struct {
	Group groupName
	Runs  []run
	// FirstBinary runs until the change begins, and Binary is the one under test.
	FirstBinary, Binary string
	// Logs is a directory that outlives the sandbox, if one is wanted.
	Logs string
}

// launcher runs each group in a sandbox.
type launcher struct {
	binary, logs string
	parallel     int
	tools        launch.Tools
}

// launch returns the results of the groups that ran to their end, even if others did not.
func (l launcher) launch(ctx context.Context, runs []run) ([]result, error) {
	if err := l.prepare(); err != nil {
		return nil, err
	}
	var earlier string
	if slices.ContainsFunc(runs, func(r run) bool { return r.group() == upgrades }) {
		var err error
		if earlier, err = previous.Program(ctx); err != nil {
			return nil, err
		}
	}
	results, errs := make([][]result, len(groups)), make([]error, len(groups))
	var running errgroup.Group
	running.SetLimit(l.parallel)
	for i, g := range groups {
		j := job{Group: g.name, FirstBinary: l.binary, Binary: l.binary, Runs: slicex.Filter(runs, func(r run) bool { return r.group() == g.name })}
		if g.name == upgrades {
			j.FirstBinary = earlier
		}
		if l.logs != "" {
			j.Logs = filepath.Join(l.logs, string(g.name))
		}
		if len(j.Runs) > 0 {
			running.Go(func() error {
				if results[i], errs[i] = l.runInSandbox(ctx, j); errs[i] != nil {
					errs[i] = fmt.Errorf("group %s: %w", g.name, errs[i])
				}
				return nil
			})
		}
	}
	err := errors.Join(append(errs, running.Wait())...)
	all := slices.Concat(results...)
	slices.SortFunc(all, func(a, b result) int { return cmp.Compare(a.Number, b.Number) })
	return all, err
}

// prepare does what needs the machine's network, which a sandbox cannot reach.
func (l *launcher) prepare() (err error) {
	if l.parallel < 1 {
		return errors.New("-parallel must be at least 1")
	}
	if l.tools, err = launch.Install(cluster.Programs...); err != nil {
		return err
	}
	if l.logs != "" {
		if l.logs, err = filepath.Abs(l.logs); err != nil {
			return err
		}
	}
	if l.binary == "" {
		l.binary, err = controlplane.Binary()
	} else if l.binary, err = filepath.Abs(l.binary); err == nil {
		_, err = exec.LookPath(l.binary)
	}
	return err
}

func (l launcher) runInSandbox(ctx context.Context, j job) ([]result, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	fmt.Fprintf(os.Stderr, "Starting the group %s, with %d runs\n", j.Group, len(j.Runs))
	var stdout, stderr bytes.Buffer
	if err := l.tools.Run(ctx, j, &stdout, &stderr); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	var results []result
	err := json.Unmarshal(stdout.Bytes(), &results)
	return results, err
}
