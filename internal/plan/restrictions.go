package plan

import (
	"fmt"
	"net/netip"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// restriction is a sign that the Service is not meant for everyone, which robotlb does not act on by itself.
type restriction struct {
	cause string
	// accept is the annotation that accepts a public balancer, and fix what to do about one that exists.
	accept, fix string
	// refused is the reason if the Service gets no public balancer, and exposed if it has one already.
	refused, exposed notice.Reason
}

const (
	keepPrivate = `robotlb/lb-public-interface: "false"`
	goPublic    = `robotlb/lb-public-interface: "true"`
)

var sourceRanges = restriction{
	cause:   "The Service restricts its sources (loadBalancerSourceRanges), which a Hetzner balancer cannot enforce",
	accept:  `robotlb/ignore-source-ranges: "true"`,
	fix:     "Filter in the application, and acknowledge it with",
	refused: notice.SourceRangesUnsupported, exposed: notice.SourceRangesNotEnforced,
}

// privateSoFar keeps a changed or lost default from publishing a Service.
var privateSoFar = restriction{
	cause:   "The Service has been private so far, and does not itself ask to be public",
	accept:  goPublic,
	fix:     "Make it private with " + keepPrivate + ", or open it to everyone with",
	refused: notice.ExposureUnconfirmed, exposed: notice.ChangeHeldBack,
}

func privacyWish(wish string) restriction {
	return restriction{
		cause:   "The Service asks for a private balancer with " + wish + ", which robotlb does not read",
		accept:  goPublic,
		fix:     "Make it private with " + keepPrivate + ", or acknowledge it with",
		refused: notice.ExposureUnconfirmed, exposed: notice.PrivacyNotEnforced,
	}
}

func (r restriction) refusal() error {
	return notice.Stop(r.refused, "%s, so it gets no public balancer. Keep it private with %s, or open it to everyone with %s.", r.cause, keepPrivate, r.accept)
}

// publicRestrictions lists what a Service itself has against a public balancer.
func publicRestrictions(spec balancer.Spec) []restriction {
	var restrictions []restriction
	if spec.PrivacyWish != "" {
		restrictions = append(restrictions, privacyWish(spec.PrivacyWish))
	}
	if spec.RestrictsSources {
		restrictions = append(restrictions, sourceRanges)
	}
	return restrictions
}

// CheckPrivacy returns the error that a wish for privacy causes for a Service without a balancer.
func CheckPrivacy(spec balancer.Spec) error {
	if spec.PrivacyWish == "" || !spec.Public {
		return nil
	}
	return privacyWish(spec.PrivacyWish).refusal()
}

// guardExposure keeps a Service that is not meant for everyone from becoming reachable by everyone.
func (p *planner) guardExposure() {
	b, public := p.simulated, p.spec.Public
	if p.spec.Held.Has(balancer.PartPublicInterface) {
		public = b.Public
	}
	// A Service that forbids public access loses it whatever else it asks for.
	if !public || p.spec.ForbidsPublic() {
		return
	}
	restrictions := publicRestrictions(p.spec)
	if wasPrivate := p.spec.WasPrivate || b != nil && !b.Public; wasPrivate && !p.spec.PublicAnnotated && p.spec.PrivacyWish == "" {
		restrictions = append(restrictions, privateSoFar)
	}
	for _, r := range restrictions {
		switch {
		case p.isReachable() && b.Public:
			p.keepOpenPorts(r, "everyone on the internet")
		case b != nil && !b.Public && p.spec.Network != "":
			p.public = false
			p.warn(notice.ChangeHeldBack, "%s, so the balancer stays private. Confirm that with %s, or open it to everyone with %s.", r.cause, keepPrivate, r.accept)
		default:
			p.hold(balancer.PartPublicInterface, r.refusal())
		}
	}
}

// guardNetwork is guardExposure for a private balancer, to which its whole network can connect. The network may be nil.
func (p *planner) guardNetwork(network *balancer.Network) {
	if p.public || !p.spec.RestrictsSources || network == nil || covers(p.spec.SourceRanges, network.Range) {
		return
	}
	r, everything := sourceRanges, fmt.Sprintf("everything in the network (%s)", network.Range)
	if p.isReachable() {
		p.keepOpenPorts(r, everything)
		return
	}
	p.hold(balancer.NoPart, notice.Stop(r.refused, "%s, so it gets no balancer to which %s could connect. Widen the ranges, or accept that with %s.", r.cause, everything, r.accept))
}

// covers reports whether the ranges together hold every address of an IPv4 network.
func covers(ranges []netip.Prefix, network netip.Prefix) bool {
	next := network.Masked().Addr()
	for _, r := range slices.SortedFunc(slices.Values(ranges), netip.Prefix.Compare) {
		if r.Contains(next) {
			next = afterRange(r)
		}
	}
	return network.IsValid() && !network.Contains(next)
}

// afterRange returns the first address after an IPv4 range, which is invalid if there is none.
func afterRange(r netip.Prefix) netip.Addr {
	last := r.Addr().As4()
	for bit := r.Bits(); bit < 32; bit++ {
		last[bit/8] |= 0x80 >> (bit % 8)
	}
	return netip.AddrFrom4(last).Next()
}

// isReachable reports whether the balancer leads to this Service already, or to an earlier one of its name.
func (p *planner) isReachable() bool {
	b := p.simulated
	return b != nil && !b.Retained() && (!b.HandedOver() || p.live())
}

// keepOpenPorts opens no further port. It closes none either, because that would be an outage that nobody asked for.
func (p *planner) keepOpenPorts(r restriction, who string) {
	var open []balancer.Port
	for _, port := range p.spec.Ports {
		if hasListener(p.simulated.Listeners, port.Port) {
			port.HTTP.Redirect = port.HTTP.Redirect && usersOfRedirectPort(p.simulated) > 0
			open = append(open, port)
		} else if len(port.Domains) > 0 {
			// The port's managed certificate is still wanted.
			p.spec.Held |= balancer.PartProtocol
		}
	}
	effect := who + " can connect to its open ports, so no new port opens"
	if len(open) == 0 {
		effect, p.plan.AddressLost = who+" could connect, so its ports stay closed", true
	}
	p.spec.Ports = open
	p.warn(r.exposed, "%s: %s. %s %s.", r.cause, effect, r.fix, r.accept)
}

// followsPrivateDefault reports whether the balancer is to have balancer.MarkerPrivateByDefault. A
// private one keeps it when the default goes, which saves a write.
func (p *planner) followsPrivateDefault() bool {
	b := p.plan.Balancer
	marked := b != nil && b.Labels.Has(balancer.MarkerPrivateByDefault)
	if !p.spec.PrivateByDefault {
		return marked && !p.public
	}
	return marked || b == nil || b.Retained() || !p.public
}
