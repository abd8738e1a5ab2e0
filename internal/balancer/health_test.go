package balancer_test

import (
	"fmt"
	"testing"

	"robotlb/internal/balancer"
)

const up, down, unknown = balancer.Healthy, balancer.Unhealthy, balancer.UnknownHealth

// checked is a target with its results for the ports 1 and 2. Without a node it is one of no node.
type checked struct {
	node    *balancer.Availability
	results []balancer.Health
}

func target(node *balancer.Availability, results ...balancer.Health) checked {
	return checked{node, results}
}

func ports(listeners []balancer.Listener) []int {
	var numbers []int
	for _, listener := range listeners {
		numbers = append(numbers, listener.Port)
	}
	return numbers
}

func always(string) bool { return true }

func TestAssessHealth(t *testing.T) {
	type counts = balancer.HealthCounts
	var (
		ready       = &balancer.Availability{}
		notReady    = &balancer.Availability{NotReady: true}
		noPod       = &balancer.Availability{Endpoints: balancer.NoEndpoints}
		terminating = &balancer.Availability{Endpoints: balancer.TerminatingEndpoints}
		draining    = &balancer.Availability{Leaving: true, Standby: true}
	)
	for name, c := range map[string]struct {
		targets []checked
		// unsettled is a node that has not had time to pass.
		unsettled string
		counts    counts
		failures  string
		down      []int
		undecided []int
	}{
		"all healthy": {targets: []checked{target(ready, up, up), target(nil, up, up)}, counts: counts{Healthy: 2}},
		"no targets":  {down: []int{1, 2}},
		"a target is as healthy as its worst port": {
			targets: []checked{target(ready, up, up), target(ready, up, down), target(ready, unknown, down), target(ready, unknown, up)},
			counts:  counts{Healthy: 1, Unhealthy: 2, Unknown: 1}, failures: "b:2 c:2 ",
		},
		"one port is down":                  {targets: []checked{target(ready, up, down)}, counts: counts{Unhealthy: 1}, failures: "a:2 ", down: []int{2}},
		"each port has its own target":      {targets: []checked{target(ready, up, down), target(ready, down, up)}, counts: counts{Unhealthy: 2}, failures: "a:2 b:1 "},
		"a result is outstanding":           {targets: []checked{target(ready, down, down), target(ready, unknown, up)}, counts: counts{Unhealthy: 1, Unknown: 1}, failures: "a:1 a:2 ", undecided: []int{1}},
		"a listener is newer than the read": {targets: []checked{target(ready, up)}, counts: counts{Unknown: 1}, undecided: []int{2}},
		"a target is newer than the read":   {targets: []checked{target(ready)}, counts: counts{Unknown: 1}, undecided: []int{1, 2}},
		"a node has not had time to pass": {
			targets: []checked{target(ready, down, down), target(ready, down, down)}, unsettled: "b",
			counts: counts{Unhealthy: 1, Unknown: 1}, failures: "a:1 a:2 ", undecided: []int{1, 2},
		},
		"nodes that are meant to fail": {
			targets: []checked{target(ready, up, up), target(noPod, down, down), target(terminating, down, up), target(draining, unknown, down)},
			counts:  counts{Healthy: 1, Idle: 3},
		},
		"no node has a Pod":                {targets: []checked{target(noPod, down, unknown)}, counts: counts{Idle: 1}, down: []int{1, 2}},
		"a terminating Pod still passes":   {targets: []checked{target(terminating, up, up)}, counts: counts{Healthy: 1}},
		"a NotReady node is meant to pass": {targets: []checked{target(notReady, down, up)}, counts: counts{Unhealthy: 1}, failures: "a:1 ", down: []int{1}},
		"so is a target of no node":        {targets: []checked{target(nil, down, up)}, counts: counts{Unhealthy: 1}, failures: ":1 ", down: []int{1}},
	} {
		t.Run(name, func(t *testing.T) {
			b := &balancer.Balancer{Listeners: []balancer.Listener{{Port: 1}, {Port: 2}, balancer.TestListener(balancer.HighestTestPort, balancer.Listener{})}}
			// None of these may count: the test listener's, a removed listener's, and a removed target's.
			b.Health = []balancer.TargetHealth{
				{Target: balancer.Target{Server: 1}, Port: balancer.HighestTestPort, Health: down},
				{Target: balancer.Target{Server: 1}, Port: 3, Health: down},
				{Target: balancer.Target{Server: 99}, Port: 1, Health: up},
			}
			nodes := map[balancer.Target]*balancer.Node{}
			for i, checked := range c.targets {
				target := balancer.Target{Server: int64(i + 1)}
				b.Targets = append(b.Targets, target)
				if checked.node != nil {
					nodes[target] = &balancer.Node{Name: string(rune('a' + i)), Availability: *checked.node}
				}
				for port, health := range checked.results {
					b.Health = append(b.Health, balancer.TargetHealth{Target: target, Port: port + 1, Health: health})
				}
			}
			report := b.AssessHealth(nodes, func(node string) bool { return c.unsettled == "" || node != c.unsettled })
			var failures string
			for _, failure := range report.Failures {
				failures += fmt.Sprintf("%s:%d ", failure.Node, failure.Port)
			}
			const format = "%+v, failures %q, down %v, undecided %v, serving %t"
			got := fmt.Sprintf(format, report.Counts, failures, ports(report.Down), ports(report.Undecided), report.Serving())
			if want := fmt.Sprintf(format, c.counts, c.failures, c.down, c.undecided, c.down == nil && c.undecided == nil); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}

func TestALabelSelectorServesIfOneOfItsServersDoes(t *testing.T) {
	some, none := balancer.Target{Selector: "role=web"}, balancer.Target{Selector: "role=gone"}
	b := &balancer.Balancer{Listeners: []balancer.Listener{{Port: 1}, {Port: 2}}, Targets: []balancer.Target{some, none}, Health: []balancer.TargetHealth{
		{Target: some, Port: 1, Health: up}, {Target: some, Port: 2, Health: down},
		{Target: balancer.Target{Server: 1}, Port: 2, Health: up},
		{Target: some, Port: 1, Health: down}, {Target: some, Port: 2, Health: down},
	}}
	if report := b.AssessHealth(nil, always); fmt.Sprint(ports(report.Down), ports(report.Undecided)) != "[2] []" {
		t.Errorf("got %+v", report)
	}
	index := b.IndexHealth()
	got := [...]balancer.Health{index.Of(some, 1), index.Of(some, 2), index.Of(some, 3), index.Of(none, 1), index.Of(balancer.Target{Server: 1}, 2)}
	if want := [...]balancer.Health{up, down, "", "", up}; got != want {
		t.Errorf("the index has %q, want %q", got, want)
	}
}
