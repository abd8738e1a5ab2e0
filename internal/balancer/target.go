package balancer

import (
	"fmt"
	"net/netip"
)

// Target is where a balancer sends traffic. Exactly one of IP, Server and
// Selector is set.
type Target struct {
	IP netip.Addr
	// Server is the ID of a Hetzner Cloud server.
	Server int64
	// Selector picks cloud servers by label. robotlb never makes such a target.
	Selector string
	// UsePrivateIP applies to Server and Selector.
	UsePrivateIP bool
}

// Private reports whether the balancer reaches the target through its network.
// Hetzner's networks use only the private IPv4 ranges.
func (t Target) Private() bool {
	return t.UsePrivateIP || t.IP.Is4() && t.IP.IsPrivate()
}

func (t Target) String() string {
	switch {
	case t.IP.IsValid():
		return t.IP.String()
	case t.Selector != "":
		return fmt.Sprintf("servers labelled %q", t.Selector)
	case t.UsePrivateIP:
		return fmt.Sprintf("server %d (private)", t.Server)
	default:
		return fmt.Sprintf("server %d", t.Server)
	}
}

// Health is the result of a health check.
type Health string

// The health check results.
const (
	Healthy       Health = "healthy"
	Unhealthy     Health = "unhealthy"
	UnknownHealth Health = "unknown"
)

// TargetHealth is the health of one target for one listener.
type TargetHealth struct {
	Target Target
	Port   int
	Health Health
	// Detail is Hetzner's reason, such as layer4_timeout; it may be empty.
	Detail     string
	HTTPStatus int
}

// HealthCounts counts targets by their worst health over all listeners.
type HealthCounts struct{ Healthy, Unhealthy, Unknown int }

// CountHealth sums up the health of the balancer's targets.
func (b *Balancer) CountHealth() HealthCounts {
	worst := make(map[Target]Health, len(b.Targets))
	for _, h := range b.Health {
		if seen := worst[h.Target]; seen == "" || seen == Healthy || h.Health == Unhealthy {
			worst[h.Target] = h.Health
		}
	}
	var counts HealthCounts
	for _, target := range b.Targets {
		switch worst[target] {
		case Healthy:
			counts.Healthy++
		case Unhealthy:
			counts.Unhealthy++
		default:
			counts.Unknown++
		}
	}
	return counts
}
