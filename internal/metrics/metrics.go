// Package metrics defines what robotlb exports to Prometheus.
package metrics

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/balancer"
	"robotlb/internal/owner"
	"robotlb/internal/ratelimit"
)

// Outcome is how a reconcile ended. It is only a label value.
type Outcome string

// The outcomes.
const (
	Applied   Outcome = "applied"
	Skipped   Outcome = "skipped"
	BackedOff Outcome = "backed_off"
	Gated     Outcome = "gated"
	Failed    Outcome = "failed"
	Waiting   Outcome = "waiting"
)

// Definition documents one metric. Dashboards and alerts use these names, so none is ever renamed.
type Definition struct {
	Name   string
	Type   prometheus.ValueType
	Labels []string
	Help   string
}

// The labels are not "namespace" and "service", which Prometheus gives to the scraped Pod.
var (
	requests = Definition{"robotlb_hetzner_requests_total", prometheus.CounterValue, []string{"operation", "status"},
		"Requests sent to Hetzner, by operation and HTTP status; the status is `error` when no answer came."}
	budgetRemaining = Definition{"robotlb_hetzner_budget_remaining", prometheus.GaugeValue, nil,
		"Requests left in the project's budget, as of Hetzner's last answer. Absent until the first."}
	budgetLimit = Definition{"robotlb_hetzner_budget_limit", prometheus.GaugeValue, nil,
		"Size of the project's hourly budget. Absent until the first answer."}
	gateClosed = Definition{"robotlb_gate_closed", prometheus.GaugeValue, nil,
		"1 while robotlb pauses all requests after a 429."}
	reconciles = Definition{"robotlb_passes_total", prometheus.CounterValue, []string{"outcome"},
		"Reconciles of a Service, by outcome: `applied` (the balancer is up to date), `skipped` (nothing changed), `backed_off`, `gated` (waiting for requests), `failed`, or `waiting` (for a Hetzner action, or paused)."}
	serviceRequests = Definition{"robotlb_service_requests_total", prometheus.CounterValue, []string{"service_namespace", "service_name"},
		"Requests sent to Hetzner for the Service, including shared reads that it caused. A deleted Service's count moves to a series with an empty `service_name`, which ends an hour after its last change."}
	serviceReady = Definition{"robotlb_service_ready", prometheus.GaugeValue, []string{"service_namespace", "service_name"},
		"1 if the Service's `robotlb/Ready` condition is True."}
	servicePaused = Definition{"robotlb_service_paused", prometheus.GaugeValue, []string{"service_namespace", "service_name"},
		"1 while `robotlb/paused` stops the writes to the Service's balancer."}
	serviceShared = Definition{"robotlb_service_shared_balancer", prometheus.GaugeValue, []string{"service_namespace", "service_name", "shared_balancer"},
		"1 for a Service that is on a shared balancer, with that balancer's name. Its other metrics cover only its own listeners."}
	serviceTargets = Definition{"robotlb_service_targets", prometheus.GaugeValue, []string{"service_namespace", "service_name", "health"},
		"Targets of the Service's balancer by their worst health check: `healthy`, `unhealthy`, `unknown`, or `idle` for one that is meant to fail because its node has no ready endpoint or is being drained. Updated at each resync."}
	certificateExpiry = Definition{"robotlb_certificate_expiry_timestamp_seconds", prometheus.GaugeValue, []string{"service_namespace", "service_name", "certificate"},
		"When a certificate that the Service's balancer presents expires, in Unix time. Updated at each resync."}
	orphaned = Definition{"robotlb_orphaned_balancers", prometheus.GaugeValue, nil,
		"Balancers that serve no Service, of this cluster or of an earlier one on its nodes. They are still billed; `robotlb status` lists them."}
	retained = Definition{"robotlb_retained_balancers", prometheus.GaugeValue, nil,
		"This cluster's balancers that are kept for a later Service. They are still billed."}
	policyFailing = Definition{"robotlb_policy_reload_failing", prometheus.GaugeValue, nil,
		"1 while the policy file cannot be loaded. The log has the cause. Absent without `ROBOTLB_POLICY_FILE`."}
)

// Reference lists every metric. The manual's tables are generated from it.
var Reference = []Definition{
	traffic, includedTraffic, monthlyPrice, listeners, listenersLimit, targets, targetsLimit, connectionsLimit, openConnections, connectionRate, requestRate, bandwidth,
	requests, budgetRemaining, budgetLimit, gateClosed, reconciles, serviceRequests, serviceReady, servicePaused, serviceShared, serviceTargets, certificateExpiry, orphaned, retained, policyFailing,
}

