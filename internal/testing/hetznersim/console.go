package hetznersim

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

// Balancers returns all balancers, by ID.
func (s *Sim) Balancers() []Balancer {
	s.lock()
	defer s.unlock()
	return snapshot(s.balancers, (*Balancer).clone)
}

// Balancer returns the balancer with an ID.
func (s *Sim) Balancer(id int64) (Balancer, bool) {
	s.lock()
	defer s.unlock()
	if b := s.balancers[id]; b != nil {
		return b.clone(), true
	}
	return Balancer{}, false
}

// BalancerNamed returns the balancer with a name.
func (s *Sim) BalancerNamed(name string) (Balancer, bool) {
	s.lock()
	defer s.unlock()
	for _, b := range s.balancers {
		if b.Name == name {
			return b.clone(), true
		}
	}
	return Balancer{}, false
}

// AddBalancer stores a balancer that was there before the client under test.
// Only Name is needed: the rest defaults to an lb11 in hel1, created now, with
// new addresses, and services get the API's defaults. The API's rules apply,
// except for the quota and the ownership of targets.
func (s *Sim) AddBalancer(b Balancer) (Balancer, error) {
	s.lock()
	defer s.unlock()
	b = b.clone()
	b.ID = cmp.Or(b.ID, s.nextID())
	err := cmp.Or(checkSeed(b, s.balancers), completeLocation(&b.Location))
	if err == nil {
		err = cmp.Or(s.completeBalancer(&b), s.checkPrimaryIPs(&b))
	}
	if err != nil {
		return Balancer{}, fmt.Errorf("add balancer %q: %w", b.Name, err)
	}
	s.insert(&b, OpConsole)
	return b.clone(), nil
}

// EditBalancer changes a balancer as a person would in the Hetzner Console: at
// once, at no cost and past any lock, but under the rules of [Sim.AddBalancer].
// The edit must not call the simulator.
func (s *Sim) EditBalancer(id int64, edit func(*Balancer)) error {
	s.lock()
	defer s.unlock()
	err := s.change(id, OpConsole, func(b *Balancer) *apiError {
		before := *b
		edit(b)
		*b = b.clone() // The caller may hold on to what it put in.
		if b.fixed() != before.fixed() {
			return invalid("id", "the ID, location and public addresses cannot change")
		}
		if b.Network != before.Network && b.PrivateIP == before.PrivateIP {
			b.PrivateIP = netip.Addr{}
		}
		return cmp.Or(checkIdentity(b.identity(), s.balancers), s.completeBalancer(b))
	})
	if err != nil {
		return fmt.Errorf("edit balancer %d: %w", id, err)
	}
	return nil
}

// DeleteBalancer removes a balancer at once, even a protected one.
func (s *Sim) DeleteBalancer(id int64) error {
	s.lock()
	defer s.unlock()
	if s.balancers[id] == nil {
		return notFound("load_balancer", id)
	}
	s.remove(id, OpConsole)
	return nil
}

// fixedParts holds the fields of a balancer that cannot change after creation.
type fixedParts struct {
	id         int64
	location   string
	ipv4, ipv6 PublicAddress
}

func (b Balancer) fixed() fixedParts {
	b.IPv4.DNSPtr, b.IPv6.DNSPtr = "", ""
	return fixedParts{b.ID, b.Location, b.IPv4, b.IPv6}
}

// completeBalancer fills in defaults, and refuses a state that the API could
// not be in.
func (s *Sim) completeBalancer(b *Balancer) *apiError {
	kind := lookUp(balancerTypes, cmp.Or(b.Type, balancerTypes[0].Name))
	if kind == nil {
		return invalid("load_balancer_type", "unknown type %q", b.Type)
	}
	b.Type = kind.Name
	if err := cmp.Or(s.changeAlgorithm(b, algorithmSetting{cmp.Or(b.Algorithm, RoundRobin)}), s.completeAttachment(b)); err != nil {
		return err
	}
	for i := range b.Services {
		b.Services[i] = b.Services[i].withDefaults()
		if err := cmp.Or(s.checkService(b.Services[i]), s.checkCertificates(b.Services[i], b)); err != nil {
			return err
		}
	}
	return cmp.Or(s.checkTargets(b), s.checkPorts(b), s.checkLimits(b))
}

func (s *Sim) completeAttachment(b *Balancer) *apiError {
	req := attachRequest{Network: b.Network}
	if b.PrivateIP.IsValid() {
		req.IP = b.PrivateIP.String()
	}
	b.Network, b.PrivateIP = 0, netip.Addr{}
	if req.Network == 0 {
		return nil
	}
	return s.attach(b, req)
}

func (s *Sim) checkTargets(b *Balancer) *apiError {
	for i, t := range b.Targets {
		if t.same(Target{}) {
			return invalid("targets", "need an IP, a server or a selector")
		}
		if slices.ContainsFunc(b.Targets[:i], t.same) {
			return duplicateTarget()
		}
		if err := s.checkReachable(b, t); err != nil {
			return err
		}
	}
	return nil
}

// changeAll applies the consequence of another resource's deletion.
func (s *Sim) changeAll(affected func(*Balancer) bool, edit func(*Balancer)) {
	for _, id := range idsWhere(s.balancers, affected) {
		before := s.balancers[id]
		after := before.clone()
		edit(&after)
		s.balancers[id] = &after
		s.record(before, &after, OpConsole)
	}
}

func checkSeed[T resource](item resource, others map[int64]T) *apiError {
	own := item.identity()
	if _, taken := others[own.id]; taken {
		return invalid("id", "%d is already used", own.id)
	}
	return checkIdentity(own, others)
}

func completeLocation(name *string) *apiError {
	loc := lookUp(locations, cmp.Or(*name, defaultLocation))
	if loc == nil {
		return invalid("location", "unknown location %q", *name)
	}
	*name = loc.Name
	return nil
}

func snapshot[T any](items map[int64]*T, clone func(*T) T) []T {
	copies := make([]T, 0, len(items))
	for _, item := range byID(items) {
		copies = append(copies, clone(item))
	}
	return copies
}
