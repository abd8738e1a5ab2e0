package soak

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// tally counts what happened in one history, or in all of a run.
type tally struct {
	histories, operations, reconciles, requests, kubernetesRequests int
	// faults counts those that struck, not those that were set.
	faults, restarts int
	// lateWrites and wrongLists are among the faults.
	lateWrites, wrongLists int
	// compared counts the balancers that were compared with the oracle in full.
	compared int
	// comparedBroken counts those whose targets were compared while a setting was broken.
	comparedBroken int
	// changes counts what the operator did to balancers; obstacles, what it reported once the faults had stopped.
	changes, obstacles map[string]int
	situations         map[situation]int
}

// situation is a state that an invariant is about. A run that never reaches it has not tested that invariant.
type situation string

const (
	endsWithStandby       situation = "ends with a target on standby"
	endsWithoutStandby    situation = "ends with a node on standby left out"
	endsWithNotReady      situation = "ends with a NotReady target"
	endsWithoutNotReady   situation = "ends with a NotReady node left out"
	endsWithOutOfService  situation = "ends with a node out of service"
	endsHealthy           situation = "ends with TargetsHealthy"
	endsPartlyHealthy     situation = "ends with SomeTargetsUnhealthy"
	endsUnhealthy         situation = "ends with NoHealthyTargets"
	fillsWithStandby      situation = "adds a node without a Pod to an empty balancer"
	healthyTargetReplaced situation = "removes a healthy target"
	heldForHealth         situation = "holds a change for unhealthy targets"
	quietResync           situation = "counts the requests of a quiet cluster"
	flapsAmongFaults      situation = "flaps among faults"
	flapsWithoutFaults    situation = "flaps under deadlines"
	outageOnEmptyBudget   situation = "repairs an outage on an empty budget"
	throttled             situation = "reports Throttled"

	endsWithPublicTargets     situation = "ends in a network with public targets"
	endsWithTwoReverseNames   situation = "ends with a reverse DNS name per family"
	resumesAfterIgnore        situation = "resumes after an ignore"
	deletedWhileIgnored       situation = "deletes an ignored Service"
	deletedWhileIgnoredAsHCCM situation = "deletes an ignored Service under the switch"
	takesOverUnchanged        situation = "takes over what HCCM left unchanged"
	takesOverForeign          situation = "takes over another tool's balancer unchanged"
	resumesTakeOver           situation = "resumes a takeover that was cut short"
	emptiesForeign            situation = "empties another tool's balancer"
	handsOverStaleLabel       situation = "hands over a balancer with a stale label"
	endsCreatedAsHCCM         situation = "ends with a balancer created under the switch"
	endsWithHCCMEdits         situation = "ends with edits to HCCM's annotations"
	endsServedAsBefore        situation = "ends with a Service from before the switch"
)

// note counts a history once, because within one a situation can repeat hundreds of times.
func (w *world) note(what situation, reached bool) {
	if reached {
		w.tally.situations[what] = 1
	}
}

func newTally() tally {
	return tally{changes: map[string]int{}, obstacles: map[string]int{}, situations: map[situation]int{}}
}

func (t *tally) add(other tally) {
	t.histories++
	t.operations += other.operations
	t.reconciles += other.reconciles
	t.requests += other.requests
	t.kubernetesRequests += other.kubernetesRequests
	t.faults += other.faults
	t.lateWrites += other.lateWrites
	t.wrongLists += other.wrongLists
	t.restarts += other.restarts
	t.compared += other.compared
	t.comparedBroken += other.comparedBroken
	for name, count := range other.changes {
		t.changes[name] += count
	}
	for name, count := range other.obstacles {
		t.obstacles[name] += count
	}
	for name, count := range other.situations {
		t.situations[name] += count
	}
}

func (t tally) String() string {
	return fmt.Sprintf("%d histories, %d operations, %d reconciles, %d Hetzner requests, %d Kubernetes requests, %d faults (%d late writes, %d wrong lists), %d restarts, %d balancers compared (and %d while broken)"+
		"\nchanges: %s\nobstacles: %s\nsituations: %s",
		t.histories, t.operations, t.reconciles, t.requests, t.kubernetesRequests, t.faults, t.lateWrites, t.wrongLists, t.restarts, t.compared, t.comparedBroken, listed(t.changes), listed(t.obstacles), listed(t.situations))
}

func listed[K ~string](counts map[K]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s %d", name, counts[name]))
	}
	return strings.Join(parts, ", ")
}
