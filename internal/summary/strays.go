package summary

import (
	"fmt"

	"robotlb/internal/notice"
	"robotlb/internal/owner"
)

// StrayClosed is the recipient's event once the listener is removed.
func StrayClosed(s owner.Stray) notice.Notice {
	b, l := s.Balancer, s.Listener
	if s.Forbidden {
		return notice.New(notice.OrphanListenerClosed, `Closed public port %d of a balancer that still forwarded to this Service, because the Service has robotlb/lb-public-interface: "false".`, l.Port)
	}
	if s.Recipient.MustNotSee(b) {
		return notice.New(notice.OrphanListenerClosed, "Closed a port of another Service's balancer, because it forwarded to nodePort %d, which is now this Service's.", l.NodePort)
	}
	return notice.New(notice.OrphanListenerClosed, "Closed port %d of balancer %s with address %s, because it forwarded to nodePort %d, which is now this Service's. %s",
		l.Port, b, b.Address(), l.NodePort, origin(s))
}

// origin tells the recipient whose the listener was. A tenant may share a balancer with other namespaces, and learns nothing of those.
func origin(s owner.Stray) string {
	b, reader := s.Balancer, s.Recipient
	switch {
	case s.Holder != nil && reader.Tenant && s.Holder.Owner.Namespace != reader.Owner.Namespace:
		return "The port was another Service's."
	case s.Holder != nil:
		return fmt.Sprintf("The port was that of Service %s.", s.Holder.Key())
	case owner.InCluster(b, reader.Owner.Cluster) && !owner.GroupOf(b).IsZero(), len(owner.GrantOf(b, reader.Owner.Cluster).Ports) > 0:
		return "The Service that had that port no longer exists."
	case reader.Tenant && owner.LabelledFor(b).Namespace != reader.Owner.Namespace:
		return "The port was another Service's."
	}
	last := owner.LastOwner(b)
	if !owner.InCluster(b, reader.Owner.Cluster) {
		last += " of an earlier cluster on these nodes"
	}
	return fmt.Sprintf("That balancer was left behind by %s and is still billed. To use it without robotlb, remove its robotlb/ labels.", last)
}

// OwnPortClosed is the holder's event once the listener is removed. It does not name the recipient, which may be another tenant's.
func OwnPortClosed(s owner.Stray) notice.Notice {
	why := "robotlb does that even for a paused or ignored Service. If the Service still has the port, it opens again once robotlb manages the balancer."
	if s.Keeper != nil {
		why = "If the Service still has the port, it opens again once its balancer is up to date."
	}
	return notice.New(notice.OrphanListenerClosed, "Closed port %d of this Service's balancer %s, because it forwarded to nodePort %d, which is now another Service's. %s",
		s.Listener.Port, s.Balancer, s.Listener.NodePort, why)
}

// StrayNotClosed is the recipient's event after a failure to remove the listener.
func StrayNotClosed(s owner.Stray, err error) notice.Notice {
	b, l := s.Balancer, s.Listener
	if s.Recipient.MustNotSee(b) {
		return notice.New(notice.SyncLoadBalancerFailed,
			"A balancer wrongly forwards to this Service's nodePort %d, and robotlb could not close that port yet. It tries again; its log has the cause.", l.NodePort)
	}
	return notice.New(notice.SyncLoadBalancerFailed,
		"Port %d of balancer %s with address %s wrongly forwards to this Service's nodePort %d, and robotlb could not close it yet. %s",
		l.Port, b, b.Address(), l.NodePort, notice.From(err).Message)
}
