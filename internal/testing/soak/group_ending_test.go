package soak

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"robotlb/internal/controller"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// checkEnding stops the faults and checks the state that the operator comes to rest in, first with
// whatever is still broken or contested, and then after the users have resolved that.
func (g *groupWorld) checkEnding() {
	g.pauseSome()
	g.stopFaults()
	g.allowTargets()
	if g.firewall.blocksAddresses() {
		g.setFirewall(firewall{})
	}
	g.restUnderRestraints(g.checkPausedNeighbours)
	for _, k := range g.keys {
		if ignored(g.services[k]) {
			g.world.switchIgnore(k)
		}
	}
	g.maybeBlockKubeProxy()
	for round := 0; g.err == nil; round++ {
		g.settle()
		g.outlastFormers()
		g.checkBalancers()
		blocked := g.checkMembers()
		if round == 0 || len(blocked) == 0 {
			g.checkQuiet()
		}
		if len(blocked) == 0 {
			if g.setFirewall(firewall{}); !g.retestRejected() {
				g.checkCertificatesLeft()
				break
			}
		}
		if round == maxRounds {
			g.failf("the obstacles of %v never end", blocked)
		}
		for _, k := range blocked {
			g.followAdvice(k)
		}
	}
	if g.oneIn(3) {
		g.checkRestore()
	}
	g.checkLastMembersGo()
	g.maybeSquatEverywhere()
	g.operator.kill()
}

// checkBalancers looks for orphans, and for listeners that lead nowhere.
func (g *groupWorld) checkBalancers() {
	for _, b := range g.sim.Balancers() {
		used := slices.ContainsFunc(g.keys, func(k key) bool {
			s := g.services[k]
			return wantsBalancer(s) && (g.shows(s, b) || listensFor(b, s) || placeAskedBy(s) == placeOf(b) || !isReady(s) && isLabelledFor(b, k))
		})
		switch {
		case retained(b) && len(b.Services)+len(b.Targets) > 0:
			g.failf("retained balancer %d is not empty: %s", b.ID, describeBalancer(&b))
		case !retained(b) && !used && !slices.ContainsFunc(g.keys, func(k key) bool { return g.unreleased[k] && isLabelledFor(b, k) }):
			g.failf("balancer %d is an orphan: %v", b.ID, b.Labels)
		case slices.ContainsFunc(g.served(b), isReady):
			g.checkListeners(b)
			g.checkSurplusCertificates(b)
		}
	}
}

func isLabelledFor(b hetznersim.Balancer, k key) bool {
	for _, value := range b.Labels {
		if value == k.Namespace+"."+k.Name {
			return true
		}
	}
	return placeOf(b) == place{key: k}
}

// checkListeners allows a stale listener only to a Service that says that something is wrong.
func (g *groupWorld) checkListeners(b hetznersim.Balancer) {
	for _, listener := range b.Services {
		s := g.destinationOf(listener)
		if !g.shows(s, b) && !slices.ContainsFunc(g.keys, func(k key) bool {
			return g.hasLedTo(listener, k) && wantsBalancer(g.services[k]) && !isReady(g.services[k])
		}) {
			g.failf("port %d of balancer %d serves no Service", listener.ListenPort, b.ID)
		}
	}
}

// checkMembers returns the Services that are not ready. Each must have a cause of its own for that.
func (g *groupWorld) checkMembers() (blocked []key) {
	for _, k := range g.keys {
		if b, found := g.balancerShownBy(g.services[k]); found && wantsBalancer(g.services[k]) {
			g.checkChecksAtRest(g.modelOf(g.services[k]), b)
		}
		switch s := g.services[k]; {
		case s == nil:
		case !wantsBalancer(s):
			if slices.Contains(s.Finalizers, finalizer) {
				g.failf("%s was not released: %s", k, describeService(s))
			}
		case conditionOf(s) == nil:
			g.failf("%s has no condition", k)
		case isReady(s):
			g.checkReady(g.modelOf(s))
		default:
			g.checkBlocked(g.modelOf(s))
			blocked = append(blocked, k)
		}
	}
	return blocked
}

