package plan_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/testing/hetznersim"
)

// sameRequest reports whether two listeners' checks send the same to the same port.
func sameRequest(a, b hetznersim.Service) bool {
	x, y := a.HealthCheck, b.HealthCheck
	return x.Port == y.Port && x.Protocol == y.Protocol && reflect.DeepEqual(x.HTTP, y.HTTP) && (x.Protocol == hetznersim.TCP || a.ProxyProtocol == b.ProxyProtocol)
}

func checksNodePort(l hetznersim.Service) bool {
	return l.HealthCheck.Protocol == hetznersim.TCP && l.HealthCheck.Port == l.DestinationPort
}

// replacedPassingCheck is for a listener that keeps its nodePort. One that gets another is for movedUntested.
func (w *world) replacedPassingCheck(before, after hetznersim.Balancer) string {
	for _, old := range before.Services {
		listener, open := after.Service(old.ListenPort)
		if !open || isTest(old) || sameRequest(old, listener) || old.DestinationPort != listener.DestinationPort {
			continue
		}
		// A check of the nodePort fails only where nothing could be served.
		passed := slices.ContainsFunc(before.Targets, func(t hetznersim.Target) bool {
			return w.shown[check{t, old.ListenPort}] == balancer.Healthy && w.passes(t, old)
		})
		if !passed || checksNodePort(listener) || w.maySwitchUntested(before) {
			continue
		}
		hasPassed := func(other hetznersim.Service) bool {
			return sameRequest(other, listener) && slices.ContainsFunc(before.Targets, func(t hetznersim.Target) bool { return w.shown[check{t, other.ListenPort}] == balancer.Healthy })
		}
		if !slices.ContainsFunc(before.Services, hasPassed) && (!w.handedOver || !w.testPassed(before)) {
			return fmt.Sprintf("replaced the check of port %d, which passes, by one that has not passed", old.ListenPort)
		}
		w.reached("replaced a check after its test")
	}
	return ""
}

// forgetIdleResults drops the results of the nodes without a Pod for a listener that has changed. Its checks start anew, and no plan waits for such a node.
func (w *world) forgetIdleResults(before, after hetznersim.Balancer) {
	maps.DeleteFunc(w.shown, func(c check, _ balancer.Health) bool {
		old, _ := before.Service(c.port)
		now, _ := after.Service(c.port)
		return !w.canServe(c.target) && !reflect.DeepEqual(old, now)
	})
}

// witnesses are the targets whose nodes have a ready Pod, and that pass the listener's check.
func (o outcome) witnesses(listener hetznersim.Service) []hetznersim.Target {
	return slices.DeleteFunc(slices.Clone(o.now.Targets), func(t hetznersim.Target) bool {
		return o.isNoNode(t) || o.machines[t]&^beingDeleted != 0 || o.getsNoTraffic(o.machines[t]) || !o.passes(t, listener)
	})
}

// withPossibleCheck returns the wanted listener with the check that it should have, given what passes.
func (o outcome) withPossibleCheck(port desired.Port, want, listener hetznersim.Service) hetznersim.Service {
	if o.defersCheck(port.Port) {
		o.reached("held a check that was asked for")
		want.HealthCheck, want.ProxyProtocol = listener.HealthCheck, listener.ProxyProtocol
		return want
	}
	if c := listener.HealthCheck; c.Interval == 3 && c.Timeout == 3 && c.Retries == 1 && !slices.ContainsFunc(o.now.Targets, func(t hetznersim.Target) bool { return o.passes(t, listener) }) {
		// It gets its timing back once a target is healthy.
		want.HealthCheck.Interval, want.HealthCheck.Timeout, want.HealthCheck.Retries = 3, 3, 1
	}
	if port.FallbackRetries == 0 || listener.ListenPort == 0 {
		return want
	}
	fallback := want
	fallback.HealthCheck.Protocol, fallback.HealthCheck.Port, fallback.HealthCheck.HTTP, fallback.HealthCheck.Retries = hetznersim.TCP, port.NodePort, nil, port.FallbackRetries
	passesWanted, witnesses := func(t hetznersim.Target) bool { return o.passes(t, want) }, o.witnesses(fallback)
	switch {
	case sameRequest(listener, want):
		o.expect(len(witnesses) == 0 || slices.ContainsFunc(o.now.Targets, passesWanted), "a fallback from a check that fails")
		return want
	case len(witnesses) == 0:
		// Nothing shows what would work.
		want.HealthCheck = listener.HealthCheck
		return want
	case o.defers(balancer.PartProtocol):
		return fallback
	case o.firewall == blocksPublic && o.spec.AllowInterruption && (o.before.Network != o.now.Network || o.before.PrivateIP != o.now.PrivateIP) && o.warns(notice.HealthCheckFallback):
		// The check has failed while a move left only the public targets, and waits for its next test.
		return fallback
	case slices.ContainsFunc(witnesses, func(t hetznersim.Target) bool { return !passesWanted(t) }), !o.hasRoomForTest(o.now) && !o.spec.AllowInterruption:
		o.reached("fell back to the nodePort")
		o.expect(false, "kube-proxy's check", notice.HealthCheckFallback)
		return fallback
	}
	return want
}

// failsItsTest reports whether the check that a port asks for passes on none of the nodes.
func (o outcome) failsItsTest(port desired.Port) bool {
	want, _ := o.listenerFor(port)
	listener, _ := o.now.Service(port.Port)
	if want = o.withKeptFields(want, listener); port.Kept.Invalid.Has(balancer.PartCheckRequest) {
		// Only the PROXY header is new.
		want.HealthCheck = listener.HealthCheck
	}
	if port.Kept.Invalid.Has(balancer.PartProxyProtocol) {
		want.ProxyProtocol = listener.ProxyProtocol
	}
	return !slices.ContainsFunc(o.now.Targets, func(t hetznersim.Target) bool { return o.canServe(t) && o.passes(t, want) })
}

// asksKubeProxyInVain reports whether the Service itself asks for a check that the surroundings make fail.
func (o outcome) asksKubeProxyInVain() bool {
	return slices.ContainsFunc(o.spec.Ports, func(port desired.Port) bool {
		return port.FallbackRetries == 0 && port.Check.Port == kubeProxyPort && (o.blocksKubeProxy || o.checksCarryHeader && port.ProxyProtocol)
	})
}

func (r run) defersCheck(port int) bool {
	return slices.ContainsFunc(r.last.Deferred, func(d balancer.Deferral) bool { return d.Part == balancer.PartCheckRequest && d.Port == port })
}
