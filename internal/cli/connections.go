package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/cli/preview"
)

// plotStep makes the plot of an hour 30 characters wide.
const plotStep = 2 * time.Minute

// connectionsReport has the open connections of the last hour.
type connectionsReport struct {
	Limit int `json:"limit"`
	// Shared says that they include those of other Services, since Hetzner does not count by listener.
	Shared  bool              `json:"shared"`
	Samples []balancer.Sample `json:"samples"`

	read time.Time
}

func (s *session) readConnections(ctx context.Context, o preview.Outcome) (*connectionsReport, error) {
	if !s.hetzner.Gate().CanSpare() {
		return nil, errors.New("no more than half of the project's request budget is left")
	}
	all, err := s.hetzner.ReadTraffic(ctx, o.Balancer, time.Hour, plotStep)
	if err != nil {
		return nil, explainRead(err)
	}
	return &connectionsReport{o.Balancer.Type.MaxConnections, !o.Group.IsZero(), orEmpty(all[balancer.OpenConnections]), time.Now()}, nil
}

// String scales the plot to the peak, and leaves a gap for a step without a sample.
func (c *connectionsReport) String() string {
	if len(c.Samples) == 0 {
		return "none recorded in the last hour"
	}
	var peak float64
	for _, sample := range c.Samples {
		peak = max(peak, sample.Value)
	}
	bars := []rune("▁▂▃▄▅▆▇█")
	var plot []rune
	for _, sample := range c.Samples {
		for column := int(min(sample.Time.Sub(c.Samples[0].Time), time.Hour) / plotStep); len(plot) < column; {
			plot = append(plot, ' ')
		}
		plot = append(plot, bars[int(math.Round(max(sample.Value, 0)/max(peak, 1)*float64(len(bars)-1)))])
	}
	current := "no recent sample"
	if last := c.Samples[len(c.Samples)-1]; c.read.Sub(last.Time) <= 3*plotStep {
		current = fmt.Sprintf("%.0f now", last.Value)
	}
	text := fmt.Sprintf("%s %s, at most %.0f in the last hour, limit %d", string(plot), current, peak, c.Limit)
	if c.Shared {
		text += "; for the whole balancer"
	}
	return text
}
