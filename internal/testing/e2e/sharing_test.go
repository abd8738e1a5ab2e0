package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func TestMembersShareOneBalancerWithTheirOwnListeners(t *testing.T) {
	w := start(t)
	shop := w.uploadCertificate("shop")
	web := w.member("a-web", 443, fixtures.Annotations("lb-protocol", "https", "lb-certificates", "shop"))
	web.keepsListener(443)
	ssh := w.member("b-ssh", 22, fixtures.Annotations("lb-proxy-mode", "true", "lb-retries", "5"))

	w.wantBalancers(1)
	b := web.balancer()
	web.wantReadyAt(b, 443)
	ssh.wantReadyAt(b, 22)
	equal(t, "certificates", web.listener(443).HTTP.Certificates, []int64{shop})
	equal(t, "PROXY protocol", []bool{web.listener(443).ProxyProtocol, ssh.listener(22).ProxyProtocol}, []bool{false, true})
	equal(t, "retries", []int{web.listener(443).HealthCheck.Retries, ssh.listener(22).HealthCheck.Retries}, []int{3, 5})
	web.wantNoWarnings()
	ssh.wantNoWarnings()
	ssh.wantIPModes(corev1.LoadBalancerIPModeProxy)
	w.wantIdleCost()

	w.wantWritesOf(func() { w.addNode(3) }, hetznersim.OpAddTarget)
	w.wantNoWrites(func() { w.restart() })
	web.wantServed(public(1, 2, 3))
}

func TestMembersThatExistAtTheStartShareOneCreate(t *testing.T) {
	w := newWorld(t)
	members := w.members(12, fixtures.Annotations("balancer-type", "auto"))
	w.wantWritesOf(func() { w.start() }, hetznersim.OpCreateBalancer)
	for i, member := range members {
		member.wantReadyAt(w.sim.Balancers()[0], 8001+i)
		member.wantNoWarnings()
	}
}

func TestGroupNameClaimsNoOtherBalancer(t *testing.T) {
	w := start(t)
	terraform, single := w.seed(handMade("edge")), w.create("edge").balancer()
	here := w.member("web", 80)
	there := w.member("web", 80, fixtures.Namespace(w.addNamespace()))
	w.wantBalancers(4)
	w.wantUntouched(terraform)
	w.wantUntouched(single)
	here.wantServed(public(1, 2))
	there.wantServed(public(1, 2))
}

func TestContestedPortStaysWithItsHolder(t *testing.T) {
	w := start(t)
	older := w.member("a", 22)
	holder := w.member("b", 80)
	b, release := holder.balancer(), holder.keepsListener(80)

	older.edit(fixtures.Ports(22, 80))
	late := w.member("c", 80)
	for range 2 {
		holder.wantReadyAt(b, 80)
		older.wantCondition(notice.PortTaken, "Port 80", holder.key.String())
		older.wantReachedAt(b, 22)
		late.wantCondition(notice.PortTaken, "Port 80")
		late.wantIngress()
		w.wantNoWrites(func() { w.restart() })
	}
	late.wantEvent(notice.PortTaken, "Port 80")
	holder.wantNoWarnings()
	w.wantIdleCost()

	release()
	holder.edit(fixtures.Ports(81))
	holder.wantReadyAt(b, 81)
	older.wantReadyAt(b, 22, 80)
	late.wantCondition(notice.PortTaken, older.key.String())
	late.wantIngress()

	older.delete()
	late.wantReadyAt(b, 80)
}

func TestWaitingMemberKeepsTheBalancerOfTheLastHolder(t *testing.T) {
	w := start(t)
	holder, waiting := w.member("a", 80), w.member("b", 80)
	b := holder.balancer()
	holder.delete()
	holder.wantGone()
	waiting.wantReadyAt(b, 80)
}

func TestMembersCanSwapTheirPorts(t *testing.T) {
	w := start(t)
	a, b := w.member("a", 80), w.member("b", 81)
	shared := a.balancer()
	w.together(func() {
		a.edit(fixtures.Ports(81))
		b.edit(fixtures.Ports(80))
	})
	a.wantReadyAt(shared, 81)
	b.wantReadyAt(shared, 80)
}

