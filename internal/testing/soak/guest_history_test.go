package soak

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const (
	guestOf = "guest-of"
	apiPort = 6443
	// ownersOtherPort comes and goes. Services ask for it too, and never get it.
	ownersOtherPort = 9090
)

var controlPlane = hetznersim.IPTarget("10.1.9.9")

// grants is what the owner's labels allow.
type grants struct {
	invited, targets bool
	ports            map[int]key
}

func (g grants) give(port int, k key) bool { return g.invited && g.ports[port] == k }

// guestWorld is a history in which Services are guests on a balancer whose owner applies its configuration at random.
// It borrows the edits of Services from the histories of groups.
type guestWorld struct {
	*groupWorld
	// owned is the balancer as its owner made it.
	owned hetznersim.Balancer
	grants
	// unread are the earlier grants that the operator may still go by, and everGranted all that there have been.
	unread, everGranted []grants
	// losesStatus says that Services may go without robotlb's clean-up. Once the grant is withdrawn too, nothing
	// tells their listeners from the owner's, so these histories have no squatters.
	losesStatus bool
	// promoted are the targets that have come to serve the owner's port.
	promoted []hetznersim.Target
}

func guestHistory(w *world, seed uint64) {
	g := &guestWorld{groupWorld: newGroupWorld(w), grants: grants{invited: true, targets: w.oneIn(2), ports: map[int]key{}}, losesStatus: w.oneIn(2)}
	w.invariants, w.keys, w.writeFaultOdds = g, memberKeys[:1+w.rand.IntN(3)], pick(w, 0, 0, 3, 6)
	w.profile.edits = w.skew(g.edits())
	w.profile.all = slices.Concat(w.profile.edits, w.skew(faultOperations), []operation{{60, (*world).delayWrites}})
	w.chooseSetup()
	w.openProject(seed)
	w.chooseChecks()
	g.hasCloudServers = w.oneIn(2)
	for range 1 + w.rand.IntN(4) {
		g.addNode()
	}
	g.addHost()
	for _, k := range w.keys {
		g.createGuest(k)
	}
	w.start()
	w.run(w.pause())
	for range 10 + w.rand.IntN(35) {
		w.operate(w.profile.all)
		g.maybeSquat()
		w.run(w.pause())
	}
	g.checkEnding()
}

func (g *guestWorld) edits() []operation {
	edits := []operation{
		{8, g.onGuest(g.deleteService)},
		{2, g.onGuest(g.leaveType)},
		{3, g.onGuest(g.switchPause)},
		{4, g.editing(func(s *corev1.Service) { toggle(s, guestOf, g.reference()) })},
		{4, g.editing(func(s *corev1.Service) { toggle(s, consent, "true") })},
		{10, g.editing(g.editPorts)},
		{5, g.editing(g.editPolicy)},
		{3, g.editing(g.switchPrivate)},
		{1, g.editing(g.editSourceRanges)},
		{4, g.editing(g.switchInvalid)},
		{8, g.editing(g.switchSetting)},
		{6, g.editing(g.switchHealthCheck)},
		{3, func(*world) { g.addNode() }},
		{4, editMachine(func(m *machine) { m.joined = !m.joined || m.number == 1 })},
		{2, editMachine(func(m *machine) { m.cordoned = !m.cordoned })},
		{6, func(w *world) { w.movePod(pick(w, w.keys...)) }},
		{1, func(*world) { g.promote() }},
		{10, g.applying(func() { g.grantAll(pick(g.world, g.keys...)) })},
		{5, g.applying(func() { g.ports[int(pick(g.world, tcpPorts...))] = pick(g.world, g.keys...) })},
		{5, g.applying(func() { delete(g.ports, int(pick(g.world, tcpPorts...))) })},
		{2, g.applying(func() { g.invited = !g.invited || !g.oneIn(2) })},
		{3, g.applying(func() { g.targets = !g.targets })},
		{4, g.applying(g.changeSettings)},
	}
	if g.losesStatus {
		edits = append(edits, operation{2, g.onGuest(g.vanish)}, operation{3, g.onGuest(g.restore)}, operation{2, g.onGuest(g.switchIgnore)})
	}
	return edits
}

func (g *guestWorld) onGuest(do func(key)) func(*world) {
	return func(w *world) {
		if k := pick(w, w.keys...); w.services[k] == nil {
			g.createGuest(k)
		} else if w.services[k].Spec.Type != corev1.ServiceTypeLoadBalancer {
			w.editService(k, "is a LoadBalancer again", fixtures.Type(corev1.ServiceTypeLoadBalancer))
		} else {
			do(k)
		}
	}
}

func (g *guestWorld) editing(edit func(*corev1.Service)) func(*world) {
	return g.onGuest(func(k key) { g.editService(k, "is edited", edit) })
}

func (g *guestWorld) reference() string {
	return pick(g.world, g.owned.Name, strconv.FormatInt(g.owned.ID, 10))
}

func (g *guestWorld) createGuest(k key) {
	s := fixtures.Service(k.Namespace, k.Name, fixtures.ServicePorts(servicePort(pick(g.world, tcpPorts...))))
	if !g.oneIn(8) {
		annotate(s, guestOf, g.reference())
	}
	for range g.rand.IntN(3) {
		pick(g.world, g.editPorts, g.editPolicy, g.editPolicy, g.switchSetting, g.switchHealthCheck)(s)
	}
	g.submit(s)
	g.movePod(k)
	if !g.oneIn(4) {
		g.applying(func() { g.grantAll(k) })(g.world)
	}
}

