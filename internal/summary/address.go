package summary

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/resolve"
)

// maxNotedMessage leaves room for the notes within the length at which a condition's message is cut.
const maxNotedMessage = 930

// noteBalancer adds the balancer's ID to the condition, and its address if the status does not show that, as
// behind a hostname. While there is no balancer, it carries the last ones forward.
func (s *Summary) noteBalancer(state desired.State, p resolve.Decision) {
	// The note then keeps count of the missing balancer, even if a change of the Service's type empties the status.
	missing := p.Project == desired.ProjectDoubted && state.Served != desired.NotServed
	if s.Condition == nil || state.Role != desired.Serve && !missing {
		return
	}
	id, notes := state.Identity.LastBalancer, ""
	if isServedBy(state, p) {
		id = p.Balancer.ID
	}
	if id != 0 && s.Condition.Reason != notice.BalancerReady {
		notes = desired.BalancerNote(id)
	}
	if address, note := addressToNote(state, p, missing); address.IsValid() && (missing || !s.shows(address, state.Identity)) {
		notes += note.For(address)
	}
	if notes != "" {
		s.Condition = &notice.Notice{Reason: s.Condition.Reason, Message: notice.Cut(s.Condition.Message, maxNotedMessage) + notes}
	}
}

func isServedBy(state desired.State, p resolve.Decision) bool {
	return p.Owned && p.Balancer.Address().IsValid() && (state.Group.IsZero() || state.Listens(p.Balancer))
}

func addressToNote(state desired.State, p resolve.Decision, missing bool) (netip.Addr, desired.AddressNote) {
	switch id := state.Identity; {
	case isServedBy(state, p):
		return p.Balancer.Address(), desired.CurrentAddress
	case p.AddressLost && len(id.Published) > 0:
		return id.Published[0], desired.LastAddress
	case (missing || p.AddressGone) && len(id.Addresses()) > 0:
		return id.Addresses()[0], desired.LastAddress
	}
	return state.Identity.LastAddress, desired.LastAddress
}

func (s *Summary) shows(address netip.Addr, identity owner.Identity) bool {
	if !s.SetIngress {
		return slices.Contains(identity.Published, address)
	}
	return slices.ContainsFunc(s.Ingress, func(entry corev1.LoadBalancerIngress) bool { return entry.IP == address.String() })
}

// addressSentence gives the address of a balancer, which may be nil or have none yet.
func addressSentence(b *balancer.Balancer) string {
	if b == nil || !b.Address().IsValid() {
		return ""
	}
	return " Its address is " + b.Address().String() + "."
}
