package summary_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"robotlb/internal/balancer"
	"robotlb/internal/lbsync"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
	"robotlb/internal/resolve"
	"robotlb/internal/summary"
)

func TestHealthCondition(t *testing.T) {
	http := balancer.Listener{Port: 80, NodePort: 30080, Check: balancer.HealthCheck{Protocol: balancer.TCP, Port: 30080}}
	https := balancer.Listener{Port: 443}
	b := &balancer.Balancer{Public: true, IPv4: balancer.PublicAddress{IP: netip.MustParseAddr(address)}, Listeners: []balancer.Listener{http, https}}
	failure := func(node, ip string) balancer.CheckFailure {
		return balancer.CheckFailure{Node: node, TargetHealth: balancer.TargetHealth{Port: 80, Target: balancer.Target{IP: netip.MustParseAddr(ip)}}}
	}
	failures := []balancer.CheckFailure{failure("node", "203.0.113.1"), failure("", "203.0.113.9"), failure("node", "10.1.0.1")}
	down, noTargets := []balancer.Listener{http}, []notice.Notice{{Reason: notice.NoTargets}}
	for name, c := range map[string]struct {
		report   balancer.HealthReport
		warnings []notice.Notice
		reason   notice.Reason
		says     string
		warns    bool
	}{
		"healthy":   {reason: notice.TargetsHealthy, says: "Every port"},
		"unchecked": {report: balancer.HealthReport{Undecided: []balancer.Listener{https, http}}, reason: notice.HealthUnknown, says: "port 80, 443."},
		"some fail": {report: balancer.HealthReport{Failures: failures}, reason: notice.SomeTargetsUnhealthy, says: "fails on 203.0.113.9, node."},
		"and why":   {report: balancer.HealthReport{Failures: failures}, reason: notice.SomeTargetsUnhealthy, says: "--nodeport-addresses"},
		"all fail":  {balancer.HealthReport{Down: down, Failures: failures[:1]}, noTargets, notice.NoHealthyTargets, "TCP port 30080", true},
		"all idle":  {balancer.HealthReport{Down: down, Counts: balancer.HealthCounts{Idle: 1}}, nil, notice.NoHealthyTargets, "Check the Service's Pods", true},
		"no target": {balancer.HealthReport{Down: down}, nil, notice.NoHealthyTargets, "has no target", true},

		"no target, and a warning says why": {balancer.HealthReport{Down: down}, noTargets, notice.NoHealthyTargets, "has no target", false},
	} {
		planned := plan.Plan{Balancer: b, Report: balancer.Report{Warnings: c.warnings}}
		s := summary.Summarize(stateOf(web()), lbsync.Result{Plan: resolve.Decision{Plan: planned, Owned: true}, Health: &c.report})
		if !s.SetHealth || s.Health == nil || s.Health.Reason != c.reason || !strings.Contains(s.Health.Message, c.says) {
			t.Errorf("%s: got %+v, want %s with %q", name, s.Health, c.reason, c.says)
		} else if slices.Contains(s.Warnings, *s.Health) != c.warns {
			t.Errorf("%s: warnings are %v, want the condition among them: %t", name, s.Warnings, c.warns)
		}
	}
}
