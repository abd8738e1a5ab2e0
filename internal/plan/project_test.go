package plan_test

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"robotlb/internal/balancer"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// tester is what *testing.T and *rapid.T have in common.
type tester interface {
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
}

var (
	addr   = netip.MustParseAddr
	prefix = netip.MustParsePrefix
)

// The project's networks.
const (
	mainNetwork int64 = 9001 + iota
	// sameRangeNetwork has the same ranges, so the Robot nodes fit it too.
	sameRangeNetwork
	// narrowNetwork has room for only the first Robot nodes.
	narrowNetwork
	// cloudNetwork has no vSwitch.
	cloudNetwork
	farNetwork
)

var networkIDs = map[string]int64{"main": mainNetwork, "twin": sameRangeNetwork, "narrow": narrowNetwork, "cloud": cloudNetwork, "far": farNetwork}

var vSwitches = map[int64]netip.Prefix{
	mainNetwork: prefix("10.1.0.0/16"), sameRangeNetwork: prefix("10.1.0.0/16"), narrowNetwork: prefix("10.1.0.0/30"),
}

type cloudServer struct {
	public   bool
	networks []int64
	role     string
}

// missingServer is named by a node, and is not in the project.
const missingServer = 9105

var cloudServers = map[int64]cloudServer{
	9101: {true, []int64{mainNetwork, sameRangeNetwork, cloudNetwork}, ""},
	9102: {true, []int64{mainNetwork, sameRangeNetwork, cloudNetwork}, ""},
	9103: {false, []int64{mainNetwork}, ""},
	9104: {true, nil, ""},
	// These are no nodes, so only a person makes them targets.
	9111: {true, []int64{mainNetwork, sameRangeNetwork}, "legacy"},
	9112: {true, []int64{mainNetwork, sameRangeNetwork}, "legacy"},
	9113: {true, []int64{mainNetwork}, "legacy"},
}

// refusedIPs look like any other, and only a request shows that they are refused.
var refusedIPs = []netip.Addr{addr("100.64.9.1"), addr("100.64.9.2"), addr("10.1.9.1")}

const (
	uploadedCertificates = 12
	firstCertificate     = 9200
	takenPrivateIP       = "10.0.0.50"
)

// certificateID resolves the name or the ID of an uploaded certificate. It is 0 for any other text.
func certificateID(reference string) int64 {
	for i := range int64(uploadedCertificates) {
		if id := firstCertificate + i; reference == fmt.Sprint("uploaded-", i) || reference == fmt.Sprint(id) {
			return id
		}
	}
	return 0
}

var primaryIPs = []hetznersim.PrimaryIP{
	{ID: 9301, Name: "spare", Addr: addr("100.65.0.1"), Location: "hel1"},
	{ID: 9302, Name: "spare-v6", Addr: addr("2001:db8:ffff::"), Location: "hel1"},
	{ID: 9303, Name: "elsewhere", Addr: addr("100.65.0.3"), Location: "fsn1"},
	{ID: 9304, Name: "fleeting", Addr: addr("100.65.0.4"), Location: "hel1", AutoDelete: true},
	{ID: 9305, Name: "blocked", Addr: addr("100.65.0.5"), Location: "hel1", Blocked: true},
}

// project is a simulated Hetzner project with something of everything in it.
type project struct {
	*hetznersim.Sim
	clock    *clocktesting.FakeClock
	switches hetznersim.Switches
}

