package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/rig"
)

const (
	routineAdditions = 20
	repairGoal       = 15 * time.Second
)

// outageMoments are seconds after the node joined. They fall before, in and after the gate's first pause.
var outageMoments = []float64{0, 3, 5.5, 12}

// emptying is a way for the budget to be empty.
type emptying struct {
	name string
	// seen says that an answer has shown it to the operator, which otherwise learns of it from a 429.
	seen bool
	// refusalsCost says that a 429 costs a request too.
	refusalsCost bool
}

var emptyings = []emptying{
	{name: "found empty by a 429"},
	{name: "found empty by a 429 that costs a request", refusalsCost: true},
	{name: "known to be empty", seen: true},
}

// outage has a Service's only Pod move while the budget is empty and 20 Services of its namespace wait to add a node.
func (w *world) outage(ctx context.Context) ([]row, error) {
	var rows []row
	for _, actionDuration := range []time.Duration{rig.ActionDuration, slowAction} {
		err := w.simulateAfresh(ctx, actionDuration, func(s *simulation) error {
			sent, err := s.measureOutages(ctx, actionDuration)
			if err != nil {
				return err
			}
			rows = append(rows, row{
				name: fmt.Sprintf("An outage behind %d additions, with an empty budget and %.0f s actions", routineAdditions, actionDuration.Seconds()),
				furtherFigures: []figure{
					{name: "Tries", unit: count, value: float64(len(sent))},
					{name: "Fastest repair", unit: seconds, value: (slices.Min(sent) + actionDuration).Seconds()},
					waited("Slowest repair", slices.Max(sent)+actionDuration, repairGoal),
				},
			})
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// measureOutages returns how long it took in each try until the new target was sent.
func (s *simulation) measureOutages(ctx context.Context, actionDuration time.Duration) ([]time.Duration, error) {
	victim, err := s.addWorkload(ctx, namespace, "web-sole-pod")
	if err != nil {
		return nil, err
	}
	var routine []*corev1.Service
	for i := range routineAdditions {
		routine = append(routine, serviceNamed(i))
		if err := s.add(ctx, routine[i]); err != nil {
			return nil, err
		}
	}
	var all []time.Duration
	for _, empty := range emptyings {
		s.project.SetSwitches(hetznersim.Switches{ActionDuration: actionDuration, RejectedCostsBudget: empty.refusalsCost})
		for _, moment := range outageMoments {
			sent, err := s.measureOutage(ctx, victim, routine, empty.seen, time.Duration(moment*float64(time.Second)))
			if err != nil {
				return nil, fmt.Errorf("%s, outage after %.1f s: %w", empty.name, moment, err)
			}
			all = append(all, sent)
		}
		progress("  %s: the target was sent after %v", empty.name, all[len(all)-len(outageMoments):])
	}
	return all, nil
}

func (s *simulation) measureOutage(ctx context.Context, victim *workload, routine []*corev1.Service, seen bool, moment time.Duration) (time.Duration, error) {
	// Long enough for the previous try's spending to be forgotten.
	s.project.SetRemaining(hetznersim.RequestsPerHour)
	if err := s.advance(ctx, 4*time.Minute); err != nil {
		return 0, err
	}
	if err := s.emptyBudget(ctx, routine[0], seen); err != nil {
		return 0, err
	}
	node := fixtures.Node(nodeName(poolSize), fixtures.Ready, fixtures.InternalIPs(nodeIP(poolSize)))
	if err := s.add(ctx, node); err != nil {
		return 0, err
	}
	if err := s.advance(ctx, moment); err != nil {
		return 0, err
	}
	repair := hetznersim.All(hetznersim.Ops(hetznersim.OpAddTarget), hetznersim.OnBalancer(s.balancerOf(victim.service).ID))
	sent, err := s.untilSent(ctx, repair, func() error { return s.movePods(ctx, victim, (victim.nodes[0]+1)%poolSize) })
	if err != nil {
		return 0, err
	}
	// The additions were put off, and must not have been dropped.
	s.project.SetRemaining(hetznersim.RequestsPerHour)
	_, err = s.advanceUntil(ctx, 5*time.Minute, func() error {
		for _, service := range routine {
			if err := s.hasTargets(service, append(slices.Clone(s.pool), poolSize)); err != nil {
				return err
			}
		}
		return s.hasTargets(victim.service, victim.nodes)
	})
	if err != nil {
		return 0, err
	}
	return sent, s.remove(ctx, node)
}

// emptyBudget lets the operator see it through a forced reconcile, whose two reads take the last requests.
func (s *simulation) emptyBudget(ctx context.Context, service *corev1.Service, seen bool) error {
	if !seen {
		s.project.SetRemaining(0)
		return nil
	}
	s.project.SetRemaining(2)
	if err := errors.Join(s.annotate(ctx, service, annotation.ReconcileAt.Key(), s.clock.Now().Format(time.RFC3339)), s.awaitIdle(ctx)); err != nil {
		return err
	}
	if budget, _ := s.running.Reconciler.Hetzner.Gate().Budget(); budget.Remaining > 0 {
		return fmt.Errorf("the operator believes that %d requests are left", budget.Remaining)
	}
	return nil
}
