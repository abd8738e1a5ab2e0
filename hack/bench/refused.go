package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"
	"k8s.io/client-go/util/workqueue"
	testingclock "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"robotlb/hack/rig"
	"robotlb/internal/operator"
	"robotlb/internal/options"
	"robotlb/internal/testing/fakequeue"
	"robotlb/internal/testing/hetznersim"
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
	err := w.onSimulatedClock(ctx, func(clock *testingclock.FakeClock, queue *fakequeue.Queue) (err error) {
		s.requests, err = w.refuseForAnHour(ctx, clock, queue)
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
func (w *world) refuseForAnHour(ctx context.Context, clock *testingclock.FakeClock, queue *fakequeue.Queue) ([]hetznersim.Request, error) {
	idle := func(ctx context.Context) error {
		return rig.Await(ctx, waitTimeout, func() error {
			if state := queue.State(); !state.Idle || state.Queued != w.services {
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
		clock.Step(time.Second)
		queue.Wake()
		if err := idle(ctx); err != nil {
			return nil, err
		}
	}
	return w.project.Requests()[earlier:], nil
}

// onSimulatedClock keeps an operator running in this process during an act.
func (w *world) onSimulatedClock(ctx context.Context, act func(*testingclock.FakeClock, *fakequeue.Queue) error) (err error) {
	clock := testingclock.NewFakeClock(time.Now())
	queue := fakequeue.New(clock)
	op, err := w.newOperator(ctx, operator.Config{
		Version: "bench", Logger: logr.Discard(), Registry: prometheus.NewRegistry(), Clock: clock,
		NewQueue: func(string, workqueue.TypedRateLimiter[reconcile.Request]) operator.Queue { return queue },
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan error)
	go func() { ended <- op.Run(ctx) }()
	defer func() {
		cancel()
		err = errors.Join(err, <-ended)
	}()
	return act(clock, queue)
}

func (w *world) newOperator(ctx context.Context, config operator.Config) (*operator.Operator, error) {
	set := pflag.NewFlagSet("robotlb", pflag.ContinueOnError)
	flags := options.Register(set)
	err := set.Parse([]string{"--kubeconfig", w.rig.Kubeconfig, "--metrics-bind-address=0", "--health-probe-bind-address=0"})
	if err != nil {
		return nil, err
	}
	if config.Options, err = flags.Resolve(w.project.Variables()); err != nil {
		return nil, err
	}
	return operator.New(ctx, config)
}
