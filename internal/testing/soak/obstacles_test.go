package soak

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// obstacle is a good reason for a Service not to be ready, and what its user would do about it.
type obstacle struct {
	holds bool
	// reason is what the condition says for it.
	reason string
	// optional says that the operator may also find a way around it.
	optional bool
	fix      func(*corev1.Service)
}

// obstacles takes the Service's balancer, or nil.
func (s serviceModel) obstacles(b *hetznersim.Balancer) []obstacle {
	var all []obstacle
	switch found := s.contradictions(); {
	case s.unreadable():
		all = []obstacle{{holds: true, reason: "InvalidAnnotation", fix: removeInvalid}}
	case len(found) > 0:
		all = []obstacle{{holds: true, reason: "ConflictingSettings", fix: found[0].fix}}
	case len(s.ports()) == 0:
		all = []obstacle{{holds: true, reason: "NoUsablePort", fix: func(s *corev1.Service) { s.Spec.Ports = append(s.Spec.Ports, servicePort(22)) }}}
	case b == nil:
		all = s.obstaclesToCreating()
	default:
		all = s.obstaclesToChanging(*b)
	}
	if b != nil && (s.w.looksHandMade(keyOf(s.Service), *b) || s.showsNoUseOf(*b)) && !s.on("allow-interruption") {
		all = slices.Insert(all, 0, obstacle{holds: s.closesPortOf(*b), reason: "ChangeHeldBack", optional: true, fix: fixtures.Annotations("allow-interruption", "true")})
	}
	switch stale := s.staleLabel(); {
	case b == nil:
		all = slices.Insert(all, 0, stale)
	case !s.w.proves(*b, s.Service):
		// A re-created Service has two balancers to choose from: its predecessor's, and the one that it names.
		stale.optional, stale.fix = true, func(service *corev1.Service) { delete(service.Annotations, hccmPrefix+"name") }
		all = slices.Insert(all, 0, stale)
	}
	return slices.DeleteFunc(all, func(o obstacle) bool { return !o.holds })
}

var (
	acceptRanges = fixtures.Annotations("ignore-source-ranges", "true")
	goPublic     = fixtures.Annotations("lb-public-interface", "true")
)

func (s serviceModel) closesPortOf(b hetznersim.Balancer) bool {
	return slices.ContainsFunc(b.Services, func(l hetznersim.Service) bool { return !isTest(l) && !hasPort(s.Service, l.ListenPort) })
}

// isHeldOff reports whether the Service holds back the hand-over of another tool's balancer, which it must then leave as it is.
func (s serviceModel) isHeldOff(b hetznersim.Balancer) bool {
	return s.showsNoUseOf(b) && !s.on("allow-interruption") && s.closesPortOf(b)
}

// showsNoUseOf is for another tool's balancer. A Service that publishes only a host name, and loses HCCM's finalizer
// before it is taken over, looks as if the balancer had just been handed to it.
func (s serviceModel) showsNoUseOf(b hetznersim.Balancer) bool {
	h := s.w.own[b.ID]
	showsAddress := slices.ContainsFunc(s.Status.LoadBalancer.Ingress, func(entry corev1.LoadBalancerIngress) bool { return entry.IP != "" })
	return h.relabelled || h.foreign && len(s.Finalizers) == 0 && !showsAddress && meta.FindStatusCondition(s.Status.Conditions, hccmCondition) == nil
}

// staysPrivate reports whether the Service has been private, and would be public by a default alone.
func (s serviceModel) staysPrivate() bool {
	return s.isPublicByDefault() && meta.IsStatusConditionTrue(s.Status.Conditions, "robotlb/Private")
}

func clearPlacement(s *corev1.Service) {
	unannotate(s, "lb-primary-ip", "lb-location")
	s.Spec.LoadBalancerIP = ""
}

// privateAddressTaken is for a balancer that an earlier Service of this name left behind, or that a hand-over has parted from the Service.
func (s serviceModel) privateAddressTaken(own int64) obstacle {
	return obstacle{reason: "NetworkUnusable", fix: without("lb-private-ip"), holds: slices.ContainsFunc(s.w.sim.Balancers(), func(b hetznersim.Balancer) bool {
		return b.ID != own && b.Network == s.network() && b.PrivateIP.String() == s.value("lb-private-ip")
	})}
}

