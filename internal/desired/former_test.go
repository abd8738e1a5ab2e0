package desired_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/desired"
	"robotlb/internal/owner"
)

func TestFormerBalancersKeepTheirFormat(t *testing.T) {
	const stored = "The former address 192.0.2.1 of balancer 7 keeps working until 2030-01-01T12:00:00Z. " +
		"The former address 10.0.0.2 of balancer 5000000008 keeps working until 2030-01-01T12:30:00Z."
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	want := []owner.Former{
		{ID: 7, Address: netip.MustParseAddr("192.0.2.1"), Until: noon},
		{ID: 5000000008, Address: netip.MustParseAddr("10.0.0.2"), Until: noon.Add(30 * time.Minute)},
	}
	service := &corev1.Service{Status: corev1.ServiceStatus{Conditions: []metav1.Condition{{Type: "robotlb/FormerAddress", Status: metav1.ConditionTrue, Message: stored}}}}
	if got := desired.ReadStored(service).Formers(); !slices.Equal(got, want) {
		t.Errorf("read %v, want %v", got, want)
	}
	if got := desired.FormersNote(want); got != stored {
		t.Errorf("wrote %q, want %q", got, stored)
	}
}
