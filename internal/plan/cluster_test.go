package plan_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"pgregory.net/rapid"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// nodeState is a bit set. Zero is a Ready node with a ready Pod.
type nodeState uint8

const (
	notReady nodeState = 1 << iota
	// down is a NotReady node that does not answer either.
	down
	outOfService
	beingDeleted
	// noPod and terminatingPod matter only under externalTrafficPolicy: Local.
	noPod
	terminatingPod
)

func (s nodeState) is(states nodeState) bool { return s&states != 0 }

func (s nodeState) String() string {
	var text strings.Builder
	for i, name := range []string{"notReady", "down", "outOfService", "beingDeleted", "noPod", "terminatingPod"} {
		if s.is(1 << i) {
			text.WriteString("+" + name)
		}
	}
	return text.String()
}

// firewall says which addresses of the cluster's machines the balancer cannot reach.
type firewall string

const (
	open          firewall = ""
	blocksPrivate firewall = "private"
	blocksPublic  firewall = "public"
)

// surroundings decide which health checks pass, and Kubernetes knows nothing of them.
type surroundings struct {
	firewall firewall
	// strangersDown says that machines which are no nodes, or no longer, do not answer.
	strangersDown bool
	// blocksKubeProxy is for both of its ports. checksCarryHeader makes them fail under PROXY protocol.
	blocksKubeProxy, checksCarryHeader bool
}

// cluster is what runs on the machines behind the targets.
type cluster struct {
	surroundings
	// states holds the nodes by name.
	states map[string]nodeState
	// previous are the listeners whose nodePorts the machines of a previous owner serve.
	previous []hetznersim.Service
	// machines and answers are as of the last start.
	machines map[hetznersim.Target]nodeState
	answers  func(target hetznersim.Target, port int) bool
	passes   func(hetznersim.Target, hetznersim.Service) bool
}

const (
	healthCheckNodePort = 32000
	kubeProxyPort       = 10256
	// firstForeignRobot is the first machine of another cluster.
	firstForeignRobot = 200
	foreignNodePorts  = 29000
	// settleTime is the longest that a check takes to change a target's health: five retries at an interval of a minute, and one more.
	settleTime = 6 * time.Minute
)

func isForeign(target hetznersim.Target) bool {
	return target.IP.Is4() && target.IP.As4()[3] >= firstForeignRobot
}

func local(w *world) {
	fixtures.Local(w.service)
	w.service.Spec.HealthCheckNodePort = healthCheckNodePort
}

func (w *world) isLocal() bool { return w.service.Spec.HealthCheckNodePort != 0 }

// stateOf leaves out what does not matter under the Service's policy.
func (w *world) stateOf(name string) nodeState {
	if w.isLocal() {
		return w.states[name]
	}
	return w.states[name] &^ (noPod | terminatingPod)
}

// getsNoTraffic reports whether Kubernetes wants new connections kept away from a node.
func (w *world) getsNoTraffic(state nodeState) bool {
	if w.asHCCM && !w.state.Spec.KeepsStandby {
		// HCCM leaves the traffic policy to the health check.
		return state.is(outOfService | beingDeleted)
	}
	return state.is(noPod|outOfService) || !w.isLocal() && state.is(beingDeleted)
}

func (w *world) topology() desired.Topology {
	var topology desired.Topology
	var endpoints []discoveryv1.Endpoint
	for _, node := range w.nodes {
		node, state, endpoint := node.DeepCopy(), w.states[node.Name], fixtures.Endpoint(node.Name)
		if w.asHCCM && node.Spec.ProviderID == "" && node.Name != withoutProviderID.Name {
			node.Spec.ProviderID = "hrobot://1"
		}
		if state.is(notReady) {
			fixtures.NotReady(node)
		}
		if state.is(outOfService) {
			fixtures.Taint(corev1.TaintNodeOutOfService)(node)
		}
		if state.is(beingDeleted) {
			fixtures.Taint(desired.AutoscalerTaint)(node)
		}
		if state.is(terminatingPod) {
			endpoint.Conditions = discoveryv1.EndpointConditions{Ready: new(false), Serving: new(true), Terminating: new(true)}
		}
		if !state.is(noPod) {
			endpoints = append(endpoints, endpoint)
		}
		topology.Nodes = append(topology.Nodes, node)
	}
	topology.Slices = append(topology.Slices, fixtures.EndpointSlice("shop", "web", "a", endpoints...))
	return topology
}

