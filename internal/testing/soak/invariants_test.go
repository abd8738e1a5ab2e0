package soak

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/hetznersim"
)

// ownership is the history's own record of which Service owns what. It does not rely on the operator's labels.
type ownership struct {
	// own holds the balancers that are, or were, a Service's. The operator must not touch any other.
	own map[int64]*ownedBalancer
	// abandoned holds the UIDs of Services that lost the finalizer to a user or to robotlb/ignore, and so may leave a balancer behind.
	abandoned map[string]bool
	// leftAlone holds, by UID, the balancer that a Service had when the operator stopped serving it for robotlb/ignore.
	leftAlone map[string]int64
	// orderedFor holds the Service in whose reconcile each certificate appeared.
	orderedFor map[int64]key
	// writes counts the operator's writes to Hetzner and to Kubernetes.
	writes int
}

func newOwnership() ownership {
	return ownership{own: map[int64]*ownedBalancer{}, abandoned: map[string]bool{}, leftAlone: map[string]int64{}, orderedFor: map[int64]key{}}
}

type ownedBalancer struct {
	owner key
	// addresses holds every address that the balancer has had.
	addresses []netip.Addr
	// unproven is a Rust robotlb's balancer whose Service lost its UID or status before the adoption,
	// or one from HCCM that has no label of robotlb's yet.
	unproven bool
	// addressCleared says that its Service's status lost the address before robotlb had labelled it.
	addressCleared bool
	// relabelled is another tool's that somebody has handed to a re-created Service, which has never used it.
	relabelled bool
	// foreign is one that another tool made, and HCCM used.
	foreign bool
	// replaced is one whose Service was handed another.
	replaced bool
	// unseen is true if it was edited by hand since the operator last read it, and edited if it ever was.
	unseen, edited bool
	// lost says that it went, or is going, without the operator having cleaned up its certificates first.
	lost bool
	// An action takes effect later than its request, so these keep what was true at the request.
	mayEmpty, deleteRequested bool
	// detachesEmpty says that a detach was sent while it had no targets. docs/safety.md lets that take along those that come meanwhile.
	detachesEmpty bool
	// empty says that it lacks targets or listeners. filling says that it has since the operator last came to rest.
	empty, filling          bool
	lastWrite, lastAddition time.Time
	// addedBy is the process that ran at the last addition.
	addedBy *process
	reads   healthReads
}

func newOwnedBalancer(owner key, b hetznersim.Balancer) *ownedBalancer {
	return &ownedBalancer{owner: owner, addresses: []netip.Addr{b.IPv4.Addr, b.IPv6.Addr, b.PrivateIP}, empty: carriesNothing(b), filling: carriesNothing(b)}
}

func carriesNothing(b hetznersim.Balancer) bool { return len(b.Targets) == 0 || len(b.Services) == 0 }

// balancersOf lists the balancers that a Service of this name can be expected to find.
func (w *world) balancersOf(k key) []hetznersim.Balancer {
	var found []hetznersim.Balancer
	for _, b := range w.sim.Balancers() {
		if h := w.own[b.ID]; h != nil && h.owner == k && !h.replaced && (!h.unproven || w.proves(b, w.services[k])) {
			found = append(found, withoutSelectors(b))
		}
	}
	return found
}

func (w *world) proves(b hetznersim.Balancer, s *corev1.Service) bool {
	return s != nil && cmp.Or(b.Labels[labelUID], when(b.Labels[labelCluster] == "", b.Labels[labelHCCM])) == string(s.UID)
}

// loseOwnershipProof comes before a Service loses its status, and perhaps its UID.
func (w *world) loseOwnershipProof(k key, uidToo bool) {
	for _, b := range w.balancersOf(k) {
		w.own[b.ID].addressCleared = b.Labels[labelCluster] == ""
		if b.Labels[labelCluster] == "" && (uidToo || b.Labels[labelUID] == "" || w.looksHandMade(k, b)) {
			w.own[b.ID].unproven = true
		}
	}
}

