package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

var (
	paused  = fixtures.Annotations("paused", "true")
	resumed = fixtures.WithoutAnnotations("paused")
)

func removeSecondTarget(b *hetznersim.Balancer) { b.Targets = ipTargets(public(1)) }

func TestPauseKeepsChangesMadeByHand(t *testing.T) {
	t.Parallel()
	for value, message := range map[string]string{"true": "robotlb/paused is set", "ture": `neither "true" nor "false"`} {
		t.Run(value, func(t *testing.T) {
			w := start(t)
			web := w.create("web")
			w.wantNoWrites(func() {
				web.edit(fixtures.Annotations("paused", value))
				web.tamper(removeSecondTarget)
				w.addNode(3)
				web.edit(fixtures.Ports(80, 443))
				web.force()
				atMost(t, "requests in an hour", len(w.requests(func() { w.wait(time.Hour) })), 13)
				equal(t, "warnings", web.times(notice.Paused), 1)
				w.restart()
			})
			web.wantCondition(notice.Paused, message)
			web.wantIngress(web.address())
			web.wantNoEvent(notice.SyncLoadBalancerFailed)
			equal(t, "the metric", w.metric("robotlb_service_paused", "web"), 1)
			equal(t, "state in robotlb status", w.reportOf("status").Services[0].State, "Paused")
			if text := w.command("plan"); !containsAll(text, []string{"Paused", "443", public(3)[0]}) {
				t.Errorf("the plan should show the pause, and what resuming would do:\n%s", text)
			}

			web.edit(resumed)
			web.wantServed(public(1, 2, 3))
			web.wantListeners(80, 443)
			equal(t, "the metric", w.series("robotlb_service_paused"), []float64{0})
		})
	}
}

func TestResumingSeesChangesMadeByHandAtOnce(t *testing.T) {
	w := start(t)
	web := w.create("web")
	web.edit(paused)
	web.tamper(removeSecondTarget)
	web.edit(fixtures.Annotations("paused", "false"))
	web.wantServed(public(1, 2))
}

func TestPausedServiceStillReportsHealth(t *testing.T) {
	w := startWithChecks(t, 2)
	web := w.create("web")
	w.wait(2 * checkTime)
	web.edit(paused)
	w.firewall(everything)
	w.wait(resync + checkTime)
	web.wantHealth(notice.NoHealthyTargets)
}

func TestPauseStopsAChangeThatIsUnderWay(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.instantly(func() { web.edit(fixtures.Ports(81, 82, 83)) })
	w.wantNoWrites(func() {
		web.edit(paused)
		w.wait(resync)
	})
	web.wantCondition(notice.Paused)
	web.edit(resumed)
	web.wantListeners(81, 82, 83)
}

func TestDeletionWaitsForThePauseToEnd(t *testing.T) {
	t.Parallel()
	for name, leave := range map[string]func(*service){
		"deleted":        (*service).delete,
		"change of type": func(s *service) { s.edit(fixtures.Type(corev1.ServiceTypeNodePort)) },
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			web := w.create("web")
			w.wantNoWrites(func() {
				web.edit(paused)
				leave(web)
				w.restart()
				w.wait(resync)
			})
			web.wantCondition(notice.Paused, "deletion waits")
			equal(t, "the metric", w.metric("robotlb_service_paused", "web"), 1)
			equal(t, "orphans", w.metric("robotlb_orphaned_balancers"), 0)
			web.edit(resumed)
			w.wantBalancers(0)
		})
	}
}

func TestPausedServiceWithoutABalancerGetsNoneAndCanGo(t *testing.T) {
	w := start(t)
	w.wantNoWrites(func() {
		web := w.create("web", paused)
		web.wantCondition(notice.Paused)
		web.delete()
		web.wantGone()
	})
}

func TestPauseCoversTheNamespacesSharedBalancer(t *testing.T) {
	w := start(t)
	a, b, c := w.member("a", 80), w.member("b", 81), w.member("c", 82)
	shared, single := a.balancer(), w.create("single")
	b.edit(paused)
	w.addNode(3)
	c.delete()
	w.wantUntouched(shared)
	a.wantCondition(notice.Paused, "on Service b")
	equal(t, "the deleted member exists", c.exists(), true)
	single.wantServed(public(1, 2, 3))

	b.edit(resumed)
	c.wantGone()
	a.wantServed(public(1, 2, 3))
	w.wantOpenPorts(shared, 80, 81)
}

func TestPauseDoesNotStopOtherNamespaces(t *testing.T) {
	w, elsewhere := startWithTwoTenants(t)
	a, b := w.member("a", 80, clusterWide), w.member("b", 81, clusterWide, elsewhere)
	a.keepsListener(80)
	a.edit(paused, fixtures.Ports(90))
	a.wantCondition(notice.Paused, "other namespaces")
	w.addNode(3)
	b.wantServed(public(1, 2, 3))
	b.delete()
	b.wantGone()
}

func TestMoveWaitsForAPausedBalancer(t *testing.T) {
	w := start(t)
	a, web := w.member("a", 22), w.create("web")
	shared, own := a.balancer(), web.balancer()
	a.edit(paused)
	web.edit(sharing("edge"), mayMove)
	w.addNode(3)
	w.wantUntouched(shared)
	web.wantCondition(notice.Paused, "on Service a")
	web.wantReachedAt(own, 80)
	web.wantTargets(public(1, 2, 3))

	a.edit(resumed)
	w.wait(time.Minute)
	web.wantReadyAt(shared, 80)
}

func TestPauseOfAServiceThatMayNotJoinLeavesTheGroupAlone(t *testing.T) {
	t.Parallel()
	for name, from := range map[string]fixtures.ServiceOption{"on its own": unshared, "in another group": sharing("other")} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			a, web := w.member("a", 22), w.create("web", from)
			own := web.balancer()
			web.edit(sharing("edge"), paused)
			w.addNode(3)
			a.wantServed(public(1, 2, 3))
			w.restart()
			a.wantReady()
			equal(t, "state of the member", w.reportOf("status").Services[0].State, "Ready")
			web.wantCondition(notice.Paused)
			w.wantUntouched(own)
		})
	}
}

func TestPausedBalancerDoesNotBecomeAGroups(t *testing.T) {
	w := start(t)
	web := w.create("web")
	own := web.balancer()
	web.edit(sharing("edge"), paused)
	w.member("a", 22).wantCondition(notice.Paused, "on Service web")
	w.wantUntouched(own)
}
