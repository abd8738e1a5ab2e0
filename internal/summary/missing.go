package summary

import (
	"robotlb/internal/desired"
	"robotlb/internal/lbsync"
	"robotlb/internal/notice"
)

var balancerNotSeen = notice.New(notice.HealthUnknown, "robotlb cannot see the balancer. The condition robotlb/Ready says why.")

// addMissing reports on a balancer that is not in the project. The health condition is the
// desired.Served sign, so it stays until the address goes.
func (s *Summary) addMissing(state desired.State, result lbsync.Result) {
	p := result.Plan
	switch {
	case p.Project == desired.ProjectTrusted:
		s.SetAwaitsConsent = true
	case p.Project == desired.ProjectDoubted && state.Consent == desired.NoConsent:
		s.AwaitsConsent, s.SetAwaitsConsent = true, true
	}
	switch {
	case dropsAddress(result):
		s.Ingress, s.SetIngress, s.Health, s.SetHealth = nil, true, nil, true
	case state.Role == desired.Release && p.Project == desired.ProjectTrusted && result.Planned && p.Balancer == nil:
		// The Service has left its balancer, which the other members may delete before it is released.
		s.Health, s.SetHealth = nil, true
	case p.Project == desired.ProjectDoubted && state.Served != desired.NotServed,
		p.Project == desired.ProjectUnread && state.Served == desired.ServedByPredecessor:
		s.Health, s.SetHealth = new(balancerNotSeen), true
	}
}

// dropsAddress leaves a dead address in place while its successor is on the way, so that external-dns
// changes the record and does not delete it.
func dropsAddress(result lbsync.Result) bool {
	return result.Plan.AddressGone && (result.Phase == lbsync.Failed || result.Phase == lbsync.Paused)
}