func (w *world) noteOrder() {
	for _, certificate := range w.sim.Certificates() {
		if _, known := w.orderedFor[certificate.ID]; !known && certificate.Managed {
			w.orderedFor[certificate.ID] = w.operator.current.key
			// The Service wants its balancer again, while an earlier delete is stuck and may yet succeed.
			if h := w.balancerOf(certificate); h != nil && h.deleteRequested && w.sim.RunningActions() > 0 {
				h.lost = true
			}
			w.tally.changes[string(hetznersim.OpCreateCertificate)]++
		}
	}
}

func (w *world) noteRead() {
	// When an action ends, its result overwrites the cached balancer, so a read during the action may be lost.
	if w.polling() {
		return
	}
	for _, h := range w.own {
		h.unseen = false
	}
}

// allows reports whether the Service, as it was at any moment of the reconcile, satisfies the predicate.
// Any version counts, because an edit cannot stop a request that is already in flight. The nodes and endpoints are those
// that the operator's watches have delivered.
func (w *world) allows(reason func(serviceModel) bool) bool {
	return slices.ContainsFunc(w.operator.current.versions, func(s *corev1.Service) bool {
		return s != nil && !ignored(s) && reason(serviceModel{s, w, &w.operator.cache.seen})
	})
}

func (w *world) isDeleting(id int64) bool { return w.own[id] != nil && w.own[id].deleteRequested }

func released(s serviceModel) bool { return !wantsBalancer(s.Service) }

// checkRequest checks a write before Hetzner receives it. A forbidden write fails the history even if a fault stops it.
func (w *world) checkRequest(request hetznersim.Request, idle bool) {
	k := w.operator.current.key
	w.checkNotIgnored(request)
	w.checkTakeOverRequest(request)
	if request.Op == hetznersim.OpCreateBalancer && !w.allows(func(s serviceModel) bool { return !s.broken() }) {
		w.failf("%s was sent for %s, whose annotations are invalid or contradict each other", request.Op, k)
	}
	if request.BalancerID == 0 {
		return
	}
	h := w.own[request.BalancerID]
	if h == nil || h.owner != k {
		w.failf("%s was sent for %s to balancer %d, which it does not own", request.Op, k, request.BalancerID)
		return
	}
	b, exists := w.sim.Balancer(request.BalancerID)
	if !exists {
		return
	}
	b, h.lastWrite = withoutSelectors(b), request.Time
	if idle {
		h.mayEmpty, h.deleteRequested, h.detachesEmpty = false, false, false
	}
	h.detachesEmpty = h.detachesEmpty || request.Op == hetznersim.OpDetachFromNetwork && len(b.Targets) == 0
	// If a listener that was added late overtakes this, the balancer is never empty, which the operator cannot know.
	h.filling = h.filling || request.Op == hetznersim.OpDeleteService && len(b.Services) == 1
	// A server that is the only target changes to its private address once the public ports are closed.
	switchesIdle := w.allows(serviceModel.saysPrivate) && len(slices.DeleteFunc(slices.Clone(b.Services), isTest)) == 0 && len(b.Targets) == 1 && b.Targets[0].Server != 0
	h.mayEmpty = h.mayEmpty || h.unseen || switchesIdle || w.allows(func(s serviceModel) bool { return released(s) || s.on("allow-interruption") })
	h.deleteRequested = h.deleteRequested || request.Op == hetznersim.OpDeleteBalancer
	if violation := cmp.Or(w.hccmViolationBy(request, b, h), w.violationBy(request, b, h.unseen), w.heldViolationBy(request, b, h.unseen), w.targetViolationBy(request, b, h)); violation != "" {
		w.failf("%s was sent to balancer %d, but %s %s", request.Op, b.ID, k, violation)
	}
}

var testListener = regexp.MustCompile(`"listen_port":655[23]\d,"destination_port":9,`)

