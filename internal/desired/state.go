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
	// Key and Identity say which balancer that is about. They are valid even with Err.
	Key      balancer.Key
	Identity balancer.Identity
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
	Err  error
	Hash memo.Hash

	mode      mode
	modeInput modeInput
	// switchedOff says that the Service was served as HCCM would, and that the setting is off now.
	switchedOff bool
}

// Plan returns the steps from the snapshot to the state, which must have no Err. Its error is
// ErrOutdated or a *notice.Problem.
func (s State) Plan(snapshot plan.Snapshot, attempt plan.Attempt) (plan.Plan, error) {
	switch {
	case s.modeInput.decide(snapshot.Balancers) != s.mode:
		return plan.Plan{}, ErrOutdated
	case s.Role == Release:
		return plan.Release(s.Release, snapshot, attempt)
	case s.switchedOff:
		claim, _ := s.Identity.Find(snapshot.Balancers)
		return plan.Plan{Balancer: claim.Balancer, Refresh: plan.Balancers}, switchedOff(claim.Balancer)
	}
	return plan.Serve(s.Spec, snapshot, attempt)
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
	case !s.HasPorts():
		return nil, true
	}
	return s.Publishing.Ingress(b)
}
