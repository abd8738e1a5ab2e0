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
	w := startWithChecks(t, 3, onNetwork)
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

// The tests of internal/cli/diagnosis have the other findings and fixes.
func TestPathShowsThePodsTheNodesAndHetznersReason(t *testing.T) {
	w := start(t)
	w.addNode(3, fixtures.Label("role", "db"), fixtures.NotReady)
	web := w.create("web", fixtures.Annotations("node-selector", "role!=db", "lb-check-path", "/ready", "lb-proxy-mode", "true"),
		func(s *corev1.Service) { s.Spec.Ports[0].TargetPort = intstr.FromString("http") })
	for _, target := range web.balancer().Targets {
		w.sim.SetHealth(0, target, hetznersim.Health{Status: hetznersim.Unhealthy, Detail: "unexpected_http_status", HTTPStatusCode: 404})
	}
	crashing := endpointOn(1)
	crashing.Conditions = discoveryv1.EndpointConditions{Ready: new(false), Serving: new(false)}
	// The operator's cache has no use for the ports of a slice, but the command needs them.
	slice := web.slice("main")
	slice.Endpoints = []discoveryv1.Endpoint{crashing, terminatingOn(2), endpointOn(3)}
	slice.Ports = []discoveryv1.EndpointPort{{Name: new("port-80"), Port: new(int32(8080))}}
	w.must(w.kube.Create(w.ctx, slice))

	web.wantFindings("broken check-failed")
	web.wantPathText("Endpoints 1 ready, 1 terminating, 1 not ready\n", "node-1 203.0.113.1 0 ready, 1 not ready unhealthy (HTTP 404)",
		"node-3 (not Ready) - 1 ready not a target: its labels do not match robotlb/node-selector\n")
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

func TestPathLeavesOutAListenerThatIsNotTheServices(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Ports(80, 9000), fixtures.Annotations("lb-protocol.9000", "none"))
	web.runsOn(1)
	web.wantFindings("note no-listener", nothingBroken)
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
