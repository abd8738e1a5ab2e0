package balancer

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"robotlb/internal/notice"
)

// Cluster identifies a Kubernetes cluster.
type Cluster struct {
	// ID is the UID of its kube-system namespace.
	ID string
	// Name is the operator's optional setting.
	Name string
}

// Owner identifies a Service, or a Group of them.
type Owner struct {
	Cluster         Cluster
	Namespace, Name string
	UID             string
	Class           string
	// AsHCCM says that robotlb serves it in place of hcloud-cloud-controller-manager, and as that would.
	AsHCCM bool
	// Shared says that the owner is a Group.
	Shared bool
}

// Identity holds everything that decides which balancer belongs to a Service.
type Identity struct {
	Owner Owner
	// RequestedName is the name from the annotation. It names a new balancer, but is never enough to
	// take over an existing one, because any tenant can write annotations.
	RequestedName string
	// Published are the addresses in the Service's status.
	Published         []netip.Addr `json:"-"`
	PublishesHostname bool         `json:"-"`
	// LastAddress is the address that the condition gives where the status shows none. It is never
	// evidence that a balancer is the Service's.
	LastAddress netip.Addr `json:"-"`
	HCCM        HCCMSigns  `json:"-"`
	// Tenant says that a rule of the policy covers the namespace, so messages must show nothing of other namespaces.
	Tenant bool
	// Created is when the Service was.
	Created time.Time `json:"-"`
}

// HasAddress reports whether the Service's status shows an address or a hostname.
func (id Identity) HasAddress() bool { return len(id.Published) > 0 || id.PublishesHostname }

// Addresses lists those in the Service's status and in its condition.
func (id Identity) Addresses() []netip.Addr {
	if !id.LastAddress.IsValid() {
		return id.Published
	}
	return slices.Concat([]netip.Addr{id.LastAddress}, id.Published)
}

// Basis is the kind of evidence that a balancer belongs to a Service.
type Basis int

// The kinds of evidence, strongest first.
const (
	// ByUID means that it carries the Service's UID.
	ByUID Basis = iota
	// ByHCCMLabel means that it carries the Service's UID in HCCM's label, and no label of robotlb's.
	// It counts only for a Service that is served as HCCM would.
	ByHCCMLabel
	// ByServiceName means that it was, in this cluster, the balancer of an
	// earlier Service of the same namespace and name.
	ByServiceName
	// ByClusterName means that another cluster of the same name retained it.
	ByClusterName
	// ByRustName means that it is unlabelled and not HCCM's, is named as the Rust
	// robotlb would have named it, and has the address in the Service's status.
	ByRustName
)

// Owns reports whether the evidence names this very Service, and not just one of its name.
func (basis Basis) Owns() bool { return basis <= ByHCCMLabel }

// Claim is a balancer that a Service may use.
type Claim struct {
	Balancer *Balancer
	Basis    Basis
	// Duplicates are further balancers with the same evidence.
	Duplicates []*Balancer
}

// All returns the balancer and its duplicates.
func (c Claim) All() []*Balancer { return append([]*Balancer{c.Balancer}, c.Duplicates...) }

// Find returns the Service's balancer. This is the only place that decides it.
func (id Identity) Find(all []*Balancer) (Claim, bool) {
	for basis := ByUID; basis <= ByRustName; basis++ {
		var found []*Balancer
		for _, b := range all {
			if id.matches(basis, b) {
				found = append(found, b)
			}
		}
		if len(found) > 0 {
			id.sortByPreference(found)
			return Claim{Balancer: found[0], Basis: basis, Duplicates: found[1:]}, true
		}
	}
	return Claim{}, false
}

func (id Identity) matches(basis Basis, b *Balancer) bool {
	owner := id.Owner
	switch basis {
	case ByUID:
		return owner.UID != "" && b.Labels[LabelServiceUID] == owner.UID
	case ByHCCMLabel:
		return owner.AsHCCM && b.unlabelled() && b.Labels[LabelHCCM] == owner.UID
	case ByServiceName:
		return b.InCluster(owner.Cluster) && owner.namedIn(b.Labels) && !b.HandedOver()
	case ByClusterName:
		return b.Retained() && owner.namedIn(b.Labels) && owner.sharesClusterName(b)
	default:
		return id.wasRusts(b)
	}
}

