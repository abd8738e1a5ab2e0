package soak

import (
	"fmt"
	"slices"
	"strconv"

	"robotlb/internal/testing/hetznersim"
)

const (
	opensTest       situation = "opens a test listener"
	replacesPassing situation = "replaces a check that passes"
	replacesFailing situation = "replaces a check that fails"
)

const discardPort = 9

func isTest(listener hetznersim.Service) bool { return listener.DestinationPort == discardPort }

// probeOf is what a listener's check sends, and to which port.
func probeOf(listener hetznersim.Service) string {
	check := listener.HealthCheck
	if check.HTTP == nil {
		return strconv.Itoa(check.Port)
	}
	return fmt.Sprint(check.Port, *check.HTTP, listener.ProxyProtocol)
}

func withCheck(listener hetznersim.Service, check hetznersim.HealthCheck) hetznersim.Service {
	listener.HealthCheck = check
	return listener
}

// passing returns those of the targets that answer a listener's check now.
func (w *world) passing(b hetznersim.Balancer, listener hetznersim.Service, among []hetznersim.Target) []hetznersim.Target {
	answers := w.answers()
	return slices.DeleteFunc(slices.Clone(among), func(t hetznersim.Target) bool { return w.checksTakeTime && !answers(b, t, listener) })
}

// witnesses are the Service's nodes that have a ready Pod and pass a listener's check. Only they can show that another check is at fault.
func (s serviceModel) witnesses(b hetznersim.Balancer, listener hetznersim.Service) []hetznersim.Target {
	placed, own := s.placement(), s.machines()
	return slices.DeleteFunc(s.w.passing(b, listener, b.Targets), func(t hetznersim.Target) bool {
		m := s.topology.nodeOf(t)
		return m == nil || !slices.Contains(own, m) || placed.on(m) != readyPods || s.w.setup.sharing && !s.needs(m)
	})
}

// checkReads sums up the reads that the operator may still be acting on.
type checkReads struct {
	// passed holds the probes that were healthy on some target, and unserved the listeners that were on none.
	passed   map[string]bool
	unserved map[listenerID]bool
}

type listenerID struct {
	balancer int64
	port     int
}

func (w *world) noteCheckRead(kept bool) {
	if kept || w.checkReads.passed == nil {
		w.checkReads = checkReads{map[string]bool{}, map[listenerID]bool{}}
	}
	for _, b := range w.sim.Balancers() {
		for _, listener := range b.Services {
			if w.hasHealthy(b, listener, b.Targets) {
				w.checkReads.passed[probeOf(listener)] = true
			} else {
				w.checkReads.unserved[listenerID{b.ID, listener.ListenPort}] = true
			}
		}
	}
}

func (w *world) hasHealthy(b hetznersim.Balancer, listener hetznersim.Service, among []hetznersim.Target) bool {
	return slices.ContainsFunc(among, func(t hetznersim.Target) bool {
		return w.sim.HealthOf(b.ID, t, listener.ListenPort) == hetznersim.Healthy
	})
}

// lacksRoomForTest also counts the ports that are labelled for a member and not open, apart from that of a redirect.
func lacksRoomForTest(b hetznersim.Balancer) bool {
	taken := len(slices.DeleteFunc(slices.Clone(b.Services), isTest))
	redirects := slices.ContainsFunc(b.Services, func(l hetznersim.Service) bool { return l.HTTP != nil && l.HTTP.RedirectHTTP })
	for port := range labelledPorts(b) {
		if _, open := listenerOn(b, port); !open && (port != 80 || !redirects) {
			taken++
		}
	}
	return taken >= typeLimits[b.Type].listeners
}

// checkReplacement requires that no write replaces a check that passes by one that fails on every target. It excuses exactly this:
//   - The listener gets another nodePort too, or the nodePort itself does not answer.
//   - The balancer has no free listener, and the Service allows an interruption.
//   - The balancer was edited by hand since the operator read it.
//   - The operator's last read is out of date: it showed the new check as passing, or the old one as not.
func (w *world) checkReplacement(r write) {
	b, next := r.balancer, r.body.listener()
	w.note(opensTest, r.Op == hetznersim.OpAddService && isTest(next))
	old, _ := listenerOn(b, next.ListenPort)
	service := w.destinationOf(old)
	if !w.checksTakeTime || r.Op != hetznersim.OpUpdateService || service == nil || old.DestinationPort != next.DestinationPort || probeOf(old) == probeOf(next) {
		return
	}
	onNodePort := withCheck(old, hetznersim.HealthCheck{Port: old.DestinationPort})
	passes := w.hasHealthy(b, old, w.passing(b, onNodePort, w.modelOf(service).witnesses(b, old)))
	w.note(replacesPassing, passes)
	w.note(replacesFailing, !w.hasHealthy(b, old, b.Targets))
	h := w.own[b.ID]
	switch {
	case !passes || len(w.passing(b, next, b.Targets)) > 0:
	case h != nil && h.unseen || w.checkReads.passed[probeOf(next)] || w.checkReads.unserved[listenerID{b.ID, old.ListenPort}]:
	case w.allows(func(s serviceModel) bool { return s.on("allow-interruption") && s.lacksRoomForTest(b) }):
	default:
		w.failf("port %d of balancer %d passes the check %s, and was sent %s, which fails on every target", old.ListenPort, b.ID, probeOf(old), probeOf(next))
	}
}

// lacksRoomForTest also counts the ports that are about to open.
func (s serviceModel) lacksRoomForTest(b hetznersim.Balancer) bool {
	return lacksRoomForTest(b) || len(s.ports()) >= typeLimits[b.Type].listeners
}
