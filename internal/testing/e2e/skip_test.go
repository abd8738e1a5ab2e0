package e2e

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/controller"
	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const reconcilesTotal = "robotlb_passes_total"

func TestEditsThatDoNotConcernUsAreSkipped(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.awaitHealthRead()
	w.advance(100 * time.Second)
	skipped, applied, logged := w.metric(reconcilesTotal, "skipped"), w.metric(reconcilesTotal, "applied"), len(w.logs())

	w.wantNoRequests(func() {
		web.edit(fixtures.Annotations("example.com/note", "hello"))
		web.edit(func(s *corev1.Service) { s.Labels = map[string]string{"team": "x"} })
		web.editStatus(func(s *corev1.Service) {
			s.Status.Conditions = append(s.Status.Conditions, metav1.Condition{Type: "Other", Status: "True", Reason: "Other", LastTransitionTime: metav1.Now()})
		})
		version := web.get().ResourceVersion
		w.editNode(1, fixtures.Label("rack", "7"))
		w.together(func() {
			w.deleteNode(1)
			w.addNode(1)
		})
		equal(t, "version of the Service", web.get().ResourceVersion, version)
	})
	equal(t, "skipped reconciles", w.metric(reconcilesTotal, "skipped")-skipped, 5)
	equal(t, "applied reconciles", w.metric(reconcilesTotal, "applied")-applied, 0)
	equal(t, "debug lines", strings.Count(w.logs()[logged:], `"level":"debug"`), 5)

	w.wantNoRequests(func() { w.advance(resync - 101*time.Second) })
	equal(t, "reads at the time of the resync", len(w.requests(func() { w.advance(time.Second) })), 1)
}

func TestResyncRepairsDrift(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Ports(80, 443))
	w.awaitHealthRead()
	was := web.balancer()
	web.tamper(func(b *hetznersim.Balancer) {
		b.Algorithm, b.Targets = hetznersim.RoundRobin, ipTargets(public(1, 9))
		b.Services[0].DestinationPort, b.Services[1].ListenPort = 1, 8443
	})
	w.wantNoRequests(func() { w.advance(resync - time.Second) })
	w.wait(time.Second)
	web.wantEvent(notice.BalancerChanged, public(2)[0], "8443")
	w.awaitNewTargets()
	w.wantUntouched(was)
	web.wantEvent(notice.BalancerChanged, public(9)[0])
}

func TestFailedChangeIsNotTakenForDone(t *testing.T) {
	w := start(t)
	web := w.create("web")
	lift := w.answerWith(hetznersim.CodeServerError, hetznersim.Writes)
	w.addNode(3)
	web.wantFailure(notice.HetznerUnavailable, public(3)[0])
	equal(t, "hashes", w.op.Reconciler.Entries().Memo, 0)

	lift()
	w.wait(5 * time.Second)
	web.wantServed(public(1, 2, 3))
}

func TestEditThatFailedBeforeAnyWriteIsNotTakenForDone(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.answerOnceWith(hetznersim.CodeServerError, onList)
	web.edit(fixtures.Ports(443))
	web.wantFailure(notice.HetznerUnavailable)
	w.wait(5 * time.Second)
	web.wantListeners(443)
}

func TestTakingBackAHalfAppliedEditRestoresTheBalancer(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.answerWith(hetznersim.CodeServerError, hetznersim.Ops(hetznersim.OpChangeAlgorithm))
	web.edit(fixtures.Annotations("lb-retries", "1", "lb-algorithm", "round-robin"))
	equal(t, "retries", web.listener(80).HealthCheck.Retries, 1)

	web.edit(fixtures.WithoutAnnotations("lb-retries", "lb-algorithm"))
	equal(t, "retries", web.listener(80).HealthCheck.Retries, 3)
	web.wantReady()
}

func TestWaitAtTheGateBeforeAnyWriteKeepsTheHash(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.awaitHealthRead()
	w.answerOnceWith(hetznersim.CodeRateLimitExceeded, nil)
	web.edit(fixtures.Annotations("lb-retries", "1"))
	web.wantCondition(notice.RateLimited)

	w.wantNoRequests(func() {
		web.edit(fixtures.WithoutAnnotations("lb-retries"))
		web.wantReady()
		w.advance(time.Minute)
	})
}

func TestWaitAtTheGateAfterAWriteDropsTheHash(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.answerOnceWith(hetznersim.CodeRateLimitExceeded, hetznersim.Ops(hetznersim.OpChangeAlgorithm))
	web.edit(fixtures.Annotations("lb-retries", "1", "lb-algorithm", "round-robin"))
	equal(t, "retries", web.listener(80).HealthCheck.Retries, 1)

	web.edit(fixtures.WithoutAnnotations("lb-retries", "lb-algorithm"))
	w.wait(10 * time.Second)
	equal(t, "retries", web.listener(80).HealthCheck.Retries, 3)
}

func TestDeletionFirstSeenAsNotFoundLeaksNothing(t *testing.T) {
	w := start(t)
	web := w.create("web")
	equal(t, "hashes", w.op.Reconciler.Entries().Memo, 1)
	w.together(web.vanish)
	equal(t, "what is remembered", w.op.Reconciler.Entries(), controller.Entries{})
}

func TestReconcileAtReadsFresh(t *testing.T) {
	w := start(t)
	web := w.create("web")
	web.tamper(func(b *hetznersim.Balancer) { b.Targets = ipTargets(public(1)) })
	web.force()
	web.wantTargets(public(1, 2))

	w.refuseTarget(public(3), hetznersim.CodeIPNotOwned)
	w.addNode(3)
	w.acceptTarget(public(3))
	web.force()
	web.wantServed(public(1, 2, 3))
}

func TestNetworkMadeLaterIsFoundAtTheNextRetry(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Annotations("lb-network", "later"))
	web.wantFailure(notice.NetworkNotFound, "later")
	_, err := w.sim.AddNetwork(hetznersim.RobotNetwork("later"))
	w.must(err)
	w.wait(5 * time.Second)
	web.wantServed(private(1, 2))
}
