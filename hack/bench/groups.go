package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/rig"
)

// The cases that show how the work on a group grows with its members.

const (
	membersPerGroup = 25
	// The goals for each member that is edited.
	readsPerMember, reconcilesPerMember = 8, 12
)

// newOfMany returns the i-th of many Services, which have a port each.
func (w *world) newOfMany(i int) (*corev1.Service, error) {
	service, err := newService(namespace, serviceNamed(i).Name, corev1.ServiceTypeLoadBalancer)
	fixtures.Ports(8000 + i)(service)
	if w.groupSize > 0 {
		fixtures.Annotations("shared-balancer", fmt.Sprint("group-", i/w.groupSize), "balancer-type", "auto")(service)
	}
	return service, err
}

// effort is a sample with the work that needs no request to Hetzner.
type effort struct {
	sample
	reads, reconciles int
}

// measureEffort reads the metrics only before and after, because serving them takes CPU time too.
func (w *world) measureEffort(ctx context.Context, act func(context.Context) error) (e effort, err error) {
	before, err := w.operator.Work(ctx)
	if err == nil {
		err = w.awaitIdle(ctx)
	}
	if err != nil {
		return e, err
	}
	if e.sample, err = w.measure(ctx, then(act, w.awaitIdle)); err != nil {
		return e, err
	}
	after, err := w.operator.Work(ctx)
	e.reads, e.reconciles = after.Reads-before.Reads, after.Reconciles-before.Reconciles
	return e, err
}

// awaitIdle waits until the operator has used next to no CPU time for a quiet period.
func (w *world) awaitIdle(ctx context.Context) error {
	return rig.Await(ctx, waitTimeout, func() error {
		before, errBefore := cpuTime(w.operator.PID())
		errSleep := rig.Sleep(ctx, quietPeriod)
		after, errAfter := cpuTime(w.operator.PID())
		if after-before > 20*time.Millisecond {
			return errors.New("robotlb is still at work")
		}
		return errors.Join(errBefore, errSleep, errAfter)
	})
}

func (e effort) figures() (reads, reconciles figure) {
	return figure{name: "reads of the API server", unit: count, value: float64(e.reads)}, figure{name: "reconciles", unit: count, value: float64(e.reconciles)}
}

// sharedEdits changes a setting of every member's listener, which takes one write each.
func (w *world) sharedEdits(ctx context.Context) ([]row, error) {
	if err := w.atRest(ctx); err != nil {
		return nil, err
	}
	e, err := w.measureEffort(ctx, func(ctx context.Context) error {
		for i := range w.services {
			if err := w.patch(ctx, fixtures.Service(memberNamespace(i), "web"), `{"metadata":{"annotations":{"robotlb/lb-proxy-mode":"true"}}}`); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, listener := range w.project.Balancers()[0].Services {
		if !listener.ProxyProtocol {
			return nil, fmt.Errorf("port %d has not changed", listener.ListenPort)
		}
	}
	reads, reconciles := e.figures()
	reads.goal, reconciles.goal = new(float64(readsPerMember*w.services)), new(float64(reconcilesPerMember*w.services))
	return []row{e.row(fmt.Sprintf("All %d are edited", w.services), w.services, nil).timed(e.untilLastWrite(), nil).with(reads, reconciles)}, nil
}

// groupsJoin adds a node for the same Services without groups and in groups. The balancers are full either way.
func (w *world) groupsJoin(ctx context.Context) ([]row, error) {
	alone, err := w.joinInGroupsOf(ctx, 0)
	if err != nil {
		return nil, err
	}
	grouped, err := w.joinInGroupsOf(ctx, membersPerGroup)
	if err != nil {
		return nil, err
	}
	first := alone.row("A node joins, with a balancer for each Service", 0, new(0.0)).with(alone.figures())
	reads, reconciles := grouped.figures()
	reads.goal = new(float64(alone.reads))
	second := grouped.row(fmt.Sprint("A node joins, with groups of ", membersPerGroup), 0, new(0.0)).with(reads, reconciles)
	second.cpu.goal = &first.cpu.value
	return []row{first, second}, nil
}

// joinInGroupsOf starts from a new project, since deleting so many balancers would use up the budget.
func (w *world) joinInGroupsOf(ctx context.Context, groupSize int) (effort, error) {
	if err := errors.Join(w.stopOperator(), w.dropServices(ctx), w.replaceProject()); err != nil {
		return effort{}, err
	}
	w.services, w.groupSize, w.crowded = 0, groupSize, true
	if err := then(w.createServices, w.atRest)(ctx); err != nil {
		return effort{}, err
	}
	return w.measureEffort(ctx, w.addNode)
}