func (id Identity) wasRusts(b *Balancer) bool {
	return !id.Owner.AsHCCM && !id.Owner.Shared && b.unlabelled() && id.publishes(b) && !id.isHCCMs(b) && slices.Contains(id.rustNames(), b.Name)
}

func (id Identity) publishes(b *Balancer) bool {
	return slices.Contains(id.Published, b.Address()) || b.Public && slices.Contains(id.Published, b.IPv6.IP)
}

func (o Owner) namedIn(labels Labels) bool {
	return labels[LabelNamespace] == o.Namespace && labels[o.nameLabel()] == o.Name
}

func (o Owner) nameLabel() string {
	if o.Shared {
		return LabelShared
	}
	return LabelName
}

func (o Owner) sharesClusterName(b *Balancer) bool {
	return o.Cluster.Name != "" && b.Labels[LabelClusterName] == o.Cluster.Name
}

// InCluster reports whether robotlb labelled the balancer in this cluster.
func (b *Balancer) InCluster(cluster Cluster) bool {
	return cluster.ID != "" && b.Labels[LabelClusterID] == cluster.ID
}

// Retained reports whether the balancer was kept after its Service was deleted, and has no new owner yet.
func (b *Balancer) Retained() bool {
	return b.Labels.Has(LabelRetained) && !b.Labels.Has(LabelServiceUID)
}

func (b *Balancer) unlabelled() bool {
	return !b.Labels.Has(LabelServiceUID) && !b.Labels.Has(LabelClusterID)
}

// ServedUnder reports whether the balancer was last reconciled for a Service of this class. The
// Rust robotlb recorded no class, and served Services with no class or with the class robotlb.
func (b *Balancer) ServedUnder(class string) bool {
	if !b.Labels.Has(LabelClusterID) {
		return class == "" || class == "robotlb"
	}
	return b.Labels[LabelClass] == classLabel(class)
}

// NewName picks the name of a new balancer for a Service that has none. It returns an error where
// creating one is probably a mistake, since that would move the Service to a new address.
func (id Identity) NewName(all []*Balancer) (string, []notice.Notice, error) {
	if b := id.ShownUnlabelled(all); b != nil {
		return "", nil, notice.Stop(notice.BalancerConflict,
			"The Service's address belongs to balancer %s, but that balancer lacks the labels that would make it this Service's. "+
				"To keep the address, hand the balancer over (its listeners and IP targets are then replaced by the Service's): %s. "+
				"For a new balancer with a new address, re-create the Service.", b, id.handOverCommand(b))
	}
	name := cmp.Or(id.RequestedName, DefaultName(id.Owner))
	holder := named(all, name)
	if holder == nil {
		return name, nil, nil
	}
	fallback, free := fallbackName(id.Owner, all)
	fallsBack := id.RequestedName == "" && id.unrelatedTo(holder) && free
	switch {
	// A group keeps its founder's name for the balancer, and handing that over would cut off the other members.
	case fallsBack && (id.MustNotSee(holder) || holder.InCluster(id.Owner.Cluster) && len(holder.Labels.Members()) > 0):
		return fallback, []notice.Notice{notice.New(notice.NameTaken, "The default name is taken, so this Service's balancer is named %q.", fallback)}, nil
	case id.MustNotSee(holder):
		return "", nil, nameTaken(name)
	case !fallsBack:
		return "", nil, notice.Stop(notice.BalancerConflict,
			"The name is taken by balancer %s, which %s. Choose another name with robotlb/balancer, "+
				"or hand that balancer over (its %d listeners and its IP targets are then replaced by the Service's): %s",
			holder, holder.describeOwner(id.Owner.Cluster), len(holder.Listeners), id.handOverCommand(holder))
	}
	return fallback, []notice.Notice{notice.New(notice.NameTaken,
		"The default name is taken by balancer %s, which %s, so this Service's is named %q. "+
			"If the Service was meant to have that balancer, hand it over, and it takes the place of the new one: %s",
		holder, holder.describeOwner(id.Owner.Cluster), fallback, id.handOverCommand(holder))}, nil
}

