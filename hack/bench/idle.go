package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/metrics"
	"robotlb/internal/testing/hetznersim"
)

// The cases in which there is little or nothing to do.

const (
	edits = 400
	// shortResync stands in for the default of 300 s. It leaves room for a resync and the quiet period after it.
	shortResync = 8 * time.Second
	// belowReserve is under the default reserve of 360, and enough for a target on each of 200 balancers.
	belowReserve = 300
)

var shortResyncSetting = fmt.Sprintf("ROBOTLB_RESYNC_INTERVAL=%.0f", shortResync.Seconds())

// untilAllReconciled runs the acts, and waits for one more reconcile with the given outcome per Service.
func (w *world) untilAllReconciled(outcome metrics.Outcome, acts ...func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		before, err := w.operator.Reconciles(ctx)
		if err != nil {
			return err
		}
		if err := then(acts...)(ctx); err != nil {
			return err
		}
		return w.awaitReconciles(ctx, outcome, before[outcome]+w.services)
	}
}

func (w *world) relabelNode(ctx context.Context, i int) error {
	return w.patch(ctx, nodeNamed(w.pool[i%poolSize]), `{"metadata":{"labels":{"example.com/stamp":"%d"}}}`, time.Now().UnixNano())
}

func (w *world) foreignEdits(ctx context.Context) ([]row, error) {
	if err := w.atRest(ctx); err != nil {
		return nil, err
	}
	s, err := w.measure(ctx, w.untilAllReconciled(metrics.Skipped, func(ctx context.Context) error {
		for i := range edits / 2 {
			if err := w.patch(ctx, serviceNamed(i%w.services), `{"metadata":{"annotations":{"example.com/revision":"%d"}}}`, i); err != nil {
				return err
			}
			if err := w.relabelNode(ctx, i); err != nil {
				return err
			}
		}
		return nil
	}))
	return []row{s.row(fmt.Sprint(edits, " foreign annotations and node labels"), 0, new(0.0))}, err
}

// heartbeats ends with a node label, which starts one reconcile for each Service. It comes through the same watch, so when
// those reconciles are over the operator has seen every heartbeat.
func (w *world) heartbeats(ctx context.Context) ([]row, error) {
	if err := w.atRest(ctx); err != nil {
		return nil, err
	}
	before, err := w.operator.Reconciles(ctx)
	if err != nil {
		return nil, err
	}
	beats := max(w.size.nodes, edits)
	s, err := w.measure(ctx, func(ctx context.Context) error {
		return inParallel(ctx, beats, func(ctx context.Context, i int) error {
			return w.report(ctx, i%w.size.nodes, corev1.ConditionTrue, started.Add(time.Duration(-1-i)*time.Second))
		})
	})
	if err != nil {
		return nil, err
	}
	if _, err := w.measure(ctx, w.untilAllReconciled(metrics.Skipped, func(ctx context.Context) error { return w.relabelNode(ctx, 0) })); err != nil {
		return nil, err
	}
	after, err := w.operator.Reconciles(ctx)
	reconciles := after.Total() - before.Total() - w.services
	return []row{s.row(fmt.Sprint(beats, " node heartbeats"), 0, new(0.0)).with(counted("passes", reconciles, 0))}, err
}

func (w *world) restart(ctx context.Context) ([]row, error) {
	if err := w.served(ctx); err != nil {
		return nil, err
	}
	if err := w.stopOperator(); err != nil {
		return nil, err
	}
	s, err := w.measure(ctx, func(ctx context.Context) error { return w.startOperator(ctx) })
	if err != nil {
		return nil, err
	}
	peak, err := peakMemory(w.operator.PID())
	return []row{
		s.row("Restart", oneList(w.size), w.size.requestGoal(oneList, 5)).timed(s.took, nil).
			with(counted("writes", s.count(hetznersim.Writes), 0), figure{name: "peak memory", unit: mebibytes, value: peak}),
	}, err
}

// resync measures a resync that finds nothing, and then shows that a resync does notice drift.
func (w *world) resync(ctx context.Context) ([]row, error) {
	if err := w.served(ctx, shortResyncSetting); err != nil {
		return nil, err
	}
	idle, err := w.measure(ctx, w.untilAllReconciled(metrics.Applied))
	if err != nil {
		return nil, err
	}
	repair, err := w.measure(ctx, w.untilAllReconciled(metrics.Applied, func(context.Context) error {
		return w.project.EditBalancer(w.project.Balancers()[0].ID, func(b *hetznersim.Balancer) { b.Targets = b.Targets[1:] })
	}))
	return []row{
		idle.row("An idle resync round", oneList(w.size), w.size.requestGoal(oneList, 2)),
		repair.row("A round that puts back a target removed by hand", oneList(w.size)+1, nil),
	}, err
}

// neighbour has another client hold the budget below the reserve.
func (w *world) neighbour(ctx context.Context) ([]row, error) {
	if err := w.served(ctx, w.settings...); err != nil {
		return nil, err
	}
	stop := w.project.Drain(ctx, belowReserve)
	defer stop()
	// The answers to a new process's first requests tell it how low the budget is.
	if err := w.startOperator(ctx, shortResyncSetting); err != nil {
		return nil, err
	}
	held, err := w.measure(ctx, w.untilAllReconciled(metrics.Gated))
	if err != nil {
		return nil, err
	}
	// A dead node stays a target until it is deleted: the balancer's health checks keep traffic from it.
	if err := w.report(ctx, w.pool[0], corev1.ConditionUnknown, time.Now()); err != nil {
		return nil, err
	}
	replaced, err := w.measure(ctx, w.addNode)
	if err != nil {
		return nil, err
	}
	limited := replaced.count(func(r hetznersim.Request) bool { return r.Code == hetznersim.CodeRateLimitExceeded })

	stop()
	w.project.SetRemaining(hetznersim.RequestsPerHour)
	return []row{
		held.row("Budget below the reserve: a resync round", 0, new(0.0)),
		w.nodeRow("Budget below the reserve: a dead node's replacement joins", replaced).with(counted("answers of 429", limited, 0)),
	}, errors.Join(w.report(ctx, w.pool[0], corev1.ConditionTrue, time.Now()), w.removeNode(ctx), w.settle(ctx))
}
