// Package diagnosis follows one Service's traffic from its address to its Pods, with no I/O, and
// says where it breaks and what is likely to fix it.
package diagnosis

import (
	"cmp"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/cli/preview"
	"robotlb/internal/desired"
	"robotlb/internal/plan"
	"robotlb/internal/slicex"
)

// Input is all that is known of one Service.
type Input struct {
	preview.Outcome
	// Settings are those of the Service's namespace.
	Settings desired.Settings
	// Topology holds the EndpointSlices untrimmed, whatever the traffic policy.
	Topology desired.Topology
	// Servers are needed only if NeedsServers says so.
	Servers []balancer.Server
	// Workloads are those behind the Service that could be read.
	Workloads []Workload
	// BalancerUnseen says that the Outcome is what the operator has reported, and has no Balancer even if there is one.
	BalancerUnseen, EndpointsUnseen bool
}

// Path is the result. Scripts read its JSON, so fields are only ever added, and no array is null.
type Path struct {
	// Published are the addresses and hostnames in the Service's status.
	Published     []string `json:"published"`
	TrafficPolicy string   `json:"externalTrafficPolicy"`
	Ports         []Port   `json:"ports"`
	// CheckSources are the balancer's addresses from which health checks and traffic reach the nodes.
	CheckSources []netip.Addr `json:"checkSources"`
	// Nodes are followed by the targets that are no node of the cluster.
	Nodes     []Node    `json:"nodes"`
	Endpoints Endpoints `json:"endpoints"`
	// Findings are in the order in which traffic meets them.
	Findings []Finding `json:"findings"`
}

// tracer holds a Path under construction.
type tracer struct {
	Input
	Path
	inspection desired.Inspection
	// slices are those of one IP family, so that each Pod counts once.
	slices []*discoveryv1.EndpointSlice
	// listeners are those on the Service's own ports. A balancer may have others.
	listeners []balancer.Listener
	// failures are the failed health checks of listeners.
	failures []balancer.CheckFailure
}

// Trace follows the path of a Service.
func Trace(in Input) Path {
	t := &tracer{Input: in, slices: oneFamily(in.Service, in.Topology.Slices), Path: Path{
		Published: published(in.Service), TrafficPolicy: string(in.Service.Spec.ExternalTrafficPolicy),
		Ports: []Port{}, CheckSources: []netip.Addr{}, Nodes: []Node{}, Findings: []Finding{},
	}}
	var byNode map[string]Endpoints
	t.Endpoints, byNode = countEndpoints(t.slices)
	if in.Role != desired.Serve {
		t.findNotServed()
		return t.Path
	}
	t.inspection = in.Settings.Inspect(in.Service, in.Topology)
	if b := in.Balancer; b != nil {
		t.CheckSources = plan.CheckSources(b, b.Targets)
		t.listeners = slicex.Filter(b.Listeners, func(l balancer.Listener) bool { return HasPort(in.Service, l.Port) })
		slices.SortFunc(t.listeners, func(a, b balancer.Listener) int { return cmp.Compare(a.Port, b.Port) })
	}
	t.traceNodes(byNode)
	t.tracePorts()
	t.find()
	t.Findings = append(t.Findings, adviseOnRollouts(in.Service, t.listeners, in.Workloads)...)
	return t.Path
}

// FirstBroken returns the first finding that leaves clients without an answer.
func (p Path) FirstBroken() (Finding, bool) {
	return slicex.Find(p.Findings, func(f Finding) bool { return f.Severity == Broken })
}

// NeedsServers reports whether it takes the project's cloud servers to tell whose the balancer's targets are.
func (in Input) NeedsServers() bool {
	if in.Role != desired.Serve || in.Balancer == nil {
		return false
	}
	nodes := in.Settings.Inspect(in.Service, in.Topology).Nodes
	return slices.ContainsFunc(in.Balancer.Reached(), func(target balancer.Target) bool {
		return target.Server != 0 && !slices.ContainsFunc(nodes, func(node desired.InspectedNode) bool { return node.Server() == target.Server })
	})
}

func published(service *corev1.Service) []string {
	all := []string{}
	for _, ingress := range desired.ReadStored(service).Ingress {
		all = append(all, cmp.Or(ingress.IP, ingress.Hostname))
	}
	return all
}
