package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

func TestLiveServiceFoundsAGroupInPlace(t *testing.T) {
	w := start(t)
	web := w.create("web")
	b := web.balancer()
	web.keepsListener(80)
	for _, edit := range edits(sharing("first"), unshared, sharing("second"), sharing("edge")) {
		w.wantWritesOf(func() { web.edit(edit) }, hetznersim.OpUpdateBalancer)
		web.wantReadyAt(b, 80)
	}
	w.member("ssh", 22).wantReadyAt(b, 22)
	w.wantBalancers(1)
	web.wantNoWarnings()
}

func TestLiveServiceFoundsTheGroupAheadOfNewMembers(t *testing.T) {
	w := start(t)
	web := w.create("z-web")
	b := web.balancer()
	web.keepsListener(80)
	var ssh, clashes *service
	w.together(func() {
		ssh, clashes = w.member("a", 22), w.member("b", 80)
		web.edit(sharing("edge"))
	})
	w.wantBalancers(1)
	web.wantReadyAt(b, 80)
	ssh.wantReadyAt(b, 22)
	clashes.wantCondition(notice.PortTaken)
}

func TestOnlyOneOfTwoLiveServicesFoundsTheGroup(t *testing.T) {
	w := start(t)
	a, b := w.create("a"), w.create("b", fixtures.Ports(81))
	first, second := a.balancer(), b.balancer()
	w.together(func() {
		a.edit(sharing("edge"))
		b.edit(sharing("edge"))
	})
	a.wantReadyAt(first, 80)
	b.wantCondition(notice.ChangeHeldBack, "robotlb/allow-address-change")
	b.wantReachedAt(second, 81)
	w.wantUntouched(second)
}

// staysReachable lets time pass, and checks every second that the address in the status leads to a healthy target for the port.
func (s *service) staysReachable(port int, d time.Duration) {
	s.t.Helper()
	for end := s.w.now().Add(d); s.w.now().Before(end) && !s.t.Failed(); s.w.advance(time.Second) {
		var ports []int
		for _, b := range s.w.sim.Balancers() {
			if shown := s.ingress(); len(shown) == 1 && shown[0] == addressOf(b) && len(b.Targets) > 0 {
				ports = s.portsOn(b)
			}
		}
		equal(s.t, "ports of "+s.key.Name+" at its address", ports, []int{port})
	}
}

func TestMoveNeedsConsentAndOpensBeforeItCloses(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		from, to  fixtures.ServiceOption
		balancers int
	}{
		"into a group":     {unshared, sharing("edge"), 2},
		"out of a group":   {sharing("edge"), unshared, 3},
		"to another group": {sharing("edge"), sharing("other"), 2},
		"to a new group":   {sharing("edge"), sharing("new"), 3},
	} {
		t.Run(name, func(t *testing.T) {
			w := startWithChecks(t, 2)
			stays, other := w.member("a", 22), w.member("b", 23, sharing("other"))
			web := w.create("web", c.from)
			old := web.balancer()
			stays.keepsListener(22)
			other.keepsListener(23)
			w.wait(2 * checkTime)

			w.wantNoWrites(func() { web.edit(c.to) })
			web.wantCondition(notice.ChangeHeldBack, "robotlb/allow-address-change")
			w.addNode(3)
			web.wantReachedAt(old, 80)
			web.wantTargets(public(1, 2, 3))

			w.instantly(func() { web.edit(mayMove) })
			web.staysReachable(80, 5*time.Second)
			w.restart()
			web.staysReachable(80, 2*checkTime)
			w.settle()

			now := web.shownBalancer()
			web.wantReadyAt(now, 80)
			web.wantEvent(notice.AddressChanged, addressOf(old), addressOf(now))
			w.wait(time.Hour)
			web.wantPortsOn(old)
			w.wantBalancers(c.balancers)
			stays.wantNoWarnings()
			other.wantNoWarnings()
			w.wantIdleCost()
		})
	}
}

func TestMoveWaitsForAContestedPort(t *testing.T) {
	w := start(t)
	holder, web := w.member("a", 80), w.create("web")
	shared, own := holder.balancer(), web.balancer()
	web.edit(sharing("edge"), mayMove)
	w.wait(resync)
	web.wantCondition(notice.PortTaken, "Port 80")
	web.wantReachedAt(own, 80)

	holder.edit(fixtures.Ports(81))
	w.wait(time.Minute)
	web.wantReadyAt(shared, 80)
}

func TestMoveWaitsForAHealthyTargetAndCanBeTakenBack(t *testing.T) {
	w := startWithChecks(t, 2)
	stays, web := w.member("a", 22, fixtures.Annotations("lb-network", network)), w.create("web")
	shared, own := stays.balancer(), web.balancer()
	w.firewall(privateTargets)
	web.edit(sharing("edge"), mayMove)
	w.wait(resync)
	web.wantCondition(notice.ChangeHeldBack, "no target", "port 80")
	web.wantReachedAt(own, 80)

	web.edit(unshared)
	web.wantReadyAt(own, 80)
	w.wantOpenPorts(shared, 22)
}

func TestServiceDeletedDuringAMoveLeavesBothBalancers(t *testing.T) {
	w := startWithChecks(t, 2)
	shared := w.member("a", 22).balancer()
	web := w.create("web")
	w.wait(2 * checkTime)
	web.edit(sharing("edge"), mayMove)
	w.wantOpenPorts(shared, 22, 80)
	w.wantBalancers(2)

	web.delete()
	web.wantGone()
	w.wantBalancers(1)
	w.wantOpenPorts(shared, 22)
}

