package resolve

import (
	"net/netip"
	"slices"
	"strconv"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/policy"
	"robotlb/internal/sharing"
	"robotlb/internal/slicex"
)

// expiryNotice is how long before its expiry a certificate gets a warning.
const expiryNotice = 14 * 24 * time.Hour

// remark adds what can be said only of the balancer as the plan leaves it. None of it changes a step.
func remark(in input, r *resolution, p plan.Plan) {
	l, before, after := *r.served, p.Balancer, p.Result
	if after == nil {
		return
	}
	// An address can pass to another server, so a match is confirmed before it becomes a target.
	if slices.ContainsFunc(l.matched, func(node balancer.Node) bool {
		return after.HasServer(node.Server()) && !before.HasServer(node.Server())
	}) {
		r.NeedsFresh(plan.Servers)
	}
	own := slicex.Filter(after.Listeners, func(open balancer.Listener) bool {
		return !in.IsShared() || slices.ContainsFunc(r.goal.Listeners, func(wanted plan.Listener) bool { return wanted.Mine && wanted.Port == open.Port })
	})
	if r.goal.End == plan.Serve {
		warnBlocked(after, &r.Report)
		warnOfCreation(in, l, &r.findings)
		warnExpiring(in, after, own, len(p.Steps) > 0, &r.findings)
	}
	if in.AreGuests() {
		warnOfUselessTargets(in, l, after, own, &r.Report)
	}
	if r.problem == nil {
		reportViolation(in, l, p, own, &r.findings)
	}
	if before != nil {
		r.Add(sharing.Disagreements(in.Group, l.Settings, after, r.problem != nil))
	}
}

func warnBlocked(b *balancer.Balancer, report *balancer.Report) {
	for _, address := range []balancer.PublicAddress{b.IPv4, b.IPv6} {
		if b.Public && address.Blocked {
			report.Warn(notice.AddressBlocked, "Hetzner has blocked the balancer's address %s. Contact Hetzner's support.", address.IP)
		}
	}
}

// warnOfCreation warns of the name and the address of a new balancer, or of settings that came too late for an existing one.
func warnOfCreation(in input, l layout, f *findings) {
	b := in.Record.Balancer
	if b == nil {
		// Every member of a group is told when it publishes the new address, whoever has created the balancer.
		if f.Add(l.naming); !in.IsShared() {
			warnNewAddress(in.Identity, []netip.Addr{l.fresh.IPv4.IP, l.PrivateIP}, &f.Report)
		}
		return
	}
	fix := "Hetzner cannot change that, and robotlb never re-creates a balancer. Change the setting back, or delete the Service and its balancer if a new address is acceptable."
	if owner.EverHandedOver(b) {
		fix = "Hetzner cannot change that, and robotlb never re-creates a balancer. Change the setting to match the balancer, or remove it."
	}
	if requested := l.Location + l.Zone; l.LocationRequested && !b.Location.Is(requested) {
		f.Warn(notice.ImmutableSetting, "robotlb/lb-location or robotlb/lb-network-zone asks for %s, but the balancer is in %s. %s", notice.Quote(requested), b.Location.Name, fix)
	}
	for _, reference := range l.PrimaryIPs {
		if !l.HCCM.PicksPrimaryIPs && b.Public && b.IPv4.IP.IsValid() && !hasPrimaryIP(in, b, reference, &f.Reads) {
			f.Warn(notice.ImmutableSetting, "spec.loadBalancerIP or robotlb/lb-primary-ip asks for %s, but the balancer has %s. %s", notice.Quote(reference), b.IPv4.IP, fix)
		}
	}
}

func warnNewAddress(id owner.Identity, chosen []netip.Addr, report *balancer.Report) {
	var lost string
	switch previous := id.Addresses(); {
	case slices.ContainsFunc(previous, func(ip netip.Addr) bool { return slices.Contains(chosen, ip) }):
		return
	case len(previous) > 0:
		lost = "its previous address " + previous[0].String()
	case id.PublishesHostname && !slices.ContainsFunc(chosen, netip.Addr.IsValid):
		lost = "the address behind its hostname"
	default:
		return
	}
	report.Warn(notice.AddressChanged,
		"No balancer of this Service has %s: that one was deleted, was handed over, or is another controller's. Point DNS at the new balancer.", lost)
}

func hasPrimaryIP(in input, b *balancer.Balancer, reference string, reads *plan.Reads) bool {
	for _, address := range []balancer.PublicAddress{b.IPv4, b.IPv6} {
		if reference == address.IP.String() || reference == strconv.FormatInt(address.PrimaryIP, 10) {
			return true
		}
	}
	reads.Needs(plan.PrimaryIPs)
	ip, found := in.Project.PrimaryIP(reference)
	return found && (ip.Range.Contains(b.IPv4.IP) || ip.Range.Contains(b.IPv6.IP))
}

