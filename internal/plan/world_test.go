package plan_test

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/resolve"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const (
	clusterID   = "this-cluster"
	clusterName = "prod"
	firstUID    = "first"
	// foreignLabel is somebody else's, and has to outlast everything.
	foreignLabel = "team"
)

var settings = desired.Settings{
	Cluster: owner.Cluster{ID: clusterID, Name: clusterName}, Class: "robotlb", PrimaryIPsAllowed: true, Defaults: annotation.BuiltInDefaults(),
}

// world is one Service, its nodes, and the project in which it is served.
type world struct {
	project
	t       tester
	service *corev1.Service
	nodes   []*corev1.Node
	cluster
	replacing
	limiting
	settings desired.Settings
	state    desired.State
	client   *hetzner.Client
	// These stand for what the syncer remembers.
	refusals               map[plan.Route]string
	inlineRefused, filling bool
	awaitedHealth          *bool
	started, checksStarted time.Time
	failedChecks           []balancer.FailedCheck
	// pause is how long the next attempt waits, and so whether the health checks have noticed an edit.
	pause time.Duration

	// mine is the ID of the balancer that the Service may use, or 0.
	mine int64
	// changes are those that no invariant was checked against yet.
	changes []hetznersim.Change
	// hadCloudNode says that robotlb was once asked for a server target on this balancer.
	hadCloudNode bool
	// shown are the results of the health checks in the last list that Hetzner sent.
	shown      map[check]balancer.Health
	handedOver bool
	// wasIdle says that the balancer lacked targets or listeners at some time since the start.
	wasIdle bool
	// held is the problem of the plan whose step is being applied.
	held  error
	tally map[string]int
	// tamper makes a faulty planner out of the real one.
	tamper func(*resolve.Decision)
}

func newWorld(t tester, switches hetznersim.Switches) *world {
	w := &world{project: newProject(t, switches), t: t, settings: settings, tally: map[string]int{}, nodes: robots(0, 2), pause: settleTime, cluster: cluster{states: map[string]nodeState{}}}
	w.tamper = func(*resolve.Decision) {}
	w.service = fixtures.Service("shop", "web", fixtures.UID(firstUID), fixtures.Finalizers(desired.Finalizer), fixtures.ServicePorts(servicePorts(30000, 443)...))
	w.Observe(func(change hetznersim.Change) {
		if change.Cause != hetznersim.OpConsole {
			w.changes = append(w.changes, change)
		}
	})
	return w
}

func (w *world) reached(what string) { w.tally[what]++ }

// seed adds a balancer under the Service's default name, and publishes its address.
func (w *world) seed(from origin, b hetznersim.Balancer) {
	b.Name, b.Labels = "prod.web.shop", with(from.labels, foreignLabel, "x")
	b, err := w.AddBalancer(b)
	if err != nil {
		w.t.Fatalf("seeding: %v", err)
	}
	w.t.Logf("seeded (%s): %s", from.name, summary(b))
	// The Rust robotlb's label reads as a hand-over too.
	w.handedOver = b.Labels[owner.LabelServiceUID] != b.Labels[owner.LabelClaimedUID]
	w.previous = b.Services
	if from.mine {
		w.mine = b.ID
	}
	address := b.IPv4.Addr
	if b.PrivateOnly {
		address = b.PrivateIP
	}
	w.service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: address.String()}}
}

func summary(b hetznersim.Balancer) string {
	var ports []int
	for _, listener := range b.Services {
		ports = append(ports, listener.ListenPort)
	}
	var targets []balancer.Target
	for _, target := range b.Targets {
		targets = append(targets, balancer.Target(target))
	}
	return fmt.Sprintf("%s, private-only %t, network %d as %s, ports %v, targets %v", b.Type, b.PrivateOnly, b.Network, b.PrivateIP, ports, targets)
}

// start is a start of the operator: nothing is known of the project, not even what it refuses.
func (w *world) start() {
	w.state = w.settings.For(w.service, w.topology())
	// HCCM removes every server target that is no node.
	w.hadCloudNode = w.hadCloudNode || w.asHCCM || slices.ContainsFunc(w.state.Spec.Nodes, func(n balancer.Node) bool { return len(n.Internal) > 0 && n.Internal[0].Server != 0 })
	w.refusals, w.inlineRefused, w.filling, w.checksStarted = map[plan.Route]string{}, false, false, time.Time{}
	w.wasIdle, w.awaitedHealth, w.failedChecks, w.started = false, nil, nil, w.clock.Now()
	w.runHealthChecks()
	w.client = hetzner.New(hetzner.Config{
		Endpoint: hetznersim.Endpoint, Transport: w.Sim, Clock: w.clock, PrimaryIPSelector: "pool=services",
		Token: func() string { return hetznersim.DefaultToken },
	})
	var nodes []string
	for _, n := range w.nodes {
		nodes = append(nodes, n.Name+w.states[n.Name].String())
	}
	w.t.Logf("START %v, source ranges %v, ports %d, nodes %v", w.service.Annotations, w.service.Spec.LoadBalancerSourceRanges, len(w.service.Spec.Ports), nodes)
	w.t.Logf("  policy %q, nodePorts %v, %+v", w.service.Spec.ExternalTrafficPolicy, desired.NodePorts(w.service), w.surroundings)
}
