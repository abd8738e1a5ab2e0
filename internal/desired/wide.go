package desired

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

func (b *builder) spec() Spec {
	// A default of false must not make other settings look contradictory or ineffective.
	b.values.Public = b.values.Public || b.values.Broken(annotation.PublicInterface)
	v := b.values
	spec := Spec{
		Identity: b.settings.Identity(b.service, v.Name),
		Wide: Wide{
			Type:              v.Type,
			Algorithm:         v.Algorithm,
			ExtraLabels:       v.ExtraLabels,
			Protect:           v.Protect,
			Unprotect:         !v.Protect && v.Annotated(annotation.DeleteProtection),
			AllowInterruption: v.AllowInterruption,
			PrivateByDefault:  b.privateByDefault(),
			PublicAnnotated:   v.Annotated(annotation.PublicInterface),
		},
		PrivacyWish: b.privacyWish(),
		Ports:       b.ports(),
		Limits:      b.settings.limits,
		Retains:     b.settings.limits.NoRetain && asksToRetain(b.service, b.settings.Defaults),
		HCCM:        b.hccmSettings(),
	}
	spec.Owner.AsHCCM, spec.WasPrivate = b.asHCCM(), ReadStored(b.service).WasPrivate
	if !v.IgnoreSourceRanges {
		spec.SourceRanges, spec.RestrictsSources = sourceRanges(b.service)
	}
	b.standby = b.keepsStandby(spec.Ports)
	spec.KeepsStandby, spec.HealthCheckNodePort = b.standby, int(b.service.Spec.HealthCheckNodePort)
	if b.group.Guests {
		spec.Wide, spec.Retains = Wide{Public: v.Public, PublicAnnotated: spec.PublicAnnotated, AllowInterruption: v.AllowInterruption}, false
	} else {
		b.location(&spec)
		b.network(&spec)
		b.targetAddresses(&spec)
		b.publicAddresses(&spec)
	}
	b.warnUnsupported()
	b.warnSingleStack()
	// An unset public interface has its value already.
	spec.Problem, spec.Kept = b.problem, balancer.Kept{Invalid: b.invalid, Unset: v.UnsetParts() &^ (balancer.PartListener | balancer.PartPublicInterface)}
	return spec
}

// location sets the location or the network zone, whichever is configured more specifically.
func (b *builder) location(spec *Spec) {
	location, zone := b.values.Origin(annotation.Location), b.values.Origin(annotation.NetworkZone)
	spec.LocationRequested = max(location.Level, zone.Level) >= annotation.Service
	switch {
	case zone.Level > location.Level:
		spec.Zone = b.values.Zone
	case zone.Level == location.Level && zone.Level != annotation.BuiltIn:
		b.invalidate(balancer.PartCreation, contradiction("%s and %s both set the balancer's location. Remove one of them.", location, zone))
	default:
		spec.Location = b.values.Location
	}
}

func (b *builder) network(spec *Spec) {
	v := b.values
	spec.Network, spec.Public = v.Network, v.Public
	if v.Network == "" {
		b.needs("a network (robotlb/lb-network)", annotation.PrivateIP, annotation.Subnet)
		if v.PublishPrivateIP {
			b.needs("a network (robotlb/lb-network)", annotation.PublishPrivateIP)
		}
		if !v.Public && !v.Broken(annotation.Network) {
			fix := "Name a network, or leave the public interface on."
			if b.lacksHCCMsNetwork() {
				fix = setHCCMsNetwork
			}
			if v.Annotated(annotation.PublicInterface) {
				fix += " Until then, no port is open to the public."
			}
			b.invalidate(balancer.PartNetwork|balancer.PartPublicInterface, contradiction(
				"%s makes the balancer private-only, but %s gives it no network. %s",
				v.Origin(annotation.PublicInterface), v.Origin(annotation.Network), fix))
		}
		return
	}
	spec.PrivateIP = v.PrivateIP
	// The default subnet belongs to the default network, so it does not apply to a Service that
	// sets another network or its own private IP.
	ownChoice := v.PrivateIP.IsValid() || b.settings.Defaults.Network != "" && v.Network != b.settings.Defaults.Network
	if v.Origin(annotation.Subnet).Level >= annotation.Service || !ownChoice {
		spec.Subnet = v.Subnet
	}
	if spec.PrivateIP.IsValid() && spec.Subnet.IsValid() && !spec.Subnet.Contains(spec.PrivateIP) {
		b.invalidate(balancer.PartNetwork, contradiction("%s lies outside %s. Change one of them.", v.Origin(annotation.PrivateIP), v.Origin(annotation.Subnet)))
	}
}

