package e2e

import (
	"testing"
	"time"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// apiOutage ends just after the sixth attempt, so that the backoff alone would wait another 150 s.
const apiOutage = 165*time.Second + time.Second/2

func TestPodThatMovedDuringAnOutageOfTheAPIIsServedOnceItAnswers(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]hetznersim.FaultKind{"errors": hetznersim.FailRequest, "no connection": hetznersim.DropRequest} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			web := w.createLocal(w.namespace, "web", 1)
			// The second outage shows that the first has not used the early retry up.
			for _, node := range []int{2, 1} {
				w.wait(time.Minute)
				lift := w.sim.Inject(hetznersim.Fault{Kind: kind})
				during := w.requests(func() {
					web.runsOn(node)
					w.advance(apiOutage)
				})
				atMost(t, "requests during the outage", len(during), 6+int(apiOutage/(10*time.Second)))
				equal(t, "targets added within 10 s of its end", len(w.requests(func() {
					lift()
					w.advance(10 * time.Second)
				}, onAddTarget)), 1)
				w.wait(time.Minute)
				web.wantServed(public(node))
			}
		})
	}
}

// The work arrives in the opposite order, and the names sort that way too.
func TestRetriesAfterAnOutageOfTheAPIGoInOrderOfHarm(t *testing.T) {
	w := start(t)
	edited, deleted, down := w.create("a-edited"), w.create("b-deleted"), w.createLocal(w.namespace, "c-down", 1)
	invalid := w.create("invalid", fixtures.Annotations("balancer-type", "lb12"))
	lift := w.answerWith(hetznersim.CodeServerError, onList)
	during := w.requests(func() {
		edited.edit(fixtures.Annotations("lb-algorithm", "round-robin"))
		deleted.delete()
		down.runsOn(2)
		w.advance(apiOutage)
	}, onList)
	atMost(t, "reads during the outage", len(during), 4*6+int(apiOutage/(10*time.Second)))

	lift()
	failures := invalid.times(notice.SyncLoadBalancerFailed)
	var order []hetznersim.Op
	for _, write := range w.requests(func() { w.advance(15 * time.Second) }, hetznersim.Writes) {
		if write.Op != hetznersim.OpRemoveTarget {
			order = append(order, write.Op)
		}
	}
	equal(t, "order of the writes", order, []hetznersim.Op{hetznersim.OpAddTarget, hetznersim.OpDeleteBalancer, hetznersim.OpChangeAlgorithm})
	equal(t, "failures of the Service that has another cause", invalid.times(notice.SyncLoadBalancerFailed), failures)
}

func TestWritesThatKeepFailingAreRetriedEarlyOnlyOnce(t *testing.T) {
	w := start(t)
	failing, busy := w.createMany(2), w.create("busy")
	w.wait(time.Minute)
	w.answerWith(hetznersim.CodeServerError, hetznersim.Ops(hetznersim.OpChangeAlgorithm))
	w.together(func() {
		for _, s := range failing {
			s.edit(fixtures.Annotations("lb-algorithm", "round-robin"))
		}
	})
	w.advance(100 * time.Second)
	// Each of these writes succeeds, which suggests that the others would too.
	w.repeat(20*time.Second, 10*time.Minute, func(n int) { busy.edit(fixtures.Ports(8000 + n)) })

	for _, s := range failing {
		gaps := secondsBetween(w.sim.Requests(hetznersim.Ops(hetznersim.OpChangeAlgorithm), hetznersim.OnBalancer(s.balancer().ID)))
		atMost(t, "seconds until the early retry", gaps[4], 60)
		gaps[4] = 0
		equal(t, "seconds between attempts", gaps, []float64{5, 10, 20, 40, 0, 160, 300})
	}
}

func TestReadThatKeepsFailingIsRetriedEarlyOnlyOnce(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.wait(time.Minute)
	// The list of balancers is answered, so every probe passes and every retry fails.
	w.answerWith(hetznersim.CodeServerError, hetznersim.Ops(hetznersim.OpListNetworks))
	web.edit(fixtures.Annotations("lb-network", "blue"))
	w.advance(10 * time.Minute)
	equal(t, "seconds between attempts", secondsBetween(w.sim.Requests(hetznersim.Ops(hetznersim.OpListNetworks))), []float64{5, 10, 12, 40, 80, 160})
}

func TestNothingAsksWhetherTheAPIIsBackOnceNobodyWaits(t *testing.T) {
	w := start(t)
	first := w.create("first")
	second := w.createLocal(w.namespace, "second", 1)
	w.wait(time.Minute)
	lift := w.answerWith(hetznersim.CodeServerError, nil)
	first.edit(fixtures.Annotations("lb-algorithm", "round-robin"))
	w.advance(time.Minute)
	second.runsOn(2)
	w.advance(80 * time.Second)

	// The reconciles of the first Service have sent the probes so far.
	w.together(first.vanish)
	lift()
	w.wait(20 * time.Second)
	second.wantServed(public(2))

	w.answerWith(hetznersim.CodeServerError, nil)
	second.runsOn(1)
	w.advance(40 * time.Second)
	w.together(second.vanish)
	w.wantNoRequests(func() { w.advance(time.Minute) })
}
