package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// servicePath is the part of `robotlb status NAMESPACE/NAME --output=json` that these tests read.
type servicePath struct {
	Service struct {
		State     string
		Unhealthy []struct{ Port int }
	}
	Ports []struct{ Port int }
	Nodes []struct {
		Name, Target string
		Health       []struct{ Status string }
		NotTarget    *struct{ Code string }
	}
	Findings []struct {
		Severity, Code, Message string
		Fixes                   []string
	}
}

func (s *service) path() servicePath {
	s.t.Helper()
	var path servicePath
	s.w.wantNoWrites(func() {
		s.w.must(json.Unmarshal([]byte(s.w.command("status", s.key.String(), "--output=json")), &path))
	})
	return path
}

// wantPathText pads the columns with one space, so that a row can be matched whatever its neighbours.
func (s *service) wantPathText(fragments ...string) {
	s.t.Helper()
	text := s.w.command("status", s.key.String())
	for _, fragment := range fragments {
		if !strings.Contains(regexp.MustCompile(` +`).ReplaceAllString(text, " "), fragment) {
			s.t.Errorf("the path of %s lacks %q:\n%s", s.key.Name, fragment, text)
		}
	}
}

// wantFindings takes each finding as its severity and code.
func (s *service) wantFindings(want ...string) servicePath {
	s.t.Helper()
	path := s.path()
	var got []string
	for _, finding := range path.Findings {
		got = append(got, finding.Severity+" "+finding.Code)
	}
	equal(s.t, "findings of "+s.key.Name, got, want)
	return path
}

// fixes returns what each fix of the first finding is about.
func (p servicePath) fixes() string {
	var topics []string
	for _, fix := range p.Findings[0].Fixes {
		topic, _, _ := strings.Cut(fix, ":")
		topics = append(topics, topic)
	}
	return strings.Join(topics, ", ")
}

// nodes returns each node's health for each port, or else why it is not a target.
func (p servicePath) nodes() []string {
	var rows []string
	for _, node := range p.Nodes {
		row := strings.Fields(node.Name + " " + node.Target)
		for _, result := range node.Health {
			row = append(row, result.Status)
		}
		if node.NotTarget != nil {
			row = append(row, node.NotTarget.Code)
		}
		rows = append(rows, strings.Join(row, " "))
	}
	return rows
}

const nothingBroken = "note unchecked"

func TestPathThroughAFirewall(t *testing.T) {
	w := startWithChecks(t, 3, onNetwork, "ROBOTLB_DEFAULT_GRACEFUL=true")
	web := w.create("web", fixtures.Local)
	web.runsOn(1, 2)
	w.wait(checkTime)
	b, nodePort, checkPort := web.balancer(), web.nodePort(80), int(web.get().Spec.HealthCheckNodePort)
	equal(t, "fixes", web.wantFindings(nothingBroken).fixes(), "PROXY protocol, MTU, Firewall")
	web.wantPathText(
		web.key.String()+": Ready\n",
		fmt.Sprintf("Addresses %s, %s, %s\nPublished %[1]s\nChecks from %[3]s\nEndpoints 2 ready\n", b.IPv4.Addr, b.IPv6.Addr, b.PrivateIP),
		fmt.Sprintf("80/TCP tcp 80 -> %d %[1]d 80 http :%d/healthz every 3 s 2\n", nodePort, checkPort),
		"node-1 10.1.0.1 1 ready healthy\n", "node-3 10.1.0.3 0 ready idle\n")

	w.firewall(targetsAt(private(2)))
	w.wait(checkTime)
	equal(t, "fixes", web.wantFindings("degraded check-failed", nothingBroken).fixes(), "Firewall, Route")
	web.wantPathText("node-2 10.1.0.2 1 ready unhealthy (layer4_timeout)\n", "degraded: The health check of port 80 fails on node-2:",
		fmt.Sprintf("allow TCP from %s to ports %d, %d in the Robot firewall", b.PrivateIP, min(nodePort, checkPort), max(nodePort, checkPort)),
		"ip route get "+b.PrivateIP.String())

	w.editNode(2, fixtures.NotReady)
	equal(t, "fixes", web.wantFindings("degraded check-failed", nothingBroken).fixes(), "Node")
	w.firewall(everything)
	w.wait(checkTime)
	equal(t, "state", web.wantFindings("broken check-failed", "broken check-failed").Service.State, "Unhealthy")
}

