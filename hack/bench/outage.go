package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/hack/rig"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const (
	routineAdditions = 20
	repairGoal       = 15 * time.Second
)

var (
	// outageMoments are seconds after the node joined. They fall before, in and after the gate's first pause.
	outageMoments = []float64{0, 1, 4.5, 5.5, 7, 11, 16, 24}
	// With 0 requests left the operator learns of it from a 429, and with 2 from an answer's headers.
	emptyBudgets = []int{0, 2}
)

// outage has a Service's only Pod move while the budget is empty and 20 Services of its namespace wait to add a node.
func (w *world) outage(ctx context.Context) ([]row, error) {
	var rows []row
	for _, actionDuration := range []time.Duration{rig.ActionDuration, slowAction} {
		err := w.simulateAfresh(ctx, actionDuration, func(s *simulation) error {
			sent, err := s.measureOutages(ctx)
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
func (s *simulation) measureOutages(ctx context.Context) ([]time.Duration, error) {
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
	for _, remaining := range emptyBudgets {
		for _, moment := range outageMoments {
			sent, err := s.measureOutage(ctx, victim, routine, remaining, time.Duration(moment*float64(time.Second)))
			if err != nil {
				return nil, fmt.Errorf("%d requests left, outage after %.1f s: %w", remaining, moment, err)
			}
			all = append(all, sent)
		}
		progress("  %d requests left: the target was sent after %v", remaining, all[len(all)-len(outageMoments):])
	}
	return all, nil
}

func (s *simulation) measureOutage(ctx context.Context, victim *workload, routine []*corev1.Service, remaining int, moment time.Duration) (time.Duration, error) {
	// Long enough for the previous try's spending to be forgotten.
	s.project.SetRemaining(hetznersim.RequestsPerHour)
	if err := s.advance(ctx, 11*time.Minute); err != nil {
		return 0, err
	}
	s.project.SetRemaining(remaining)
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
