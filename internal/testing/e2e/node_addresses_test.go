package e2e

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

var onListServers = hetznersim.Ops(hetznersim.OpListServers)

// addServer adds a cloud server in the network, with the addresses 198.51.100.n,
// 2001:db8:n::/64 and 10.0.0.n, and the alias 10.0.1.n.
func (w *world) addServer(name string, n int) int64 {
	w.t.Helper()
	ip := func(prefix string) netip.Addr { return netip.MustParseAddr(fmt.Sprint(prefix, n)) }
	server, err := w.sim.AddServer(hetznersim.Server{
		Name: name, IPv4: ip("198.51.100."), IPv6: netip.MustParsePrefix(fmt.Sprintf("2001:db8:%d::/64", n)),
		PrivateNet: []hetznersim.ServerNetwork{{Network: w.networkID, IP: ip("10.0.0."), AliasIPs: []netip.Addr{ip("10.0.1.")}}},
	})
	w.must(err)
	return server.ID
}

// addAgent adds a node as k3s registers it: with an InternalIP only.
func (w *world) addAgent(n int, internalIP string) {
	w.t.Helper()
	w.addNode(n, fixtures.ProviderID("k3s://"+nodeName(n)), fixtures.InternalIPs(internalIP), fixtures.ExternalIPs())
}

func TestCloudServerIsFoundByItsAddress(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		providerID, serverName string
		internal, external     []string
		inNetwork              bool
	}{
		"private address":                   {"k3s://agent", "a", []string{"10.0.0.70"}, nil, true},
		"alias":                             {"rke2://agent", "a", []string{"10.0.1.70"}, nil, true},
		"public InternalIP in a network":    {"", "a", []string{"198.51.100.70"}, nil, true},
		"VPN address in a network":          {"", "a", []string{"192.168.7.1"}, []string{"198.51.100.70"}, true},
		"IPv6 address in a network":         {"", "a", []string{"2001:db8:70::1"}, nil, true},
		"ExternalIP":                        {"k3s://agent", "a", []string{"10.0.0.70"}, []string{"198.51.100.70"}, false},
		"public InternalIP":                 {"k3s://agent", "a", []string{"198.51.100.70"}, nil, false},
		"private address and the same name": {"k3s://agent", nodeName(3), []string{"10.0.0.70"}, nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deleteNode(2)
			cloud := hetznersim.Target{Server: w.addServer(c.serverName, 70), UsePrivateIP: c.inNetwork}
			w.addNode(3, fixtures.ProviderID(c.providerID), fixtures.InternalIPs(c.internal...), fixtures.ExternalIPs(c.external...))
			robot := hetznersim.IPTarget(public(1)[0])
			if c.inNetwork {
				robot = hetznersim.IPTarget(private(1)[0])
				w.start(onNetwork)
			} else {
				w.start()
			}
			web := w.create("web")
			web.wantAllTargets(robot, cloud)
			web.wantReady()
			w.wantIdleCost()

			w.wantNoWrites(func() { w.restart() })
			w.wantWritesOf(func() { w.create("api").wantAllTargets(robot, cloud) }, hetznersim.OpCreateBalancer)

			w.deleteNode(3)
			web.wantAllTargets(robot)
			web.wantReady()
			web.wantNoWarnings()
		})
	}
}

func TestClusterOfCloudServersFollowsItsNodesAndItsNetwork(t *testing.T) {
	t.Parallel()
	for _, prefix := range []string{"10.0.0.", "198.51.100."} {
		t.Run(prefix, func(t *testing.T) {
			w := newWorld(t)
			w.deleteNode(1)
			w.deleteNode(2)
			first := w.addServer("a", 70)
			w.addAgent(3, prefix+"70")
			w.start()
			web := w.create("web", fixtures.Annotations("lb-network", network))

			second := w.addServer("b", 71)
			w.addAgent(4, prefix+"71")
			w.awaitHealthRead()
			web.wantAllTargets(hetznersim.Target{Server: first, UsePrivateIP: true}, hetznersim.Target{Server: second, UsePrivateIP: true})

			w.must(w.sim.DeleteServer(second))
			second = w.addServer("b", 71)
			w.wait(resync)
			web.wantAllTargets(hetznersim.Target{Server: first, UsePrivateIP: true}, hetznersim.Target{Server: second, UsePrivateIP: true})

			web.edit(fixtures.WithoutAnnotations("lb-network"))
			w.restart()
			web.wantAllTargets(hetznersim.Target{Server: first}, hetznersim.Target{Server: second})
			web.wantReady()
			web.wantNoWarnings()
		})
	}
}

func TestPrivateAddressOfAnotherNetworkIdentifiesNoServer(t *testing.T) {
	w := newWorld(t)
	w.addServer("database", 70)
	w.addAgent(3, "10.0.0.70")
	w.start()
	web := w.create("web")
	web.wantAllTargets(ipTargets(public(1, 2))...)
	web.wantEvent(notice.NodeWithoutAddress, nodeName(3), "robotlb/lb-network")
	w.wantIdleCost()

	// The list of servers is cached by now, and lacks this one.
	late := w.addServer("late", 71)
	w.addAgent(4, "198.51.100.71")
	web.wantAllTargets(append(ipTargets(public(1, 2)), hetznersim.Target{Server: late})...)
}