func newProject(t tester, switches hetznersim.Switches) project {
	clock := clocktesting.NewFakeClock(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	p := project{hetznersim.New(hetznersim.Options{Switches: switches, Clock: clock, OwnAllIPs: true}), clock, switches}
	must := func(_ any, err error) {
		if err != nil {
			t.Fatalf("seeding the project: %v", err)
		}
	}
	for _, name := range []string{"main", "twin", "narrow", "cloud", "far"} {
		must(p.AddNetwork(network(name)))
	}
	for id, server := range cloudServers {
		must(p.AddServer(server.seed(id)))
	}
	for i := range int64(uploadedCertificates) {
		must(p.AddCertificate(hetznersim.Certificate{ID: firstCertificate + i, Name: fmt.Sprint("uploaded-", i)}))
	}
	for _, ip := range primaryIPs {
		ip.Labels = map[string]string{"pool": "services"}
		must(p.AddPrimaryIP(ip))
	}
	must(p.AddBalancer(hetznersim.Balancer{Name: "api-server", Network: mainNetwork, PrivateIP: addr(takenPrivateIP)}))
	for _, ip := range refusedIPs {
		p.RefuseTarget(ip, hetznersim.CodeIPNotOwned)
	}
	p.AddDNSZone("example.com")
	return p
}

func network(name string) hetznersim.Network {
	id, zone := networkIDs[name], "eu-central"
	if id == farNetwork {
		zone = "us-east"
	}
	n := hetznersim.Network{ID: id, Name: name, Range: prefix("10.0.0.0/8"), Subnets: []hetznersim.Subnet{
		{Range: prefix("10.0.0.0/24"), Zone: zone}, {Range: prefix("10.0.1.0/24"), Zone: zone},
	}}
	if vSwitch, has := vSwitches[id]; has {
		n.Subnets = append(n.Subnets, hetznersim.Subnet{Type: hetznersim.SubnetVSwitch, Range: vSwitch})
	}
	return n
}

func (s cloudServer) seed(id int64) hetznersim.Server {
	server := hetznersim.Server{ID: id, Labels: map[string]string{"role": s.role}}
	if s.public {
		server.IPv4 = addr(fmt.Sprint("100.65.1.", id-9000))
	}
	for _, network := range s.networks {
		server.PrivateNet = append(server.PrivateNet, hetznersim.ServerNetwork{Network: network, IP: addr(fmt.Sprint("10.0.0.", id-9000))})
	}
	return server
}

// works reports whether the project was built so that the balancer can have the target.
func works(target balancer.Target, b hetznersim.Balancer) bool {
	switch server := cloudServers[target.Server]; {
	case target.Private() && b.Network == 0, !target.Private() && b.PrivateOnly, slices.Contains(refusedIPs, target.IP):
		return false
	case target.Server != 0 && target.UsePrivateIP:
		return slices.Contains(server.networks, b.Network)
	case target.Server != 0:
		return server.public
	default:
		return !target.IP.IsPrivate() || vSwitches[b.Network].Contains(target.IP)
	}
}

func node(name string, internal, external []string) *corev1.Node {
	return fixtures.Node(name, fixtures.InternalIPs(internal...), fixtures.ExternalIPs(external...))
}

func robotIPs(i int) (internal, external string) {
	return fmt.Sprint("10.1.0.", i+2), fmt.Sprint("100.64.0.", i+2)
}

// robots returns plain Robot nodes.
func robots(first, count int) []*corev1.Node {
	var nodes []*corev1.Node
	for i := first; i < first+count; i++ {
		internal, external := robotIPs(i)
		nodes = append(nodes, node(fmt.Sprint("robot-", i), []string{internal}, []string{external}))
	}
	return nodes
}

func cloudNode(id int64) *corev1.Node {
	return fixtures.Node(fmt.Sprint("cloud-", id), fixtures.ProviderID(fmt.Sprint("hcloud://", id)))
}

var oddNodes = []*corev1.Node{
	cloudNode(9101),
	node("refused", []string{"10.1.9.1"}, []string{"100.64.9.1"}),
	cloudNode(9102), cloudNode(9103), cloudNode(9104), cloudNode(missingServer),
	node("outside-the-vswitch", []string{"10.9.0.1"}, []string{"100.64.1.1"}),
	node("public-internal-ip", []string{"100.64.1.2"}, []string{"100.64.1.2"}),
	node("private-external-ip", []string{"10.1.1.3"}, []string{"10.1.1.3"}),
	node("no-external-ip", []string{"10.1.1.4"}, nil),
	node("second-address-works", []string{"10.9.0.5", "10.1.1.5"}, []string{"100.64.9.2", "100.64.1.5"}),
}
