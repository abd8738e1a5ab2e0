package hccmclusters

import (
	"maps"
	"net/netip"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/testing/hetznersim"
)

// Balancer is a balancer as Hetzner's API listed it.
type Balancer struct {
	ID         int64
	Name       string
	Labels     map[string]string
	Created    time.Time
	Protection struct{ Delete bool }
	Type       struct{ Name string } `json:"load_balancer_type"`
	Location   struct{ Name string }
	Algorithm  struct{ Type hetznersim.Algorithm }
	Services   []hetznersim.Service
	Targets    []target
	PrivateNet []hetznersim.ServerNetwork `json:"private_net"`
	PublicNet  struct {
		Enabled    bool
		IPv4, IPv6 publicAddress
	} `json:"public_net"`
}

type target struct {
	IP           struct{ IP netip.Addr }
	Server       struct{ ID int64 }
	Selector     struct{ Selector string } `json:"label_selector"`
	UsePrivateIP bool                      `json:"use_private_ip"`
}

type publicAddress struct {
	IP     netip.Addr
	DNSPtr string `json:"dns_ptr"`
}

// simulated returns the balancer as HCCM would have left it for a Service with this UID.
func (b Balancer) simulated(uid types.UID) hetznersim.Balancer {
	out := hetznersim.Balancer{
		ID: b.ID, Name: b.Name, Labels: maps.Clone(b.Labels), Created: b.Created, Protected: b.Protection.Delete,
		Type: b.Type.Name, Location: b.Location.Name, Algorithm: b.Algorithm.Type, Services: b.Services,
		PrivateOnly: !b.PublicNet.Enabled,
		IPv4:        hetznersim.PublicAddress{Addr: b.PublicNet.IPv4.IP, DNSPtr: b.PublicNet.IPv4.DNSPtr},
		IPv6:        hetznersim.PublicAddress{Addr: b.PublicNet.IPv6.IP, DNSPtr: b.PublicNet.IPv6.DNSPtr},
	}
	out.Labels[uidLabel] = string(uid)
	if b.Name == DefaultName(b.serviceUID()) {
		out.Name = DefaultName(uid)
	}
	for _, private := range b.PrivateNet {
		out.Network, out.PrivateIP = private.Network, private.IP
	}
	for _, t := range b.Targets {
		out.Targets = append(out.Targets, hetznersim.Target{IP: t.IP.IP, Server: t.Server.ID, Selector: t.Selector.Selector, UsePrivateIP: t.UsePrivateIP})
	}
	return out
}

func (b Balancer) serviceUID() types.UID { return types.UID(b.Labels[uidLabel]) }

// DefaultName is the name that HCCM gives the balancer of a Service that asks for none.
func DefaultName(uid types.UID) string {
	name := "a" + strings.ReplaceAll(string(uid), "-", "")
	return name[:min(len(name), 32)]
}
