package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/rig"
)

// refusedNode cannot wait for a real hour. It runs the operator's code inside this process instead, on a clock that
// goes on by a second whenever there is nothing to do.
func (w *world) refusedNode(ctx context.Context) ([]row, error) {
	if w.services == 0 {
		if err := w.served(ctx); err != nil {
			return nil, err
		}
	}
	if err := w.stopOperator(); err != nil {
		return nil, err
	}
	w.project.SetRemaining(hetznersim.RequestsPerHour)
	var s sample
	err := w.simulate(ctx, w.project, newSimulatedClock(), func(simulation *simulation) (err error) {
		s.requests, err = w.refuseForAnHour(ctx, simulation)
		return err
	})
	if err != nil {
		return nil, err
	}
	progress("  %d requests: %v", len(s.requests), s.byOperation())

	// A count is also low if the operator gave the node up, or stood still.
	const fewestTries = 30
	tries := s.count(hetznersim.Ops(hetznersim.OpAddTarget))
	if tries < fewestTries {
		return nil, fmt.Errorf("the refused node was tried only %d times in the hour", tries)
	}
	r := s.row("A node refused for an hour (on a simulated clock)", 1, new(150.0)).with(figure{name: "tries", unit: count, value: float64(tries)})
	r.cpu = figure{}
	return []row{r}, w.removeNode(ctx)
}

// refuseForAnHour returns every request from the moment that the node joins, those of the resync too.
func (w *world) refuseForAnHour(ctx context.Context, s *simulation) ([]hetznersim.Request, error) {
	idle := func(ctx context.Context) error {
		return rig.Await(ctx, waitTimeout, func() error {
			if state := s.queue.State(); !state.Idle || state.Queued != w.services {
				return fmt.Errorf("the queue is %+v, and should be idle with the next reconcile of %d Services queued", state, w.services)
			}
			return nil
		})
	}
	if err := idle(ctx); err != nil {
		return nil, err
	}
	earlier := w.project.Count()
	firstTry := func(ctx context.Context) error {
		return rig.Await(ctx, waitTimeout, func() error {
			if w.project.Count() == earlier {
				return errors.New("robotlb has not noticed the node")
			}
			return nil
		})
	}
	w.project.RefuseTarget(netip.MustParseAddr(nodeIP(w.nextNode)), hetznersim.CodeIPNotInVSwitchSubnet)
	if err := then(w.addNode, firstTry, idle)(ctx); err != nil {
		return nil, err
	}
	for range time.Hour / time.Second {
		s.clock.Step(time.Second)
		s.queue.Wake()
		if err := idle(ctx); err != nil {
			return nil, err
		}
	}
	return w.project.Requests()[earlier:], nil
}
