package desired

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// FailedChecksNote is the message of FailedCheckCondition. It is part of the storage format.
func FailedChecksNote(failures []balancer.FailedCheck) string {
	return strings.Join(slicex.Map(failures, func(f balancer.FailedCheck) string {
		return fmt.Sprintf("Health check %s of port %d failed on %s, and is tested again after %s.", f.ID, f.Port, f.Nodes, f.Retest.Format(time.RFC3339))
	}), " ")
}

var failedCheckNote = regexp.MustCompile(`Health check (\w+) of port (\d+) failed on (.*?), and is tested again after (\S+Z)\.`)

// FailedChecks returns those in the Service's status. One that cannot be read is tested again.
func (s State) FailedChecks() []balancer.FailedCheck {
	var failures []balancer.FailedCheck
	for _, match := range failedCheckNote.FindAllStringSubmatch(ReadStored(s.service).failedChecks, -1) {
		port, _ := strconv.Atoi(match[2])
		retest, _ := time.Parse(time.RFC3339, match[4])
		failures = append(failures, balancer.FailedCheck{ID: match[1], Port: port, Nodes: match[3], Retest: retest})
	}
	return failures
}