func (g *groupWorld) checkReady(s serviceModel) {
	k := keyOf(s.Service)
	b, found := g.balancerBehind(s.Service, g.sim.Balancers())
	if !found || !g.shows(s.Service, b) || placeOf(b) != placeAskedBy(s.Service) {
		g.failf("%s is ready, and its address %v is not that of the balancer that it asks for", k, ingressOf(s.Service))
		return
	}
	if !b.PrivateOnly && s.privateOnly() || s.restricted() {
		g.failf("%s is ready on balancer %d, which lets in clients that it wants to keep out", k, b.ID)
	}
	for _, port := range s.ports() {
		listener, _ := listenerOn(b, int(port.port.Port))
		if !asksFor(s.Service, listener) || listener.Protocol != port.protocol() || listener.ProxyProtocol != port.on("lb-proxy-mode") {
			g.failf("%s is ready, and port %d of balancer %d is %+v", k, port.port.Port, b.ID, listener)
		}
		g.checkPresented(port, b, listener)
		if want := port.checkAtRest(port.listener(nil), b); !reflect.DeepEqual(want, listener.HealthCheck) {
			g.failf("%s is ready, and port %d of balancer %d has the check %+v instead of %+v", k, port.port.Port, b.ID, listener.HealthCheck, want)
		}
	}
	g.checkNotPublic(s)
	g.checkTraffic(s, b)
	g.checkServers(s, b)
	g.tally.compared++
	for _, other := range g.neighbours(k) {
		g.note(endsShared, true)
		g.note(endsWithBothPolicies, other.Spec.ExternalTrafficPolicy != s.Spec.ExternalTrafficPolicy)
		g.note(endsBesideBroken, g.modelOf(other).broken())
	}
}

// checkTraffic requires that the balancer sends to every node that the Service needs, and to none that would drop its requests.
func (g *groupWorld) checkTraffic(s serviceModel, b hetznersim.Balancer) {
	answers, k := g.answers(), keyOf(s.Service)
	for _, m := range g.machines {
		i := slices.IndexFunc(b.Targets, m.answersOn)
		if i < 0 {
			if s.needs(m) {
				g.failf("%s is ready, and balancer %d lacks %s", k, b.ID, m.name())
			}
			continue
		}
		if m.cordoned && s.placement() == nil && !g.mayKeepCordoned(b, m) {
			g.failf("%s is ready, and balancer %d still has the cordoned %s", k, b.ID, m.name())
		}
		for _, listener := range b.Services {
			passes := asksFor(s.Service, listener) && answers(b, b.Targets[i], listener)
			if asksFor(s.Service, listener) && (s.needs(m) && !passes && s.value("lb-check-path") != missingPath || passes && s.placement().on(m) == noPods) {
				g.failf("the health check for port %d of %s is wrong about %s", listener.ListenPort, k, m.name())
			}
		}
	}
}

// mayKeepCordoned reports whether some member may need a cordoned node. It judges only a balancer whose members are all ready and have no selector.
func (g *groupWorld) mayKeepCordoned(b hetznersim.Balancer, m *machine) bool {
	return slices.ContainsFunc(g.keys, func(k key) bool {
		member := g.services[k]
		if member == nil || !g.shows(member, b) && placeAskedBy(member) != placeOf(b) && !isLabelledFor(b, k) {
			return false
		}
		s := g.modelOf(member)
		return !isReady(member) || s.value("ignore") != "" || s.value("node-selector") != "" || s.needs(m) || s.placement().on(m) == drainingPods
	})
}

// checkServers requires that the cloud servers among a ready member's targets are nodes, and are reached through the balancer's network if it has one.
// The kind of address is kept while the member that gives the settings waits for the balancer to turn private.
func (g *groupWorld) checkServers(s serviceModel, b hetznersim.Balancer) {
	source := g.services[memberIn(b, labelSettingsFrom)]
	keepsKind := wantsBalancer(source) && g.modelOf(source).saysPrivate() && !b.PrivateOnly
	for _, target := range b.Targets {
		if target.Server == 0 || slices.ContainsFunc(g.served(b), func(member *corev1.Service) bool { return !isReady(member) }) {
			continue
		}
		if g.nodeOf(target) == nil || target.UsePrivateIP != (b.Network != 0) && !keepsKind {
			g.failf("%s is ready, and balancer %d has the target %v", keyOf(s.Service), b.ID, targetNames([]hetznersim.Target{target}))
		}
		g.note(endsSharedWithServer, len(g.neighbours(keyOf(s.Service))) > 0)
	}
}

