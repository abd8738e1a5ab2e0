package sharing

import (
	"maps"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// Disagreements warns of the member's balancer-wide annotations that do not apply. The settings are those
// of the goal, and the balancer is as the plan leaves it. HasProblem says that the plan reports a broken setting.
func Disagreements(g *Group, s Settings, b *balancer.Balancer, hasProblem bool) balancer.Report {
	var report balancer.Report
	if !g.IsShared() || g.AreGuests() {
		return report
	}
	if keys := overruled(g, s, b); len(keys) > 0 {
		report.Warn(notice.SharedSettingIgnored,
			"Shared balancer %s takes its balancer-wide settings from %s, so these annotations have no effect here: %s. Remove them, or set them there.",
			g.Name, nameFor(g.Self, s.Source.Member), notice.List(keys))
	}
	const staysPrivate = `Shared balancer %s is private-only, so the Service has only a private address. Accept that with robotlb/lb-public-interface: "false". ` +
		`The balancer turns public once all its Services have robotlb/lb-public-interface: "true", and none is restricted by source ranges or by the policy.`
	switch own := g.Self.Spec; {
	case !own.Public || s.Public || own.Kept.Invalid.Has(balancer.PartPublicInterface):
	case s.Source.Key == g.Self.Key && own.PublicAnnotated:
		report.Defer(balancer.Deferral{Part: balancer.PartPublicInterface, Until: balancer.Confirmed}.Because(staysPrivate, g.Name))
	default:
		report.Warn(notice.SharedSettingIgnored, staysPrivate, g.Name)
	}
	if !hasProblem && s.Kept.All().Has(balancer.PartNetwork) && asksToMove(g, s.Source, b) {
		report.Warn(notice.SharedSettingIgnored,
			"Shared balancer %s keeps its network and its private address %s. They change once all its Services have the same robotlb/lb-network, robotlb/lb-subnet and robotlb/lb-private-ip.",
			g.Name, b.PrivateIP)
	}
	return report
}

// asksToMove reports whether the member asks to leave the network, or for another address in it.
func asksToMove(g *Group, source Source, b *balancer.Balancer) bool {
	own := g.Self.Spec
	leavesNetwork := own.Network == "" && b.Network != 0 && (g.Self.Annotated.Has(balancer.PartNetwork) || source.Key == g.Self.Key && !source.Inherited)
	otherAddress := b.PrivateIP.IsValid() && (own.PrivateIP.IsValid() && own.PrivateIP != b.PrivateIP || own.Subnet.IsValid() && !own.Subnet.Contains(b.PrivateIP))
	return leavesNetwork || otherAddress
}

// overruled lists the annotations whose values neither the source asks for nor the balancer has.
func overruled(g *Group, s Settings, b *balancer.Balancer) []string {
	if s.Source.Key == g.Self.Key {
		return nil
	}
	own, from, kept := g.Self.Spec, s.Source.Spec, keptBySource(g, s.Source)
	var keys []string
	for _, setting := range []struct {
		key  string
		part balancer.Parts
		// inForce says that the balancer is as the member asks, and asSource that the source's plan will make it so.
		inForce, asSource bool
	}{
		{"robotlb/balancer", balancer.PartCreation, own.RequestedName == "" || own.RequestedName == b.Name, false},
		{"robotlb/lb-location or robotlb/lb-network-zone", balancer.PartCreation, !own.LocationRequested || b.Location.Is(own.Location+own.Zone), false},
		{"robotlb/balancer-type", balancer.PartType, own.Type == b.Type.Name || own.Type == s.Type, own.Type == from.Type},
		{"robotlb/lb-algorithm", balancer.PartAlgorithm, own.Algorithm == b.Algorithm, own.Algorithm == from.Algorithm},
		{"robotlb/lb-labels", balancer.PartLabels, b.Labels.Includes(own.ExtraLabels), maps.Equal(own.ExtraLabels, from.ExtraLabels)},
		{"robotlb/lb-private-targets", balancer.PartTargetAddresses, own.PublicTargets == s.PublicTargets || b.Network == 0, false},
		{"robotlb/lb-reverse-dns", balancer.PartReverseDNS, own.ReverseDNS.IPv4 == b.IPv4.ReverseDNS, own.ReverseDNS == from.ReverseDNS},
		{"robotlb/lb-delete-protection", balancer.PartProtection, own.Protect == b.Protected, own.Protect == from.Protect},
	} {
		applies := setting.inForce || setting.asSource && !kept.Has(setting.part)
		if g.Self.Annotated.Has(setting.part) && !own.Kept.Invalid.Has(setting.part) && !applies {
			keys = append(keys, setting.key)
		}
	}
	if slices.ContainsFunc(own.PrimaryIPs, func(reference string) bool {
		return !slices.Contains(from.PrimaryIPs, reference) && reference != b.IPv4.IP.String()
	}) {
		keys = append(keys, "robotlb/lb-primary-ip or spec.loadBalancerIP")
	}
	return keys
}