func TestPathWhileHetznerHasNotCheckedYet(t *testing.T) {
	web := startWithChecks(t, 2).create("web")
	web.runsOn(1)
	equal(t, "nodes", web.wantFindings("note check-pending").nodes(), []string{"node-1 203.0.113.1 unknown", "node-2 203.0.113.2 unknown"})
}

func TestPathWhoseOnlyEndpointIsOnANodeThatIsGone(t *testing.T) {
	w := startWithChecks(t, 2, "ROBOTLB_DEFAULT_GRACEFUL=true")
	web := w.create("web", fixtures.Local)
	web.runsOn(9)
	w.wait(checkTime)
	web.wantFindings("broken all-idle")
}

func TestPathFixFollowsHetznersReason(t *testing.T) {
	w := start(t)
	inNetwork, httpCheck, proxy := fixtures.Annotations("lb-network", network), fixtures.Annotations("lb-check-path", "/ready"), fixtures.Annotations("lb-proxy-mode", "true")
	kubeProxy := fixtures.Annotations("lb-check-local-endpoints", "true")
	for i, c := range []struct {
		options    []fixtures.ServiceOption
		reason     string
		httpStatus int
		fixes      string
		says       string
	}{
		{nil, "layer4_timeout", 0, "Firewall, Pod network", "allow TCP from 198.18."},
		{nil, "layer4_no_connection", 0, "Pods, Firewall", "targetPort 80"},
		{[]fixtures.ServiceOption{fixtures.Annotations("lb-check-port", "8081")}, "layer4_no_connection", 0, "Check port, Firewall", "8081 is no nodePort"},
		{[]fixtures.ServiceOption{inNetwork, httpCheck}, "layer7_timeout", 0, "MTU, PROXY protocol, Pods", "sends no header on port 80"},
		{[]fixtures.ServiceOption{httpCheck, proxy}, "unexpected_http_status", 400, "PROXY protocol, Answer", "sends the header on port 80"},
		{[]fixtures.ServiceOption{httpCheck, proxy}, "unexpected_http_status", 404, "Answer", "unhealthy (HTTP 404)"},
		{[]fixtures.ServiceOption{fixtures.Annotations("lb-check-response", "ok")}, "unexpected_http_content", 0, "Answer", `the text "ok"`},
		{[]fixtures.ServiceOption{fixtures.Local, kubeProxy}, "unexpected_http_status", 503, "kube-proxy", "sees no ready endpoint"},
		{[]fixtures.ServiceOption{fixtures.Local, kubeProxy, proxy}, "unexpected_http_status", 400, "PROXY protocol, Answer", "may carry the header"},
		{[]fixtures.ServiceOption{inNetwork}, "unspecified", 0, "Firewall, Route, Pods", "no known reason"},
	} {
		web := w.create(fmt.Sprint("web-", i), c.options...)
		web.runsOn(1, 2)
		b := web.balancer()
		for _, target := range b.Targets {
			w.sim.SetHealth(b.ID, target, hetznersim.Health{Status: hetznersim.Unhealthy, Detail: c.reason, HTTPStatusCode: c.httpStatus})
		}
		equal(t, "fixes of "+web.key.Name, web.wantFindings("broken check-failed").fixes(), c.fixes)
		web.wantPathText("fails on node-1, node-2:", c.says)
	}
}