func (w *world) violationBy(request hetznersim.Request, b hetznersim.Balancer, unseen bool) string {
	switch request.Op {
	case hetznersim.OpDeleteBalancer:
		return when(!w.allows(func(s serviceModel) bool { return released(s) && (!s.retains() || w.mayNotRetain(s.Service)) }), "wants it kept")
	case hetznersim.OpEnablePublicInterface:
		return when(!w.allows(func(s serviceModel) bool { return s.saysPublic() && !s.restricted() }), "must not become public")
	case hetznersim.OpAddService:
		// A test listener forwards to the discard port, and so exposes nothing.
		mayOpen := func(s serviceModel) bool { return !s.restricted() && (b.PrivateOnly || unseen || !s.privateOnly()) }
		return when(!testListener.MatchString(request.Body) && !w.allows(mayOpen), "has source ranges, or is private-only and the balancer still public")
	case hetznersim.OpDetachFromNetwork:
		return when(!unseen && !w.allows(func(s serviceModel) bool { return s.network() == 0 || !s.attachmentUpToDate(b) }), "has the private address that it asks for")
	case hetznersim.OpChangeType:
		// A retry may ask for the type that a stuck action has just brought about, which changes nothing.
		changes := !strings.Contains(request.Body, `"`+b.Type+`"`)
		return when(changes && !unseen && !w.allows(func(s serviceModel) bool {
			return s.value("balancer-type") != "auto" || b.Type == "lb11" && s.outgrows(b)
		}), "has the type auto and is large enough")
	default:
		return ""
	}
}

// outgrows does not count the nodes on standby, which have no claim to a slot.
func (s serviceModel) outgrows(b hetznersim.Balancer) bool {
	c, room := s.candidates(), typeLimits[b.Type]
	return s.broken() || !s.attachmentUpToDate(b) || len(s.ports()) > room.listeners || len(c.wanted)+len(c.notReady) > room.targets
}

func mayGoPublic(s serviceModel) bool { return !s.privateOnly() && !s.restricted() }

// checkChange checks the invariants on every change of every balancer.
func (w *world) checkChange(change hetznersim.Change) {
	before, after := change.Before, change.After
	either := after
	if after == nil {
		either = before
	}
	if w.tracing {
		w.logf("      = balancer %d, by %s: %s", either.ID, change.Cause, describeBalancer(after))
	}
	if before == nil && change.Cause != hetznersim.OpConsole {
		w.checkCreation(after)
	}
	h := w.own[either.ID]
	if h == nil {
		return
	}
	h.addresses = append(h.addresses, either.IPv4.Addr, either.IPv6.Addr, either.PrivateIP)
	if before != nil && after != nil {
		if slices.ContainsFunc(before.Targets, isSelector) && !slices.ContainsFunc(after.Targets, isSelector) && change.Cause != hetznersim.OpConsole {
			w.failf("balancer %d lost its label selector", after.ID)
		}
		before, after = new(withoutSelectors(*before)), new(withoutSelectors(*after))
		h.noteTargets(*before, *after)
		if len(after.Targets) > len(before.Targets) {
			h.lastAddition, h.addedBy = change.Time, w.operator
		}
	}
	if change.Cause == hetznersim.OpConsole {
		h.unseen, h.edited, h.mayEmpty, h.lost = true, true, true, h.lost || after == nil
		return
	}
	w.tally.changes[string(change.Cause)]++
	switch {
	case after == nil:
		w.checkPrimaryIPs()
	case before != nil:
		w.checkEdit(h, before, after)
	}
}

func (h *ownedBalancer) noteTargets(before, after hetznersim.Balancer) {
	h.empty = carriesNothing(after)
	h.filling = h.filling || h.empty
	for _, target := range before.Targets {
		if !slices.Contains(after.Targets, target) {
			h.reads.forget(target)
		}
	}
}

func (w *world) checkCreation(b *hetznersim.Balancer) {
	k := w.operator.current.key
	for _, other := range w.balancersOf(k) {
		if h := w.own[other.ID]; !h.deleteRequested && (!h.unproven || other.Labels[labelHCCM] != "") {
			w.failf("balancer %d is a duplicate of %s's balancer %d", b.ID, k, other.ID)
		}
	}
	w.own[b.ID] = newOwnedBalancer(k, *b)
	// A new balancer starts with all eligible nodes, also those that its create request could not take.
	w.own[b.ID].filling = true
	switch {
	case !w.allows(func(s serviceModel) bool { return !released(s) && slices.Contains(s.Finalizers, finalizer) }):
		w.failf("balancer %d was created for %s, which wants none or has no finalizer", b.ID, k)
	case !w.allows(func(s serviceModel) bool { return !s.restricted() && (b.PrivateOnly || !s.privateOnly()) }):
		w.failf("balancer %d was created for %s, and lets in clients that it wants to keep out", b.ID, k)
	case !w.allows(func(s serviceModel) bool { return s.placementMatches(*b) }):
		w.failf("balancer %d was created in %s with %s, which %s does not ask for", b.ID, b.Location, b.IPv4.Addr, k)
	case b.IPv4.Addr.String() == unselectedIP:
		w.failf("%s got a Primary IP that is not open to Services", k)
	}
}

