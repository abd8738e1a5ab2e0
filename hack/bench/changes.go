package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"robotlb/internal/metrics"
	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/rig"
)

// The cases in which there is something to do.

func (w *world) measureCreate(ctx context.Context) (sample, error) {
	if err := w.empty(ctx); err != nil {
		return sample{}, err
	}
	w.project.SetRemaining(hetznersim.RequestsPerHour)
	return w.measure(ctx, then(w.createServices, w.awaitServices))
}

func (w *world) createRow(name string, s sample) row {
	return s.row(name, oneEach(w.size), w.size.requestGoal(oneEach, 45)).timed(s.took, w.size.timeGoal(oneEach, 5*time.Second))
}

func (w *world) create(ctx context.Context) ([]row, error) {
	s, err := w.measureCreate(ctx)
	return []row{w.createRow(fmt.Sprint("Create all ", w.size.services), s)}, err
}

// slowAction is how long reports suggest that Hetzner takes to add a target.
const slowAction = 5 * time.Second

// slowActions repeats a create and a node change with actions that need more polls.
func (w *world) slowActions(ctx context.Context) ([]row, error) {
	if err := w.empty(ctx); err != nil {
		return nil, err
	}
	switches := rig.Usual().Switches
	defer w.project.SetSwitches(switches)
	switches.ActionDuration = slowAction
	w.project.SetSwitches(switches)

	created, err := w.measureCreate(ctx)
	if err != nil {
		return nil, err
	}
	joined, err := w.measure(ctx, w.addNode)
	if err != nil {
		return nil, err
	}
	w.project.SetSwitches(rig.Usual().Switches)
	_, err = w.measure(ctx, w.removeNode)
	return []row{
		created.row("With 5 s actions: create all", oneEach(w.size), w.size.requestGoal(oneEach, 45)).timed(created.took, nil),
		w.nodeRow("With 5 s actions: a node joins", joined),
	}, err
}

// fallbackCreate is for a Hetzner that takes no private target in a create request, so that each is a request of its own.
func (w *world) fallbackCreate(ctx context.Context) ([]row, error) {
	switches := rig.Usual().Switches
	defer w.project.SetSwitches(switches)
	switches.InlinePrivateTargets = hetznersim.InlineRefused
	w.project.SetSwitches(switches)

	// At the large size it would spend more than half of the budget, and then be slowed for half an hour.
	w.project.BeforeRequest(func(hetznersim.Request) error {
		w.project.SetRemaining(hetznersim.RequestsPerHour)
		return nil
	})
	defer w.project.BeforeRequest(nil)

	s, err := w.measureCreate(ctx)
	refused := s.count(func(r hetznersim.Request) bool { return r.Status >= http.StatusBadRequest })
	return []row{
		s.row("Create all, if targets must be added one by one", w.size.services*(1+poolSize), nil).timed(s.took, nil).
			with(counted("refused requests", refused, 1), figure{name: "last target sent after", unit: seconds, value: s.untilLastWrite().Seconds()}),
	}, err
}

func (w *world) nodeRow(name string, s sample) row {
	return s.row(name, oneEach(w.size), w.size.requestGoal(oneEach, 28)).timed(s.untilLastWrite(), w.size.timeGoal(oneEach, time.Second))
}

func (w *world) joinAndLeave(ctx context.Context) ([]row, error) {
	return w.joinAndLeaveAs(ctx, w.nodeRow)
}

func (w *world) joinAndLeaveAs(ctx context.Context, rowOf func(string, sample) row) ([]row, error) {
	if err := w.served(ctx); err != nil {
		return nil, err
	}
	joined, err := w.measure(ctx, w.addNode)
	if err != nil {
		return nil, err
	}
	left, err := w.measure(ctx, w.removeNode)
	return []row{rowOf("A node joins", joined), rowOf("A node leaves", left)}, err
}

func (w *world) deleteAll(ctx context.Context) ([]row, error) {
	if err := w.served(ctx); err != nil {
		return nil, err
	}
	s, err := w.measure(ctx, then(w.deleteServices, w.awaitServices))
	name := fmt.Sprint("Delete all ", w.size.services)
	return []row{s.row(name, listAndOneEach(w.size), w.size.requestGoal(listAndOneEach, 48)).timed(s.took, nil)}, err
}

// crowd lets every node qualify for every Service, which makes each reconcile as expensive as it can be. The balancers are full,
// so a node that joins calls for no request.
func (w *world) crowd(ctx context.Context) ([]row, error) {
	if w.size.nodes <= targetLimit {
		return nil, nil
	}
	if err := w.empty(ctx); err != nil {
		return nil, err
	}
	w.crowded = true
	created, err := w.measureCreate(ctx)
	if err != nil {
		return nil, err
	}
	joined, err := w.measure(ctx, w.untilAllReconciled(metrics.Applied, w.addNode))
	if err != nil {
		return nil, err
	}
	restarted, err := w.restart(ctx)
	if err != nil {
		return nil, err
	}
	prefix := fmt.Sprintf("All %d nodes qualify: ", w.size.nodes)
	restarted[0].name = prefix + "restart"
	return append([]row{
		w.createRow(prefix+"create all", created),
		joined.row(prefix+"a node joins", 0, w.size.requestGoal(oneEach, 28)).timed(joined.took, w.size.timeGoal(oneEach, time.Second)),
	}, restarted...), nil
}
