package hccmclusters

import (
	"cmp"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/testing/hetznersim"
)

// The network of every recording.
const (
	NetworkName = "net"
	NetworkID   = 77
)

// Seed puts the network, a server for each cloud node, and the balancers in a project.
//
// An API server gives each Service a new UID, which HCCM's label and default name have to follow. uids maps the
// recorded UIDs to the new ones; one that it lacks stays as recorded.
func (c *Cluster) Seed(sim *hetznersim.Sim, uids map[types.UID]types.UID) error {
	if _, err := sim.AddNetwork(hetznersim.Network{
		ID: NetworkID, Name: NetworkName, Range: netip.MustParsePrefix("10.0.0.0/16"),
		Subnets: []hetznersim.Subnet{
			{Type: hetznersim.SubnetCloud, Range: netip.MustParsePrefix("10.0.0.0/22")},
			{Type: hetznersim.SubnetVSwitch, Range: netip.MustParsePrefix("10.0.16.0/20")},
		},
	}); err != nil {
		return err
	}
	for _, node := range c.Nodes {
		if err := seedServer(sim, node); err != nil {
			return fmt.Errorf("node %s: %w", node.Name, err)
		}
	}
	for _, b := range c.Balancers {
		if _, err := sim.AddBalancer(b.simulated(cmp.Or(uids[b.serviceUID()], b.serviceUID()))); err != nil {
			return err
		}
	}
	return nil
}

// seedServer adds the server behind a cloud node. A Robot node has none in the project.
func seedServer(sim *hetznersim.Sim, node corev1.Node) error {
	number, isCloud := strings.CutPrefix(node.Spec.ProviderID, "hcloud://")
	if !isCloud {
		return nil
	}
	id, err := strconv.ParseInt(number, 10, 64)
	if err != nil {
		return err
	}
	server := hetznersim.Server{ID: id, Name: node.Name}
	for _, address := range node.Status.Addresses {
		ip, err := netip.ParseAddr(address.Address)
		switch {
		case err != nil:
			return err
		case address.Type == corev1.NodeInternalIP:
			server.PrivateNet = []hetznersim.ServerNetwork{{Network: NetworkID, IP: ip}}
		default:
			server.IPv4 = ip
		}
	}
	_, err = sim.AddServer(server)
	return err
}
