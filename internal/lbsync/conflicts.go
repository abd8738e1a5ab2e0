package lbsync

import (
	"maps"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/slicex"
)

// The rules in this file fill the column "waits" of the traits. Each says which late writes a step
// must wait for. What a previous process sent is unknown, so an inherited write may be any announced one.

// maxInheritedRemovals is how many removals a previous process is assumed to
// have left unanswered. An attempt fails at its second unanswered write.
const maxInheritedRemovals = 2

// createWaits prevents a second balancer. Hetzner refuses one of two creates only if they have the same
// name, and late labels may adopt a balancer.
func createWaits(w *write, l *lateWrites) bool {
	name := w.Step.(plan.Create).Balancer.Name
	return l.inherited() || has[plan.SetLabels](l) || hasSuch(l, func(late plan.Create) bool { return late.Balancer.Name != name })
}

// renameWaits keeps the name taken, because nothing else stops a late create from making a second balancer.
func renameWaits(_ *write, l *lateWrites) bool { return l.inherited() || has[plan.Create](l) }

// deleteWaits prevents a leaked certificate: only the balancer's labels lead to one that was ordered.
func deleteWaits(w *write, l *lateWrites) bool {
	return l.inherited() && owner.HasOrderedCertificates(w.balancer) || has[plan.OrderCertificate](l)
}

// orderWaits is for the replacement of a balancer, which orders the same certificate under another name.
func orderWaits(w *write, l *lateWrites) bool {
	order := w.Step.(plan.OrderCertificate)
	return hasSuch(l, func(late plan.OrderCertificate) bool {
		return late.Name != order.Name && slices.Equal(late.Domains, order.Domains)
	})
}

func labelsWait(w *write, l *lateWrites) bool {
	step := w.Step.(plan.SetLabels)
	switch {
	// A balancer or a port changes hands only by the labels, so until then a late write can hit only its sender.
	case l.inherited() && w.touchesGroup(), slices.ContainsFunc(l.unanswered, func(late lateWrite) bool { return late.owner != w.owner }), givesPortAtRisk(w, l):
		return true
	// After these labels robotlb would not undo what a late write adds.
	case step.Final:
		return l.pendingFor(w.by) || step.Purpose == plan.ToRetain && l.pending() ||
			has[plan.OrderCertificate](l) && !owner.HasOrderedCertificates(step.Apply(w.balancer))
	}
	// Each write replaces all labels.
	return adopts(w) && has[plan.Create](l) || hasSuch(l, func(late plan.SetLabels) bool { return !maps.Equal(late.To, step.To) })
}

// givesPortAtRisk reports whether labels give a member a port that has to wait. The next process would take the label as leave to open it.
func givesPortAtRisk(w *write, l *lateWrites) bool {
	before := owner.MembershipOf(w.balancer).Ports
	for port, holder := range owner.MembershipIn(w.Step.(plan.SetLabels).To).Ports {
		if holder != before[port] && l.only(func(late *write) bool { return owner.HolderFor(late.by) != holder }).mayAffect(port) {
			return true
		}
	}
	return false
}

// attachWaits is for a detach that would undo the attach, and take the new private targets with it.
func attachWaits(w *write, l *lateWrites) bool {
	return hasSuch(l, func(late plan.Detach) bool { return late.Network == w.Step.(plan.Attach).Network.ID })
}

// publicWaits keeps a port that was opened on a private balancer from becoming public.
func publicWaits(w *write, l *lateWrites) bool {
	return turnsPublic(w) && (l.inherited() && w.touchesGroup() || has[plan.AddListener](l))
}

// refillWaits keeps a balancer empty while it may still be marked as retained, which only an empty one is.
func refillWaits(w *write, l *lateWrites) bool {
	return l.inherited() && len(w.balancer.Listeners)+len(w.balancer.Targets) == 0 ||
		hasSuch(l, func(late plan.SetLabels) bool { return late.Purpose == plan.ToRetain })
}

// newListenerWaits includes the other half of publicWaits.
func newListenerWaits(w *write, l *lateWrites) bool {
	return !w.balancer.Public && hasSuch(l, func(late plan.SetPublic) bool { return late.On }) || portWaits(w, l) || refillWaits(w, l) || losesPort(w, l)
}

// losesPort reports whether late labels would take a new listener's port from its member. Another member would then close it.
func losesPort(w *write, l *lateWrites) bool {
	opened, _ := listenerOf(w.Step)
	holder, held := owner.MembershipOf(w.balancer).Ports[opened.Port]
	return held && hasSuch(l, func(late plan.SetLabels) bool { return owner.MembershipIn(late.To).Ports[opened.Port] != holder })
}

// portWaits is for a port that another Service's late write would close, change or take an address from. It
// applies to an update too, because a restored Service opens its port by giving the old listener its new nodePort.
func portWaits(w *write, l *lateWrites) bool {
	opened, _ := listenerOf(w.Step)
	return l.only(func(late *write) bool { return late.by != w.by }).mayAffect(opened.Port)
}

func (l *lateWrites) mayAffect(port int) bool {
	return has[plan.Delete](l) || has[plan.SetPublic](l) || has[plan.Detach](l) ||
		hasSuch(l, func(late plan.RemoveListener) bool { return late.Listener.Port == port }) ||
		hasSuch(l, func(late plan.UpdateListener) bool { return late.To.Port == port })
}

// removalWaits reports whether the late writes could take all the targets that a removal leaves.
func removalWaits(w *write, l *lateWrites) bool {
	// A detach is sent once the public targets are in, so a previous process's matters only when one of those goes.
	mayDetach := l.inherited() && !w.Step.(plan.RemoveTarget).Target.Private()
	left := w.Step.Apply(w.balancer).Targets
	safe := slicex.Without(left, func(target balancer.Target) bool {
		return mayDetach && target.Private() || slices.ContainsFunc(l.unanswered, func(late lateWrite) bool { return removes(late.Step, target) })
	})
	// A target that this process added is no safer: the previous one may have sent its removal twice.
	return w.serving && len(left) > 0 && (len(safe) == 0 || l.inherited() && len(safe) <= maxInheritedRemovals)
}

// removes reports whether a step takes a target away. A removal names only the server, and so takes it by either of its addresses.
func removes(step plan.Step, target balancer.Target) bool {
	if _, detaches := step.(plan.Detach); detaches {
		return target.Private()
	}
	removal, isRemoval := step.(plan.RemoveTarget)
	return isRemoval && (removal.Target == target || target.Server != 0 && removal.Target.Server == target.Server)
}

func has[S plan.Step](l *lateWrites) bool { return hasSuch(l, func(S) bool { return true }) }

func hasSuch[S plan.Step](l *lateWrites, matches func(S) bool) bool {
	return slices.ContainsFunc(l.unanswered, func(late lateWrite) bool {
		step, isKind := late.Step.(S)
		return isKind && matches(step)
	})
}
