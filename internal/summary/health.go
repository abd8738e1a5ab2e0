package summary

import (
	"cmp"
	"slices"
	"strconv"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/lbsync"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
)

// addHealth sets robotlb/TargetsHealthy, and warns if a port has no healthy target.
func (s *Summary) addHealth(state desired.State, result lbsync.Result) {
	s.SetHealth = result.Health != nil || result.Plan.HandedAway || result.Plan.AddressLost && result.Plan.Balancer == nil || result.Planned && (result.Phase == lbsync.Synced || result.Phase == lbsync.Failed)
	if result.Health == nil || !result.Plan.Owned || state.Role != desired.Serve {
		return
	}
	report, b := *result.Health, result.Plan.Balancer
	switch {
	case len(report.Down) > 0:
		s.Health = new(noHealthyTargets(report, b, state.Spec.HealthCheckNodePort))
		// Where there is no target that should pass, another warning has usually given the cause.
		if len(report.Failures) > 0 || !slices.ContainsFunc(s.Warnings, explainsMissingTargets) {
			s.Warnings = append(s.Warnings, *s.Health)
		}
	case len(report.Undecided) > 0:
		s.Health = new(notice.New(notice.HealthUnknown, "Hetzner has not finished checking the targets of port %s.", ports(report.Undecided)))
	case len(report.Failures) > 0:
		s.Health = new(notice.New(notice.SomeTargetsUnhealthy,
			"Every port has a healthy target, but the health check fails on %s. `robotlb status --unhealthy` shows Hetzner's reasons. %s",
			notice.List(failing(report)), explainFailures(report, b, slices.MinFunc(report.Failures, byPort).Port, state.Spec.HealthCheckNodePort)))
	default:
		s.Health = new(notice.New(notice.TargetsHealthy, "Every port has a healthy target."))
	}
}

func explainsMissingTargets(n notice.Notice) bool {
	return n.Reason == notice.NoTargets || n.Reason == notice.TargetRefused
}

func byPort(a, b balancer.CheckFailure) int { return cmp.Compare(a.Port, b.Port) }

// explainFailures returns "" if no check of the port fails.
func explainFailures(report balancer.HealthReport, b *balancer.Balancer, port, healthCheckNodePort int) string {
	var targets []balancer.Target
	for _, failure := range report.Failures {
		if failure.Port == port {
			targets = append(targets, failure.Target)
		}
	}
	listener, open := balancer.OnPort(b.Listeners, port)
	if !open || len(targets) == 0 {
		return ""
	}
	return plan.ExplainCheck(b, listener, targets, healthCheckNodePort)
}

func noHealthyTargets(report balancer.HealthReport, b *balancer.Balancer, healthCheckNodePort int) notice.Notice {
	why := explainFailures(report, b, report.Down[0].Port, healthCheckNodePort)
	switch {
	case why != "":
	case report.Counts.Idle > 0:
		why = "Each target's node has no ready endpoint, or is being drained. Check the Service's Pods."
	default:
		why = "The balancer has no target that could serve it."
	}
	return notice.New(notice.NoHealthyTargets, "No target is healthy for port %s, so its clients get no answer. %s", ports(report.Down), why)
}

func ports(listeners []balancer.Listener) string {
	numbers := make([]int, len(listeners))
	for i, listener := range listeners {
		numbers[i] = listener.Port
	}
	texts := make([]string, len(numbers))
	for i, number := range slices.Sorted(slices.Values(numbers)) {
		texts[i] = strconv.Itoa(number)
	}
	return notice.List(texts)
}

// failing names the nodes, or else the targets, that fail a check.
func failing(report balancer.HealthReport) []string {
	names := make([]string, len(report.Failures))
	for i, failure := range report.Failures {
		names[i] = cmp.Or(failure.Node, failure.Target.String())
	}
	slices.Sort(names)
	return slices.Compact(names)
}
