package soak

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"robotlb/internal/testing/hetznersim"
)

// A history passes if it finds nothing wrong, so a run must also show that it looked. Each count has a usual rate, and a
// run fails if it reaches less than a third of that. The margin is wide because any change in the order of the
// operator's requests changes the rest of every history.
const (
	defaultHistories = 60
	coverageMargin   = 3
	// minExpected is the expected count below which a run could reach none by chance, so none is required.
	minExpected = 8
)

// rate is a count per 1000 histories, rounded from the tally that TestHistories logs in make soak.
type rate float64

var unsharedCoverage = coverage{
	compared: 1700, comparedBroken: 180, faults: 8700, restarts: 1800, lateWrites: 1400, wrongLists: 700,
	changes: changeRates, obstacles: obstacleRates, situations: situationRates,
}

var changeRates = map[hetznersim.Op]rate{
	hetznersim.OpAddService:             1500,
	hetznersim.OpAddTarget:              6700,
	hetznersim.OpAttachToNetwork:        670,
	hetznersim.OpChangeAlgorithm:        530,
	hetznersim.OpChangeDNSPtr:           490,
	hetznersim.OpChangeProtection:       36,
	hetznersim.OpChangeType:             160,
	hetznersim.OpCreateCertificate:      350,
	hetznersim.OpCreateBalancer:         3100,
	hetznersim.OpDeleteBalancer:         2400,
	hetznersim.OpDeleteService:          1700,
	hetznersim.OpDetachFromNetwork:      200,
	hetznersim.OpDisablePublicInterface: 89,
	hetznersim.OpEnablePublicInterface:  48,
	hetznersim.OpRemoveTarget:           5700,
	hetznersim.OpUpdateBalancer:         2100,
	hetznersim.OpUpdateService:          2300,
}

var obstacleRates = map[string]rate{
	"BalancerConflict":        100,
	"CertificateFailed":       14,
	"ChangeHeldBack":          58,
	"ConflictingSettings":     9,
	"HetznerRefused":          3,
	"ImmutableSetting":        45,
	"InvalidAnnotation":       480,
	"NoTargets":               290,
	"NoUsablePort":            65,
	"PrimaryIPUnavailable":    60,
	"SourceRangesNotEnforced": 17,
	"SourceRangesUnsupported": 17,
	"TargetRefused":           31,
	"TooManyPorts":            55,
}

var situationRates = map[situation]rate{
	endsWithStandby:       66,
	endsWithoutStandby:    65,
	endsWithNotReady:      54,
	endsWithoutNotReady:   99,
	endsWithOutOfService:  83,
	endsHealthy:           890,
	endsPartlyHealthy:     71,
	endsUnhealthy:         240,
	fillsWithStandby:      46,
	healthyTargetReplaced: 230,
	heldForHealth:         42,
	quietResync:           900,
	flapsAmongFaults:      60,
	flapsWithoutFaults:    39,
	outageOnEmptyBudget:   16,
	throttled:             100,

	endsWithPublicTargets:     52,
	endsWithTwoReverseNames:   76,
	resumesAfterIgnore:        120,
	deletedWhileIgnored:       180,
	deletedWhileIgnoredAsHCCM: 51,
	takesOverUnchanged:        160,
	takesOverForeign:          65,
	resumesTakeOver:           11,
	emptiesForeign:            67,
	handsOverStaleLabel:       6,
	endsCreatedAsHCCM:         100,
	endsWithHCCMEdits:         97,
	endsServedAsBefore:        25,

	reusesNodePort:      520,
	reusesAsServed:      240,
	reusesPausedPort:    150,
	closesStrayListener: 350,
	opensPublicPort:     960,
	publishesOpenPort:   37,

	endsPaused:           140,
	deletionWaits:        43,
	pausedWithHealthRead: 100,

	writesUnderLimits:     140,
	readyUnderLimits:      57,
	deniedWithBalancer:    37,
	deniedWithoutBalancer: 35,
	deniedByCount:         12,
	followsWhileDenied:    27,

	handsOver:               140,
	handsOverAmongFaults:    100,
	movesListenerOnceTested: 9,
	previousOwnerServed:     150,
	retainsUnclaimed:        31,

	opensTest:           480,
	replacesPassing:     180,
	replacesFailing:     120,
	endsGracefulUnasked: 68,
	endsOnKubeProxy:     150,
	fallsBackByFirewall: 11,
	fallsBackByHeader:   18,
	holdsFailingCheck:   19,
	retestsOnRequest:    15,
	retestsInTime:       2,
}

// minimum is the count that a run of so many histories must reach.
func (r rate) minimum(histories int) int {
	expected := float64(r) * float64(histories) / 1000
	if expected < minExpected {
		return 0
	}
	return int(expected / coverageMargin)
}

// coverage holds the usual rates of one kind of history.
type coverage struct {
	compared, comparedBroken, faults, restarts, lateWrites, wrongLists rate

	changes    map[hetznersim.Op]rate
	obstacles  map[string]rate
	situations map[situation]rate
}

// gaps describes each count that is too low for the number of histories.
func (c coverage) gaps(t tally) []string {
	var gaps []string
	require := func(what string, got int, usual rate) {
		if want := usual.minimum(t.histories); got < want {
			gaps = append(gaps, fmt.Sprintf("%s: %d in %d histories, want at least %d", what, got, t.histories, want))
		}
	}
	require("balancers compared", t.compared, c.compared)
	require("balancers compared while a setting was broken", t.comparedBroken, c.comparedBroken)
	require("faults that struck", t.faults, c.faults)
	require("restarts", t.restarts, c.restarts)
	require("late writes", t.lateWrites, c.lateWrites)
	require("wrong lists", t.wrongLists, c.wrongLists)
	for _, op := range slices.Sorted(maps.Keys(c.changes)) {
		require("change "+string(op), t.changes[string(op)], c.changes[op])
	}
	for _, reason := range slices.Sorted(maps.Keys(c.obstacles)) {
		require("obstacle "+reason, t.obstacles[reason], c.obstacles[reason])
	}
	for _, what := range slices.Sorted(maps.Keys(c.situations)) {
		require(string(what), t.situations[what], c.situations[what])
	}
	return gaps
}

func TestRunThatReachesNothingHasCoverageGaps(t *testing.T) {
	gaps := strings.Join(unsharedCoverage.gaps(tally{histories: defaultHistories}), "\n")
	for _, what := range []string{"balancers compared", "faults that struck", "restarts", "late writes", "wrong lists", "change add_target", "obstacle NoTargets", string(healthyTargetReplaced), string(endsUnhealthy), string(quietResync), string(takesOverUnchanged), string(deletedWhileIgnored),
		string(endsPaused), string(writesUnderLimits), string(handsOver), string(opensPublicPort), string(replacesPassing)} {
		if !strings.Contains(gaps, what+": 0 in") {
			t.Errorf("a default run may pass without %q; its gaps are:\n%s", what, gaps)
		}
	}
	// A run of the size of make soak must reach everything that has a rate.
	if got, want := len(unsharedCoverage.gaps(tally{histories: 10_000})), 6+len(changeRates)+len(obstacleRates)+len(situationRates); got != want {
		t.Errorf("a long run has %d gaps, want %d", got, want)
	}
}
