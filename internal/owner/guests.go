package owner

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// The labels by which another tool's balancer, the host, takes Services as guests. Its owner writes
// them, together with a label for each port as on a shared balancer. robotlb only reads them.
const (
	// LabelGuestCluster has the name or the ID of the cluster whose Services the ports' labels name.
	LabelGuestCluster = balancer.LabelPrefix + "guest-cluster"
	// LabelGuestTargets lets robotlb add IP targets for the guests.
	LabelGuestTargets = balancer.LabelPrefix + "guest-targets"
	// labelClusterAPIPrefix is followed by the name of a cluster that Cluster API's provider for Hetzner manages.
	labelClusterAPIPrefix = "caph-cluster-"
)

// Grant is what the owner of a host allows in one cluster. The zero value allows nothing.
type Grant struct {
	Ports   map[int]Holder
	Targets bool
}

// GrantOf reads a balancer's labels. The balancer may be nil.
func GrantOf(b *balancer.Balancer, cluster Cluster) Grant {
	if b == nil || !invites(b, cluster) || WhyNoHost(b) != "" {
		return Grant{}
	}
	targets, _ := strconv.ParseBool(b.Labels[LabelGuestTargets])
	return Grant{Ports: MembershipOf(b).Ports, Targets: targets}
}

func invites(b *balancer.Balancer, cluster Cluster) bool {
	invited := b.Labels[LabelGuestCluster]
	return invited != "" && (invited == cluster.Name || invited == cluster.ID)
}

// Names reports whether some port is granted to the Service.
func (g Grant) Names(service balancer.Key) bool {
	return len(g.Ports) > 0 && slices.Contains(slices.Collect(maps.Values(g.Ports)), HolderFor(service))
}

// WhyNoHost says which controller would remove a guest's listeners from the balancer, or returns "".
func WhyNoHost(b *balancer.Balancer) string {
	switch {
	case !unlabelled(b):
		return "robotlb owns it. To put several Services on a balancer of robotlb's, use robotlb/shared-balancer"
	case HasHCCMLabel(b) || anyHCCMName.MatchString(b.Name):
		return "Hetzner's cloud controller manager uses it, and deletes the listeners that it did not make. If no Service is served that way any more, remove the label " + LabelHCCM
	}
	for key := range b.Labels {
		if strings.HasPrefix(key, labelClusterAPIPrefix) {
			return "it is Cluster API's, which deletes the listeners that it does not know"
		}
	}
	return ""
}

// GrantLabels returns the labels that grant ports to the Service, for a message.
func (id Identity) GrantLabels(ports []int) string {
	labels := []string{LabelGuestCluster + "=" + cmp.Or(id.Owner.Cluster.Name, id.Owner.Cluster.ID)}
	for _, port := range ports {
		labels = append(labels, fmt.Sprintf("%s=%s", portLabel(port), HolderFor(id.Owner.Key())))
	}
	return strings.Join(labels, ", ")
}

// TargetsGrant is the label that lets robotlb add IP targets, for a message.
const TargetsGrant = LabelGuestTargets + "=true"

// IsInvitedTo reports whether the balancer's labels name the Service, so that it may be told why they have no effect.
func (id Identity) IsInvitedTo(b *balancer.Balancer) bool {
	return invites(b, id.Owner.Cluster) && MembershipOf(b).Names(id.Owner.Key())
}

// FindHost gives the group of a guest the ID of the balancer that it names, if that has a port or something else of the
// Service's. Otherwise the group stays without a balancer, so that the annotation alone leads to none.
func (id Identity) FindHost(group balancer.Group, all []*balancer.Balancer) balancer.Group {
	if !group.Guests || group.Host != 0 {
		return group
	}
	b, found := balancer.Project{Balancers: all}.Balancer(group.Name)
	if found && (GrantOf(b, id.Owner.Cluster).Names(id.Owner.Key()) || id.isGuestOn(b)) {
		return balancer.GuestsOf(b.ID)
	}
	return group
}

// GuestOn returns what the Service has on a host: what its status remembers, and any
// listener that leads to it from a port that is granted to it.
func (id Identity) GuestOn(b *balancer.Balancer) External {
	stored, granted := id.Externals.Of(b.ID), GrantOf(b, id.Owner.Cluster)
	converts := stored.Whole && id.becomesGuestOn(b)
	own := slicex.Filter(b.Listeners, func(l balancer.Listener) bool {
		return slices.Contains(id.NodePorts, l.NodePort) && (converts || granted.Ports[l.Port] == HolderFor(id.Owner.Key()))
	})
	return stored.with(External{BalancerID: b.ID, Listeners: slicex.Map(own, RouteOf)}).on(b)
}

// becomesGuestOn reports whether a balancer that the Service has had whole is to be its host, which keeps the address.
func (id Identity) becomesGuestOn(b *balancer.Balancer) bool {
	return id.asksToBeGuestOn(b) && GrantOf(b, id.Owner.Cluster).Names(id.Owner.Key())
}

// HasWhole reports whether the Service's status has another tool's balancer as its alone, and it is not to be a guest there.
func (id Identity) HasWhole(b *balancer.Balancer) bool {
	return id.Externals.Of(b.ID).Whole && !id.becomesGuestOn(b)
}

func (id Identity) asksToBeGuestOn(b *balancer.Balancer) bool {
	_, named := balancer.Project{Balancers: []*balancer.Balancer{b}}.Balancer(id.GuestOf)
	return named
}

// mayBeHost reports whether anything says that the balancer is another tool's. A guest shows its address and may
// have its name, so those must not make it the Service's own.
func (id Identity) mayBeHost(b *balancer.Balancer) bool {
	return b.Labels.Has(LabelGuestCluster) || id.asksToBeGuestOn(b) || id.isGuestOn(b)
}

// isGuestOn reports whether robotlb has served the Service on a host, and has not cleaned up there. A listener alone may be the owner's, made by hand.
func (id Identity) isGuestOn(b *balancer.Balancer) bool {
	if stored := id.Externals.Of(b.ID); !stored.IsEmpty() {
		return !stored.Whole && unlabelled(b)
	}
	return id.mayHaveBeenGuestOn(b) && id.Had(b) && len(id.GuestOn(b).Listeners) > 0
}

func (id Identity) mayHaveBeenGuestOn(b *balancer.Balancer) bool {
	return unlabelled(b) && (invites(b, id.Owner.Cluster) && !HasHCCMLabel(b) || len(id.Externals.Of(b.ID).Listeners) > 0)
}

// ShowsHost reports whether the Service's address is that of a balancer on which it was a guest.
func (id Identity) ShowsHost(all []*balancer.Balancer) bool {
	return slices.ContainsFunc(all, func(b *balancer.Balancer) bool { return id.mayHaveBeenGuestOn(b) && id.Had(b) })
}

// AddedTargets returns the IP targets that any of a host's guests remembers robotlb adding.
func AddedTargets(guests []External) []netip.Addr {
	var all External
	for _, guest := range guests {
		all = all.with(External{Targets: guest.Targets})
	}
	return all.Targets
}
