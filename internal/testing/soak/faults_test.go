package soak

import (
	"net/netip"
	"slices"
	"time"

	"robotlb/internal/testing/hetznersim"
)

// troubles are the faults in force that the simulator does not keep itself.
type troubles struct {
	// storm, unless 0, is the odds of one in so many that any write to Hetzner meets trouble.
	storm int
	lag   [watchCount]time.Duration
	// kubernetesFaults is how many more requests to the API server will fail.
	kubernetesFaults int
	ambushes         []*ambush
	refused          []netip.Addr
}

// ambush is something that happens just before one of the operator's next requests.
type ambush struct {
	requests int
	spring   func()
}

var faultOperations = []operation{
	{16, (*world).failRequests},
	{12, (*world).afflictActions},
	{8, func(w *world) {
		w.logf("stuck actions end")
		w.sim.ReleaseActions()
	}},
	{2, (*world).drainBudget},
	{4, (*world).refuseTarget},
	{2, (*world).allowTargets},
	{4, func(w *world) {
		w.kubernetesFaults = 1 + w.rand.IntN(4)
		w.logf("fault: %d requests to Kubernetes will fail", w.kubernetesFaults)
	}},
	{6, func(w *world) {
		kind, lag := w.rand.IntN(watchCount), pick(w, 0, 100*time.Millisecond, 2*time.Second, 20*time.Second, 2*time.Minute)
		w.logf("fault: the watch of %s lags by %s", []string{"Services", "nodes", "slices"}[kind], lag)
		w.lag[kind] = lag
	}},
	{12, (*world).editMidPass},
	{1, (*world).crash},
	{9, func(w *world) { w.ambushes = append(w.ambushes, &ambush{w.rand.IntN(12), w.crash}) }},
}

func (w *world) crash() {
	w.logf("fault: the operator is killed")
	w.operator.kill()
}

func (w *world) editMidPass() {
	w.ambushes = append(w.ambushes, &ambush{w.rand.IntN(8), func() { w.operate(w.habits.edits) }})
}

// interrupt comes before each of the operator's requests, to Hetzner or to
// Kubernetes. If it returns an error, the request is never sent.
func (w *world) interrupt() error {
	var sprung []*ambush
	w.ambushes = slices.DeleteFunc(w.ambushes, func(a *ambush) bool {
		if a.requests--; a.requests < 0 {
			sprung = append(sprung, a)
		}
		return a.requests < 0
	})
	for _, a := range sprung {
		a.spring()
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

func (w *world) failRequests()   { w.inject(pick(w, requestFaults...), pick(w, requestKinds...)) }
func (w *world) afflictActions() { w.inject(pick(w, actionFaults...), pick(w, writeKinds...)) }

// weather aims trouble at the write that is about to be sent, or at the moments after it.
func (w *world) weather() {
	if w.storm == 0 || !w.oneIn(w.storm) {
		return
	}
	switch w.rand.IntN(6) {
	case 0:
		w.ambushes = append(w.ambushes, &ambush{w.rand.IntN(2), w.crash})
	case 1:
		w.ambushes = append(w.ambushes, &ambush{w.rand.IntN(2), func() { w.operate(w.habits.edits) }})
	case 2, 3:
		w.injectAfter(0, 1, pick(w, actionFaults...), writeKinds[0])
	default:
		w.injectAfter(0, 1, pick(w, requestFaults...), writeKinds[0])
	}
}

func (w *world) inject(fault named[hetznersim.Fault], among named[hetznersim.Match]) {
	w.injectAfter(pick(w, 0, 0, 1, 2, 4), pick(w, 1, 1, 1, 2, 3, 6), fault, among)
}

func (w *world) injectAfter(spared, times int, fault named[hetznersim.Fault], among named[hetznersim.Match]) {
	fault.value.Times = times
	w.logf("fault: %s, %d times, for %s after the next %d", fault.name, fault.value.Times, among.name, spared)
	fault.value.Match = func(request hetznersim.Request) bool {
		if !among.value(request) {
			return false
		}
		if spared--; spared >= 0 {
			return false
		}
		w.tally.faults++
		w.logf("      struck by %s", fault.name)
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

// stopFaults leaves only the refused targets, which must spoil nothing else.
// It does not restart a living operator: what that remembers is under test.
func (w *world) stopFaults() {
	w.logf("the faults stop")
	w.troubles = troubles{refused: w.refused}
	w.sim.ClearFaults()
	w.sim.SetRemaining(hetznersim.RequestsPerHour)
}
