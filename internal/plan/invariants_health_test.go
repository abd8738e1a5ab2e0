package plan_test

import (
	"fmt"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/owner"
	"robotlb/internal/testing/hetznersim"
)

const lowestTestPort = 65520

// isTest reports whether a listener forwards to the discard port only.
func isTest(l hetznersim.Service) bool {
	return l.ListenPort >= lowestTestPort && l.DestinationPort == 9 && l.Protocol == hetznersim.TCP
}

type check struct {
	target hetznersim.Target
	port   int
}

func (w *world) noteShown(b *balancer.Balancer) {
	w.shown = map[check]balancer.Health{}
	if b == nil {
		return
	}
	for _, h := range b.Health {
		if key := (check{hetznersim.Target(h.Target), h.Port}); w.shown[key] != balancer.Healthy {
			w.shown[key] = h.Health
		}
	}
}

func (w *world) graceful() bool {
	asked := w.service.Annotations["robotlb/graceful"]
	return asked != "false" && (asked != "" || w.isLocal() && w.state.Spec.KeepsStandby)
}

// canServe goes by Kubernetes. A node that is being deleted serves until its health check says otherwise.
func (w *world) canServe(target hetznersim.Target) bool {
	state := w.machines[target]
	return !state.is(noPod|outOfService) && (!w.state.Spec.KeepsStandby || !w.getsNoTraffic(state))
}

func without(targets, others []hetznersim.Target) []hetznersim.Target {
	return slices.DeleteFunc(slices.Clone(targets), func(t hetznersim.Target) bool { return slices.Contains(others, t) })
}

func (w *world) addedUnavailable(before, after hetznersim.Balancer) string {
	w.wasIdle = w.wasIdle || len(before.Targets) == 0 || len(before.Services) == 0
	for _, target := range without(after.Targets, before.Targets) {
		for _, listener := range after.Services {
			delete(w.shown, check{target, listener.ListenPort})
		}
		switch state := w.machines[target]; {
		case !state.is(notReady) && !w.getsNoTraffic(state):
		case state.is(notReady|outOfService|beingDeleted) || !w.graceful() || !w.wasIdle:
			return fmt.Sprintf("added %v, whose node is %s", balancer.Target(target), state)
		default:
			w.reached("filled with a node without a Pod")
		}
	}
	return ""
}

// gaveUpLastHealthy blames the planner only for what the last list of balancers showed.
func (w *world) gaveUpLastHealthy(before, after hetznersim.Balancer) string {
	for _, target := range without(before.Targets, after.Targets) {
		if w.machines[target].is(noPod | outOfService) {
			w.reached("removed a target of an unusable node")
		}
		for _, listener := range after.Services {
			healthy := func(t hetznersim.Target) bool {
				return w.shown[check{t, listener.ListenPort}] == balancer.Healthy && (w.canServe(t) || w.leadsToPreviousOwner(listener))
			}
			_, wanted := w.port(listener.ListenPort)
			if wanted && healthy(target) && w.answers(target, listener.HealthCheck.Port) && !slices.ContainsFunc(after.Targets, healthy) && !w.mayInterrupt(target, listener, before) {
				return fmt.Sprintf("removed %v, the last healthy target for port %d", balancer.Target(target), listener.ListenPort)
			}
		}
	}
	return ""
}

func (w *world) leadsToPreviousOwner(listener hetznersim.Service) bool {
	port, _ := w.port(listener.ListenPort)
	return w.handedOver && (listener.DestinationPort != port.NodePort || listener.HealthCheck.Port != port.Check.Port && (port.FallbackRetries == 0 || !checksNodePort(listener)))
}

// staysPrivateForHandOver reports whether the balancer turns public only once it no longer leads to its previous owner.
// Until then a plan does not foresee the steps that need the public interface.
func (w *world) staysPrivateForHandOver() bool {
	b, exists := w.Balancer(w.mine)
	return exists && b.PrivateOnly && w.state.Spec.Public && (w.state.Spec.Network != "" || w.state.Spec.Kept.Invalid.Has(balancer.PartNetwork)) &&
		(slices.ContainsFunc(b.Services, w.leadsToPreviousOwner) || w.handedOver && slices.ContainsFunc(b.Targets, w.isNoNode))
}

func (w *world) isNoNode(target hetznersim.Target) bool {
	return balancer.NodesByTarget(w.state.Spec.Nodes, w.state.Spec.UnusableNodes)[balancer.Target(target)] == nil
}

