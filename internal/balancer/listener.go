package balancer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"robotlb/internal/slicex"
)

// Protocol is what a listener or a health check speaks.
type Protocol string

// The protocols. A health check is never HTTPS: it is HTTP with TLS.
const (
	TCP   Protocol = "tcp"
	HTTP  Protocol = "http"
	HTTPS Protocol = "https"
)

// RedirectPort is the port that an HTTPS listener's redirect takes up.
const RedirectPort = 80

// Listener is what Hetzner calls a service: one port of a balancer.
type Listener struct {
	Port          int
	NodePort      int
	Protocol      Protocol
	ProxyProtocol bool
	HTTP          HTTPOptions
	Check         HealthCheck
}

// HTTPOptions apply to HTTP and HTTPS listeners. Times are in seconds.
type HTTPOptions struct {
	Certificates   []int64
	Redirect       bool
	Sticky         bool
	CookieName     string
	CookieLifetime int
	IdleTimeout    int
}

// Normalized drops the fields that the listener's protocols do not use and
// sorts its lists, so that equal behaviour compares equal.
func (l Listener) Normalized() Listener {
	l.HTTP.Certificates = sortedSet(l.HTTP.Certificates)
	l.Check.HTTP.StatusCodes = sortedSet(l.Check.HTTP.StatusCodes)
	if l.Protocol != HTTPS {
		l.HTTP.Certificates, l.HTTP.Redirect = nil, false
	}
	if l.Protocol == TCP {
		l.HTTP = HTTPOptions{}
	}
	if l.Check.Protocol != HTTP {
		l.Check.HTTP = HTTPCheck{}
	}
	return l
}

func sortedSet[T int64 | string](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

func (l Listener) String() string {
	if l.IsTest() {
		return fmt.Sprintf("%s %d, only to test the check of %s", l.Protocol, l.Port, l.Check)
	}
	text := fmt.Sprintf("%s %d -> %d", l.Protocol, l.Port, l.NodePort)
	if l.ProxyProtocol {
		text += " with PROXY protocol"
	}
	return text
}

// Difference is one field in which two listeners differ.
type Difference struct{ Field, From, To string }

// Differences lists what must change to turn l into other. Both must be normalized.
func (l Listener) Differences(other Listener) []Difference {
	var differences []Difference
	theirs := other.fields()
	for i, mine := range l.fields() {
		if mine.value != theirs[i].value {
			differences = append(differences, Difference{mine.name, mine.value, theirs[i].value})
		}
	}
	return differences
}

type field struct{ name, value string }

func (l Listener) fields() []field {
	number, flag := strconv.Itoa, strconv.FormatBool
	return []field{
		{"protocol", string(l.Protocol)},
		{"node port", number(l.NodePort)},
		{"PROXY protocol", flag(l.ProxyProtocol)},
		{"certificates", fmt.Sprint(l.HTTP.Certificates)},
		{"redirect", flag(l.HTTP.Redirect)},
		{"sticky sessions", flag(l.HTTP.Sticky)},
		{"cookie name", strconv.Quote(l.HTTP.CookieName)},
		{"cookie lifetime", number(l.HTTP.CookieLifetime)},
		{"idle timeout", number(l.HTTP.IdleTimeout)},
		{"check protocol", string(l.Check.Protocol)},
		{"check port", number(l.Check.Port)},
		{"check interval", number(l.Check.Interval)},
		{"check timeout", number(l.Check.Timeout)},
		{"check retries", number(l.Check.Retries)},
		{"check host", strconv.Quote(l.Check.HTTP.Host)},
		{"check path", strconv.Quote(l.Check.HTTP.Path)},
		{"check response", strconv.Quote(l.Check.HTTP.Response)},
		{"check status codes", "[" + strings.Join(l.Check.HTTP.StatusCodes, " ") + "]"},
		{"check TLS", flag(l.Check.HTTP.TLS)},
	}
}

// CountCertificates counts the different certificates that listeners present.
func CountCertificates(listeners []Listener) int {
	var ids []int64
	for _, l := range listeners {
		ids = append(ids, l.HTTP.Certificates...)
	}
	return len(sortedSet(ids))
}

// Occupies lists the ports of the balancer that a listener takes up.
func (l Listener) Occupies() []int {
	if l.HTTP.Redirect {
		return []int{l.Port, RedirectPort}
	}
	return []int{l.Port}
}

// OnPort returns the one of the listeners that is on a port.
func OnPort(listeners []Listener, port int) (Listener, bool) {
	return slicex.Find(listeners, func(l Listener) bool { return l.Port == port })
}

// Presents reports whether any of the listeners presents a certificate.
func Presents(listeners []Listener, certificate int64) bool {
	return slices.ContainsFunc(listeners, func(l Listener) bool { return slices.Contains(l.HTTP.Certificates, certificate) })
}

// Occupying counts the listeners that take up a port.
func Occupying(listeners []Listener, port int) int {
	return slicex.Count(listeners, func(l Listener) bool { return l.Port == port || l.HTTP.Redirect && port == RedirectPort })
}