func TestPathEndsAtThePods(t *testing.T) {
	w := start(t)
	web := w.create("web", func(s *corev1.Service) { s.Spec.Selector = map[string]string{"app": "web"} })
	for _, target := range web.balancer().Targets {
		w.sim.SetHealth(0, target, hetznersim.Health{Status: hetznersim.Unhealthy, Detail: "layer4_no_connection"})
	}
	web.wantFindings("broken no-endpoints")
	web.wantPathText("get pods -o wide -l app=web\n")

	crashing := endpointOn(1)
	crashing.Conditions = discoveryv1.EndpointConditions{Ready: new(false), Serving: new(false)}
	web.setSlice("main", crashing)
	web.wantFindings("broken no-ready-endpoints")
	web.setSlice("more", endpointOn(2), terminatingOn(2))
	web.wantPathText("Endpoints 1 ready, 1 terminating, 1 not ready\n", "node-1 203.0.113.1 0 ready, 1 not ready unhealthy")

	web.edit(func(s *corev1.Service) { s.Spec.Ports[0].TargetPort = intstr.FromString("http") })
	web.wantFindings("broken unknown-target-port")
	named := web.slice("named")
	named.Endpoints, named.Ports = []discoveryv1.Endpoint{endpointOn(1)}, []discoveryv1.EndpointPort{{Name: new("port-80"), Port: new(int32(8080))}}
	w.must(w.kube.Create(w.ctx, named))
	web.wantFindings("broken check-failed")

	sameInIPv6 := web.slice("ipv6")
	sameInIPv6.AddressType, sameInIPv6.Endpoints = discoveryv1.AddressTypeIPv6, []discoveryv1.Endpoint{{Addresses: []string{"fd00::1"}}}
	w.must(w.kube.Create(w.ctx, sameInIPv6))
	web.wantPathText("Endpoints 2 ready,")
}

func TestPathSaysWhyEachNodeIsNotATarget(t *testing.T) {
	w := newWorld(t)
	w.addNode(3, fixtures.Label("role", "db"))
	w.addNode(4, fixtures.Label(corev1.LabelNodeExcludeBalancers, ""))
	w.addNode(5, fixtures.Taint(corev1.TaintNodeOutOfService))
	w.addNode(6, fixtures.NotReady)
	w.addNode(7, fixtures.ExternalIPs())
	w.addNode(8, fixtures.Taint(autoscalerTaint))
	w.start()
	web := w.create("web", fixtures.Local, fixtures.Annotations("node-selector", "role!=db"))
	web.runsOn(1, 3, 4, 5, 6, 7)
	equal(t, "nodes", web.wantFindings("degraded endpoints-off-target", nothingBroken).nodes(), []string{
		"node-1 203.0.113.1 healthy", "node-2 no-local-endpoint", "node-3 not-selected", "node-4 excluded",
		"node-5 out-of-service", "node-6 not-ready", "node-7 no-address", "node-8 leaving",
	})
	web.wantPathText("node-3 - 1 ready not a target: its labels do not match robotlb/node-selector\n")

	web.runsOn(3)
	web.wantFindings("broken endpoints-off-target")
}

func TestPathOfNodesThatTheBalancerLacks(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.refuseTarget(public(3), hetznersim.CodeIPNotOwned)
	w.addNode(3)
	equal(t, "refused node", web.path().nodes()[2], "node-3 refused")

	w.acceptTarget(public(3))
	web.force()
	w.stop()
	w.addNode(4)
	w.deleteNode(1)
	equal(t, "nodes", web.path().nodes(), []string{"node-2 203.0.113.2 healthy", "node-3 203.0.113.3 healthy", "node-4 not-added", "203.0.113.1 healthy"})

	for _, n := range upTo(27)[4:] {
		w.addNode(n)
	}
	w.start()
	equal(t, "nodes without room", strings.Count(strings.Join(web.path().nodes(), "\n"), "no-room"), 1)
}

func TestPathKnowsACloudServerByItsAddress(t *testing.T) {
	w := newWorld(t)
	cloud := w.addCloudServer(w.networkID)
	w.addNode(3, fixtures.InternalIPs(cloudServerIP), fixtures.ExternalIPs())
	w.start(onNetwork)
	web := w.create("web")
	want := []string{"node-1 10.1.0.1 healthy", "node-2 10.1.0.2 healthy", fmt.Sprintf("node-3 server %d (private) healthy", cloud)}
	equal(t, "nodes", web.path().nodes(), want)

	// With a broken selector the plan looks at no node, and so does not list the servers.
	web.edit(fixtures.Annotations("node-selector", "a b c"))
	equal(t, "nodes", web.path().nodes(), want)
}

