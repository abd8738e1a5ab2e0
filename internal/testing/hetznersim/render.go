package hetznersim

import (
	"net/netip"
	"time"
)

type wireBalancer struct {
	ID              int64             `json:"id"`
	Name            string            `json:"name"`
	Created         time.Time         `json:"created"`
	Labels          map[string]string `json:"labels"`
	Protection      wireProtection    `json:"protection"`
	Algorithm       algorithmSetting  `json:"algorithm"`
	Type            *wireType         `json:"load_balancer_type"`
	Location        *location         `json:"location"`
	PublicNet       wirePublicNet     `json:"public_net"`
	PrivateNet      []wirePrivateNet  `json:"private_net"`
	Services        []Service         `json:"services"`
	Targets         []wireTarget      `json:"targets"`
	IncludedTraffic uint64            `json:"included_traffic"`
	IngoingTraffic  *uint64           `json:"ingoing_traffic"`
	OutgoingTraffic *uint64           `json:"outgoing_traffic"`
}

type wireProtection struct {
	Delete bool `json:"delete"`
}

type wirePublicNet struct {
	Enabled bool        `json:"enabled"`
	IPv4    wireAddress `json:"ipv4"`
	IPv6    wireAddress `json:"ipv6"`
}

type wireAddress struct {
	ID      *int64      `json:"id"`
	IP      *netip.Addr `json:"ip"`
	Blocked bool        `json:"blocked"`
	DNSPtr  *string     `json:"dns_ptr"`
}

type wirePrivateNet struct {
	Network int64      `json:"network"`
	IP      netip.Addr `json:"ip"`
}

type wireTarget struct {
	targetRequest
	Health  []Health     `json:"health_status,omitzero"`
	Targets []wireTarget `json:"targets,omitzero"`
}

func (s *Sim) renderBalancer(b *Balancer) wireBalancer {
	w := wireBalancer{
		ID:              b.ID,
		Name:            b.Name,
		Created:         stamp(b.Created),
		Labels:          b.Labels,
		Protection:      wireProtection{b.Protected},
		Algorithm:       algorithmSetting{b.Algorithm},
		Type:            s.renderType(lookUp(balancerTypes, b.Type)),
		Location:        lookUp(locations, b.Location),
		PublicNet:       wirePublicNet{Enabled: !b.PrivateOnly},
		PrivateNet:      s.renderPrivateNet(b),
		Services:        append([]Service{}, b.Services...),
		Targets:         s.renderTargets(b, b.Targets),
		IncludedTraffic: includedTraffic,
	}
	if traffic, counted := s.traffic[b.ID]; counted {
		w.IngoingTraffic, w.OutgoingTraffic = &traffic.In, &traffic.Out
	}
	if hidden := b.AddressPending || (b.PrivateOnly && s.switches.AddressesHiddenWhileOff); !hidden {
		w.PublicNet.IPv4, w.PublicNet.IPv6 = b.IPv4.render(), b.IPv6.render()
	}
	return w
}

func (p PublicAddress) render() wireAddress {
	return wireAddress{ID: &p.PrimaryIP, IP: &p.Addr, DNSPtr: nullIfZero(p.DNSPtr)}
}

func (s *Sim) renderPrivateNet(b *Balancer) []wirePrivateNet {
	if b.Network != 0 {
		return []wirePrivateNet{{b.Network, b.PrivateIP}}
	}
	if left, ok := s.lingering[b.ID]; ok && s.now.Before(left.until) {
		return []wirePrivateNet{left.shown}
	}
	return []wirePrivateNet{}
}

func (s *Sim) renderTargets(b *Balancer, targets []Target) []wireTarget {
	shown := make([]wireTarget, len(targets))
	for i, t := range targets {
		w := &shown[i]
		w.UsePrivateIP = t.UsePrivateIP
		switch {
		case t.Selector != "":
			w.Type, w.Selector.Selector = targetSelector, t.Selector
			w.Targets = s.renderTargets(b, s.selected(b, t))
			continue
		case t.Server != 0:
			w.Type, w.Server.ID = targetServer, t.Server
		default:
			w.Type, w.IP.IP = targetIP, t.IP.String()
		}
		w.Health = make([]Health, len(b.Services))
		for j, svc := range b.Services {
			w.Health[j] = s.healthOf(b.ID, t, svc.ListenPort)
		}
	}
	return shown
}
