package owner

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"strings"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// DefaultName is the name of a balancer whose Service specifies none. It is the same as in the Rust
// robotlb, including how a long name is truncated, or as in HCCM for a Service that is served like that.
func DefaultName(owner Owner) string {
	if owner.AsHCCM {
		return hccmName(owner)
	}
	name := owner.Name + "." + owner.Namespace
	if owner.Shared {
		name = strings.TrimSuffix(name, ".") + ".shared"
	}
	if owner.Cluster.Name != "" {
		name = owner.Cluster.Name + "." + name
	}
	return shorten(name)
}

// fallbackName is used when another Service's balancer has the default name. Its suffix depends
// only on the UID, so that a repeated create fails with a name conflict instead of creating a
// duplicate. A balancer keeps its name when it goes from a Service to a group or back, so earlier
// fallback names may be taken too. It reports false if one is taken for another reason.
func fallbackName(owner Owner, all []*balancer.Balancer) (name string, free bool) {
	first := DefaultName(owner) + "-" + balancer.Digest(owner.UID)[:8]
	name = shorten(first)
	for n := 2; ; n++ {
		holder := balancer.Named(all, name)
		if holder == nil || !InCluster(holder, owner.Cluster) || owner.namedIn(holder.Labels) {
			return name, holder == nil
		}
		name = shorten(fmt.Sprintf("%s-%d", first, n))
	}
}

// rustNames lists the names under which some release of the Rust robotlb
// would have made this Service's balancer.
func (id Identity) rustNames() []string {
	names := append(id.generatedNames(), id.Owner.Name)
	if id.RequestedName != "" {
		names = append(names, id.RequestedName)
	}
	return names
}

// generatedNames are those of the rustNames that have the namespace, which nobody gives a balancer by chance.
func (id Identity) generatedNames() []string {
	withoutCluster := id.Owner
	withoutCluster.Cluster.Name = ""
	return []string{DefaultName(withoutCluster), DefaultName(id.Owner)}
}

func shorten(name string) string {
	if len(name) <= balancer.MaxNameLength {
		return name
	}
	sum := fnv.New64a()
	sum.Write([]byte(name))
	suffix := fmt.Sprintf("-%016x", sum.Sum64())
	return name[:balancer.MaxNameLength-len(suffix)] + suffix
}

// NewName picks the name of a new balancer for a Service that has none. It returns an error where
// creating one is probably a mistake, since that would move the Service to a new address.
func (id Identity) NewName(all []*balancer.Balancer) (string, []notice.Notice, error) {
	if b := id.ShownUnlabelled(all); b != nil {
		return "", nil, notice.Stop(notice.BalancerConflict,
			"The Service's address belongs to balancer %s, but that balancer lacks the labels that would make it this Service's. "+
				"To keep the address, hand the balancer over (its listeners and IP targets are then replaced by the Service's): %s. "+
				"For a new balancer with a new address, re-create the Service.", b, id.adoptCommand(b))
	}
	name := cmp.Or(id.RequestedName, DefaultName(id.Owner))
	holder := balancer.Named(all, name)
	if holder == nil {
		return name, nil, nil
	}
	fallback, free := fallbackName(id.Owner, all)
	fallsBack := id.RequestedName == "" && id.unrelatedTo(holder) && free
	switch {
	// A group keeps its founder's name for the balancer, and handing that over would cut off the other members.
	case fallsBack && (id.MustNotSee(holder) || id.isInUseByOther(holder) || InCluster(holder, id.Owner.Cluster) && len(MembershipOf(holder).Members()) > 0):
		return fallback, []notice.Notice{notice.New(notice.NameTaken, "The default name is taken, so this Service's balancer is named %q.", fallback)}, nil
	case id.MustNotSee(holder):
		return "", nil, nameTaken(name)
	case id.isInUseByOther(holder):
		return "", nil, notice.Stop(notice.BalancerConflict,
			"The name is taken by balancer %s, which %s. Choose another name with robotlb/balancer or, to have one balancer for both, give both Services the same robotlb/shared-balancer.",
			holder, describeOwner(holder, id.Owner.Cluster))
	case !fallsBack:
		return "", nil, notice.Stop(notice.BalancerConflict,
			"The name is taken by balancer %s, which %s. Choose another name with robotlb/balancer, "+
				"or hand that balancer over (its %d listeners and its IP targets are then replaced by the Service's): %s",
			holder, describeOwner(holder, id.Owner.Cluster), len(holder.Listeners), id.adoptCommand(holder))
	}
	return fallback, []notice.Notice{notice.New(notice.NameTaken,
		"The default name is taken by balancer %s, which %s, so this Service's is named %q. "+
			"If the Service was meant to have that balancer, hand it over, and it takes the place of the new one: %s",
		holder, describeOwner(holder, id.Owner.Cluster), fallback, id.adoptCommand(holder))}, nil
}

func nameTaken(name string) error {
	return notice.Stop(notice.BalancerConflict,
		"The name %s is taken. Choose another with robotlb/balancer. Services share a balancer by robotlb/shared-balancer, not by its name. "+
			"If that balancer is meant for this Service alone, ask an administrator to hand it over.", notice.Quote(name))
}

// unrelatedTo reports whether the labels show that b belongs to another Service, and is not this
// Service's balancer from before a restore or a migration.
func (id Identity) unrelatedTo(b *balancer.Balancer) bool {
	if !b.Labels.Has(LabelClusterID) {
		return false
	}
	return InCluster(b, id.Owner.Cluster) || !id.Owner.sharesClusterName(b) || !id.Owner.namedIn(b.Labels) || id.Had(b)
}

func describeOwner(b *balancer.Balancer, here Cluster) string {
	owner := LastOwner(b)
	where := " of another cluster"
	if InCluster(b, here) {
		where = ""
	}
	switch {
	case unlabelled(b):
		return "has no robotlb labels"
	case HandedOver(b):
		return "belongs to the Service with UID " + b.Labels[LabelServiceUID]
	case Retained(b):
		return "is retained for " + owner + where
	default:
		return "belongs to " + owner + where
	}
}
