package resolve

import (
	"fmt"
	"net/netip"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/sharing"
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

func (r restriction) staysPrivate() balancer.Deferral {
	return balancer.Deferral{Part: balancer.PartPublicInterface, Until: balancer.Confirmed}.Because(
		"%s, so the balancer stays private. Confirm that with %s, or open it to everyone with %s.", r.cause, keepPrivate, r.accept)
}

// restrictionsOf lists what speaks against a public balancer for a Service.
func restrictionsOf(spec desired.Spec, has sharing.Holding) []restriction {
	var restrictions []restriction
	if spec.PrivacyWish != "" {
		restrictions = append(restrictions, privacyWish(spec.PrivacyWish))
	}
	if spec.RestrictsSources {
		restrictions = append(restrictions, sourceRanges)
	}
	if wasPrivate := spec.WasPrivate || has.Exists && !has.Public; wasPrivate && !spec.PublicAnnotated && spec.PrivacyWish == "" {
		restrictions = append(restrictions, privateSoFar)
	}
	return restrictions
}

// guardNetwork is for a private balancer, to which its whole network can connect. It returns the ports that the Service
// may have, and whether its source ranges keep any of that network out. The network may be nil.
func guardNetwork(f *findings, spec desired.Spec, has sharing.Holding, network *balancer.Network, ports []sharing.Port) ([]sharing.Port, bool) {
	if !spec.RestrictsSources || network == nil || covers(spec.SourceRanges, network.Range) {
		return ports, false
	}
	r, everything := sourceRanges, fmt.Sprintf("everything in the network (%s)", network.Range)
	if has.Use >= owner.InService {
		return keepOpenPorts(f, r, everything, has, ports), true
	}
	f.fail(notice.Stop(r.refused, "%s, so it gets no balancer to which %s could connect. Widen the ranges, or accept that with %s.", r.cause, everything, r.accept))
	return ports, true
}

// keepOpenPorts opens no further port. It closes none either, because that would be an outage that nobody asked for.
func keepOpenPorts(f *findings, r restriction, who string, has sharing.Holding, ports []sharing.Port) []sharing.Port {
	open, closed := splitByOpen(ports, has)
	effect := who + " can connect to its open ports, so no new port opens"
	if len(open) == 0 {
		effect, f.addressLost = who+" could connect, so its ports stay closed", true
	}
	f.Defer(balancer.Deferral{Part: balancer.PartPublicInterface, Until: balancer.Confirmed, Notice: notice.New(r.exposed, "%s: %s. %s %s.", r.cause, effect, r.fix, r.accept)})
	for _, port := range closed {
		f.Defer(balancer.Deferral{Part: balancer.PartListener, Port: port.Port, Until: balancer.Confirmed})
		f.keepsCertificates = f.keepsCertificates || len(port.Domains) > 0
	}
	return open
}

// splitByOpen also takes from the open ports a redirect that would open another.
func splitByOpen(ports []sharing.Port, has sharing.Holding) (open, closed []sharing.Port) {
	for _, port := range ports {
		if _, isOpen := balancer.OnPort(has.Listeners, port.Port); isOpen {
			port.HTTP.Redirect = port.HTTP.Redirect && balancer.Occupying(has.Listeners, balancer.RedirectPort) > 0
			open = append(open, port)
		} else {
			closed = append(closed, port)
		}
	}
	return open, closed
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
