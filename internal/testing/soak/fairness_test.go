package soak

import (
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const (
	// warmUp is enough for any flapper to have spent more than a quiet Service would.
	warmUp = 90 * time.Second
	// slowedWait is how long a slowed Service may wait for a turn. It is less than a resync, which would hide a lost edit.
	slowedWait = 3 * time.Minute

	// These are the manual's promises.
	slowedPerMinute = 30
	quietWait       = 2 * time.Second
	outageWait      = 15 * time.Second
)

// checkFairness lets Services flap on a low budget, in a cluster that has converged and has no faults.
func (w *world) checkFairness() {
	hosts := []*machine{w.addMachine(false), w.addMachine(false), w.addMachine(false)}
	quiet := w.addPlainService(pick(w, namespaces...), "quiet", hosts[0])
	var slowed []key
	var flappers []*flapper
	kinds := 1 + w.rand.IntN(7)
	if kinds&1 != 0 {
		slowed = append(slowed, w.addPlainService(pick(w, namespaces...), "moving", hosts[0]))
		flappers = append(flappers, w.movingPod(slowed[0], hosts))
	}
	if kinds&2 != 0 {
		slowed = append(slowed, w.addPlainService(pick(w, namespaces...), "forced", hosts[0]))
		flappers = append(flappers, w.forcedReconciles(slowed[len(slowed)-1]))
	}
	if kinds&4 != 0 {
		flappers = append(flappers, w.comingAndGoing(namespaces[0], hosts[0]))
	}
	w.settle()
	w.lowerBudget()
	for _, f := range flappers {
		w.flap(f, time.Hour)
	}
	w.run(warmUp)
	w.checkRepairOfQuietService(quiet, hosts[1])

	w.logf("nobody should starve")
	w.editAlgorithms(slowed, "round-robin")
	newcomer := w.addPlainService(namespaces[0], "newcomer", hosts[0])
	w.checkSpending(len(slowed))
	for _, k := range append(slices.Clone(slowed), newcomer) {
		if own := w.balancersOf(k); len(own) == 0 || k != newcomer && own[0].Algorithm != hetznersim.RoundRobin && !w.spentTurnOnTargets(own[0]) {
			w.failf("%s has waited %s for a turn while Services flap", k, slowedWait)
		}
	}

	w.logf("the last edits should take effect")
	w.editAlgorithms(slowed, "least-connections")
	w.stopFlapping()
	w.run(slowedWait)
	for _, k := range append(slowed, quiet, newcomer) {
		if s := w.services[k]; !isReady(s) {
			w.failf("%s is not ready %s after its last edit: %s", k, slowedWait, describeService(s))
		} else if w.err == nil {
			w.compare(w.modelOf(s), w.balancersOf(k)[0])
		}
	}
	w.note(flapsWithoutFaults, true)
}

// spentTurnOnTargets is for a Service whose Pod keeps moving. It may get only one turn, and its targets come before its algorithm.
func (w *world) spentTurnOnTargets(b hetznersim.Balancer) bool {
	return w.sim.Count(hetznersim.OnBalancer(b.ID), hetznersim.Ops(hetznersim.OpAddTarget, hetznersim.OpRemoveTarget)) > 0
}

func (w *world) editAlgorithms(keys []key, algorithm string) {
	for _, k := range keys {
		w.editService(k, "is edited", fixtures.Annotations("lb-algorithm", algorithm))
	}
}

// checkRepairOfQuietService moves its only Pod. It times the request, since the action's time is Hetzner's.
func (w *world) checkRepairOfQuietService(k key, to *machine) {
	if w.err != nil {
		return
	}
	limit := outageWait
	if w.oneIn(2) {
		w.logf("another client uses up the budget")
		w.sim.SetRemaining(0)
		w.note(outageOnEmptyBudget, true)
	} else if w.sim.Remaining() > 100 {
		limit = quietWait
	}
	w.sim.ResetRequests()
	w.placePod(k, to)
	w.run(limit)
	accepted := func(r hetznersim.Request) bool { return r.Status == http.StatusCreated }
	if w.sim.Count(hetznersim.OnBalancer(w.balancersOf(k)[0].ID), hetznersim.Ops(hetznersim.OpAddTarget), accepted) == 0 {
		w.failf("%s has had no live target for %s", k, limit)
	}
}

// checkSpending counts all requests for slowedWait. It allows 30 more for the Services that do not flap, and 20 for each that
// does: one that found the budget empty has spent nothing yet, and is not slowed until it has.
func (w *world) checkSpending(flapping int) {
	others := 30 + 20*flapping
	w.sim.ResetRequests()
	w.run(slowedWait)
	if spent := w.sim.Count(); spent > int(slowedPerMinute*slowedWait.Minutes())+others {
		w.failf("%d requests went out in %s below half of the budget", spent, slowedWait)
	}
}

// checkForgotten searches the operator's memory for the deleted Services that left no balancer. Recent spending is kept on purpose,
// and some records go only when the next one comes, so it lets an hour pass and one more Service come and go.
func (w *world) checkForgotten() {
	w.run(time.Hour + time.Minute)
	last := w.addPlainService(namespaces[0], "last", w.machines[0])
	w.run(time.Minute)
	w.deleteEverything()
	w.operator.reconciler.Snapshot()
	for _, k := range w.plainKeys {
		if path, found := search(reflect.ValueOf(w.operator.reconciler), k.Name, map[uintptr]bool{}); found && k != last && len(w.balancersOf(k)) == 0 {
			w.failf("the operator remembers %s in Reconciler%s", k, path)
		}
	}
}

// checkNoSeries looks for metrics of Services that are gone.
func (w *world) checkNoSeries() {
	for _, k := range sortedKeys(w.operator.reconciler.Snapshot().Requests) {
		if k.Name != "" {
			w.failf("%s is gone, and still has a series of requests", k)
		}
	}
}

// search returns the fields that lead to a string. It stays out of the test's own types.
func search(v reflect.Value, text string, visited map[uintptr]bool) (path string, found bool) {
	if !v.IsValid() || strings.Contains(v.Type().PkgPath(), "/internal/testing") {
		return "", false
	}
	var parts []named[reflect.Value]
	switch v.Kind() {
	case reflect.String:
		return "", v.String() == text
	case reflect.Pointer:
		if !visited[v.Pointer()] {
			visited[v.Pointer()], parts = true, append(parts, named[reflect.Value]{"", v.Elem()})
		}
	case reflect.Interface:
		parts = append(parts, named[reflect.Value]{"", v.Elem()})
	case reflect.Struct:
		for field, value := range v.Fields() {
			parts = append(parts, named[reflect.Value]{"." + field.Name, value})
		}
	case reflect.Map:
		for entry := v.MapRange(); entry.Next(); {
			parts = append(parts, named[reflect.Value]{"", entry.Key()}, named[reflect.Value]{"", entry.Value()})
		}
	case reflect.Slice:
		for i := range v.Len() {
			parts = append(parts, named[reflect.Value]{"", v.Index(i)})
		}
	default:
	}
	for _, part := range parts {
		if path, found := search(part.value, text, visited); found {
			return part.name + path, true
		}
	}
	return "", false
}
