package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const otherToken = "token-of-another-project"

var consent = fixtures.Annotations("allow-address-change", "true")

// twoProjects is a world with a second, empty project at the same endpoint, and the token in a file.
type twoProjects struct {
	*world
	other     *hetznersim.Sim
	tokenFile string
}

func startWithTwoProjects(t *testing.T) *twoProjects {
	t.Helper()
	w := &twoProjects{world: newWorld(t), tokenFile: filepath.Join(t.TempDir(), "token")}
	w.other = hetznersim.New(hetznersim.Options{Clock: w.clock, OwnAllIPs: true})
	w.other.RotateToken(otherToken)
	server := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") == "Bearer "+otherToken {
			w.other.ServeHTTP(answer, request)
			return
		}
		w.sim.ServeHTTP(answer, request)
	}))
	t.Cleanup(server.Close)
	w.endpoint = server.URL + "/v1"
	w.useToken(hetznersim.DefaultToken)
	w.start("ROBOTLB_HCLOUD_TOKEN=", "ROBOTLB_HCLOUD_TOKEN_FILE="+w.tokenFile)
	return w
}

func (w *twoProjects) useToken(token string) {
	w.t.Helper()
	w.must(os.WriteFile(w.tokenFile, []byte(token), 0o600))
}

func (w *world) deleteInConsole(services ...*service) {
	w.t.Helper()
	for _, s := range services {
		w.must(w.sim.DeleteBalancer(s.balancer().ID))
	}
}

func TestAnotherProjectsTokenCreatesNothing(t *testing.T) {
	w := startWithTwoProjects(t)
	web, api := w.create("web"), w.create("api")
	shown := web.ingress()
	w.useToken(otherToken)
	w.wait(resync)
	later := []*service{w.create("new"), w.member("member", 80)}
	for range 2 {
		for _, s := range append(later, web, api) {
			s.wantFailure(notice.BalancersMissing, "ROBOTLB_HCLOUD_TOKEN", "robotlb/allow-address-change")
		}
		web.wantIngress(shown...)
		w.restart()
		w.wait(resync)
	}
	w.wantOutput("plan", "BalancersMissing", "4 errors")
	for _, s := range later {
		s.delete()
		s.wantGone()
	}
	equal(t, "writes to the other project", w.other.Count(hetznersim.Writes), 0)

	w.wantNoWrites(func() {
		w.useToken(hetznersim.DefaultToken)
		w.wait(2 * resync)
	})
	web.wantServed(public(1, 2))
	web.wantIngress(shown...)
	equal(t, "conditions", len(web.get().Status.Conditions), 2)
}

func TestReleaseWaitsForTheRightToken(t *testing.T) {
	w := startWithTwoProjects(t)
	web, api := w.create("web"), w.create("api")
	w.useToken(otherToken)
	web.delete()
	web.wantFailure(notice.BalancersMissing, "keeps its finalizer")
	api.edit(fixtures.Type(corev1.ServiceTypeClusterIP))
	w.wait(resync)
	equal(t, "finalizers", [][]string{web.get().Finalizers, api.get().Finalizers}, [][]string{{finalizer}, {finalizer}})

	w.useToken(hetznersim.DefaultToken)
	w.wait(2 * resync)
	web.wantGone()
	w.wantBalancers(0)
}

func TestConsentOnOneServiceLetsAllGoOnUnlessItIsOlder(t *testing.T) {
	w := start(t)
	web, moved := w.create("web"), w.create("moved", consent)
	w.deleteInConsole(web, moved)
	moved.force()
	moved.wantFailure(notice.BalancersMissing, "had already")
	w.wait(3 * resync)
	w.restart()
	w.wait(3 * resync)
	w.wantBalancers(0)

	web.edit(consent)
	w.wait(5 * actionTime)
	for _, s := range []*service{web, moved} {
		s.wantServed(public(1, 2))
		s.wantEvent(notice.AddressChanged)
	}
}

func TestDeletingTheLastBalancersIsNotTakenForTheirLoss(t *testing.T) {
	w := start(t)
	all := w.createMany(2)
	w.sim.Inject(hetznersim.Fault{Kind: hetznersim.StickActionWithEffect, Match: onDelete})
	w.instantly(func() {
		for _, s := range all {
			s.delete()
		}
	})
	w.restart()
	w.wait(resync)
	for _, s := range all {
		s.wantGone()
	}
}

func TestDeadAddressLeavesTheStatus(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		service  []fixtures.ServiceOption
		obstacle func(*world, *service)
		reason   notice.Reason
	}{
		"invalid":            {nil, func(_ *world, s *service) { s.edit(fixtures.Annotations("lb-retries", "many")) }, notice.InvalidAnnotation},
		"invalid, a member":  {edits(sharing("edge")), func(_ *world, s *service) { s.edit(fixtures.Annotations("lb-retries", "many")) }, notice.InvalidAnnotation},
		"paused, a hostname": {edits(fixtures.Annotations("lb-hostname", "lb.example.com")), func(_ *world, s *service) { s.edit(fixtures.Annotations("paused", "true")) }, notice.Paused},
		"quota":              {nil, func(w *world, _ *service) { w.answerWith(hetznersim.CodeResourceLimitExceeded, onCreate) }, notice.QuotaExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			web := w.create("web", c.service...)
			address := addressOf(web.balancer())
			c.obstacle(w, web)
			w.deleteInConsole(web)
			for range 2 {
				w.wait(2 * resync)
				web.wantIngress()
				web.wantCondition(c.reason, "Last known address: "+address+".")
				w.restart()
			}
		})
	}
}

func TestOneEmptyListAfterAStartProvesNothing(t *testing.T) {
	w := start(t)
	restartOnAnEmptyList := func() {
		w.stop()
		w.sim.Inject(hetznersim.Fault{Kind: hetznersim.OmitBalancers, Match: onList, Times: 1})
		w.start()
	}
	web := w.create("web")
	web.edit(fixtures.Annotations("lb-retries", "many"))
	shown := web.ingress()
	restartOnAnEmptyList()
	web.wantIngress(shown...)

	api := w.create("api")
	restartOnAnEmptyList()
	api.wantNoWarnings()
}

func TestRustRobotlbsServicesCountAlsoAfterARefusedToken(t *testing.T) {
	w := newWorld(t)
	web := w.withAddress("web", "198.51.100.1", fixtures.Finalizers(finalizer))
	w.withAddress("api", "198.51.100.2", fixtures.Finalizers(finalizer))
	lift := w.answerWith(hetznersim.CodeUnauthorized, nil)
	w.start()
	lift()
	w.wait(resync)
	web.wantFailure(notice.BalancersMissing)
	w.wantBalancers(0)
}