// warnExpiring warns of what the Service uses and Hetzner or clients will soon stop accepting.
// The messages give dates and not the time left, so that each is raised once.
func warnExpiring(in input, b *balancer.Balancer, own []balancer.Listener, hasSteps bool, f *findings) {
	if t := b.Type; t.Deprecated && !in.AreGuests() {
		f.Warn(notice.TypeDeprecated, "Hetzner has deprecated balancer type %s, and does not offer it after %s. Set robotlb/balancer-type to a current type.",
			t.Name, t.UnavailableAfter.UTC().Format(time.DateOnly))
	}
	if balancer.CountCertificates(own) == 0 {
		return
	}
	// A new list shows renewals, and certificates that were replaced under their name. It is read
	// after the other steps, so that targets do not wait for it.
	if f.Needs(plan.Certificates); !hasSteps {
		f.NeedsFresh(plan.Certificates)
	}
	for _, c := range presented(in, own) {
		left := c.Expires.Sub(in.snapshot.Now)
		if c.Expires.IsZero() || left > expiryNotice {
			continue
		}
		verb, fix := "expires", "Upload a new one and give it this one's name, or name it in robotlb/lb-certificates."
		if left < 0 {
			verb = "expired"
		}
		if c.Managed {
			fix = "Hetzner has not renewed it; check that its domains are in a zone of Hetzner DNS that is delegated to it."
		}
		f.Warn(notice.CertificateExpiring, "Certificate %s (ID %d) %s on %s UTC. %s", notice.Quote(c.Name), c.ID, verb, c.Expires.UTC().Format(time.DateTime), fix)
	}
}

func presented(in input, listeners []balancer.Listener) []balancer.Certificate {
	return slicex.Filter(in.Project.Certificates, func(c balancer.Certificate) bool { return balancer.Presents(listeners, c.ID) })
}

// reportViolation judges what the balancer has without being asked for it, and warns of the first violation of all.
func reportViolation(in input, l layout, p plan.Plan, own []balancer.Listener, f *findings) {
	limits, b := in.Self.Spec.Limits, p.Result
	has := certificateAsks(in, limits, own, &f.Reads)
	if l.Source.Key == in.Self.Key && in.Record.Balancer != nil {
		has = slices.Concat(has, primaryIPAsks(in, limits, b, &f.Reads), []policy.Ask{askForType(l.size), askForLocation(b.Location)})
		_ = judgeCount(in, l.Settings, b, f)
		// A balancer that is on its way to an allowed network needs no edit, unless the move waits for one.
		if slices.ContainsFunc(p.Deferred, func(d balancer.Deferral) bool {
			return d.Part == balancer.PartNetwork && d.Until == balancer.InterruptionAllowed
		}) {
			network, _ := in.Project.NetworkByID(b.Network)
			has = append(has, askFor(network))
		}
	}
	for _, ask := range has {
		_ = f.judge(limits, in.Project, ask, true)
	}
	if f.violation != nil {
		f.Note(notice.From(f.violation))
	}
}

func primaryIPAsks(in input, limits policy.Limits, b *balancer.Balancer, reads *plan.Reads) (asks []policy.Ask) {
	for _, address := range []balancer.PublicAddress{b.IPv4, b.IPv6} {
		if address.PrimaryIP == 0 || !limits.PrimaryIPs.Limited {
			continue
		}
		// Hetzner may report an ID also for an address that it assigned itself.
		reads.Needs(plan.PrimaryIPs)
		if ip, picked := in.Project.PrimaryIP(strconv.FormatInt(address.PrimaryIP, 10)); picked {
			asks = append(asks, policy.Ask{Kind: policy.PrimaryIP, Name: ip.Name, ID: ip.ID})
		}
	}
	return asks
}

func certificateAsks(in input, limits policy.Limits, listeners []balancer.Listener, reads *plan.Reads) (asks []policy.Ask) {
	if !limits.Certificates.Limited && !limits.CertificateDomains.Limited || balancer.CountCertificates(listeners) == 0 {
		return nil
	}
	reads.Needs(plan.Certificates)
	ordered := owner.Certificates(in.Record, in.Project)
	for _, c := range presented(in, listeners) {
		if !in.Record.Owner.HasHCCMCertificate(c) && !slices.ContainsFunc(ordered, func(own balancer.Certificate) bool { return own.ID == c.ID }) {
			asks = append(asks, policy.Ask{Kind: policy.Certificate, Name: c.Name, ID: c.ID})
			continue
		}
		for _, domain := range c.Domains {
			asks = append(asks, policy.Ask{Kind: policy.Domain, Value: domain})
		}
	}
	return asks
}
