package desired

import (
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
)

// ErrOutdated says that a State was worked out from an older list of the balancers, which gave another mode.
var ErrOutdated = errors.New("the project's balancers have changed")

// mode is what a State takes from the project's balancers: whether it is served as HCCM would, whether it is
// public now, whether it leaves a private balancer, which balancer it is on, and how long a port there is reserved.
type mode struct {
	// AsHCCM says that the Service is served as hcloud-cloud-controller-manager (HCCM) would.
	AsHCCM bool
	// Public is the public interface of a Service that keeps it as it is, and false for any other.
	Public bool
	// LeavesPrivate says, for the balancer that the Service moves to, that its present one is private.
	LeavesPrivate bool
	// OwnersTargets says that the Service is a guest, and that robotlb may add no target for it.
	OwnersTargets bool
	Placement     owner.Placement
	// ExcludedUntil is the end of a reservation that may keep the Service from a port.
	ExcludedUntil time.Time `json:",omitzero"`
}

// modeInput is what decides the mode on the side of Kubernetes.
type modeInput struct {
	// identity is that of the Service if it is not served as HCCM would.
	identity  owner.Identity
	classless bool
	// replacesHCCM is the operator's setting, and takenOver says that it was on when the Service was last served.
	replacesHCCM, takenOver bool
	// served says that the Service has robotlb's finalizer and an address, and got neither under that setting.
	served bool
	// keepsPublic says that nothing sets the public interface. Then defaultPublic is for a new balancer.
	keepsPublic, defaultPublic bool

	owner.Placing
	// forOther says that the mode is for the second balancer of a move.
	forOther bool
}

func (s Settings) modeInput(service *corev1.Service) modeInput {
	stored := ReadStored(service)
	in := modeInput{
		identity: s.IdentityOf(service), classless: service.Spec.LoadBalancerClass == nil, replacesHCCM: s.ReplaceHCCM,
		takenOver: stored.Takeover != NoTakeover,
	}
	in.Sharing, in.Releasing = annotation.SharingOf(service.Namespace, service.Annotations), s.Role(service) == Release
	in.Refused, in.MaxBalancers = s.limits.Unknown || s.refuseGroup(service, in.Group) != nil, s.limits.MaxBalancers
	in.Now = s.Now
	s.addFormers(&in, service, stored)
	// A Service that got another class must still release a balancer that only HCCM's label leads to.
	in.classless = in.classless || in.takenOver && s.Role(service) == Release
	in.served = slices.Contains(service.Finalizers, Finalizer) && !in.takenOver && (in.identity.HasAddress() || in.identity.LastAddress.IsValid()) && !stored.InConflict()
	return in
}

func (in modeInput) decide(all []*balancer.Balancer) mode {
	m := mode{AsHCCM: in.classless && in.asHCCM(all)}
	identity := in.identityAs(m.AsHCCM)
	m.Placement = in.Place(identity, all)
	if group := in.groupIn(m.Placement); group.Guests {
		m.OwnersTargets = !owner.GrantOf(balancer.WithID(all, group.Host), identity.Owner.Cluster).Targets
	}
	m.ExcludedUntil = in.ExcludedUntil(identity, in.groupIn(m.Placement), all)
	if in.forOther && m.Placement.Joins() {
		b := in.Present(identity, m.Placement, m.Placement.On, all)
		m.LeavesPrivate = b != nil && !b.Public
	}
	if !in.keepsPublic {
		return m
	}
	// A shared balancer that the Service has yet to join must not make it public.
	switch b := in.Present(identity, m.Placement, in.groupIn(m.Placement), all); {
	case b == nil:
		m.Public = in.defaultPublic
	case owner.Retained(b) || owner.PrivateByDefault(b) && !in.defaultPublic:
		m.Public = in.defaultPublic && b.Public
	default:
		m.Public = b.Public
	}
	return m
}

func (in modeInput) identityAs(asHCCM bool) owner.Identity {
	identity := in.identity
	identity.Owner.AsHCCM = asHCCM
	return identity
}

func (in modeInput) groupIn(p owner.Placement) balancer.Group {
	if in.forOther {
		return p.Other
	}
	return p.On
}

// asHCCM goes by the balancer's label where it can, so that turning the setting on or off changes
// no Service that robotlb serves already.
func (in modeInput) asHCCM(all []*balancer.Balancer) bool {
	match, found := in.identity.Find(all)
	switch {
	case found && match.Basis == owner.ByUID:
		for _, b := range match.All() {
			if !owner.HandedOver(b) {
				return owner.ServedAsHCCM(b)
			}
		}
	case in.identity.HCCMBalancer(all) != nil:
		return in.replacesHCCM || in.takenOver
	case found && match.Basis != owner.ByRustName:
		return owner.ServedAsHCCM(match.Balancer)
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
	if b != nil && owner.ServedAsHCCM(b) {
		own = "run " + owner.StopServingAsHCCMCommand(b)
	}
	return notice.Stop(notice.BalancerConflict,
		"robotlb served this Service in place of Hetzner's cloud controller manager, and ROBOTLB_REPLACE_HCCM is off now, so the balancer is left as it is. "+
			`Turn it on again, or give the Service back to that controller with robotlb/ignore: "true". To have it served by its robotlb/ annotations alone, %s.`, own)
}