func TestRedirectTakesPort80OfASharedBalancer(t *testing.T) {
	w := start(t)
	w.uploadCertificate("shop")
	web := w.member("a", 443, fixtures.Annotations("lb-protocol", "https", "lb-certificates", "shop", "lb-redirect-http", "true"))
	plain := w.member("b", 80)
	plain.wantCondition(notice.PortTaken, "Port 80")

	web.edit(fixtures.WithoutAnnotations("lb-redirect-http"))
	plain.wantReadyAt(web.balancer(), 80)

	web.edit(fixtures.Annotations("lb-redirect-http", "true"))
	web.wantCondition(notice.PortTaken, "Port 80", "redirect")
	web.wantReachedAt(plain.balancer(), 443)
	plain.wantReadyAt(web.balancer(), 80)
}

func TestHoldersSurviveARestore(t *testing.T) {
	w := start(t)
	holder, waiting := w.member("z", 80), w.member("a", 80)
	b := holder.balancer()
	w.stop()
	holder.vanish()
	waiting.vanish()
	waiting, holder = w.member("a", 80), w.member("z", 80)
	w.restart()
	w.wantBalancers(1)
	holder.wantReadyAt(b, 80)
	waiting.wantCondition(notice.PortTaken)
}

func TestRemovedPortLabelsComeBack(t *testing.T) {
	w := start(t)
	a, b := w.member("a", 80), w.member("b", 81)
	was := a.balancer()
	a.keepsListener(80)
	b.keepsListener(81)
	a.tamper(func(b *hetznersim.Balancer) {
		delete(b.Labels, "robotlb/port-80")
		delete(b.Labels, "robotlb/port-81")
	})
	w.wait(resync + time.Minute)
	w.wantUntouched(was)
}

func TestMemberThatDoesNotFitIsToldAndAutoGrows(t *testing.T) {
	w := start(t)
	members := w.members(6)
	first, last := members[0], members[5]
	b := first.balancer()
	last.wantCondition(notice.TooManyPorts, "8006", "robotlb/balancer-type", first.key.String())
	last.wantIngress()
	first.wantNoWarnings()

	members[1].delete()
	last.wantReadyAt(b, 8006)

	extra := w.member("z", 9000)
	extra.wantCondition(notice.TooManyPorts)
	first.edit(fixtures.Annotations("balancer-type", "auto"))
	extra.wantReadyAt(b, 9000)
	equal(t, "type", extra.balancer().Type, "lb21")

	first.edit(fixtures.Annotations("balancer-type", "lb11"))
	first.wantCondition(notice.ChangeHeldBack, "stays lb21")
	extra.wantReadyAt(b, 9000)
}

func TestMembersMixTrafficPolicies(t *testing.T) {
	w := startWithChecks(t, 4)
	cluster, left, right := w.member("a", 22), w.member("b", 80, fixtures.Local), w.member("c", 81, fixtures.Local)
	left.runsOn(1)
	right.runsOn(2, 3)
	w.wait(2 * checkTime)
	cluster.wantServed(public(1, 2, 3, 4))
	cluster.wantTargetMetric(map[string]float64{"healthy": 4})
	left.wantTargetMetric(map[string]float64{"healthy": 1, "idle": 3})
	right.wantTargetMetric(map[string]float64{"healthy": 2, "idle": 2})

	w.wantNoWrites(func() { left.rollTo(1, 4) })
	cluster.delete()
	w.wait(resync)
	for _, member := range []*service{left, right} {
		member.wantReady()
		member.wantHealth(notice.TargetsHealthy)
	}
}

func TestMemberWithoutPodsDoesNotAlarmTheOthers(t *testing.T) {
	w := startWithChecks(t, 2)
	served, empty := w.member("a", 80), w.member("b", 81, fixtures.Local)
	w.wait(2 * checkTime)
	served.wantHealth(notice.TargetsHealthy)
	served.wantNoWarnings()
	empty.wantHealth(notice.NoHealthyTargets)
}

