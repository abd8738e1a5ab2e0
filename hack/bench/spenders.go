package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/annotation"
	"robotlb/internal/owner"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// spender keeps causing requests.
type spender struct {
	every time.Duration
	// edit makes the n-th edit.
	edit func(ctx context.Context, n int) error
	// caughtUp checks, in the simulator's own state, that the last edit has taken effect.
	caughtUp func(context.Context) error
}

// newSpender creates what a spender needs in a namespace.
type newSpender func(ctx context.Context, s *simulation, namespace string) (spender, error)

func movingPod(ctx context.Context, s *simulation, namespace string) (spender, error) {
	w, err := s.addWorkload(ctx, namespace, "moving")
	return spender{
		every:    2 * time.Second,
		edit:     func(ctx context.Context, _ int) error { return s.movePods(ctx, w, (w.nodes[0]+1)%poolSize) },
		caughtUp: func(context.Context) error { return s.hasTargets(w.service, w.nodes) },
	}, err
}

func replacedEvery(every time.Duration) newSpender {
	return func(_ context.Context, s *simulation, namespace string) (spender, error) {
		return comingAndGoing(s, namespace, every), nil
	}
}

func comingAndGoing(s *simulation, namespace string, every time.Duration) spender {
	var newest *corev1.Service
	label := map[string]string{"example.com/preview": "true"}
	goneUIDs := map[string]bool{}
	return spender{
		every: every,
		edit: func(ctx context.Context, n int) error {
			if newest != nil {
				if err := s.remove(ctx, newest); err != nil {
					return err
				}
				goneUIDs[string(newest.UID)] = true
			}
			newest = fixtures.Service(namespace, fmt.Sprint("preview-", n))
			newest.Labels = label
			return s.add(ctx, newest)
		},
		caughtUp: func(ctx context.Context) error {
			if slices.ContainsFunc(s.project.Balancers(), func(b hetznersim.Balancer) bool { return goneUIDs[b.Labels[owner.LabelServiceUID]] }) {
				return errors.New("a deleted Service still has its balancer")
			}
			if err := s.hasTargets(newest, s.pool); err != nil {
				return err
			}
			var left corev1.ServiceList
			if err := s.cluster.List(ctx, &left, client.MatchingLabels(label), client.InNamespace(namespace)); err != nil || len(left.Items) == 1 {
				return err
			}
			return fmt.Errorf("%d deleted Services are not released", len(left.Items)-1)
		},
	}
}

func forcedEvery(every time.Duration) newSpender {
	return func(ctx context.Context, s *simulation, namespace string) (spender, error) {
		service := fixtures.Service(namespace, "forced")
		return spender{
			every: every,
			edit: func(ctx context.Context, n int) error {
				return s.annotate(ctx, service, annotation.ReconcileAt.Key(), fmt.Sprint(n))
			},
			caughtUp: driftRepaired(s, service),
		}, s.add(ctx, service)
	}
}

// driftRepaired returns a check that first removes a target by hand and sets robotlb/reconcile-at
// one last time. Without drift, nothing would show that the annotation took effect.
func driftRepaired(s *simulation, service *corev1.Service) func(context.Context) error {
	drifted := false
	return func(ctx context.Context) error {
		if !drifted {
			drifted = true
			return errors.Join(
				s.project.EditBalancer(s.balancerOf(service).ID, func(b *hetznersim.Balancer) { b.Targets = b.Targets[1:] }),
				s.annotate(ctx, service, annotation.ReconcileAt.Key(), "last"),
				errors.New("the drift is new"))
		}
		return s.hasTargets(service, s.pool)
	}
}

// spending is several spenders at work.
type spending struct {
	*simulation
	spenders []spender
	elapsed  time.Duration
	// lowest is the least that was left of the budget.
	lowest int
}

// startSpending gives each spender a namespace of its own.
func (s *simulation) startSpending(ctx context.Context, kinds []newSpender) (*spending, error) {
	all := &spending{simulation: s, lowest: hetznersim.RequestsPerHour}
	for i, kind := range kinds {
		spender, err := kind(ctx, s, otherNamespace(i))
		if err != nil {
			return nil, err
		}
		all.spenders = append(all.spenders, spender)
	}
	return all, s.advance(ctx, time.Minute)
}

// spend returns the requests that Hetzner got meanwhile, from anyone.
func (s *spending) spend(ctx context.Context, d time.Duration) ([]hetznersim.Request, error) {
	const tick = 200 * time.Millisecond
	earlier := s.project.Count()
	for range d / tick {
		for _, spender := range s.spenders {
			if s.elapsed%spender.every != 0 {
				continue
			}
			if err := spender.edit(ctx, int(s.elapsed/spender.every)); err != nil {
				return nil, err
			}
		}
		if err := s.advance(ctx, tick); err != nil {
			return nil, err
		}
		s.elapsed, s.lowest = s.elapsed+tick, min(s.lowest, s.project.Remaining())
	}
	return s.project.Requests()[earlier:], nil
}

// untilCaughtUp returns how long the last edits take to have their effect.
func (s *spending) untilCaughtUp(ctx context.Context) (time.Duration, error) {
	return s.advanceUntil(ctx, 30*time.Minute, func() error {
		var errs []error
		for _, spender := range s.spenders {
			errs = append(errs, spender.caughtUp(ctx))
		}
		return errors.Join(errs...)
	})
}
