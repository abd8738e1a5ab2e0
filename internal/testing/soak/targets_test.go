package soak

import (
	"cmp"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"robotlb/internal/testing/hetznersim"
)

// topology is the nodes and the endpoints, either as they are or as the operator's watches have shown them.
type topology struct {
	machines []*machine
	slices   map[key]*discoveryv1.EndpointSlice
}

// pods is the best that a node has of a Service.
type pods int

const (
	noPods pods = iota
	drainingPods
	readyPods
)

// placement has the Pods of a Service by node. It is nil if every node forwards to all of them.
type placement map[string]pods

func (p placement) on(m *machine) pods {
	if p == nil {
		return readyPods
	}
	return p[m.name()]
}

func (s serviceModel) placement() placement {
	if !s.isLocal() {
		return nil
	}
	found := placement{}
	for _, slice := range s.topology.slices {
		if slice.Namespace != s.Namespace || slice.Labels[discoveryv1.LabelServiceName] != s.Name {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			switch node := ptr.Deref(endpoint.NodeName, ""); {
			case ptr.Deref(endpoint.Conditions.Ready, true):
				found[node] = readyPods
			case ptr.Deref(endpoint.Conditions.Serving, true):
				found[node] = max(found[node], drainingPods)
			}
		}
	}
	if found[""] != noPods {
		return nil
	}
	return found
}

// candidates are the machines that may be targets of a Service.
type candidates struct {
	// wanted must be targets. The others are not added to a balancer that carries traffic, but stay in it.
	wanted, notReady, standby []*machine
}

func (c candidates) all() []*machine { return slices.Concat(c.wanted, c.notReady, c.standby) }

func (s serviceModel) candidates() candidates {
	var c candidates
	placed, steers := s.placement(), s.steersByChecks()
	if s.asHCCM() && !steers {
		// HCCM does not look at the traffic policy.
		placed = nil
	}
	pool := map[string]string{"pool=a": "a", "pool!=a": "b"}[s.value("node-selector")]
	inNetwork := s.privateTargets()
	selected := func(m *machine) bool {
		return m.joined && !m.excluded && !m.outOfService && (pool == "" || m.pool == pool)
	}
	avoidsCordoned := s.avoidsCordoned(func(m *machine) bool {
		_, reachable := m.target(inNetwork)
		// A node without a provider ID counts, since it may be a cloud server.
		return selected(m) && !m.leaving() && (reachable || m.node().Spec.ProviderID == "")
	})
	for _, m := range s.topology.machines {
		_, reachable := m.target(inNetwork)
		idle := placed.on(m) == noPods || placed == nil && m.leaving()
		switch {
		case !selected(m) || !reachable:
		case idle && steers:
			c.standby = append(c.standby, m)
		case idle && !s.w.setup.staticNodes, m.cordoned && avoidsCordoned:
		case m.notReady:
			c.notReady = append(c.notReady, m)
		default:
			c.wanted = append(c.wanted, m)
		}
	}
	return c
}

// avoidsCordoned reports whether the Service does without its cordoned nodes: half of the eligible ones must serve.
func (s serviceModel) avoidsCordoned(eligible func(*machine) bool) bool {
	surplus := 0
	for _, m := range s.topology.machines {
		switch {
		case !eligible(m):
		case m.cordoned || m.notReady:
			surplus--
		default:
			surplus++
		}
	}
	return surplus >= 0 && s.placement() == nil && !s.w.setup.staticNodes && !s.asHCCM()
}

// machines lists those that must get the Service's traffic.
func (s serviceModel) machines() []*machine { return s.candidates().wanted }

func (m *machine) target(inNetwork bool) (target hetznersim.Target, exists bool) {
	switch {
	case m.server != 0:
		return hetznersim.Target{Server: m.server, UsePrivateIP: inNetwork}, true
	case inNetwork:
		return hetznersim.Target{IP: m.internalIP()}, !m.noInternalIP
	}
	return hetznersim.Target{IP: m.externalIP()}, !m.noExternalIP
}

// has reports whether the target is one of the node's present addresses.
func (m *machine) has(target hetznersim.Target) bool {
	own, exists := m.target(target.Private())
	return m.joined && exists && own == target
}

func (m *machine) isTargetOf(b hetznersim.Balancer) bool {
	return slices.ContainsFunc(b.Targets, m.has)
}

// nodeOf returns nil for a target that is no node's.
func (t *topology) nodeOf(target hetznersim.Target) *machine {
	if i := slices.IndexFunc(t.machines, func(m *machine) bool { return m.has(target) }); i >= 0 {
		return t.machines[i]
	}
	return nil
}

