package desired

import (
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/memo"
	"robotlb/internal/owner"
	"robotlb/internal/slicex"
)

// State is what one Service asks for.
type State struct {
	Role Role
	// Title is valid even with Err. A Service that it leaves alone has the Role Ignore and a warning, and nothing else.
	Title Title
	// Served and Consent matter once the Service's balancer is missing.
	Served  Served
	Consent Consent
	// Key and Identity say which balancer that is about. They are valid even with Err.
	Key      balancer.Key
	Identity owner.Identity
	// Group is set if that balancer is shared. The Identity is the Service's all the same.
	Group balancer.Group
	// Other is the state of the second balancer of a Move, or nil.
	Other *State
	// Formers are the balancers that the Service has moved away from, and has yet to leave.
	Formers []owner.Former
	// ReconcileAt is the value of robotlb/reconcile-at.
	ReconcileAt string

	// Spec and Publishing are set for Serve, unless Err is.
	Spec       Spec
	Publishing Publishing
	// ForbidsRetain and RetainRefused are what the Service's status is to store under those names.
	ForbidsRetain, RetainRefused bool
	// Release is set for Release.
	Release Departure
	// Report is valid even with Err.
	balancer.Report
	// Err says why nothing may be done until the Service changes. A broken setting of a Service
	// that may have a live balancer is the Spec's Problem instead.
	Err error
	// Pause says why nothing may be written to the balancer, although it can be planned.
	Pause error
	Hash  memo.Hash
	// NodesHash is set for a member, whose Hash leaves its nodes out. The syncer knows whether another member has followed them already.
	NodesHash memo.Hash

	// settings, service and peers are for what is decided again on each list of the balancers.
	settings *Settings
	service  *corev1.Service
	peers    Peers
	nodes    []*corev1.Node

	mode      mode
	modeInput modeInput
	// membership is nil unless Group is set, and view also unless the Role is Serve.
	membership *membership
	view       *groupView
	// switchedOff says that the Service was served as HCCM would, and that the setting is off now.
	switchedOff bool
}

// IsOutdated reports whether a newer list of the balancers would give another state.
func (s State) IsOutdated(all []*balancer.Balancer) bool {
	topology := Topology{Balancers: all, Peers: s.peers}
	// Only the balancers' labels show where a paused Service is, and a new process had not read them.
	return s.modeInput.decide(all) != s.mode || s.Title != Certain && s.settings.TitleTo(s.service, topology) != s.Title ||
		(s.Pause == nil || errors.Is(s.Pause, errPolicyUnusable)) != (s.settings.pausedBy(s.service, s.Group, topology) == nil)
}

// Expires returns when the state changes although nothing else does, or the zero Time.
func (s State) Expires() time.Time {
	times := append(slicex.Map(s.Formers, func(f owner.Former) time.Time { return f.Until }), s.mode.ExcludedUntil)
	if s.Other != nil {
		times = append(times, s.Other.mode.ExcludedUntil)
	}
	if times = slicex.Filter(times, s.modeInput.Now.Before); len(times) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(times, time.Time.Compare)
}

// SwitchedOff returns an error, with the balancer or nil, for a Service that was served as HCCM would, once that setting is off.
func (s State) SwitchedOff(all []*balancer.Balancer) (*balancer.Balancer, error) {
	if !s.switchedOff {
		return nil, nil
	}
	match, _ := s.Find(all)
	return match.Balancer, switchedOff(match.Balancer)
}

// Members returns the Services on the balancer that the state is about.
func (s State) Members(all []*balancer.Balancer) Members {
	members := Members{Self: s.Key, Identity: s.Identity, All: []Member{{Key: s.Key}}}
	switch {
	case s.membership != nil:
		members = s.membership.members(s, all)
	case s.Role == Serve:
		members.Identity, members.All[0], members.Converted = s.Spec.Identity, Member{Key: s.Key, Active: true, Spec: s.Spec}, s.conversion(all)
	}
	members.Now = s.modeInput.Now
	members.AllowAddressChange, members.Survey, members.Identity.InUseByOther = s.modeInput.AllowAddressChange, s.survey, s.isInUseByOther
	return members
}

// conversion returns the balancer that the Service uses, if that is to pass in place to the one that it is placed on.
func (s State) conversion(all []*balancer.Balancer) *Conversion {
	if match, found := s.modeInput.Converted(s.Identity, s.mode.Placement, all); found {
		return &Conversion{User: s.Key, Match: match}
	}
	return nil
}

// Find returns the balancer that the state is about.
func (s State) Find(all []*balancer.Balancer) (owner.Match, bool) {
	return s.Identity.In(s.Group).FindFor(s.Key, all)
}

// Owner returns the Service, or its group.
func (s State) Owner() owner.Owner { return s.Identity.In(s.Group).Owner }

// Move says what Other is for.
func (s State) Move() owner.Move { return s.mode.Placement.Move }

// PartOf returns the state's balancer, which may be nil, with only the Service's listeners.
func (s State) PartOf(b *balancer.Balancer) *balancer.Balancer { return s.Identity.PartOf(s.Group, b) }

// Listens reports whether the Service has a listener that carries traffic on a balancer, which may be nil.
func (s State) Listens(b *balancer.Balancer) bool {
	return b != nil && slices.ContainsFunc(s.PartOf(b).Listeners, func(l balancer.Listener) bool { return !l.IsTest() })
}

// AsHCCM reports whether the Service is served as HCCM would.
func (s State) AsHCCM() bool { return s.mode.AsHCCM }

// HasPorts reports whether the Service has anything to expose. Without that, no balancer is created for it.
func (s State) HasPorts() bool { return len(s.Spec.Ports) > 0 }

// Ingress returns the status for a balancer that is in this state. It reports
// false where there is none to write: for a Release, or while an address is missing.
func (s State) Ingress(b *balancer.Balancer) ([]corev1.LoadBalancerIngress, bool) {
	switch {
	case s.Role != Serve:
		return nil, false
	case !s.HasPorts() || !s.Group.IsZero() && !s.Listens(b):
		return nil, true
	}
	return s.Publishing.Ingress(b)
}
