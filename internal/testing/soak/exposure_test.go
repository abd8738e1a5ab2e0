package soak

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/hetznersim"
)

// Exposure is judged as a client on the internet would find it: by whichever Service has the nodePort
// that a listener forwards to, of any type or class, and whatever the reconcile was about.

const (
	opensPublicPort   situation = "opens a public port"
	publishesOpenPort situation = "turns the public interface on for open ports"
)

// holderOf returns the Service that has a nodePort, or nil.
func (w *world) holderOf(nodePort int) *corev1.Service {
	for _, s := range w.services {
		if hasNodePort(s, nodePort) {
			return s
		}
	}
	return nil
}

// exposedBy lists the listeners through which the write would let the internet reach a nodePort anew.
func (w *world) exposedBy(r write) []hetznersim.Service {
	b := r.balancer
	if r.Op == hetznersim.OpEnablePublicInterface && b.PrivateOnly {
		w.note(publishesOpenPort, len(b.Services) > 0)
		return b.Services
	}
	// Hetzner refuses a second create under one name, which a wrong list can lead to after a late one.
	if _, taken := w.sim.BalancerNamed(r.body.Name); taken && r.Op == hetznersim.OpCreateBalancer && w.hasHadLateWrite(0) {
		return nil
	}
	// The operator cannot know of a public interface that was turned on by hand since its last read.
	h := w.own[b.ID]
	if knownPublic := b.ID != 0 && !b.PrivateOnly && (h == nil || !h.unseen); !knownPublic && !r.createsPublic() {
		return nil
	}
	var exposed []hetznersim.Service
	for _, l := range r.listeners() {
		if old, _ := listenerOn(b, l.Port); old.DestinationPort != l.NodePort {
			exposed = append(exposed, l.listener())
		}
	}
	return exposed
}

// checkExposure excuses only a Service that got the nodePort so lately that the operator's watch has not shown it.
func (w *world) checkExposure(r write) {
	for _, listener := range w.exposedBy(r) {
		holder := w.holderOf(listener.DestinationPort)
		if holder == nil {
			continue
		}
		w.note(opensPublicPort, true)
		if !slices.ContainsFunc(w.versionsSeen(keyOf(holder)), func(s *corev1.Service) bool {
			return !hasNodePort(s, listener.DestinationPort) || asksFor(s, listener) && w.modelOf(s).acceptsExposureBy(r.Op)
		}) {
			w.failf("%s was sent for %s, and makes %s public on port %d: %s", r.Op, w.operator.current.key, keyOf(holder), listener.ListenPort, describeService(holder))
		}
	}
}

func (s serviceModel) acceptsExposureBy(op hetznersim.Op) bool {
	switch op {
	case hetznersim.OpEnablePublicInterface:
		return s.saysPublic() && !s.restricted()
	case hetznersim.OpUpdateService:
		// A public port that is open already follows its nodePort in spite of source ranges.
		return wantsBalancer(s.Service) && !s.privateOnly()
	default:
		return wantsBalancer(s.Service) && mayGoPublic(s) && !s.staysPrivate()
	}
}

// checkNotPublic is for a Service at rest. It covers every balancer of this cluster, not only the one that the Service is on.
func (w *world) checkNotPublic(s serviceModel) {
	for _, b := range w.sim.Balancers() {
		if s.saysPrivate() && !b.PrivateOnly && b.Labels[labelCluster] == clusterID && listensFor(b, s.Service) {
			w.failf("%s says that it is private, and balancer %d has public ports for it", keyOf(s.Service), b.ID)
		}
	}
}