// targetAddresses sets whether a balancer in a network reaches the nodes through it.
func (b *builder) targetAddresses(spec *Spec) {
	v, origin := b.values, b.values.Origin(annotation.PrivateTargets)
	switch {
	case v.Broken(annotation.PrivateTargets):
	case v.Network == "" && v.PrivateTargets && origin.Level >= annotation.Service:
		b.ineffective(origin, "a network (robotlb/lb-network)")
	case v.PrivateTargets && b.lacksHCCMsNetwork():
		b.invalidate(balancer.PartNetwork, contradiction("%s needs a network. %s", origin, setHCCMsNetwork))
	case v.Public || v.PrivateTargets:
	case v.Annotated(annotation.PrivateTargets):
		b.invalidate(balancer.PartTargetAddresses|balancer.PartPublicInterface, contradiction(
			"%s asks for public targets, but %s makes the balancer private-only. Change one of them.", origin, v.Origin(annotation.PublicInterface)))
	default:
		// A private-only balancer has no other way to the nodes, whatever the default is.
		b.values.PrivateTargets = true
	}
	spec.PublicTargets = !b.values.PrivateTargets
}

func (b *builder) publicAddresses(spec *Spec) {
	v := b.values
	loadBalancerIP := strings.TrimSpace(b.service.Spec.LoadBalancerIP)
	if !v.Public {
		const public = "the public interface (robotlb/lb-public-interface)"
		b.needs(public, annotation.ReverseDNS, annotation.ReverseDNSIPv4, annotation.ReverseDNSIPv6)
		if v.PublishIPv6 {
			b.needs(public, annotation.PublishIPv6)
		}
		if len(v.PrimaryIPs) > 0 {
			b.invalidate(balancer.PartCreation|balancer.PartPublicInterface, contradiction(
				"%s asks for a public address, but %s makes the balancer private-only. Remove one of them.",
				v.Origin(annotation.PrimaryIP), v.Origin(annotation.PublicInterface)))
		}
		if loadBalancerIP != "" {
			b.Warn(notice.UnsupportedField, "spec.loadBalancerIP %s has no effect on a private-only balancer. Use robotlb/lb-private-ip.", notice.Quote(loadBalancerIP))
		}
		return
	}
	spec.ReverseDNS = balancer.ReverseDNS{IPv4: cmp.Or(v.ReverseDNSIPv4, v.ReverseDNS), IPv6: cmp.Or(v.ReverseDNSIPv6, v.ReverseDNS)}
	spec.PrimaryIPs = v.PrimaryIPs
	b.pickPrimaryIPs(spec, loadBalancerIP)
}

func (b *builder) pickPrimaryIPs(spec *Spec, loadBalancerIP string) {
	switch {
	case loadBalancerIP == "" || slices.Contains(spec.PrimaryIPs, loadBalancerIP):
	case b.settings.PrimaryIPsAllowed:
		spec.PrimaryIPs = append(slices.Clone(spec.PrimaryIPs), loadBalancerIP)
	case !b.published(loadBalancerIP):
		// The Rust robotlb ignored the field, so Services that carry it must keep getting a balancer.
		b.Warn(notice.UnsupportedField,
			"spec.loadBalancerIP %s is ignored, because the operator does not let Services pick Primary IPs. "+
				"Remove the field, or have ROBOTLB_PRIMARY_IP_SELECTOR set before the balancer is created.", notice.Quote(loadBalancerIP))
	}
}

func (b *builder) published(ip string) bool {
	return slices.ContainsFunc(ReadStored(b.service).Ingress, func(i corev1.LoadBalancerIngress) bool { return i.IP == ip })
}

// warnSingleStack is for a Service that requires both IP families and would publish only one.
func (b *builder) warnSingleStack() {
	v, policy := b.values, b.service.Spec.IPFamilyPolicy
	switch {
	case policy == nil || *policy != corev1.IPFamilyPolicyRequireDualStack:
	case v.Annotated(annotation.PublishIPv6) || v.Hostname != "" || b.invalid.Has(balancer.PartPublished):
	case !v.Public:
		b.Warn(notice.UnsupportedField, "ipFamilyPolicy is RequireDualStack, but a private-only balancer has no IPv6 address. "+
			`Accept that with robotlb/lb-ipv6: "false".`)
	case !v.PublishIPv6:
		b.Warn(notice.UnsupportedField, "ipFamilyPolicy is RequireDualStack, but only the balancer's IPv4 address is published. "+
			`Set robotlb/lb-ipv6: "true" to publish its IPv6 address too, or "false" to accept that.`)
	}
}

func (b *builder) warnUnsupported() {
	if b.service.Spec.SessionAffinity == corev1.ServiceAffinityClientIP {
		b.Warn(notice.UnsupportedField,
			"sessionAffinity: ClientIP does not work behind the balancer, which may send a client to any node and hides its address from kube-proxy. "+
				"For HTTP, use robotlb/lb-protocol with robotlb/lb-sticky-sessions.")
	}
}
