package hetznersim

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"time"
)

const primaryIPv6Bits = 64

// AssigneeType is the kind of resource that holds a Primary IP.
type AssigneeType string

// The kinds of assignee.
const (
	AssigneeServer   AssigneeType = "server"
	AssigneeBalancer AssigneeType = "load_balancer"
)

// PrimaryIP is a public address of the project. A balancer that brings none
// gets its own, with AutoDelete set.
type PrimaryIP struct {
	ID   int64
	Name string
	// Addr is, for IPv6, the start of a /64, of which a balancer takes ::1.
	Addr     netip.Addr
	Location string
	Labels   map[string]string
	// AssigneeID is zero while the address is free.
	AssigneeID   int64
	AssigneeType AssigneeType
	// AutoDelete deletes the address together with its assignee.
	AutoDelete bool
	Blocked    bool
	Created    time.Time
}

func (p PrimaryIP) identity() identity { return identity{p.ID, p.Name, p.Labels, p.Created} }

func (p PrimaryIP) clone() PrimaryIP {
	p.Labels = cloneLabels(p.Labels)
	return p
}

func (p PrimaryIP) prefix() netip.Prefix {
	return netip.PrefixFrom(p.Addr, min(p.Addr.BitLen(), primaryIPv6Bits)).Masked()
}

// AddPrimaryIP stores a Primary IP, by default a new IPv4 address in hel1.
func (s *Sim) AddPrimaryIP(p PrimaryIP) (PrimaryIP, error) {
	s.lock()
	defer s.unlock()
	p = s.completePrimaryIP(p)
	if err := cmp.Or(checkSeed(p, s.primaryIPs), completeLocation(&p.Location)); err != nil {
		return PrimaryIP{}, fmt.Errorf("add Primary IP %q: %w", p.Name, err)
	}
	s.primaryIPs[p.ID] = &p
	return p.clone(), nil
}

func (s *Sim) completePrimaryIP(p PrimaryIP) PrimaryIP {
	p = p.clone()
	p.ID, p.Created = cmp.Or(p.ID, s.nextID()), s.now
	p.Name = cmp.Or(p.Name, fmt.Sprint("primary_ip-", p.ID))
	if !p.Addr.IsValid() {
		p.Addr = s.newIPv4()
	}
	p.Addr = p.prefix().Addr()
	if p.AssigneeID != 0 {
		p.AssigneeType = cmp.Or(p.AssigneeType, AssigneeServer)
	}
	return p
}

// PrimaryIPs returns all Primary IPs, by ID.
func (s *Sim) PrimaryIPs() []PrimaryIP {
	s.lock()
	defer s.unlock()
	return snapshot(s.primaryIPs, (*PrimaryIP).clone)
}

// newIPv4 draws on 198.18.0.0/15, which is not routed. No address is handed out
// twice, so a re-created balancer always shows as one.
func (s *Sim) newIPv4() netip.Addr {
	s.lastAddress++
	var octets [4]byte
	binary.BigEndian.PutUint32(octets[:], 198<<24|18<<16+s.lastAddress)
	return netip.AddrFrom4(octets)
}

// newIPv6 draws on 2001:db8:8000::/33, which is for documentation.
func (s *Sim) newIPv6() netip.Addr {
	s.lastAddress++
	var octets [16]byte
	binary.BigEndian.PutUint64(octets[:], 0x2001_0db8_8000_0000+uint64(s.lastAddress))
	return netip.AddrFrom16(octets)
}

func (s *Sim) isCloudAddress(addr netip.Addr) bool {
	for _, p := range s.primaryIPs {
		if p.prefix().Contains(addr) {
			return true
		}
	}
	for _, srv := range s.servers {
		if srv.IPv4 == addr || srv.IPv6.Contains(addr) {
			return true
		}
	}
	return false
}

// checkPrimaryIPs validates the Primary IPs in a create request.
func (s *Sim) checkPrimaryIPs(b *Balancer) *apiError {
	return cmp.Or(s.checkPrimaryIP(b, b.IPv4.PrimaryIP, netip.Addr.Is4), s.checkPrimaryIP(b, b.IPv6.PrimaryIP, netip.Addr.Is6))
}

