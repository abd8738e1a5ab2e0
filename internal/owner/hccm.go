package owner

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/slicex"
)

// HCCMSigns are what a Service without a class shows of HCCM.
type HCCMSigns struct {
	// WasServed says that HCCM has served the Service, or robotlb in its place.
	WasServed bool
	// Name is the balancer's name in HCCM's annotation.
	Name string
	// Accepted says that the Service has both annotations of HCCM and its finalizer. The finalizer
	// alone says little, because every cloud controller manager uses it, also one that creates nothing.
	Accepted bool
}

// hccmName is the name that HCCM gives a balancer by default. It has room for all but the last digit of a UID.
func hccmName(owner Owner) string {
	name := "a" + strings.ReplaceAll(owner.UID, "-", "")
	if len(name) == 33 {
		return name[:32]
	}
	return name
}

var anyHCCMName = regexp.MustCompile(`^a[0-9a-f]{31}$`)

// clockSkew is how far Hetzner's clock may be behind the cluster's.
const clockSkew = 5 * time.Second

// IsExternal reports whether a balancer that HCCM used for the Service was made by another tool. HCCM adds no other
// label and no label selector, and creates no balancer ahead of its Service. Those signs can go, so the finding is stored.
func (id Identity) IsExternal(b *balancer.Balancer) bool {
	switch {
	case !id.matches(ByHCCMLabel, b) || passedOnByHCCM(b):
		return false
	case id.Externals.Of(b.ID).Whole:
		return true
	}
	return !anyHCCMName.MatchString(b.Name) && (len(b.Labels) > 1 || b.Created.Add(clockSkew).Before(id.Created) ||
		slices.ContainsFunc(b.Targets, func(t balancer.Target) bool { return !t.IsNode() }))
}

// passedOnByHCCM reports whether HCCM has given the balancer to another Service since robotlb labelled it. robotlb
// leaves no other UID than the owner's in HCCM's label, and no listener on a balancer that it retains.
func passedOnByHCCM(b *balancer.Balancer) bool {
	labels := b.Labels
	switch {
	case !labels.Has(LabelHCCM) || !labels.Has(LabelClusterID) || HandedOver(b) || labels.Has(markerLabel(LabelHCCM)):
		return false
	case !labels.Has(LabelServiceUID):
		return len(b.Listeners) > 0
	}
	// In format version 2, a hand-over left the previous owner's UID there.
	return labels[LabelHCCM] != labels[LabelServiceUID] && (labels.Has(LabelAsHCCM) || !labels.Has(LabelHandOver))
}

// MayServeAnother reports whether HCCM may be using the Service's balancer for another Service. Its label does
// not show that, because versions up to 1.35 leave it as it is on a balancer that they find by name.
func (id Identity) MayServeAnother(b *balancer.Balancer) bool {
	return HasHCCMLabel(b) && !HandedOver(b) && !id.forwardedBy(b)
}

// CheckOthers returns a *notice.Problem if HCCM uses the Service's balancer for one of the other Services.
func (id Identity) CheckOthers(b *balancer.Balancer, others []*Service) error {
	user, found := slicex.Find(others, func(other *Service) bool {
		return other.HCCMFinalizer && other.isFoundByHCCM(b) && slices.ContainsFunc(b.Listeners, other.wouldHave)
	})
	if !found {
		return nil
	}
	return notice.Stop(notice.BalancerConflict,
		"Hetzner's cloud controller manager uses this Service's balancer for %s, so robotlb leaves it alone. "+
			"Hand the balancer over to that Service, or give that one another balancer.", id.NameOf(user))
}

// isHCCMs reports whether HCCM made or took the balancer, for any Service.
func (id Identity) isHCCMs(b *balancer.Balancer) bool {
	return b.Labels.Has(LabelHCCM) || b.Name == hccmName(id.Owner)
}

// hccmFinds reports whether HCCM would pick b for this Service. The label can hold the UID of an
// earlier Service, since HCCM does not update it on a balancer that it finds by name.
func (id Identity) hccmFinds(b *balancer.Balancer) bool {
	return b.Labels[LabelHCCM] == id.Owner.UID || b.Name == hccmName(id.Owner) || b.Name == id.HCCM.Name
}

