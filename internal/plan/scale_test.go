package plan_test

import (
	"context"
	"testing"

	"robotlb/internal/balancer"
	"robotlb/internal/plan"
	"robotlb/internal/resolve"
	"robotlb/internal/testing/hetznersim"
)

// BenchmarkPlan plans for the largest balancer, with 150 targets and 30 listeners. The syncer does that once for each step.
func BenchmarkPlan(b *testing.B) {
	for _, c := range []struct {
		name   string
		change func(*world)
		health balancer.Health
	}{
		{"up to date", set(), balancer.Healthy},
		{"all nodes are replaced", on(robots(100, 150)), balancer.Healthy},
		{"all nodes are replaced while all fail", on(robots(100, 150)), balancer.Unhealthy},
		{"targets turn private", set("lb-network", "main"), balancer.Healthy},
		{"targets turn private while all fail", set("lb-network", "main"), balancer.Unhealthy},
	} {
		b.Run(c.name, func(b *testing.B) {
			w := newWorld(quiet{b}, hetznersim.Switches{})
			w.nodes, w.service.Spec.Ports = robots(0, 150), nil
			for port := range int32(30) {
				w.service.Spec.Ports = append(w.service.Spec.Ports, servicePorts(30000, 1001+port)...)
			}
			w.annotate("balancer-type", "lb31")
			w.start()
			w.serve(false)
			c.change(w)
			w.start()
			snapshot, err := w.client.Read(context.Background(), plan.AllLists)
			w.must(nil, err)
			for _, observed := range snapshot.Balancers {
				for i := range observed.Health {
					observed.Health[i].Health = c.health
				}
			}
			var p resolve.Decision
			for b.Loop() {
				p, err = resolve.Decide(w.state, snapshot.Snapshot, plan.Attempt{})
				w.must(nil, err)
			}
			b.ReportMetric(float64(len(p.Steps)), "steps")
		})
	}
}

// quiet drops the log, which a benchmark would always print.
type quiet struct{ *testing.B }

func (quiet) Logf(string, ...any) {}