func (s *Sim) checkPrimaryIP(b *Balancer, id int64, rightFamily func(netip.Addr) bool) *apiError {
	switch p := s.primaryIPs[id]; {
	case id == 0:
		return nil
	case b.PrivateOnly:
		return invalid("public_net", "needs the public interface")
	case p == nil:
		return notFound("primary_ip", id)
	case !rightFamily(p.Addr):
		return refuse(CodePrimaryIPVersionMismatch, "Primary IP %d is of the wrong version", id)
	case p.AssigneeID != 0:
		return refuse(CodePrimaryIPAssigned, "Primary IP %d is already assigned", id)
	case p.Blocked:
		return refuse(CodePrimaryIPBlocked, "Primary IP %d is blocked", id)
	case p.Location != b.Location:
		return refuse(CodePrimaryIPLocationMismatch, "Primary IP %d is in another location", id)
	default:
		return nil
	}
}

func (s *Sim) assignAddresses(b *Balancer) {
	s.assignAddress(b, &b.IPv4, s.newIPv4)
	s.assignAddress(b, &b.IPv6, s.newIPv6)
}

func (s *Sim) assignAddress(b *Balancer, public *PublicAddress, allocate func() netip.Addr) {
	p := s.primaryIPs[public.PrimaryIP]
	if p == nil {
		p = new(s.completePrimaryIP(PrimaryIP{Addr: cmp.Or(public.Addr, allocate()), Location: b.Location, AutoDelete: true}))
		s.primaryIPs[p.ID] = p
	} else {
		public.Addr = netip.Addr{}
	}
	p.AssigneeID, p.AssigneeType = b.ID, AssigneeBalancer
	first := p.Addr
	if first.Is6() {
		first = first.Next()
	}
	public.PrimaryIP, public.Addr = p.ID, cmp.Or(public.Addr, first)
	public.DNSPtr = cmp.Or(public.DNSPtr, defaultDNSPtr(public.Addr))
}

func (s *Sim) releaseAddresses(b *Balancer) {
	for _, id := range []int64{b.IPv4.PrimaryIP, b.IPv6.PrimaryIP} {
		p := s.primaryIPs[id]
		p.AssigneeID, p.AssigneeType = 0, ""
		if p.AutoDelete {
			delete(s.primaryIPs, id)
		}
	}
}

func defaultDNSPtr(addr netip.Addr) string {
	if !addr.Is4() {
		return ""
	}
	o := addr.As4()
	return fmt.Sprintf("static.%d.%d.%d.%d.clients.your-server.de", o[3], o[2], o[1], o[0])
}

type wirePrimaryIP struct {
	ID           int64             `json:"id"`
	Name         string            `json:"name"`
	Created      time.Time         `json:"created"`
	Labels       map[string]string `json:"labels"`
	Type         string            `json:"type"`
	IP           string            `json:"ip"`
	DNSPtr       []dnsPtr          `json:"dns_ptr"`
	Location     *location         `json:"location"`
	AssigneeID   *int64            `json:"assignee_id"`
	AssigneeType AssigneeType      `json:"assignee_type"`
	AutoDelete   bool              `json:"auto_delete"`
	Blocked      bool              `json:"blocked"`
	Protection   wireProtection    `json:"protection"`
}

func (p PrimaryIP) text() string {
	if p.Addr.Is6() {
		return p.prefix().String()
	}
	return p.Addr.String()
}

func (s *Sim) renderPrimaryIP(p *PrimaryIP) wirePrimaryIP {
	w := wirePrimaryIP{
		ID: p.ID, Name: p.Name, Created: stamp(p.Created), Labels: p.Labels,
		Type: "ipv4", IP: p.text(), DNSPtr: []dnsPtr{}, Location: lookUp(locations, p.Location),
		AssigneeID: nullIfZero(p.AssigneeID), AssigneeType: cmp.Or(p.AssigneeType, "unassigned"),
		AutoDelete: p.AutoDelete, Blocked: p.Blocked,
	}
	if p.Addr.Is6() {
		w.Type = "ipv6"
	}
	if b := s.balancers[p.AssigneeID]; b != nil {
		for _, public := range []PublicAddress{b.IPv4, b.IPv6} {
			if public.PrimaryIP == p.ID && public.DNSPtr != "" {
				w.DNSPtr = append(w.DNSPtr, dnsPtr{public.Addr.String(), &public.DNSPtr})
			}
		}
	}
	return w
}

func (s *Sim) listPrimaryIPs(c *call) answer {
	all := slices.DeleteFunc(byID(s.primaryIPs), func(p *PrimaryIP) bool {
		return c.excludes("ip", p.text()) && c.excludes("ip", p.Addr.String())
	})
	return list(c, "primary_ips", all, s.renderPrimaryIP)
}

func (s *Sim) getPrimaryIP(c *call) answer {
	return get(c, "primary_ip", s.primaryIPs, s.renderPrimaryIP)
}
