package soak

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/fixtures"
)

const (
	sharedBalancer = "shared-balancer"
	consent        = "allow-address-change"
)

var (
	memberKeys = append(slices.Clone(allKeys), key{Namespace: "blog", Name: "api"}, key{Namespace: "shop", Name: "db"})
	// "edge" is one group in each namespace.
	groupNames = []string{"cluster:edge", "edge", "cluster:core"}
)

func denied(s *corev1.Service) bool {
	return s.Namespace == "blog" && s.Annotations[prefix+sharedBalancer] == "cluster:core"
}

// groupWorld is a history in which Services share balancers. It has the faults of the other histories, and
// its own edits and invariants.
type groupWorld struct {
	*world
	// names are the groups that this history uses. The first is the most likely.
	names           []string
	hasCloudServers bool
	groupRecords
}

func newGroupWorld(w *world) *groupWorld {
	g := &groupWorld{world: w, groupRecords: newGroupRecords()}
	w.invariants, w.setup.sharing = g, true
	return g
}

func groupHistory(w *world, seed uint64) {
	g := newGroupWorld(w)
	w.keys = memberKeys[:2+w.rand.IntN(len(memberKeys)-1)]
	g.names = []string{pick(w, groupNames[:2]...), pick(w, groupNames...)}
	if g.names[0] != "edge" || g.names[1] != "edge" {
		w.setGrants(map[string]string{"shop": "edge, core", "blog": "edge"})
	}
	w.writeFaultOdds = pick(w, 0, 0, 3, 6)
	w.profile.edits = w.skew(g.edits())
	w.profile.all = slices.Concat(w.profile.edits, w.skew(faultOperations), w.skew(g.editsWhileDown()), []operation{{60, (*world).delayWrites}})
	w.chooseSetup()
	w.openProject(seed)
	w.chooseChecks()
	g.hasCloudServers = w.oneIn(2)
	for range 1 + w.rand.IntN(4) {
		g.addNode()
	}
	w.maybeLimit()
	for _, k := range w.keys {
		if !w.oneIn(4) {
			g.createMember(k)
		}
	}
	w.start()
	w.run(w.pause())
	w.operateAtRandom()
	g.checkEnding()
}

func (g *groupWorld) edits() []operation {
	return []operation{
		{10, g.onMember(g.deleteService)},
		{2, g.onMember(g.vanish)},
		{2, g.onMember(g.restore)},
		{2, g.onMember(g.leaveType)},
		{1, g.onMember(g.switchIgnore)},
		{3, g.onMember(g.switchPause)},
		{8, g.editing(g.switchCertificates)},
		{22, g.editing(g.changeGroup)},
		{8, g.editing(func(s *corev1.Service) { toggle(s, consent, "true") })},
		{14, g.editing(g.editPorts)},
		{5, g.editing(g.editPolicy)},
		{4, g.editing(g.switchPrivate)},
		{1, g.editing(g.editSourceRanges)},
		{5, g.editing(g.switchInvalid)},
		{12, g.editing(g.switchSetting)},
		{8, g.editing(g.switchHealthCheck)},
		{3, func(*world) { g.addNode() }},
		{3, editMachine(func(m *machine) { m.joined = !m.joined || m.number == 1 })},
		{2, editMachine(func(m *machine) { m.pool = map[string]string{"a": "b", "b": "a"}[m.pool] })},
		{3, editMachine(func(m *machine) { m.cordoned = !m.cordoned })},
		{8, func(w *world) { w.movePod(pick(w, w.keys...)) }},
	}
}

func (g *groupWorld) addNode() { g.addMachine(g.hasCloudServers && !g.oneIn(3)) }

func (g *groupWorld) editsWhileDown() []operation {
	whileDown := func(do func(key)) func(*world) {
		return g.onMember(func(k key) {
			g.crash()
			g.note(leavesWhileDown, len(g.neighbours(k)) > 0)
			do(k)
		})
	}
	return []operation{{4, whileDown(g.deleteService)}, {2, whileDown(g.vanish)}}
}

