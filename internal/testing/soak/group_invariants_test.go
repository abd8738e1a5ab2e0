package soak

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/testing/hetznersim"
)

type groupRecords struct {
	// published holds the balancer whose address each Service was last given.
	published map[types.UID]int64
	// underWay holds, by balancer, what justified the writes that may still take effect. Creates have the ID 0.
	underWay map[int64]*justification
	// recent holds the states that balancers had until a moment ago, since no read is quite up to date.
	recent []formerState
	// unreleased holds the Services that have at some time lost the finalizer to a user, and so may leave a balancer behind.
	unreleased map[key]bool
	// wantedWhileDeleting holds the balancers that were in use again, or had a certificate ordered, while their delete was under way.
	wantedWhileDeleting map[int64]bool
	// formers holds until when each old address must work.
	formers      map[formerAddress]time.Time
	lastMove     time.Time
	reservations map[portOf]reservation
}

type formerState struct {
	hetznersim.Balancer
	until time.Time
}

// maxReadAge is how long the operator may take to notice that an action has ended.
const maxReadAge = 15 * time.Second

func newGroupRecords() groupRecords {
	return groupRecords{
		formers: map[formerAddress]time.Time{}, reservations: map[portOf]reservation{},
		published: map[types.UID]int64{}, underWay: map[int64]*justification{}, unreleased: map[key]bool{}, wantedWhileDeleting: map[int64]bool{},
	}
}

// justification is judged when a write is sent, because an edit cannot stop one that is in flight. Its effect is judged when it arrives.
type justification struct {
	// mayClose are the nodePorts of the listeners that nobody needed.
	mayClose map[int]bool
	// mayBePublic are the Services that were not private-only. Those in mayBecomePublic had no source ranges either.
	mayBePublic, mayBecomePublic map[key]bool
	deletes                      bool
	reserves                     map[int]reservation
}

// seenAs reports whether the running reconcile may have seen the Service in a version that satisfies the predicate, or not at all.
func (g *groupWorld) seenAs(k key, reason func(serviceModel) bool) bool {
	return slices.ContainsFunc(g.versionsSeen(k), func(s *corev1.Service) bool {
		return s == nil || reason(serviceModel{s, g.world, &g.operator.cache.seen})
	})
}

func (g *groupWorld) isDeleting(id int64) bool {
	return g.underWay[id] != nil && g.underWay[id].deletes
}

func (g *groupWorld) checkRequest(request hetznersim.Request, idle bool) {
	j := g.underWay[request.BalancerID]
	if j == nil || idle {
		j = &justification{mayClose: map[int]bool{}, mayBePublic: map[key]bool{}, mayBecomePublic: map[key]bool{}}
		g.underWay[request.BalancerID] = j
	}
	for _, k := range g.keys {
		j.mayBePublic[k] = j.mayBePublic[k] || g.seenAs(k, func(s serviceModel) bool { return !s.privateOnly() })
		j.mayBecomePublic[k] = j.mayBecomePublic[k] || g.seenAs(k, mayGoPublic)
	}
	g.checkCertificateRequest(request)
	b, exists := g.sim.Balancer(request.BalancerID)
	if !exists {
		return
	}
	g.checkNeighboursNotPaused(g.decode(request))
	switch request.Op {
	case hetznersim.OpDeleteBalancer:
		j.deletes = true
		for _, listener := range b.Services {
			g.checkClosing(request.Op, b, listener, j)
		}
	case hetznersim.OpDeleteService, hetznersim.OpUpdateService:
		g.checkListenerRequest(request, b, j)
	case hetznersim.OpUpdateBalancer:
		j.reserves = g.dueReservations(b)
	case hetznersim.OpRemoveTarget:
		target := g.targetIn(request, b)
		g.checkTargetsLeft(request.Op, b, func(t hetznersim.Target) bool { return t == target })
	case hetznersim.OpDetachFromNetwork:
		g.checkTargetsLeft(request.Op, b, hetznersim.Target.Private)
		g.checkAllAsk(request.Op, b, func(s serviceModel) bool { return b.Network == 0 || s.network() != b.Network })
	case hetznersim.OpEnablePublicInterface:
		g.checkAllAsk(request.Op, b, serviceModel.saysPublic)
	case hetznersim.OpDisablePublicInterface:
		g.checkAllAsk(request.Op, b, serviceModel.privateOnly)
	default:
	}
}

