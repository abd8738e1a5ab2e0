package plan_test

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/hetznersim"
)

const hccmPrefix = "load-balancer.hetzner.cloud/"

// hccmModel is what hcloud-cloud-controller-manager does with a Service. It shares no code with
// robotlb's translation, so that each checks the other.
type hccmModel struct {
	service   *corev1.Service
	variables map[string]string
	// managed is the ID of the certificate with the Service's UID in its label.
	managed int64
}

var hccmVariables = map[string]string{
	"algorithm-type": "HCLOUD_LOAD_BALANCERS_ALGORITHM_TYPE", "use-private-ip": "HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP",
	"disable-private-ingress": "HCLOUD_LOAD_BALANCERS_DISABLE_PRIVATE_INGRESS", "uses-proxyprotocol": "HCLOUD_LOAD_BALANCERS_USES_PROXYPROTOCOL",
	"health-check-retries": "HCLOUD_LOAD_BALANCERS_HEALTH_CHECK_RETRIES", "private-subnet-ip-range": "HCLOUD_LOAD_BALANCERS_PRIVATE_SUBNET_IP_RANGE",
}

func (m hccmModel) get(key string) string {
	return cmp.Or(m.service.Annotations[hccmPrefix+key], m.variables[hccmVariables[key]])
}

func (m hccmModel) is(key string) bool { return m.get(key) == "true" }

// apply sets a field if the key has a value, and otherwise leaves it as it is.
func (m hccmModel) apply(key string, field any) {
	text := m.get(key)
	if text == "" {
		return
	}
	switch field := field.(type) {
	case *string:
		*field = text
	case *bool:
		*field = text == "true"
	case *[]string:
		*field = strings.Split(text, ",")
	case *int:
		*field, _ = strconv.Atoi(text)
		if duration, err := time.ParseDuration(text); err == nil {
			*field = int(duration.Seconds())
		}
	}
}

// balancer returns what HCCM makes of a balancer, but for its targets.
func (m hccmModel) balancer(b hetznersim.Balancer) hetznersim.Balancer {
	m.apply("type", &b.Type)
	m.apply("algorithm-type", (*string)(&b.Algorithm))
	m.apply("disable-public-network", &b.PrivateOnly)
	if !b.PrivateOnly {
		m.apply("ipv4-rdns", &b.IPv4.DNSPtr)
		m.apply("ipv6-rdns", &b.IPv6.DNSPtr)
	}
	b.Network = networkIDs[m.variables["HCLOUD_NETWORK"]]
	if ip, err := netip.ParseAddr(m.get("private-ipv4")); err == nil && b.Network != 0 {
		b.PrivateIP = ip
	}
	var listeners []hetznersim.Service
	for _, port := range m.service.Spec.Ports {
		current, open := b.Service(int(port.Port))
		if !open {
			current = hetznersim.Service{ListenPort: int(port.Port), HealthCheck: hetznersim.HealthCheck{Interval: 15, Timeout: 10, Retries: 3}}
		}
		current.DestinationPort = int(port.NodePort)
		listeners = append(listeners, m.listener(current))
	}
	b.Services = listeners
	return b
}

func (m hccmModel) listener(l hetznersim.Service) hetznersim.Service {
	l.Protocol = hetznersim.Protocol(cmp.Or(m.get("protocol"), "tcp"))
	m.apply("uses-proxyprotocol", &l.ProxyProtocol)
	l.HealthCheck = m.check(l)
	if l.Protocol == hetznersim.TCP {
		l.HTTP = nil
		return l
	}
	http := *cmp.Or(l.HTTP, &hetznersim.ServiceHTTP{CookieName: "HCLBSTICKY", CookieLifetime: 300, TimeoutIdle: 50})
	l.HTTP = &http
	m.apply("http-sticky-sessions", &http.StickySessions)
	m.apply("http-cookie-name", &http.CookieName)
	m.apply("http-cookie-lifetime", &http.CookieLifetime)
	m.apply("http-timeout-idle", &http.TimeoutIdle)
	m.apply("http-redirect-http", &http.RedirectHTTP)
	switch names := m.get("http-certificates"); {
	case l.Protocol == hetznersim.HTTP:
		http.Certificates, http.RedirectHTTP = nil, false
	case m.get("certificate-type") == "managed":
		http.Certificates = []int64{m.managed}
	case names != "":
		http.Certificates = nil
		for name := range strings.SplitSeq(names, ",") {
			http.Certificates = append(http.Certificates, certificateID(name))
		}
	}
	return l
}

func (m hccmModel) check(l hetznersim.Service) hetznersim.HealthCheck {
	check := l.HealthCheck
	check.Protocol, check.Port = hetznersim.TCP, l.DestinationPort
	isSet := func(key string) bool { return m.get("health-check-"+key) != "" }
	if l.Protocol != hetznersim.TCP && slices.ContainsFunc([]string{"port", "interval", "timeout", "retries"}, isSet) {
		check.Protocol = hetznersim.HTTP
	}
	m.apply("health-check-protocol", (*string)(&check.Protocol))
	m.apply("health-check-port", &check.Port)
	m.apply("health-check-interval", &check.Interval)
	m.apply("health-check-timeout", &check.Timeout)
	m.apply("health-check-retries", &check.Retries)
	// HCCM would send a longer timeout, which Hetzner may refuse.
	check.Timeout = min(check.Timeout, check.Interval)
	if check.Protocol == hetznersim.TCP {
		check.HTTP = nil
		return check
	}
	http := *cmp.Or(check.HTTP, &hetznersim.HealthCheckHTTP{Path: "/", StatusCodes: []string{"2??", "3??"}})
	check.HTTP = &http
	m.apply("health-check-http-domain", &http.Domain)
	m.apply("health-check-http-path", &http.Path)
	m.apply("health-check-http-validate-certificate", &http.TLS)
	m.apply("http-status-codes", &http.StatusCodes)
	return check
}

// target returns the one target that HCCM gives a node. It skips a node without a provider ID.
func (m hccmModel) target(node *corev1.Node) (hetznersim.Target, bool) {
	// The nodes of the tests list their InternalIPs first, and their ExternalIPs last.
	switch targets := targetsOf(node); {
	case node.Spec.ProviderID == "":
		return hetznersim.Target{}, false
	case targets[0].Server != 0:
		return hetznersim.Target{Server: targets[0].Server, UsePrivateIP: m.is("use-private-ip")}, true
	case m.is("use-private-ip"):
		return targets[0], true
	default:
		return targets[len(targets)-1], true
	}
}

func (m hccmModel) ingress(b hetznersim.Balancer) []corev1.LoadBalancerIngress {
	if hostname := m.get("hostname"); hostname != "" {
		return []corev1.LoadBalancerIngress{{Hostname: hostname}}
	}
	mode := corev1.LoadBalancerIPModeVIP
	if m.is("uses-proxyprotocol") {
		mode = corev1.LoadBalancerIPModeProxy
	}
	var ingress []corev1.LoadBalancerIngress
	publish := func(ip netip.Addr, shown bool) {
		if shown {
			ingress = append(ingress, corev1.LoadBalancerIngress{IP: ip.String(), IPMode: &mode})
		}
	}
	publish(b.IPv4.Addr, !b.PrivateOnly)
	publish(b.IPv6.Addr, !b.PrivateOnly && !m.is("ipv6-disabled"))
	publish(b.PrivateIP, b.Network != 0 && !m.is("disable-private-ingress"))
	return ingress
}
