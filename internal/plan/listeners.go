package plan

import (
	"cmp"
	"slices"
	"strconv"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// syncListeners first makes every addition and update that fits the type's limits. It removes an
// unwanted listener only after those, or when one of them needs its capacity.
func (p *planner) syncListeners() {
	if len(p.testListeners()) > 0 {
		// Whether the test is over depends on this.
		p.cutOver()
	}
	wanted := p.wantedListeners()
	p.endTests(wanted)
	var changes, removals []Step
	for _, listener := range wanted {
		switch current, exists := p.simulated.Listener(listener.Port); {
		case !exists:
			changes = append(changes, AddListener{listener})
		case len(current.Differences(listener)) > 0 && !p.awaitsNewTargets(current):
			changes = append(changes, UpdateListener{current, listener})
		}
	}
	for _, current := range p.simulated.Listeners {
		if !hasListener(wanted, current.Port) {
			removals = append(removals, RemoveListener{current})
		}
	}
	// A listener that is meant for the private network must not be public even for a moment, or be in another network.
	if p.turnsPrivate() || p.forbidsPublicPorts() || p.awaitsNetwork() {
		changes = slices.DeleteFunc(changes, func(step Step) bool {
			add, _ := step.(AddListener)
			update, _ := step.(UpdateListener)
			return !add.Listener.IsTest() && !update.To.IsTest()
		})
	}
	p.applyFitting(changes, removals)
}

// repairHealthzChecks moves checks off a healthCheckNodePort that the Service no longer has. Every
// target is about to fail them, so this cannot wait until other targets have been added.
func (p *planner) repairHealthzChecks() {
	for _, port := range p.spec.Ports {
		current, exists := p.simulated.Listener(port.Port)
		check := current.Check
		if !exists || !check.AsksHealthz() || current.NodePort != port.NodePort || slices.Contains([]int{port.NodePort, port.Check.Port, p.spec.HealthCheckNodePort}, check.Port) {
			continue
		}
		if len(p.testListeners()) > 0 || p.replacementBy(p.servingTargets()).needsPreviousOwner(current) || current.ProxyProtocol != port.ProxyProtocol {
			continue
		}
		repaired := current
		repaired.Check = port.Check
		p.do(UpdateListener{current, repaired.Normalized()})
	}
}

func (p *planner) applyFitting(changes, removals []Step) {
	avoided := len(p.plan.Avoided)
	for {
		if i := slices.IndexFunc(changes, p.fits); i >= 0 {
			p.doListenerChange(changes[i])
			changes = slices.Delete(changes, i, i+1)
			continue
		}
		if len(removals) == 0 {
			break
		}
		p.do(removals[0])
		removals = removals[1:]
	}
	if len(changes) > 0 && len(p.plan.Avoided) == avoided {
		p.warn(notice.ChangeHeldBack, "There is no room to %s while the old certificates and redirects are in place. Make the change in smaller steps, or use a larger type.",
			Title(changes[0]))
	}
}

func (p *planner) doListenerChange(step Step) {
	// Users rotate a certificate by giving its name to a new one, so a stale list could resolve the
	// name to the wrong ID.
	if update, ok := step.(UpdateListener); ok && len(update.To.HTTP.Certificates) > 0 && !slices.Equal(update.From.HTTP.Certificates, update.To.HTTP.Certificates) {
		p.needsFresh(Certificates)
	}
	p.do(step)
}

// fits reports whether Hetzner would allow the listeners after the step.
func (p *planner) fits(step Step) bool {
	after := step.Apply(p.simulated)
	return len(after.Listeners) <= after.Type.MaxListeners &&
		balancer.CountCertificates(after.Listeners) <= after.Type.MaxCertificates &&
		usersOfRedirectPort(after) <= max(usersOfRedirectPort(p.simulated), 1)
}

func usersOfRedirectPort(b *balancer.Balancer) int {
	users := 0
	for _, listener := range b.Listeners {
		if listener.Port == balancer.RedirectPort || listener.HTTP.Redirect {
			users++
		}
	}
	return users
}

// servedPorts returns the ports that get a listener. If there are more than the type allows, those
// that have a listener already are preferred.
func (p *planner) servedPorts() []balancer.Port {
	ports, limit := p.spec.Ports, p.wantedType.MaxListeners
	if len(ports) <= limit {
		return ports
	}
	closed := func(port balancer.Port) int {
		if _, open := p.simulated.Listener(port.Port); open {
			return 0
		}
		return 1
	}
	ports = slices.Clone(ports)
	slices.SortStableFunc(ports, func(a, b balancer.Port) int { return cmp.Compare(closed(a), closed(b)) })
	if left := slices.DeleteFunc(slices.Clone(ports[limit:]), func(port balancer.Port) bool { return !p.isOwn(port.Port) }); len(left) > 0 {
		p.warn(notice.TooManyPorts, "Type %s has room for %d listeners, so these ports are not exposed: %s. %s",
			p.wantedType.Name, limit, notice.List(names(left, func(p balancer.Port) string { return strconv.Itoa(p.Port) })), p.adviceOnPorts()+p.typeCeiling())
	}
	return ports[:limit]
}

// adviceOnPorts suggests a larger type only if one holds all the ports.
func (p *planner) adviceOnPorts() string {
	p.needs(Types)
	fits := slices.ContainsFunc(p.snapshot.Types, func(t balancer.Type) bool { return !t.Deprecated && t.MaxListeners >= len(p.spec.Ports) })
	switch {
	case fits && p.share != nil:
		return p.share.adviceOnType()
	case fits:
		return "Set robotlb/balancer-type to a larger type or to auto."
	case p.share != nil:
		return "No type holds the ports of all Services on this shared balancer: give robotlb/shared-balancer another name."
	}
	return "No type holds them all: move some ports to a second Service, or give those that need no listener robotlb/lb-protocol.<port>: none."
}

func (p *planner) wantedListeners() []balancer.Listener {
	var listeners []balancer.Listener
	for _, port := range p.servedPorts() {
		if listener, ready := p.listenerFor(port); ready {
			listeners = append(listeners, listener.Normalized())
		}
	}
	return p.withHandOverTests(listeners)
}

// listenerFor resolves a port's certificates. Until its managed certificate is issued, the port
// keeps its current protocol and certificates, so that traffic is not interrupted.
func (p *planner) listenerFor(port balancer.Port) (balancer.Listener, bool) {
	listener := p.resolved(port)
	if len(port.Domains) == 0 {
		return listener, true
	}
	current, exists := p.simulated.Listener(port.Port)
	switch managed, ordered := p.managedCertificate(port.Domains); {
	case ordered && managed.Usable():
		listener.HTTP.Certificates = append(listener.HTTP.Certificates, managed.ID)
	case exists && current.Protocol == balancer.HTTPS:
		listener.HTTP.Certificates = current.HTTP.Certificates
	case len(listener.HTTP.Certificates) == 0:
		current.NodePort, current.ProxyProtocol, current.Check = listener.NodePort, listener.ProxyProtocol, listener.Check
		return current, exists
	}
	return listener, true
}