func (g *groupWorld) checkListenerRequest(request hetznersim.Request, b hetznersim.Balancer, j *justification) {
	var body struct {
		Port int `json:"listen_port"`
	}
	g.must(json.Unmarshal([]byte(request.Body), &body))
	listener, open := listenerOn(b, body.Port)
	if !open {
		return
	}
	// A Service may change its own listener. Whether that still leads to it shows in the effect.
	s := g.destinationOf(listener)
	if request.Op == hetznersim.OpDeleteService || keyOfDestination(s) != g.operator.current.key || g.isUnneeded(b, listener) {
		g.checkClosing(request.Op, b, listener, j)
	}
}

// hasTwin reports whether the port is open at the same private address in another network. No status can show that move.
func (g *groupWorld) hasTwin(b hetznersim.Balancer, listener hetznersim.Service) bool {
	s := g.destinationOf(listener)
	return s != nil && slices.ContainsFunc(g.sim.Balancers(), func(other hetznersim.Balancer) bool {
		return other.ID != b.ID && showsAddressOf(s, other) && slices.ContainsFunc(other.Services, func(l hetznersim.Service) bool { return l.DestinationPort == listener.DestinationPort })
	})
}

func (g *groupWorld) isUnneeded(b hetznersim.Balancer, listener hetznersim.Service) bool {
	s := g.destinationOf(listener)
	return !g.shows(s, b) && !g.mustLinger(s, b) || g.hasTwin(b, listener) || g.seenAs(keyOf(s), func(seen serviceModel) bool {
		return !asksFor(seen.Service, listener) || seen.saysPrivate() && (!b.PrivateOnly || g.hasJustTurnedPrivateLate(b))
	})
}

// hasJustTurnedPrivateLate reports whether a request that timed out has done so, which the operator may not have read yet.
func (g *groupWorld) hasJustTurnedPrivateLate(b hetznersim.Balancer) bool {
	return slices.ContainsFunc(g.delayed, func(d delayedWrite) bool {
		return d.request.Op == hetznersim.OpDisablePublicInterface && d.request.BalancerID == b.ID && g.clock.Since(d.due).Abs() < maxReadAge
	})
}

func (g *groupWorld) checkClosing(op hetznersim.Op, b hetznersim.Balancer, listener hetznersim.Service, j *justification) {
	if !g.isUnneeded(b, listener) {
		g.failf("%s was sent for %s to balancer %d, whose port %d serves %s", op, g.operator.current.key, b.ID, listener.ListenPort, keyOf(g.destinationOf(listener)))
	}
	j.mayClose[listener.DestinationPort] = true
	// A member that the watch shows as gone may be back, with a change of this listener on its way.
	if holder := g.services[portHolder(b, listener.ListenPort)]; holder != nil && slices.Contains(g.versionsSeen(keyOf(holder)), nil) {
		for _, port := range holder.Spec.Ports {
			j.mayClose[int(port.NodePort)] = j.mayClose[int(port.NodePort)] || int(port.Port) == listener.ListenPort
		}
	}
}

// checkTargetsLeft requires that every member keeps each node that it needs, by one address or another. A switch
// between public and private targets may go ahead without a node that could not be added, if the member has another
// that is healthy, even one outside its selector. A cloud server is always such a node at first, since it must leave by one address before it joins by the other.
// One that a firewall or the member's own check keeps from serving may leave for that without another.
// A member that asks for another network and allows an interruption needs no node meanwhile. Where checks take no time, Hetzner shows every target as healthy.
func (g *groupWorld) checkTargetsLeft(op hetznersim.Op, b hetznersim.Balancer, leaves func(hetznersim.Target) bool) {
	left := slices.DeleteFunc(slices.Clone(b.Targets), leaves)
	switching := slices.ContainsFunc(b.Targets, func(t hetznersim.Target) bool { return t.Private() != b.Targets[0].Private() })
	for _, m := range g.operator.cache.seen.machines {
		if !reaches(b.Targets, m) || reaches(left, m) {
			continue
		}
		for _, s := range g.served(b) {
			excused := func(seen serviceModel) bool {
				return !slices.ContainsFunc(b.Services, func(l hetznersim.Service) bool { return asksFor(seen.Service, l) && !g.hasTwin(b, l) }) ||
					seen.on("allow-interruption") && b.Network != 0 && seen.network() != b.Network ||
					!seen.needs(m) || m.server != 0 && seen.changesKindOfTargets(b) && (g.isCutOff(b, m) || g.failsChecksOf(seen.Service, b, m)) ||
					(switching || m.server != 0 && seen.changesKindOfTargets(b)) && slices.ContainsFunc(seen.topology.machines, func(other *machine) bool {
						return (other.joined && seen.placement().on(other) == readyPods || !g.checksTakeTime) && reaches(left, other)
					})
			}
			if !g.seenAs(keyOf(s), excused) {
				g.failf("%s was sent for %s to balancer %d, where %s needs %s", op, g.operator.current.key, b.ID, keyOf(s), m.name())
			}
			g.note(removesTargetBesideOthers, keyOf(s) != g.operator.current.key)
		}
	}
}

