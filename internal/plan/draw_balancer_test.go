package plan_test

import (
	"maps"
	"slices"

	"pgregory.net/rapid"

	"robotlb/internal/balancer"
	"robotlb/internal/testing/hetznersim"
)

// origin is how the balancer that a history starts with came to be.
type origin struct {
	name   string
	labels map[string]string
	// mine says that the Service may use it.
	mine bool
}

func ownerLabels(cluster, uid string) map[string]string {
	labels := map[string]string{
		"robotlb/cluster-id": cluster, "robotlb/service-namespace": "shop", "robotlb/service-name": "web",
		"robotlb/service-uid": uid, "robotlb/claimed-uid": uid,
	}
	if uid == "" {
		delete(labels, "robotlb/service-uid")
		delete(labels, "robotlb/claimed-uid")
		labels["robotlb/retained"] = "true"
	}
	return labels
}

func with(labels map[string]string, key, value string) map[string]string {
	labels = maps.Clone(labels)
	labels[key] = value
	return labels
}

var (
	own        = origin{"own", ownerLabels(clusterID, firstUID), true}
	unlabeled  = origin{"unlabelled, from the Rust robotlb", map[string]string{}, true}
	handedOver = origin{"handed over", with(ownerLabels("other", "theirs"), "robotlb/service-uid", firstUID), true}
	origins    = []origin{
		own, unlabeled,
		{"labelled by the Rust robotlb", map[string]string{"robotlb/service-uid": firstUID}, true},
		{"a predecessor's", ownerLabels(clusterID, "earlier"), true},
		{"retained", ownerLabels(clusterID, ""), true},
		{"retained by a cluster of the same name", with(ownerLabels("other", ""), "robotlb/cluster-name", clusterName), true},
		handedOver,
		{"in use by a cluster of the same name", with(ownerLabels("other", "theirs"), "robotlb/cluster-name", clusterName), false},
		{"handed away", with(ownerLabels(clusterID, firstUID), "robotlb/service-uid", "theirs"), false},
	}
)

// drawBalancer gives the project a balancer in any state that the API allows.
func (w *world) drawBalancer(t *rapid.T) {
	from, firstTarget, nodePorts := pick(t, "origin", origins...), pick(t, "first target", 0, 0, 2, 30), int32(30000)
	if oneIn(t, 4, "from other machines") {
		from, firstTarget, nodePorts = handedOver, firstForeignRobot, pick[int32](t, "previous nodePorts", foreignNodePorts, foreignNodePorts, foreignNodePorts, 30000)
	}
	w.reached("origin: " + from.name)
	b := hetznersim.Balancer{
		Type:      pick(t, "type", "lb11", "lb11", "lb21"),
		Algorithm: pick(t, "algorithm", hetznersim.LeastConnections, hetznersim.RoundRobin),
		Protected: oneIn(t, 8, "protected"),
		Network:   pick(t, "network", 0, 0, mainNetwork, mainNetwork, sameRangeNetwork, cloudNetwork),
	}
	b.PrivateOnly = b.Network != 0 && oneIn(t, 3, "private-only")
	b.Services, b.Targets = drawListeners(t, b, nodePorts), drawTargets(t, b, firstTarget)
	w.seed(from, b)
}

func drawListeners(t *rapid.T, b hetznersim.Balancer, nodePorts int32) []hetznersim.Service {
	numbers := portNumbers[pick(t, "first listener", 0, 0, 1, 2, 8):][:min(pick(t, "listeners", 0, 1, 2, 5, 8), capacity[b.Type].Listeners)]
	var listeners []hetznersim.Service
	for _, port := range servicePorts(nodePorts, numbers...) {
		listeners = append(listeners, hetznersim.Service{Protocol: hetznersim.TCP, ListenPort: int(port.Port), DestinationPort: int(port.NodePort)})
	}
	if len(listeners) > 0 && oneIn(t, 2, "https") {
		settings := &hetznersim.ServiceHTTP{RedirectHTTP: !slices.Contains(numbers, 80) && oneIn(t, 2, "redirect")}
		for i := range pick[int64](t, "certificates", 1, 10) {
			settings.Certificates = append(settings.Certificates, firstCertificate+uploadedCertificates-1-i)
		}
		listeners[0].Protocol, listeners[0].HTTP = hetznersim.HTTPS, settings
	}
	return listeners
}

const (
	legacySelector = "role=legacy"
	// emptySelector is a target that reaches no server.
	emptySelector = "role=gone"
)

func drawTargets(t *rapid.T, b hetznersim.Balancer, first int) []hetznersim.Target {
	private := b.PrivateOnly || b.Network != 0 && !oneIn(t, 5, "public targets in a network")
	var candidates []balancer.Target
	for range pick(t, "hand-made targets", 0, 0, 0, 1, 2) {
		target := pick(t, "hand-made", balancer.Target{Selector: legacySelector}, balancer.Target{Selector: emptySelector},
			balancer.Target{Server: 9113}, balancer.Target{Server: 9101})
		if target.UsePrivateIP = private; !slices.Contains(candidates, target) {
			candidates = append(candidates, target)
		}
	}
	room := capacity[b.Type].Targets
	for i := range pick(t, "targets", 0, 1, 3, 25, 30) {
		ip, external := robotIPs(first + i)
		if !private {
			ip = external
		}
		candidates = append(candidates, balancer.Target{IP: addr(ip)})
	}
	var targets []hetznersim.Target
	for _, target := range candidates {
		if slots := slotsOf(hetznersim.Target(target), b); works(target, b) && slots <= room {
			targets, room = append(targets, hetznersim.Target(target)), room-slots
		}
	}
	return targets
}

// slotsOf counts the machines behind a target.
func slotsOf(target hetznersim.Target, b hetznersim.Balancer) int {
	if target.Selector == "" {
		return 1
	}
	slots := 0
	for id, server := range cloudServers {
		if "role="+server.role == target.Selector && works(balancer.Target{Server: id, UsePrivateIP: target.UsePrivateIP}, b) {
			slots++
		}
	}
	return slots
}

func usedSlots(b hetznersim.Balancer) int {
	slots := 0
	for _, target := range b.Targets {
		slots += slotsOf(target, b)
	}
	return slots
}

var capacity = map[string]balancer.Load{
	"lb11": {Listeners: 5, Targets: 25, Certificates: 10},
	"lb21": {Listeners: 15, Targets: 75, Certificates: 25},
	"lb31": {Listeners: 30, Targets: 150, Certificates: 50},
}
