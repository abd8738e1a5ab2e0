package hetznersim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"strings"
)

// Restore fills an empty project from what the API once listed: one JSON object
// with the arrays networks, servers, primary_ips, certificates and
// load_balancers. Unlike the Add methods, it keeps every ID, address and time,
// and hands none of them out again. The rules of [Sim.AddBalancer] apply.
func (s *Sim) Restore(listed []byte) error {
	var project struct {
		Networks     []wireNetwork     `json:"networks"`
		Servers      []wireServer      `json:"servers"`
		PrimaryIPs   []wirePrimaryIP   `json:"primary_ips"`
		Certificates []wireCertificate `json:"certificates"`
		Balancers    []wireBalancer    `json:"load_balancers"`
	}
	if err := json.Unmarshal(listed, &project); err != nil {
		return fmt.Errorf("restore the project: %w", err)
	}
	s.lock()
	defer s.unlock()
	return errors.Join(
		restoreAll(s, s.networks, project.Networks, s.restoredNetwork),
		restoreAll(s, s.servers, project.Servers, restoredServer),
		restoreAll(s, s.primaryIPs, project.PrimaryIPs, s.restoredPrimaryIP),
		restoreAll(s, s.certificates, project.Certificates, restoredCertificate),
		restoreAll(s, s.balancers, project.Balancers, s.restoredBalancer),
	)
}

func restoreAll[W any, T resource](s *Sim, store map[int64]T, listed []W, convert func(W) (T, *apiError)) error {
	for _, w := range listed {
		item, err := convert(w)
		id := item.identity().id
		if err := cmp.Or(err, checkSeed(item, store)); err != nil {
			return fmt.Errorf("restore resource %d: %w", id, err)
		}
		store[id], s.lastID = item, max(s.lastID, id)
	}
	return nil
}

func (s *Sim) restoredNetwork(w wireNetwork) (*Network, *apiError) {
	n := &Network{ID: w.ID, Name: w.Name, Range: w.Range, Labels: cloneLabels(w.Labels), Created: w.Created}
	for _, sub := range w.Subnets {
		n.Subnets, s.lastID = append(n.Subnets, sub.Subnet), max(s.lastID, sub.VSwitchID)
	}
	return n, s.completeSubnets(n)
}

func restoredServer(w wireServer) (*Server, *apiError) {
	srv := &Server{
		ID: w.ID, Name: w.Name, Location: zeroIfNull(w.Location).Name, Labels: cloneLabels(w.Labels),
		PrivateNet: w.PrivateNet, Created: w.Created,
	}
	// UnmarshalText takes empty text for no address.
	if err := errors.Join(
		srv.IPv4.UnmarshalText([]byte(zeroIfNull(w.PublicNet.IPv4).IP)),
		srv.IPv6.UnmarshalText([]byte(zeroIfNull(w.PublicNet.IPv6).IP)),
	); err != nil {
		return srv, invalid("public_net", "%v", err)
	}
	return srv, completeLocation(&srv.Location)
}

func (s *Sim) restoredPrimaryIP(w wirePrimaryIP) (*PrimaryIP, *apiError) {
	p := &PrimaryIP{
		ID: w.ID, Name: w.Name, Location: zeroIfNull(w.Location).Name, Labels: cloneLabels(w.Labels),
		AutoDelete: w.AutoDelete, Blocked: w.Blocked, Created: w.Created,
	}
	if w.AssigneeID != nil {
		p.AssigneeID, p.AssigneeType = *w.AssigneeID, w.AssigneeType
	}
	text, _, _ := strings.Cut(w.IP, "/")
	if err := p.Addr.UnmarshalText([]byte(text)); err != nil {
		return p, invalid("ip", "%v", err)
	}
	s.reserveAddress(p.Addr)
	return p, completeLocation(&p.Location)
}

// reserveAddress makes newIPv4 and newIPv6 go on after an address of theirs.
func (s *Sim) reserveAddress(addr netip.Addr) {
	switch o := addr.AsSlice(); {
	case netip.MustParsePrefix("198.18.0.0/16").Contains(addr):
		s.lastAddress = max(s.lastAddress, uint32(o[2])<<8|uint32(o[3]))
	case netip.MustParsePrefix("2001:db8:8000::/48").Contains(addr):
		s.lastAddress = max(s.lastAddress, uint32(o[6])<<8|uint32(o[7]))
	}
}

func restoredCertificate(w wireCertificate) (*Certificate, *apiError) {
	status := zeroIfNull(w.Status)
	return &Certificate{
		ID: w.ID, Name: w.Name, Labels: cloneLabels(w.Labels), Domains: w.Domains, Created: w.Created,
		Managed: w.Type == certificateManaged, Issuance: status.Issuance, Error: zeroIfNull(status.Error).Code,
		PEM: zeroIfNull(w.PEM), Fingerprint: zeroIfNull(w.Fingerprint),
		NotBefore: zeroIfNull(w.NotBefore), NotAfter: zeroIfNull(w.NotAfter),
	}, nil
}

func (s *Sim) restoredBalancer(w wireBalancer) (*Balancer, *apiError) {
	b := &Balancer{
		ID: w.ID, Name: w.Name, Type: zeroIfNull(w.Type).Name, Location: zeroIfNull(w.Location).Name,
		Algorithm: w.Algorithm.Type, Labels: cloneLabels(w.Labels), Protected: w.Protection.Delete, Created: w.Created,
		PrivateOnly: !w.PublicNet.Enabled, IPv4: w.PublicNet.IPv4.restored(), IPv6: w.PublicNet.IPv6.restored(),
		Services: w.Services,
	}
	if s.primaryIPs[b.IPv4.PrimaryIP] == nil || s.primaryIPs[b.IPv6.PrimaryIP] == nil {
		return b, invalid("public_net", "both addresses must be among the Primary IPs")
	}
	for _, private := range w.PrivateNet {
		b.Network, b.PrivateIP = private.Network, private.IP
	}
	for _, listed := range w.Targets {
		t, err := s.parseTarget(listed.targetRequest)
		if err != nil {
			return b, err
		}
		b.Targets = append(b.Targets, t)
	}
	return b, cmp.Or(completeLocation(&b.Location), s.completeBalancer(b))
}

func (w wireAddress) restored() PublicAddress {
	return PublicAddress{PrimaryIP: zeroIfNull(w.ID), Addr: zeroIfNull(w.IP), DNSPtr: zeroIfNull(w.DNSPtr)}
}

func zeroIfNull[T any](value *T) (plain T) {
	assign(&plain, value)
	return plain
}