// IsServedByHCCMWith reports whether a balancer with HCCM's label is this Service's. A name in
// an annotation or a private address would not do, because another cluster can have the same.
func (id Identity) IsServedByHCCMWith(b *balancer.Balancer) bool {
	return b.Labels[LabelHCCM] == id.Owner.UID || b.Name == hccmName(id.Owner) || b.Public && id.publishes(b)
}

// HCCMBalancer returns the balancer with which HCCM serves the Service, or nil. It leaves out those
// that robotlb serves in its place.
func (id Identity) HCCMBalancer(all []*balancer.Balancer) *balancer.Balancer {
	// Networks can overlap, so the private address of the Service's own balancer may be that of another balancer too.
	// So may that of one which it has handed over.
	match, _ := id.Find(all)
	id.Published = slicex.Without(id.Published, func(ip netip.Addr) bool {
		return slices.ContainsFunc(all, func(b *balancer.Balancer) bool {
			return b.PrivateIP == ip && (b == match.Balancer || EverHandedOver(b))
		})
	})
	for _, b := range all {
		if unlabelled(b) && id.isHCCMs(b) && !id.matches(ByHCCMLabel, b) && (id.hccmFinds(b) || id.publishes(b) || slices.Contains(id.Published, b.PrivateIP)) {
			return b
		}
	}
	return nil
}

// CheckHCCM returns a *notice.Problem if HCCM serves the Service or is about to. A Service that has
// a balancer with its UID in robotlb's label is robotlb's in any case: that is how it is handed over.
func (id Identity) CheckHCCM(all []*balancer.Balancer) error {
	match, found := id.Find(all)
	if found && match.Basis.Owns() {
		return nil
	}
	if b := id.HCCMBalancer(all); b != nil {
		return id.hccmConflict(b)
	}
	if found {
		return nil
	}
	if b := balancer.Named(all, id.HCCM.Name); id.HCCM.Name != "" && b != nil && !id.asksToBeGuestOn(b) && (unlabelled(b) || id.sharedUnderHCCM(b)) {
		return id.hccmConflict(b)
	}
	if id.HCCM.Accepted && !id.Owner.AsHCCM {
		return notice.Stop(notice.BalancerConflict,
			"The Service has the annotations and the finalizer of Hetzner's cloud controller manager, so robotlb leaves it to that controller. "+
				"If robotlb is to serve it, set ROBOTLB_REPLACE_HCCM=true, or remove its load-balancer.hetzner.cloud/ annotations and change robotlb/reconcile-at.")
	}
	return nil
}

// sharedUnderHCCM reports whether HCCM gave the Service a balancer that robotlb has since labelled for another.
func (id Identity) sharedUnderHCCM(b *balancer.Balancer) bool {
	return id.HCCM.Accepted && ServedAsHCCM(b) && !EverHandedOver(b) && id.HasAddress()
}

func (id Identity) hccmConflict(b *balancer.Balancer) error {
	if id.MustNotSee(b) {
		return nameTaken(cmp.Or(id.HCCM.Name, hccmName(id.Owner)))
	}
	if id.Owner.AsHCCM && id.isInUseByOther(b) {
		return notice.Stop(notice.BalancerConflict,
			"Balancer %s has the name or the address that the Service asks for, and another Service uses it too, so robotlb leaves it alone. Give one of them another name.", b)
	}
	if id.Owner.AsHCCM {
		return notice.Stop(notice.BalancerConflict,
			"Balancer %s has the name or the address that the Service asks for, but its label %s is not the Service's UID, so robotlb leaves it alone. "+
				"If no other cluster uses it, hand it over (its listeners and its IP and server targets are then replaced by the Service's): %s", b, LabelHCCM, id.adoptCommand(b))
	}
	other := ", or hand the balancer over (its listeners and IP targets are then replaced by the Service's): " + id.adoptCommand(b)
	if id.Owner.AsHCCM = true; id.IsExternal(b) {
		other = ". Do not hand the balancer over: another tool seems to have made it, and robotlb would then delete it with the Service."
	}
	return notice.Stop(notice.BalancerConflict,
		"Balancer %s is the one that Hetzner's cloud controller manager uses for this Service, so robotlb leaves both alone. "+
			"To move the Service to robotlb with its address, turn off that controller's load balancers. Then set ROBOTLB_REPLACE_HCCM=true%s", b, other)
}