func (g *groupWorld) checkBlocked(s serviceModel) {
	k, condition := keyOf(s.Service), conditionOf(s.Service)
	g.tally.obstacles[condition.Reason]++
	if !g.hasCause(s, condition.Reason) {
		g.failf("%s has no cause to say %s: %s", k, condition.Reason, condition.Message)
	}
	g.checkNotPublic(s)
	// One that is broken or denied keeps its last status, and so does one whose balancer is gone or its own.
	b, _ := g.sim.Balancer(g.published[s.UID])
	if _, found := g.balancerBehind(s.Service, g.sim.Balancers()); len(ingressOf(s.Service)) > 0 && placeOf(b).shared && !found && !s.broken() && !denied(s.Service) {
		g.failf("%s shows the address %v, where nothing listens for it", k, ingressOf(s.Service))
	}
}

func (g *groupWorld) hasCause(s serviceModel, reason string) bool {
	switch reason {
	case "InvalidAnnotation", "ConflictingSettings":
		return s.broken()
	case "SourceRangesUnsupported", "SourceRangesNotEnforced":
		return s.restricted()
	case "ExposureUnconfirmed":
		// A re-created Service finds its predecessor's private balancer. A member is on one even if it has no port there.
		return s.staysPrivate() || s.isPublicByDefault() && slices.ContainsFunc(g.sim.Balancers(), func(b hetznersim.Balancer) bool {
			return b.PrivateOnly && (b.Labels["robotlb/service-namespace"] == s.Namespace && b.Labels["robotlb/service-name"] == s.Name ||
				isLabelledFor(b, keyOf(s.Service)) && placeOf(b) != placeAskedBy(s.Service))
		})
	case "PolicyDenied":
		return denied(s.Service)
	case "CertificateFailed":
		return slices.ContainsFunc(g.sim.Certificates(), func(c hetznersim.Certificate) bool {
			return c.Issuance == hetznersim.IssuanceFailed && slices.Contains(s.domainLists(), strings.Join(c.Domains, ","))
		})
	case "NoUsablePort":
		return len(s.ports()) == 0
	case "NoTargets", "ChangeHeldBack":
		// Without a node that could take over, the previous targets are kept.
		if lacksNodes := !slices.ContainsFunc(g.machines, s.needs); lacksNodes || reason == "NoTargets" {
			return lacksNodes
		}
	}
	return slices.ContainsFunc(g.sim.Balancers(), func(b hetznersim.Balancer) bool {
		return (isLabelledFor(b, keyOf(s.Service)) || placeOf(b) == placeAskedBy(s.Service)) && g.isInTheWay(b, s, reason)
	})
}

func (g *groupWorld) isInTheWay(b hetznersim.Balancer, s serviceModel, reason string) bool {
	lacks := func(port portModel, taken bool) bool {
		listener, open := listenerOn(b, int(port.port.Port))
		return open == taken && !asksFor(s.Service, listener)
	}
	lacksRoom := len(b.Services) == typeLimits[b.Type].listeners && slices.ContainsFunc(s.ports(), func(port portModel) bool { return lacks(port, false) })
	switch reason {
	case "PortTaken":
		// On a full balancer, the port may be kept for an older member that waits for it too.
		return lacksRoom || slices.ContainsFunc(s.ports(), func(port portModel) bool { return lacks(port, true) || g.isKeptForBroken(b, port.port.Port) })
	case "TooManyPorts":
		// Ports that are closed for another cause need room too.
		others := slices.DeleteFunc(slices.Clone(b.Services), func(l hetznersim.Service) bool { return isTest(l) || asksFor(s.Service, l) })
		return lacksRoom || len(s.ports())+len(others) > typeLimits[b.Type].listeners
	case "HetznerRefused":
		return g.switches.DowngradeRefused && b.Type != "lb11"
	case "SharingRefused":
		return placeOf(b).shared && (s.privateOnly() && !b.PrivateOnly || s.network() != 0 && s.network() != b.Network)
	case "ChangeHeldBack":
		heldMove := placeOf(b) != placeAskedBy(s.Service) && !s.on(consent)
		g.note(moveHeld, heldMove)
		// A private-only balancer cannot change its network without an interruption, and a type does not shrink below what is in use.
		return heldMove || s.heldCheck(b).holds || g.waitsForSecondNode(b, s) || s.staysPrivate() || b.PrivateOnly && (!s.privateOnly() || s.network() != b.Network) || len(b.Services) > typeLimits["lb11"].listeners
	}
	return false
}

