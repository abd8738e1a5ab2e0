package balancer_test

import (
	"net/netip"
	"testing"

	"robotlb/internal/balancer"
)

func TestWhichTargetsArePrivate(t *testing.T) {
	ip := func(text string) balancer.Target { return balancer.Target{IP: netip.MustParseAddr(text)} }
	for target, want := range map[balancer.Target]bool{
		ip("10.1.0.2"): true, ip("172.31.0.2"): true, ip("192.168.0.2"): true, {Server: 1, UsePrivateIP: true}: true,
		ip("172.32.0.2"): false, ip("2001:db8::1"): false, ip("fd00::1"): false, {Server: 1}: false,
	} {
		if target.Private() != want {
			t.Errorf("%s: want %t", target, want)
		}
	}
}

func TestATargetIsAsHealthyAsItsWorstPort(t *testing.T) {
	const up, down, unknown = balancer.Healthy, balancer.Unhealthy, balancer.UnknownHealth
	b := &balancer.Balancer{Listeners: []balancer.Listener{{Port: 0}, {Port: 1}, {Port: 2}}}
	for i, verdicts := range [][]balancer.Health{{up, up}, {up, down}, {down, unknown, up}, {unknown, down}, {unknown, up}, {}} {
		target := balancer.Target{Server: int64(i + 1)}
		b.Targets = append(b.Targets, target)
		for port, verdict := range verdicts {
			b.Health = append(b.Health, balancer.TargetHealth{Target: target, Port: port, Health: verdict})
		}
	}
	if got, want := b.AssessHealth(nil, func(string) bool { return true }).Counts, (balancer.HealthCounts{Healthy: 1, Unhealthy: 3, Unknown: 2}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