// isCutOff reports whether a firewall is up, and Hetzner shows the node as healthy for no listener.
func (g *groupWorld) isCutOff(b hetznersim.Balancer, m *machine) bool {
	for c, healthy := range g.healthyChecks(b) {
		if healthy && m.answersOn(c.target) {
			return false
		}
	}
	return g.firewall != firewall{}
}

// failsChecksOf reports whether Hetzner shows the node as unhealthy for each listener of the Service.
func (g *groupWorld) failsChecksOf(s *corev1.Service, b hetznersim.Balancer, m *machine) bool {
	for _, listener := range b.Services {
		for _, target := range b.Targets {
			if asksFor(s, listener) && m.answersOn(target) && g.sim.HealthOf(b.ID, target, listener.ListenPort) != hetznersim.Unhealthy {
				return false
			}
		}
	}
	return true
}

// checkAllAsk is for a change that takes an address from every member.
func (g *groupWorld) checkAllAsk(op hetznersim.Op, b hetznersim.Balancer, asks func(serviceModel) bool) {
	for _, s := range g.served(b) {
		if !g.seenAs(keyOf(s), func(seen serviceModel) bool { return !listensFor(b, seen.Service) || asks(seen) }) {
			g.failf("%s was sent for %s to balancer %d, which %s does not ask for", op, g.operator.current.key, b.ID, keyOf(s))
		}
	}
}

func (g *groupWorld) checkChange(change hetznersim.Change) {
	var before, after hetznersim.Balancer
	if change.Before != nil {
		before = *change.Before
	}
	if change.After != nil {
		after = *change.After
	}
	if g.tracing {
		g.logf("      = balancer %d, by %s: %s", max(before.ID, after.ID), change.Cause, describeBalancer(change.After))
	}
	g.tally.changes[string(change.Cause)]++
	g.recent = append(g.recent, formerState{before, change.Time})
	if change.After == nil && change.Cause == hetznersim.OpCreateBalancer {
		// Hetzner takes back a balancer whose creation has failed.
		return
	}
	g.noteLateDelete(change.Cause, before)
	j := g.underWay[before.ID]
	for _, old := range before.Services {
		now, _ := listenerOn(after, old.ListenPort)
		s := g.destinationOf(old)
		if now.DestinationPort == old.DestinationPort || !g.shows(s, before) {
			continue
		}
		// An update that was queued ahead of a closing for privacy may have given the listener another nodePort.
		endsExposure := change.Cause == hetznersim.OpDeleteService && g.modelOf(s).privateOnly() && !before.PrivateOnly
		if !j.mayClose[old.DestinationPort] && !endsExposure && !g.isExcusedAsLate(change, keyOf(s), old) {
			g.failf("%s cut %s off port %d of balancer %d", change.Cause, keyOf(s), old.ListenPort, before.ID)
		}
	}
	if change.After != nil {
		g.checkOpened(before, after, j)
		g.checkUnique(before, after)
		g.checkReservations(before, after, j)
		g.noteChange(before, after)
	}
}

