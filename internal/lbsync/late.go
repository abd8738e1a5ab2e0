package lbsync

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/plan"
)

const (
	// lateWriteWindow is how long a write that got no answer may still take
	// effect: a minute, and a margin for its action.
	lateWriteWindow = 90 * time.Second
	// lateWritePoll is how often the balancer is read meanwhile.
	lateWritePoll = 5 * time.Second
	// maxInheritedRemovals is how many removals a previous process is assumed to
	// have left unanswered. An attempt fails at its second unanswered write.
	maxInheritedRemovals = 2
)

// lateWrites are the writes to one balancer that may still take effect. The
// planner knows nothing of them, so the syncer holds back each step that would
// do harm together with one.
type lateWrites struct {
	unanswered []lateWrite
	// inheritedUntil is set if a previous process left a write without an answer. What it sent is unknown.
	inheritedUntil time.Time
}

type lateWrite struct {
	*sentStep
	until time.Time
	// resent says that the step was sent more than once, so its effect does not show which request has arrived.
	resent bool
	// reported says that its effect has been reported, or is left to a later request to report.
	reported bool
}

// expire drops what can no longer happen, and reports whether there was any such thing.
func (l *lateWrites) expire(now time.Time) bool {
	before, inherited := len(l.unanswered), l.inherited()
	l.unanswered = slices.DeleteFunc(l.unanswered, func(w lateWrite) bool { return !now.Before(w.until) })
	if !now.Before(l.inheritedUntil) {
		l.inheritedUntil = time.Time{}
	}
	return len(l.unanswered) < before || inherited && !l.inherited()
}

func (l *lateWrites) inherited() bool { return !l.inheritedUntil.IsZero() }

func (l *lateWrites) pending() bool { return l.inherited() || len(l.unanswered) > 0 }

// pendingFor leaves out what other members sent for their own listeners or for the targets, so
// that one whose requests keep timing out holds up no other.
func (l *lateWrites) pendingFor(service balancer.Key) bool {
	return l.inherited() || slices.ContainsFunc(l.unanswered, func(w lateWrite) bool {
		switch w.Step.(type) {
		case plan.Create, plan.SetLabels, plan.Delete:
			return true
		}
		return w.by == service
	})
}

// needsAnnouncing reports whether a step is one of those that the next process must expect.
func needsAnnouncing(step plan.Step, state desired.State) bool {
	shared := !state.Group.IsZero()
	switch step.(type) {
	case plan.Create, plan.OrderCertificate:
		return true
	case plan.SetLabels:
		return shared || adopts(step)
	case plan.RemoveTarget, plan.Detach:
		return state.Role == desired.Serve
	case plan.AddListener, plan.UpdateListener, plan.RemoveListener, plan.SetPublic, plan.Delete:
		// By the time that these arrive, they could hit another member.
		return shared
	}
	return false
}

func adopts(step plan.Step) bool {
	labels, isLabels := step.(plan.SetLabels)
	return isLabels && labels.Purpose == plan.ToAdopt
}

// noteSent is for a step that Hetzner did not refuse. It reports whether the step repeats an unanswered one.
func (l *lateWrites) noteSent(step plan.Step) (repeats bool) {
	for i, w := range l.unanswered {
		if plan.KeyOf(w.Step) == plan.KeyOf(step) {
			l.unanswered[i].resent, l.unanswered[i].reported, repeats = true, true, true
		}
	}
	return repeats
}

func (l *lateWrites) noteUnanswered(sent *sentStep, now time.Time) {
	repeats := l.noteSent(sent.Step)
	l.unanswered = append(l.unanswered, lateWrite{sentStep: sent, until: now.Add(lateWriteWindow), resent: repeats})
}

// resolve drops the writes that are over, given the project's balancers as they are now. It
// returns, once, each step whose effect they show.
func (l *lateWrites) resolve(balancers []*balancer.Balancer) (arrived []*sentStep) {
	var open []lateWrite
	for _, w := range l.unanswered {
		shown, moot := w.check(balancers)
		if shown && !w.reported {
			arrived, w.reported = append(arrived, w.sentStep), true
		}
		if !moot && (!shown || w.resent) {
			open = append(open, w)
		}
	}
	l.unanswered = open
	return arrived
}

// check reports whether the balancers show the write's effect, and whether it can do no harm in any case.
func (w lateWrite) check(balancers []*balancer.Balancer) (shown, moot bool) {
	switch step := w.Step.(type) {
	case plan.Create:
		return slices.ContainsFunc(balancers, func(b *balancer.Balancer) bool { return b.Name == step.Balancer.Name }), false
	case plan.OrderCertificate:
		return false, false
	case plan.RetryCertificate, plan.DeleteCertificate:
		// Neither can empty, leak or expose anything.
		return false, true
	}
	// It is looked up by ID, because a late adoption concerns a balancer that is not the Service's yet.
	i := slices.IndexFunc(balancers, func(b *balancer.Balancer) bool { return b.ID == w.balancerID })
	if i < 0 {
		_, deletes := w.Step.(plan.Delete)
		return deletes, true
	}
	return shows(balancers[i], w.Step), false
}

// shows reports whether the balancer is as the step leaves it.
func shows(b *balancer.Balancer, step plan.Step) bool {
	hasListener := func(wanted balancer.Listener) bool {
		listener, exists := b.Listener(wanted.Port)
		return exists && len(listener.Differences(wanted)) == 0
	}
	switch step := step.(type) {
	case plan.AddListener:
		return hasListener(step.Listener)
	case plan.UpdateListener:
		return hasListener(step.To)
	case plan.Attach:
		return b.Network == step.Network.ID
	default:
		return reflect.DeepEqual(step.Apply(b), b)
	}
}