func (s serviceModel) obstaclesToCreating() []obstacle {
	w, asked, address := s.w, s.value("balancer"), s.primaryIP()
	holder, taken := w.sim.BalancerNamed(s.balancerName())
	// A taken default name gets a suffix, unless its holder may be this Service's balancer from before a restore or a migration.
	doubtful := holder.Labels[labelCluster] == "" || w.setup.clusterName != "" && holder.Labels["robotlb/cluster-name"] == w.setup.clusterName
	assigned := slices.ContainsFunc(w.sim.PrimaryIPs(), func(ip hetznersim.PrimaryIP) bool { return ip.Addr.String() == address && ip.AssigneeID != 0 })
	return []obstacle{
		s.gaveBalancerAway(),
		s.privateAddressTaken(0),
		{holds: taken && (asked != "" || doubtful), reason: "BalancerConflict", fix: fixtures.Annotations("balancer", "own-"+strconv.Itoa(w.tally.reconciles)+"-"+s.Namespace+"-"+s.Name)},
		{holds: assigned || address == unselectedIP || address == autoDeleteIP, reason: "PrimaryIPUnavailable", fix: clearPlacement},
		{holds: address != "" && s.value("lb-location") == "fsn1", reason: "ConflictingSettings", fix: clearPlacement},
		{holds: s.restricted(), reason: "SourceRangesUnsupported", fix: acceptRanges},
		{holds: s.staysPrivate(), reason: "ExposureUnconfirmed", fix: goPublic},
	}
}

func (s serviceModel) obstaclesToChanging(b hetznersim.Balancer) []obstacle {
	w, size := s.w, cmp.Or(s.value("balancer-type"), "lb11")
	tooManyPorts := size == "lb11" && len(s.ports()) > typeLimits[size].listeners
	isPrivate, unclaimed := b.PrivateOnly && s.isPublicByDefault(), !w.claimed(s, b)
	refused := slices.ContainsFunc(s.candidates().all(), func(m *machine) bool {
		return slices.Contains(w.refused, m.internalIP()) || slices.Contains(w.refused, m.externalIP())
	})
	failedCertificate := slices.ContainsFunc(w.managedCertificates(keyOf(s.Service)), func(c hetznersim.Certificate) bool {
		return c.Issuance == hetznersim.IssuanceFailed
	})
	c, isTarget := s.candidates(), func(m *machine) bool { return m.isTargetOf(b) }
	wait := func(*corev1.Service) {}
	return []obstacle{
		{holds: s.inUnnamedNetwork(b), reason: "ConflictingSettings", fix: fixtures.Annotations("lb-network", "none")},
		// A node that is not Ready is enough if it is a target already.
		{holds: len(c.wanted) == 0, reason: "NoTargets", optional: slices.ContainsFunc(c.notReady, isTarget), fix: w.provideNode},
		s.privateAddressTaken(b.ID),
		{holds: !s.placementMatches(b), reason: "ImmutableSetting", fix: clearPlacement},
		{holds: tooManyPorts && b.Type == "lb11", reason: "TooManyPorts", fix: fixtures.Annotations("balancer-type", "auto")},
		{holds: tooManyPorts && b.Type != "lb11", reason: "ChangeHeldBack", fix: fixtures.Annotations("balancer-type", "auto")},
		{holds: s.restricted() && b.PrivateOnly && !s.privateOnly(), reason: "ChangeHeldBack", fix: acceptRanges},
		{holds: s.restricted() && (unclaimed || b.PrivateOnly && s.network() == 0), reason: "SourceRangesUnsupported", fix: acceptRanges},
		{holds: s.restricted(), reason: "SourceRangesNotEnforced", fix: acceptRanges},
		{holds: isPrivate && s.network() != 0 || s.staysPrivate() && !b.PrivateOnly && !unclaimed, reason: "ChangeHeldBack", fix: goPublic},
		{holds: isPrivate && s.network() == 0 || s.staysPrivate() && !b.PrivateOnly && unclaimed, reason: "ExposureUnconfirmed", fix: goPublic},
		{holds: w.switches.DowngradeRefused && size == "lb11" && b.Type != size, reason: "HetznerRefused", fix: fixtures.Annotations("balancer-type", b.Type)},
		{holds: failedCertificate, reason: "CertificateFailed", optional: true, fix: w.forceReconcile},
		{holds: s.needsInterruption(b), reason: "ChangeHeldBack", fix: fixtures.Annotations("allow-interruption", "true")},
		{holds: s.onlyReadyServerChangesAddress(b), reason: "ChangeHeldBack", optional: true, fix: fixtures.Annotations("allow-interruption", "true")},
		{holds: s.movesWithoutReadyNode(b), reason: "ChangeHeldBack", optional: true, fix: fixtures.Annotations("allow-interruption", "true")},
		{holds: len(c.wanted) == 0 && !s.attachmentUpToDate(b), reason: "ChangeHeldBack", optional: true, fix: w.provideNode},
		{holds: s.privateOnly() && w.hasSelector(b.ID), reason: "ChangeHeldBack", optional: true, fix: goPublic},
		{holds: refused, reason: "TargetRefused", optional: true, fix: wait},
		{holds: refused, reason: "ChangeHeldBack", optional: true, fix: wait},
		{holds: s.handOverLacksRoom(b) || s.handOverTurnsPublic(b) || s.handOverWouldReachAnother(b), reason: "ChangeHeldBack", optional: true, fix: fixtures.Annotations("allow-interruption", "true")},
		{holds: s.handOverLacksPods(b), reason: "ChangeHeldBack", optional: true, fix: w.provideNode},
		s.heldCheck(b),
		{holds: s.awaitsOwnFailingCheck(b), reason: "ChangeHeldBack", optional: true, fix: without("lb-check-port", "lb-check-path")},
		{holds: s.heldForHealth(b), reason: "ChangeHeldBack", optional: true, fix: w.provideHealthyNode},
	}
}

