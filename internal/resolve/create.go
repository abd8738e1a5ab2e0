package resolve

import (
	"slices"
	"strconv"
	"strings"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/policy"
	"robotlb/internal/sharing"
	"robotlb/internal/slicex"
)

// placeNew sets what can be chosen only when a balancer is created: its name, location and addresses.
func placeNew(in input, l *layout) error {
	if err := judgeCount(in, l.Settings, nil, &l.findings); err != nil {
		return err
	}
	name, warnings, err := l.Identity.NewName(in.Project.Balancers)
	if err != nil {
		l.NeedsFresh(plan.Balancers)
		return err
	}
	l.fresh, l.naming.Warnings = &balancer.Balancer{Name: name}, warnings
	l.Needs(plan.Locations)
	if l.fresh.Location, err = findLocation(in.Project, l.Location, l.Zone); err != nil {
		l.NeedsFresh(plan.Locations)
		return err
	}
	if err := setPrimaryIPs(in, l); err != nil {
		return err
	}
	if err := l.Limits.Judge(askForLocation(l.fresh.Location), in.Project); err != nil || l.attachment == nil {
		return err
	}
	return checkAttachment(in, *l.attachment, l.fresh.Location, &l.Reads)
}

// judgeCount judges a balancer by its number in the namespace, so that the newest are blamed. For nil it
// judges one more, and also counts those that are being created, which no list may show yet.
func judgeCount(in input, s sharing.Settings, b *balancer.Balancer, f *findings) error {
	limit, o := s.Limits.MaxBalancers, in.Record.Owner
	if limit == nil {
		return nil
	}
	neighbours := s.Neighbours
	if b == nil {
		neighbours = slices.Concat(neighbours, slicex.Map(in.snapshot.Creating[o.Namespace], func(uid string) owner.Neighbour { return owner.Neighbour{UID: uid, Creating: true} }))
	}
	err := f.judge(s.Limits, in.Project, policy.Ask{Kind: policy.Count, Number: o.NumberInNamespace(b, neighbours, in.Project.Balancers)}, b != nil)
	if err != nil && *limit > 0 {
		// A retained or orphaned balancer may have been deleted by hand to make room.
		f.NeedsFresh(plan.Balancers)
	}
	return err
}

func askForLocation(l balancer.Location) policy.Ask {
	if l.Name == "" {
		return policy.Ask{Kind: policy.Zone, Value: l.Zone}
	}
	return policy.Ask{Kind: policy.Location, Name: l.Name, ID: l.ID}
}

// findLocation resolves a location's name or, if that is empty, a zone.
func findLocation(project balancer.Project, name, zone string) (balancer.Location, error) {
	if name == "" {
		zones := slices.Compact(slices.Sorted(slices.Values(slicex.Map(project.Locations, func(l balancer.Location) string { return l.Zone }))))
		if !slices.Contains(zones, zone) {
			return balancer.Location{}, notice.Stop(notice.UnknownLocation,
				"Hetzner has no network zone %s. Set robotlb/lb-network-zone or ROBOTLB_DEFAULT_LB_NETWORK_ZONE to one of %s.", notice.Quote(zone), strings.Join(zones, ", "))
		}
		return balancer.Location{Zone: zone}, nil
	}
	location, found := project.Location(name)
	if !found {
		return location, notice.Stop(notice.UnknownLocation, "Hetzner has no location %s. Set robotlb/lb-location or ROBOTLB_DEFAULT_LB_LOCATION to one of %s.",
			notice.Quote(name), strings.Join(slicex.Map(project.Locations, func(l balancer.Location) string { return l.Name }), ", "))
	}
	return location, nil
}

// setPrimaryIPs also moves the balancer to their location, unless the Service has chosen one.
func setPrimaryIPs(in input, l *layout) error {
	b, locationFixed := l.fresh, l.LocationRequested
	for _, reference := range l.PrimaryIPs {
		ip, err := availablePrimaryIP(in, l, reference)
		if err != nil {
			return err
		}
		if locationFixed && b.Location.Name != ip.Location.Name && (b.Location.Name != "" || b.Location.Zone != ip.Location.Zone) {
			return notice.Stop(notice.ConflictingSettings,
				"Primary IP %s is in %s, but the balancer is to be in %s%s. Change robotlb/lb-location or robotlb/lb-network-zone, or pick another Primary IP.",
				notice.Quote(reference), ip.Location.Name, b.Location.Name, l.Zone)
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

func availablePrimaryIP(in input, l *layout, reference string) (balancer.PrimaryIP, error) {
	l.Needs(plan.PrimaryIPs)
	needsFreshUnlessNone(&l.Reads, plan.PrimaryIPs, l.Limits.PrimaryIPs)
	ip, found := in.Project.PrimaryIP(reference)
	if err := l.Limits.Judge(policy.Ask{Kind: policy.PrimaryIP, Value: reference, ID: ip.ID}, in.Project); err != nil {
		return ip, err
	}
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
