package diagnosis

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
)

const (
	address             = "198.18.0.1"
	nodePort            = 30080
	healthCheckNodePort = 32000
	nothingBroken       = "note unchecked"
)

// edit changes one thing about the Input that trace starts from.
type edit func(*Input)

// trace follows a Service on port 80 whose balancer has nodes 1 and 2 as healthy targets, with a Pod on each.
func trace(edits ...edit) Path {
	in := Input{Settings: desired.Settings{Defaults: annotation.BuiltInDefaults()}}
	in.Role, in.Service = desired.Serve, fixtures.Service("shop", "web", fixtures.NodePorts(nodePort), fixtures.Ingress(address))
	in.Service.Spec.IPFamilies, in.Service.Spec.Ports[0].TargetPort = []corev1.IPFamily{corev1.IPv4Protocol}, intstr.FromInt32(8080)
	in.Balancer = &balancer.Balancer{
		Public: true, IPv4: balancer.PublicAddress{IP: netip.MustParseAddr(address)},
		Listeners: []balancer.Listener{{Port: 80, NodePort: nodePort, Check: balancer.HealthCheck{Protocol: balancer.TCP, Port: nodePort}}},
	}
	for _, e := range append([]edit{node(1), node(2), podsOn(1, 2), targets("203.0.113.1", "203.0.113.2")}, edits...) {
		e(&in)
	}
	return Trace(in)
}

func service(options ...fixtures.ServiceOption) edit {
	return func(in *Input) {
		for _, option := range options {
			option(in.Service)
		}
	}
}

func local(in *Input) {
	fixtures.Local(in.Service)
	in.Service.Spec.HealthCheckNodePort = healthCheckNodePort
}

func node(n int, options ...fixtures.NodeOption) edit {
	usual := []fixtures.NodeOption{fixtures.Ready, fixtures.InternalIPs(fmt.Sprint("10.1.0.", n)), fixtures.ExternalIPs(fmt.Sprint("203.0.113.", n))}
	return func(in *Input) {
		in.Topology.Nodes = append(in.Topology.Nodes, fixtures.Node(fmt.Sprint("node-", n), slices.Concat(usual, options)...))
	}
}

func podsOn(nodes ...int) edit {
	var all []discoveryv1.Endpoint
	for _, n := range nodes {
		all = append(all, fixtures.Endpoint(fmt.Sprint("node-", n)))
	}
	return endpoints(all...)
}

func endpoints(all ...discoveryv1.Endpoint) edit {
	return func(in *Input) {
		in.Topology.Slices = []*discoveryv1.EndpointSlice{fixtures.EndpointSlice("shop", "web", "main", all...)}
	}
}

func unready(terminating bool) discoveryv1.Endpoint {
	endpoint := fixtures.Endpoint("node-1")
	endpoint.Conditions = discoveryv1.EndpointConditions{Ready: new(false), Serving: &terminating, Terminating: &terminating}
	return endpoint
}

// targets replaces the targets by healthy ones.
func targets(ips ...string) edit {
	return func(in *Input) {
		b := in.Balancer
		b.Targets, b.Health = nil, nil
		for _, ip := range ips {
			target := balancer.Target{IP: netip.MustParseAddr(ip)}
			b.Targets, b.Health = append(b.Targets, target), append(b.Health, balancer.TargetHealth{Target: target, Port: 80, Health: balancer.Healthy})
		}
	}
}

func inNetwork(in *Input) {
	fixtures.Annotations("lb-network", "robots")(in.Service)
	in.Balancer.Network, in.Balancer.PrivateIP = 1, netip.MustParseAddr("10.0.0.2")
	targets("10.1.0.1", "10.1.0.2")(in)
}

// health gives every target the same result.
func health(status balancer.Health, reason string, httpStatus int) edit {
	return func(in *Input) {
		for i := range in.Balancer.Health {
			result := &in.Balancer.Health[i]
			result.Health, result.Detail, result.HTTPStatus = status, reason, httpStatus
		}
	}
}

func listener(change func(*balancer.Listener)) edit {
	return func(in *Input) { change(&in.Balancer.Listeners[0]) }
}

