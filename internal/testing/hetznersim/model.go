package hetznersim

import (
	"maps"
	"net/netip"
	"slices"
	"time"
)

// Balancer is the true state of a Load Balancer, which the API may show late
// or in part.
type Balancer struct {
	ID        int64
	Name      string
	Type      string
	Location  string
	Algorithm Algorithm
	Labels    map[string]string
	Protected bool
	Created   time.Time

	// PrivateOnly means that the public interface is off.
	PrivateOnly bool
	IPv4, IPv6  PublicAddress
	// AddressPending means that the API still shows null for both addresses.
	AddressPending bool

	// Network is zero when the balancer is not attached.
	Network   int64
	PrivateIP netip.Addr

	Services []Service
	Targets  []Target
}

// PublicAddress is one of a balancer's public addresses.
type PublicAddress struct {
	PrimaryIP int64
	Addr      netip.Addr
	DNSPtr    string
}

// Algorithm is how a balancer picks a target.
type Algorithm string

// The algorithms.
const (
	RoundRobin       Algorithm = "round_robin"
	LeastConnections Algorithm = "least_connections"
)

// Protocol is that of a service or a health check.
type Protocol string

// The protocols.
const (
	TCP   Protocol = "tcp"
	HTTP  Protocol = "http"
	HTTPS Protocol = "https"
)

// Service is a listener. Its times are in seconds.
type Service struct {
	Protocol        Protocol     `json:"protocol"`
	ListenPort      int          `json:"listen_port"`
	DestinationPort int          `json:"destination_port"`
	ProxyProtocol   bool         `json:"proxyprotocol"`
	HTTP            *ServiceHTTP `json:"http,omitempty"`
	HealthCheck     HealthCheck  `json:"health_check"`
}

// ServiceHTTP holds the settings of an http or https service.
type ServiceHTTP struct {
	StickySessions bool    `json:"sticky_sessions"`
	CookieName     string  `json:"cookie_name"`
	CookieLifetime int     `json:"cookie_lifetime"`
	TimeoutIdle    int     `json:"timeout_idle"`
	Certificates   []int64 `json:"certificates"`
	RedirectHTTP   bool    `json:"redirect_http"`
}

// HealthCheck is how a service probes the targets.
type HealthCheck struct {
	Protocol Protocol         `json:"protocol"`
	Port     int              `json:"port"`
	Interval int              `json:"interval"`
	Timeout  int              `json:"timeout"`
	Retries  int              `json:"retries"`
	HTTP     *HealthCheckHTTP `json:"http,omitempty"`
}

// HealthCheckHTTP holds the settings of an http health check.
type HealthCheckHTTP struct {
	Domain      string   `json:"domain"`
	Path        string   `json:"path"`
	Response    string   `json:"response"`
	StatusCodes []string `json:"status_codes"`
	TLS         bool     `json:"tls"`
}

// Target has exactly one of IP, Server and Selector.
type Target struct {
	IP       netip.Addr
	Server   int64
	Selector string
	// UsePrivateIP applies to Server and Selector only.
	UsePrivateIP bool
}

// IPTarget returns the target for an address. It panics on a malformed one.
func IPTarget(addr string) Target {
	return Target{IP: netip.MustParseAddr(addr)}
}

// Private reports whether the target is reached through the network.
func (t Target) Private() bool {
	return t.UsePrivateIP || t.IP.IsPrivate()
}

func (t Target) same(other Target) bool {
	return t.IP == other.IP && t.Server == other.Server && t.Selector == other.Selector
}

// TargetIPs returns the addresses of the IP targets, sorted.
func (b Balancer) TargetIPs() []string {
	var addrs []string
	for _, t := range b.Targets {
		if t.IP.IsValid() {
			addrs = append(addrs, t.IP.String())
		}
	}
	slices.Sort(addrs)
	return addrs
}

// Service returns the service that listens on a port.
func (b Balancer) Service(listenPort int) (Service, bool) {
	if i := b.serviceIndex(listenPort); i >= 0 {
		return b.Services[i], true
	}
	return Service{}, false
}

func (b Balancer) serviceIndex(listenPort int) int {
	return slices.IndexFunc(b.Services, func(svc Service) bool { return svc.ListenPort == listenPort })
}

// certificates returns the distinct certificates of all services.
func (b Balancer) certificates() []int64 {
	var ids []int64
	for _, svc := range b.Services {
		if svc.HTTP != nil {
			ids = append(ids, svc.HTTP.Certificates...)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (b Balancer) clone() Balancer {
	b.Labels = cloneLabels(b.Labels)
	b.Targets = slices.Clone(b.Targets)
	b.Services = slices.Clone(b.Services)
	for i, svc := range b.Services {
		b.Services[i] = svc.clone()
	}
	return b
}

func (svc Service) clone() Service {
	if svc.HTTP != nil {
		settings := *svc.HTTP
		settings.Certificates = append([]int64{}, settings.Certificates...)
		svc.HTTP = &settings
	}
	if svc.HealthCheck.HTTP != nil {
		check := *svc.HealthCheck.HTTP
		check.StatusCodes = slices.Clone(check.StatusCodes)
		svc.HealthCheck.HTTP = &check
	}
	return svc
}

// cloneLabels never returns nil, since the API shows no labels as {}.
func cloneLabels(labels map[string]string) map[string]string {
	if labels == nil {
		return map[string]string{}
	}
	return maps.Clone(labels)
}