// needsInterruption reports whether every way from the balancer to the desired state leaves it without targets for a while.
func (s serviceModel) needsInterruption(b hetznersim.Balancer) bool {
	machines := s.machines()
	if s.on("allow-interruption") || len(machines) == 0 {
		return false
	}
	// A server cannot be a target by both its addresses.
	lone := func(inNetwork bool) bool {
		reachable := slices.DeleteFunc(slices.Clone(machines), func(m *machine) bool {
			_, exists := m.target(inNetwork)
			return !exists
		})
		return len(reachable) == 0 || len(reachable) == 1 && len(b.Targets) == 1 && reachable[0].server != 0 &&
			b.Targets[0] == hetznersim.Target{Server: reachable[0].server, UsePrivateIP: !inNetwork}
	}
	if s.moves(b) && s.privateTargets() {
		return s.privateOnly() || b.PrivateOnly || slices.ContainsFunc(b.Targets, hetznersim.Target.Private) && lone(false)
	}
	return lone(s.privateTargets())
}

// movesWithoutReadyNode reports whether no node with ready Pods has the public address that a move to another network needs.
func (s serviceModel) movesWithoutReadyNode(b hetznersim.Balancer) bool {
	return s.moves(b) && s.privateTargets() && !s.on("allow-interruption") && !slices.ContainsFunc(s.machines(), func(m *machine) bool {
		_, exists := m.target(false)
		return exists && s.placement().on(m) == readyPods
	}) && slices.ContainsFunc(s.machines(), func(m *machine) bool { return s.placement().on(m) == drainingPods })
}

// onlyReadyServerChangesAddress reports whether the one node with ready Pods is a cloud server that has to leave
// the balancer to join it by its other address. Nodes whose Pods are terminating do not cover that, and neither
// do those that the type has no slot for: docs/services.md promises a stable subset, whichever nodes have the Pods.
func (s serviceModel) onlyReadyServerChangesAddress(b hetznersim.Balancer) bool {
	placed, lacksSlots := s.placement(), len(s.machines()) > typeLimits[b.Type].targets
	ready := slices.DeleteFunc(s.machines(), func(m *machine) bool { return placed.on(m) != readyPods || lacksSlots && !m.isTargetOf(b) })
	return !s.on("allow-interruption") && len(ready) == 1 && ready[0].server != 0 &&
		slices.Contains(b.Targets, hetznersim.Target{Server: ready[0].server, UsePrivateIP: s.moves(b) || !s.privateTargets()})
}

// moves reports whether the balancer has to be detached and attached again.
func (s serviceModel) moves(b hetznersim.Balancer) bool {
	return s.network() != 0 && b.Network != 0 && !s.attachmentUpToDate(b)
}

func (w *world) provideNode(s *corev1.Service) {
	unannotate(s, "node-selector")
	s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyCluster
	if len(w.modelOf(s).machines()) == 0 {
		w.addMachine(false)
	}
}

// heldForHealth reports whether the targets that the Service needs next fail their checks while others serve.
func (s serviceModel) heldForHealth(b hetznersim.Balancer) bool {
	next := s.targets()
	if s.moves(b) {
		// A move goes by way of the public addresses.
		next = s.inNetworkOf(hetznersim.Balancer{}).targets()
	}
	return s.awaitsHealth(b, next) || s.heldWithoutAnswer(b)
}

