package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/controller"
	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// startFailing returns a Service whose first attempt has just failed. Each attempt is one create request.
func startFailing(t *testing.T) (*world, *service) {
	t.Helper()
	w := start(t)
	w.sim.SetQuota(0)
	return w, w.create("web")
}

func TestRetriesDoubleFromFiveSecondsToFiveMinutes(t *testing.T) {
	w, web := startFailing(t)
	w.advance(20 * time.Minute)
	equal(t, "seconds between attempts", secondsBetween(w.sim.Requests(onCreate)), []float64{5, 10, 20, 40, 80, 160, 300, 300})
	equal(t, "warnings", web.times(notice.SyncLoadBalancerFailed), 9)
	web.wantFailure(notice.QuotaExceeded, "resource_limit_exceeded", "Delete unused balancers")
}

func TestSuccessResetsTheDelay(t *testing.T) {
	w, web := startFailing(t)
	w.advance(time.Minute)
	w.sim.SetQuota(1)
	w.wait(15 * time.Second)
	web.wantReady()
	equal(t, "backoff entries", w.op.Reconciler.Entries().Backoff, 0)

	w.answerWith(hetznersim.CodeRobotUnavailable, onAddTarget)
	w.addNode(3)
	w.advance(15 * time.Second)
	equal(t, "seconds between attempts", secondsBetween(w.sim.Requests(onAddTarget)), []float64{5, 10})
}

func TestEachServiceHasItsOwnDelay(t *testing.T) {
	w, web := startFailing(t)
	w.advance(40 * time.Second)
	namesake := w.create("web", fixtures.Namespace(w.addNamespace()))
	w.advance(15 * time.Second)
	equal(t, "attempts", []int{web.times(notice.SyncLoadBalancerFailed), namesake.times(notice.SyncLoadBalancerFailed)}, []int{4, 3})
}

func TestOnlyAnEditThatMattersCutsTheDelayShort(t *testing.T) {
	w, web := startFailing(t)
	w.advance(40 * time.Second)

	reconciles := w.reconciles()
	w.wantNoRequests(func() {
		web.edit(fixtures.Annotations("example.com/note", "hello"))
		web.editStatus(fixtures.Ingress("192.0.2.1"))
		w.editNode(1, fixtures.Label("rack", "7"))
	})
	equal(t, "reconciles", w.reconciles()-reconciles, 3)
	w.advance(35 * time.Second)
	equal(t, "seconds between attempts", secondsBetween(w.sim.Requests(onCreate)), []float64{5, 10, 20, 40})

	for what, edit := range map[string]func(){
		"an annotation": func() { web.edit(fixtures.Annotations("lb-retries", "2")) },
		"a port":        func() { web.edit(fixtures.Ports(443)) },
		"a node":        func() { w.addNode(3) },
		"reconcile-at":  web.force,
	} {
		equal(t, "attempts after a change of "+what, len(w.requests(edit, onCreate)), 1)
	}
}

func TestPermanentErrorsCostFewRequests(t *testing.T) {
	w := start(t)
	w.answerWith(hetznersim.CodeResourceUnavailable, onCreate)
	sold, unknown := w.create("sold-out"), w.create("unknown", fixtures.Annotations("balancer-type", "lb12"))
	w.advance(time.Hour)
	sold.wantFailure(notice.HetznerRefused, "resource_unavailable", "robotlb/lb-location")
	unknown.wantFailure(notice.UnknownType, "lb12")
	// Each makes 17 attempts in the first hour, and an attempt reads and writes once at most.
	atMost(t, "requests in an hour", w.sim.Count(), 2*17*2+5)
}

func TestNewCauseIsShownAsANewEvent(t *testing.T) {
	w, web := startFailing(t)
	w.advance(5 * time.Second)
	w.answerWith(hetznersim.CodeResourceUnavailable, onCreate)
	w.advance(10 * time.Second)

	events := web.events(notice.SyncLoadBalancerFailed)
	if len(events) != 2 || events[0].Count != 2 || events[1].Type != corev1.EventTypeWarning || !containsAll(events[1].Note, []string{"resource_unavailable"}) {
		t.Errorf("want the first cause twice and then the second, got %v", events)
	}
	web.wantCondition(notice.HetznerRefused, "resource_unavailable")
}

func TestNothingIsRememberedOfAFailingServiceThatGoes(t *testing.T) {
	w, deleted := startFailing(t)
	retyped, vanished := w.create("retyped"), w.create("vanished")
	// This one has no finalizer yet.
	invalid := w.create("invalid", fixtures.Annotations("lb-retries", "9"))
	equal(t, "backoff entries", w.op.Reconciler.Entries().Backoff, 4)

	deleted.delete()
	retyped.edit(fixtures.Type(corev1.ServiceTypeClusterIP))
	w.together(vanished.vanish)
	invalid.edit(fixtures.Type(corev1.ServiceTypeClusterIP))
	invalid.wantReleased()
	equal(t, "what is remembered", w.op.Reconciler.Entries(), controller.Entries{})
}

func TestWaitAtTheGateNeitherLengthensNorResetsTheDelay(t *testing.T) {
	w, web := startFailing(t)
	w.advance(5 * time.Second)
	w.answerOnceWith(hetznersim.CodeRateLimitExceeded, nil)
	w.advance(50 * time.Second)

	web.wantEvent(notice.RateLimited)
	equal(t, "failures", web.times(notice.SyncLoadBalancerFailed), 4)
	equal(t, "seconds after the third failure", tail(secondsBetween(w.sim.Requests(onCreate)), 1), []float64{20})
}

func TestEntryIsPrunedOnceItsLastFailureIsOverAnHourOld(t *testing.T) {
	w, _ := startFailing(t)
	// Behind the closed gate the Service neither fails nor succeeds.
	w.answerWith(hetznersim.CodeRateLimitExceeded, nil)
	w.advance(time.Hour)

	other := w.create("other", fixtures.Annotations("lb-retries", "8"))
	equal(t, "entries after exactly an hour", w.op.Reconciler.Entries().Backoff, 2)

	w.advance(time.Second)
	other.edit(fixtures.Annotations("lb-retries", "9"))
	equal(t, "entries a second later", w.op.Reconciler.Entries().Backoff, 1)
}
