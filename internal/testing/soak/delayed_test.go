package soak

import (
	"slices"
	"strings"
	"time"

	"robotlb/internal/testing/hetznersim"
)

// delayedWrite is a write that timed out, and that the simulator carries out later.
type delayedWrite struct {
	request hetznersim.Request
	due     time.Time
	// sender is the reconcile that sent it, and process the operator that ran that.
	sender  *runningReconcile
	process *process
}

func (w *world) delayWrites() {
	w.delayAfter(pick(w, 0, 0, 1, 2), pick(w, 1, 1, 2), pick(w, writeKinds...))
}

func (w *world) delayAfter(skipped, times int, among named[hetznersim.Match]) {
	w.delayBy(pick(w, time.Second, 8*time.Second, 25*time.Second, time.Minute), skipped, times, among)
}

func (w *world) delayBy(delay time.Duration, skipped, times int, among named[hetznersim.Match]) {
	w.logf("fault: %d of %s after the next %d take effect %s late", times, among.name, skipped, delay)
	w.sim.Inject(hetznersim.Fault{Kind: hetznersim.DelayRequest, Delay: delay, Times: times, Match: func(request hetznersim.Request) bool {
		if !among.value(request) {
			return false
		}
		if skipped--; skipped >= 0 {
			return false
		}
		w.tally.faults++
		w.tally.lateWrites++
		w.logf("      delayed by %s", delay)
		w.delayed = append(w.delayed, delayedWrite{request, request.Time.Add(delay), w.operator.current, w.operator})
		return true
	}})
}

// hasDelayedWrite reports whether a write to the balancer is still to be carried out. A create has the ID 0.
func (w *world) hasDelayedWrite(id int64) bool {
	return slices.ContainsFunc(w.delayed, func(d delayedWrite) bool { return d.request.BalancerID == id && d.due.After(w.clock.Now()) })
}

func (w *world) hasHadLateWrite(id int64) bool {
	return slices.ContainsFunc(w.delayed, func(d delayedWrite) bool { return d.request.BalancerID == id })
}

// omitBalancers makes one list wrong. The next one is right: two wrong lists in a row are more than robotlb promises to survive.
func (w *world) omitBalancers() {
	w.logf("fault: a list will omit all balancers")
	w.sim.Inject(hetznersim.Fault{Kind: hetznersim.OmitBalancers, Times: 1, Match: func(request hetznersim.Request) bool {
		if request.Op != hetznersim.OpListBalancers || w.listsUntilTrusted > 0 {
			return false
		}
		w.tally.faults++
		w.tally.wrongLists++
		w.logf("      the list is empty")
		w.listsUntilTrusted = 2
		return true
	}})
}

// caused also compares the balancer, since another write of the kind may arrive at the same instant.
func (d delayedWrite) caused(change hetznersim.Change) bool {
	if d.request.Op != change.Cause || !d.due.Equal(change.Time) {
		return false
	}
	if change.Before == nil {
		return strings.Contains(d.request.Body, `"name":"`+change.After.Name+`"`)
	}
	return d.request.BalancerID == change.Before.ID
}

// observe checks a change as one of the reconcile that asked for it, which for a delayed write has ended long ago.
func (w *world) observe(change hetznersim.Change) {
	w.notePresented(change.After)
	i := slices.IndexFunc(w.delayed, func(d delayedWrite) bool { return d.caused(change) })
	if i < 0 {
		w.invariants.checkChange(change)
		return
	}
	current := w.operator.current
	defer func() { w.operator.current = current }()
	w.operator.current = w.delayed[i].sender
	if h := w.own[w.delayed[i].request.BalancerID]; h != nil && change.Cause == hetznersim.OpUpdateBalancer {
		// A late write of labels replaces those that were set by hand meanwhile, which no client can prevent.
		defer func(unseen bool) { h.unseen = unseen }(h.unseen)
		h.unseen = true
	}
	w.invariants.checkChange(change)
}

// noteDelayedOrders gives a certificate that was ordered late to the Service that ordered it.
func (w *world) noteDelayedOrders() {
	for _, d := range w.delayed {
		if d.request.Op != hetznersim.OpCreateCertificate {
			continue
		}
		for _, certificate := range w.sim.Certificates() {
			if _, known := w.orderedFor[certificate.ID]; !known && strings.Contains(d.request.Body, `"`+certificate.Name+`"`) {
				w.orderedFor[certificate.ID] = d.sender.key
			}
		}
	}
}
