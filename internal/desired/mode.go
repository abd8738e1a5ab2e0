package desired

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// ErrOutdated says that a State was worked out from an older list of the balancers, which gave another mode.
var ErrOutdated = errors.New("the project's balancers have changed")

// mode is the little that a State takes from the project's balancers.
type mode struct {
	// AsHCCM says that the Service is served as hcloud-cloud-controller-manager (HCCM) would.
	AsHCCM bool
	// Public is the public interface of a Service that keeps it as it is, and false for any other.
	Public bool
	// LeavesPrivate says, for the balancer that the Service moves to, that its present one is private.
	LeavesPrivate bool
	Placement     placement
}

// modeInput is what decides the mode on the side of Kubernetes.
type modeInput struct {
	// identity is that of the Service if it is not served as HCCM would.
	identity  balancer.Identity
	classless bool
	// replacesHCCM is the operator's setting, and takenOver says that it was on when the Service was last served.
	replacesHCCM, takenOver bool
	// served says that the Service has robotlb's finalizer and an address, and got neither under that setting.
	served bool
	// keepsPublic says that nothing sets the public interface. Then defaultPublic is for a new balancer.
	keepsPublic, defaultPublic bool

	placementInput
	// forOther says that the mode is for the second balancer of a move.
	forOther bool
}

func (s Settings) modeInput(service *corev1.Service) modeInput {
	stored := ReadStored(service)
	in := modeInput{
		identity: s.IdentityOf(service), classless: service.Spec.LoadBalancerClass == nil, replacesHCCM: s.ReplaceHCCM,
		takenOver: stored.Takeover != NoTakeover,
	}
	in.Sharing, in.releasing, in.nodePorts = annotation.SharingOf(service.Namespace, service.Annotations), s.Role(service) == Release, NodePorts(service)
	in.refused, in.maxBalancers = s.refuseGroup(service, in.Group) != nil, s.limits.MaxBalancers
	// A Service that got another class must still release a balancer that only HCCM's label leads to.
	in.classless = in.classless || in.takenOver && s.Role(service) == Release
	in.served = slices.Contains(service.Finalizers, Finalizer) && !in.takenOver && (in.identity.HasAddress() || in.identity.LastAddress.IsValid()) && !stored.InConflict()
	return in
}

func (in modeInput) decide(all []*balancer.Balancer) mode {
	m := mode{AsHCCM: in.classless && in.asHCCM(all)}
	identity := in.identityAs(m.AsHCCM)
	m.Placement = in.placementInput.decide(identity, all)
	m.LeavesPrivate = in.forOther && m.Placement.Move != Leaving && in.isPrivate(identity, m.Placement, all)
	if !in.keepsPublic {
		return m
	}
	switch claim, found := in.present(identity, m.Placement, all); {
	case !found:
		m.Public = in.defaultPublic
	case claim.Balancer.Retained() || claim.Balancer.Labels.Has(balancer.MarkerPrivateByDefault) && !in.defaultPublic:
		m.Public = in.defaultPublic && claim.Balancer.Public
	default:
		m.Public = claim.Balancer.Public
	}
	return m
}

// isPrivate reports whether the Service's present balancer is private.
func (in modeInput) isPrivate(id balancer.Identity, p placement, all []*balancer.Balancer) bool {
	in.forOther = false
	claim, found := in.present(id, p, all)
	return found && !claim.Balancer.Public
}

func (in modeInput) identityAs(asHCCM bool) balancer.Identity {
	identity := in.identity
	identity.Owner.AsHCCM = asHCCM
	return identity
}

func (in modeInput) groupIn(p placement) balancer.Group {
	if in.forOther {
		return p.Other
	}
	return p.On
}

// present returns the balancer that the mode is for, if the Service is on it already. A shared one
// that it has yet to join must not make it public.
func (in modeInput) present(id balancer.Identity, p placement, all []*balancer.Balancer) (balancer.Claim, bool) {
	if claim, found := in.converted(id, p, all); found {
		return claim, true
	}
	group := in.groupIn(p)
	if group.IsZero() {
		return id.Find(all)
	}
	for _, t := range in.tenancies(id, all) {
		if t.group == group && t.inUse {
			return t.claim, true
		}
	}
	return balancer.Claim{}, false
}

// asHCCM goes by the balancer's label where it can, so that turning the setting on or off changes
// no Service that robotlb serves already.
func (in modeInput) asHCCM(all []*balancer.Balancer) bool {
	claim, found := in.identity.Find(all)
	switch {
	case found && claim.Basis == balancer.ByUID:
		for _, b := range claim.All() {
			if !b.HandedOver() {
				return b.Labels.Has(balancer.LabelAsHCCM)
			}
		}
	case in.identity.HCCMBalancer(all) != nil:
		return in.replacesHCCM || in.takenOver
	case found && claim.Basis != balancer.ByRustName:
		return claim.Balancer.Labels.Has(balancer.LabelAsHCCM)
	case in.takenOver:
		return true
	}
	return in.replacesHCCM && !in.served
}

// defaultsFor returns the cluster-wide defaults of a mode.
func (s Settings) defaultsFor(m mode) annotation.Values {
	if m.AsHCCM && s.ReplaceHCCM {
		return s.HCCMDefaults
	}
	if m.AsHCCM && s.Defaults.Protect {
		// Such a balancer was never given the protection, so only retaining it keeps its address.
		s.Defaults.DeletionPolicy = annotation.Retain
	}
	return s.Defaults
}

// switchedOff is the error for a Service that was served as HCCM would, once the setting is off. Going
// on without its annotations could turn PROXY protocol or TLS off. The balancer may be nil.
func switchedOff(b *balancer.Balancer) error {
	own := "re-create the Service"
	if b != nil && b.Labels.Has(balancer.LabelAsHCCM) {
		own = fmt.Sprintf("run hcloud load-balancer remove-label %d %s", b.ID, balancer.LabelAsHCCM)
	}
	return notice.Stop(notice.BalancerConflict,
		"robotlb served this Service in place of Hetzner's cloud controller manager, and ROBOTLB_REPLACE_HCCM is off now, so the balancer is left as it is. "+
			`Turn it on again, or give the Service back to that controller with robotlb/ignore: "true". To have it served by its robotlb/ annotations alone, %s.`, own)
}
