package plan_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"robotlb/internal/notice"
	"robotlb/internal/plan"
	"robotlb/internal/testing/hetznersim"
)

func kubeProxyBlocked(w *world) { w.blocksKubeProxy = true }

func headerOnChecks(w *world) { w.checksCarryHeader = true }

func TestExamplesOfChangingAHealthCheck(t *testing.T) {
	type edits = []func(*world)
	const add, change, remove = "add listener 65535", "change listener 443", "remove listener 65535"
	var (
		abrupt, upgraded = all(local, set("graceful", "false")), set("graceful", "")
		proxied          = set("lb-proxy-mode", "true")
		askedFor         = set("lb-check-port", "10256", "lb-check-path", "/healthz")
		full             = func(w *world) { w.service.Spec.Ports = servicePorts(30000, 443, 1001, 1002, 1003, 1004) }
		changeAll        = []string{change, "change listener 1001", "change listener 1002", "change listener 1003", "change listener 1004"}
		twoPorts         = func(w *world) { w.service.Spec.Ports = servicePorts(30000, 443, 80) }
		toCluster        = func(w *world) { w.service.Spec.ExternalTrafficPolicy, w.service.Spec.HealthCheckNodePort = "", 0 }
	)
	for name, c := range map[string]struct {
		edits edits
		// steps are those of the last edit, and port is the one that is checked in the end.
		steps []string
		port  int
		// warning starts with the reason.
		warning []string
	}{
		"a new Local Service":        {edits{local}, nil, healthCheckNodePort, nil},
		"the same behind a firewall": {edits{all(local, kubeProxyBlocked)}, []string{change}, 30443, []string{"HealthCheckFallback", "port 32000", "robot-0, robot-1"}},
		"an upgrade":                 {edits{abrupt, upgraded}, []string{add, change, remove}, healthCheckNodePort, nil},
		"two ports share a test":     {edits{all(abrupt, twoPorts), upgraded}, []string{add, change, "change listener 80", remove}, healthCheckNodePort, nil},
		"an upgrade behind a firewall": {
			edits{all(abrupt, kubeProxyBlocked), upgraded}, []string{add, remove, change}, 30443, []string{"HealthCheckFallback", "port 32000", "firewall"},
		},
		"an upgrade without a Pod waits for one": {edits{all(abrupt, are(noPod, 0, 1)), upgraded}, []string{change}, 30443, nil},
		"PROXY protocol":                         {edits{local, proxied}, []string{change, add, change, remove}, healthCheckNodePort, nil},
		"the same if checks carry the header": {
			edits{all(local, headerOnChecks), proxied}, []string{change, add, remove}, 30443, []string{"HealthCheckFallback", "PROXY header"},
		},
		"graceful under Cluster":    {edits{set(), set("graceful", "true")}, []string{add, change, remove}, kubeProxyPort, nil},
		"a check that is asked for": {edits{set(), askedFor}, []string{add, change, remove}, kubeProxyPort, nil},
		"the same on k3s":           {edits{kubeProxyBlocked, askedFor}, []string{add, remove}, 30443, []string{"ChangeHeldBack", "port 10256", "healthz-bind-address"}},
		"PROXY protocol does not wait for such a check": {
			edits{all(askedFor, headerOnChecks), proxied}, []string{change, add, remove}, 30443, []string{"ChangeHeldBack", "checks TCP port 30443 instead", "PROXY header"},
		},
		"only the timing":           {edits{local, set("lb-check-interval", "5")}, []string{change}, healthCheckNodePort, nil},
		"a check that fails":        {edits{set("lb-check-port", closedPort), askedFor}, []string{change}, kubeProxyPort, nil},
		"a port that is gone":       {edits{local, all(toCluster, atOnce)}, []string{change, change}, 30443, nil},
		"no free listener":          {edits{full, askedFor}, nil, 30443, []string{"ChangeHeldBack", "no free listener", "allow-interruption"}},
		"the same with leave":       {edits{full, all(askedFor, set("allow-interruption", "true"))}, changeAll, kubeProxyPort, nil},
		"the same after an upgrade": {edits{all(full, abrupt), upgraded}, changeAll, 30443, []string{"HealthCheckFallback", "no free listener"}},
		"another listener shows that it works": {
			edits{all(full, set("lb-check-port.1001", "10256", "lb-check-path.1001", "/healthz")), askedFor},
			slices.Delete(slices.Clone(changeAll), 1, 2), kubeProxyPort, nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, r := servedAfter(t, c.edits...)
			steps := slices.DeleteFunc(r.steps, func(step string) bool { return !strings.Contains(step, "listener") })
			if diff := cmp.Diff(strings.Join(c.steps, ", "), strings.Join(steps, ", ")); diff != "" {
				t.Errorf("steps (-want +got):\n%s", diff)
			}
			b, _ := w.Balancer(w.mine)
			if listener, _ := b.Service(443); listener.HealthCheck.Port != c.port {
				t.Errorf("port %d is checked, want %d", listener.HealthCheck.Port, c.port)
			}
			says := func(n notice.Notice) bool {
				return !slices.ContainsFunc(c.warning, func(words string) bool { return !strings.Contains(string(n.Reason)+n.Message, words) })
			}
			if r.warns(notice.ChangeHeldBack, notice.HealthCheckFallback) != (c.warning != nil) || c.warning != nil && !slices.ContainsFunc(r.last.Warnings, says) {
				t.Errorf("got the warnings %v, want %q", r.last.Warnings, c.warning)
			}
		})
	}
}

