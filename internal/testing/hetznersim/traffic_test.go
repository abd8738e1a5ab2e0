package hetznersim_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	sim "robotlb/internal/testing/hetznersim"
)

func TestMetricsCoverTheBalancersLife(t *testing.T) {
	p := newProject(t, sim.Switches{})
	lb, created := &hcloud.LoadBalancer{ID: must(p.AddBalancer(sim.Balancer{Name: "web"})).ID}, p.clock.Now()
	p.SetTraffic(lb.ID, sim.Traffic{At: func(_ string, at time.Time) float64 { return at.Sub(created).Minutes() / 2 }})
	p.clock.Step(time.Minute)

	ask := hcloud.LoadBalancerGetMetricsOpts{Types: []hcloud.LoadBalancerMetricType{"bandwidth"}, Start: created.Add(-time.Hour), End: created.Add(time.Hour), Step: 60}
	got, _, err := p.lbs.GetMetrics(p.ctx, lb, ask)
	if err != nil {
		t.Fatal(err)
	}
	samples := []hcloud.LoadBalancerMetricsValue{{Timestamp: float64(created.Unix()), Value: "0"}, {Timestamp: float64(created.Unix() + 60), Value: "0.5"}}
	if diff := cmp.Diff(map[string][]hcloud.LoadBalancerMetricsValue{"bandwidth.in": samples, "bandwidth.out": samples}, got.TimeSeries); diff != "" {
		t.Error(diff)
	}

	ask.Types = []hcloud.LoadBalancerMetricType{"cpu"}
	if _, _, err := p.lbs.GetMetrics(p.ctx, lb, ask); !hcloud.IsError(err, hcloud.ErrorCodeInvalidInput) {
		t.Errorf("an unknown type: got %v", err)
	}
}
