package desired

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
)

// Title is how sure it is that a Service is robotlb's. Other controllers take Services without a class too.
type Title int

// The titles.
const (
	// Certain means that the Service itself shows it, or a balancer of its own.
	Certain Title = iota
	// Presumed means that a newer list of the balancers could give the Service to another controller. The
	// finalizer would settle the matter for good, so it waits for a plan.
	Presumed
	// Undecided is Presumed before the first list.
	Undecided
	// OthersAddress means that another controller has given the Service an address.
	OthersAddress
	// LeftToHCCM means that the Service has no address yet, and that HCCM is going to give it one.
	LeftToHCCM
)

// LeftAlone reports whether the Service is another controller's.
func (t Title) LeftAlone() bool { return t == OthersAddress || t == LeftToHCCM }

// IsUnmarked reports whether a Service is to be served, but has nothing that names robotlb: no class, finalizer or annotation.
func (s Settings) IsUnmarked(service *corev1.Service) bool {
	return service.Spec.LoadBalancerClass == nil && !slices.Contains(service.Finalizers, Finalizer) && s.Role(service) == Serve &&
		len(annotation.Keys(service.Annotations)) == 0 && ReadStored(service).Takeover == NoTakeover
}

// TitleTo decides whose a Service is. It needs only the topology's balancers and peers.
func (s Settings) TitleTo(service *corev1.Service, topology Topology) Title {
	if !s.IsUnmarked(service) {
		return Certain
	}
	in, all := s.modeInput(service), topology.Balancers
	id := in.identityAs(s.ReplaceHCCM)
	var accepted []*corev1.Service
	if !s.ReplaceHCCM && !id.HasAddress() {
		accepted = acceptedByCloud(topology.services(), service)
	}
	switch {
	case !id.HasAddress() && len(accepted) == 0:
		return Certain
	case topology.Unlisted && s.CleansUpForHCCM(service):
		// It is most likely HCCM's, so its user should hear why the takeover waits.
		return Presumed
	case topology.Unlisted:
		return Undecided
	case in.hasBalancer(id, all):
		return Certain
	case id.HCCM.Accepted || id.CheckHCCM(all) != nil || id.ShownUnlabelled(all) != nil:
		// HCCM or another tool has a balancer for this very Service. The plan says how to hand it over, or takes it over.
		return Presumed
	case id.HasAddress():
		return OthersAddress
	case s.hccmServesAny(accepted, all):
		return LeftToHCCM
	}
	return Presumed
}

// hasBalancer reports whether a balancer shows that robotlb has served the Service, or is meant to.
func (in modeInput) hasBalancer(id owner.Identity, all []*balancer.Balancer) bool {
	// Most labels go by name alone, which must not make a Service public that works elsewhere.
	fits := func(b *balancer.Balancer) bool {
		return !id.HasAddress() || id.Had(b) || owner.ServiceUID(b) == id.Owner.UID
	}
	if slices.ContainsFunc(in.InUse(id, all), fits) {
		return true
	}
	if match, found := id.Find(all); found && fits(match.Balancer) {
		return true
	}
	// Another cluster's network can have the same private address.
	lost := id.LostTo(all, owner.Match{})
	return lost != nil && (lost.Public || owner.InCluster(lost, id.Owner.Cluster))
}

// acceptedByCloud returns the other Services that some cloud controller manager has taken.
func acceptedByCloud(services []*corev1.Service, except *corev1.Service) []*corev1.Service {
	var accepted []*corev1.Service
	for _, service := range services {
		if service.Spec.LoadBalancerClass == nil && HasCloudFinalizer(service) && service.UID != except.UID {
			accepted = append(accepted, service)
		}
	}
	return accepted
}

// hccmServesAny needs a balancer and a Service that belong together. The finalizer alone is also that of
// k3s's ServiceLB, and a balancer alone may be another cluster's.
func (s Settings) hccmServesAny(accepted []*corev1.Service, all []*balancer.Balancer) bool {
	for _, b := range all {
		if owner.HasHCCMLabel(b) && slices.ContainsFunc(accepted, func(service *corev1.Service) bool {
			// A balancer that was handed over to robotlb keeps HCCM's label, and its Service HCCM's finalizer.
			handedOver := owner.HasOwner(b) && slices.Contains(service.Finalizers, Finalizer)
			return !handedOver && s.Identity(service, "").IsServedByHCCMWith(b)
		}) {
			return true
		}
	}
	return false
}

// leftAlone is the whole State of another controller's Service. The warning gives no address, because
// ServiceLB's change with the nodes, and each change would raise it again.
func leftAlone(title Title) State {
	cause := "another controller has given it an address"
	if title == LeftToHCCM {
		cause = "Hetzner's cloud controller manager serves this cluster's load balancers"
	}
	return State{Title: title, Report: balancer.Report{Warnings: []notice.Notice{notice.New(notice.OtherController,
		`robotlb leaves this Service alone, because it has no loadBalancerClass and %s. `+
			`To give it to robotlb, set robotlb/lb-public-interface to "true" for a public balancer or "false" for a private one, and make the other controller leave it. `+
			`To keep robotlb away for good, set robotlb/ignore: "true".`, cause)}}}
}