func TestPathThatDiffersFromTheService(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Ports(80, 9000), fixtures.AddPort("dns", 80, corev1.ProtocolUDP), fixtures.Annotations("lb-protocol.9000", "none"))
	web.runsOn(1)
	web.wantFindings("note no-listener", "note no-listener", nothingBroken)
	web.edit(fixtures.Ports(80), fixtures.WithoutAnnotations("lb-protocol.9000"))

	w.stop()
	b := web.balancer()
	w.must(w.sim.EditBalancer(b.ID, func(b *hetznersim.Balancer) {
		other := b.Services[0]
		other.ListenPort = 8443
		b.Services = append(b.Services, other)
	}))
	w.sim.SetHealth(b.ID, b.Targets[0], hetznersim.Health{ListenPort: 8443, Status: hetznersim.Unhealthy})
	path := web.wantFindings(nothingBroken)
	equal(t, "nodes beside another's listener", path.nodes(), []string{"node-1 203.0.113.1 healthy", "node-2 203.0.113.2 healthy"})
	equal(t, "ports and failures", []int{len(path.Ports), len(path.Service.Unhealthy)}, []int{1, 0})

	web.edit(fixtures.Ports(80, 443))
	web.editStatus(fixtures.Ingress("192.0.2.1"))
	w.must(w.sim.EditBalancer(b.ID, func(b *hetznersim.Balancer) { b.Services[0].DestinationPort = 8080 }))
	web.wantFindings("broken wrong-address", "broken wrong-node-port", "broken no-listener")

	w.start()
	web.wantFindings(nothingBroken)
	w.stop()
	web.editStatus(fixtures.Ingress())
	w.must(w.sim.EditBalancer(b.ID, func(b *hetznersim.Balancer) { b.Targets = nil }))
	web.wantFindings("degraded not-published", "broken no-targets")
}

func TestPathOfAServiceWithoutABalancer(t *testing.T) {
	w := start(t)
	lost := w.create("lost", fixtures.Annotations("lb-network", "nowhere"))
	lost.wantFindings("broken no-balancer", "broken no-endpoints")
	lost.wantPathText("error NetworkNotFound:", "Fix the error NetworkNotFound.", "not a target: the Service has no balancer")
	w.create("typo", fixtures.Annotations("lb-retries", "many")).wantPathText("Fix the error InvalidAnnotation.")
	w.create("dns", fixtures.Ports(), fixtures.AddPort("dns", 53, corev1.ProtocolUDP)).wantFindings("broken no-listener", "broken no-endpoints")

	w.create("inside", fixtures.Type(corev1.ServiceTypeClusterIP)).wantPathText(": Ignored\n", "Its type is ClusterIP")
	w.create("theirs", fixtures.Class("example.com/other")).wantPathText(`Its loadBalancerClass is "example.com/other"`)
	w.create("ignored", fixtures.Annotations("ignore", "true")).wantPathText("It has robotlb/ignore")

	going := w.create("going")
	w.stop()
	going.delete()
	equal(t, "state", going.wantFindings("note not-served").Service.State, "Releasing")
}

func TestPathOfAServiceOnASharedBalancer(t *testing.T) {
	w := startWithChecks(t, 2, onNetwork)
	shared := fixtures.Annotations("robotlb/shared-balancer", "edge")
	web := w.create("web", shared, fixtures.Local)
	mail := w.create("mail", shared, fixtures.Local, fixtures.Ports(25))
	late := w.create("www", shared)
	web.runsOn(1)
	mail.runsOn(2)
	late.runsOn(1)
	w.wait(checkTime)

	equal(t, "nodes of web", web.wantFindings(nothingBroken).nodes(), []string{"node-1 10.1.0.1 healthy", "node-2 10.1.0.2 idle"})
	equal(t, "nodes of mail", mail.wantFindings(nothingBroken).nodes(), []string{"node-1 10.1.0.1 idle", "node-2 10.1.0.2 healthy"})
	// The listener on its port is another Service's, and must not be shown as its own.
	late.wantPathText("PortTaken", "broken: The balancer has no listener on port 80.")
}
