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

const (
	comparedRate  rate = 1700
	faultRate     rate = 8700
	restartRate   rate = 1800
	lateWriteRate rate = 1400
	wrongListRate rate = 700

	comparedBrokenRate rate = 180
)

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
}

// minimum is the count that a run of so many histories must reach.
func (r rate) minimum(histories int) int {
	expected := float64(r) * float64(histories) / 1000
	if expected < minExpected {
		return 0
	}
	return int(expected / coverageMargin)
}

// coverageGaps describes each count that is too low for the number of histories.
func (t tally) coverageGaps() []string {
	var gaps []string
	require := func(what string, got int, usual rate) {
		if want := usual.minimum(t.histories); got < want {
			gaps = append(gaps, fmt.Sprintf("%s: %d in %d histories, want at least %d", what, got, t.histories, want))
		}
	}
	require("balancers compared", t.compared, comparedRate)
	require("balancers compared while a setting was broken", t.comparedBroken, comparedBrokenRate)
	require("faults that struck", t.faults, faultRate)
	require("restarts", t.restarts, restartRate)
	require("late writes", t.lateWrites, lateWriteRate)
	require("wrong lists", t.wrongLists, wrongListRate)
	for _, op := range slices.Sorted(maps.Keys(changeRates)) {
		require("change "+string(op), t.changes[string(op)], changeRates[op])
	}
	for _, reason := range slices.Sorted(maps.Keys(obstacleRates)) {
		require("obstacle "+reason, t.obstacles[reason], obstacleRates[reason])
	}
	for _, what := range slices.Sorted(maps.Keys(situationRates)) {
		require(string(what), t.situations[what], situationRates[what])
	}
	return gaps
}

func TestRunThatReachesNothingHasCoverageGaps(t *testing.T) {
	gaps := strings.Join(tally{histories: defaultHistories}.coverageGaps(), "\n")
	for _, what := range []string{"balancers compared", "faults that struck", "restarts", "late writes", "wrong lists", "change add_target", "obstacle NoTargets", string(healthyTargetReplaced), string(endsUnhealthy), string(quietResync), string(takesOverUnchanged), string(deletedWhileIgnored)} {
		if !strings.Contains(gaps, what+": 0 in") {
			t.Errorf("a default run may pass without %q; its gaps are:\n%s", what, gaps)
		}
	}
	// A run of the size of make soak must reach everything that has a rate.
	if got, want := len(tally{histories: 10_000}.coverageGaps()), 6+len(changeRates)+len(obstacleRates)+len(situationRates); got != want {
		t.Errorf("a long run has %d gaps, want %d", got, want)
	}
}
