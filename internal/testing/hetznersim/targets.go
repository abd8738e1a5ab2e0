package hetznersim

import (
	"cmp"
	"net/netip"
	"slices"
)

const (
	targetIP       = "ip"
	targetServer   = "server"
	targetSelector = "label_selector"
)

type targetRequest struct {
	Type         string      `json:"type"`
	IP           ipRef       `json:"ip,omitzero"`
	Server       serverRef   `json:"server,omitzero"`
	Selector     selectorRef `json:"label_selector,omitzero"`
	UsePrivateIP bool        `json:"use_private_ip,omitempty"`
}

type ipRef struct {
	IP string `json:"ip"`
}

type serverRef struct {
	ID int64 `json:"id"`
}

type selectorRef struct {
	Selector string `json:"selector"`
}

func (s *Sim) parseTarget(req targetRequest) (Target, *apiError) {
	switch req.Type {
	case targetIP:
		return s.parseIPTarget(req)
	case targetServer:
		if s.servers[req.Server.ID] == nil {
			return Target{}, invalid("server", "server %d not found", req.Server.ID)
		}
		return Target{Server: req.Server.ID, UsePrivateIP: req.UsePrivateIP}, nil
	case targetSelector:
		if req.Selector.Selector == "" {
			return Target{}, invalid("label_selector", "is required")
		}
		_, err := parseSelector(req.Selector.Selector)
		return Target{Selector: req.Selector.Selector, UsePrivateIP: req.UsePrivateIP}, err
	default:
		return Target{}, invalid("type", "must be ip, server or label_selector")
	}
}

func (s *Sim) parseIPTarget(req targetRequest) (Target, *apiError) {
	addr, err := netip.ParseAddr(req.IP.IP)
	switch {
	case err != nil || addr.Zone() != "" || !addr.IsGlobalUnicast():
		return Target{}, invalid("ip", "%q is not a usable IP address", req.IP.IP)
	case s.switches.NonCanonicalIPRefused && addr.Unmap().String() != req.IP.IP:
		return Target{}, invalid("ip", "%q is not in canonical form", req.IP.IP)
	case req.UsePrivateIP:
		return Target{}, invalid("use_private_ip", "does not apply to IP targets")
	default:
		return Target{IP: addr.Unmap()}, nil
	}
}

func (s *Sim) addTarget(b *Balancer, req targetRequest) *apiError {
	t, err := s.parseTarget(req)
	if err != nil {
		return err
	}
	return s.appendTarget(b, t)
}

func (s *Sim) appendTarget(b *Balancer, t Target) *apiError {
	if slices.ContainsFunc(b.Targets, t.same) {
		return duplicateTarget()
	}
	if err := cmp.Or(s.checkReachable(b, t), s.checkOwner(t)); err != nil {
		return err
	}
	b.Targets = append(b.Targets, t)
	return s.checkLimits(b)
}

func (s *Sim) removeTarget(b *Balancer, req targetRequest) *apiError {
	t, err := s.parseTarget(req)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(b.Targets, t.same)
	if i < 0 {
		return refuse(CodeTargetNotFound, "target not found")
	}
	b.Targets = slices.Delete(b.Targets, i, i+1)
	return nil
}

func duplicateTarget() *apiError {
	return refuse(CodeTargetAlreadyDefined, "the target is already defined")
}

func notAttached() *apiError {
	return refuse(CodeNotAttachedToNetwork, "the load balancer is not attached to a network")
}

func refuseAddress(code Code, addr netip.Addr, reason string) *apiError {
	err := refuse(code, "IP %s %s", addr, reason)
	err.ofAddress = true
	return err
}

func (s *Sim) needsPublicInterface(t Target) bool {
	return !t.Private() && (!t.IP.IsValid() || !s.switches.IPTargetsNeedNoPublicInterface)
}

// checkReachable checks that the balancer can reach a target.
func (s *Sim) checkReachable(b *Balancer, t Target) *apiError {
	switch {
	case t.Private() && b.Network == 0:
		return notAttached()
	case b.PrivateOnly && s.needsPublicInterface(t):
		return refuse(CodePublicInterfaceDisabled, "the public interface is disabled")
	case t.Server != 0:
		return s.checkServerTarget(b, t)
	case t.IP.IsPrivate():
		return s.checkPrivateIPTarget(s.networks[b.Network], t.IP)
	case t.IP.IsValid() && b.zone() != robotZone && !s.switches.IPTargetsInAnyZone:
		return invalid("ip", "IP targets need network zone %s", robotZone)
	default:
		return nil
	}
}

