package desired_test

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
)

// The message and the ID are storage: a later release must read them as they are.
func TestFailedChecksAreReadBackFromTheStatus(t *testing.T) {
	const note = "Health check 2601981574ae of port 32000 failed on a.example.com, b and 2 more, and is tested again after 2027-01-02T03:04:05Z. " +
		"Health check 0123456789ab of port 10256 failed on server 7 (private), and is tested again after 2027-01-03T00:00:00Z."
	in := build(onA)
	failures := []balancer.FailedCheck{
		{ID: in.state().Spec.Ports[0].CheckID(), Port: 32000, Nodes: "a.example.com, b and 2 more", Retest: time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)},
		{ID: "0123456789ab", Port: 10256, Nodes: "server 7 (private)", Retest: time.Date(2027, 1, 3, 0, 0, 0, 0, time.UTC)},
	}
	if got := desired.FailedChecksNote(failures); got != note {
		t.Errorf("wrote %q", got)
	}
	in.service.Status.Conditions = []metav1.Condition{{Type: "robotlb/HealthCheckRejected", Status: metav1.ConditionTrue, Message: note}}
	if got := in.state().FailedChecks(); !slices.Equal(got, failures) {
		t.Errorf("read %v", got)
	}
}
