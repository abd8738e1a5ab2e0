package hetznersim

import (
	"net/netip"
	"slices"
	"time"
)

// publicGateway is reserved in every network.
var publicGateway = netip.MustParseAddr("172.31.1.1")

type attachRequest struct {
	Network int64  `json:"network"`
	IP      string `json:"ip"`
	IPRange string `json:"ip_range"`
}

func (s *Sim) attach(b *Balancer, req attachRequest) *apiError {
	network := s.networks[req.Network]
	if network == nil {
		return notFound("network", req.Network)
	}
	if b.Network != 0 {
		return refuse(CodeAlreadyAttached, "the load balancer is already attached to a network")
	}
	wanted, ranges, err := s.attachRanges(b, network, req)
	if err != nil {
		return err
	}
	addr, err := s.pickPrivateIP(b, network, ranges, wanted)
	if err != nil {
		return err
	}
	b.Network, b.PrivateIP = network.ID, addr
	return nil
}

// attachRanges returns the address asked for, if any, and the subnets in which
// the request allows the balancer.
func (s *Sim) attachRanges(b *Balancer, network *Network, req attachRequest) (netip.Addr, []netip.Prefix, *apiError) {
	wanted, err := netip.ParseAddr(req.IP)
	if req.IP != "" && err != nil {
		return wanted, nil, invalid("ip", "%q is not an IP address", req.IP)
	}
	var ranges []netip.Prefix
	for _, sub := range network.Subnets {
		if sub.Zone == b.zone() && (!sub.isVSwitch() || s.switches.AttachInVSwitchSubnet) {
			ranges = append(ranges, sub.Range)
		}
	}
	if req.IPRange == "" {
		return wanted, ranges, nil
	}
	switch named, err := netip.ParsePrefix(req.IPRange); {
	case err != nil:
		return wanted, nil, invalid("ip_range", "%q is not an IP range", req.IPRange)
	case !slices.Contains(ranges, named):
		return wanted, nil, refuse(CodeServiceError, "the network has no usable subnet %s", named)
	case wanted.IsValid() && !named.Contains(wanted):
		return wanted, nil, refuse(CodeServiceError, "IP %s is not in %s", wanted, named)
	default:
		return wanted, []netip.Prefix{named}, nil
	}
}

func (s *Sim) pickPrivateIP(b *Balancer, network *Network, ranges []netip.Prefix, wanted netip.Addr) (netip.Addr, *apiError) {
	taken := map[netip.Addr]bool{network.gateway(): true, publicGateway: true}
	for _, other := range s.balancers {
		if other.Network == network.ID && other.ID != b.ID {
			taken[other.PrivateIP] = true
		}
	}
	free := func(subnet netip.Prefix, addr netip.Addr) bool {
		isHost := addr != subnet.Addr() && subnet.Contains(addr.Next())
		return isHost && !taken[addr] && !s.serverHolds(network.ID, addr)
	}
	for _, subnet := range ranges {
		if subnet.Contains(wanted) {
			if !free(subnet, wanted) {
				return wanted, refuse(CodeIPNotAvailable, "IP %s is not available", wanted)
			}
			return wanted, nil
		}
		for addr := subnet.Addr(); !wanted.IsValid() && subnet.Contains(addr); addr = addr.Next() {
			if free(subnet, addr) {
				return addr, nil
			}
		}
	}
	return wanted, refuse(CodeNoSubnetAvailable, "no subnet or IP is available for the load balancer in the network")
}

func (s *Sim) detach(b *Balancer, req attachRequest) *apiError {
	switch {
	case s.networks[req.Network] == nil:
		return notFound("network", req.Network)
	case b.Network != req.Network:
		return refuse(CodeServiceError, "the load balancer is not attached to network %d", req.Network)
	case s.switches.DetachRefusedWithTargets && slices.ContainsFunc(b.Targets, Target.Private):
		return refuse(CodeServiceError, "the load balancer still has targets in the network")
	}
	b.leaveNetwork()
	return nil
}

func (b *Balancer) leaveNetwork() {
	b.Network, b.PrivateIP = 0, netip.Addr{}
	b.Targets = slices.DeleteFunc(b.Targets, Target.Private)
}

// lingeringNetwork is a network that the API still lists after a detach.
type lingeringNetwork struct {
	shown wirePrivateNet
	until time.Time
}

func (s *Sim) linger(attached Balancer) {
	s.lingering[attached.ID] = lingeringNetwork{
		shown: wirePrivateNet{attached.Network, attached.PrivateIP},
		until: s.now.Add(s.switches.NetworkLingers),
	}
}
