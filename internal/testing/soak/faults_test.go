package soak

import (
	"net/netip"
	"slices"
	"time"

	"robotlb/internal/testing/hetznersim"
)

// activeFaults are the faults in force that the simulator does not keep itself.
type activeFaults struct {
	// writeFaultOdds is n if one in n writes to Hetzner gets a fault, and 0 if none does.
	writeFaultOdds int
	lag            [watchCount]time.Duration
	// kubernetesFaults is how many more requests to the API server will fail.
	kubernetesFaults int
	interruptions    []*interruption
	refused          []netip.Addr
	firewall         firewall
}

// interruption is a crash or an edit that runs once the operator has sent a number of further requests.
type interruption struct {
	requests int
	run      func()
}

var faultOperations = []operation{
	{16, (*world).failRequests},
	{12, (*world).failActions},
	{8, (*world).delayWrites},
	{6, (*world).omitBalancers},
	{8, func(w *world) {
		w.logf("stuck actions end")
		w.sim.ReleaseActions()
	}},
	{2, (*world).drainBudget},
	{4, (*world).refuseTarget},
	{2, (*world).allowTargets},
	{8, (*world).switchFirewall},
	{4, func(w *world) {
		w.kubernetesFaults = 1 + w.rand.IntN(4)
		w.logf("fault: %d requests to Kubernetes will fail", w.kubernetesFaults)
	}},
	{6, func(w *world) {
		kind, lag := w.rand.IntN(watchCount), pick(w, 0, 100*time.Millisecond, 2*time.Second, 20*time.Second, 2*time.Minute)
		w.logf("fault: the watch of %s lags by %s", []string{"Services", "nodes", "slices"}[kind], lag)
		w.lag[kind] = lag
	}},
	{12, (*world).editMidReconcile},
	{1, (*world).crash},
	{9, func(w *world) { w.interruptions = append(w.interruptions, &interruption{w.rand.IntN(12), w.crash}) }},
}

func (w *world) crash() {
	w.logf("fault: the operator is killed")
	w.operator.kill()
}

func (w *world) editMidReconcile() {
	w.interruptions = append(w.interruptions, &interruption{w.rand.IntN(8), func() { w.operate(w.profile.edits) }})
}

// interrupt comes before each of the operator's requests, to Hetzner or to
// Kubernetes. If it returns an error, the request is never sent.
func (w *world) interrupt() error {
	var due []*interruption
	w.interruptions = slices.DeleteFunc(w.interruptions, func(a *interruption) bool {
		if a.requests--; a.requests < 0 {
			due = append(due, a)
		}
		return a.requests < 0
	})
	for _, a := range due {
		a.run()
	}
	if w.err != nil {
		w.operator.kill()
	}
	if w.operator.dead() {
		return errKilled
	}
	return nil
}

type named[T any] struct {
	name  string
	value T
}

// A request that hangs is left out: it takes real time, and then ends as a dropped one does.
var (
	requestFaults = []named[hetznersim.Fault]{
		{"a 429", hetznersim.Fault{Kind: hetznersim.FailRequest, Code: hetznersim.CodeRateLimitExceeded}},
		{"a 500", hetznersim.Fault{Kind: hetznersim.FailRequest}},
		{"a 503", hetznersim.Fault{Kind: hetznersim.FailRequest, Code: hetznersim.CodeUnavailable}},
		{"a 502", hetznersim.Fault{Kind: hetznersim.BadGateway}},
		{"a lock", hetznersim.Fault{Kind: hetznersim.FailRequest, Code: hetznersim.CodeLocked}},
		{"a dropped request", hetznersim.Fault{Kind: hetznersim.DropRequest}},
		{"a lost answer", hetznersim.Fault{Kind: hetznersim.LoseAnswer}},
		{"a dropped answer", hetznersim.Fault{Kind: hetznersim.DropAnswer}},
	}
	actionFaults = []named[hetznersim.Fault]{
		{"a failed action", hetznersim.Fault{Kind: hetznersim.FailAction}},
		{"a failed action", hetznersim.Fault{Kind: hetznersim.FailAction}},
		{"a stuck action", hetznersim.Fault{Kind: hetznersim.StickAction}},
		{"a stuck action with its effect", hetznersim.Fault{Kind: hetznersim.StickActionWithEffect}},
	}
	writeKinds = []named[hetznersim.Match]{
		{"writes", hetznersim.Writes},
		{"writes", hetznersim.Writes},
		{"creates and deletes", hetznersim.Ops(hetznersim.OpCreateBalancer, hetznersim.OpDeleteBalancer)},
		{"targets", hetznersim.Ops(hetznersim.OpAddTarget, hetznersim.OpRemoveTarget)},
		{"networks", hetznersim.Ops(hetznersim.OpAttachToNetwork, hetznersim.OpDetachFromNetwork, hetznersim.OpDisablePublicInterface)},
	}
	requestKinds = append([]named[hetznersim.Match]{
		{"all requests", hetznersim.All()},
		{"reads", hetznersim.Reads},
		{"labels and certificates", hetznersim.Ops(hetznersim.OpUpdateBalancer, hetznersim.OpCreateCertificate, hetznersim.OpDeleteCertificate)},
	}, writeKinds...)
)

