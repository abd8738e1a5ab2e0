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