// holds reports whether a step must wait until the late writes are over.
func (l *lateWrites) holds(step plan.Step, b *balancer.Balancer, state desired.State) bool {
	if removal, isRemoval := step.(plan.RemoveTarget); isRemoval {
		return state.Role == desired.Serve && l.couldEmpty(removal, b)
	}
	if l.inherited() && conflictsWithUnknown(step, b, state) {
		return true
	}
	// After these labels robotlb would not undo what a late write adds.
	if labels, isLabels := step.(plan.SetLabels); isLabels && labels.Final {
		return l.pendingFor(state.Key) || labels.Purpose == plan.ToRetain && l.pending()
	}
	return slices.ContainsFunc(l.unanswered, func(w lateWrite) bool {
		return conflicts(step, w.Step, b) || w.by != state.Key && changesPortOf(step, w.Step)
	})
}

// conflictsWithUnknown is conflicts for whatever a previous process may have sent.
func conflictsWithUnknown(step plan.Step, b *balancer.Balancer, state desired.State) bool {
	shared := !state.Group.IsZero() || b != nil && !b.Group().IsZero()
	switch step := step.(type) {
	case plan.Create:
		// It may have adopted a balancer that the status no longer shows to be the Service's, or founded the group on one.
		return shared || len(state.Identity.Published) > 0
	case plan.Rename:
		// It may have sent the create twice, and only the name keeps the other request from making a second balancer.
		return true
	case plan.Delete:
		// It may have ordered a certificate, and only the balancer's labels lead to that.
		return b.Labels.Has(balancer.MarkerCertificates)
	case plan.SetLabels:
		// A port changes hands only by the labels, so until then a late write can hit only the member that sent it.
		return shared
	case plan.SetPublic:
		return shared && step.On
	}
	return false
}

// changesPortOf reports whether a step opens a port that a late write would then close, change or take an address from.
func changesPortOf(step, late plan.Step) bool {
	var port int
	switch step := step.(type) {
	case plan.AddListener:
		port = step.Listener.Port
	case plan.UpdateListener:
		// A restored Service opens its port by giving the old listener its new nodePort.
		port = step.To.Port
	default:
		return false
	}
	switch late := late.(type) {
	case plan.RemoveListener:
		return late.Listener.Port == port
	case plan.UpdateListener:
		return late.To.Port == port
	case plan.Delete, plan.SetPublic, plan.Detach:
		return true
	}
	return false
}

// couldEmpty reports whether the late writes could take all the targets that a removal leaves.
func (l *lateWrites) couldEmpty(next plan.RemoveTarget, b *balancer.Balancer) bool {
	b = next.Apply(b)
	// A detach is sent once the public targets are in, so a previous process's matters only when one of those goes.
	mayDetach := l.inherited() && !next.Target.Private() || slices.ContainsFunc(l.unanswered, func(w lateWrite) bool {
		_, detaches := w.Step.(plan.Detach)
		return detaches
	})
	safe := slices.DeleteFunc(slices.Clone(b.Targets), func(target balancer.Target) bool {
		return mayDetach && target.Private() || slices.ContainsFunc(l.unanswered, func(w lateWrite) bool {
			removal, removes := w.Step.(plan.RemoveTarget)
			// A removal names only the server, and so takes it by either of its addresses.
			return removes && (removal.Target == target || target.Server != 0 && removal.Target.Server == target.Server)
		})
	})
	// A target that this process added is no safer: the previous one may have sent its removal twice.
	return len(b.Targets) > 0 && (len(safe) == 0 || l.inherited() && len(safe) <= maxInheritedRemovals)
}

// conflicts reports whether a step does harm if a late one takes effect after it.
func conflicts(step, late plan.Step, b *balancer.Balancer) bool {
	create, isCreate := step.(plan.Create)
	switch late := late.(type) {
	case plan.Create:
		// Under the same name, one of the two would be refused, but only while that name stays taken.
		_, isRename := step.(plan.Rename)
		return isCreate && create.Balancer.Name != late.Balancer.Name || isRename || adopts(step)
	case plan.SetLabels:
		// Each write replaces all labels, and a late adoption would give the Service a second balancer.
		labels, isLabels := step.(plan.SetLabels)
		return isCreate || isLabels && !maps.Equal(labels.To, late.To)
	case plan.OrderCertificate:
		// The balancer's marker label is what leads to its certificates.
		_, isDelete := step.(plan.Delete)
		// A replacement of the balancer would order the same certificate under another name.
		order, isOrder := step.(plan.OrderCertificate)
		return isDelete || isOrder && order.Name != late.Name && slices.Equal(order.Domains, late.Domains)
	case plan.Detach:
		// It would undo the attach, and take the new private targets with it.
		attach, isAttach := step.(plan.Attach)
		return isAttach && attach.Network.ID == late.Network
	}
	return exposes(step, late, b)
}

// exposes reports whether the two steps together would make public a port that was opened on a private balancer.
func exposes(step, late plan.Step, b *balancer.Balancer) bool {
	switch late := late.(type) {
	case plan.SetPublic:
		_, opens := step.(plan.AddListener)
		return late.On && opens && !b.Public
	case plan.AddListener:
		public, isPublic := step.(plan.SetPublic)
		return isPublic && public.On
	}
	return false
}
