package balancer_test

import (
	"slices"
	"testing"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

func TestKeepingTakesOnlyTheNamedPartsFromTheCurrentListener(t *testing.T) {
	wanted := balancer.Listener{Port: 443, NodePort: 31000, Protocol: balancer.HTTP, Check: balancer.HealthCheck{Protocol: balancer.TCP, Port: 32000}}
	current := balancer.Listener{
		Port: 443, NodePort: 30000, Protocol: balancer.HTTPS, ProxyProtocol: true,
		HTTP: balancer.HTTPOptions{Certificates: []int64{1}, Redirect: true, Sticky: true, CookieName: "c", CookieLifetime: 1, IdleTimeout: 1},
		Check: balancer.HealthCheck{
			Protocol: balancer.HTTP, Port: 10256, Interval: 1, Timeout: 1, Retries: 1,
			HTTP: balancer.HTTPCheck{Host: "h", Path: "/p", Response: "r", StatusCodes: []string{"200"}, TLS: true},
		},
	}
	sessions := []string{"sticky sessions", "cookie name", "cookie lifetime", "idle timeout"}
	for parts, want := range map[balancer.Parts][]string{
		balancer.NoPart:            {},
		balancer.PartNetwork:       {},
		balancer.PartProtocol:      append([]string{"protocol", "certificates", "redirect"}, sessions...),
		balancer.PartCertificates:  {"certificates"},
		balancer.PartSessions:      sessions,
		balancer.PartProxyProtocol: {"PROXY protocol"},
		balancer.PartCheckTiming:   {"check interval", "check timeout", "check retries"},
		balancer.PartCheckPath:     {"check path"},
		balancer.PartCheckRequest:  {"check protocol", "check port", "check host", "check path", "check response", "check status codes", "check TLS"},
	} {
		got := slicex.Map(wanted.Differences(wanted.Keeping(parts, current)), func(d balancer.Difference) string { return d.Field })
		if !slices.Equal(got, want) {
			t.Errorf("parts %b: kept %q, want %q", parts, got, want)
		}
	}
	// A field that is added to the listener must get a part too.
	if left := current.Differences(wanted.Keeping(balancer.PartListener, current)); len(left) != 1 || left[0].Field != "node port" {
		t.Errorf("with all parts kept, these differ: %v", left)
	}
}

func TestAKeptCheckOfTheNodePortMovesWithIt(t *testing.T) {
	current := balancer.Listener{NodePort: 30000, Check: balancer.HealthCheck{Port: 30000}}
	wanted := balancer.Listener{NodePort: 31000, Check: balancer.HealthCheck{Port: 10256}}
	if got := wanted.Keeping(balancer.PartCheckRequest, current).Check.Port; got != 31000 {
		t.Errorf("the check goes to port %d", got)
	}
}
