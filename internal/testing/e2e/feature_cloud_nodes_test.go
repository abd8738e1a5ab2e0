package e2e

import (
	"net/netip"
	"testing"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// cloudServerIP is the cloud server's address in the network.
const cloudServerIP = "10.0.0.70"

// addCloudServer adds a server that has a public address, and is in the given networks.
func (w *world) addCloudServer(networks ...int64) int64 {
	w.t.Helper()
	server := hetznersim.Server{Name: "cloud", IPv4: netip.MustParseAddr("198.51.100.70")}
	for _, id := range networks {
		server.PrivateNet = append(server.PrivateNet, hetznersim.ServerNetwork{Network: id, IP: netip.MustParseAddr(cloudServerIP)})
	}
	server, err := w.sim.AddServer(server)
	w.must(err)
	return server.ID
}

func TestFeatureMixedCluster(t *testing.T) {
	w := newWorld(t)
	cloud := w.addCloudServer(w.networkID)
	w.editNode(2, fixtures.ProviderID("hcloud://bm-321"))
	w.start()
	web := w.create("web")
	robots := func(ips []string, others ...hetznersim.Target) []hetznersim.Target {
		return append(others, hetznersim.IPTarget(ips[0]), hetznersim.IPTarget(ips[1]))
	}

	w.addNode(3, fixtures.ProviderID("hcloud://"+idText(cloud)), fixtures.InternalIPs(cloudServerIP))
	web.wantAllTargets(robots(public(1, 2), hetznersim.Target{Server: cloud})...)
	w.wantIdleCost()
	equal(t, "reads of servers", w.sim.Count(hetznersim.Ops(hetznersim.OpListServers)), 0)

	web.edit(fixtures.Annotations("lb-network", network))
	w.awaitNewTargets()
	inNetwork := robots(private(1, 2), hetznersim.Target{Server: cloud, UsePrivateIP: true})
	web.wantAllTargets(inNetwork...)
	w.wantIdleCost()

	var api *service
	w.wantWritesOf(func() { api = w.create("api", fixtures.Annotations("lb-network", network)) }, hetznersim.OpCreateBalancer)
	api.wantAllTargets(inNetwork...)

	web.edit(fixtures.WithoutAnnotations("lb-network"))
	w.awaitNewTargets()
	web.wantAllTargets(robots(public(1, 2), hetznersim.Target{Server: cloud})...)

	w.deleteNode(3)
	web.wantAllTargets(robots(public(1, 2))...)
	api.wantAllTargets(robots(private(1, 2))...)
	web.wantReady()
	web.wantNoWarnings()
}

func TestFeatureHandMadeServerTargetStaysUntilThereWasACloudNode(t *testing.T) {
	w := newWorld(t)
	cloud := w.addCloudServer()
	w.deleteNode(2)
	w.start()
	web := w.create("web")
	robot, server, selector := hetznersim.IPTarget(public(1)[0]), hetznersim.Target{Server: cloud}, hetznersim.Target{Selector: "role=spare"}
	web.tamper(func(b *hetznersim.Balancer) { b.Targets = append(b.Targets, server, selector) })
	w.wantIdleCost()
	web.wantAllTargets(robot, server, selector)

	w.addNode(3, fixtures.ProviderID("hcloud://"+idText(cloud)))
	w.deleteNode(3)
	web.wantAllTargets(robot, selector)

	web.tamper(func(b *hetznersim.Balancer) { b.Targets = append(b.Targets, server) })
	w.wait(resync)
	web.wantAllTargets(robot, selector)
}

func TestFeatureUnreachableCloudNodeAffectsNothingElse(t *testing.T) {
	w := newWorld(t)
	outside := w.addCloudServer()
	w.addNode(3, fixtures.ProviderID("hcloud://"+idText(outside)))
	w.addNode(4, fixtures.ProviderID("hcloud://999999"))
	w.start(onNetwork)

	web := w.create("web")
	web.wantAllTargets(hetznersim.IPTarget(private(1)[0]), hetznersim.IPTarget(private(2)[0]))
	web.wantIngress(web.address())
	web.wantCondition(notice.TargetRefused)
	web.wantEvent(notice.TargetRefused, nodeName(3))
	web.wantEvent(notice.TargetRefused, nodeName(4))
}

func TestFeatureOnlyCloudNodeChangesAddressOnlyWithConsent(t *testing.T) {
	w := newWorld(t)
	cloud := w.addCloudServer(w.networkID)
	w.addNode(3, fixtures.ProviderID("hcloud://"+idText(cloud)), fixtures.Label("pool", "cloud"))
	w.start()
	web := w.create("web", fixtures.Annotations("node-selector", "pool=cloud"))

	web.edit(fixtures.Annotations("lb-network", network))
	web.wantCondition(notice.ChangeHeldBack, nodeName(3), "robotlb/allow-interruption")
	web.wantAllTargets(hetznersim.Target{Server: cloud})

	w.allowNoTargets()
	web.edit(fixtures.Annotations("allow-interruption", "true"))
	web.wantReady()
	web.wantAllTargets(hetznersim.Target{Server: cloud, UsePrivateIP: true})
}