func (s *Sim) checkServerTarget(b *Balancer, t Target) *apiError {
	switch server := s.servers[t.Server]; {
	case server == nil:
		return invalid("server", "server %d not found", t.Server)
	case lookUp(locations, server.Location).NetworkZone != b.zone():
		return invalid("server", "server %d is in another network zone", t.Server)
	case t.UsePrivateIP && !server.attachedTo(b.Network):
		return refuse(CodeResolvePrivateTargets, "server %d is not attached to the load balancer's network", t.Server)
	case !t.UsePrivateIP && !server.IPv4.IsValid():
		code := CodeResolvePublicTargets
		if s.switches.ServerWithoutIPv4IsMissingIPv4 {
			code = CodeMissingIPv4
		}
		return refuse(code, "server %d has no public IPv4 address", t.Server)
	default:
		return nil
	}
}

func (s *Sim) checkPrivateIPTarget(network *Network, addr netip.Addr) *apiError {
	switch {
	case s.serverHolds(network.ID, addr):
		return refuseAddress(CodeCloudResourceIPNotAllowed, addr, "belongs to a Cloud resource")
	case !slices.ContainsFunc(network.Subnets, Subnet.isVSwitch):
		return refuseAddress(CodeNoVSwitchSubnet, addr, "needs a vSwitch subnet, which the network lacks")
	case !slices.ContainsFunc(network.Subnets, func(sub Subnet) bool { return sub.isVSwitch() && sub.Range.Contains(addr) }):
		return refuseAddress(CodeIPNotInVSwitchSubnet, addr, "is not in the network's vSwitch subnet")
	default:
		return nil
	}
}

// checkOwner checks who owns an address. Ownership can change while it is a target, so it is
// checked only when the target is added.
func (s *Sim) checkOwner(t Target) *apiError {
	switch code, refused := s.refusedIPs[t.IP]; {
	case refused:
		return refuseAddress(code, t.IP, "cannot be a target")
	case !t.IP.IsValid() || t.IP.IsPrivate():
		return nil
	case s.isCloudAddress(t.IP):
		return refuseAddress(CodeCloudResourceIPNotAllowed, t.IP, "belongs to a Cloud resource")
	case !s.ownAllIPs && !s.robotIPs[t.IP]:
		return refuseAddress(CodeIPNotOwned, t.IP, "is not owned by the project's owner")
	default:
		return nil
	}
}

// countTargets counts a label selector as the servers it selects.
func (s *Sim) countTargets(b *Balancer) int {
	count := 0
	for _, t := range b.Targets {
		if t.Selector == "" {
			count++
		} else {
			count += len(s.selected(b, t))
		}
	}
	return count
}

// selected returns the server targets that a label selector stands for.
func (s *Sim) selected(b *Balancer, t Target) []Target {
	sel, err := parseSelector(t.Selector)
	if err != nil {
		return nil
	}
	var targets []Target
	for _, server := range byID(s.servers) {
		member := Target{Server: server.ID, UsePrivateIP: t.UsePrivateIP}
		if sel.matches(server.Labels) && s.checkServerTarget(b, member) == nil {
			targets = append(targets, member)
		}
	}
	return targets
}

// OwnRobotIPs registers public addresses of the project owner's Robot servers.
func (s *Sim) OwnRobotIPs(addrs ...netip.Addr) {
	s.lock()
	defer s.unlock()
	for _, addr := range addrs {
		s.robotIPs[addr] = true
	}
}

// RefuseTarget refuses an address, public or private, as a new target.
func (s *Sim) RefuseTarget(addr netip.Addr, code Code) {
	s.lock()
	defer s.unlock()
	s.refusedIPs[addr] = code
}

// AllowTarget undoes [Sim.RefuseTarget] and registers the address as owned.
func (s *Sim) AllowTarget(addr netip.Addr) {
	s.lock()
	defer s.unlock()
	delete(s.refusedIPs, addr)
	s.robotIPs[addr] = true
}
