package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/rig"
)

// The cases in which some Services would spend the whole budget.

const (
	// belowHalf stays below half while the budget recovers during a case.
	belowHalf = 1000
	// slowedFor is how long the spenders' requests are counted.
	slowedFor = 2 * time.Minute

	slowedGoal     = 30
	quietDelayGoal = 2 * time.Second
	// lowestBudgetGoal is in percent.
	lowestBudgetGoal = 40
)

func (w *world) slowedSpenders(ctx context.Context) ([]row, error) {
	replaced, forced := replacedEvery(2*time.Second), forcedEvery(time.Second/5)
	var rows []row
	for _, c := range []struct {
		name  string
		kinds []newSpender
	}{
		{"A `Local` Pod moves every 2 s", []newSpender{movingPod}},
		{"A Service is replaced by one of a new name every 2 s", []newSpender{replaced}},
		{"`robotlb/reconcile-at` changes five times a second", []newSpender{forced}},
		{"All three, in three namespaces", []newSpender{movingPod, replaced, forced}},
	} {
		err := w.simulateAfresh(ctx, rig.ActionDuration, func(s *simulation) error {
			figures, err := s.measureSlowed(ctx, c.kinds)
			progress("  %s: %v", c.name, figures)
			rows = append(rows, row{name: c.name, furtherFigures: figures})
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return rows, nil
}

func (s *simulation) measureSlowed(ctx context.Context, kinds []newSpender) ([]figure, error) {
	// The first is in a namespace without a spender, and each other is beside one.
	var quiet []*workload
	for i := range len(kinds) + 1 {
		w, err := s.addWorkload(ctx, otherNamespace((i+len(kinds))%(len(kinds)+1)), "quiet")
		if err != nil {
			return nil, err
		}
		quiet = append(quiet, w)
	}
	spending, err := s.startSpending(ctx, kinds)
	if err != nil {
		return nil, err
	}
	free, err := spending.spend(ctx, time.Minute)
	if err != nil {
		return nil, err
	}
	s.project.SetRemaining(belowHalf)
	slowed, err := spending.spend(ctx, slowedFor)
	if err != nil {
		return nil, err
	}
	progress("  %d requests: %v", len(slowed), sample{requests: slowed}.byOperation())
	delays, err := spending.quietDelays(ctx, quiet)
	if err != nil {
		return nil, err
	}
	caughtUp, err := spending.untilCaughtUp(ctx)
	return []figure{
		{name: "Requests a minute above half", unit: count, value: float64(len(free))},
		{name: "Below half", unit: count, value: float64(len(slowed)) / slowedFor.Minutes(), goal: new(float64(slowedGoal))},
		counted("In the worst 60 s", busiestMinute(slowed), slowedGoal),
		waited("A quiet Service waits", delays[0], quietDelayGoal),
		waited("In the spender's namespace", slices.Max(delays[1:]), quietDelayGoal),
		{name: "The last edit takes effect after", unit: seconds, value: caughtUp.Seconds()},
	}, err
}

// quietDelays has each Service gain a Pod, and later lose both for one on a third node, while the
// spenders go on. It returns the longer of each Service's two waits for the new target to be sent.
func (s *spending) quietDelays(ctx context.Context, quiet []*workload) ([]time.Duration, error) {
	const patience = 20 * time.Second
	delays := make([]time.Duration, len(quiet))
	for _, nodes := range [][]int{{0, 1}, {2}} {
		began := s.clock.Now()
		for _, w := range quiet {
			if err := s.movePods(ctx, w, nodes...); err != nil {
				return nil, err
			}
		}
		requests, err := s.spend(ctx, patience)
		if err != nil {
			return nil, err
		}
		for i, w := range quiet {
			delay := patience
			adds := hetznersim.All(hetznersim.Ops(hetznersim.OpAddTarget), hetznersim.OnBalancer(s.balancerOf(w.service).ID))
			if first := slices.IndexFunc(requests, adds); first >= 0 {
				delay = requests[first].Time.Sub(began)
			}
			delays[i] = max(delays[i], delay)
		}
	}
	return delays, nil
}

// busiestMinute returns the most requests in any 60 s.
func busiestMinute(requests []hetznersim.Request) int {
	most, first := 0, 0
	for last, request := range requests {
		for request.Time.Sub(requests[first].Time) >= time.Minute {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}

// flappingHour has two of the spenders edit less often, or the API server would need minutes for
// their writes. Together the three still ask for three times the refill.
func (w *world) flappingHour(ctx context.Context) (rows []row, err error) {
	err = w.simulateAfresh(ctx, rig.ActionDuration, func(s *simulation) error {
		spending, err := s.startSpending(ctx, []newSpender{movingPod, replacedEvery(10 * time.Second), forcedEvery(5 * time.Second)})
		if err != nil {
			return err
		}
		requests, err := spending.spend(ctx, time.Hour)
		if err != nil {
			return err
		}
		progress("  %d requests: %v", len(requests), sample{requests: requests}.byOperation())
		if spending.lowest > hetznersim.RequestsPerHour*55/100 {
			return errors.New("the budget stayed far above half, so the spenders were slowed early or the operator stood still")
		}
		caughtUp, err := spending.untilCaughtUp(ctx)
		lowest := 100 * float64(spending.lowest) / hetznersim.RequestsPerHour
		rows = []row{{name: "An hour of flapping, from a full budget", furtherFigures: []figure{
			{name: "Requests", unit: count, value: float64(len(requests))},
			{name: "Lowest budget", unit: percent, value: lowest, goal: new(float64(lowestBudgetGoal)), atLeast: true},
			{name: "The last edit takes effect after", unit: seconds, value: caughtUp.Seconds()},
		}}}
		return err
	})
	return rows, err
}
