package balancer

import (
	"fmt"
	"slices"
	"time"
)

// HealthCheck is how a listener probes its targets. Times are in seconds.
type HealthCheck struct {
	Protocol Protocol
	Port     int
	Interval int
	Timeout  int
	Retries  int
	HTTP     HTTPCheck
}

func (c HealthCheck) String() string {
	if c.Protocol == HTTP {
		return fmt.Sprintf("%s on HTTP port %d", c.HTTP.Path, c.Port)
	}
	return fmt.Sprintf("TCP port %d", c.Port)
}

// HTTPCheck applies to health checks of protocol HTTP.
type HTTPCheck struct {
	Host        string
	Path        string
	Response    string
	StatusCodes []string
	TLS         bool
}

func (c HTTPCheck) equal(other HTTPCheck) bool {
	return c.Host == other.Host && c.Path == other.Path && c.Response == other.Response && c.TLS == other.TLS && slices.Equal(c.StatusCodes, other.StatusCodes)
}

// GracefulInterval is the interval of health checks that steer traffic. It is Hetzner's minimum.
const GracefulInterval = 3

const (
	// HealthzPath is where kube-proxy answers health checks, on a healthCheckNodePort and on its own port.
	HealthzPath = "/healthz"
	// KubeProxyPort is that own port. It fails its check while the node is being deleted or scaled down.
	KubeProxyPort = 10256
)

// AsksHealthz reports whether the check is an HTTP request for HealthzPath.
func (c HealthCheck) AsksHealthz() bool { return c.Protocol == HTTP && c.HTTP.Path == HealthzPath }

// Quickened returns the check with the timing under which one passed check puts a target in service.
func (c HealthCheck) Quickened() HealthCheck {
	c.Interval, c.Timeout, c.Retries = GracefulInterval, GracefulInterval, 1
	return c
}

// IsQuickened goes by the timeout too, which tells the check from a graceful one.
func (c HealthCheck) IsQuickened() bool {
	return c.Interval == GracefulInterval && c.Timeout == GracefulInterval && c.Retries == 1
}

// OfKubeProxy returns the check with robotlb's request to one of kube-proxy's ports.
func (c HealthCheck) OfKubeProxy(port int) HealthCheck {
	c.Protocol, c.Port, c.HTTP = HTTP, port, HTTPCheck{Path: HealthzPath, StatusCodes: []string{"200"}}
	return c
}

// ChecksKubeProxy reports whether the listener's check is one that OfKubeProxy returns.
func (l Listener) ChecksKubeProxy() bool {
	return l.Check.Port != l.NodePort && l.Check.AsksHealthz() && slices.Equal(l.Check.HTTP.StatusCodes, []string{"200"})
}

// ChecksFormerPort reports whether the listener seems to check a healthCheckNodePort that is not among its Service's nodePorts any more.
// A check that somebody asked for can look the same.
func (l Listener) ChecksFormerPort(nodePorts []int) bool {
	return l.ChecksKubeProxy() && l.Check.Port != KubeProxyPort && !slices.Contains(nodePorts, l.Check.Port)
}

// CheckingNodePort returns the listener with a TCP check of its nodePort, which passes wherever the listener can serve.
func (l Listener) CheckingNodePort() Listener {
	l.Check.Protocol, l.Check.Port, l.Check.HTTP = TCP, l.NodePort, HTTPCheck{}
	return l
}

// ChecksNodePort reports whether the listener's check is the one that CheckingNodePort gives it.
func (l Listener) ChecksNodePort() bool {
	return l.Check.Protocol != HTTP && l.Check.Port == l.NodePort
}

// ChecksLike reports whether the checks of two normalized listeners send the same to the same port, and expect the same.
func (l Listener) ChecksLike(other Listener) bool {
	a, b := l.Check, other.Check
	if a.Protocol != HTTP || b.Protocol != HTTP {
		// A connection opens whether or not a PROXY header follows.
		return a.Port == b.Port && a.Protocol != HTTP && b.Protocol != HTTP
	}
	return a.Port == b.Port && l.ProxyProtocol == other.ProxyProtocol && a.HTTP.equal(b.HTTP)
}

// CheckID is the same for listeners whose tests are the same. A Service's status stores it.
func (l Listener) CheckID() string {
	var request string
	if http := l.Check.HTTP; l.Check.Protocol == HTTP {
		request = fmt.Sprintf("%q %q %q %q %t %t", http.Host, http.Path, http.Response, http.StatusCodes, http.TLS, l.ProxyProtocol)
	}
	return Digest(fmt.Sprintf("%d %d %s", l.Check.Port, TestListener(0, l).Check.Timeout, request))
}

// Candidates returns the listener with each check that it may get, the preferred one first. There is a second
// only if robotlb chose the first, and so has given it fallbackRetries.
func (l Listener) Candidates(fallbackRetries int) []Listener {
	if fallbackRetries == 0 {
		return []Listener{l}
	}
	fallback := l.CheckingNodePort()
	fallback.Check.Retries = fallbackRetries
	return []Listener{l, fallback}
}

// FailedCheck is a health check that was tried, and failed where it should have passed.
type FailedCheck struct {
	// ID is the CheckID.
	ID   string
	Port int
	// Nodes names where it failed, for a message.
	Nodes string
	// Retest is when it is tried again.
	Retest time.Time
}

// The ports of test listeners. Hetzner checks only the targets of a listener, so these exist for their
// health checks alone. They forward to the discard port, and so expose nothing.
const (
	LowestTestPort  = 65520
	HighestTestPort = 65535
	discardPort     = 9
)

// TestListener returns a listener on a test port that shows quickly whether the targets pass another listener's check.
func TestListener(port int, of Listener) Listener {
	check := of.Check.Quickened()
	if check.Protocol == HTTP && of.Check.Timeout > check.Timeout {
		// An application may need all the time that it is given.
		check.Interval, check.Timeout = of.Check.Timeout, of.Check.Timeout
	}
	return Listener{Port: port, NodePort: discardPort, Protocol: TCP, ProxyProtocol: of.ProxyProtocol, Check: check}.Normalized()
}

// IsTest reports whether the listener is one that TestListener returns.
func (l Listener) IsTest() bool { return l.Port >= LowestTestPort && l.NodePort == discardPort }

// Tests reports whether the listener is the test listener of another.
func (l Listener) Tests(other Listener) bool {
	return l.IsTest() && l.ChecksLike(other) && l.ProxyProtocol == other.ProxyProtocol
}