// ShownUnlabelled returns a balancer without robotlb's labels whose address is in the Service's status, or nil.
func (id Identity) ShownUnlabelled(all []*Balancer) *Balancer {
	if i := slices.IndexFunc(all, func(b *Balancer) bool { return b.unlabelled() && id.publishes(b) }); i >= 0 {
		return all[i]
	}
	return nil
}

// MustNotSee reports whether a message for the Service has to leave the balancer out, because it may be another tenant's.
func (id Identity) MustNotSee(b *Balancer) bool {
	sameNamespace := id.Owner.Namespace != "" && b.InCluster(id.Owner.Cluster) && b.Labels[LabelNamespace] == id.Owner.Namespace && !b.HandedOver()
	return id.Tenant && !sameNamespace && !id.publishes(b) && b.Labels[LabelHCCM] != id.Owner.UID
}

func nameTaken(name string) error {
	return notice.Stop(notice.BalancerConflict,
		"The name %s is taken. Choose another with robotlb/balancer or, if that balancer is meant for this Service, ask an administrator to hand it over.", notice.Quote(name))
}

// unrelatedTo reports whether the labels show that b belongs to another Service, and is not this
// Service's balancer from before a restore or a migration.
func (id Identity) unrelatedTo(b *Balancer) bool {
	if !b.Labels.Has(LabelClusterID) {
		return false
	}
	return b.InCluster(id.Owner.Cluster) || !id.Owner.sharesClusterName(b) || !id.Owner.namedIn(b.Labels) || id.Had(b)
}

func named(all []*Balancer, name string) *Balancer {
	if i := slices.IndexFunc(all, func(b *Balancer) bool { return b.Name == name }); i >= 0 {
		return all[i]
	}
	return nil
}

func (b *Balancer) describeOwner(here Cluster) string {
	owner := b.LastOwner()
	where := " of another cluster"
	if b.InCluster(here) {
		where = ""
	}
	switch {
	case b.unlabelled():
		return "has no robotlb labels"
	case b.HandedOver():
		return "belongs to the Service with UID " + b.Labels[LabelServiceUID]
	case b.Retained():
		return "is retained for " + owner + where
	default:
		return "belongs to " + owner + where
	}
}

// The commands that robotlb suggests contain only IDs and UIDs, because they get pasted into shells
// and a name is untrusted input.

func (id Identity) handOverCommand(b *Balancer) string {
	label := LabelServiceUID
	if id.Owner.AsHCCM && b.unlabelled() {
		// Another tool may have made the balancer, and expects no label but this one.
		label = LabelHCCM
	}
	return fmt.Sprintf("hcloud load-balancer add-label --overwrite %d %s=%s", b.ID, label, id.Owner.UID)
}

// DeleteCommand is the command that deletes the balancer by hand.
func (b *Balancer) DeleteCommand() string {
	command := fmt.Sprintf("hcloud load-balancer delete %d", b.ID)
	if b.Protected {
		return b.UnprotectCommand() + " && " + command
	}
	return command
}

// UnprotectCommand is the command that disables delete protection by hand.
func (b *Balancer) UnprotectCommand() string {
	return fmt.Sprintf("hcloud load-balancer disable-protection %d delete", b.ID)
}

// OwnsCertificate reports whether robotlb ordered the certificate for the
// Service's balancer (0 for none), or for an earlier one that is gone.
func (o Owner) OwnsCertificate(certificate Certificate, balancerID int64, all []*Balancer) bool {
	id, err := strconv.ParseInt(certificate.Labels[LabelBalancerID], 10, 64)
	if err != nil {
		return false
	}
	if id == balancerID {
		return true
	}
	return certificate.Labels[LabelClusterID] == o.Cluster.ID && o.namedIn(certificate.Labels) &&
		!slices.ContainsFunc(all, func(b *Balancer) bool { return b.ID == id })
}
