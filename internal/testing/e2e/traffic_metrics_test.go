package e2e

import (
	"math"
	"strconv"
	"testing"
	"time"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

const (
	withTrafficMetrics = "ROBOTLB_TRAFFIC_METRICS=true"
	openConnections    = "robotlb_balancer_open_connections"
	trafficBytes       = "robotlb_balancer_traffic_bytes"
	monthlyPrice       = "robotlb_balancer_monthly_price"
)

func onMetrics(r hetznersim.Request) bool { return r.Op == hetznersim.OpGetMetrics }

func steadyTraffic(connections float64) hetznersim.Traffic {
	values := map[string]float64{"open_connections": connections, "connections_per_second": 2.5, "requests_per_second": 30, "bandwidth.in": 1e6, "bandwidth.out": 8e6}
	return hetznersim.Traffic{In: 1 << 30, Out: 1 << 40, At: func(series string, _ time.Time) float64 { return values[series] }}
}

func TestLimitsAndPricesCostNoRequest(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Ports(80, 443))
	b := web.balancer()
	equal(t, "traffic before Hetzner has counted any", w.series(trafficBytes), nil)
	w.sim.SetTraffic(b.ID, steadyTraffic(100))
	w.wait(2 * resync)

	w.wantNoRequests(func() {
		for name, want := range map[string]float64{
			"listeners": 2, "listeners_limit": 5, "targets": 2, "targets_limit": 25, "connections_limit": 10000, "monthly_price": 7.49, "included_traffic_bytes": 20 << 40,
		} {
			equal(t, name, w.series("robotlb_balancer_"+name, b.Name, strconv.FormatInt(b.ID, 10), w.namespace, "web"), []float64{want})
		}
		equal(t, "traffic", []float64{w.metric(trafficBytes, "in"), w.metric(trafficBytes, "out")}, []float64{1 << 30, 1 << 40})
	})
	equal(t, "connections without the setting", w.series(openConnections), nil)
	equal(t, "requests for metrics", w.sim.Count(onMetrics), 0)

	web.delete()
	equal(t, "price of a deleted balancer", w.series(monthlyPrice), nil)
}

func TestEachBilledBalancerCountsOnce(t *testing.T) {
	w, host := startWithHost(t, 2, 1, 2)
	w.restart(withTrafficMetrics)
	w.allowNoTargets()
	w.members(3)
	host.guest("a", 443)
	host.guest("b", 8443)
	w.create("paused").edit(fixtures.Annotations("paused", "true"))
	w.create("kept", fixtures.Annotations("deletion-policy", "retain")).delete()
	w.seed(handMade("somebody-elses"))
	w.wait(resync)

	equal(t, "prices", len(w.series(monthlyPrice)), 4)
	for _, user := range []string{"edge", "guests", "paused", "kept"} {
		equal(t, "price of "+user, w.series(monthlyPrice, user), []float64{7.49})
	}
	equal(t, "listeners of the group and the host", []float64{w.metric("robotlb_balancer_listeners", "edge"), w.metric("robotlb_balancer_listeners", "guests")}, []float64{3, 3})
	equal(t, "requests in an hour for three balancers in use", len(w.requests(func() { w.advance(time.Hour) }, onMetrics)), 3*12)
}

func TestAnIgnoredServicesBalancerIsStillBilled(t *testing.T) {
	w := start(t, withTrafficMetrics)
	w.create("web").edit(fixtures.Annotations("ignore", "true"))
	w.wait(resync)
	equal(t, "price", w.series(monthlyPrice, w.namespace, "web"), []float64{7.49})
	equal(t, "requests for its metrics", len(w.requests(func() { w.advance(2 * resync) }, onMetrics)), 0)
}

func TestAServiceThatMovesHasBothBalancersCounted(t *testing.T) {
	w := start(t)
	w.members(1)
	web := w.create("web")
	web.edit(sharing("edge"), mayMove)
	w.wait(time.Minute)
	w.wantBalancers(2)
	equal(t, "prices", []float64{w.metric(monthlyPrice, "web"), w.metric(monthlyPrice, "edge")}, []float64{7.49, 7.49})
}