func TestServiceWithoutPortsCanMove(t *testing.T) {
	w := start(t)
	shared := w.member("a", 22).balancer()
	web := w.create("web")
	web.edit(fixtures.Annotations("lb-protocol", "none"))
	web.edit(sharing("edge"), mayMove)
	web.wantCondition(notice.NoUsablePort)

	web.edit(fixtures.WithoutAnnotations("lb-protocol"))
	w.wait(time.Hour + time.Minute)
	web.wantReadyAt(shared, 80)
	w.wantBalancers(1)
}

func TestSharedBalancerThatIsHandedOverLeavesItsMembersNoWrongAddress(t *testing.T) {
	w := start(t)
	a, b, heir := w.member("a", 80), w.member("b", 81), w.create("heir")
	shared := a.balancer()
	w.handOver(shared, heir)
	w.wait(2 * time.Minute)
	heir.wantIngress(addressOf(shared))
	a.wantIngress()
	b.wantIngress()
	b.wantCondition(notice.BalancerHandedOver)

	a.edit(mayMove)
	b.edit(mayMove)
	w.wait(2 * time.Minute)
	a.wantReadyAt(b.balancer(), 80)
	b.wantReadyAt(a.balancer(), 81)
}

func TestMoveStillWaitsAfterTheStatusIsOverwritten(t *testing.T) {
	w := startWithChecks(t, 2)
	w.member("a", 22, fixtures.Annotations("lb-network", network))
	web := w.create("web")
	own := web.balancer()
	w.firewall(privateTargets)
	web.edit(sharing("edge"), mayMove)
	web.editStatus(fixtures.Ingress("192.0.2.7"))
	w.wait(2 * resync)
	web.wantCondition(notice.ChangeHeldBack, "no target")
	web.wantReachedAt(own, 80)
}

func TestBalancerThatIsHandedToAMemberKeepsForwarding(t *testing.T) {
	w := start(t)
	old, heir := w.create("old"), w.member("heir", 80)
	w.member("stays", 81)
	given, shared := old.balancer(), heir.balancer()
	w.handOver(given, heir)
	w.wait(2 * time.Minute)
	heir.wantCondition(notice.ChangeHeldBack, "handed over", "robotlb/shared-balancer")
	heir.wantReachedAt(shared, 80)
	now, _ := w.sim.Balancer(given.ID)
	equal(t, "ports that lead to the previous owner", old.portsOn(now), []int{80})

	heir.edit(unshared, mayMove)
	w.wait(2 * time.Minute)
	heir.wantReadyAt(given, 80)
	w.wait(time.Hour)
	w.wantOpenPorts(shared, 81)
}

func TestMoveDoesNotExposeAServiceThatNeverAskedToBePublic(t *testing.T) {
	t.Parallel()
	for name, privateService := range map[string]func(*testing.T) (*world, *service){
		"private by a default that is gone": func(t *testing.T) (*world, *service) {
			w := startWithRule(t, privateDefaults)
			db := w.create("db", fixtures.Ports(5432), fixtures.Annotations("lb-network", network))
			w.setRule()
			return w, db
		},
		"left private by HCCM": func(t *testing.T) (*world, *service) {
			w, db := takenOver(t, hccmclusters.RobotPrivate, "postgres")
			db.edit(withoutHCCM("disable-public-network", "private-ipv4"))
			return w.world, db
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, db := privateService(t)
			own := db.balancer()
			shared := w.member("a", 80, fixtures.Class("robotlb"), fixtures.Annotations("lb-network", idText(own.Network))).balancer()
			db.edit(sharing("edge"), mayMove)
			w.wait(time.Minute)
			db.wantFailure(notice.ExposureUnconfirmed, "robotlb/lb-public-interface")
			db.wantReachedAt(own, 5432)
			w.wantOpenPorts(shared, 80)

			db.edit(fixtures.Annotations("lb-public-interface", "true"))
			w.wait(time.Minute)
			w.wantOpenPorts(shared, 80, 5432)
		})
	}
}

func TestFounderThatMovesOutIsNotToldToTakeTheGroupsBalancer(t *testing.T) {
	w := start(t)
	web := w.create("web")
	web.edit(sharing("edge"))
	shared := w.member("a", 22).balancer()
	web.edit(unshared, mayMove)
	w.wait(time.Hour + time.Minute)
	web.wantReady()
	w.wantOpenPorts(shared, 22)
	web.wantUnsaid("robotlb adopt")
}

// restore creates the Service again as a backup has it: with another UID, other nodePorts and no status.
func (s *service) restore(was *corev1.Service) *service {
	s.t.Helper()
	return s.w.create(s.key.Name, func(next *corev1.Service) {
		next.Namespace, next.Annotations, next.Spec.LoadBalancerClass, next.Spec.Ports = was.Namespace, was.Annotations, was.Spec.LoadBalancerClass, nil
		for _, port := range was.Spec.Ports {
			port.NodePort = 0
			next.Spec.Ports = append(next.Spec.Ports, port)
		}
	})
}

func TestMoveIsStillHeldBackAfterARestore(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		to   fixtures.ServiceOption
		stop bool
	}{
		"out of the group":        {unshared, true},
		"to another group":        {sharing("other"), true},
		"while the operator runs": {unshared, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			shared, web := w.member("a", 22).balancer(), w.member("web", 80)
			w.member("b", 23, sharing("other"))
			web.edit(c.to)
			was := web.get()
			if c.stop {
				w.stop()
				web.vanish()
			} else {
				vanishAtOnce(web)
			}
			web = web.restore(was)
			w.restart()
			web.wantCondition(notice.ChangeHeldBack, "robotlb/allow-address-change")
			web.wantReachedAt(shared, 80)
			w.wantBalancers(2)
		})
	}
}
