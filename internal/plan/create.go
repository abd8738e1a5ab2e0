package plan

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// create plans the single request that creates the balancer. Settings that the request cannot carry
// are applied afterwards by converge.
func (p *planner) create() error {
	if err := p.denyAnotherBalancer(); err != nil {
		return err
	}
	name, warnings, err := p.spec.NewName(p.snapshot.Balancers)
	if err != nil {
		p.needsFresh(Balancers)
		return err
	}
	bare := &balancer.Balancer{Name: name, Type: p.wantedType, Algorithm: p.spec.Algorithm, Public: p.public}
	if err := p.setLocationAndPrimaryIPs(bare); err != nil {
		return err
	}
	if err := p.denyLocation(bare.Location); err != nil {
		return err
	}
	if p.network != nil {
		if err := p.checkAttachment(bare.Location); err != nil {
			return err
		}
		// A create request has no field for the private address or its subnet.
		if !p.spec.PrivateIP.IsValid() && !p.spec.Subnet.IsValid() {
			bare.Network = p.network.ID
		}
	}
	if p.do(Create{p.withInitialConfig(bare)}) {
		p.plan.Warnings = append(p.plan.Warnings, warnings...)
		p.warnNewAddress()
	}
	return nil
}

// withInitialConfig adds to a bare balancer the labels, listeners and targets that converge would
// otherwise add one request at a time.
func (p *planner) withInitialConfig(bare *balancer.Balancer) *balancer.Balancer {
	inherits := p.inheritsCertificates()
	draft := p.clone()
	draft.simulated = bare
	if bare.Labels = draft.wantedLabels(); inherits {
		bare.Labels.Mark(balancer.MarkerCertificates, true)
	}
	p.spec.MarkReplacement(bare.Labels, p.snapshot.Balancers)
	draft.syncListeners()
	if !p.snapshot.CreateWithoutTargets || p.targetNetwork() == nil {
		draft.syncTargets(draft.wantedAddressKind())
	}
	return draft.simulated
}

func (p *planner) warnNewAddress() {
	if p.share != nil {
		// Every member is told when it publishes the new address, whoever has created the balancer.
		return
	}
	previous := p.spec.Addresses()
	kept := []netip.Addr{p.simulated.IPv4.IP, p.simulated.PrivateIP, p.spec.PrivateIP}
	var lost string
	switch {
	case slices.ContainsFunc(previous, func(ip netip.Addr) bool { return slices.Contains(kept, ip) }):
		return
	case len(previous) > 0:
		lost = "its previous address " + previous[0].String()
	case p.spec.PublishesHostname && !slices.ContainsFunc(kept, netip.Addr.IsValid):
		lost = "the address behind its hostname"
	default:
		return
	}
	p.warn(notice.AddressChanged,
		"No balancer of this Service has %s: that one was deleted, was handed over, or is another controller's. Point DNS at the new balancer.", lost)
}

// setLocationAndPrimaryIPs sets the two things that can be chosen only when a balancer is created.
func (p *planner) setLocationAndPrimaryIPs(b *balancer.Balancer) error {
	location, err := p.resolveLocation()
	if err != nil {
		return err
	}
	b.Location = location
	locationFixed := p.spec.LocationRequested
	for _, reference := range p.spec.PrimaryIPs {
		ip, err := p.availablePrimaryIP(reference)
		if err != nil {
			return err
		}
		if locationFixed && b.Location.Name != ip.Location.Name && (b.Location.Name != "" || b.Location.Zone != ip.Location.Zone) {
			return notice.Stop(notice.ConflictingSettings,
				"Primary IP %s is in %s, but the balancer is to be in %s%s. Change robotlb/lb-location or robotlb/lb-network-zone, or pick another Primary IP.",
				notice.Quote(reference), ip.Location.Name, b.Location.Name, p.spec.Zone)
		}
		address := &b.IPv6
		if ip.Range.Addr().Is4() {
			address = &b.IPv4
		}
		if address.PrimaryIP != 0 && address.PrimaryIP != ip.ID {
			return notice.Stop(notice.ConflictingSettings,
				"spec.loadBalancerIP and robotlb/lb-primary-ip name two Primary IPs of one family, %s and %s. Keep one.", address.IP, ip.Range.Addr())
		}
		*address = balancer.PublicAddress{IP: ip.Range.Addr(), PrimaryIP: ip.ID}
		b.Location, locationFixed = ip.Location, true
	}
	return nil
}