// isExcusedAsLate excuses four kinds of late write that close a Service's listener. docs/safety.md states these limits.
//   - The Service's own, for an edit that was taken back since.
//   - One from a previous process, that was meant for the listener of an earlier Service of the same name, or for one that led to a squatter.
//   - The closing of a listener that led to a squatter, sent while the Service's own move of it had not arrived.
//   - Such a closing, where an earlier one has taken effect meanwhile and the Service has opened the port again.
func (g *groupWorld) isExcusedAsLate(change hetznersim.Change, k key, listener hetznersim.Service) bool {
	wasEarlier := false
	for nodePort := range g.underWay[change.Before.ID].mayClose {
		wasEarlier = wasEarlier || g.hasLedTo(hetznersim.Service{ListenPort: listener.ListenPort, DestinationPort: nodePort}, k)
	}
	return slices.ContainsFunc(g.delayed, func(d delayedWrite) bool {
		// A late delete of the balancer, or of this very listener, is the cause however long its action was stuck.
		deletesIt := change.Cause == hetznersim.OpDeleteBalancer || change.Cause == hetznersim.OpDeleteService && g.decode(d.request).body.Port == listener.ListenPort
		inTime := change.Time.Sub(d.due).Abs() < maxReadAge || deletesIt && change.Time.After(d.due)
		caused := d.request.Op == change.Cause && d.request.BalancerID == change.Before.ID && inTime
		meantForEarlier := wasEarlier || slices.Contains(g.squatters, d.sender.key)
		return caused && (d.sender.key == k || meantForEarlier && d.process != g.operator || g.closesAheadOfMove(d, k) || g.closesReopened(d, listener.ListenPort))
	})
}

func (g *groupWorld) closesReopened(closing delayedWrite, port int) bool {
	return slices.Contains(g.squatters, closing.sender.key) && slices.ContainsFunc(g.recent, func(former formerState) bool {
		_, open := listenerOn(former.Balancer, port)
		return former.ID == closing.request.BalancerID && former.until.After(closing.request.Time) && !open
	})
}

func (g *groupWorld) closesAheadOfMove(closing delayedWrite, k key) bool {
	sent := closing.request
	return slices.Contains(g.squatters, closing.sender.key) && slices.ContainsFunc(g.delayed, func(move delayedWrite) bool {
		return move.sender.key == k && move.request.Op == hetznersim.OpUpdateService && move.request.BalancerID == sent.BalancerID &&
			move.request.Time.Before(sent.Time) && move.due.After(sent.Time)
	})
}

func (g *groupWorld) checkOpened(before, after hetznersim.Balancer, j *justification) {
	for _, listener := range after.Services {
		old, _ := listenerOn(before, listener.ListenPort)
		opens := !after.PrivateOnly && (before.PrivateOnly || old.DestinationPort != listener.DestinationPort)
		s := g.destinationOf(listener)
		if s == nil {
			continue
		}
		// A public port that is open already follows its nodePort in spite of source ranges.
		wasPublic := !before.PrivateOnly && old.ListenPort != 0
		if opens && !j.mayBecomePublic[keyOf(s)] && (!wasPublic || !j.mayBePublic[keyOf(s)]) {
			g.failf("port %d of balancer %d makes %s public", listener.ListenPort, after.ID, keyOf(s))
		}
		if s.Namespace == "blog" && placeOf(after) == (place{true, key{Name: "core"}}) {
			g.failf("%s has a listener on balancer %d, which the policy does not grant it", keyOf(s), after.ID)
		}
	}
}

func (g *groupWorld) checkUnique(before, after hetznersim.Balancer) {
	// The simulator may be ahead of the change, and have taken back a balancer whose creation failed.
	if _, exists := g.sim.Balancer(after.ID); !exists || retained(after) || before.ID != 0 && !retained(before) && placeOf(before) == placeOf(after) {
		return
	}
	for _, other := range g.sim.Balancers() {
		if other.ID != after.ID && placeOf(other) == placeOf(after) && !retained(other) && !g.isDeleting(other.ID) {
			g.failf("balancer %d is a duplicate of balancer %d", after.ID, other.ID)
		}
	}
}

func (g *groupWorld) noteChange(before, after hetznersim.Balancer) {
	from, to, served := placeOf(before), placeOf(after), len(g.served(after))
	g.note(createsForSeveral, before.ID == 0 && slices.ContainsFunc(after.Services, func(l hetznersim.Service) bool {
		return g.destinationOf(l) != g.destinationOf(after.Services[0])
	}))
	if served == 0 {
		return
	}
	g.note(foundsInPlace, !from.shared && to.shared)
	g.note(leavesInPlace, from.shared && from != to)
	g.note(founderLeaves, from.shared && from == to && before.Labels[labelSettingsFrom] != after.Labels[labelSettingsFrom])
}

