package main

import (
	"context"
	"fmt"
	"time"

	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/rig"
)

// apiOutageLength ends just after a probe, and 150 s before the backoff does.
const apiOutageLength = 165 * time.Second

// apiOutage has a Service's only Pod move while Hetzner answers every request with an error.
func (w *world) apiOutage(ctx context.Context) (rows []row, err error) {
	err = w.simulateAfresh(ctx, rig.ActionDuration, func(s *simulation) error {
		victim, err := s.addWorkload(ctx, namespace, "web-sole-pod")
		if err != nil {
			return err
		}
		if err := s.advance(ctx, 2*time.Minute); err != nil {
			return err
		}
		lift, earlier := s.project.Inject(hetznersim.Fault{}), s.project.Count()
		if err := s.movePods(ctx, victim, 1); err != nil {
			return err
		}
		if err := s.advance(ctx, apiOutageLength); err != nil {
			return err
		}
		during := s.project.Count() - earlier
		sent, err := s.untilSent(ctx, hetznersim.Ops(hetznersim.OpAddTarget), func() error { lift(); return nil })
		rows = []row{{name: fmt.Sprintf("A Pod moves while the API is down for %.0f s", apiOutageLength.Seconds()), furtherFigures: []figure{
			{name: "Requests meanwhile", unit: count, value: float64(during)},
			waited("Repair after its end", sent+rig.ActionDuration, repairGoal),
		}}}
		return err
	})
	return rows, err
}
