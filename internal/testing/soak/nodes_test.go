package soak

import (
	"fmt"
	"net/netip"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// machine is a server that may be a node. The oracle reads it, and the operator its Node.
type machine struct {
	number byte
	// server is 0 for a Robot server.
	server int64
	pool   string
	// knownToHCCM gives every Robot server a provider ID and an InternalIP. HCCM has other rules for those without.
	knownToHCCM bool

	joined, notReady, cordoned, excluded, tainted, deleting bool
	outOfService, noInternalIP, noExternalIP                bool
	// moves counts the changes of its addresses.
	moves byte
}

func (m *machine) name() string { return "node-" + strconv.Itoa(int(m.number)) }

func (m *machine) leaving() bool { return m.tainted || m.deleting }

func copyMachines(machines []*machine) []*machine {
	copies := make([]*machine, len(machines))
	for i, m := range machines {
		copies[i] = new(*m)
	}
	return copies
}

func (m *machine) internalIP() netip.Addr {
	return netip.AddrFrom4([4]byte{10, 1, m.moves % 2, m.number})
}

func (m *machine) externalIP() netip.Addr {
	return netip.AddrFrom4([4]byte{203, 0, 113, m.number + m.moves%2*100})
}

func (m *machine) node() *corev1.Node {
	if !m.joined {
		return nil
	}
	// The Services are IPv4 only, so the IPv6 address is never a target.
	external := []string{fmt.Sprintf("2001:db8::%d", m.number)}
	if !m.noExternalIP {
		external = append(external, m.externalIP().String())
	}
	node := fixtures.Node(m.name(), fixtures.Label("pool", m.pool), fixtures.Ready, fixtures.ExternalIPs(external...))
	node.Spec.Unschedulable = m.cordoned
	switch {
	case m.server != 0:
		node.Spec.ProviderID = fmt.Sprintf("hcloud://%d", m.server)
	case m.number%2 == 0 || m.knownToHCCM:
		node.Spec.ProviderID = fmt.Sprintf("hcloud://bm-%d", m.number)
	}
	if m.excluded {
		fixtures.Label(corev1.LabelNodeExcludeBalancers, "")(node)
	}
	if m.tainted {
		fixtures.Taint("ToBeDeletedByClusterAutoscaler")(node)
	}
	if m.outOfService {
		fixtures.Taint("node.kubernetes.io/out-of-service")(node)
	}
	if m.deleting {
		node.DeletionTimestamp = new(metav1.NewTime(epoch))
	}
	if m.notReady {
		fixtures.Condition(corev1.NodeReady, corev1.ConditionUnknown)(node)
	}
	if !m.noInternalIP {
		fixtures.InternalIPs(m.internalIP().String())(node)
	}
	return node
}

// addMachines makes most clusters tiny, where one step can empty a balancer,
// and some as large as the smallest type holds, or a little larger.
func (w *world) addMachines() {
	count, mixed := 1+w.rand.IntN(5), w.oneIn(2)
	if w.oneIn(16) {
		count = 25 + w.rand.IntN(5)
	}
	for range count {
		w.addMachine(mixed && w.oneIn(2))
	}
}

func (w *world) addMachine(cloud bool) *machine {
	m := &machine{number: byte(len(w.machines) + 1), pool: pick(w, "a", "b"), joined: true, knownToHCCM: w.setup.replacesHCCM}
	if cloud {
		server := hetznersim.Server{Name: m.name(), IPv4: netip.AddrFrom4([4]byte{192, 0, 2, m.number})}
		for _, name := range networkNames {
			server.PrivateNet = append(server.PrivateNet, hetznersim.ServerNetwork{Network: w.networks[name], IP: netip.AddrFrom4([4]byte{10, 0, 0, 100 + m.number})})
		}
		server, err := w.sim.AddServer(server)
		w.must(err)
		m.server = server.ID
	}
	w.machines = append(w.machines, m)
	w.publishMachine(m)
	return m
}

func (w *world) publishMachine(m *machine) {
	w.logf("node %+v", *m)
	w.setNode(*m)
}

var nodeOperations = []operation{
	{3, func(w *world) { w.addMachine(w.oneIn(3)) }},
	{1, editMachine(func(m *machine) { m.joined, m.notReady = !m.joined, true })},
	{1, editMachine(func(m *machine) { m.outOfService = !m.outOfService })},
	{4, editMachine(func(m *machine) { m.joined, m.deleting = !m.joined, false })},
	{2, editMachine(func(m *machine) { m.notReady = !m.notReady })},
	{3, editMachine(func(m *machine) { m.cordoned = !m.cordoned })},
	{1, editMachine(func(m *machine) { m.excluded = !m.excluded })},
	{1, editMachine(func(m *machine) { m.tainted = !m.tainted })},
	{1, editMachine(func(m *machine) { m.deleting = true })},
	{1, editMachine(func(m *machine) { m.noInternalIP = !m.noInternalIP && !m.knownToHCCM })},
	{1, editMachine(func(m *machine) { m.noExternalIP = !m.noExternalIP })},
	{3, editMachine(func(m *machine) { m.moves++ })},
	{2, editMachine(func(m *machine) { m.pool = map[string]string{"a": "b", "b": "a"}[m.pool] })},
	{1, func(w *world) {
		for _, m := range w.machines {
			m.moves++
			w.publishMachine(m)
		}
	}},
	{7, func(w *world) { w.scheduleEndpoints(pick(w, w.keys...)) }},
	{6, func(w *world) { w.movePod(pick(w, w.keys...)) }},
}

func editMachine(edit func(*machine)) func(*world) {
	return func(w *world) {
		m := pick(w, w.machines...)
		edit(m)
		w.publishMachine(m)
	}
}

var draining = discoveryv1.EndpointConditions{Ready: new(false), Serving: new(true), Terminating: new(true)}

var endpointStates = []named[discoveryv1.EndpointConditions]{
	{"ready", discoveryv1.EndpointConditions{Ready: new(true)}},
	{"ready", discoveryv1.EndpointConditions{Ready: new(true)}},
	{"unknown", discoveryv1.EndpointConditions{}},
	{"starting", discoveryv1.EndpointConditions{Ready: new(false), Serving: new(false)}},
	{"draining", draining},
}

// scheduleEndpoints replaces one of a Service's two slices.
func (w *world) scheduleEndpoints(k key) {
	slice := fixtures.EndpointSlice(k.Namespace, k.Name, pick(w, "1", "1", "2"))
	var described []string
	for range pick(w, 0, 1, 1, 2, 3) {
		state, node := pick(w, endpointStates...), pick(w, w.machines...).name()
		endpoint := discoveryv1.Endpoint{Conditions: state.value, NodeName: &node}
		if w.oneIn(15) {
			endpoint.NodeName, node = nil, "nowhere"
		}
		slice.Endpoints = append(slice.Endpoints, endpoint)
		described = append(described, node+":"+state.name)
	}
	w.logf("slice %s/%s %v", slice.Namespace, slice.Name, described)
	w.setSlice(slice)
}

// movePod is one step of a rolling update: a new Pod is ready, and the one before it drains or is gone.
func (w *world) movePod(k key) {
	node := pick(w, w.machines...).name()
	slice := fixtures.EndpointSlice(k.Namespace, k.Name, "1", fixtures.Endpoint(node))
	drains := w.oneIn(3)
	if old := w.slices[key{Namespace: slice.Namespace, Name: slice.Name}]; old != nil && len(old.Endpoints) > 0 && drains {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Conditions: draining, NodeName: old.Endpoints[0].NodeName})
	}
	w.logf("the Pod of %s moves to %s%s", k, node, when(len(slice.Endpoints) > 1, ", and the old one drains"))
	w.setSlice(slice)
}
