package e2e

import (
	"net/netip"
	"testing"
	"time"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// In all of these, the world itself fails the test if a balancer is ever without targets.

var detachVariants = map[string]hetznersim.Switches{
	"detach refused with targets": {DetachRefusedWithTargets: true, EffectAtEnd: true},
	"network lingers":             {NetworkLingers: 20 * time.Second},
}

func TestFeatureNetworkIsJoinedChangedAndLeft(t *testing.T) {
	underSwitches(t, detachVariants, func(t *testing.T, w *world) {
		other, err := w.sim.AddNetwork(hetznersim.RobotNetwork("other"))
		w.must(err)
		w.start()
		web := w.create("web")
		address := web.address()

		for _, stage := range []struct {
			edit    fixtures.ServiceOption
			network int64
			targets []string
		}{
			{fixtures.Annotations("lb-network", network), w.networkID, private(1, 2)},
			{fixtures.Annotations("lb-network", idText(other.ID)), other.ID, private(1, 2)},
			{fixtures.WithoutAnnotations("lb-network"), 0, public(1, 2)},
		} {
			web.edit(stage.edit)
			w.wait(time.Minute)
			equal(t, "network", web.balancer().Network, stage.network)
			web.wantServed(stage.targets)
			web.wantIngress(address)
			w.wantIdleCost()
		}
	})
}

func TestFeaturePrivateAddressIsSetChangedAndRemoved(t *testing.T) {
	underSwitches(t, detachVariants, func(t *testing.T, w *world) {
		w.start(onNetwork)
		web := w.create("web", fixtures.Annotations("lb-private-ip", "10.0.0.50", "lb-publish-private-ip", "true"))
		address := web.address()
		web.wantIngress(address, "10.0.0.50")

		web.edit(fixtures.Annotations("lb-private-ip", "10.0.0.60"))
		w.wait(time.Minute)
		web.wantReady()
		web.wantIngress(address, "10.0.0.60")
		web.wantTargets(private(1, 2))
		w.wantIdleCost()

		w.wantNoWrites(func() { web.edit(fixtures.WithoutAnnotations("lb-private-ip")) })
		web.wantReady()
	})
}

func TestFeatureSubnet(t *testing.T) {
	w := newWorld(t)
	w.addSpareSubnet()
	w.start(onNetwork)
	web := w.create("web", fixtures.Annotations("lb-subnet", spareSubnet))
	wantWithin(t, web.balancer().PrivateIP, spareSubnet)
	web.wantServed(private(1, 2))
	w.wantIdleCost()

	web.edit(fixtures.Annotations("lb-subnet", "10.0.0.0/16"))
	w.wait(time.Minute)
	wantWithin(t, web.balancer().PrivateIP, "10.0.0.0/16")
	web.wantServed(private(1, 2))

	w.wantNoWrites(func() { web.edit(fixtures.WithoutAnnotations("lb-subnet")) })
	web.wantReady()
	web.wantNoWarnings()
}

func TestFeatureUnusablePlaceDetachesNothing(t *testing.T) {
	w := newWorld(t)
	w.addCloudServer(w.networkID)
	w.start(onNetwork)
	w.create("holder", fixtures.Annotations("lb-private-ip", "10.0.0.50"))
	web := w.create("web")

	for _, bad := range []struct {
		key, value string
		reason     notice.Reason
		why        string
	}{
		{"lb-private-ip", "10.0.0.50", notice.NetworkUnusable, "taken by the balancer"},
		{"lb-private-ip", cloudServerIP, notice.NetworkUnusable, "taken by the server"},
		{"lb-private-ip", "10.0.0.1", notice.NetworkUnusable, "gateway"},
		{"lb-private-ip", "10.1.0.99", notice.NetworkUnusable, "a cloud subnet"},
		{"lb-subnet", "10.9.0.0/24", notice.NetworkUnusable, "a cloud subnet"},
		{"lb-network", "missing", notice.NetworkNotFound, "robotlb/lb-network"},
	} {
		w.wantNoWrites(func() {
			web.edit(fixtures.Annotations(bad.key, bad.value))
			web.wantFailure(bad.reason, bad.value, bad.why)
			web.wantIngress(web.address())
			web.edit(fixtures.WithoutAnnotations(bad.key))
		})
		web.wantReady()
	}
}

func TestFeatureMoveWithoutABridgeWaitsForConsent(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*world) fixtures.ServiceOption{
		"private-only": func(*world) fixtures.ServiceOption { return fixtures.Annotations("lb-public-interface", "false") },
		"no ExternalIPs": func(w *world) fixtures.ServiceOption {
			w.editNode(1, fixtures.ExternalIPs())
			w.editNode(2, fixtures.ExternalIPs())
			return fixtures.Annotations()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, onNetwork)
			db := w.create("db", prepare(w), fixtures.Annotations("lb-private-ip", "10.0.0.50"))
			before := db.balancer()

			w.wantNoWrites(func() { db.edit(fixtures.Annotations("lb-private-ip", "10.0.0.60")) })
			db.wantCondition(notice.ChangeHeldBack, "10.0.0.50", "robotlb/allow-interruption")
			db.wantEvent(notice.ChangeHeldBack, "robotlb/allow-interruption")
			w.wantNoWrites(func() { w.wait(resync) })
			w.addNode(3, fixtures.ExternalIPs())
			db.wantTargets(private(1, 2, 3))

			w.allowNoTargets()
			w.atEveryStep("the public interface stays as it is", func(b hetznersim.Balancer) bool { return b.PrivateOnly == before.PrivateOnly })
			db.edit(fixtures.Annotations("allow-interruption", "true"))
			db.wantReady()
			equal(t, "balancer", db.balancer().ID, before.ID)
			equal(t, "private address", db.balancer().PrivateIP, netip.MustParseAddr("10.0.0.60"))
			db.wantTargets(private(1, 2, 3))
			w.wantIdleCost()
		})
	}
}