func httpCheck(port int) edit {
	return listener(func(l *balancer.Listener) {
		l.Check = balancer.HealthCheck{Protocol: balancer.HTTP, Port: port, HTTP: balancer.HTTPCheck{Path: "/ready", Response: "ok", StatusCodes: []string{"2??"}}}
	})
}

func want[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s (-want +got):\n%s", what, cmp.Diff(want, got))
	}
}

// wantFindings takes each finding as its severity and code, and a text that one of them or its fixes must have.
func wantFindings(t *testing.T, path Path, says string, findings ...string) {
	t.Helper()
	var got []string
	for _, finding := range path.Findings {
		got = append(got, fmt.Sprint(finding.Severity, " ", finding.Code))
	}
	want(t, "findings", got, findings...)
	if text := fmt.Sprint(path.Findings); !strings.Contains(text, says) {
		t.Errorf("%q is missing from %s", says, text)
	}
}

func TestFixesFollowHetznersReason(t *testing.T) {
	proxy := listener(func(l *balancer.Listener) { l.ProxyProtocol = true })
	otherPort := listener(func(l *balancer.Listener) { l.Check.Port = 8081 })
	for _, c := range []struct {
		edits       []edit
		reason      string
		httpStatus  int
		fixes, says string
	}{
		{nil, "layer4_timeout", 0, "Firewall, Pod network", "allow TCP from " + address + " to port 30080"},
		{[]edit{local}, "layer4_timeout", 0, "Firewall, Pod network", "keeps the balancer's address from the Pods"},
		{nil, "layer4_no_connection", 0, "Pods, Firewall", "targetPort 8080"},
		{nil, "layer4_no_connection", 0, "Pods, Firewall", "--nodeport-addresses"},
		{[]edit{local, httpCheck(healthCheckNodePort)}, "layer4_no_connection", 0, "kube-proxy, Firewall", "kube-router"},
		{[]edit{httpCheck(balancer.KubeProxyPort)}, "layer4_no_connection", 0, "kube-proxy, Firewall", "healthz-bind-address=0.0.0.0"},
		{[]edit{httpCheck(balancer.KubeProxyPort)}, "unexpected_http_status", 503, "kube-proxy", "being deleted"},
		{[]edit{httpCheck(15021)}, "unexpected_http_status", 426, "Host, Answer", "Envoy"},
		{[]edit{otherPort}, "layer4_no_connection", 0, "Check port, Firewall", "8081 is no nodePort"},
		{[]edit{inNetwork, httpCheck(nodePort)}, "layer7_timeout", 0, "MTU, PROXY protocol, Pods", "sends no header on port 80"},
		{[]edit{local, httpCheck(healthCheckNodePort)}, "layer7_timeout", 0, "kube-proxy", "serves the healthCheckNodePort 32000"},
		{[]edit{httpCheck(nodePort), proxy}, "unexpected_http_status", 400, "PROXY protocol, Host, Answer", "sends the header on port 80"},
		{[]edit{httpCheck(nodePort), proxy}, "unexpected_http_status", 404, "Answer", "answers with HTTP status 404"},
		{[]edit{httpCheck(nodePort)}, "unexpected_http_content", 0, "Answer", `the text "ok"`},
		{[]edit{local, httpCheck(healthCheckNodePort)}, "unexpected_http_status", 503, "kube-proxy", "sees no ready endpoint"},
		{[]edit{local, httpCheck(healthCheckNodePort), proxy}, "unexpected_http_status", 400, "PROXY protocol, Answer", "may carry the header"},
		{[]edit{inNetwork}, "unspecified", 0, "Firewall, Route, Pods", "no known reason"},
		{[]edit{inNetwork, httpCheck(nodePort)}, "unspecified", 0, "Firewall, Route, Pods, PROXY protocol, Host, MTU", "ip route get 10.0.0.2"},
	} {
		t.Run(c.reason+" "+c.fixes, func(t *testing.T) {
			path := trace(append(c.edits, health(balancer.Unhealthy, c.reason, c.httpStatus))...)
			wantFindings(t, path, c.says, "broken check-failed")
			wantFindings(t, path, "fails on node-1, node-2:", "broken check-failed")
			var topics []string
			for _, fix := range path.Findings[0].Fixes {
				topic, _, _ := strings.Cut(fix, ":")
				topics = append(topics, topic)
			}
			want(t, "fixes", topics, strings.Split(c.fixes, ", ")...)
		})
	}
}