// heldWithoutAnswer reports whether a change between private and public targets may stay held while no new target can pass: the firewall
// blocks their kind, or no running node has a ready Pod.
// During a move, a Pod on a node without a public address does not count, because the move goes by way of those.
func (s serviceModel) heldWithoutAnswer(b hetznersim.Balancer) bool {
	private := s.privateTargets() && !s.moves(b)
	otherKind := func(t hetznersim.Target) bool { return t.Private() != private }
	blocked := private && s.w.firewall.private || !private && s.w.firewall.public
	placed := s.placement()
	hasPod := func(m *machine) bool {
		_, hasPublicAddress := m.target(false)
		// A node that is leaving fails the check of kube-proxy's port.
		failsOwnCheck := m.leaving() && s.value("lb-check-port") == "10256"
		return placed.on(m) == readyPods && !m.down() && !failsOwnCheck && (hasPublicAddress || !s.moves(b))
	}
	return s.w.checksTakeTime && len(s.candidates().all()) > 0 && (blocked || !slices.ContainsFunc(s.machines(), hasPod)) && slices.ContainsFunc(b.Targets, otherKind)
}

// handOverLacksRoom reports whether the balancer has no free listener with which to test the Service's nodes.
func (s serviceModel) handOverLacksRoom(b hetznersim.Balancer) bool {
	return b.Labels["robotlb/hand-over"] != "" && len(s.ports()) >= typeLimits[b.Type].listeners && !s.on("allow-interruption")
}

// handOverTurnsPublic reports whether a hand-over cannot be tested, because the nodes need a public interface that is still off.
func (s serviceModel) handOverTurnsPublic(b hetznersim.Balancer) bool {
	return b.Labels["robotlb/hand-over"] != "" && b.PrivateOnly && !s.privateOnly() && !s.privateTargets() && !s.on("allow-interruption")
}

// handOverWouldReachAnother reports whether no target is a node any more, so that the first one would lead a port to the previous owner again.
func (s serviceModel) handOverWouldReachAnother(b hetznersim.Balancer) bool {
	h := s.w.handOver
	return h != nil && h.given.ID == b.ID && !s.on("allow-interruption") &&
		!slices.ContainsFunc(b.Targets, func(t hetznersim.Target) bool { return s.w.nodeOf(t) != nil }) &&
		slices.ContainsFunc(b.Services, func(l hetznersim.Service) bool {
			return s.w.services[h.from] != nil && hasNodePort(s.w.services[h.from], l.DestinationPort)
		})
}

// handOverLacksPods reports whether a listener may stay with the previous owner because no node has a ready Pod of the Service.
func (s serviceModel) handOverLacksPods(b hetznersim.Balancer) bool {
	placed := s.placement()
	return b.Labels["robotlb/hand-over"] != "" && s.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal &&
		!slices.ContainsFunc(s.machines(), func(m *machine) bool { return placed.on(m) == readyPods })
}

// awaitsOwnFailingCheck reports whether a hand-over, or a change between private and public targets, waits for a check that the Service
// asks for and no node can pass.
func (s serviceModel) awaitsOwnFailingCheck(b hetznersim.Balancer) bool {
	changes := b.Labels["robotlb/hand-over"] != "" || slices.ContainsFunc(b.Targets, func(t hetznersim.Target) bool { return t.Private() != s.privateTargets() })
	unserved := s.healthVerdict(b) == "False NoHealthyTargets"
	return changes && slices.ContainsFunc(s.ports(), func(p portModel) bool {
		listener, open := listenerOn(b, int(p.port.Port))
		// In HCCM mode, a listener keeps the header that no annotation asks for.
		garbled := (s.w.checksCarryHeader || unserved) && (p.on("lb-proxy-mode") || listener.ProxyProtocol)
		neverPasses := p.value("lb-check-path") == missingPath || p.value("lb-check-port") == closedPort ||
			p.value("lb-check-port") == "10256" && (garbled || s.w.firewall.kubeProxyPort)
		return neverPasses && (unserved || b.Labels["robotlb/hand-over"] != "" && (s.heldForHealth(b) || open && !asksFor(s.Service, listener)))
	})
}

// provideHealthyNode is for checks that fail although no firewall is in the way.
func (w *world) provideHealthyNode(s *corev1.Service) {
	if w.firewall == (firewall{}) {
		w.provideNode(s)
		w.addMachine(false)
	}
}