func (g *groupWorld) waitsForSecondNode(b hetznersim.Balancer, s serviceModel) bool {
	return s.changesKindOfTargets(b) && slices.ContainsFunc(g.keys, func(k key) bool {
		return wantsBalancer(g.services[k]) && isLabelledFor(b, k) && g.modelOf(g.services[k]).hangsOnOneServer()
	})
}

// giveSecondNode lets a cloud server change its address without an interruption.
func (g *groupWorld) giveSecondNode() {
	for _, k := range g.keys {
		if s := g.services[k]; wantsBalancer(s) && g.modelOf(s).hangsOnOneServer() {
			g.addMachine(false)
			g.editService(k, "uses every node", g.provideNode)
		}
	}
}

// isKeptForBroken reports whether a port without a listener still has a holder, which cannot open it until it is repaired or allowed, its certificate is issued, or the balancer is private.
func (g *groupWorld) isKeptForBroken(b hetznersim.Balancer, port int32) bool {
	holder := g.services[portHolder(b, int(port))]
	return wantsBalancer(holder) && (g.modelOf(holder).broken() || g.modelOf(holder).restricted() || denied(holder) ||
		g.hasCause(g.modelOf(holder), "CertificateFailed") || g.modelOf(holder).saysPrivate() && !b.PrivateOnly)
}

// followAdvice makes the edit that the Service's condition asks for.
func (g *groupWorld) followAdvice(k key) {
	reason := conditionOf(g.services[k]).Reason
	if reason == "ChangeHeldBack" && !slices.ContainsFunc(g.machines, g.modelOf(g.services[k]).needs) {
		reason = "NoTargets"
	}
	// A move away from the balancer that refuses the Service cannot end before it has a port.
	if reason == "SharingRefused" && len(g.modelOf(g.services[k]).ports()) == 0 {
		reason = "NoUsablePort"
	}
	if b, found := g.balancerShownBy(g.services[k]); found && reason == "ChangeHeldBack" {
		if held := g.modelOf(g.services[k]).heldCheck(b); held.holds {
			g.editService(k, "follows the advice for its health check", held.fix)
			return
		}
	}
	if reason == "ChangeHeldBack" {
		g.giveSecondNode()
	}
	g.editService(k, "follows the advice for "+reason, func(s *corev1.Service) {
		switch reason {
		case "InvalidAnnotation", "ConflictingSettings":
			removeInvalid(s)
			for _, mistake := range g.modelOf(s).contradictions() {
				mistake.fix(s)
			}
		case "SourceRangesUnsupported", "SourceRangesNotEnforced":
			s.Spec.LoadBalancerSourceRanges = nil
		case "ExposureUnconfirmed":
			goPublic(s)
		case "NoUsablePort", "PortTaken", "TooManyPorts":
			fixtures.ServicePorts(servicePort(int32(7000 + slices.Index(g.keys, k))))(s)
			annotate(s, "balancer-type", "auto")
		case "CertificateFailed":
			g.forceReconcile(s)
		case "HetznerRefused":
			annotate(s, "balancer-type", "lb21")
		case "PolicyDenied":
			annotate(s, sharedBalancer, "cluster:edge")
		case "NoTargets":
			unannotate(s, "node-selector")
			s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyCluster
		default:
			g.acceptBalancer(s, reason)
		}
	})
	if reason == "TooManyPorts" {
		for _, other := range g.keys {
			if wantsBalancer(g.services[other]) {
				g.editService(other, "lets its balancer grow", fixtures.Annotations("balancer-type", "auto"))
			}
		}
	}
}

// acceptBalancer agrees to a move, or else to the public interface and the network that the balancer has.
func (g *groupWorld) acceptBalancer(s *corev1.Service, reason string) {
	// A Service that is refused by the balancer which it has asked to leave is told to allow the move.
	leaving := reason == "SharingRefused" && slices.ContainsFunc(g.sim.Balancers(), func(b hetznersim.Balancer) bool {
		return !retained(b) && isLabelledFor(b, keyOf(s)) && placeOf(b) != placeAskedBy(s)
	})
	if (reason == "ChangeHeldBack" || leaving) && !g.modelOf(s).on(consent) {
		annotate(s, consent, "true")
		return
	}
	annotate(s, "balancer-type", "auto")
	annotate(s, "lb-public-interface", "true")
	annotate(s, "lb-network", "none")
	for _, b := range g.sim.Balancers() {
		if b.PrivateOnly && !retained(b) && placeOf(b) == placeAskedBy(s) {
			annotate(s, "lb-public-interface", "false")
			annotate(s, "lb-network", g.modelOf(s).inNetworkOf(b).value("lb-network"))
		}
	}
}

