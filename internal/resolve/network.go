package resolve

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/policy"
	"robotlb/internal/sharing"
)

// resolveNetwork sets the attachment that is asked for. What is wrong with it is only for the member that it comes from to hear.
func resolveNetwork(in input, l *layout) {
	var f findings
	f.problem = l.HCCM.CheckNetwork(in.Record.Balancer)
	if f.problem == nil && l.Network != "" && !l.Kept.All().Has(balancer.PartNetwork) {
		l.attachment, f.problem = findAttachment(in, l.Settings, &f)
	}
	if f.problem != nil {
		l.Kept.Invalid |= balancer.PartNetwork
	}
	if l.Needs(f.Needed); l.Source.Key == in.Self.Key || in.Record.Balancer == nil {
		l.merge(f)
	}
}

func findAttachment(in input, s sharing.Settings, f *findings) (*plan.Attachment, error) {
	f.Needs(plan.Networks)
	network, found := in.Project.Network(s.Network)
	b, ask := in.Record.Balancer, askFor(network)
	if ask.Value = s.Network; !found {
		needsFreshUnlessNone(&f.Reads, plan.Networks, s.Limits.Networks)
		return nil, cmp.Or(s.Limits.Judge(ask, in.Project), notice.Stop(notice.NetworkNotFound,
			"The token's project has no network %s. Correct robotlb/lb-network or ROBOTLB_DEFAULT_NETWORK; `hcloud network list` shows the names and IDs.",
			notice.Quote(s.Network)))
	}
	a := &plan.Attachment{Network: network, IP: s.PrivateIP, Subnet: s.Subnet}
	if b != nil && b.Network == network.ID {
		balancer.Keep(s.Kept.All(), balancer.PartSubnet, &a.Subnet, netip.Prefix{})
	}
	attached := b != nil && a.IsOf(b)
	err := f.judge(s.Limits, in.Project, ask, attached && in.Record.Use >= owner.InService)
	if err == nil && b != nil && !attached {
		err = checkAttachment(in, *a, b.Location, &f.Reads)
	}
	return a, err
}

func askFor(network balancer.Network) policy.Ask {
	return policy.Ask{Kind: policy.Network, Name: network.Name, ID: network.ID}
}

// checkAttachment rejects an attachment that cannot work, before the balancer is detached from its current network.
func checkAttachment(in input, a plan.Attachment, location balancer.Location, reads *plan.Reads) error {
	moving := in.Record.Balancer != nil && in.Record.Balancer.Network != 0
	why := zoneMismatch(a.Network, location)
	if why == "" {
		why = unusableAddress(in, a, moving, reads)
	}
	if why != "" || moving {
		reads.NeedsFresh(plan.Networks)
	}
	if why != "" {
		return notice.Stop(notice.NetworkUnusable, "%s", why)
	}
	return nil
}

func unusableAddress(in input, a plan.Attachment, moving bool, reads *plan.Reads) string {
	ranges, name := a.Network.CloudRanges(), a.Network.Name
	switch {
	// It is unverified whether Hetzner refuses a network with no cloud subnet, so the request is
	// sent anyway unless it would put a working attachment at risk.
	case len(ranges) == 0 && moving:
		return fmt.Sprintf("Network %q has no subnet of type cloud in which the balancer could have its address. Add one.", name)
	case a.Subnet.IsValid() && !slices.Contains(ranges, a.Subnet):
		return fmt.Sprintf("robotlb/lb-subnet %s is not a cloud subnet of network %q, which has %v. Use one of those.", a.Subnet, name, ranges)
	case !a.IP.IsValid():
		return ""
	case !balancer.Within(ranges, a.IP):
		return fmt.Sprintf("robotlb/lb-private-ip %s is not in a cloud subnet of network %q, which has %v. Choose an address in one of those.", a.IP, name, ranges)
	}
	if use := useOf(in, a.Network, a.IP, reads); use != "" {
		return fmt.Sprintf("robotlb/lb-private-ip %s is %s. Choose a free address.", a.IP, use)
	}
	return ""
}

// useOf says why an address is not free, or returns "".
func useOf(in input, network balancer.Network, ip netip.Addr, reads *plan.Reads) string {
	for _, subnet := range network.CloudRanges() {
		if subnet.Contains(ip) && (ip == subnet.Addr() || !subnet.Contains(ip.Next())) {
			return "the first or last address of its subnet"
		}
	}
	if ip == network.Range.Addr().Next() {
		return "the network's gateway"
	}
	takenBy := func(kind string, id int64) string {
		if in.Identity.Tenant {
			return "taken"
		}
		return fmt.Sprintf("taken by the %s with ID %d", kind, id)
	}
	reads.NeedsFresh(plan.Balancers | plan.Servers)
	for _, b := range in.Project.Balancers {
		if b.Network == network.ID && b.PrivateIP == ip && b != in.Record.Balancer {
			return takenBy("balancer", b.ID)
		}
	}
	for _, server := range in.Project.Servers {
		if slices.Contains(server.PrivateIPs[network.ID], ip) {
			return takenBy("server", server.ID)
		}
	}
	return ""
}

// zoneMismatch says why a balancer in a location cannot join a network, or returns "".
func zoneMismatch(network balancer.Network, location balancer.Location) string {
	if len(network.Subnets) == 0 {
		return fmt.Sprintf("Network %q has no subnets. Add one of type cloud for the balancer, and one of type vswitch for the Robot servers.", network.Name)
	}
	switch zone := network.Subnets[0].Zone; {
	case zone == location.Zone:
		return ""
	case location.Name == "":
		return fmt.Sprintf("Network %q is in zone %s, but the balancer is to be in %s. "+
			"Correct robotlb/lb-network-zone or ROBOTLB_DEFAULT_LB_NETWORK_ZONE, or choose another network.", network.Name, zone, location.Zone)
	default:
		return fmt.Sprintf("Network %q is in zone %s, but the balancer's location %s is in %s. "+
			"Choose a location in %s with robotlb/lb-location or ROBOTLB_DEFAULT_LB_LOCATION before the balancer is created, or another network.",
			network.Name, zone, location.Name, location.Zone, zone)
	}
}
