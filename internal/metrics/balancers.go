package metrics

import (
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"robotlb/internal/balancer"
)

const balancerPrefix = "robotlb_balancer_"

// balancerLabels include the ID, which keeps two series apart while a name passes from one balancer to another.
var balancerLabels = []string{"balancer", "balancer_id", "service_namespace", "service_name", "shared_balancer"}

func balancerGauge(name, help string, labels ...string) Definition {
	return Definition{balancerPrefix + name, prometheus.GaugeValue, slices.Concat(balancerLabels, labels), help}
}

// PerBalancer reports whether the metric has a series for each balancer.
func (d Definition) PerBalancer() bool { return strings.HasPrefix(d.Name, balancerPrefix) }

var (
	traffic          = balancerGauge("traffic_bytes", "Traffic in this billing period, with the `direction` `in` or `out`.", "direction")
	includedTraffic  = balancerGauge("included_traffic_bytes", "Outgoing traffic that the price includes.")
	monthlyPrice     = balancerGauge("monthly_price", "Net price of the `type`, in the account's currency.", "type")
	listeners        = balancerGauge("listeners", "Listeners in use.")
	listenersLimit   = balancerGauge("listeners_limit", "Listeners that the type allows.")
	targets          = balancerGauge("targets", "Target slots in use.")
	targetsLimit     = balancerGauge("targets_limit", "Targets that the type allows.")
	connectionsLimit = balancerGauge("connections_limit", "Open connections that the type allows.")

	openConnections = balancerGauge("open_connections", "Open connections. Needs `ROBOTLB_TRAFFIC_METRICS`.")
	connectionRate  = balancerGauge("connections_per_second", "New connections. Needs `ROBOTLB_TRAFFIC_METRICS`.")
	requestRate     = balancerGauge("requests_per_second", "Requests to HTTP and HTTPS listeners. Needs `ROBOTLB_TRAFFIC_METRICS`.")
	bandwidth       = balancerGauge("bandwidth_bytes_per_second", "Bandwidth by `direction`. Needs `ROBOTLB_TRAFFIC_METRICS`.", "direction")
)

// Balancer is one balancer's share of a Snapshot.
type Balancer struct {
	*balancer.Balancer
	// Service is whom it serves, or last served. If several do, it has at most their namespace, and Shared names them.
	Service balancer.Key
	Shared  string
	// Stale says that the balancer was read too long ago for its traffic to be shown.
	Stale bool
	// Latest holds the newest value of each series that is known and not stale.
	Latest map[balancer.Series]float64
}

func (b Balancer) collect(out chan<- prometheus.Metric) {
	report := func(d Definition, value float64, labels ...string) {
		out <- d.sample(value, append([]string{b.Name, strconv.FormatInt(b.ID, 10), b.Service.Namespace, b.Service.Name, b.Shared}, labels...)...)
	}
	report(listeners, float64(len(b.Listeners)))
	report(listenersLimit, float64(b.Type.MaxListeners))
	report(targets, float64(b.UsedSlots()))
	report(targetsLimit, float64(b.Type.MaxTargets))
	report(connectionsLimit, float64(b.Type.MaxConnections))
	report(includedTraffic, float64(b.Traffic.Included))
	if price, known := b.Type.MonthlyPrice(b.Location); known {
		report(monthlyPrice, price, b.Type.Name)
	}
	for direction, bytes := range map[string]*uint64{"in": b.Traffic.In, "out": b.Traffic.Out} {
		if bytes != nil && !b.Stale {
			report(traffic, float64(*bytes), direction)
		}
	}
	for series, value := range b.Latest {
		switch series {
		case balancer.OpenConnections:
			report(openConnections, value)
		case balancer.ConnectionsPerSecond:
			report(connectionRate, value)
		case balancer.RequestsPerSecond:
			report(requestRate, value)
		case balancer.BandwidthIn:
			report(bandwidth, value, "in")
		case balancer.BandwidthOut:
			report(bandwidth, value, "out")
		}
	}
}
