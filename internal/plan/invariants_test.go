package plan_test

import (
	"cmp"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/owner"
	"robotlb/internal/testing/hetznersim"
)

// checkInvariants checks the invariants on every change that the simulator saw since the last call.
func (w *world) checkInvariants() {
	w.Balancers() // Lets whatever has fallen due happen.
	for _, change := range w.changes {
		if broken := cmp.Or(w.brokenForHCCM(change.Before, change.After), w.gaveDenied(change.Before, change.After), w.brokenBy(change)); broken != "" {
			w.t.Fatalf("%s %s", change.Cause, broken)
		}
	}
	w.changes = nil
}

func (w *world) brokenBy(change hetznersim.Change) string {
	before, after, serving := change.Before, change.After, w.state.Role == desired.Serve
	switch {
	case before == nil && (w.mine != 0 || !serving):
		return "made a second balancer"
	case before == nil && w.state.Spec.Problem != nil:
		return "made a balancer for a Service with a broken setting"
	case before == nil:
		w.mine = after.ID
		none := hetznersim.Balancer{PrivateOnly: true}
		return cmp.Or(w.exposure(none, *after), w.brokePrivacy(none, *after), w.addedUnavailable(none, *after))
	case before.ID != w.mine:
		return "touched a balancer that it does not own"
	case after == nil && change.Cause == hetznersim.OpCreateBalancer:
		w.mine = 0
		return ""
	case after == nil && (serving || w.state.Release.Retain):
		return "lost the address"
	case after == nil:
		w.mine, w.hadCloudNode = 0, false
		return ""
	case before.Protected && !after.Protected:
		return "lifted the delete protection"
	case before.Name != after.Name && (after.Name != w.service.Annotations[hccmPrefix+"name"] || !serving):
		return "renamed the balancer"
	case before.Labels[foreignLabel] != after.Labels[foreignLabel]:
		return "changed somebody else's label"
	case !serving:
		return ""
	case change.Cause != hetznersim.OpUpdateBalancer && before.Labels[owner.LabelServiceUID] != string(w.service.UID) && before.ID != w.foreign:
		return "changed the balancer before claiming it"
	}
	for _, broken := range []func(before, after hetznersim.Balancer) string{
		w.exposure, w.brokePrivacy, w.cutTargets, w.cutListeners, w.changedHeldPart, w.changedHeldListener, w.addedUnavailable, w.gaveUpLastHealthy, w.movedUntested, w.replacedPassingCheck, w.changedKeptField,
	} {
		if what := broken(*before, *after); what != "" {
			return what
		}
	}
	w.forgetIdleResults(*before, *after)
	return ""
}

func (w *world) exposure(before, after hetznersim.Balancer) string {
	spec, opened := w.state.Spec, before.PrivateOnly && !after.PrivateOnly
	switch {
	case opened && !spec.Public:
		return "made a private-only balancer public"
	case opened && spec.RestrictsSources:
		return "opened a Service that restricts its sources to everyone"
	case opened && spec.PrivacyWish != "":
		return "opened a Service that asks for privacy to everyone"
	}
	for _, listener := range after.Services {
		old, _ := before.Service(listener.ListenPort)
		if _, wanted := w.port(listener.ListenPort); !wanted && old.ListenPort == 0 || listener.ListenPort >= lowestTestPort {
			if !isTest(listener) {
				return "opened a port that the Service does not have"
			}
			if slices.ContainsFunc(after.Services, func(l hetznersim.Service) bool { return !isTest(l) && w.leadsToPreviousOwner(l) }) {
				w.reached("tested a hand-over")
			}
			continue
		}
		// A health check exposes nothing.
		old.HealthCheck = listener.HealthCheck
		// While a broken setting keeps the balancer public, an open port still follows its nodePort.
		staysPublic := w.held != nil && old.Protocol == listener.Protocol && listenerDiff(old.HTTP, listener.HTTP) == ""
		if !spec.Public && !after.PrivateOnly && listenerDiff(old, listener) != "" && !staysPublic {
			return "gave a listener of a private-only Service to a public balancer"
		}
		if _, wanted := w.port(listener.ListenPort); opened && !wanted {
			return "made a port public that is no longer wanted"
		}
		if port, _ := w.port(listener.ListenPort); opened && w.handedOver && listener.DestinationPort != port.NodePort {
			return "made the previous owner public"
		}
	}
	return ""
}

func (w *world) port(number int) (desired.Port, bool) {
	i := slices.IndexFunc(w.state.Spec.Ports, func(p desired.Port) bool { return p.Port == number })
	if i < 0 {
		return desired.Port{}, false
	}
	return w.state.Spec.Ports[i], true
}

func (w *world) cutTargets(before, after hetznersim.Balancer) string {
	// A server that is the only target changes to its private address once the public ports are closed.
	switchesIdle := w.saysPrivate() && len(slices.DeleteFunc(slices.Clone(before.Services), isTest)) == 0 && usedSlots(before) == 1 && slices.ContainsFunc(before.Targets, func(t hetznersim.Target) bool { return t.Server != 0 })
	if usedSlots(before) > 0 && usedSlots(after) == 0 && !switchesIdle {
		if !w.state.Spec.AllowInterruption {
			return "left the balancer without targets"
		}
		w.reached("interrupted with allow-interruption")
	}
	for _, target := range before.Targets {
		switch {
		case slices.Contains(after.Targets, target):
		case target.Selector != "", target.Server != 0 && !w.hadCloudNode:
			return "removed a hand-made target"
		case usedSlots(before) == capacity[before.Type].Targets:
			w.reached("freed a slot of a full balancer")
		}
	}
	if before.Network != 0 && after.Network == 0 && w.state.Spec.Network != "" && len(after.Targets) > 0 {
		w.reached("bridged a move over public targets")
	}
	return ""
}

func (w *world) cutListeners(before, after hetznersim.Balancer) string {
	for _, old := range before.Services {
		port, wanted := w.port(old.ListenPort)
		listener, open := after.Service(old.ListenPort)
		if wanted && !open && (before.PrivateOnly || !w.saysPrivate()) {
			return "closed a port that is still wanted"
		}
		if open && port.Protocol == balancer.HTTPS && old.Protocol == hetznersim.HTTPS && listener.Protocol != hetznersim.HTTPS {
			return "took TLS from a port that is to keep it"
		}
	}
	for _, certificate := range w.Certificates() {
		if certificate.Managed && certificate.Issuance != hetznersim.IssuanceCompleted && len(certificate.UsedBy) > 0 {
			return "gave a listener a certificate that is not issued"
		}
	}
	return ""
}
