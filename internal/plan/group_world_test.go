package plan_test

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/policy"
	"robotlb/internal/resolve"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const (
	groupName = "edge"
	// Each Service name has its own range of nodePorts, so a listener tells whose it is whatever the labels say.
	firstNodePort, nodePortsPerName = 30000, 100
	poolLabel                       = "pool"
)

var memberNames = []string{"a", "b", "c", "d", "e"}

// member is a Service of the group, and what the operator remembers of it.
type member struct {
	*corev1.Service
	// pods names the nodes that have one of its Pods.
	pods []string
	// shift gives a Service other nodePorts than an earlier one of its name had.
	shift   int32
	attempt plan.Attempt
	// last is its latest plan.
	last decision
}

func (m *member) key() balancer.Key { return balancer.Key{Namespace: m.Namespace, Name: m.Name} }

func (m *member) annotation(name string) string { return m.Annotations["robotlb/"+name] }

func (m *member) annotate(pairs ...string) { (&world{service: m.Service}).annotate(pairs...) }

func (m *member) isLocal() bool { return m.Spec.HealthCheckNodePort != 0 }

func (m *member) delete() { m.DeletionTimestamp = &metav1.Time{} }

// isServed reports whether the operator is to keep the member's listeners up to date.
func (m *member) isServed() bool { return m.DeletionTimestamp == nil && m.annotation("ignore") == "" }

func (m *member) firstNodePort() int32 {
	return int32(firstNodePort + nodePortsPerName*slices.Index(memberNames, m.Name))
}

func (m *member) setPorts(numbers ...int32) {
	m.Spec.Ports = nil
	for _, number := range numbers {
		m.Spec.Ports = append(m.Spec.Ports, corev1.ServicePort{Port: number, NodePort: m.firstNodePort() + 1 + m.shift + int32(slices.Index(portNumbers, number))})
	}
}

func (m *member) setLocal(pods ...string) {
	fixtures.Local(m.Service)
	m.Spec.HealthCheckNodePort, m.pods = m.firstNodePort(), pods
}

func (m *member) warns(reasons ...notice.Reason) bool { return run{last: m.last}.warns(reasons...) }

func (m *member) problem() error { return cmp.Or(m.last.Problem, m.last.Decision.Problem) }

// groupWorld is the Services that share one balancer. Of the world, it uses the project and the nodes.
type groupWorld struct {
	// reservationClock runs so fast that the reservation of a port ends by the next plan.
	reservationClock time.Time
	*world
	clusterWide bool
	// members are those that exist, the oldest first.
	members []*member
	// leftBehind are the listeners that members had when they vanished.
	leftBehind []hetznersim.Service
	created    int
	// denied holds the namespaces whose rule does not list the group.
	denied map[string]bool
	// networks holds the rules' lists of networks by namespace.
	networks map[string]policy.Allowed
	// retainers names the members, present or past, whose wish to retain the balancer the operator has seen.
	retainers map[string]bool
	// everRetained says that some Service has had that wish.
	everRetained bool
	staleSince   hetzner.Seq
}

func newGroupWorld(w *world) *groupWorld {
	w.service = nil
	g := &groupWorld{world: w, denied: map[string]bool{}, retainers: map[string]bool{}}
	g.setNodes(0, 4)
	return g
}

// setNodes puts the nodes into two pools by turns.
func (g *groupWorld) setNodes(first, count int) {
	g.nodes = robots(first, count)
	for i, node := range g.nodes {
		fixtures.Label(poolLabel, fmt.Sprint((first+i)%2))(node)
	}
}

func (g *groupWorld) annotationValue() string {
	if g.clusterWide {
		return balancer.ClusterGroupPrefix + groupName
	}
	return groupName
}

func (g *groupWorld) keyOf(name string) balancer.Key {
	if g.clusterWide {
		return balancer.Key{Namespace: "team-" + name, Name: name}
	}
	return balancer.Key{Namespace: "shop", Name: name}
}

// join creates a Service that names the group.
func (g *groupWorld) join(name string, ports ...int32) *member {
	g.created++
	m := &member{Service: fixtures.Service(g.keyOf(name).Namespace, name, fixtures.UID(types.UID(fmt.Sprint("uid-", g.created))), fixtures.Finalizers(desired.Finalizer))}
	m.CreationTimestamp, m.shift = metav1.Unix(int64(g.created), 0), int32(g.created%2*nodePortsPerName/2)
	m.annotate("shared-balancer", g.annotationValue())
	m.setPorts(ports...)
	g.members = append(g.members, m)
	return m
}