func (s serviceModel) targetsOf(machines []*machine) []hetznersim.Target {
	var targets []hetznersim.Target
	for _, m := range machines {
		target, _ := m.target(s.privateTargets())
		targets = append(targets, target)
	}
	return targets
}

func (s serviceModel) targets() []hetznersim.Target { return s.targetsOf(s.machines()) }

// compareTargets requires the wanted nodes and allows the other candidates. Past the type's limit, it allows any full subset of the wanted ones.
func (w *world) compareTargets(s serviceModel, b hetznersim.Balancer) {
	c := s.candidates()
	wanted, allowed := s.targetsOf(c.wanted), s.targetsOf(c.all())
	count := func(among []hetznersim.Target) int {
		return len(slices.DeleteFunc(slices.Clone(b.Targets), func(t hetznersim.Target) bool { return !slices.Contains(among, t) }))
	}
	// A NotReady node that has a Pod keeps its slot ahead of nodes that have none.
	placed, room := s.placement(), typeLimits[b.Type].targets
	withPods := func(machines []*machine) []hetznersim.Target {
		return s.targetsOf(slices.DeleteFunc(slices.Clone(machines), func(m *machine) bool { return placed.on(m) == noPods }))
	}
	if serving := withPods(c.wanted); count(serving) == len(serving) {
		room -= count(withPods(c.notReady))
	}
	if count(allowed) != len(b.Targets) || count(wanted) < min(len(wanted), room) {
		w.failf("%s has the targets %v; it should have %v, and may have %v", keyOf(s.Service), targetNames(b.Targets), targetNames(wanted), targetNames(allowed))
	}
	w.note(endsWithStandby, count(s.targetsOf(c.standby)) > 0)
	w.note(endsWithNotReady, count(s.targetsOf(c.notReady)) > 0)
	w.note(endsWithoutNotReady, count(s.targetsOf(c.notReady)) < len(c.notReady))
	w.note(endsWithoutStandby, count(s.targetsOf(c.standby)) < len(c.standby))
	w.note(endsWithOutOfService, slices.ContainsFunc(w.machines, func(m *machine) bool { return m.joined && m.outOfService }))
}

// additionViolation says why a node must not be added, or returns "". It goes by the operator's watches. It excuses a
// node that is a target by another address, and a node on standby while a new or empty balancer gets its first targets.
func (w *world) additionViolation(target hetznersim.Target, b hetznersim.Balancer, h *ownedBalancer) string {
	m := w.operator.cache.seen.nodeOf(target)
	switch {
	case m == nil:
		return "has no node with that address"
	case m.outOfService:
		return "must not use " + m.name() + ", which is out of service"
	case m.isTargetOf(b) || h.unseen:
		return ""
	case m.notReady:
		return "must not add " + m.name() + ", which is not Ready"
	}
	mayAdd := func(s serviceModel) bool {
		return s.placement().on(m) != noPods || (w.setup.staticNodes || s.asHCCM()) && !s.steersByChecks()
	}
	if w.allows(mayAdd) {
		return ""
	}
	w.note(fillsWithStandby, true)
	return when(!h.filling || !w.allows(serviceModel.maySteerByChecks), "has no Pod on "+m.name())
}

// needlessRemoval says why a target must stay although its node is not Ready or has no Pod, or returns "".
// It excuses a balancer that is short of slots, or is to leave its network, and a node on standby while a port has another check than it should.
func (w *world) needlessRemoval(target hetznersim.Target, b hetznersim.Balancer, h *ownedBalancer) string {
	mayRemove := func(s serviceModel) bool {
		all := s.targetsOf(s.candidates().all())
		slots := typeLimits[cmp.Or(when(s.value("balancer-type") == "lb21", b.Type), "lb11")].targets
		return released(s) || s.broken() || !s.attachmentUpToDate(b) || max(len(all), len(b.Targets)) >= slots || !slices.Contains(all, target) ||
			s.awaitsCheck(b) && slices.Contains(s.targetsOf(s.candidates().standby), target)
	}
	return when(!h.unseen && !w.allows(mayRemove), "should keep "+targetNames([]hetznersim.Target{target})[0])
}

// noteFilled ends the time in which nodes on standby may be added, once the operator has nothing left to do for a Service.
func (w *world) noteFilled(k key) {
	if s := w.services[k]; s == nil || !isReady(s) || w.polling() || w.operator.dead() {
		return
	}
	for _, h := range w.own {
		if h.owner == k && h.filling && !h.unseen && w.clock.Since(h.lastWrite) > resync {
			h.filling = h.empty
		}
	}
}
