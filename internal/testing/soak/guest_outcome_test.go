package soak

import (
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const (
	closesWithdrawn    situation = "closes a port whose grant was withdrawn"
	addsGuestTarget    situation = "adds a target to a host"
	removesGuestTarget situation = "removes a target from a host"
	restsNotGranted    situation = "rests with a port that is not granted"
	endsAsGuest        situation = "ends as a guest"
	endsWithTwoGuests  situation = "ends with several guests"
	leavesNoTrace      situation = "leaves a host as its owner made it"
)

var guestCoverage = coverage{
	faults: 6200, restarts: 1900, lateWrites: 1100, wrongLists: 660,
	situations: map[situation]rate{
		closesWithdrawn: 610, addsGuestTarget: 630, removesGuestTarget: 620, restsNotGranted: 490, endsAsGuest: 880, endsWithTwoGuests: 570, leavesNoTrace: 780,
		closesStrayListener: 18, opensTest: 510,
	},
}

// mayBelieve reports whether grants that the operator may have read last allow something.
func (g *guestWorld) mayBelieve(allows func(grants) bool) bool {
	return allows(g.grants) || g.own[g.owned.ID].unseen && slices.ContainsFunc(g.unread, allows)
}

func (g *guestWorld) checkRequest(request hetznersim.Request, _ bool) {
	if g.checkNotIgnored(request); request.BalancerID != g.owned.ID {
		return
	}
	r, k := g.decode(request), g.operator.current.key
	port := r.body.Port
	switch r.Op {
	case hetznersim.OpAddService, hetznersim.OpUpdateService:
		if !isTest(r.body.listener()) && !g.mayBelieve(func(known grants) bool { return known.give(port, k) }) {
			g.failf("%s was sent for port %d, which is not granted to %s", r.Op, port, k)
		}
	case hetznersim.OpDeleteService:
		g.checkClosing(r, k)
	case hetznersim.OpAddTarget:
		if g.note(addsGuestTarget, true); !strings.Contains(r.Body, `"type":"ip"`) || !g.mayBelieve(func(known grants) bool { return known.invited && known.targets }) {
			g.failf("a target was added that is not granted: %s", r.Body)
		}
	case hetznersim.OpRemoveTarget:
		isRemoved := func(t hetznersim.Target) bool { return strings.Contains(r.Body, `"`+t.IP.String()+`"`) }
		if g.note(removesGuestTarget, true); slices.ContainsFunc(g.promoted, isRemoved) && !g.own[g.owned.ID].unseen {
			g.failf("a target was removed that serves the owner's port: %s", r.Body)
		}
	default:
		g.failf("%s was sent to the host", r.Op)
	}
}

// checkClosing keeps one guest from closing a port that serves another.
func (g *guestWorld) checkClosing(r write, k key) {
	listener, open := listenerOn(r.balancer, r.body.Port)
	if isOwners(r.body.Port) {
		g.failf("the owner's port %d was closed", r.body.Port)
	}
	holder := g.holderOf(listener.DestinationPort)
	if !open || holder == nil {
		return
	}
	g.note(closesWithdrawn, !g.give(listener.ListenPort, keyOf(holder)))
	knownToServe := !slices.ContainsFunc(g.versionsSeen(keyOf(holder)), func(s *corev1.Service) bool { return !asksFor(s, listener) })
	if keyOf(holder) != k && knownToServe && !g.mayBelieve(func(known grants) bool { return !known.give(listener.ListenPort, keyOf(holder)) }) {
		g.failf("port %d, which serves %s, was closed for %s", listener.ListenPort, keyOf(holder), k)
	}
}

func (g *guestWorld) checkChange(change hetznersim.Change) {
	if change.Before == nil || change.Before.ID != g.owned.ID {
		return
	}
	g.logf("      the host is now %s", describeBalancer(change.After))
	for _, target := range g.owned.Targets {
		// A guest that is restored without its status takes its nodes' targets for its own.
		if !slices.Contains(change.After.Targets, target) && (len(g.unreleased) == 0 || target == controlPlane || !target.IP.IsValid()) {
			g.failf("%s took the owner's target %v", change.Cause, target)
		}
	}
	g.owned.Targets = slices.DeleteFunc(slices.Clone(g.owned.Targets), func(t hetznersim.Target) bool { return !slices.Contains(change.After.Targets, t) })
}

func (g *guestWorld) checkServiceWrite(before, after *corev1.Service) {
	k := keyOf(before)
	wasGranted := slices.ContainsFunc(g.everGranted, func(known grants) bool {
		return slices.ContainsFunc(tcpPorts, func(port int32) bool { return known.give(int(port), k) })
	})
	// Its own balancer can have the host's private address in another network, and the status outlasts that balancer.
	hasTwin := slices.ContainsFunc(g.sim.Balancers(), func(b hetznersim.Balancer) bool {
		return b.Labels[labelUID] == string(before.UID) && b.PrivateIP == g.owned.PrivateIP
	})
	if after != nil && !wasGranted && !hasTwin && g.showsHost(after) && !g.showsHost(before) {
		g.failf("%s shows the host's address, and was never granted a port", k)
	}
}

func (g *guestWorld) isDeleting(int64) bool { return false }

func (g *guestWorld) showsHost(s *corev1.Service) bool {
	return slices.ContainsFunc(s.Status.LoadBalancer.Ingress, func(entry corev1.LoadBalancerIngress) bool {
		return entry.IP == g.owned.IPv4.Addr.String() || entry.IP == g.owned.PrivateIP.String()
	})
}

// checkEnding checks the state at rest as it is, then with every Service a guest, and then once all have left.
func (g *guestWorld) checkEnding() {
	g.stopFaults()
	g.allowTargets()
	g.setFirewall(firewall{})
	for _, k := range g.keys {
		if g.services[k] != nil {
			g.editService(k, "is managed again", fixtures.WithoutAnnotations("ignore", "paused"))
		}
	}
	g.settle()
	for _, k := range g.keys {
		g.checkOnlyGranted(k)
	}
	g.welcomeAll()
	g.settle()
	g.run(time.Hour)
	g.settle()
	g.checkAllServed()
	g.checkQuiet()

	if g.oneIn(2) {
		g.applying(func() { g.invited = false })(g.world)
	} else {
		for _, k := range g.keys {
			g.deleteService(k)
		}
	}
	g.settle()
	g.checkNoTrace()
	g.operator.kill()
}

func (g *guestWorld) checkOnlyGranted(k key) {
	s, b := g.services[k], g.host()
	if !wantsBalancer(s) {
		return
	}
	var open bool
	for _, l := range b.Services {
		if !hasNodePort(s, l.DestinationPort) {
			continue
		}
		if open = true; !g.give(l.ListenPort, k) && !g.unreleased[k] {
			g.failf("port %d leads to %s, and is not granted to it", l.ListenPort, k)
		}
		if g.modelOf(s).saysPrivate() && !b.PrivateOnly && !g.unreleased[k] {
			g.failf("%s says that it is private, and has port %d of a public host", k, l.ListenPort)
		}
	}
	if g.showsHost(s) && !open && len(g.sim.Balancers()) == 1 {
		g.failf("%s shows the host's address, where nothing listens for it", k)
	}
	lacks := slices.ContainsFunc(s.Spec.Ports, func(port corev1.ServicePort) bool { return port.Port != udpPort && !g.give(int(port.Port), k) })
	if g.note(restsNotGranted, reasonOf(s) == "PortNotGranted"); lacks && s.Annotations[prefix+guestOf] != "" && isReady(s) {
		g.failf("%s is ready, although one of its ports is not granted", k)
	}
}

// welcomeAll gives each Service a port of its own, and removes whatever could keep it from that.
func (g *guestWorld) welcomeAll() {
	for i, k := range g.keys {
		if g.services[k] == nil {
			g.createGuest(k)
		}
		g.editService(k, "is to be a guest", func(s *corev1.Service) {
			removeInvalid(s)
			unannotate(s, "node-selector", "lb-check-port", "lb-check-path")
			fixtures.Annotations(guestOf, g.reference(), consent, "true", "lb-public-interface", "true")(s)
			s.Spec.Type, s.Spec.LoadBalancerSourceRanges = corev1.ServiceTypeLoadBalancer, nil
			s.Spec.Ports = slices.DeleteFunc(s.Spec.Ports, func(port corev1.ServicePort) bool { return port.Port != tcpPorts[i] })
			if len(s.Spec.Ports) == 0 {
				s.Spec.Ports = []corev1.ServicePort{servicePort(tcpPorts[i])}
			}
		})
		g.setSlice(fixtures.EndpointSlice(k.Namespace, k.Name, "1", fixtures.Endpoint(g.machines[0].name())))
	}
	g.applying(func() {
		g.invited, g.targets, g.owned.Type = true, true, "lb31"
		for _, k := range g.keys {
			g.grantAll(k)
		}
	})(g.world)
}

func (g *guestWorld) checkAllServed() {
	b, first := g.host(), g.machines[0]
	reached := slices.ContainsFunc(b.Targets, first.answersOn)
	if !reached && first.server == 0 && !first.cordoned {
		g.failf("%s is no target of the host", first.name())
	}
	for i, k := range g.keys {
		listener, _ := listenerOn(b, int(tcpPorts[i]))
		if s := g.services[k]; reached && (!asksFor(s, listener) || !g.showsHost(s) || !isReady(s)) {
			g.failf("%s is not served as a guest: %s; the host is %s", k, describeService(s), describeBalancer(&b))
		}
	}
	g.note(endsAsGuest, reached)
	g.note(endsWithTwoGuests, reached && len(g.keys) > 1)
	for _, target := range g.addedTargets() {
		isNode := slices.ContainsFunc(g.machines, func(m *machine) bool { return m.joined && m.answersOn(target) })
		if !isNode && reached && len(g.unreleased) == 0 && !slices.Contains(g.promoted, target) {
			g.failf("%v is still a target, and no node", target)
		}
	}
}

// checkNoTrace excuses only what a Service left that lost its status or was deleted without robotlb.
func (g *guestWorld) checkNoTrace() {
	b := g.host()
	b.Targets = slices.DeleteFunc(b.Targets, func(t hetznersim.Target) bool {
		return !slices.Contains(g.owned.Targets, t) && (slices.Contains(g.promoted, t) || len(g.unreleased) > 0)
	})
	b.Services = slices.DeleteFunc(b.Services, func(l hetznersim.Service) bool {
		return slices.ContainsFunc(g.everGranted, func(known grants) bool { return g.unreleased[known.ports[l.ListenPort]] }) && g.holderOf(l.DestinationPort) == nil
	})
	if g.note(leavesNoTrace, len(g.unreleased) == 0); !reflect.DeepEqual(b, g.owned) {
		g.failf("the host is %s, and its owner made %s", describeBalancer(&b), describeBalancer(&g.owned))
	}
}
