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
const maxNotedMessage = 960

// noteAddress adds the balancer's address to the condition if the status does not show it, as
// behind a hostname. While there is no balancer, it carries the last address forward.
func (s *Summary) noteAddress(state desired.State, p resolve.Decision) {
	// The note then keeps count of the missing balancer, even if a change of the Service's type empties the status.
	missing := p.Project == desired.ProjectDoubted && state.Served != desired.NotServed
	if s.Condition == nil || state.Role != desired.Serve && !missing {
		return
	}
	address, note := addressToNote(state, p, missing)
	if address.IsValid() && (missing || !s.shows(address, state.Identity)) {
		s.Condition = &notice.Notice{Reason: s.Condition.Reason, Message: notice.Cut(s.Condition.Message, maxNotedMessage) + note.For(address)}
	}
}

func addressToNote(state desired.State, p resolve.Decision, missing bool) (netip.Addr, desired.AddressNote) {
	switch id := state.Identity; {
	case p.Owned && p.Balancer.Address().IsValid() && (state.Group.IsZero() || state.Listens(p.Balancer)):
		return p.Balancer.Address(), desired.CurrentAddress
	case p.AddressLost && len(id.Published) > 0:
		return id.Published[0], desired.LastAddress
	case missing && len(id.Addresses()) > 0:
		// The token may be another project's, so nothing is known to be gone.
		return id.Addresses()[0], desired.LastAddress
	case (p.AddressGone || id.BalancerGone) && len(id.Addresses()) > 0:
		return id.Addresses()[0], desired.GoneAddress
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
