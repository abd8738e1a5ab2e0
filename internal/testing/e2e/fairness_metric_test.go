package e2e

import (
	"testing"
	"time"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const serviceRequestsTotal = "robotlb_service_requests_total"

func TestRequestsByServiceAddUpAndOutliveNoService(t *testing.T) {
	w := newWorld(t)
	w.startWithThreeNodes()
	// The first read of the balancers is no Service's.
	atStart := w.metric("robotlb_hetzner_requests_total")
	wantSum := func(when string) {
		t.Helper()
		all := w.metric("robotlb_hetzner_requests_total")
		equal(t, "requests in the metric "+when, all, float64(w.sim.Count()))
		equal(t, "requests of all Services "+when, w.metric(serviceRequestsTotal), all-atStart)
	}
	other := w.addNamespace()
	heavy, quiet := w.createLocal(w.namespace, "heavy", 1), w.create("quiet", fixtures.Namespace(other))
	w.wait(time.Minute)
	wantSum("after the creates")

	heavyBefore := w.metric(serviceRequestsTotal, w.namespace, "heavy")
	w.sim.SetRemaining(belowHalf)
	spent := w.repeat(2*time.Second, 40*time.Second, movePods(heavy))
	equal(t, "requests of heavy", w.metric(serviceRequestsTotal, w.namespace, "heavy")-heavyBefore, float64(len(spent)))

	w.answerOnceWith(hetznersim.CodeRateLimitExceeded, nil)
	quiet.edit(fixtures.Ports(443))
	w.wait(2 * resync)
	wantSum("after a 429 and resyncs")

	inNamespace := w.metric(serviceRequestsTotal, w.namespace)
	deletion := w.requests(func() {
		heavy.delete()
		w.wait(time.Minute)
	})
	heavy.wantGone()
	equal(t, "series of the deleted Service", w.series(serviceRequestsTotal, "heavy"), nil)
	if got := w.metric(serviceRequestsTotal, w.namespace); got <= inNamespace || got > inNamespace+float64(len(deletion)) {
		t.Errorf("its namespace has %v requests, and had %v before a deletion that took %d", got, inNamespace, len(deletion))
	}
	wantSum("after a deletion")

	w.wait(62 * time.Minute)
	equal(t, "series of the empty namespace an hour later", w.series(serviceRequestsTotal, w.namespace), nil)
}
