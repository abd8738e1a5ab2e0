package desired

import (
	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/memo"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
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
	Identity balancer.Identity
	// Group is set if that balancer is shared. The Identity is the Service's all the same.
	Group balancer.Group
	// Other is the state of the second balancer of a Move, or nil.
	Other *State
	// ReconcileAt is the value of robotlb/reconcile-at.
	ReconcileAt string

	// Spec and Publishing are set for Serve, unless Err is.
	Spec       balancer.Spec
	Publishing Publishing
	// ForbidsRetain says whether the Service is to have NoRetainCondition.
	ForbidsRetain bool
	// Release is set for Release.
	Release balancer.Release
	// Warnings are valid even with Err.
	Warnings []notice.Notice
	// Err says why nothing may be done until the Service changes. A broken setting of a Service
	// that may have a live balancer is the Spec's Problem instead.
	Err error
	// Pause says why nothing may be written to the balancer, although it can be planned.
	Pause error
	Hash  memo.Hash

	// settings, service and peers are for what Plan decides again on each list of the balancers.
	settings *Settings
	service  *corev1.Service
	peers    Peers

	mode      mode
	modeInput modeInput
	// membership is nil unless Group is set.
	membership *membership
	// switchedOff says that the Service was served as HCCM would, and that the setting is off now.
	switchedOff bool
}

// Plan returns the steps from the snapshot to the state, which must have no Err. Its error is
// ErrOutdated or a *notice.Problem.
func (s State) Plan(snapshot plan.Snapshot, attempt plan.Attempt) (plan.Plan, error) {
	topology := Topology{Balancers: snapshot.Balancers, Peers: s.peers}
	if s.modeInput.decide(snapshot.Balancers) != s.mode || s.Title != Certain && s.settings.TitleTo(s.service, topology) != s.Title {
		return plan.Plan{}, ErrOutdated
	}
	if snapshot.Loaded&plan.Balancers == 0 {
		return plan.Plan{Missing: plan.Balancers}, nil
	}
	// Only a balancer's labels show a paused member that names another group, and a new process had not read them.
	if s.Pause == nil && s.settings.pausedBy(s.service, s.Group, topology) != nil {
		return plan.Plan{}, ErrOutdated
	}
	project := plan.ProjectTrusted
	// A release that has made a step has seen its balancer, and may have deleted the cluster's last one.
	releasing := s.Role == Release && len(attempt.Done)+len(attempt.Failed) > 0
	if !releasing && s.settings.balancersMissing(s.service, topology) {
		project = plan.ProjectDoubted
		if err := s.refuseWhileMissing(); err != nil {
			return plan.Plan{Project: project, Refresh: plan.Balancers}, err
		}
	}
	p, err := s.steps(snapshot, attempt)
	if p.Missing == 0 {
		p.Project, p.AddressGone = project, s.addressGone(snapshot.Balancers)
	}
	return p, err
}

func (s State) steps(snapshot plan.Snapshot, attempt plan.Attempt) (plan.Plan, error) {
	switch {
	case s.switchedOff:
		claim, _ := s.Find(snapshot.Balancers)
		return plan.Plan{Balancer: claim.Balancer, Refresh: plan.Balancers}, switchedOff(claim.Balancer)
	case s.membership != nil && s.Role == Release:
		return plan.ReleaseMember(s.Release, s.membership.sharing(s, snapshot.Balancers), snapshot, attempt)
	case s.membership != nil:
		return plan.ServeMember(s.membership.sharing(s, snapshot.Balancers), snapshot, attempt)
	case s.Role == Release:
		return plan.Release(s.Release, snapshot, attempt)
	}
	if claim, found := s.modeInput.converted(s.Identity, s.mode.Placement, snapshot.Balancers); found {
		return plan.Unshare(s.Spec, claim.Balancer, snapshot, attempt)
	}
	return plan.Serve(s.Spec, snapshot, attempt)
}

// Find returns the balancer that the state is about.
func (s State) Find(all []*balancer.Balancer) (balancer.Claim, bool) {
	if s.Group.IsZero() {
		return s.Identity.Find(all)
	}
	return balancer.Sharing{Identity: s.Identity.In(s.Group), Self: s.Key}.Find(all)
}

// Owner returns the Service, or its group.
func (s State) Owner() balancer.Owner { return s.Identity.In(s.Group).Owner }

// Move says what Other is for.
func (s State) Move() Move { return s.mode.Placement.Move }

// Listens reports whether the Service has a listener on a balancer, which may be nil.
func (s State) Listens(b *balancer.Balancer) bool {
	return b != nil && len(b.PartOf(s.Key).Listeners) > 0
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
