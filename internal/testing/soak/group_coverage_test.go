package soak

import (
	"strings"
	"testing"

	"robotlb/internal/testing/hetznersim"
)

const (
	createsForSeveral         situation = "creates a balancer for several members"
	joinsOthers               situation = "joins a balancer that serves others"
	foundsInPlace             situation = "founds a group on a live balancer"
	leavesInPlace             situation = "renames or leaves a group in place"
	founderLeaves             situation = "goes on without the founder"
	leavesWhileDown           situation = "loses a member while the operator is down"
	movesIntoGroup            situation = "moves into a group"
	movesOutOfGroup           situation = "moves out of a group"
	moveHeld                  situation = "holds a move without consent"
	removesTargetBesideOthers situation = "removes a target beside other members"
	endsShared                situation = "ends with a shared balancer"
	endsWithBothPolicies      situation = "ends with Cluster and Local on one balancer"
	endsBesideBroken          situation = "ends ready beside a broken member"
	endsSharedWithServer      situation = "ends with a cloud server on a shared balancer"
	restoresGroup             situation = "restores a group"
	retainsShared             situation = "retains a shared balancer"
)

var groupCoverage = coverage{
	compared: 5000, faults: 9000, restarts: 3400, lateWrites: 2000, wrongLists: 600,
	changes: map[hetznersim.Op]rate{
		hetznersim.OpCreateCertificate:      730,
		hetznersim.OpChangeType:             90,
		hetznersim.OpDetachFromNetwork:      80,
		hetznersim.OpDisablePublicInterface: 130,
		hetznersim.OpEnablePublicInterface:  120,
	},
	obstacles: map[string]rate{
		"ChangeHeldBack":          160,
		"InvalidAnnotation":       260,
		"PolicyDenied":            100,
		"PortTaken":               130,
		"SharingRefused":          130,
		"SourceRangesUnsupported": 10,
		"TooManyPorts":            50,
	},
	situations: map[situation]rate{
		createsForSeveral:         320,
		joinsOthers:               520,
		foundsInPlace:             220,
		leavesInPlace:             400,
		founderLeaves:             330,
		leavesWhileDown:           90,
		movesIntoGroup:            180,
		movesOutOfGroup:           130,
		restsWithOldAddress:       180,
		reservesPort:              650,
		moveHeld:                  110,
		removesTargetBesideOthers: 20,
		endsShared:                390,
		endsWithBothPolicies:      180,
		endsBesideBroken:          25,
		restoresGroup:             120,
		retainsShared:             210,

		reusesNodePort:      600,
		reusesAsServed:      200,
		reusesPausedPort:    120,
		closesStrayListener: 400,
		opensPublicPort:     980,
		publishesOpenPort:   74,

		endsPaused:         180,
		deletionWaits:      44,
		pausedByNeighbour:  26,
		writesBesideAPause: 28,

		writesUnderLimits:     140,
		readyUnderLimits:      90,
		deniedWithBalancer:    30,
		deniedWithoutBalancer: 34,
		deniedByCount:         10,

		endsWithManaged:      120,
		endsWithUploaded:     74,
		deletesOwnFromShared: 38,
		endsSharedWithServer: 160,

		opensTest:           650,
		replacesPassing:     220,
		replacesFailing:     160,
		endsGracefulUnasked: 100,
		endsOnKubeProxy:     210,
		fallsBackByFirewall: 100,
		fallsBackByHeader:   32,
		holdsFailingCheck:   16,
		retestsOnRequest:    80,
		retestsInTime:       10,
	},
}

func TestGroupRunThatReachesNothingHasCoverageGaps(t *testing.T) {
	gaps := strings.Join(groupCoverage.gaps(tally{histories: defaultHistories}), "\n")
	for _, what := range []situation{joinsOthers, foundsInPlace, founderLeaves, movesIntoGroup, endsShared, endsPaused, writesUnderLimits, endsSharedWithServer, "change create_certificate", "late writes", "restarts"} {
		if !strings.Contains(gaps, string(what)+": 0 in") {
			t.Errorf("a default run may pass without %q; its gaps are:\n%s", what, gaps)
		}
	}
	if got, want := len(groupCoverage.gaps(tally{histories: 10_000 / historiesPerGroupHistory})), 5+len(groupCoverage.changes)+len(groupCoverage.obstacles)+len(groupCoverage.situations); got != want {
		t.Errorf("a long run has %d gaps, want %d", got, want)
	}
}