func (g *groupWorld) remove(m *member) {
	g.leftBehind = append(g.leftBehind, listenersOf(m.Name, g.shared())...)
	g.members = slices.DeleteFunc(slices.Clone(g.members), func(other *member) bool { return other == m })
}

// member returns nil for a Service that does not exist.
func (g *groupWorld) member(name string) *member {
	if i := slices.IndexFunc(g.members, func(m *member) bool { return m.Name == name }); i >= 0 {
		return g.members[i]
	}
	return nil
}

// Services implements desired.Peers.
func (g *groupWorld) Services() []*corev1.Service {
	var services []*corev1.Service
	for _, m := range g.members {
		services = append(services, m.Service)
	}
	return services
}

// AllServices implements desired.Peers.
func (g *groupWorld) AllServices() []*corev1.Service { return g.Services() }

// Slices implements desired.Peers.
func (g *groupWorld) Slices(key balancer.Key) []*discoveryv1.EndpointSlice {
	var endpoints []discoveryv1.Endpoint
	for _, node := range g.member(key.Name).pods {
		endpoints = append(endpoints, fixtures.Endpoint(node))
	}
	return []*discoveryv1.EndpointSlice{fixtures.EndpointSlice(key.Namespace, key.Name, "a", endpoints...)}
}

// SettingsFor implements desired.Peers.
func (g *groupWorld) SettingsFor(namespace string) (desired.Settings, bool) {
	if !g.clusterWide {
		return settings, true
	}
	limits := policy.Limits{Applies: true, Networks: g.networks[namespace]}
	if !g.denied[namespace] {
		limits.SharedBalancers = []string{groupName}
	}
	return settings.Under(&policy.Rule{Limits: limits}), true
}

// nodeBehind returns nil for a machine that is no node.
func (g *groupWorld) nodeBehind(target hetznersim.Target) *corev1.Node {
	if i := slices.IndexFunc(g.nodes, func(node *corev1.Node) bool { return slices.Contains(targetsOf(node), target) }); i >= 0 {
		return g.nodes[i]
	}
	return nil
}

// nameBehind is "" for the port to which a test listener forwards.
func nameBehind(nodePort int) string {
	if nodePort < firstNodePort {
		return ""
	}
	return memberNames[(nodePort-firstNodePort)/nodePortsPerName]
}

// restart has the operator start afresh, and the machines answer as the cluster is now.
func (g *groupWorld) restart() {
	g.inlineRefused, g.filling = false, false
	g.client = hetzner.New(hetzner.Config{Endpoint: hetznersim.Endpoint, Transport: g.Sim, Clock: g.clock, Token: func() string { return hetznersim.DefaultToken }})
	g.staleSince = g.client.NextSeq()
	g.t.Logf("START with %d nodes, denied %v", len(g.nodes), g.denied)
	answering := map[string][]hetznersim.Target{}
	for _, m := range g.members {
		m.attempt = newAttempt()
		g.t.Logf("  %s: ports %v, %v, Local %t with Pods %v, source ranges %v, deleted %t",
			m.Name, portsOf(m), m.Annotations, m.isLocal(), m.pods, m.Spec.LoadBalancerSourceRanges, m.DeletionTimestamp != nil)
		for _, node := range g.nodes {
			if !m.isLocal() || slices.Contains(m.pods, node.Name) {
				answering[m.Name] = append(answering[m.Name], targetsOf(node)...)
			}
		}
	}
	g.answers = func(target hetznersim.Target, port int) bool {
		return slices.Contains(answering[nameBehind(port)], target)
	}
	answers := g.answers
	g.RunHealthChecks(func(_ hetznersim.Balancer, target hetznersim.Target, listener hetznersim.Service) bool {
		return listener.HealthCheck.Port == kubeProxyPort || answers(target, listener.HealthCheck.Port)
	})
}

func portsOf(m *member) []int {
	var numbers []int
	for _, port := range m.Spec.Ports {
		numbers = append(numbers, int(port.Port))
	}
	return numbers
}

func newAttempt() plan.Attempt {
	return plan.Attempt{Failed: map[plan.Key]bool{}, Done: map[plan.Key]int{}}
}

// wait lets the health checks have their time.
func (g *groupWorld) wait() {
	g.clock.Step(settleTime)
	g.staleSince = g.client.NextSeq()
}

