package e2e

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// heldCost is the most that a held change may cost in an hour: the balancers once a minute, and for a
// network move the networks and the servers every three minutes.
const heldCost = 60 + 2*20

// networkChange is an edit that gives a balancer the other kind of target, for good or for a while.
type networkChange struct {
	before, edit fixtures.ServiceOption
	// blocked is the kind of target that the change needs next.
	blocked            func(hetznersim.Target, int) bool
	old, tried, wanted func(...int) []string
}

var (
	inNetwork = fixtures.Annotations("lb-network", network)

	networkChanges = map[string]networkChange{
		"public to private": {fixtures.Annotations(), inNetwork, privateTargets, public, private, private},
		"private to public": {inNetwork, fixtures.WithoutAnnotations("lb-network"), publicTargets, private, public, public},
		"another address":   {inNetwork, fixtures.Annotations("lb-private-ip", "10.0.0.60"), publicTargets, private, public, private},
	}
)

func TestOldTargetsStayUntilANewOneIsHealthy(t *testing.T) {
	t.Parallel()
	for name, change := range networkChanges {
		t.Run(name, func(t *testing.T) {
			w := startWithChecks(t, 2)
			web := w.create("web", change.before)
			w.wait(time.Minute)

			web.edit(change.edit)
			w.wait(checkTime - 10*time.Second)
			web.wantTargets(slices.Concat(change.old(1, 2), change.tried(1, 2)))
			web.wantCondition(notice.Progressing, "health check")
			web.wantHealth(notice.TargetsHealthy)

			w.wantCost("the rest", 40, func() { w.wait(2 * time.Minute) })
			web.wantServed(change.wanted(1, 2))
			web.wantHealth(notice.TargetsHealthy)
			web.wantNoWarnings()
			w.wantIdleCost()
		})
	}
}

func TestChangeBehindAFirewallIsHeldUntilThatOpens(t *testing.T) {
	t.Parallel()
	for name, change := range networkChanges {
		for mode, option := range map[string]fixtures.ServiceOption{"not graceful": notGraceful, "graceful": fixtures.Annotations()} {
			t.Run(name+", "+mode, func(t *testing.T) {
				w := startWithChecks(t, 2)
				w.firewall(change.blocked)
				web := w.createRunning("web", []int{1}, change.before, option)
				w.guardTraffic(web.balancer().ID)
				wantHeld := func() {
					t.Helper()
					source := web.address()
					if ipTargets(change.tried(1))[0].Private() {
						source = web.balancer().PrivateIP.String()
					}
					web.wantCondition(notice.ChangeHeldBack, "keeps its previous targets", "from "+source, "firewall")
					equal(t, "a target answers", w.forwards(web.balancer()), true)
					web.wantIngress(web.address())
				}

				w.instantly(func() { web.edit(change.edit) })
				w.advance(70 * time.Second)
				wantHeld()
				web.wantEvent(notice.ChangeHeldBack, change.tried(1)[0])
				w.wantNoWrites(func() {
					w.wait(2 * time.Minute)
					w.wantCost("a quarter of an hour on hold", heldCost/4+2, func() { w.wait(time.Hour / 4) })
					equal(t, "warnings", web.times(notice.ChangeHeldBack), 1)
					w.restart()
				})
				wantHeld()

				w.addNode(3)
				web.rollTo(1, 3)
				equal(t, "a target answers once the Pod has moved", w.forwards(web.balancer()), true)
				w.wait(2 * time.Minute)
				wantHeld()

				w.firewall(nil)
				w.wait(4 * time.Minute)
				web.wantReady()
				web.wantHealth(notice.TargetsHealthy)
				targets := web.balancer().TargetIPs()
				if !slices.Contains(targets, change.wanted(3)[0]) || len(slices.DeleteFunc(targets, func(ip string) bool { return slices.Contains(change.wanted(1, 2, 3), ip) })) > 0 {
					t.Errorf("the targets are %v", web.balancer().TargetIPs())
				}
				web.wantNoEvent(notice.NoHealthyTargets)
				w.wantIdleCost()
			})
		}
	}
}

func TestHeldChangeCanBeUndone(t *testing.T) {
	w := startWithChecks(t, 2)
	w.firewall(privateTargets)
	web := w.create("web")
	w.wait(time.Minute)
	was := web.balancer()
	w.guardTraffic(was.ID)
	web.edit(inNetwork)
	w.wait(2 * time.Minute)
	web.wantCondition(notice.ChangeHeldBack)

	web.edit(fixtures.WithoutAnnotations("lb-network"))
	web.wantReady()
	w.wantUntouched(was)
}

func TestNetworkChangeGivesNoNewTargetToANodeWithoutAPod(t *testing.T) {
	t.Parallel()
	for name, change := range networkChanges {
		t.Run(name, func(t *testing.T) {
			w := startWithChecks(t, 3)
			web := w.createRunning("web", []int{1}, change.before)
			w.guardTraffic(web.balancer().ID)
			web.edit(change.edit)
			w.wait(time.Minute)
			web.wantReady()

			// Hetzner may use a new target before it has checked it.
			web.wantTargets(change.wanted(1))
			web.rollTo(1, 2)
			web.wantServed(change.wanted(1, 2))
			web.wantNoWarnings()
		})
	}
}