func (s serviceModel) placementMatches(b hetznersim.Balancer) bool {
	location, address := s.value("lb-location"), s.primaryIP()
	return (location == "" || location == b.Location) && (address == "" || address == b.IPv4.Addr.String())
}

func (w *world) checkEdit(h *ownedBalancer, before, after *hetznersim.Balancer) {
	if after.Labels[labelCluster] == clusterID {
		h.unproven = false
	}
	switch {
	case h.isWronglyEmptied(before, after):
		w.failf("balancer %d of %s was left without targets", after.ID, h.owner)
	case before.Protected && !after.Protected:
		w.failf("balancer %d lost its delete protection", after.ID)
	case before.Name != after.Name && !w.mayRename(after.Name):
		w.failf("balancer %d was renamed", after.ID)
	case before.Labels[labelByHand] != after.Labels[labelByHand] && !h.unseen:
		w.failf("balancer %d lost a label that was set by hand", after.ID)
	case !retained(*before) && retained(*after) && !w.mayRetain(h, *after):
		w.failf("balancer %d was retained, which %s does not ask for", after.ID, h.owner)
	}
}

func (h *ownedBalancer) isWronglyEmptied(before, after *hetznersim.Balancer) bool {
	return len(before.Targets) > 0 && len(after.Targets) == 0 && !h.mayEmpty && (!h.detachesEmpty || before.Network == after.Network)
}

func (w *world) mayRetain(h *ownedBalancer, b hetznersim.Balancer) bool {
	return w.allows(func(s serviceModel) bool {
		forbidden := w.mayNotRetain(s.Service) && len(w.operator.current.rules) == 1
		return released(s) && (s.retains() && !forbidden || b.Protected || h.unseen || w.handOver.wasAbandoned(b.ID))
	})
}

func (w *world) checkPrimaryIPs() {
	existing := w.sim.PrimaryIPs()
	for _, address := range primaryIPs {
		if !slices.ContainsFunc(existing, func(ip hetznersim.PrimaryIP) bool { return ip.Addr.String() == address }) {
			w.failf("Primary IP %s was deleted", address)
		}
	}
}

// checkServiceWrite checks a write of the operator to a Service. after is nil if the write completed its deletion.
func (w *world) checkServiceWrite(before, after *corev1.Service) {
	k := keyOf(before)
	if after == nil {
		after = &corev1.Service{}
	}
	if ignored(before) {
		w.checkWriteToIgnored(before, after)
		return
	}
	w.checkTakeOverWrite(before, after)
	if !slices.Contains(before.Finalizers, finalizer) && slices.Contains(after.Finalizers, finalizer) {
		delete(w.abandoned, string(after.UID))
	}
	if slices.Contains(before.Finalizers, otherFinalizer) != slices.Contains(after.Finalizers, otherFinalizer) {
		w.failf("the operator changed another controller's finalizer on %s", k)
	}
	if wantsBalancer(before) && slices.Contains(before.Finalizers, finalizer) && !slices.Contains(after.Finalizers, finalizer) && !w.needsNoFinalizer(after) {
		w.failf("the operator released %s, which wants its balancer", k)
	}
	if slices.Equal(ingressOf(before), ingressOf(after)) {
		return
	}
	for _, ingress := range after.Status.LoadBalancer.Ingress {
		if ingress.IP != "" && !w.hasHad(k, netip.MustParseAddr(ingress.IP)) {
			w.failf("%s was given the address %s, which no balancer of its own has had", k, ingress.IP)
		}
	}
}

func (w *world) hasHad(k key, address netip.Addr) bool {
	for id, h := range w.own {
		// A previous owner that has not read the new label yet still takes the address for its own.
		gaveAway := w.handOver != nil && w.handOver.from == k && w.handOver.given.ID == id && h.unseen
		if (h.owner == k || gaveAway) && slices.Contains(h.addresses, address) {
			return true
		}
	}
	return false
}