func TestAPassingCheckOfKubeProxyDoesNotVouchForTheNodePort(t *testing.T) {
	wantFindings(t, trace(httpCheck(balancer.KubeProxyPort)), "--nodeport-addresses", nothingBroken)
}

func TestFindings(t *testing.T) {
	failing := health(balancer.Unhealthy, "layer4_no_connection", 0)
	selector := service(func(s *corev1.Service) { s.Spec.Selector = map[string]string{"app": "web"} })
	namedPort := service(func(s *corev1.Service) { s.Spec.Ports[0].TargetPort = intstr.FromString("http") })
	podsHavePort := func(in *Input) { in.Topology.Slices[0].Ports = []discoveryv1.EndpointPort{{Name: new("port-80")}} }
	noBalancer := func(in *Input) { in.Balancer = nil }
	for name, c := range map[string]struct {
		edits          []edit
		findings, says string
	}{
		"all is well":      {nil, nothingBroken, "sends no header on port 80"},
		"not checked yet":  {[]edit{health(balancer.UnknownHealth, "", 0)}, "note check-pending", "targets of port 80"},
		"a stray fails":    {[]edit{targets("203.0.113.9"), failing}, "broken check-failed", "Stray target"},
		"no target":        {[]edit{targets()}, "broken no-targets", "has no target"},
		"no address shown": {[]edit{service(fixtures.Ingress())}, "degraded not-published, " + nothingBroken, "describe service web"},
		"another address":  {[]edit{service(fixtures.Ingress("192.0.2.1"))}, "broken wrong-address", "shows 192.0.2.1"},

		"no balancer": {[]edit{noBalancer, podsOn()}, "broken no-balancer, broken no-endpoints", "and no selector"},
		"no balancer because of an error": {
			[]edit{noBalancer, func(in *Input) { in.Failure = &notice.Notice{Reason: notice.InvalidAnnotation} }},
			"broken no-balancer", "Fix the error InvalidAnnotation.",
		},

		"only UDP":              {[]edit{service(fixtures.Ports(), fixtures.AddPort("dns", 53, corev1.ProtocolUDP))}, "broken no-listener", "Add a TCP port"},
		"UDP beside TCP":        {[]edit{service(fixtures.AddPort("dns", 80, corev1.ProtocolUDP))}, "note no-listener, " + nothingBroken, "80/UDP"},
		"a listener is missing": {[]edit{service(fixtures.Ports(80, 443), fixtures.NodePorts(nodePort, 30443))}, "broken no-listener", "no listener on port 443"},
		"a port asks for none": {
			[]edit{service(fixtures.Ports(80, 9000), fixtures.NodePorts(nodePort, 30900), fixtures.Annotations("lb-protocol.9000", "none"))},
			"note no-listener, " + nothingBroken, "lb-protocol is none",
		},
		"a port has no nodePort": {[]edit{service(fixtures.AddPort("tls", 443, corev1.ProtocolTCP))}, "broken no-listener", "it has no nodePort"},
		"another nodePort":       {[]edit{listener(func(l *balancer.Listener) { l.NodePort = 8080 })}, "broken wrong-node-port", "forwards to port 8080"},

		"no Pods":                 {[]edit{selector, podsOn(), failing}, "broken no-endpoints", "get pods -o wide -l app=web"},
		"a Pod crashes":           {[]edit{selector, endpoints(unready(false)), failing}, "broken no-ready-endpoints", "not ready: kubectl"},
		"the last Pod terminates": {[]edit{endpoints(unready(true))}, "degraded no-ready-endpoints, " + nothingBroken, "is ready"},
		"no Pod has the port":     {[]edit{namedPort, failing}, "broken unknown-target-port", `targetPort "http"`},
		"the Pods have the port":  {[]edit{namedPort, podsHavePort, failing}, "broken check-failed", "targetPort http"},

		"the only Pod's node is gone": {
			[]edit{local, service(fixtures.Annotations("graceful", "true")), podsOn(9), failing}, "broken all-idle", "No target is healthy for port 80",
		},
		"a Pod is on no target":  {[]edit{local, node(3), podsOn(1, 3)}, "degraded endpoints-off-target, " + nothingBroken, "on node-3 get no traffic"},
		"no Pod is on a target":  {[]edit{local, node(3), podsOn(3)}, "broken endpoints-off-target", "on node-3 get no traffic"},
		"Cluster reaches it all": {[]edit{node(3), podsOn(3)}, nothingBroken, "Every listener has a healthy target"},
	} {
		t.Run(name, func(t *testing.T) { wantFindings(t, trace(c.edits...), c.says, strings.Split(c.findings, ", ")...) })
	}
}