// onMember brings a Service back to be served, if it is not.
func (g *groupWorld) onMember(do func(key)) func(*world) {
	return func(w *world) {
		k := pick(w, w.keys...)
		switch s := w.services[k]; {
		case s == nil:
			g.createMember(k)
		case s.Spec.Type != corev1.ServiceTypeLoadBalancer:
			w.editService(k, "is a LoadBalancer again", fixtures.Type(corev1.ServiceTypeLoadBalancer))
		case ignored(s):
			w.switchIgnore(k)
		case paused(s) && w.oneIn(2):
			w.switchPause(k)
		default:
			do(k)
		}
	}
}

func (g *groupWorld) editing(edit func(*corev1.Service)) func(*world) {
	return g.onMember(func(k key) { g.editService(k, "is edited", edit) })
}

func (g *groupWorld) createMember(k key) {
	s := fixtures.Service(k.Namespace, k.Name, fixtures.ServicePorts(servicePort(pick(g.world, tcpPorts...))))
	if !g.oneIn(4) {
		annotate(s, sharedBalancer, g.anyGroup())
	}
	for range g.rand.IntN(3) {
		pick(g.world, g.editPorts, g.editPolicy, g.editPolicy, g.switchSetting, g.switchSetting, g.switchPrivate, g.switchCertificates, g.switchHealthCheck)(s)
	}
	g.submit(s)
	g.movePod(k)
}

func (g *groupWorld) anyGroup() string { return pick(g.world, g.names[0], g.names[0], g.names[1]) }

func (g *groupWorld) changeGroup(s *corev1.Service) {
	toggle(s, sharedBalancer, g.anyGroup())
	if g.oneIn(3) {
		annotate(s, consent, "true")
	}
}

// toggle sets an annotation, or removes it if it has that value.
func toggle(s *corev1.Service, name, value string) {
	if s.Annotations[prefix+name] == value {
		unannotate(s, name)
	} else {
		annotate(s, name, value)
	}
}

func (g *groupWorld) switchPrivate(s *corev1.Service) {
	if g.modelOf(s).network() == 0 {
		annotate(s, "lb-network", "blue")
	}
	if g.modelOf(s).privateOnly() {
		annotate(s, "lb-public-interface", "true")
	} else {
		annotate(s, "lb-public-interface", "false")
	}
}

func (g *groupWorld) switchInvalid(s *corev1.Service) {
	if g.modelOf(s).unreadable() {
		removeInvalid(s)
	} else {
		annotate(s, pick(g.world, sharedBalancer, "lb-retries", "lb-algorithm", "lb-public-interface", "node-selector"), invalid)
	}
}

var memberSettings = []choices{
	{"lb-network", networkNames},
	{"node-selector", []string{"pool=a", "pool=b"}},
	{"lb-protocol", []string{"http"}},
	{"lb-proxy-mode", both},
	{"lb-algorithm", []string{"round-robin"}},
	{"balancer-type", []string{"lb21", "auto"}},
	{"deletion-policy", []string{"retain"}},
}

func (g *groupWorld) switchSetting(s *corev1.Service) {
	c := pick(g.world, memberSettings...)
	toggle(s, c.name, pick(g.world, c.value...))
}

func (g *groupWorld) switchHealthCheck(s *corev1.Service) {
	pick(g.world, switchCheck, switchGraceful, oneOf("graceful", both...))(g.world, s)
}

// vanish deletes a Service without letting the operator clean up.
func (g *groupWorld) vanish(k key) {
	g.unreleased[k] = true
	if g.stripFinalizer(k); g.services[k] != nil {
		g.deleteService(k)
	}
}

func (g *groupWorld) restore(k key) {
	g.unreleased[k] = true
	g.forceRecreate(k)
}

func (g *groupWorld) switchIgnore(k key) {
	g.unreleased[k] = true
	g.world.switchIgnore(k)
}
