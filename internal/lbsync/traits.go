package lbsync

import (
	"fmt"
	"reflect"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/hetzner"
	"robotlb/internal/plan"
)

// traits is how the syncer treats one kind of step.
type traits struct {
	part part
	// announced reports whether the next process must expect the write, should this one end before the answer.
	announced func(*write) bool
	// needsIdle reports whether the write would do harm if an earlier action took effect after it.
	needsIdle func(*write, *balancerState) bool
	// waits reports whether the write would do harm together with one that may still arrive.
	waits func(*write, *lateWrites) bool
	// needsRead reports whether the result of a success is known only from a new read.
	needsRead func(*write) bool
	// effect looks for a write without an answer in the project's balancers.
	effect func(*write, []*balancer.Balancer) effect
}

// part is what a step changes.
type part int

const (
	// ownership steps decide whether a balancer exists and whose it is. They need a read from this
	// reconcile, and a late one concerns every member.
	ownership part = iota
	// targets steps count as following the nodes, and let other steps go first while requests are scarce.
	targets
	// configuration is all the rest.
	configuration
)

// traitsByKind has one row for each kind of step. The rows have no field names, so that none can leave a trait out.
var traitsByKind = map[reflect.Type]traits{
	// part, announced, needsIdle, waits, needsRead, effect
	reflect.TypeFor[plan.Create]():            {ownership, always, anyTime, createWaits, always, nameTaken},
	reflect.TypeFor[plan.Delete]():            {ownership, ifShared, ifAnyMayRun, deleteWaits, never, balancerGone},
	reflect.TypeFor[plan.SetLabels]():         {ownership, always, ifFinal, labelsWait, adopts, asApplied},
	reflect.TypeFor[plan.AddTarget]():         {targets, ifExternal, anyTime, refillWaits, never, asApplied},
	reflect.TypeFor[plan.RemoveTarget]():      {targets, ifServing, ifCouldEmpty, removalWaits, never, asApplied},
	reflect.TypeFor[plan.AddListener]():       {configuration, always, anyTime, newListenerWaits, never, listenerSet},
	reflect.TypeFor[plan.UpdateListener]():    {configuration, ifShared, anyTime, portWaits, never, listenerSet},
	reflect.TypeFor[plan.RemoveListener]():    {configuration, ifShared, ifPortMayMove, noWait, never, asApplied},
	reflect.TypeFor[plan.Attach]():            {configuration, never, anyTime, attachWaits, always, attached},
	reflect.TypeFor[plan.Detach]():            {configuration, ifServing, ifCouldEmpty, noWait, never, asApplied},
	reflect.TypeFor[plan.SetPublic]():         {configuration, ifShared, anyTime, publicWaits, turnsPublic, asApplied},
	reflect.TypeFor[plan.Rename]():            {configuration, never, anyTime, renameWaits, never, asApplied},
	reflect.TypeFor[plan.Protect]():           {configuration, never, anyTime, noWait, never, asApplied},
	reflect.TypeFor[plan.ChangeType]():        {configuration, never, anyTime, noWait, never, asApplied},
	reflect.TypeFor[plan.ChangeAlgorithm]():   {configuration, never, anyTime, noWait, never, asApplied},
	reflect.TypeFor[plan.SetReverseDNS]():     {configuration, ifNames, anyTime, noWait, never, asApplied},
	reflect.TypeFor[plan.OrderCertificate]():  {configuration, always, ifNew, orderWaits, never, neverShown},
	reflect.TypeFor[plan.RetryCertificate]():  {configuration, never, anyTime, noWait, never, harmless},
	reflect.TypeFor[plan.DeleteCertificate](): {configuration, never, anyTime, noWait, never, harmless},
}

func traitsOf(step plan.Step) traits {
	row, found := traitsByKind[reflect.TypeOf(step)]
	if !found {
		panic(fmt.Sprintf("%T has no row in traitsByKind", step))
	}
	return row
}

// NeedsRead reports whether the result of a step that succeeded is known only from a new read.
func NeedsRead(step plan.Step) bool {
	return traitsOf(step).needsRead(&write{AppliedStep: AppliedStep{Step: step}})
}

func changesTargets(step plan.Step) bool { return traitsOf(step).part == targets }

func always(*write) bool                  { return true }
func never(*write) bool                   { return false }
func anyTime(*write, *balancerState) bool { return false }
func noWait(*write, *lateWrites) bool     { return false }

// ifShared is for a write that could hit another member by the time that it arrives.
func ifShared(w *write) bool { return w.owner.shared() }

// ifExternal is for a write that nothing would undo if it arrived after the Service has left another tool's balancer.
func ifExternal(w *write) bool { return w.external }

// ifServing is for a write that could leave no targets, which a release wants anyway.
func ifServing(w *write) bool { return w.serving }

// ifNames is for a reverse DNS name, which nothing would reset if it arrived after its marker label had gone.
func ifNames(w *write) bool { return w.Step.(plan.SetReverseDNS).To != "" }

// adopts needs a read, because labels have no compare-and-swap: another cluster may have adopted the balancer in the same moment.
func adopts(w *write) bool { return w.Step.(plan.SetLabels).Purpose == plan.ToAdopt }

func turnsPublic(w *write) bool { return w.Step.(plan.SetPublic).On }

// ifNew is for a balancer whose create may still be running. If that fails, nothing leads to a certificate that was ordered for it.
func ifNew(w *write, state *balancerState) bool {
	return !state.allActionsTracked && (len(w.balancer.Listeners) == 0 || state.Clock.Since(w.balancer.Created) < hetzner.ActionDeadline)
}

// ifAnyMayRun keeps a delete from being queued. It would take effect much later, when the Service may use the balancer again.
func ifAnyMayRun(_ *write, state *balancerState) bool { return state.mayStillRun(always) }

func ifFinal(w *write, _ *balancerState) bool { return w.Step.(plan.SetLabels).Final }

// ifCouldEmpty allows for the writes whose end this process did not see, and for one action that it knows nothing of.
func ifCouldEmpty(w *write, state *balancerState) bool {
	if !w.serving || state.allActionsTracked {
		return false
	}
	left := w.balancer.Clone()
	left.Targets = slices.DeleteFunc(left.Targets, func(target balancer.Target) bool {
		return state.mayStillRun(func(earlier *write) bool { return removes(earlier.Step, target) })
	})
	// A detach takes all private targets along.
	_, detaches := w.Step.(plan.Detach)
	return detaches || len(left.Targets) <= 2
}

// ifPortMayMove keeps a closing from being queued behind the update that gives the listener back to its own Service.
// A keeper may have sent that update before this state was made, as it has after a restart.
func ifPortMayMove(w *write, state *balancerState) bool {
	return w.hasKeeper && !state.allActionsTracked || state.mayStillRun(func(earlier *write) bool {
		listener, sets := listenerOf(earlier.Step)
		return sets && earlier.by != w.by && listener.Port == w.Step.(plan.RemoveListener).Listener.Port
	})
}
