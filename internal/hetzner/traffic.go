package hetzner

import (
	"context"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"robotlb/internal/balancer"
)

// ReadTraffic returns all of a balancer's series for the period that ends now, oldest sample first. That is one request.
func (c *Client) ReadTraffic(ctx context.Context, b *balancer.Balancer, period, step time.Duration) (map[balancer.Series][]balancer.Sample, error) {
	end := c.clock.Now().UTC()
	query := url.Values{
		"type":  {"open_connections,connections_per_second,requests_per_second,bandwidth"},
		"start": {end.Add(-period).Format(time.RFC3339)},
		"end":   {end.Format(time.RFC3339)},
		"step":  {strconv.Itoa(int(step.Seconds()))},
	}
	r := request{"get_load_balancer_metrics", http.MethodGet, balancerPath(b) + "/metrics?" + query.Encode()}
	answer, err := call[schema.LoadBalancerGetMetricsResponse](ctx, c, r)
	if err != nil {
		return nil, err
	}
	parsed, err := hcloud.LoadBalancerMetricsFromSchema(&answer)
	if err != nil {
		return nil, c.classify(r, nil, err)
	}
	all := map[balancer.Series][]balancer.Sample{}
	for name, samples := range parsed.TimeSeries {
		for _, sample := range samples {
			// A step without data is no measurement of zero.
			if value, err := strconv.ParseFloat(sample.Value, 64); err == nil && !math.IsNaN(value) && !math.IsInf(value, 0) {
				all[balancer.Series(name)] = append(all[balancer.Series(name)], balancer.Sample{Time: time.Unix(int64(sample.Timestamp), 0).UTC(), Value: value})
			}
		}
	}
	return all, nil
}