// addNode adds a machine that does not answer on the owner's port.
func (g *guestWorld) addNode() {
	m := g.addMachine(g.hasCloudServers && g.oneIn(2))
	for _, ip := range []netip.Addr{m.internalIP(), m.externalIP()} {
		g.sim.SetHealth(0, hetznersim.Target{IP: ip}, hetznersim.Health{ListenPort: apiPort, Status: hetznersim.Unhealthy})
		g.sim.SetHealth(0, hetznersim.Target{IP: ip}, hetznersim.Health{ListenPort: ownersOtherPort, Status: hetznersim.Unhealthy})
	}
}

func (g *guestWorld) promote() {
	if added := g.addedTargets(); len(added) > 0 {
		target := pick(g.world, added...)
		g.logf("%s joins the control plane", target.IP)
		g.applying(func() {})(g.world)
		g.sim.SetHealth(0, target, hetznersim.Health{ListenPort: apiPort, Status: hetznersim.Healthy})
		g.promoted = append(g.promoted, target)
	}
}

func (g *guestWorld) addHost() {
	b := hetznersim.Balancer{
		Name: "api", Network: g.networks["blue"], PrivateOnly: g.oneIn(5),
		Services: []hetznersim.Service{{ListenPort: apiPort, DestinationPort: apiPort}}, Targets: []hetznersim.Target{controlPlane},
	}
	for _, m := range g.machines {
		switch {
		case g.oneIn(2):
		case m.server != 0:
			b.Targets = append(b.Targets, hetznersim.Target{Server: m.server, UsePrivateIP: true})
		default:
			b.Targets = append(b.Targets, hetznersim.Target{IP: m.internalIP()})
		}
	}
	var err error
	g.owned, err = g.sim.AddBalancer(b)
	g.must(err)
	g.own[g.owned.ID] = newOwnedBalancer(key{}, g.owned)
	g.applying(func() {})(g.world)
}

func (g *guestWorld) grantAll(k key) {
	if s := g.services[k]; s != nil {
		for _, port := range s.Spec.Ports {
			g.ports[int(port.Port)] = k
		}
	}
}

func (g *guestWorld) changeSettings() {
	b := &g.owned
	switch g.rand.IntN(4) {
	case 0:
		b.Type = pick(g.world, "lb11", "lb21")
	case 1:
		b.Algorithm, b.Protected = pick(g.world, hetznersim.RoundRobin, hetznersim.LeastConnections), g.oneIn(2)
	case 2:
		b.PrivateOnly = g.oneIn(3)
	default:
		if b.Services = slices.Clone(b.Services[:1]); g.oneIn(2) {
			b.Services = append(b.Services, hetznersim.Service{ListenPort: ownersOtherPort, DestinationPort: ownersOtherPort})
		}
	}
}

// applying changes the owner's configuration and applies it as Terraform does: it replaces all labels and
// settings, and leaves the listeners and targets that it did not make.
func (g *guestWorld) applying(change func()) func(*world) {
	return func(w *world) {
		before, seen := g.owned, w.own[g.owned.ID]
		if !seen.unseen {
			g.unread = nil
		}
		g.unread, seen.unseen = append(g.unread, g.grants), true
		g.ports = maps.Clone(g.ports)
		change()
		delete(g.ports, ownersOtherPort)
		g.everGranted = append(g.everGranted, g.grants)
		if err := w.sim.EditBalancer(before.ID, g.configure); err != nil {
			w.logf("Hetzner refuses the owner's settings")
			g.owned = before
			w.must(w.sim.EditBalancer(before.ID, g.configure))
		}
		now, targets := g.host(), g.owned.Targets
		g.owned, g.owned.Targets, g.owned.Services = now, targets, slices.DeleteFunc(now.Services, func(l hetznersim.Service) bool { return !isOwners(l.ListenPort) })
		w.logf("the owner applies %v, %s, private-only %t", now.Labels, now.Type, now.PrivateOnly)
	}
}

func (g *guestWorld) configure(b *hetznersim.Balancer) {
	b.Labels = map[string]string{labelByHand: "platform"}
	if g.invited {
		b.Labels["robotlb/guest-cluster"] = pick(g.world, clusterID, when(g.setup.clusterName == "", clusterID)+g.setup.clusterName)
	}
	if g.targets {
		b.Labels["robotlb/guest-targets"] = "true"
	}
	for port, k := range g.ports {
		b.Labels[fmt.Sprint("robotlb/port-", port)] = k.Namespace + "." + k.Name
	}
	b.Type, b.Algorithm, b.Protected, b.PrivateOnly = g.owned.Type, g.owned.Algorithm, g.owned.Protected, g.owned.PrivateOnly
	b.Services = slices.Concat(g.owned.Services, slices.DeleteFunc(b.Services, func(l hetznersim.Service) bool { return isOwners(l.ListenPort) }))
}

func isOwners(port int) bool { return port == apiPort || port == ownersOtherPort }

func (g *guestWorld) host() hetznersim.Balancer {
	b, _ := g.sim.Balancer(g.owned.ID)
	return b
}

func (g *guestWorld) addedTargets() []hetznersim.Target {
	return slices.DeleteFunc(g.host().Targets, func(t hetznersim.Target) bool { return slices.Contains(g.owned.Targets, t) })
}

// maybeSquat gives a freed nodePort of a granted port to another Service.
func (g *guestWorld) maybeSquat() {
	for _, l := range g.host().Services {
		if !isOwners(l.ListenPort) && g.isFreed(l) && !g.losesStatus && !g.oneIn(3) {
			g.squat(l.DestinationPort, pick(g.world, unservedKinds...))
			return
		}
	}
}