func targetsOf(node *corev1.Node) []hetznersim.Target {
	var id int64
	if _, err := fmt.Sscanf(node.Spec.ProviderID, "hcloud://%d", &id); err == nil {
		return []hetznersim.Target{{Server: id}, {Server: id, UsePrivateIP: true}}
	}
	var targets []hetznersim.Target
	for _, address := range node.Status.Addresses {
		targets = append(targets, hetznersim.Target{IP: addr(address.Address)})
	}
	return targets
}

// runHealthChecks lets the machines answer as the cluster is now. Their health follows with a delay.
func (w *world) runHealthChecks() {
	w.machines = map[hetznersim.Target]nodeState{}
	for _, node := range w.nodes {
		for _, target := range targetsOf(node) {
			w.machines[target] = w.stateOf(node.Name)
		}
	}
	c, nodePorts, isLocal := w.cluster, desired.NodePorts(w.service), w.isLocal()
	answers := func(target hetznersim.Target, port int) bool {
		state, isNode := c.machines[target]
		switch private := balancer.Target(target).Private(); {
		case isForeign(target):
			return slices.ContainsFunc(c.previous, func(l hetznersim.Service) bool { return l.DestinationPort == port })
		case c.firewall == blocksPrivate && private, c.firewall == blocksPublic && !private, state.is(down | outOfService), !isNode && c.strangersDown:
			return false
		case port == kubeProxyPort:
			return !c.blocksKubeProxy && !state.is(beingDeleted)
		case port == healthCheckNodePort:
			return !c.blocksKubeProxy && isLocal && !state.is(noPod|terminatingPod)
		}
		return slices.Contains(nodePorts, port) && !state.is(noPod)
	}
	passes := func(target hetznersim.Target, listener hetznersim.Service) bool {
		check := listener.HealthCheck
		garbled := c.checksCarryHeader && listener.ProxyProtocol && check.Protocol == hetznersim.HTTP && (check.Port == kubeProxyPort || check.Port == healthCheckNodePort)
		return !garbled && answers(target, check.Port)
	}
	w.answers, w.passes = answers, passes
	w.RunHealthChecks(func(_ hetznersim.Balancer, target hetznersim.Target, listener hetznersim.Service) bool {
		return passes(target, listener)
	})
}

func (w *world) drawNodeStates(t *rapid.T) {
	// One seed stands for a draw for each of the nodes, which would make a history too long to shrink.
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "node states"), 0))
	percent := map[nodeState]int{
		notReady: pick(t, "NotReady", 0, 0, 15, 40), outOfService: pick(t, "out of service", 0, 0, 0, 15), beingDeleted: pick(t, "being deleted", 0, 0, 15),
		noPod: pick(t, "without a Pod", 0, 15, 50, 50, 90), terminatingPod: pick(t, "terminating", 0, 0, 30),
	}
	states := slices.Sorted(maps.Keys(percent))
	for _, node := range slices.Concat(robots(0, 60), oddNodes) {
		var state nodeState
		for _, s := range states {
			if random.IntN(100) < percent[s] {
				state |= s
			}
		}
		if state.is(notReady) && random.IntN(2) == 0 {
			state |= down
		}
		w.states[node.Name] = state
	}
}

// drawRollout often moves every Pod, so that no target that stays is healthy.
func (w *world) drawRollout(t *rapid.T) {
	if !w.isLocal() || oneIn(t, 3, "any change") {
		w.drawNodeStates(t)
		return
	}
	for name := range w.states {
		w.states[name] ^= noPod
	}
}

func (w *world) drawPolicy(t *rapid.T) {
	w.service.Spec.ExternalTrafficPolicy, w.service.Spec.HealthCheckNodePort = corev1.ServiceExternalTrafficPolicyCluster, 0
	if oneIn(t, 2, "Local") {
		local(w)
	}
	w.annotate("graceful", pick(t, "graceful", "", "true", "false"))
}

func (w *world) drawSurroundings(t *rapid.T) {
	w.surroundings = surroundings{
		pick(t, "firewall", open, open, open, blocksPrivate, blocksPublic), oneIn(t, 3, "strangers are down"),
		oneIn(t, 4, "kube-proxy is blocked"), oneIn(t, 2, "checks carry the header"),
	}
}