func (g *groupWorld) decideFor(m *member) (desired.State, decision) {
	g.reservationClock = cmp.Or(g.reservationClock, g.clock.Now()).Add(owner.ReservationTime)
	m.attempt.Filling, m.attempt.ChecksPending = g.filling, g.clock.Now().Before(g.checksStarted.Add(settleTime))
	for lists := plan.Balancers; ; {
		snapshot, err := g.client.Read(context.Background(), lists, hetzner.Freshness{Lists: plan.Balancers | plan.Certificates, After: g.staleSince})
		g.must(nil, err)
		snapshot.CreateWithoutTargets = g.inlineRefused
		settings, _ := g.SettingsFor(m.Namespace)
		settings.Now = g.reservationClock
		state := settings.For(m.Service, desired.Topology{Nodes: g.nodes, Slices: g.Slices(m.key()), Balancers: snapshot.Balancers, Peers: g})
		if state.Role == desired.Ignore || state.Err != nil {
			return state, decision{Problem: state.Err}
		}
		p, problem := resolve.Decide(state, snapshot.Snapshot, m.attempt)
		if p.Missing == 0 {
			return state, decision{p, problem}
		}
		lists |= p.Missing
	}
}

// step takes the first step of a member's plan. If there is none, it ends the member's attempt, and reports false.
func (g *groupWorld) step(m *member) bool {
	var state desired.State
	state, m.last = g.decideFor(m)
	g.filling, m.attempt.FailedChecks = m.last.Filling, m.last.FailedChecks
	if len(m.last.Steps) == 0 {
		g.finish(m, state)
		return false
	}
	step, before := m.last.Steps[0], m.last.Balancer
	g.t.Logf(" for %s:", m.Name)
	if failure := g.apply(before, step); failure != nil {
		m.attempt.Failed[plan.KeyOf(step)] = true
	} else {
		m.attempt.Done[plan.KeyOf(step)]++
		g.reached(fmt.Sprintf("step: %T", step))
	}
	if plan.StartsChecks(step) {
		g.checksStarted = g.clock.Now()
	}
	g.staleSince = g.client.NextSeq()
	g.checkChangesBy(m)
	return true
}

// finish writes what the controller would: the status, or the removal of the finalizer.
func (g *groupWorld) finish(m *member, state desired.State) {
	if len(m.last.Avoided) > 0 && len(m.attempt.Failed) == 0 {
		g.t.Fatalf("%s repeats %q", m.Name, keys(m.last.Avoided))
	}
	m.attempt = newAttempt()
	m.attempt.FailedChecks = m.last.FailedChecks
	switch {
	case state.Role == desired.Release && m.last.Problem == nil && len(m.last.Avoided) == 0:
		g.checkReleased(m)
		g.remove(m)
	case state.Role == desired.Serve:
		g.publish(m, state)
	}
}

func (g *groupWorld) publish(m *member, state desired.State) {
	if m.last.AddressLost {
		m.Status.LoadBalancer.Ingress = nil
	}
	if m.last.Result != nil {
		if ingress, known := state.Ingress(m.last.Result); known {
			m.Status.LoadBalancer.Ingress = ingress
		}
	}
	m.Status.Conditions = nil
	if m.problem() != nil {
		g.reached("problem: " + string(notice.From(m.problem()).Reason))
	} else if m.warns(notice.PortTaken) {
		m.Status.Conditions = []metav1.Condition{{Type: desired.ConditionType, Status: metav1.ConditionFalse, Reason: string(notice.PortTaken)}}
	}
	for _, warning := range m.last.Warnings {
		g.reached("warning: " + string(warning.Reason))
	}
}

// converge syncs the members in the given order until none has anything left to do.
func (g *groupWorld) converge(order ...string) {
	if len(order) == 0 {
		order = memberNames
	}
	for round, quiet := 0, false; !quiet; round++ {
		if round == maxWaits {
			g.t.Fatalf("the members' plans do not converge")
		}
		g.wait()
		quiet = true
		for _, name := range order {
			m := g.member(name)
			if m == nil {
				continue
			}
			status := m.Status.DeepCopy()
			for g.step(m) {
				// A downgrade that Hetzner refuses is tried again in every round.
				step, resizes := m.last.Steps[0].(plan.ChangeType)
				quiet = quiet && resizes && m.attempt.Failed[plan.KeyOf(step)]
			}
			// The other members' plans read its status too.
			quiet = quiet && m.last.Awaits != plan.PendingChecks && g.member(name) != nil && reflect.DeepEqual(status, &m.Status)
		}
	}
	g.checkOutcome()
}

// shared returns the group's balancer, or the zero one.
func (g *groupWorld) shared() hetznersim.Balancer {
	b, _ := g.Balancer(g.mine)
	return b
}
