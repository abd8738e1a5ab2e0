package soak

import (
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/testing/hetznersim"
)

// delayedWrite is a write that timed out, and that the simulator carries out later.
type delayedWrite struct {
	request hetznersim.Request
	due     time.Time
	// sender is the reconcile that sent it, and process the operator that ran that.
	sender  *runningReconcile
	process *process
	// knownTo is the last later process that has reconciled the Service that records it. passedTo is a new
	// Service of that name which it has reconciled too, and where it can record the write again.
	knownTo  *process
	passedTo types.UID
	// overtaken says that a process which cannot know of it has created or labelled a balancer that it may collide with.
	overtaken bool
}

const meetsStatedLimit situation = "ends early at a late write that no process could know of"

// errStatedLimit ends a history without failing it.
var errStatedLimit = errors.New("a limit that docs/safety.md states")

func (d delayedWrite) isCreateOrLabels() bool {
	return d.request.Op == hetznersim.OpCreateBalancer || d.request.Op == hetznersim.OpUpdateBalancer
}

// recordExists reports whether the Service that records the write does.
func (w *world) recordExists(d delayedWrite) bool {
	s := w.services[d.sender.key]
	if d.passedTo != "" {
		return s != nil && s.UID == d.passedTo
	}
	return s != nil && slices.ContainsFunc(d.sender.versions, func(sent *corev1.Service) bool { return sent != nil && sent.UID == s.UID })
}

// noteSuccessor is told of each reconcile, with no operation, and of each write, to tell what a later process knew of an earlier one's writes.
func (w *world) noteSuccessor(op hetznersim.Op, id int64) {
	k := w.operator.current.key
	for i := range w.delayed {
		d := &w.delayed[i]
		collides := op == hetznersim.OpCreateBalancer || op == hetznersim.OpUpdateBalancer && (d.request.BalancerID == id || d.request.BalancerID == 0)
		switch {
		case d.process == w.operator:
		case k == d.sender.key && w.recordExists(*d):
			d.knownTo, d.overtaken = w.operator, false
		case d.knownTo == w.operator:
			if cached := w.operator.cache.services[k]; k == d.sender.key && cached != nil && w.services[k] != nil && cached.UID == w.services[k].UID {
				d.passedTo = cached.UID
			}
		case collides && (k == d.sender.key || w.setup.sharing):
			d.overtaken = true
		}
	}
}

// isForgotten is true of a create, a change of labels or an addition to a retained balancer whose only record, the condition
// robotlb/WritePending, went with a Service that was deleted by force during a restart, and which the next process has overtaken.
func (w *world) isForgotten(d delayedWrite, b *hetznersim.Balancer) bool {
	adds := d.request.Op == hetznersim.OpAddService || d.request.Op == hetznersim.OpAddTarget
	return (d.isCreateOrLabels() || adds && b != nil && retained(*b)) && d.overtaken && !w.recordExists(d)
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
		w.delayed = append(w.delayed, delayedWrite{request: request, due: request.Time.Add(delay), sender: w.operator.current, process: w.operator})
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
	if w.isForgotten(w.delayed[i], change.Before) && w.err == nil {
		w.logf("the history ends at %v", errStatedLimit)
		w.note(meetsStatedLimit, true)
		w.err = errStatedLimit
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
			if _, known := w.orderedFor[certificate.ID]; !known && certificate.Created.Equal(d.due) && strings.Contains(d.request.Body, `"`+certificate.Name+`"`) {
				w.orderedFor[certificate.ID] = d.sender.key
			}
		}
	}
}
