package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	testingclock "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"robotlb/internal/operator"
	"robotlb/internal/options"
	"robotlb/internal/testing/fakequeue"
	"robotlb/internal/testing/rig"
)

// sleepers counts the operator's goroutines that sleep on the clock: the action poller and the periodic read of the balancers.
const sleepers = 2

// simulation is the operator's code, running inside this process on a clock that moves only when there is nothing to do.
type simulation struct {
	*world
	// project hides the world's, which may be another one.
	project *rig.Project
	clock   *simulatedClock
	queue   *fakequeue.Queue
	running *operator.Operator
	seen    seenObjects
}

// simulate keeps an operator running during an act, with settings beside the defaults.
func (w *world) simulate(ctx context.Context, project *rig.Project, clock *simulatedClock, act func(*simulation) error, settings ...string) (err error) {
	s := &simulation{world: w, project: project, clock: clock, queue: fakequeue.New(clock)}
	set := pflag.NewFlagSet("robotlb", pflag.ContinueOnError)
	flags := options.Register(set)
	if err := set.Parse([]string{"--kubeconfig", w.rig.Kubeconfig, "--metrics-bind-address=0", "--health-probe-bind-address=0"}); err != nil {
		return err
	}
	config := operator.Config{
		Version: "bench", Logger: logr.Discard(), Registry: prometheus.NewRegistry(), Clock: clock, OnEvent: s.seen.note,
		NewQueue: func(string, workqueue.TypedRateLimiter[reconcile.Request]) operator.Queue { return s.queue },
	}
	if config.Options, err = flags.Resolve(append(project.Variables(), settings...)); err != nil {
		return err
	}
	if s.running, err = operator.New(ctx, config); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan error)
	go func() { ended <- s.running.Run(ctx) }()
	defer func() {
		cancel()
		err = errors.Join(err, <-ended)
	}()
	return act(s)
}

// spinUntil is rig.Await for the waits that come thousands of times and mostly take under a millisecond.
func spinUntil(ctx context.Context, what string, done func() bool) error {
	for deadline := time.Now().Add(waitTimeout); !done(); time.Sleep(100 * time.Microsecond) {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("gave up waiting until %s", what)
		}
	}
	return nil
}

func (s *simulation) pollerIdle() bool {
	poll, running := s.running.Reconciler.Hetzner.NextPoll()
	return (!running || poll.After(s.clock.Now())) && s.clock.Waiters() >= sleepers
}

func (s *simulation) awaitIdle(ctx context.Context) error {
	return spinUntil(ctx, "the operator is idle", func() bool { return s.pollerIdle() && s.queue.State().Idle })
}

// advance lets time pass, with every retry, resync and poll at its own moment.
func (s *simulation) advance(ctx context.Context, d time.Duration) error {
	end := s.clock.Now().Add(d)
	for {
		if err := s.awaitIdle(ctx); err != nil || !s.clock.Now().Before(end) {
			return err
		}
		moments := append(s.queue.Deadlines(), end)
		if poll, running := s.running.Reconciler.Hetzner.NextPoll(); running {
			moments = append(moments, poll)
		}
		next := slices.MinFunc(moments, time.Time.Compare)
		s.queue.Pause()
		err := errors.Join(
			spinUntil(ctx, "the clock can move", func() bool { return s.clock.moveIfAsleep(next) }),
			spinUntil(ctx, "the actions are polled", s.pollerIdle))
		s.queue.Resume()
		if err != nil {
			return err
		}
	}
}

// advanceUntil returns how long it took, to the second, until a check passed.
func (s *simulation) advanceUntil(ctx context.Context, limit time.Duration, check func() error) (time.Duration, error) {
	for took := time.Duration(0); ; took += time.Second {
		err := check()
		if err == nil {
			return took, nil
		}
		if took >= limit {
			return took, fmt.Errorf("after %s on the simulated clock: %w", limit, err)
		}
		if err := s.advance(ctx, time.Second); err != nil {
			return took, err
		}
	}
}

// simulatedClock moves only while the operator's goroutines sleep. One that is awake may have
// worked out its next wait from the old time, and would oversleep.
type simulatedClock struct {
	*testingclock.FakeClock
	moving sync.Mutex
}

func newSimulatedClock() *simulatedClock {
	return &simulatedClock{FakeClock: testingclock.NewFakeClock(time.Now().Truncate(time.Minute))}
}

func (c *simulatedClock) NewTimer(d time.Duration) clock.Timer {
	return simulatedTimer{c.FakeClock.NewTimer(d), &c.moving}
}

func (c *simulatedClock) moveIfAsleep(to time.Time) bool {
	c.moving.Lock()
	defer c.moving.Unlock()
	asleep := c.Waiters() >= sleepers
	if asleep && to.After(c.Now()) {
		c.SetTime(to)
	}
	return asleep
}

type simulatedTimer struct {
	clock.Timer
	moving *sync.Mutex
}

func (t simulatedTimer) Stop() bool {
	t.moving.Lock()
	defer t.moving.Unlock()
	return t.Timer.Stop()
}