// The world fails a test whose plan changes midway, as it did here once the new targets had no results yet.
func TestPROXYProtocolFollowsPrivacyBesideACheckThatIsKept(t *testing.T) {
	w, _ := servedAfter(t, set("lb-network", "main", "lb-check-port", "10256", "lb-check-path", "/healthz"))
	w.blocksKubeProxy = true
	w.clock.Step(time.Hour)
	w.annotate("lb-network", "twin", "lb-public-interface", "false", "allow-interruption", "true", "lb-proxy-mode", "true", "lb-check-port", "unknown")
	w.start()
	w.serve(false)
	b, _ := w.Balancer(w.mine)
	if listener, _ := b.Service(443); !listener.ProxyProtocol || !b.PrivateOnly {
		t.Errorf("PROXY protocol is %t, and private-only is %t", listener.ProxyProtocol, b.PrivateOnly)
	}
}

func TestAFailedTestIsRepeatedAfterAnHourAndThenDaily(t *testing.T) {
	w, _ := servedAfter(t, all(local, kubeProxyBlocked))
	var attempt plan.Attempt
	// tests plans until nothing is waited for, and reports whether a test listener was needed.
	tests := func(after time.Duration) (tested bool) {
		for w.clock.Step(after); ; w.clock.Step(time.Minute) {
			now := w.client.NextSeq()
			p := w.decide(attempt, now, now)
			if attempt.FailedChecks = p.FailedChecks; len(p.Steps) == 0 {
				return tested
			}
			tested = w.apply(p.Balancer, p.Steps[0]) == nil
		}
	}
	var got []bool
	for _, after := range []time.Duration{0, 50 * time.Minute, 10 * time.Minute, 23 * time.Hour, time.Hour} {
		got = append(got, tests(after))
	}
	if want := []bool{true, false, true, false, true}; !slices.Equal(got, want) {
		t.Errorf("tested: %v, want %v", got, want)
	}
}

// resync is a new attempt of the same process, which remembers the tests that have failed.
func (w *world) resync(edit func(*world)) hetznersim.HealthCheck {
	failed := w.failedChecks
	edit(w)
	w.start()
	w.failedChecks = failed
	w.settle(false)
	b, _ := w.Balancer(w.mine)
	listener, _ := b.Service(443)
	return listener.HealthCheck
}

func TestACheckThatHasFailedItsTestDoesNotReplaceOneThatLacksPods(t *testing.T) {
	w, _ := servedAfter(t, all(local, set("graceful", "false")), set("lb-check-port", closedPort))
	for _, pods := range []func(*world){are(noPod, 0, 1), are(0, 0, 1)} {
		if check := w.resync(pods); check.Port != 30443 {
			t.Fatalf("port %d is checked", check.Port)
		}
	}
}

func TestAFullBalancerTriesACheckUntestedOnlyOnce(t *testing.T) {
	full := func(w *world) { w.service.Spec.Ports = servicePorts(30000, 443, 1001, 1002, 1003, 1004) }
	w, _ := servedAfter(t, all(full, local, kubeProxyBlocked, set("allow-interruption", "true")))
	w.clock.Step(2 * 365 * 24 * time.Hour)
	now := w.client.NextSeq()
	if p := w.decide(plan.Attempt{FailedChecks: w.failedChecks}, now, now); len(p.Steps) > 0 || len(w.failedChecks) == 0 {
		t.Errorf("after %v, the steps %q", w.failedChecks, keys(p.Steps))
	}
}

func TestACheckThatOnlyTheServersOfASelectorPassIsTestedAfterANewNodePort(t *testing.T) {
	w, _ := servedAfter(t, all(local, set("graceful", "false", "lb-check-port", "10256")))
	w.must(nil, w.EditBalancer(w.mine, func(b *hetznersim.Balancer) {
		b.Targets = append(b.Targets, hetznersim.Target{Selector: legacySelector})
	}))
	w.clock.Step(time.Minute)
	newNodePort := func(w *world) { w.service.Spec.Ports = servicePorts(31000, 443) }
	if check := w.resync(all(are(noPod, 0, 1), newNodePort, set("lb-check-port", closedPort))); check.Port != kubeProxyPort {
		t.Errorf("port %d is checked", check.Port)
	}
}

func TestALeftoverTestOfTheFallbackMakesRoomForThePreferredCheck(t *testing.T) {
	fourPorts := func(w *world) { w.service.Spec.Ports = servicePorts(30000, 443, 1001, 1002, 1003) }
	w, _ := servedAfter(t, all(fourPorts, local, set("lb-check-port", "10256")))
	w.must(nil, w.EditBalancer(w.mine, func(b *hetznersim.Balancer) {
		test := b.Services[0]
		test.ListenPort, test.DestinationPort, test.HealthCheck.Port = 65535, 9, 30443
		b.Services = append(b.Services, test)
	}))
	if check := w.resync(set("lb-check-port", "")); check.Port != healthCheckNodePort {
		t.Errorf("port %d is checked", check.Port)
	}
}