func (w *world) failRequests() { w.inject(pick(w, requestFaults...), pick(w, requestKinds...)) }
func (w *world) failActions()  { w.inject(pick(w, actionFaults...), pick(w, writeKinds...)) }

// maybeFaultWrite may fail the write that is about to be sent, or schedule a crash or an edit right after it.
func (w *world) maybeFaultWrite() {
	if w.writeFaultOdds == 0 || !w.oneIn(w.writeFaultOdds) {
		return
	}
	switch w.rand.IntN(7) {
	case 0:
		w.interruptions = append(w.interruptions, &interruption{w.rand.IntN(2), w.crash})
	case 1:
		w.interruptions = append(w.interruptions, &interruption{w.rand.IntN(2), func() { w.operate(w.profile.edits) }})
	case 6:
		w.delayAfter(0, 1, writeKinds[0])
	case 2, 3:
		w.injectAfter(0, 1, pick(w, actionFaults...), writeKinds[0])
	default:
		w.injectAfter(0, 1, pick(w, requestFaults...), writeKinds[0])
	}
}

func (w *world) inject(fault named[hetznersim.Fault], among named[hetznersim.Match]) {
	w.injectAfter(pick(w, 0, 0, 1, 2, 4), pick(w, 1, 1, 1, 2, 3, 6), fault, among)
}

func (w *world) injectAfter(skipped, times int, fault named[hetznersim.Fault], among named[hetznersim.Match]) {
	fault.value.Times = times
	w.logf("fault: %s, %d times, for %s after the next %d", fault.name, fault.value.Times, among.name, skipped)
	fault.value.Match = func(request hetznersim.Request) bool {
		if !among.value(request) {
			return false
		}
		if skipped--; skipped >= 0 {
			return false
		}
		w.tally.faults++
		w.logf("      hit by %s", fault.name)
		return true
	}
	w.sim.Inject(fault.value)
}

func (w *world) drainBudget() {
	left := pick(w, 0, 0, 3, 200)
	w.logf("fault: another client leaves %d requests of the budget", left)
	w.tally.faults++
	w.sim.SetRemaining(left)
}

func (w *world) refuseTarget() {
	m := pick(w, w.machines...)
	address, code := m.externalIP(), hetznersim.CodeIPNotOwned
	if w.oneIn(2) {
		address, code = m.internalIP(), hetznersim.CodeIPNotInVSwitchSubnet
	}
	w.logf("fault: Hetzner refuses %s", address)
	w.sim.RefuseTarget(address, code)
	w.refused = append(w.refused, address)
}

func (w *world) allowTargets() {
	w.logf("Hetzner takes %v again", w.refused)
	for _, address := range w.refused {
		w.sim.AllowTarget(address)
	}
	w.refused = nil
}

// stopFaults clears every fault but the refused targets and the firewall, with which the operator must cope for as long as they last.
// It does not restart a running operator, because the state in its memory is under test.
func (w *world) stopFaults() {
	w.logf("the faults stop")
	w.activeFaults = activeFaults{refused: w.refused, firewall: w.firewall}
	w.sim.ClearFaults()
	w.stopFlapping()
	// Half of the histories have to converge on what is left of the budget.
	if w.oneIn(2) {
		w.sim.SetRemaining(hetznersim.RequestsPerHour)
	}
}
