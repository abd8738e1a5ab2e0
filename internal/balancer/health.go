package balancer

import (
	"cmp"
	"slices"
)

// Health is the result of a health check.
type Health string

// The health check results.
const (
	Healthy       Health = "healthy"
	Unhealthy     Health = "unhealthy"
	UnknownHealth Health = "unknown"
	// Idle is not one of Hetzner's. It is a target that is meant to fail its check, because its
	// node has no ready endpoint or is being drained.
	Idle Health = "idle"
)

// TargetHealth is the health of one target for one listener.
type TargetHealth struct {
	Target Target
	// Selected is the server that was checked, if the Target is a label selector.
	Selected Target
	Port     int
	Health   Health
	// Detail is Hetzner's reason, such as layer4_timeout; it may be empty.
	Detail     string
	HTTPStatus int
}

// HealthIndex holds a balancer's health check results by target, and also by each server of a label selector.
type HealthIndex map[Target][]TargetHealth

// IndexHealth indexes the results. Hetzner lists those of a target together, so they are rarely copied.
func (b *Balancer) IndexHealth() HealthIndex {
	index := make(HealthIndex, len(b.Targets))
	for rest := b.Health; len(rest) > 0; {
		target, n := rest[0].Target, 1
		for n < len(rest) && rest[n].Target == target {
			n++
		}
		if earlier := index[target]; earlier != nil {
			index[target] = append(earlier, rest[:n]...)
		} else {
			index[target] = rest[:n:n]
		}
		rest = rest[n:]
	}
	for _, h := range b.Health {
		if h.Selected.Server != 0 && !b.HasTarget(h.Selected) {
			index[h.Selected] = append(index[h.Selected], h)
		}
	}
	return index
}

// Of returns what Hetzner reported of a target for a listener. It is empty if either is newer than
// the last read. A label selector is healthy if one of its servers is.
func (index HealthIndex) Of(target Target, port int) Health {
	var health Health
	for i, results := 0, index[target]; i < len(results) && health != Healthy; i++ {
		if results[i].Port == port {
			health = results[i].Health
		}
	}
	return health
}

// HealthCounts counts targets, and each server of a label selector, by their worst health over all listeners.
type HealthCounts struct{ Healthy, Unhealthy, Unknown, Idle int }

// HealthReport is Hetzner's health checks, judged by what Kubernetes knows of the nodes.
type HealthReport struct {
	Counts HealthCounts
	// Failures are the checks that fail although they should pass.
	Failures []CheckFailure
	// Down are the listeners without a healthy target or the prospect of one, and Undecided those
	// without a healthy target while some result is outstanding.
	Down, Undecided []Listener
}

// CheckFailure is a failed check, with the name of the target's node if it has one.
type CheckFailure struct {
	TargetHealth
	Node string
}

// Serving reports whether every listener has a healthy target.
func (r HealthReport) Serving() bool { return len(r.Down) == 0 && len(r.Undecided) == 0 }

// AssessHealth judges the balancer's health checks. A failure counts only if settled says that the
// node, which is "" for a target of no node, had time to pass its checks before the balancer was read.
func (b *Balancer) AssessHealth(nodes map[Target]*Node, settled func(node string) bool) HealthReport {
	var report HealthReport
	byTarget, byPort := map[Target][]Health{}, map[int][]Health{}
	for _, h := range b.checkResults() {
		var node Node
		h.Target = cmp.Or(h.Selected, h.Target)
		if known := nodes[h.Target]; known != nil {
			node = *known
		}
		switch {
		case h.Health == Healthy:
		case !node.ShouldPassChecks():
			h.Health = Idle
		case h.Health == Unhealthy && settled(node.Name):
			report.Failures = append(report.Failures, CheckFailure{h, node.Name})
		default:
			h.Health = UnknownHealth
		}
		byTarget[h.Target], byPort[h.Port] = append(byTarget[h.Target], h.Health), append(byPort[h.Port], h.Health)
	}
	for _, target := range b.Reached() {
		report.Counts.add(byTarget[target])
	}
	for _, listener := range b.Listeners {
		switch results := byPort[listener.Port]; {
		case listener.IsTest() || slices.Contains(results, Healthy):
		case slices.Contains(results, UnknownHealth):
			report.Undecided = append(report.Undecided, listener)
		default:
			report.Down = append(report.Down, listener)
		}
	}
	return report
}

// checkResults has at least one result for each target and each listener that carries traffic. A
// label selector has one for each of its servers.
func (b *Balancer) checkResults() []TargetHealth {
	// On a shared balancer, most results are for the listeners of other members.
	index := b.IndexHealth()
	results := make([]TargetHealth, 0, len(b.Targets)*len(b.Listeners))
	for _, target := range b.Targets {
		reported := index[target]
		for _, listener := range b.Listeners {
			if listener.IsTest() {
				continue
			}
			before := len(results)
			for i := range reported {
				if reported[i].Port == listener.Port {
					results = append(results, reported[i])
				}
			}
			if len(results) == before && target.Selector == "" {
				results = append(results, TargetHealth{Target: target, Port: listener.Port, Health: UnknownHealth})
			}
		}
	}
	return results
}

func (c *HealthCounts) add(results []Health) {
	switch {
	case slices.Contains(results, Unhealthy):
		c.Unhealthy++
	case slices.Contains(results, UnknownHealth) || len(results) == 0:
		c.Unknown++
	case slices.Contains(results, Idle):
		c.Idle++
	default:
		c.Healthy++
	}
}