// mayInterrupt lists the changes that cannot be made without a gap.
func (w *world) mayInterrupt(target hetznersim.Target, listener hetznersim.Service, b hetznersim.Balancer) bool {
	spec := w.state.Spec
	// Listeners move only once the balancer is private, and it turns private only without public targets.
	if !spec.Public && !b.PrivateOnly && w.leadsToPreviousOwner(listener) && (w.testPassed(b) || w.maySwitchUntested(b)) {
		return true
	}
	// Privacy waits for the private targets only until their checks have had their time.
	if !spec.Public && !b.PrivateOnly && !w.clock.Now().Before(w.checksStarted.Add(settleTime)) {
		return true
	}
	moves := (targetsArePrivate(spec) || b.PrivateOnly && spec.Network != "") && !(outcome{spec: spec, now: b}).attachmentUpToDate()
	return spec.AllowInterruption && (target.Server != 0 || moves && balancer.Target(target).Private())
}

// testPassed reports whether the balancer has test listeners for the Service's checks, and a healthy target for each.
func (w *world) testPassed(b hetznersim.Balancer) bool {
	tests := slices.DeleteFunc(slices.Clone(b.Services), func(l hetznersim.Service) bool {
		return !isTest(l) || !slices.ContainsFunc(w.state.Spec.Ports, func(port desired.Port) bool {
			// A broken setting keeps the check of the nodePort that the listener has.
			mayCheckNodePort := port.FallbackRetries != 0 || port.Kept.Invalid.Has(balancer.PartCheckRequest)
			return port.Check.Port == l.HealthCheck.Port || mayCheckNodePort && port.NodePort == l.HealthCheck.Port
		})
	})
	return len(tests) > 0 && !slices.ContainsFunc(tests, func(l hetznersim.Service) bool {
		return !slices.ContainsFunc(b.Targets, func(t hetznersim.Target) bool { return w.shown[check{t, l.ListenPort}] == balancer.Healthy })
	})
}

func (w *world) hasRoomForTest(b hetznersim.Balancer) bool {
	return len(w.state.Spec.Ports) < capacity[b.Type].Listeners
}

func (w *world) maySwitchUntested(b hetznersim.Balancer) bool {
	return w.state.Spec.AllowInterruption && !w.hasRoomForTest(b)
}

// movedUntested is gaveUpLastHealthy for a listener that leaves the previous owner's machines behind.
func (w *world) movedUntested(before, after hetznersim.Balancer) string {
	for _, old := range before.Services {
		listener, open := after.Service(old.ListenPort)
		served := slices.ContainsFunc(before.Targets, func(t hetznersim.Target) bool {
			return isForeign(t) && w.shown[check{t, old.ListenPort}] == balancer.Healthy && w.answers(t, old.HealthCheck.Port) && !w.answers(t, listener.HealthCheck.Port)
		})
		// Public targets need the public interface, which must not lead to the previous owner.
		needsPublicInterface := before.PrivateOnly && w.state.Spec.Public && w.state.Spec.AllowInterruption
		if !open || !served || w.maySwitchUntested(before) || needsPublicInterface {
			continue
		}
		known := slices.ContainsFunc(after.Targets, func(t hetznersim.Target) bool {
			return !isForeign(t) && w.shown[check{t, old.ListenPort}] == balancer.Healthy
		})
		if !known && !w.testPassed(after) {
			return fmt.Sprintf("took port %d from the previous owner's machines, though no other target is known to answer", old.ListenPort)
		}
		w.reached("moved a listener to other machines")
	}
	return ""
}

// checkUnusableNodesWent is for the first attempt after a change, which must not wait for any health
// check before it removes a node that cannot serve. Only the last targets stay.
func (w *world) checkUnusableNodesWent(r run) {
	b, exists := w.Balancer(w.mine)
	spec := w.state.Spec
	if !exists || w.state.Role != desired.Serve || len(spec.Ports) == 0 || r.last.Problem != nil || r.last.Decision.Problem != nil || slices.ContainsFunc(b.Services, w.leadsToPreviousOwner) {
		return
	}
	replaced := slices.ContainsFunc(b.Targets, func(t hetznersim.Target) bool {
		state, isNode := w.machines[t]
		return isNode && state == 0 && (outcome{spec: spec, now: b}).attachmentUpToDate() && balancer.Target(t).Private() == targetsArePrivate(spec)
	})
	for _, target := range b.Targets {
		state := w.machines[target]
		handMade := target.Server != 0 && !balancer.Labels(b.Labels).Has(owner.MarkerServerTargets)
		if replaced && !handMade && (state.is(outOfService) || state.is(noPod) && !w.graceful() && !w.asHCCM) {
			w.t.Fatalf("%v is still a target, though its node is %s", balancer.Target(target), state)
		}
	}
}