func TestNodeIsNotMistakenForAnotherServerThatHasOneOfItsAddresses(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		serverName string
		internal   string
		external   []string
	}{
		"behind a NAT gateway":                {"a", "10.0.0.70", []string{"198.51.100.71"}},
		"private address of another, by name": {"Node-3", "10.0.0.71", []string{"198.51.100.70"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deleteNode(1)
			w.deleteNode(2)
			own := w.addServer(c.serverName, 70)
			w.addServer("other", 71)
			w.addNode(3, fixtures.InternalIPs(c.internal), fixtures.ExternalIPs(c.external...))
			w.start(onNetwork)
			w.create("web").wantAllTargets(hetznersim.Target{Server: own, UsePrivateIP: true})
		})
	}
}

func TestNetworkWithTheSameRangeDoesNotLeadToAnUnrelatedServer(t *testing.T) {
	w := newWorld(t)
	other, err := w.sim.AddNetwork(hetznersim.Network{
		Name: "other", Range: netip.MustParsePrefix("10.0.0.0/16"), Subnets: []hetznersim.Subnet{{Range: netip.MustParsePrefix("10.0.0.0/24"), Zone: "eu-central"}},
	})
	w.must(err)
	_, err = w.sim.AddServer(hetznersim.Server{Name: "database", PrivateNet: []hetznersim.ServerNetwork{{Network: other.ID, IP: netip.MustParseAddr("10.0.0.70")}}})
	w.must(err)
	w.addServer("a", 70)
	w.addNode(3, fixtures.InternalIPs("10.0.0.70"), fixtures.ExternalIPs("198.51.100.70"))
	w.start()
	web := w.create("web", fixtures.Annotations("lb-network", "other"))
	web.wantAllTargets()
	web.wantEvent(notice.TargetRefused, nodeName(3), "attach the cloud server")
}

func TestRobotNodesCostNoListOfServers(t *testing.T) {
	w := start(t)
	w.addServer("database", 70)
	w.addNode(3, fixtures.ProviderID("k3s://robot"))
	web, api := w.create("web"), w.create("api", fixtures.Annotations("lb-network", network))
	w.restart()
	w.deleteNode(1)
	w.wait(resync)
	web.wantServed(public(2, 3))
	api.wantServed(private(2, 3))
	equal(t, "reads of servers", w.sim.Count(onListServers), 0)
}

func TestUnusableRobotNodeBesideProviderIDsCostsNoIdleListOfServers(t *testing.T) {
	w := newWorld(t)
	w.addNode(3, fixtures.ProviderID("hcloud://"+idText(w.addServer("a", 70))))
	w.refuseTarget(public(2), hetznersim.CodeIPNotOwned)
	w.start()
	w.create("web").wantCondition(notice.TargetRefused, nodeName(2))
	equal(t, "idle reads of servers", len(w.requests(func() { w.wait(resync) }, onListServers)), 0)
}

func TestCloudServersThatGetNoSlotCostNoIdleListOfServers(t *testing.T) {
	w := newWorld(t)
	for n := 3; n < 30; n++ {
		w.addServer(nodeName(n), 70+n)
		w.addAgent(n, fmt.Sprint("10.0.0.", 70+n))
	}
	w.start(onNetwork)
	w.create("web").wantEvent(notice.TooManyTargets)
	w.wantIdleCost()
}

func TestNoAdviceIsToChangeAProviderID(t *testing.T) {
	w := newWorld(t)
	w.addAgent(3, "10.0.0.99")
	w.addAgent(4, public(4)[0])
	w.refuseTarget(public(4), hetznersim.CodeCloudResourceIPNotAllowed)
	w.addNode(5, fixtures.ProviderID("hcloud://999999"))
	w.start(onNetwork)
	web := w.create("web")
	web.wantTargets(private(1, 2))
	warnings := web.events(notice.TargetRefused)
	equal(t, "warnings", len(warnings), 3)
	for _, warning := range warnings {
		if strings.Contains(warning.Note, "provider ID") || !strings.Contains(warning.Note, "project") {
			t.Errorf("the advice should be about the project, and not the provider ID: %s", warning.Note)
		}
	}
}

func TestPublicInternalIPIsTheTargetWithoutANetwork(t *testing.T) {
	w := start(t)
	w.addAgent(3, public(3)[0])
	web := w.create("web")
	web.wantServed(public(1, 2, 3))
	web.wantNoWarnings()
	equal(t, "reads of servers", w.sim.Count(onListServers), 0)
}

func TestCloudNodeWithoutIPv4AffectsNothingElse(t *testing.T) {
	variants := map[string]hetznersim.Switches{
		"missing_ipv4":              {ServerWithoutIPv4IsMissingIPv4: true},
		"missing_ipv4 in an action": {ServerWithoutIPv4IsMissingIPv4: true, TargetRefusalFailsAction: true},
	}
	underSwitches(t, variants, func(t *testing.T, w *world) {
		server, err := w.sim.AddServer(hetznersim.Server{})
		w.must(err)
		w.addNode(3, fixtures.ProviderID("hcloud://"+idText(server.ID)))
		w.start()
		web := w.create("web")
		web.wantAllTargets(ipTargets(public(1, 2))...)
		web.wantIngress(web.address())
		web.wantCondition(notice.TargetRefused, nodeName(3), "public IPv4 address")
		web.wantNoEvent(notice.SyncLoadBalancerFailed)
	})
}