// checkQuiet requires that neither a resync nor a restart writes to Hetzner.
func (g *groupWorld) checkQuiet() {
	g.logf("a resync and a restart should write nothing")
	g.sim.ResetRequests()
	g.run(resync + time.Minute)
	if g.oneIn(2) {
		g.crash()
		g.run(time.Minute)
	}
	for _, request := range g.sim.Requests() {
		// A downgrade that Hetzner refuses is retried like any failed step. A broken annotation takes its place in the condition.
		refused := g.anySays("HetznerRefused") || g.switches.DowngradeRefused && g.anySays("InvalidAnnotation") && strings.Contains(request.Body, `"lb11"`)
		if request.Write && (request.Op != hetznersim.OpChangeType || !refused) {
			g.failf("%s was sent with nothing to do", request.Op)
		}
	}
}

func (g *groupWorld) anySays(reason string) bool {
	return slices.ContainsFunc(g.keys, func(k key) bool { return reasonOf(g.services[k]) == reason })
}

// checkRestore gives every Service a new UID and new nodePorts while the operator is down. Each must get its balancer back.
func (g *groupWorld) checkRestore() {
	g.crash()
	had := map[key]int64{}
	for _, k := range g.keys {
		if s := g.services[k]; wantsBalancer(s) {
			// docs/sharing.md says that a restore within the hour after a move brings the old address back.
			if !g.hasOrphanOfItsName(s) && meta.FindStatusCondition(s.Status.Conditions, "robotlb/FormerAddress") == nil {
				had[k] = g.published[s.UID]
			}
			g.note(restoresGroup, len(g.neighbours(k)) > 0)
			g.forceRecreate(k)
		}
	}
	g.settle()
	g.checkBalancers()
	g.checkMembers()
	for _, k := range sortedKeys(had) {
		// Without nodes for it, a Service that looks new is not served yet.
		if s := g.services[k]; g.published[s.UID] != had[k] && slices.ContainsFunc(g.machines, g.modelOf(s).needs) {
			g.failf("%s was on balancer %d before the restore: %s", k, had[k], describeService(s))
		}
	}
}

// hasOrphanOfItsName is true of a member whose vanished predecessor's create arrived late. Once the status is lost, nothing
// tells that from a Service on its own balancer whose move is held, so a restore may give it either.
func (g *groupWorld) hasOrphanOfItsName(s *corev1.Service) bool {
	return slices.ContainsFunc(g.sim.Balancers(), func(b hetznersim.Balancer) bool {
		return placeOf(b) == place{key: keyOf(s)} && !retained(b) && b.Labels[labelUID] != string(s.UID)
	})
}

// checkLastMembersGo deletes the Services in any order. A balancer stays only if one of its members asks for that.
func (g *groupWorld) checkLastMembersGo() {
	// Few histories end by chance with members that disagree on that.
	if k := pick(g.world, g.keys...); len(g.neighbours(k)) > 0 {
		g.editService(k, "is edited", fixtures.Annotations("deletion-policy", "retain"))
		g.settle()
	}
	wanted := map[int64]key{}
	for _, k := range g.keys {
		if b, found := g.balancerShownBy(g.services[k]); found && g.modelOf(g.services[k]).retains() {
			wanted[b.ID] = cmp.Or(wanted[b.ID], k)
		}
	}
	for _, i := range g.rand.Perm(len(g.keys)) {
		if k := g.keys[i]; g.services[k] != nil {
			g.deleteService(k)
			g.run(pick(g.world, 0, time.Second, time.Minute))
		}
	}
	g.deleteEverything()
	g.checkBalancers()
	g.checkCertificatesLeft()
	for id, k := range wanted {
		b, exists := g.sim.Balancer(id)
		if !exists {
			g.failf("balancer %d was deleted, which %s wanted retained", id, k)
		}
		g.note(retainsShared, placeOf(b).shared)
	}
	g.checkEntries(controller.Entries{})
}
