package plan

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// listenerChange is a step that adds or updates a listener.
type listenerChange struct {
	Step
	to balancer.Listener
}

// syncListeners first makes every addition and update that fits the type's limits. It removes an
// unwanted listener only after those, or when one of them needs its capacity.
func syncListeners(d *draft) {
	if len(testListeners(d)) > 0 {
		// Whether the test is over depends on this.
		cutOver(d)
	}
	wanted := wantedListeners(d)
	endTests(d, wanted)
	var changes []listenerChange
	for _, listener := range wanted {
		switch current, exists := d.simulated.Listener(listener.Port); {
		case !exists:
			changes = append(changes, listenerChange{AddListener{listener}, listener})
		case len(current.Differences(listener)) > 0 && !awaitsNewTargets(d, current):
			changes = append(changes, listenerChange{UpdateListener{current, listener}, listener})
		}
	}
	unwanted := slicex.Without(d.simulated.Listeners, func(l balancer.Listener) bool { return hasListener(wanted, l.Port) })
	changes = slicex.Without(changes, func(c listenerChange) bool { return awaitsPrivacy(d, c.to) })
	if d.unhindered(func(d *draft) { changes = applyFitting(d, changes, unwanted) }) {
		deferWithoutRoom(d, changes)
	}
}

// awaitsPrivacy defers a listener that is meant for a private network. It must not be public even for a moment, or be in another network.
func awaitsPrivacy(d *draft, listener balancer.Listener) bool {
	deferral := balancer.Deferral{Part: balancer.PartListener, Port: listener.Port}
	switch {
	case listener.IsTest():
		return false
	case isTooPublic(d):
		deferral.Until = balancer.Private
	case isInOtherNetwork(d):
		deferral.Until = balancer.InNetwork
	default:
		return false
	}
	d.plan.Defer(deferral)
	return true
}

// listenersWait reports whether awaitsPrivacy holds back the listeners.
func listenersWait(d *draft) bool { return isTooPublic(d) || isInOtherNetwork(d) }

func isTooPublic(d *draft) bool { return d.turnsPrivate() || d.forbidsPublicPorts() }

func isInOtherNetwork(d *draft) bool {
	wanted, now := d.goal.ListenersNetwork, d.simulated.Network
	return wanted != 0 && now != 0 && now != wanted
}

// applyFitting returns the changes for which there is no room even without the unwanted listeners.
func applyFitting(d *draft, changes []listenerChange, unwanted []balancer.Listener) []listenerChange {
	for {
		if i := slices.IndexFunc(changes, func(c listenerChange) bool { return fits(d, c.Step) }); i >= 0 {
			changeListener(d, changes[i].Step)
			changes = slices.Delete(changes, i, i+1)
			continue
		}
		if len(unwanted) == 0 {
			return changes
		}
		d.do(RemoveListener{unwanted[0]})
		unwanted = unwanted[1:]
	}
}

func deferWithoutRoom(d *draft, changes []listenerChange) {
	for i, change := range changes {
		deferral := balancer.Deferral{Part: balancer.PartListener, Port: change.to.Port, Until: balancer.Fits}
		if i == 0 {
			deferral = deferral.Because(
				"There is no room to %s while the old certificates and redirects are in place. Make the change in smaller steps, or use a larger type.", Title(change.Step))
		}
		d.plan.Defer(deferral)
	}
}

func changeListener(d *draft, step Step) {
	// Users rotate a certificate by giving its name to a new one, so a stale list could resolve the
	// name to the wrong ID.
	if update, ok := step.(UpdateListener); ok && len(update.To.HTTP.Certificates) > 0 && !slices.Equal(update.From.HTTP.Certificates, update.To.HTTP.Certificates) {
		d.NeedsFresh(Certificates)
	}
	d.do(step)
}

// fits reports whether Hetzner would allow the listeners after the step.
func fits(d *draft, step Step) bool {
	after := step.Apply(d.simulated)
	return len(after.Listeners) <= after.Type.MaxListeners &&
		balancer.CountCertificates(after.Listeners) <= after.Type.MaxCertificates &&
		balancer.Occupying(after.Listeners, balancer.RedirectPort) <= max(balancer.Occupying(d.simulated.Listeners, balancer.RedirectPort), 1)
}

func wantedListeners(d *draft) []balancer.Listener {
	var listeners []balancer.Listener
	for _, l := range d.goal.Listeners {
		if l.MayOpen || hasListener(d.simulated.Listeners, l.Port) {
			listeners = append(listeners, l.Listener)
		}
	}
	return withCheckTests(d, withHandOverTests(d, listeners))
}

func hasListener(listeners []balancer.Listener, port int) bool {
	_, found := balancer.OnPort(listeners, port)
	return found
}
