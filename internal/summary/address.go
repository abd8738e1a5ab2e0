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

// maxNotedMessage leaves room for the address within the length at which a condition's message is cut.
const maxNotedMessage = 980

// noteAddress adds the balancer's address to the condition if the status does not show it, as
// behind a hostname. While there is no balancer, it carries the last address forward.
func (s *Summary) noteAddress(state desired.State, p resolve.Decision) {
	// The note then keeps count of the missing balancer, even if a change of the Service's type empties the status.
	missing := p.Project == desired.ProjectDoubted && state.Served != desired.NotServed
	if s.Condition == nil || state.Role != desired.Serve && !missing {
		return
	}
	address, current := addressToNote(state, p, missing)
	if address.IsValid() && (missing || !s.shows(address, state.Identity)) {
		s.Condition = &notice.Notice{Reason: s.Condition.Reason, Message: notice.Cut(s.Condition.Message, maxNotedMessage) + desired.AddressNote(address, current)}
	}
}

// addressToNote also reports whether the Service's balancer has the address now.
func addressToNote(state desired.State, p resolve.Decision, missing bool) (address netip.Addr, current bool) {
	switch id := state.Identity; {
	case p.Owned && p.Balancer.Address().IsValid() && (state.Group.IsZero() || state.Listens(p.Balancer)):
		return p.Balancer.Address(), true
	case p.AddressLost && len(id.Published) > 0:
		return id.Published[0], false
	case (p.AddressGone || missing) && len(id.Addresses()) > 0:
		return id.Addresses()[0], false
	}
	return state.Identity.LastAddress, false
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
