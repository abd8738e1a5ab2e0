package e2e

import (
	"testing"
	"time"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const privateDefaults = `defaults: {lb-public-interface: "false", lb-network: ` + network + "}"

var askPublic = fixtures.Annotations("lb-public-interface", "true")

func (s *service) wantPrivateOnly() {
	s.t.Helper()
	equal(s.t, s.key.Name+" is private-only", s.balancer().PrivateOnly, true)
	s.wantIngress(s.balancer().PrivateIP.String())
}

func TestAPrivateDefaultLeavesALivePublicBalancerPublic(t *testing.T) {
	w := startWithRule(t)
	web := w.create("web", fixtures.Annotations("lb-network", network))
	w.wantNoWrites(func() {
		w.setRule(privateDefaults)
		w.restart()
	})
	web.wantIngress(web.address())
	web.wantEvent(notice.PrivacyNotEnforced, "the namespace's default")
	w.create("new").wantPrivateOnly()
}

func TestAPrivateDefaultAppliesAgainOnceTheAnnotationIsGone(t *testing.T) {
	w := startWithRule(t, privateDefaults)
	web := w.create("web", askPublic)
	web.wantIngress(web.address())
	web.edit(fixtures.WithoutAnnotations("lb-public-interface"))
	w.wait(time.Minute)
	web.wantReady()
	web.wantPrivateOnly()
}

func TestAPrivateDefaultAppliesToARetainedPublicBalancer(t *testing.T) {
	w := startWithRule(t)
	w.allowNoTargets()
	w.create("web", retained, fixtures.Annotations("lb-network", network)).delete()
	w.setRule(privateDefaults, "public: false")
	w.atEveryStep("no port is public", func(b hetznersim.Balancer) bool { return b.PrivateOnly || len(b.Services) == 0 })
	web := w.create("web")
	w.wait(time.Minute)
	web.wantReady()
	web.wantPrivateOnly()
}

func TestLosingAPrivateDefaultExposesNothing(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string][]string{"no other network": nil, "the cluster's network": {onNetwork}} {
		t.Run(name, func(t *testing.T) {
			w := newTenantWorld(t, privateDefaults)
			w.startWithPolicy(settings...)
			web := w.create("web")
			w.wantNoWrites(func() {
				w.setRule("maxBalancers: 1")
				w.restart()
			})
			web.wantPrivateOnly()
			web.wantWarning("private so far")
			w.addNode(3)
			web.wantTargets(private(1, 2, 3))

			web.edit(askPublic)
			w.wait(time.Minute)
			web.wantReady()
			web.wantIngress(web.address())
		})
	}
}
