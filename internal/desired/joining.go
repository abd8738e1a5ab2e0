package desired

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/policy"
)

// refuseGroup returns why the Service can have no listener on a group's balancer, whatever that is like.
func (s Settings) refuseGroup(service *corev1.Service, group balancer.Group) error {
	if denial := s.limits.JudgeGroup(group); denial != nil || group.IsZero() {
		return denial
	}
	if families := service.Spec.IPFamilies; len(families) > 0 && !slices.Contains(families, corev1.IPv4Protocol) {
		return notice.Stop(notice.SharingRefused,
			"A shared balancer reaches the nodes over IPv4, and this Service has only IPv6 nodePorts. Add IPv4 to its ipFamilies, or give it a balancer of its own.")
	}
	return nil
}

func (b *builder) shares() bool { return !b.group.IsZero() }

// checkPlacement reports what keeps the Service from the balancer that it names.
func (b *builder) checkPlacement(wanted annotation.Sharing, p owner.Placement) {
	for _, group := range []balancer.Group{b.group, wanted.Group} {
		if refusal := b.settings.refuseGroup(b.service, group); refusal != nil && (group == b.group || (p.Move == owner.NoMove || p.Move == owner.Lingering) && !p.MoveBlocked) {
			b.invalidate(balancer.PartCreation, refusal)
		}
	}
	if p.OverLimit != 0 {
		b.invalidate(balancer.PartCreation, b.settings.limits.Judge(policy.Ask{Kind: policy.Count, Number: p.OverLimit}, balancer.Project{}))
	}
	move := balancer.Deferral{Part: balancer.PartCreation, Until: balancer.Confirmed}
	if p.Unclaimed != 0 {
		b.Defer(move.Because("The balancer with ID %d was handed over to this Service, which is on %s, so it is left as it is. "+
			`To move the Service there, remove robotlb/shared-balancer and set robotlb/allow-address-change: "true".`, p.Unclaimed, DescribePlace(p.On)))
	}
	if !p.MoveBlocked || b.group != p.On {
		return
	}
	b.Defer(move.Because("Moving from %s to %s would change the Service's address, so it stays where it is. "+
		`To move it, set robotlb/allow-address-change: "true", and point DNS at the new address.`, DescribePlace(p.On), DescribePlace(wanted.Group)))
}

// checkExposureByMove keeps a move from making public a Service that would stay private where it is.
func (b *builder) checkExposureByMove(m mode) {
	if m.LeavesPrivate && b.values.Public && !b.values.Annotated(annotation.PublicInterface) {
		b.invalidate(balancer.PartCreation, notice.Stop(notice.ExposureUnconfirmed,
			`The Service's balancer is private-only, and the move could make the Service public, so it stays where it is. Set robotlb/lb-public-interface to "false" or "true".`))
	}
}

// DescribePlace names a group's balancer in a message.
func DescribePlace(group balancer.Group) string {
	switch {
	case group.IsZero():
		return "a balancer of its own"
	case group.Guests:
		return "another tool's balancer " + notice.Quote(group.Name)
	}
	return "shared balancer " + group.String()
}

// warnOfBlindCheck is for a member with the Local policy whose check may pass on a node without its Pods.
func (b *builder) warnOfBlindCheck(port int) {
	b.Warn(notice.SharedSettingIgnored,
		"The targets of %s include nodes without a Pod of this Service. Unless the check from %s fails on those, requests sent there are lost. "+
			"Without that annotation, robotlb picks a check that does.", DescribePlace(b.group), b.portValues[port].Origin(annotation.CheckPort))
}

// withOthersNodes adds, on standby, the nodes that only other members use, so that their failing checks do not count for this one.
func (b *builder) withOthersNodes(spec *Spec, topology Topology) {
	listed := map[string]bool{}
	for _, node := range slices.Concat(spec.Nodes, spec.UnusableNodes) {
		listed[node.Name] = true
	}
	for _, source := range topology.Nodes {
		if !listed[source.Name] {
			spec.UnusableNodes = append(spec.UnusableNodes, b.node(source, true))
		}
	}
}

// publishAsMember shows the addresses that the shared balancer has. Under ipMode VIP, kube-proxy may
// take all ports of the address for this Service, those of the other members too.
func (b *builder) publishAsMember(p *Publishing) {
	if b.values.IPMode == annotation.IPModeVIP && b.values.Annotated(annotation.IPModeName) {
		b.Warn(notice.SharedSettingIgnored, "%s has no effect on a shared balancer, where it could cut off the other Services. Remove it.", b.values.Origin(annotation.IPModeName))
	}
	p.public, p.hidesPrivate, p.private, p.mode = true, false, b.values.PublishPrivateIP, annotation.IPModeProxy
	p.kept = p.kept&^balancer.PartIPMode | balancer.PartNetwork
}

func (b *builder) member(spec Spec, forbidsRetain bool) Member {
	return Member{
		Key: spec.Owner.Key(), Active: true, Spec: spec, Annotated: b.values.AnnotatedParts(), Denial: b.settings.refuseGroup(b.service, b.group),
		Retains: !forbidsRetain && !spec.Limits.Unknown && (spec.Protect || asksToRetain(b.service, b.settings.Defaults)),
		Waits:   ReadStored(b.service).WaitsForPort(), Domains: b.domains(),
	}
}

// inactiveMember is for a Service whose listeners stay as they are. It may still be waiting for a certificate.
func (s Settings) inactiveMember(service *corev1.Service) Member {
	member := Member{Key: KeyOf(service)}
	if s.Role(service) != Release {
		member.Domains = s.newBuilder(service, Topology{}, mode{AsHCCM: ReadStored(service).Takeover != NoTakeover}, balancer.Group{}).domains()
	}
	return member
}

// domains includes those of a port whose protocol cannot be read.
func (b *builder) domains() [][]string {
	var sets [][]string
	for _, port := range tcpPorts(b.service) {
		if v := b.portValues[port]; len(v.Domains) > 0 && (v.Protocol == balancer.HTTPS || v.Broken(annotation.Protocol)) {
			sets = append(sets, slices.Sorted(slices.Values(v.Domains)))
		}
	}
	return sets
}