func TestBalancerTurnsPrivateWithoutAGap(t *testing.T) {
	w := startWithChecks(t, 2)
	db := w.create("db")
	w.wait(time.Minute)
	w.guardTraffic(db.balancer().ID)
	db.edit(inNetwork, saysPrivate)
	w.wait(3 * time.Minute)
	db.wantReady()
	db.wantTargets(private(1, 2))
	equal(t, "private only", db.balancer().PrivateOnly, true)
}

func TestMoveWhosePublicDetourIsBlockedGoesOnWithConsent(t *testing.T) {
	w := startWithChecks(t, 2, onNetwork)
	w.firewall(publicTargets)
	web := w.create("web")
	w.wait(time.Minute)
	web.edit(fixtures.Annotations("lb-private-ip", "10.0.0.60"))
	w.wait(2 * time.Minute)
	web.wantCondition(notice.ChangeHeldBack, "firewall")

	web.edit(fixtures.Annotations("allow-interruption", "true"))
	w.wait(2 * time.Minute)
	equal(t, "private address", web.balancer().PrivateIP, netip.MustParseAddr("10.0.0.60"))
	web.wantServed(private(1, 2))
	w.wantIdleCost()
}

func TestCloudServersChangeAddressOnlyWhileOneStaysHealthy(t *testing.T) {
	w := startWithChecks(t, 2)
	var viaPublic, viaPrivate []hetznersim.Target
	for _, n := range []int{3, 4, 5} {
		ip := fmt.Sprint("10.0.0.7", n)
		server, err := w.sim.AddServer(hetznersim.Server{
			Name: nodeName(n), IPv4: netip.MustParseAddr(public(n)[0]),
			PrivateNet: []hetznersim.ServerNetwork{{Network: w.networkID, IP: netip.MustParseAddr(ip)}},
		})
		w.must(err)
		w.addNode(n, fixtures.ProviderID("hcloud://"+idText(server.ID)), fixtures.InternalIPs(ip), fixtures.Label("pool", "cloud"))
		viaPublic, viaPrivate = append(viaPublic, hetznersim.Target{Server: server.ID}), append(viaPrivate, hetznersim.Target{Server: server.ID, UsePrivateIP: true})
	}
	w.firewall(privateTargets)
	web := w.create("web", fixtures.Annotations("node-selector", "pool=cloud"))
	w.wait(time.Minute)
	web.wantAllTargets(viaPublic...)
	w.guardTraffic(web.balancer().ID)

	web.edit(inNetwork)
	w.wait(2 * time.Minute)
	web.wantCondition(notice.ChangeHeldBack, "firewall")
	equal(t, "servers that were switched", len(slices.DeleteFunc(web.balancer().Targets, func(t hetznersim.Target) bool { return !t.Private() })), 1)
	w.wantNoWrites(func() {
		w.wantCost("an hour on hold", heldCost, func() { w.wait(time.Hour) })
		w.restart()
	})

	w.firewall(nil)
	w.wait(3 * time.Minute)
	web.wantReady()
	web.wantAllTargets(viaPrivate...)
	w.wantIdleCost()
}

func TestNodesThatTheSelectorDropsStayUntilANewOneIsHealthy(t *testing.T) {
	w := startWithChecks(t, 2)
	web := w.create("web")
	w.wait(time.Minute)
	w.guardTraffic(web.balancer().ID)
	w.firewall(targetsAt(public(3)))
	w.together(func() {
		w.addNode(3, fixtures.Label("pool", "edge"))
		web.edit(fixtures.Annotations("node-selector", "pool=edge"))
	})
	w.wait(time.Minute)
	web.wantTargets(public(1, 2, 3))
	web.wantCondition(notice.ChangeHeldBack, public(3)[0])

	w.firewall(nil)
	w.wait(2 * time.Minute)
	web.wantServed(public(3))
}

func TestChangeStaysHeldThroughAnOutageAndANotReadyNode(t *testing.T) {
	w := startWithChecks(t, 2)
	w.firewall(privateTargets)
	web := w.create("web")
	w.wait(time.Minute)
	web.edit(inNetwork)
	w.wait(2 * time.Minute)

	// The old targets fail for a while too, and are all that works afterwards.
	w.editNode(1, fixtures.NotReady)
	w.firewall(everything)
	w.wait(3 * time.Minute)
	web.wantHealth(notice.NoHealthyTargets)
	w.editNode(1, fixtures.Ready)
	w.firewall(privateTargets)
	w.wait(checkTime + resync)
	equal(t, "a target answers", w.forwards(web.balancer()), true)
	web.wantCondition(notice.ChangeHeldBack)
}

func TestSolePodThatIsReplacedDuringAHeldChangeIsServedAgain(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string][]string{"not graceful": {"ROBOTLB_DEFAULT_GRACEFUL=false"}, "graceful": nil} {
		t.Run(name, func(t *testing.T) {
			w := startWithChecks(t, 2, settings...)
			w.firewall(privateTargets)
			web := w.createRunning("web", []int{1})
			web.edit(inNetwork)
			w.wait(2 * time.Minute)

			web.runsOn()
			w.wait(2 * time.Minute)
			web.runsOn(2)
			w.wait(2 * time.Minute)
			equal(t, "a target answers", w.forwards(web.balancer()), true)
			web.wantCondition(notice.ChangeHeldBack)
		})
	}
}