// findLocation resolves a location's name or, if that is empty, a zone. Its error is a *notice.Problem.
func findLocation(locations []balancer.Location, name, zone string) (balancer.Location, error) {
	if name == "" {
		zones := slices.Compact(slices.Sorted(slices.Values(names(locations, func(l balancer.Location) string { return l.Zone }))))
		if !slices.Contains(zones, zone) {
			return balancer.Location{}, notice.Stop(notice.UnknownLocation,
				"Hetzner has no network zone %s. Set robotlb/lb-network-zone or ROBOTLB_DEFAULT_LB_NETWORK_ZONE to one of %s.", notice.Quote(zone), strings.Join(zones, ", "))
		}
		return balancer.Location{Zone: zone}, nil
	}
	location, found := find(locations, name, func(l balancer.Location) (string, int64) { return l.Name, l.ID })
	if !found {
		return location, notice.Stop(notice.UnknownLocation, "Hetzner has no location %s. Set robotlb/lb-location or ROBOTLB_DEFAULT_LB_LOCATION to one of %s.",
			notice.Quote(name), strings.Join(names(locations, func(l balancer.Location) string { return l.Name }), ", "))
	}
	return location, nil
}

func (p *planner) resolveLocation() (balancer.Location, error) {
	p.needs(Locations)
	location, err := findLocation(p.snapshot.Locations, p.spec.Location, p.spec.Zone)
	if err != nil {
		p.needsFresh(Locations)
	}
	return location, err
}

func (p *planner) findPrimaryIP(reference string) (balancer.PrimaryIP, bool) {
	p.needs(PrimaryIPs)
	if ip, err := netip.ParseAddr(strings.TrimSuffix(reference, "/64")); err == nil {
		if i := slices.IndexFunc(p.snapshot.PrimaryIPs, func(p balancer.PrimaryIP) bool { return p.Range.Contains(ip) }); i >= 0 {
			return p.snapshot.PrimaryIPs[i], true
		}
	}
	return find(p.snapshot.PrimaryIPs, reference, func(p balancer.PrimaryIP) (string, int64) { return p.Name, p.ID })
}

func (p *planner) availablePrimaryIP(reference string) (balancer.PrimaryIP, error) {
	p.needsFreshUnlessNone(PrimaryIPs, p.spec.Limits.PrimaryIPs)
	if err := p.denyPrimaryIP(reference); err != nil {
		return balancer.PrimaryIP{}, err
	}
	ip, found := p.findPrimaryIP(reference)
	var why string
	switch {
	case !found:
		why = "is not one that Services may pick. Those are the project's Primary IPs that match the operator's ROBOTLB_PRIMARY_IP_SELECTOR; without that setting there are none"
	case ip.Assigned:
		why = "is assigned already. Pick another, or unassign it if no client uses it any more"
	case ip.Blocked:
		why = "is blocked by Hetzner. Pick another"
	case ip.AutoDelete:
		why = "would be deleted with the balancer. Turn that off first: hcloud primary-ip update --auto-delete=false " + strconv.FormatInt(ip.ID, 10)
	default:
		return ip, nil
	}
	return ip, notice.Stop(notice.PrimaryIPUnavailable, "No balancer is created, because Primary IP %s %s", notice.Quote(reference), why)
}

// warnImmutable warns of settings that differ from the balancer's but can be set only at creation.
func (p *planner) warnImmutable() {
	b := p.plan.Balancer
	if b == nil {
		return
	}
	fix := "Hetzner cannot change that, and robotlb never re-creates a balancer. Change the setting back, or delete the Service and its balancer if a new address is acceptable."
	if b.EverHandedOver() {
		fix = "Hetzner cannot change that, and robotlb never re-creates a balancer. Change the setting to match the balancer, or remove it."
	}
	requested := p.spec.Location + p.spec.Zone
	if p.spec.LocationRequested && !slices.Contains([]string{b.Location.Name, b.Location.Zone, strconv.FormatInt(b.Location.ID, 10)}, requested) {
		p.warn(notice.ImmutableSetting, "robotlb/lb-location or robotlb/lb-network-zone asks for %s, but the balancer is in %s. %s", notice.Quote(requested), b.Location.Name, fix)
	}
	if p.spec.AsHCCM.PicksPrimaryIPs {
		return
	}
	for _, reference := range p.spec.PrimaryIPs {
		if b.Public && b.IPv4.IP.IsValid() && !p.hasPrimaryIP(b, reference) {
			p.warn(notice.ImmutableSetting, "spec.loadBalancerIP or robotlb/lb-primary-ip asks for %s, but the balancer has %s. %s", notice.Quote(reference), b.IPv4.IP, fix)
		}
	}
}

func (p *planner) hasPrimaryIP(b *balancer.Balancer, reference string) bool {
	for _, address := range []balancer.PublicAddress{b.IPv4, b.IPv6} {
		if reference == address.IP.String() || reference == strconv.FormatInt(address.PrimaryIP, 10) {
			return true
		}
	}
	ip, found := p.findPrimaryIP(reference)
	return found && (ip.Range.Contains(b.IPv4.IP) || ip.Range.Contains(b.IPv6.IP))
}
