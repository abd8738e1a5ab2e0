package e2e

import (
	"testing"
	"time"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// wantClosed checks that the balancer is still there and public, and that no client can reach the Service through it.
func (s *service) wantClosed(was hetznersim.Balancer) {
	s.t.Helper()
	now, _ := s.w.sim.Balancer(was.ID)
	equal(s.t, "address of "+was.Name, now.IPv4.Addr, was.IPv4.Addr)
	equal(s.t, "private-only", now.PrivateOnly, false)
	equal(s.t, "ports that lead to "+s.key.Name, s.portsOn(now), nil)
}

func TestABalancerWithoutANetworkClosesItsPortsToBePrivate(t *testing.T) {
	w := start(t)
	db := w.create("db", fixtures.Ports(5432, 9187))
	was := db.balancer()

	db.edit(saysPrivate)
	w.restart()
	db.wantFailure(notice.ConflictingSettings, "no network", "no port is open")
	db.wantClosed(was)
	db.wantIngress()

	db.edit(saysPublic)
	db.wantReadyAt(was, 5432, 9187)
	db.wantNoEvent(notice.AddressChanged)

	db.edit(saysPrivate)
	db.edit(onlyInner)
	db.wantReady()
	db.wantListeners(5432, 9187)
	db.wantIngress(db.balancer().PrivateIP.String())
}

func TestAPublicPortThatFailsToCloseDoesNotFollowAPrivateService(t *testing.T) {
	w := start(t)
	db := w.create("db")
	was := db.balancer()

	w.answerWith(hetznersim.CodeInvalidInput, hetznersim.Ops(hetznersim.OpDeleteService))
	// A target that has to go makes the listeners move first.
	w.together(func() {
		db.edit(saysPrivate, fixtures.NodePorts(freedPort))
		w.deleteNode(2)
	})
	w.wait(resync)
	equal(t, "the listener's nodePort", db.balancer().Services[0].DestinationPort, was.Services[0].DestinationPort)
}

func TestPortsCloseWhileHetznerKeepsTheInterfaceOn(t *testing.T) {
	w := start(t, onNetwork)
	db := w.create("db")
	was := db.balancer()

	lift := w.answerWith(hetznersim.CodeServerError, hetznersim.Ops(hetznersim.OpDisablePublicInterface))
	db.edit(saysPrivate)
	db.wantClosed(was)

	lift()
	w.advance(resync)
	db.wantReady()
	db.wantListeners(80)
	equal(t, "private-only", db.balancer().PrivateOnly, true)
}

func TestPortsCloseWhileATargetKeepsTheBalancerPublic(t *testing.T) {
	w := start(t, onNetwork)
	db := w.create("db")
	db.tamper(func(b *hetznersim.Balancer) { b.Targets = append(b.Targets, hetznersim.Target{Selector: "role=edge"}) })
	was := db.balancer()

	db.edit(saysPrivate)
	db.wantCondition(notice.ChangeHeldBack, "role=edge")
	db.wantClosed(was)
}

func TestTheInterfaceGoesOffOnceThePrivateTargetsHaveHadTheirTime(t *testing.T) {
	w := startWithChecks(t, 2)
	db := w.create("db")
	w.advance(2 * checkTime)
	w.firewall(privateTargets)

	db.edit(onlyInner)
	equal(t, "private-only before the checks", db.balancer().PrivateOnly, false)
	db.wantListeners(80)

	w.advance(90 * time.Second)
	equal(t, "private-only after the checks", db.balancer().PrivateOnly, true)
	db.wantTargets(private(1, 2))
	db.wantHealth(notice.NoHealthyTargets)
}

func TestAMemberThatTurnsPrivateLosesOnlyItsOwnPublicPorts(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"founder", "joiner"} {
		t.Run(name, func(t *testing.T) {
			w := start(t, onNetwork)
			db, web := w.member("a", 5432), w.member("b", 443)
			dbPort, webPort := 5432, 443
			if name == "joiner" {
				db, web, dbPort, webPort = web, db, webPort, dbPort
			}
			was, release := web.balancer(), web.keepsListener(webPort)

			db.edit(saysPrivate)
			w.restart()
			db.wantFailure(notice.SharingRefused, "ports are closed")
			db.wantClosed(was)
			db.wantIngress()
			web.wantReadyAt(was, webPort)

			rival := w.member("rival", dbPort)
			rival.wantCondition(notice.PortTaken)
			rival.delete()
			db.edit(saysPublic)
			db.wantReadyAt(was, dbPort)

			db.edit(saysPrivate)
			release()
			web.edit(saysPrivate)
			db.wantReadyAt(web.balancer(), dbPort)
			equal(t, "private-only", db.balancer().PrivateOnly, true)
		})
	}
}

