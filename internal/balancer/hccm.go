package balancer

import (
	"net/netip"
	"slices"
	"strings"

	"robotlb/internal/notice"
)

// labelHCCM holds the Service's UID on a balancer of hcloud-cloud-controller-manager (HCCM).
const labelHCCM = "hcloud-ccm/service-uid"

// HCCMSigns are what a Service without a class shows of HCCM.
type HCCMSigns struct {
	// Name is the balancer's name in HCCM's annotation.
	Name string
	// Accepted says that the Service has both annotations of HCCM and its finalizer. The finalizer
	// alone says little, because every cloud controller manager uses it, also one that creates nothing.
	Accepted bool
}

// hccmName is the name that HCCM gives a balancer by default.
func hccmName(owner Owner) string {
	name := "a" + strings.ReplaceAll(owner.UID, "-", "")
	return name[:min(len(name), 32)]
}

// isHCCMs reports whether HCCM made or took the balancer, for any Service.
func (id Identity) isHCCMs(b *Balancer) bool {
	return b.Labels.Has(labelHCCM) || b.Name == hccmName(id.Owner)
}

// hccmFinds reports whether HCCM would pick b for this Service. The label can hold the UID of an
// earlier Service, since HCCM does not update it on a balancer that it finds by name.
func (id Identity) hccmFinds(b *Balancer) bool {
	return b.Labels[labelHCCM] == id.Owner.UID || b.Name == hccmName(id.Owner) || b.Name == id.HCCM.Name
}

// HCCMBalancer returns the balancer with which HCCM serves the Service, or nil.
func (id Identity) HCCMBalancer(all []*Balancer) *Balancer {
	// Networks can overlap, so the private address of the Service's own balancer may be a stranger's too.
	if claim, found := id.Find(all); found {
		id.Published = slices.DeleteFunc(slices.Clone(id.Published), func(ip netip.Addr) bool { return ip == claim.Balancer.PrivateIP })
	}
	for _, b := range all {
		if b.unlabelled() && id.isHCCMs(b) && (id.hccmFinds(b) || id.publishes(b) || slices.Contains(id.Published, b.PrivateIP)) {
			return b
		}
	}
	return nil
}

// CheckHCCM returns a *notice.Problem if HCCM serves the Service or is about to. A Service that has
// a balancer with its UID in robotlb's label is robotlb's in any case: that is how it is handed over.
func (id Identity) CheckHCCM(all []*Balancer) error {
	claim, found := id.Find(all)
	if found && claim.Basis == ByUID {
		return nil
	}
	if b := id.HCCMBalancer(all); b != nil {
		return id.hccmConflict(b)
	}
	if found {
		return nil
	}
	if b := named(all, id.HCCM.Name); id.HCCM.Name != "" && b != nil && b.unlabelled() {
		return id.hccmConflict(b)
	}
	if id.HCCM.Accepted {
		return notice.Stop(notice.BalancerConflict,
			"The Service has the annotations and the finalizer of Hetzner's cloud controller manager, so robotlb leaves it to that controller. "+
				"If robotlb is to serve it, remove its load-balancer.hetzner.cloud/ annotations and change robotlb/reconcile-at.")
	}
	return nil
}

func (id Identity) hccmConflict(b *Balancer) error {
	return notice.Stop(notice.BalancerConflict,
		"Balancer %s is the one that Hetzner's cloud controller manager uses for this Service, so robotlb leaves both alone. "+
			"To move the Service to robotlb with its address, turn off that controller's "+
			"load balancers and hand the balancer over (its listeners and IP targets are then replaced by the Service's): %s", b, id.handOverCommand(b))
}
