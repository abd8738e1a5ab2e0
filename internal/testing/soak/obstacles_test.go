package soak

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// obstacle is a good reason for a Service not to be ready, and what its user would do about it.
type obstacle struct {
	holds bool
	// reason is what the condition says for it.
	reason string
	// optional says that the operator may also find a way around it.
	optional bool
	mend     func(*corev1.Service)
}

// obstacles takes the Service's balancer, or nil.
func (s wish) obstacles(b *hetznersim.Balancer) []obstacle {
	if s.unreadable() {
		return []obstacle{{reason: "InvalidAnnotation", mend: removeInvalid}}
	}
	if found := s.contradictions(); len(found) > 0 {
		return []obstacle{{reason: "ConflictingSettings", mend: found[0].mend}}
	}
	if len(s.ports()) == 0 {
		return []obstacle{{reason: "NoUsablePort", mend: func(s *corev1.Service) { s.Spec.Ports = append(s.Spec.Ports, servicePort(22)) }}}
	}
	all := s.obstaclesToCreating()
	if b != nil {
		all = s.obstaclesToChanging(*b)
	}
	return slices.DeleteFunc(all, func(o obstacle) bool { return !o.holds })
}

func forgetPlace(s *corev1.Service) {
	unannotate(s, "lb-primary-ip", "lb-location")
	s.Spec.LoadBalancerIP = ""
}

func (s wish) obstaclesToCreating() []obstacle {
	w, asked, address := s.w, s.value("balancer"), s.primaryIP()
	holder, taken := w.sim.BalancerNamed(cmp.Or(asked, w.defaultName(keyOf(s.Service))))
	// Only where the holder may be this Service's own from before a restore or a migration is a suffix wrong.
	doubtful := holder.Labels[labelCluster] == "" || w.setup.clusterName != "" && holder.Labels["robotlb/cluster-name"] == w.setup.clusterName
	assigned := slices.ContainsFunc(w.sim.PrimaryIPs(), func(ip hetznersim.PrimaryIP) bool { return ip.Addr.String() == address && ip.AssigneeID != 0 })
	return []obstacle{
		{holds: taken && (asked != "" || doubtful), reason: "BalancerConflict", mend: fixtures.Annotations("balancer", "own-"+s.Namespace+"-"+s.Name)},
		{holds: assigned || address == unselectedIP || address == autoDeleteIP, reason: "PrimaryIPUnavailable", mend: forgetPlace},
		{holds: address != "" && s.value("lb-location") == "fsn1", reason: "ConflictingSettings", mend: forgetPlace},
		{holds: s.restricted() && !s.privateOnly(), reason: "SourceRangesUnsupported", mend: fixtures.Annotations("ignore-source-ranges", "true")},
	}
}

func (s wish) obstaclesToChanging(b hetznersim.Balancer) []obstacle {
	w, size := s.w, cmp.Or(s.value("balancer-type"), "lb11")
	tooManyPorts := size == "lb11" && len(s.ports()) > typeLimits[size].listeners
	exposes := s.restricted() && !s.privateOnly() && (b.PrivateOnly || b.Labels[labelRetained] != "")
	refused := slices.ContainsFunc(s.machines(), func(m *machine) bool {
		return slices.Contains(w.refused, m.internalIP()) || slices.Contains(w.refused, m.externalIP())
	})
	failedCertificate := slices.ContainsFunc(w.managedCertificates(keyOf(s.Service)), func(c hetznersim.Certificate) bool {
		return c.Issuance == hetznersim.IssuanceFailed
	})
	wait := func(*corev1.Service) {}
	return []obstacle{
		{holds: len(s.machines()) == 0, reason: "NoTargets", mend: w.provideNode},
		{holds: !s.isPlacedAsAsked(b), reason: "ImmutableSetting", mend: forgetPlace},
		{holds: tooManyPorts && b.Type == "lb11", reason: "TooManyPorts", mend: fixtures.Annotations("balancer-type", "auto")},
		{holds: tooManyPorts && b.Type != "lb11", reason: "ChangeHeldBack", mend: fixtures.Annotations("balancer-type", "auto")},
		{holds: exposes, reason: "ChangeHeldBack", mend: fixtures.Annotations("ignore-source-ranges", "true")},
		{holds: exposes, reason: "SourceRangesUnsupported", mend: fixtures.Annotations("ignore-source-ranges", "true")},
		{holds: w.switches.DowngradeRefused && size == "lb11" && b.Type != size, reason: "HetznerRefused", mend: fixtures.Annotations("balancer-type", b.Type)},
		{holds: failedCertificate, reason: "CertificateFailed", optional: true, mend: fixtures.Annotations("reconcile-at", strconv.Itoa(w.tally.passes))},
		{holds: s.needsInterruption(b), reason: "ChangeHeldBack", mend: fixtures.Annotations("allow-interruption", "true")},
		{holds: refused, reason: "TargetRefused", optional: true, mend: wait},
		{holds: refused, reason: "ChangeHeldBack", optional: true, mend: wait},
	}
}

// needsInterruption reports whether no way from the balancer to the wish keeps a target all along.
func (s wish) needsInterruption(b hetznersim.Balancer) bool {
	machines := s.machines()
	if s.on("allow-interruption") || len(machines) == 0 {
		return false
	}
	// A server cannot be a target by both its addresses.
	lone := func(inNetwork bool) bool {
		reachable := slices.DeleteFunc(slices.Clone(machines), func(m *machine) bool {
			_, exists := m.target(inNetwork)
			return !exists
		})
		return len(reachable) == 0 || len(reachable) == 1 && len(b.Targets) == 1 && reachable[0].server != 0 &&
			b.Targets[0] == hetznersim.Target{Server: reachable[0].server, UsePrivateIP: !inNetwork}
	}
	if s.network() != 0 && b.Network != 0 && !s.attachedAsAsked(b) {
		return s.privateOnly() || b.PrivateOnly || lone(false)
	}
	return lone(s.network() != 0)
}

func (w *world) provideNode(s *corev1.Service) {
	unannotate(s, "node-selector")
	s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyCluster
	if len(w.wishOf(s).machines()) == 0 {
		w.addMachine(false)
	}
}
