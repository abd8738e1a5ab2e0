package cluster

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"

	"robotlb/internal/testing/traffic/sandbox"
)

// MaxNodes is the highest number that a node may have.
const MaxNodes = 7

// BridgeIP is where nodes and Pods reach the sandbox's own network namespace.
const BridgeIP = "10.1.0.1"

// PrivateSubnet holds every PrivateIP.
const PrivateSubnet = "10.1.0.0/24"

const podRange = "10.244.0.0/16"

// NodeName is the name of the node with a number from 1 to MaxNodes.
func NodeName(number int) string { return fmt.Sprint("node-", number) }

// PrivateIP is a node's InternalIP, in the simulated network's vSwitch subnet.
func PrivateIP(number int) netip.Addr { return netip.AddrFrom4([4]byte{10, 1, 0, byte(10 + number)}) }

// PublicIP is a node's ExternalIP.
func PublicIP(number int) netip.Addr {
	return netip.AddrFrom4([4]byte{198, 51, 100, byte(10 + number)})
}

func podSubnet(number int) netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 244, byte(number), 0}), 24)
}

// setUpBridge makes the bridge that joins the nodes. The balancers connect from its addresses.
func setUpBridge() error {
	var own sandbox.Network
	return errors.Join(tunePorts(own), own.IP(
		"link set lo up",
		"link add bridge0 type bridge",
		"address add "+BridgeIP+"/24 dev bridge0",
		"address add 198.51.100.1/24 dev bridge0",
		// A bridge otherwise takes the lowest address of its ports, which changes when a node joins.
		"link set bridge0 address 02:00:00:00:00:01 up",
	))
}

// tunePorts keeps source ports clear of the nodePort range, and frees them at once: all clients share
// two addresses, and so reuse ports far sooner than real ones.
func tunePorts(network sandbox.Network) error {
	return errors.Join(network.Sysctl("ipv4/ip_local_port_range", "50001 65000"), network.Sysctl("ipv4/tcp_max_tw_buckets", "0"))
}

// nodeNetwork makes a node's namespace and plugs it into the bridge.
func nodeNetwork(number int, route string) (sandbox.Network, error) {
	network, err := sandbox.NewNetwork()
	if err != nil {
		return network, err
	}
	commands := []string{
		"link set lo up",
		fmt.Sprintf("link add eth0 type veth peer name %s netns 1", NodeName(number)),
		fmt.Sprintf("address add %s/24 dev eth0", PrivateIP(number)),
		fmt.Sprintf("address add %s/24 dev eth0", PublicIP(number)),
		"link set eth0 up",
		route,
	}
	for other := 1; other <= MaxNodes; other++ {
		if other != number {
			commands = append(commands, fmt.Sprintf("route add %s via %s", podSubnet(other), PrivateIP(other)))
		}
	}
	if err := network.IP(commands...); err != nil {
		return network, fmt.Errorf("the kernel needs the modules veth and bridge: %w", err)
	}
	err = network.NFT(
		"add table ip firewall",
		"add set ip firewall closed { type ipv4_addr . inet_service; }",
		// Before kube-proxy's rules rewrite the destination.
		"add chain ip firewall in { type filter hook prerouting priority raw; }",
		"add chain ip firewall out { type filter hook postrouting priority filter; }",
		"add rule ip firewall in ip daddr . tcp dport @closed drop",
		// This loads connection tracking, whose settings follow.
		"add rule ip firewall out ct state new counter",
	)
	if err != nil {
		return network, fmt.Errorf("the kernel needs the modules nf_tables and nf_conntrack: %w", err)
	}
	return network, errors.Join(
		sandbox.Network{}.IP(fmt.Sprintf("link set %s master bridge0 up", NodeName(number))),
		tunePorts(network),
		network.Sysctl("ipv4/ip_forward", "1"),
		network.Sysctl("ipv4/conf/all/send_redirects", "0"),
		network.Sysctl("ipv4/conf/eth0/send_redirects", "0"),
		// A reused source port must not meet the entry of an earlier connection.
		network.Sysctl("netfilter/nf_conntrack_tcp_timeout_syn_sent", "2"),
		network.Sysctl("netfilter/nf_conntrack_tcp_timeout_time_wait", "1"),
		network.Sysctl("netfilter/nf_conntrack_tcp_timeout_close", "1"),
	)
}

// ClosePort silently drops what arrives for a port of one of the node's addresses, as the Robot firewall does.
func (n *Node) ClosePort(ip netip.Addr, port int) error {
	return n.network.NFT(fmt.Sprintf("add element ip firewall closed { %s . %d }", ip, port))
}

// OpenPort undoes ClosePort.
func (n *Node) OpenPort(ip netip.Addr, port int) error {
	return n.network.NFT(fmt.Sprintf("delete element ip firewall closed { %s . %d }", ip, port))
}

// disconnect drops all packets but ARP, so that a connection gets no answer rather than an error.
func (n *Node) disconnect() error {
	return n.network.NFT(
		"add table ip off",
		"add chain ip off in { type filter hook prerouting priority raw; policy drop; }",
		"add chain ip off out { type filter hook postrouting priority filter; policy drop; }",
	)
}

// reconnect undoes disconnect, and removes kube-proxy's rules, which do not outlast a reboot.
func (n *Node) reconnect() error {
	return n.network.NFT("delete table ip off", "delete table ip kube-proxy")
}

// relay makes an address of the sandbox's own loopback available on that of a node.
func relay(network sandbox.Network, address string) error {
	listener, err := network.Listen(address)
	if err != nil {
		return err
	}
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	go func() {
		for {
			inside, err := listener.Accept()
			if err != nil {
				return
			}
			outside, err := net.Dial("tcp", address)
			if err != nil {
				inside.Close()
				continue
			}
			go pipe(inside, outside)
			go pipe(outside, inside)
		}
	}()
	return nil
}