// checkServiceWrite checks a write of the operator to a Service. after is nil if the write completed its deletion.
func (g *groupWorld) checkServiceWrite(before, after *corev1.Service) {
	if after == nil {
		return
	}
	k := keyOf(before)
	g.noteFormers(before, after)
	old, had := g.balancerShownBy(before)
	if slices.Equal(ingressOf(before), ingressOf(after)) {
		// Another balancer may have the same private address: in another network, or once the first is gone.
		asked := slices.DeleteFunc(g.sim.Balancers(), func(b hetznersim.Balancer) bool { return had && placeOf(b) != placeAskedBy(after) })
		if b, found := g.balancerBehind(after, asked); found && (!had || g.modelOf(after).on(consent)) {
			g.published[after.UID] = b.ID
		}
		return
	}
	if len(ingressOf(after)) == 0 {
		// docs/safety.md says that a late label update can undo the labels of a Service that took the place of one deleted by force.
		lostLabels := g.hasLostItsPorts(k, old)
		if had && !lostLabels && !g.allows(func(s serviceModel) bool { return !listensFor(old, s.Service) || s.saysPrivate() && !old.PrivateOnly }) {
			g.failf("%s lost its address, although balancer %d listens for it", k, old.ID)
		}
		return
	}
	// Two networks can have the same private address, so the balancer that the Service asks for is tried first.
	candidates := slices.DeleteFunc(g.sim.Balancers(), func(b hetznersim.Balancer) bool { return placeOf(b) != placeAskedBy(after) })
	candidates = append(candidates, g.sim.Balancers()...)
	for _, former := range slices.Backward(g.recent) {
		if g.clock.Since(former.until) < maxReadAge {
			candidates = append(candidates, former.Balancer)
		}
	}
	b, found := g.balancerBehind(after, candidates)
	if !found {
		g.failf("%s was given the address %v, where nothing listens for it", k, ingressOf(after))
		return
	}
	if had && old.ID != b.ID {
		g.checkMove(k, old, b)
		g.noteMove(after, old, b)
	}
	g.published[after.UID] = b.ID
	g.note(joinsOthers, !had && len(g.neighbours(k)) > 0)
}

// balancerBehind returns the balancer that has all of the Service's addresses, and a listener that was made for it.
func (g *groupWorld) balancerBehind(s *corev1.Service, among []hetznersim.Balancer) (hetznersim.Balancer, bool) {
	for _, b := range among {
		// A balancer of its own shows its address while the listeners wait for their certificates, for an earlier step, or for a broken setting.
		waits := b.Labels["robotlb/certificates"] != "" || reasonOf(s) == "Progressing" || reasonOf(s) == "InvalidAnnotation"
		if showsAddressOf(s, b) && (g.hasListenerFor(b, keyOf(s)) || b.Labels[labelUID] == string(s.UID) && waits) {
			return b, true
		}
	}
	return hetznersim.Balancer{}, false
}

// hasLostItsPorts reports whether a shared balancer labels no open port for a name whose Service was once deleted by force.
func (g *groupWorld) hasLostItsPorts(k key, b hetznersim.Balancer) bool {
	return g.unreleased[k] && placeOf(b).shared && !slices.ContainsFunc(b.Services, func(l hetznersim.Service) bool { return portHolder(b, l.ListenPort) == k })
}

// checkMove requires consent, and that each port which was open at the old address is open at the new one.
func (g *groupWorld) checkMove(k key, from, to hetznersim.Balancer) {
	// Another member has taken the ports from a Service that was deleted by force, and the closing is still on its way.
	wasShutOut := g.hasLostItsPorts(k, from) && g.hasDelayedWrite(from.ID)
	if !wasShutOut && !g.allows(func(s serviceModel) bool { return s.on(consent) || !listensFor(from, s.Service) }) {
		g.failf("%s went from balancer %d to %d without consent", k, from.ID, to.ID)
	}
	for _, old := range from.Services {
		now, _ := listenerOn(to, old.ListenPort)
		if !g.allows(func(s serviceModel) bool { return !asksFor(s.Service, old) || asksFor(s.Service, now) }) {
			g.failf("%s went from balancer %d to %d, where its port %d is not open", k, from.ID, to.ID, old.ListenPort)
		}
	}
	g.note(movesIntoGroup, placeOf(to).shared)
	g.note(movesOutOfGroup, !placeOf(to).shared)
}
