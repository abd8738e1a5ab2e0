package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func TestValuesAreReadAsPeopleTypeThem(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Annotations("balancer-type", " LB21 ", "lb-location", "FSN1", "lb-check-interval", "8s", "lb-timeout", " 4 ",
		"lb-retries", "", "lb-network", " "+network+"\n", "ip-mode", "vip"))
	want := rustOptions{"lb21", "fsn1", "", 8, 4, 3, false, true, "VIP"}

	for _, typed := range []struct {
		algorithm, proxy string
		means            hetznersim.Algorithm
		on               bool
	}{
		{"round_robin", "True", hetznersim.RoundRobin, true},
		{"least-connection", "no", hetznersim.LeastConnections, false},
		{" Round-Robin", "yes", hetznersim.RoundRobin, true},
		{"least_connections", "FALSE ", hetznersim.LeastConnections, false},
	} {
		web.edit(fixtures.Annotations("lb-algorithm", typed.algorithm, "lb-proxy-mode", typed.proxy))
		want.Algorithm, want.ProxyProtocol = typed.means, typed.on
		web.wantOptions(want)
	}
	web.wantNoWarnings()
}

func TestWrongValueChangesNothingAndIsNamedWithWhatIsAllowed(t *testing.T) {
	w := start(t, onNetwork)
	web := w.create("web")
	for _, wrong := range []struct {
		key, value, allowed string
		cause               notice.Reason
	}{
		{"lb-algorithm", "random", "round-robin", notice.InvalidAnnotation},
		{"lb-retries", "0", "1 to 5", notice.InvalidAnnotation},
		{"lb-retries", "6", "1 to 5", notice.InvalidAnnotation},
		{"lb-check-interval", "soon", "3 to 60", notice.InvalidAnnotation},
		{"lb-proxy-mode", "maybe", "true", notice.InvalidAnnotation},
		{"ip-mode", "direct", "VIP", notice.InvalidAnnotation},
		{"node-selector", "a=b=c", "selector", notice.InvalidAnnotation},
		{"lb-private-ip", "10.0.0", "address", notice.InvalidAnnotation},
		{"lb-timeout", "20", "interval", notice.ConflictingSettings},
		{"balancer-type", "lb12", "lb11, lb21, lb31", notice.UnknownType},
		{"lb-network", "robot", "hcloud network list", notice.NetworkNotFound},
	} {
		w.wantNoWrites(func() { web.edit(fixtures.Annotations(wrong.key, wrong.value)) })
		web.wantFailure(wrong.cause, "robotlb/"+wrong.key, wrong.value, wrong.allowed)
		web.wantIngress(web.address())

		w.wantNoWrites(func() { web.edit(fixtures.WithoutAnnotations(wrong.key)) })
		web.wantReady()
	}
}

func TestMisspeltLocationCreatesNothing(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Annotations("lb-location", "ngb1"))
	web.wantFailure(notice.UnknownLocation, "robotlb/lb-location", "ngb1", "nbg1")
	equal(t, "writes", w.sim.Count(hetznersim.Writes), 0)
}

func TestDefaultTimeoutShrinksToFitTheInterval(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Annotations("lb-check-interval", "5"))
	equal(t, "timeout", web.listener(80).HealthCheck.Timeout, 5)
	web.wantNoWarnings()
}

func TestStrayAnnotationsAreNamedAndTheServiceIsStillServed(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Annotations(
		"lb-type", "lb21",
		"lb-algo", "round-robin",
		"node-ip", "10.1.0.1",
		"load-balancer.hetzner.cloud/location", "nbg1",
		"load-balancer.hetzner.cloud/http-redirect-https", "true",
		"service.beta.kubernetes.io/do-loadbalancer-name", "web",
	))
	web.wantServed(public(1, 2))
	equal(t, "type", web.balancer().Type, "lb11")
	web.wantEvent(notice.UnknownAnnotation, "robotlb/lb-type", "robotlb/balancer-type")
	web.wantEvent(notice.UnknownAnnotation, "robotlb/lb-algo", "robotlb/lb-algorithm")
	web.wantEvent(notice.UnknownAnnotation, "robotlb/node-ip")
	web.wantEvent(notice.ForeignAnnotation, "load-balancer.hetzner.cloud/location", "robotlb/lb-location")
	web.wantEvent(notice.ForeignAnnotation, "http-redirect-https", "robotlb/lb-redirect-http")

	said := web.events()
	w.wait(2 * resync)
	equal(t, "events after two resyncs", web.events(), said)
}

func TestOversizedAnnotationsAreRefusedWithoutARequest(t *testing.T) {
	w := start(t)
	var many []string
	for n := range 2000 {
		many = append(many, fmt.Sprint("lb-retries.", n), "3")
	}
	w.wantNoRequests(func() {
		w.create("long", fixtures.Annotations("node-selector", strings.Repeat("a,", 100_000)+"a")).wantFailure(notice.InvalidAnnotation, "robotlb/node-selector")
		w.create("many", fixtures.Annotations(many...)).wantFailure(notice.InvalidAnnotation, "limit")
	})
}

func TestNamesStayTextInRequestsAndSuggestedCommands(t *testing.T) {
	const name = `a&b=c "d" $(e); %s/../?`
	w := start(t)
	first := w.create("first", fixtures.Annotations("balancer", name))
	equal(t, "name", first.balancer().Name, name)

	theirs := w.seed(handMade(name + "2"))
	second := w.create("second", fixtures.Annotations("balancer", theirs.Name))
	_, command, _ := strings.Cut(second.condition().Message, "robotlb adopt ")
	equal(t, "command", command, fmt.Sprintf("%s --balancer %d", second.key, theirs.ID))
}

func TestTokenStaysHiddenWhenAnAnswerQuotesIt(t *testing.T) {
	quoting := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		out.Header().Set("Content-Type", "application/json")
		out.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(out, `{"error": {"code": "unauthorized", "message": "cannot use %s"}}`, request.Header.Get("Authorization"))
	}))
	t.Cleanup(quoting.Close)
	w := start(t, "ROBOTLB_HCLOUD_ENDPOINT="+quoting.URL, "ROBOTLB_LOG_LEVEL=trace")
	web := w.create("web")
	w.advance(5 * time.Second)
	// The world itself searches the log and the events for the token.
	web.wantFailure(notice.TokenRefused, "cannot use Bearer [REDACTED]")
}