func (d Definition) desc() *prometheus.Desc { return prometheus.NewDesc(d.Name, d.Help, d.Labels, nil) }

func (d Definition) sample(value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(d.desc(), d.Type, value, labels...)
}

func (d Definition) counter() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{Name: d.Name, Help: d.Help}, d.Labels)
}

// Counters count what happens.
type Counters struct {
	requests, reconciles *prometheus.CounterVec
}

// NewCounters returns counters at zero.
func NewCounters() *Counters {
	c := &Counters{requests: requests.counter(), reconciles: reconciles.counter()}
	for _, outcome := range []Outcome{Applied, Skipped, BackedOff, Gated, Failed, Waiting} {
		c.reconciles.WithLabelValues(string(outcome))
	}
	return c
}

// Request counts a request to Hetzner; status is 0 if no answer came.
func (c *Counters) Request(operation string, status int) {
	label := strconv.Itoa(status)
	if status == 0 {
		label = "error"
	}
	c.requests.WithLabelValues(operation, label).Inc()
}

// Reconcile counts a reconcile.
func (c *Counters) Reconcile(outcome Outcome) { c.reconciles.WithLabelValues(string(outcome)).Inc() }

// Snapshot is the operator's state at one moment. Gauges are read from one at
// each scrape, so a deleted Service's series cannot be left behind.
type Snapshot struct {
	// Budget is nil before Hetzner's first answer, and Leftovers before its first list.
	Budget     *ratelimit.Budget
	Leftovers  *owner.Leftovers
	GateClosed bool
	// PolicyFailing is nil without a policy file.
	PolicyFailing *bool
	Services      []Service
	Balancers     []Balancer
	// Requests counts by Service, with the empty name for a namespace's deleted ones.
	Requests map[types.NamespacedName]int
}

// Service is one Service's share of a Snapshot.
type Service struct {
	Namespace, Name string
	Ready, Paused   bool
	// SharedBalancer is empty for a balancer of its own.
	SharedBalancer string
	// Health is nil while it has no balancer.
	Health *balancer.HealthCounts
	// Expiries holds when each certificate that its balancer presents expires, by name.
	Expiries map[string]time.Time
}

// Collector returns all of robotlb's metrics.
func (c *Counters) Collector(snapshot func() Snapshot) prometheus.Collector {
	return collector{c, snapshot}
}

type collector struct {
	counters *Counters
	snapshot func() Snapshot
}

func (c collector) Describe(out chan<- *prometheus.Desc) {
	for _, definition := range Reference {
		out <- definition.desc()
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	c.counters.requests.Collect(out)
	c.counters.reconciles.Collect(out)
	report := func(d Definition, value int, labels ...string) {
		out <- d.sample(float64(value), labels...)
	}
	s := c.snapshot()
	for _, b := range s.Balancers {
		b.collect(out)
	}
	report(gateClosed, oneIf(s.GateClosed))
	if s.PolicyFailing != nil {
		report(policyFailing, oneIf(*s.PolicyFailing))
	}
	if s.Budget != nil {
		report(budgetRemaining, s.Budget.Remaining)
		report(budgetLimit, s.Budget.Limit)
	}
	if s.Leftovers != nil {
		report(orphaned, len(s.Leftovers.Orphans))
		report(retained, len(s.Leftovers.Retained))
	}
	for key, count := range s.Requests {
		report(serviceRequests, count, key.Namespace, key.Name)
	}
	for _, service := range s.Services {
		report(serviceReady, oneIf(service.Ready), service.Namespace, service.Name)
		report(servicePaused, oneIf(service.Paused), service.Namespace, service.Name)
		if service.SharedBalancer != "" {
			report(serviceShared, 1, service.Namespace, service.Name, service.SharedBalancer)
		}
		if health := service.Health; health != nil {
			report(serviceTargets, health.Healthy, service.Namespace, service.Name, string(balancer.Healthy))
			report(serviceTargets, health.Unhealthy, service.Namespace, service.Name, string(balancer.Unhealthy))
			report(serviceTargets, health.Unknown, service.Namespace, service.Name, string(balancer.UnknownHealth))
			report(serviceTargets, health.Idle, service.Namespace, service.Name, string(balancer.Idle))
		}
		for certificate, expires := range service.Expiries {
			report(certificateExpiry, int(expires.Unix()), service.Namespace, service.Name, certificate)
		}
	}
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
