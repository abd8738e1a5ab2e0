package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func TestAddressThatComesLateIsPublishedWithinSeconds(t *testing.T) {
	w := start(t)
	var web *service
	w.instantly(func() { web = w.create("web") })
	web.tamper(func(b *hetznersim.Balancer) { b.AddressPending = true })
	w.advance(10 * time.Second)
	web.wantIngress()
	web.wantCondition(notice.Progressing, "address")

	web.tamper(func(b *hetznersim.Balancer) { b.AddressPending = false })
	w.advance(5 * time.Second)
	web.wantServed(public(1, 2))
}

func TestOverwrittenStatusIsReportedOnceAndNotFoughtOver(t *testing.T) {
	const theirs = "192.0.2.1"
	w := start(t)
	web := w.create("web")
	w.awaitHealthRead()
	w.wantNoRequests(func() {
		for _, ip := range []string{"192.0.2.3", "192.0.2.2", theirs} {
			web.editStatus(fixtures.Ingress(ip))
			w.advance(time.Minute)
			web.wantIngress(ip)
		}
	})
	web.wantEvent(notice.StatusOverwritten, "loadBalancerClass: robotlb")

	w.wantNoWrites(func() {
		w.advance(2 * time.Minute)
		web.wantIngress(web.address())
		web.editStatus(fixtures.Ingress(theirs))
		w.advance(resync - time.Second)
		web.wantIngress(theirs)
	})
	equal(t, "warnings", web.times(notice.StatusOverwritten), 1)
}

func TestOwnWriteThatArrivesLateIsNotBlamedOnAnotherController(t *testing.T) {
	w := newWorld(t)
	relay := w.newRelay()
	w.start(relay.setting)
	var web *service
	w.instantly(func() { web = w.create("web") })

	relay.withStaleServices(func() {
		w.settle()
		web.wantIngress(web.address())
		cached, _ := w.op.Reconciler.Cache.Service(web.key)
		equal(t, "cached ingress", cached.Status.LoadBalancer.Ingress, nil)
		w.wantNoRequests(func() { w.editNode(1, fixtures.Label("rack", "7")) })
	})
	web.wantNoWarnings()
}

func TestStaleCacheBringsNoDeletedBalancerBack(t *testing.T) {
	w := newWorld(t)
	relay := w.newRelay()
	w.start(relay.setting)
	web := w.create("web")
	relay.withStaleServices(func() {
		web.delete()
		w.addNode(3)
		web.wantGone()
		w.addNode(4)
		w.wait(resync)
	})
	equal(t, "creates", w.sim.Count(onCreate), 1)
	w.wantBalancers(0)
}

func TestStatusThatCannotBeWrittenIsReportedAndRetried(t *testing.T) {
	w := newWorld(t)
	relay := w.newRelay()
	w.start(relay.setting)
	relay.refusesStatus.Store(true)
	web := w.create("web")
	web.wantEvent(notice.SyncLoadBalancerFailed, "status", "denied by a webhook")

	relay.refusesStatus.Store(false)
	w.wantNoWrites(func() { w.wait(5 * time.Second) })
	web.wantServed(public(1, 2))
	web.wantNoEvent(notice.StatusOverwritten)
}

func TestOnlyFinalizerAndStatusAreWrittenAndOnlyOnChange(t *testing.T) {
	w := newWorld(t)
	web := w.create("web", fixtures.Annotations("lb-retries", "2", "example.com/note", "hello"))
	applied := web.get()
	w.start()
	served := web.get()
	equal(t, "spec", served.Spec, applied.Spec)
	equal(t, "annotations", served.Annotations, applied.Annotations)
	equal(t, "labels", served.Labels, applied.Labels)

	events := web.events()
	w.wantNoWrites(func() {
		web.edit(func(s *corev1.Service) { s.Spec, s.Annotations = applied.Spec, applied.Annotations })
		w.wait(2 * resync)
		w.restart()
	})
	equal(t, "version", web.get().ResourceVersion, served.ResourceVersion)
	equal(t, "events", web.events(), events)
}

func TestIPModeIsProxyWhereverAShortCutWouldBreakSomething(t *testing.T) {
	w := start(t, onNetwork)
	for name, c := range map[string]struct {
		annotations []string
		want        corev1.LoadBalancerIPMode
	}{
		"plain":             {nil, "VIP"},
		"proxy-protocol":    {[]string{"lb-proxy-mode", "true"}, "Proxy"},
		"http":              {[]string{"lb-protocol", "http"}, "Proxy"},
		"public-is-source":  {[]string{"lb-network", "none"}, "Proxy"},
		"private-is-source": {[]string{"lb-public-interface", "false"}, "Proxy"},
		"asked-for-proxy":   {[]string{"ip-mode", "Proxy"}, "Proxy"},
		"asked-for-vip":     {[]string{"ip-mode", "VIP", "lb-proxy-mode", "true"}, "VIP"},
	} {
		equal(t, "ipMode of "+name, w.create(name, fixtures.Annotations(c.annotations...)).firstIPMode(), c.want)
	}
}

func TestProxyProtocolIsOffUntilAskedForAndThenSetsIPModeEvenAsADefault(t *testing.T) {
	w := start(t, onNetwork)
	web := w.create("web", fixtures.Local, notGraceful)
	web.runsOn(1)
	equal(t, "PROXY protocol", web.listener(80).ProxyProtocol, false)

	w.restart("ROBOTLB_DEFAULT_LB_PROXY_MODE_ENABLED=true")
	listener := web.listener(80)
	equal(t, "PROXY protocol", listener.ProxyProtocol, true)
	equal(t, "check", listener.HealthCheck, hetznersim.HealthCheck{Protocol: "tcp", Port: web.nodePort(80), Interval: 15, Timeout: 10, Retries: 3})
	equal(t, "ipMode", web.firstIPMode(), "Proxy")

	web.edit(fixtures.Annotations("lb-hostname", "lb.example.com"))
	web.wantIngress("lb.example.com")
}

func TestPrivateAddressIsPublishedOnlyIfAskedForOrAlone(t *testing.T) {
	w := start(t, onNetwork)
	web := w.create("web")
	public, private := web.address(), web.balancer().PrivateIP.String()
	web.wantIngress(public)

	web.edit(fixtures.Annotations("lb-publish-private-ip", "true"))
	web.wantIngress(public, private)

	web.edit(fixtures.WithoutAnnotations("lb-publish-private-ip"), fixtures.Annotations("lb-public-interface", "false"))
	web.wantIngress(private)
	equal(t, "private only", web.balancer().PrivateOnly, true)
}
