package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"robotlb/internal/slicex"
	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/rig"
	"robotlb/internal/testing/traffic/cluster"
	"robotlb/internal/testing/traffic/launch"
	"robotlb/internal/testing/traffic/lbmodel"
)

const (
	nodes          = 4
	actionDuration = 5 * time.Second
	// warmUp is how long the clients run before anything changes.
	warmUp = 5 * time.Second
)

// world is what runs in one sandbox: a cluster, a Hetzner project and robotlb.
type world struct {
	*cluster.Cluster
	// nodeNumbers are those of the nodes that the cluster starts with.
	nodeNumbers []int
	project     *rig.Project
	// variables are robotlb's settings.
	variables []string
	binary    string
	operator  *rig.Operator
	log       *slog.Logger
	trials    []*trial
	// second is the cluster to which addresses move, in the group that has one.
	second *world
	// created counts the balancers that the project has ever had, in that group.
	created atomic.Int32
}

func runJob(ctx context.Context, j job, abort context.CancelCauseFunc) error {
	w := &world{binary: j.Binary, nodeNumbers: numbers(1, nodes)}
	g := groups[slices.IndexFunc(groups, func(g group) bool { return g.name == j.Group })]
	if err := w.start(ctx, j, g, abort); err != nil {
		return err
	}
	results, err := w.play(ctx, g)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(results)
}

func (w *world) start(ctx context.Context, j job, g group, abort context.CancelCauseFunc) error {
	dir, log, err := launch.Timeline(j.Logs)
	if err != nil {
		return err
	}
	w.log = log
	if w.Cluster, err = cluster.Start(ctx, dir, w.log, abort); err != nil {
		return err
	}
	w.NodePortAddresses = g.nodePortAddresses
	w.project, err = rig.NewProject(hetznersim.Options{
		Latency: rig.Latency, OwnAllIPs: true, Quota: len(j.Runs),
		Switches: hetznersim.Switches{ActionDuration: actionDuration, EffectAtEnd: true},
	})
	if err != nil {
		return err
	}
	w.variables = w.project.Variables()
	for number := 1; number <= cluster.MaxNodes; number++ {
		lbmodel.StartUnknown(w.project.Sim, cluster.PrivateIP(number), cluster.PublicIP(number))
	}
	for _, r := range j.Runs {
		w.trials = append(w.trials, newTrial(ctx, w, r))
	}
	w.project.Observe(w.checkTestListeners(ctx))
	if j.Group == moves {
		if err := w.addSecondCluster(ctx); err != nil {
			return err
		}
	}
	return w.boot(ctx, j.FirstBinary)
}

// numbers returns those from first to last.
func numbers(first, last int) (all []int) {
	for number := first; number <= last; number++ {
		all = append(all, number)
	}
	return all
}

// boot starts the nodes, and then robotlb.
func (w *world) boot(ctx context.Context, binary string) error {
	var booting errgroup.Group
	for _, number := range w.nodeNumbers {
		booting.Go(func() error { return w.AddNode(ctx, number, 0) })
	}
	if err := booting.Wait(); err != nil {
		return err
	}
	return w.startOperator(ctx, binary)
}

func (w *world) startOperator(ctx context.Context, binary string) (err error) {
	w.log.Info("starting robotlb", "binary", binary)
	w.operator, err = w.StartOperator(ctx, binary, w.variables...)
	return err
}

// checkTestListeners starts a model for each test listener when it first opens, so that its health checks run.
func (w *world) checkTestListeners(ctx context.Context) func(hetznersim.Change) {
	type listener struct {
		balancer string
		port     int
	}
	var started sync.Map
	return func(c hetznersim.Change) {
		t, found := slicex.Find(w.trials, func(t *trial) bool { return c.After != nil && c.After.Name == t.run.balancerName() })
		if !found {
			return
		}
		for _, test := range slicex.Filter(c.After.Services, isTestListener) {
			if _, runs := started.LoadOrStore(listener{c.After.Name, test.ListenPort}, true); !runs {
				lbmodel.Start(ctx, w.project.Sim, c.After.Name, test.ListenPort, t.run.behaviour(), t.log.With("test", test.ListenPort))
			}
		}
	}
}

// play takes all trials through their stages together. A trial that goes wrong after the set-up fails alone.
func (w *world) play(ctx context.Context, g group) ([]result, error) {
	w.each(func(t *trial) error { return t.setUp(ctx) })
	for _, t := range w.trials {
		if t.err != nil {
			return nil, fmt.Errorf("set up %s: %w\n%s", t.run, t.err, w.operator.LogTail())
		}
	}
	w.each(func(t *trial) error {
		if t.testCase.createsService {
			return nil
		}
		return t.warmUp(ctx)
	})

	w.log.Info("the change begins")
	w.project.ResetRequests()
	if g.before != nil {
		if err := g.before(w, ctx); err != nil {
			return nil, err
		}
	}
	if g.after == nil {
		w.each(func(t *trial) error { return errors.Join(t.act(ctx), t.finish(ctx)) })
	} else {
		w.each(func(t *trial) error { return t.act(ctx) })
		if err := g.after(w, ctx); err != nil {
			return nil, err
		}
		w.each(func(t *trial) error { return t.finish(ctx) })
	}

	var results []result
	for _, t := range w.trials {
		results = append(results, t.result())
	}
	if w.second != nil {
		return results, errors.Join(w.operator.Stop(), w.second.operator.Stop())
	}
	return results, w.operator.Stop()
}

// each runs a stage of all trials at once, and keeps each one's errors.
func (w *world) each(stage func(*trial) error) {
	var running sync.WaitGroup
	for _, t := range w.trials {
		running.Go(func() { t.err = errors.Join(t.err, stage(t)) })
	}
	running.Wait()
}