func TestBalancersTakenOverFromHCCMAreCounted(t *testing.T) {
	for _, recording := range []hccmclusters.Name{hccmclusters.Defaults, hccmclusters.TerraformMade} {
		t.Run(string(recording), func(t *testing.T) {
			w := installRecording(t, loadRecording(t, recording))
			w.replace()
			equal(t, "prices", len(w.series(monthlyPrice)), len(w.services))
			for name := range w.services {
				equal(t, "prices of "+name, len(w.series(monthlyPrice, w.namespace, name)), 1)
			}
		})
	}
}

func TestTrafficMetricsShowTheNewestSample(t *testing.T) {
	w := start(t, withTrafficMetrics)
	id := w.create("web").balancer().ID
	w.sim.SetTraffic(id, steadyTraffic(100))
	w.wait(resync + time.Minute)
	w.wantNoRequests(func() {
		got := []float64{
			w.metric(openConnections, "web"), w.metric("robotlb_balancer_connections_per_second"), w.metric("robotlb_balancer_requests_per_second"),
			w.metric("robotlb_balancer_bandwidth_bytes_per_second", "in"), w.metric("robotlb_balancer_bandwidth_bytes_per_second", "out"),
		}
		equal(t, "values", got, []float64{100, 2.5, 30, 1e6, 8e6})
	})

	// The samples count the minutes, and the last two are not there yet.
	read := tail(w.sim.Requests(onMetrics), 1)[0].Time.Add(resync)
	w.sim.SetTraffic(id, hetznersim.Traffic{At: func(_ string, at time.Time) float64 {
		if read.Sub(at) < 90*time.Second {
			return math.NaN()
		}
		return math.Round(10 - read.Sub(at).Minutes())
	}})
	w.wait(resync)
	equal(t, "connections", w.series(openConnections), []float64{8})
	w.wait(resync)
	equal(t, "connections without a recent sample", w.series(openConnections), nil)
}

func TestTrafficMetricsLeaveHalfOfTheBudget(t *testing.T) {
	w := start(t, withTrafficMetrics)
	for _, s := range w.createMany(3) {
		w.sim.SetTraffic(s.balancer().ID, steadyTraffic(100))
	}
	holdBudget := func(remaining int, d time.Duration) []hetznersim.Request {
		return w.requests(func() {
			for end := w.now().Add(d); w.now().Before(end); w.advance(5 * time.Second) {
				w.sim.SetRemaining(remaining)
			}
		}, onMetrics)
	}
	holdBudget(1790, resync+time.Minute)
	equal(t, "requests below half", len(holdBudget(1790, 3*resync)), 0)
	equal(t, "stale connections", w.series(openConnections), nil)
	equal(t, "traffic from the list, which is still read", len(w.series(trafficBytes, "out")), 3)

	holdBudget(1850, resync+time.Minute)
	equal(t, "connections once more than half is left", w.series(openConnections), []float64{100, 100, 100})
}

func TestTrafficMetricsInAnOutage(t *testing.T) {
	w := start(t, withTrafficMetrics)
	services := w.createMany(10)
	for _, s := range services {
		w.sim.SetTraffic(s.balancer().ID, steadyTraffic(1))
	}
	broken := services[0].balancer().ID
	lift := w.answerWith(hetznersim.CodeServerError, func(r hetznersim.Request) bool { return onMetrics(r) && r.BalancerID == broken })
	w.wait(3 * resync)
	equal(t, "connections beside a balancer whose metrics fail", w.metric(openConnections), 9)
	services[0].wantReady()
	lift()

	w.answerWith(hetznersim.CodeServerError, nil)
	atMost(t, "requests in 15 minutes", len(w.requests(func() { w.advance(3 * resync) }, onMetrics)), 15)
	equal(t, "stale series", append(w.series(openConnections), w.series(trafficBytes)...), nil)
	equal(t, "prices, which do not go stale", len(w.series(monthlyPrice)), 10)
}