func TestAMemberWithClosedPortsMovesToAPrivateBalancer(t *testing.T) {
	w := start(t, onNetwork)
	web, db := w.member("web", 443), w.member("db", 5432)
	was := web.balancer()

	db.edit(saysPrivate)
	db.edit(unshared, mayMove)
	w.advance(resync)
	db.wantReady()
	db.wantIngress(db.balancer().PrivateIP.String())
	db.wantClosed(was)
	web.wantReadyAt(was, 443)
}

func TestAPauseKeepsPublicPortsOpenUntilItEnds(t *testing.T) {
	w := start(t)
	db := w.create("db")
	was := db.balancer()

	w.wantNoWrites(func() { db.edit(fixtures.Annotations("paused", "true"), saysPrivate) })
	db.wantIngress(db.address())

	db.edit(fixtures.WithoutAnnotations("paused"))
	db.wantClosed(was)
}

func TestClosedPortsStayClosedWhenTheAnnotationIsLost(t *testing.T) {
	t.Parallel()
	for name, placement := range map[string]fixtures.ServiceOption{"alone": unshared, "shared": sharing("edge")} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			w.member("web", 443)
			db := w.create("db", fixtures.Ports(5432), placement)
			was := db.balancer()

			db.edit(saysPrivate)
			db.edit(fixtures.WithoutAnnotations("lb-public-interface"))
			w.restart()
			db.wantClosed(was)
			db.wantIngress()
			db.wantWarning("private so far", `lb-public-interface: "true"`)

			db.edit(saysPublic)
			db.wantReadyAt(was, 5432)
			db.edit(fixtures.WithoutAnnotations("lb-public-interface"))
			db.wantReadyAt(was, 5432)
		})
	}
}

// handSpareTo gives the Service an empty public balancer.
func (w *world) handSpareTo(s *service) hetznersim.Balancer {
	spare := handMade("spare")
	spare.Services, spare.Targets, spare.Labels = nil, nil, map[string]string{ownerLabel: string(s.uid)}
	spare = w.seed(spare)
	w.advance(2 * resync)
	return spare
}

func TestADuplicateBalancerClosesItsPublicPortsToo(t *testing.T) {
	w := start(t, onNetwork)
	db := w.create("db", fixtures.Ports(5432))
	first := db.balancer()
	spare := w.handSpareTo(db)

	db.edit(saysPrivate)
	w.advance(time.Minute)
	db.wantClosed(first)
	db.wantEvent(notice.OrphanListenerClosed, "public port 5432")
	spare, _ = w.sim.Balancer(spare.ID)
	db.wantReadyAt(spare, 5432)
	equal(t, "private-only", spare.PrivateOnly, true)
}

func TestARestoredServiceThatCannotAdoptItsBalancerClosesItsPublicPorts(t *testing.T) {
	w := start(t)
	db := w.create("db", fixtures.Ports(5432))
	was, nodePort := db.balancer(), db.nodePort(5432)
	db.edit(ignored)
	db.delete()

	db = w.create("db", fixtures.Ports(5432), fixtures.NodePorts(int32(nodePort)), saysPrivate)
	w.advance(time.Minute)
	db.wantFailure(notice.ConflictingSettings)
	db.wantClosed(was)
}

func TestPlanShowsThePortsThatCloseForPrivacy(t *testing.T) {
	w := start(t)
	db := w.create("db", fixtures.Ports(5432))
	w.handSpareTo(db)
	w.stop()
	db.edit(saysPrivate)

	w.wantOutput("plan", "remove listener 5432", "close port 5432", "forbids public access")
}