func TestEachPodCountsOnce(t *testing.T) {
	path := trace(endpoints(unready(false), unready(true), fixtures.Endpoint("node-2")), func(in *Input) {
		sameInIPv6 := fixtures.EndpointSlice("shop", "web", "ipv6", fixtures.Endpoint("node-2"))
		sameInIPv6.AddressType = discoveryv1.AddressTypeIPv6
		in.Topology.Slices = append(in.Topology.Slices, sameInIPv6)
	})
	want(t, "endpoints in all, and on each node", []Endpoints{path.Endpoints, path.Nodes[0].Endpoints, path.Nodes[1].Endpoints},
		Endpoints{Ready: 1, Terminating: 1, NotReady: 1}, Endpoints{Terminating: 1, NotReady: 1}, Endpoints{Ready: 1})
}

// rows returns each node's health for each port, or else why it is not a target.
func rows(path Path) []string {
	var all []string
	for _, node := range path.Nodes {
		row := strings.Fields(node.Name + " " + node.Target)
		for _, result := range node.Health {
			row = append(row, string(result.Status))
		}
		if node.NotTarget != nil {
			row = append(row, string(node.NotTarget.Code))
		}
		all = append(all, strings.Join(row, " "))
	}
	return all
}

func TestEachNodeSaysWhyItIsNotATarget(t *testing.T) {
	path := trace(local, service(fixtures.Annotations("node-selector", "role!=db")), targets("203.0.113.1", "203.0.113.99"), podsOn(1, 3, 4, 5, 6, 7, 9),
		node(3, fixtures.Label("role", "db")),
		node(4, fixtures.Label(corev1.LabelNodeExcludeBalancers, "")),
		node(5, fixtures.Taint(corev1.TaintNodeOutOfService)),
		node(6, fixtures.NotReady),
		node(7, fixtures.ExternalIPs()),
		node(8, fixtures.Taint("ToBeDeletedByClusterAutoscaler")),
		node(9))
	want(t, "nodes", rows(path), "node-1 203.0.113.1 healthy", "node-2 no-local-endpoint", "node-3 not-selected", "node-4 excluded",
		"node-5 out-of-service", "node-6 not-ready", "node-7 no-address", "node-8 leaving", "node-9 not-added", "203.0.113.99 healthy")
}

func TestACordonExplainsAMissingTarget(t *testing.T) {
	want(t, "nodes", rows(trace(node(3, fixtures.Cordoned)))[2:], "node-3 cordoned")
}

func TestAWarningExplainsAMissingTarget(t *testing.T) {
	for reason, code := range map[notice.Reason]string{notice.TooManyTargets: "no-room", notice.TargetRefused: "refused"} {
		path := trace(node(3), func(in *Input) { in.Warnings = []notice.Notice{{Reason: reason}} })
		want(t, string(reason), rows(path)[2:], "node-3 "+code)
	}
}

func TestAnUncheckedTargetHasUnknownHealth(t *testing.T) {
	want(t, "nodes", rows(trace(health(balancer.UnknownHealth, "", 0))), "node-1 203.0.113.1 unknown", "node-2 203.0.113.2 unknown")
}

func TestHealthIsInTheOrderOfThePorts(t *testing.T) {
	path := trace(service(fixtures.Ports(80, 25), fixtures.NodePorts(nodePort, 30025)), func(in *Input) {
		in.Balancer.Listeners = append(in.Balancer.Listeners, balancer.Listener{Port: 25, NodePort: 30025})
	})
	want(t, "health", path.Nodes[0].Health, Result{Port: 25, Status: balancer.UnknownHealth}, Result{Port: 80, Status: balancer.Healthy})
}