func TestBrokenMemberBlocksNoOther(t *testing.T) {
	t.Parallel()
	for name, breakIt := range map[string]func(*world, *service){
		"invalid value": func(_ *world, s *service) { s.edit(fixtures.Annotations("lb-retries", "many")) },
		"invalid group": func(_ *world, s *service) { s.edit(sharing("no such/name")) },
		"unknown type":  func(_ *world, s *service) { s.edit(fixtures.Annotations("balancer-type", "lb12")) },
		"no network":    func(_ *world, s *service) { s.edit(fixtures.Annotations("lb-network", "nowhere")) },
		"no certificate": func(_ *world, s *service) {
			s.edit(fixtures.Annotations("lb-protocol", "https", "lb-certificates", "shop"))
		},
		"ignored": func(_ *world, s *service) { s.edit(ignored) },
		"refused by Hetzner": func(w *world, s *service) {
			w.answerWith(hetznersim.CodeInvalidInput, writesWith(`"listen_port":4444`))
			s.edit(fixtures.Ports(80, 4444))
		},
		"unanswered": func(w *world, s *service) {
			w.sim.Inject(hetznersim.Fault{Status: 504, Code: hetznersim.CodeTimeout, Match: writesWith(`"listen_port":4444`)})
			s.edit(fixtures.Ports(80, 4444))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			founder, other := w.member("a", 80), w.member("b", 81)
			b := founder.balancer()
			founder.keepsListener(80)
			if breakIt(w, founder); founder.condition().Reason == string(notice.BalancerReady) {
				t.Fatal("the founder is not broken")
			}

			w.addNode(3)
			late := w.member("c", 82)
			other.wantServed(public(1, 2, 3))
			other.wantNoWarnings()
			late.wantReadyAt(b, 82)
			for _, member := range []*service{other, late} {
				member.delete()
				member.wantGone()
			}
			founder.wantReachedAt(b, 80)
			w.wantOpenPorts(b, 80)
		})
	}
}

func TestMemberThatHetznerRefusesDoesNotBlockTheCreate(t *testing.T) {
	w := newWorld(t)
	w.answerWith(hetznersim.CodeInvalidInput, writesWith(`"listen_port":4444`))
	refused, invalid, other := w.member("a", 4444), w.member("b", 80, fixtures.Annotations("lb-retries", "many")), w.member("c", 81)
	w.start()
	w.wait(time.Minute)
	w.wantBalancers(1)
	other.wantServed(public(1, 2))
	refused.wantFailure(notice.HetznerRefused)
	invalid.wantFailure(notice.InvalidAnnotation)
	refused.wantIngress()
	invalid.wantIngress()
}

func TestThrottledMemberDoesNotSlowTheOthers(t *testing.T) {
	w := start(t)
	noisy, quiet := w.member("a", 80), w.member("b", 81)
	b := noisy.balancer()
	w.sim.SetRemaining(belowHalf)
	w.repeat(2*time.Second, 2*time.Minute, func(n int) { noisy.edit(fixtures.Ports(80, 1000+n%2)) })
	noisy.wantEvent(notice.Throttled)

	began := w.now()
	quiet.edit(fixtures.Ports(82))
	quiet.wantReadyAt(b, 82)
	quiet.delete()
	quiet.wantGone()
	atMost(t, "time for an edit and a deletion", w.now().Sub(began), 30*time.Second)
}

func TestMembersKeepEachOthersManagedCertificates(t *testing.T) {
	w := startWithDNS(t)
	a := w.member("a", 443, fixtures.Annotations("lb-protocol", "https", "lb-certificate-domains", "a.example.com"))
	b := w.member("b", 8443, fixtures.Annotations("lb-protocol", "https", "lb-certificate-domains", "b.example.com"))
	w.wait(issuedAndSeen)
	shared := w.sim.Balancers()[0]
	a.wantReadyAt(shared, 443)
	b.wantReadyAt(shared, 8443)
	equal(t, "orders", w.sim.Count(hetznersim.Ops(hetznersim.OpCreateCertificate)), 2)

	release := b.keepsListener(8443)
	a.delete()
	w.wait(resync)
	equal(t, "certificates", len(w.sim.Certificates()), 1)
	release()
	b.delete()
	b.wantGone()
	equal(t, "certificates", w.sim.Certificates(), nil)
}
