package desired_test

import (
	"net/netip"
	"reflect"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
)

// The names are written out, because earlier releases have stored them.
func TestEachConditionIsReadIntoItsField(t *testing.T) {
	const yes, no = metav1.ConditionTrue, metav1.ConditionFalse
	for _, c := range []struct {
		kind   string
		status metav1.ConditionStatus
		want   desired.Stored
	}{
		{"robotlb/Ready", no, desired.Stored{Ready: notice.Notice{Reason: "Because"}}},
		{"robotlb/TargetsHealthy", metav1.ConditionUnknown, desired.Stored{Health: "Because"}},
		{"robotlb/ReplacesHCCM", no, desired.Stored{Takeover: desired.TakingOver}},
		{"robotlb/ReplacesHCCM", yes, desired.Stored{Takeover: desired.TakenOver}},
		{"robotlb/WritePending", yes, desired.Stored{WritePending: true}},
		{"robotlb/WritePending", no, desired.Stored{}},
		{"robotlb/RetainForbidden", yes, desired.Stored{ForbidsRetain: true, RetainRefused: true}},
		{"robotlb/DeletedWithService", yes, desired.Stored{ForbidsRetain: true}},
		{"robotlb/AwaitsConsent", yes, desired.Stored{AwaitsConsent: true}},
		{"robotlb/Private", yes, desired.Stored{WasPrivate: true}},
	} {
		c.want.HasConditions = true
		if got := desired.ReadStored(build(condition(c.kind, c.status, "Because")).service); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s=%s: got %+v, want %+v", c.kind, c.status, got, c.want)
		}
	}
}

func TestExactlyTheListedConditionsAreRead(t *testing.T) {
	for _, kind := range desired.ConditionTypes {
		if !desired.ReadStored(build(condition(kind, metav1.ConditionTrue, "Because")).service).HasConditions {
			t.Errorf("%s is not read", kind)
		}
	}
	if got := desired.ReadStored(build(condition("Ready", metav1.ConditionTrue, "Because")).service); !reflect.DeepEqual(got, desired.Stored{}) {
		t.Errorf("another controller's condition is read as %+v", got)
	}
}

func TestOnlyANoteAtTheEndOfTheMessageIsAnAddress(t *testing.T) {
	address := netip.MustParseAddr("192.0.2.1")
	for message, want := range map[string]netip.Addr{
		"Fine. Address: 192.0.2.1.":                      address,
		"Gone. Last known address: 192.0.2.1.":           address,
		"Fine. Address: 192.0.2.9. Address: 192.0.2.1.":  address,
		"Fine. Address: 192.0.2.1. It is not the last.":  {},
		"The balancer is new. Its address is 192.0.2.1.": {},
		"Fine. Address: 192.0.2.":                        {},
		"Fine. Address: 2001:db8::1.":                    {},
		"":                                               {},
	} {
		in := build(condition(desired.ConditionType, metav1.ConditionTrue, notice.BalancerReady))
		in.service.Status.Conditions[0].Message = message
		if got := desired.ReadStored(in.service).LastAddress; got != want {
			t.Errorf("%q: got %v, want %v", message, got, want)
		}
	}
}

func TestTheBalancersIDIsReadBack(t *testing.T) {
	address := desired.LastAddress.For(netip.MustParseAddr("10.0.0.2"))
	upToDate := desired.UpToDate(&balancer.Balancer{ID: 7, Name: "odd (ID 8) name. Balancer ID: 9."})
	for ready, want := range map[notice.Notice]int64{
		upToDate: 7,
		{Reason: notice.BalancerReady, Message: upToDate.Message + address}:                 7,
		{Reason: notice.Paused, Message: "Paused." + desired.BalancerNote(7)}:               7,
		{Reason: notice.Paused, Message: "Paused." + desired.BalancerNote(7) + address}:     7,
		{Reason: notice.BalancerConflict, Message: `Balancer "other" (ID 8) has the name.`}: 0,
	} {
		in := build(condition(desired.ConditionType, metav1.ConditionFalse, ready.Reason))
		in.service.Status.Conditions[0].Message = ready.Message
		if got := desired.ReadStored(in.service).LastBalancer; got != want {
			t.Errorf("%q: got %d, want %d", ready.Message, got, want)
		}
	}
}
