package hetznersim

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	defaultSamples = 200
	maxSamples     = 500
	metricsKeptFor = 30 * 24 * time.Hour
)

// Traffic is what passes through a balancer.
type Traffic struct {
	// In and Out are the bytes of the billing period.
	In, Out uint64
	// At returns the value of a series, such as open_connections or bandwidth.in. NaN is a step without data.
	// It must not call the simulator.
	At func(series string, at time.Time) float64
}

// SetTraffic sets what the API reports for a balancer. Without it, the counts are null and every sample is zero.
func (s *Sim) SetTraffic(balancerID int64, traffic Traffic) {
	s.lock()
	defer s.unlock()
	s.traffic[balancerID] = traffic
}

var seriesOfType = map[string][]string{
	"open_connections":       {"open_connections"},
	"connections_per_second": {"connections_per_second"},
	"requests_per_second":    {"requests_per_second"},
	"bandwidth":              {"bandwidth.in", "bandwidth.out"},
}

func (s *Sim) getMetrics(c *call) answer {
	b := s.balancers[c.id]
	if b == nil {
		return notFound("load_balancer", c.id).answer()
	}
	start, startErr := time.Parse(time.RFC3339, c.query.Get("start"))
	end, endErr := time.Parse(time.RFC3339, c.query.Get("end"))
	if startErr != nil || endErr != nil || !start.Before(end) {
		return invalid("start", "start and end must be times in RFC 3339, in that order").answer()
	}
	step := end.Sub(start) / defaultSamples
	if c.query.Has("step") {
		seconds, err := strconv.Atoi(c.query.Get("step"))
		if err != nil || seconds <= 0 {
			return invalid("step", "must be a number of seconds").answer()
		}
		step = max(time.Duration(seconds)*time.Second, end.Sub(start)/maxSamples)
	}
	all := object{}
	for kind := range strings.SplitSeq(strings.Join(c.query["type"], ","), ",") {
		if seriesOfType[kind] == nil {
			return invalid("type", "unknown type %q", kind).answer()
		}
		for _, series := range seriesOfType[kind] {
			all[series] = object{"values": s.samples(b, series, start, end, step)}
		}
	}
	return reply(http.StatusOK, object{"metrics": object{"start": start, "end": end, "step": step.Seconds(), "time_series": all}})
}

// samples are pairs of a number and a string.
func (s *Sim) samples(b *Balancer, series string, start, end time.Time, step time.Duration) [][2]any {
	samples := [][2]any{}
	for at := start.Add(step); !at.After(end) && !at.After(s.now); at = at.Add(step) {
		if at.Before(b.Created) || s.now.Sub(at) > metricsKeptFor {
			continue
		}
		var value float64
		if valueAt := s.traffic[b.ID].At; valueAt != nil {
			value = valueAt(series, at)
		}
		samples = append(samples, [2]any{at.Unix(), strconv.FormatFloat(value, 'f', -1, 64)})
	}
	return samples
}
