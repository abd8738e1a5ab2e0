package e2e

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// apartFromTargets is the Service's balancer without what follows the nodes.
func (s *service) apartFromTargets() hetznersim.Balancer {
	s.t.Helper()
	b := s.balancer()
	b.Targets = nil
	return b
}

func TestTargetsFollowThePodWhileASettingIsBroken(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name   string
		broken []string
		cause  notice.Reason
	}{
		{"invalid value", []string{"lb-retries", "10"}, notice.InvalidAnnotation},
		{"missing certificate", []string{"lb-certificates", "shop,blog"}, notice.CertificateNotFound},
		{"missing network", []string{"lb-network", "robot"}, notice.NetworkNotFound},
		{"unknown type", []string{"balancer-type", "lb12"}, notice.UnknownType},
		{"contradiction", []string{"lb-timeout", "20"}, notice.ConflictingSettings},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := start(t)
			w.uploadCertificate("shop")
			web := w.create("web", fixtures.Local, fixtures.Ports(443), fixtures.Annotations("lb-protocol", "https", "lb-certificates", "shop", "lb-check-interval", "15", "lb-retries", "5"))
			web.runsOn(1)
			was := web.apartFromTargets()
			wantHeld := func(node int) {
				t.Helper()
				web.wantTargets(public(node))
				equal(t, "the rest of the balancer", web.apartFromTargets(), was)
				web.wantFailure(c.cause, "robotlb/"+c.broken[0])
				web.wantIngress(web.address())
			}

			web.edit(fixtures.Annotations(c.broken...))
			// By then the backoff is at its longest, and the move must not wait for it.
			w.advance(11 * time.Minute)
			moved := w.now()
			web.runsOn(2)
			wantHeld(2)
			atMost(t, "time for the move", w.now().Sub(moved), 10*time.Second)

			w.stop()
			web.runsOn(1)
			w.restart()
			wantHeld(1)

			w.advance(11 * time.Minute)
			failures := web.times(notice.SyncLoadBalancerFailed)
			sent := w.requests(func() { w.wantNoWrites(func() { w.advance(time.Hour) }) })
			equal(t, "attempts in an hour", web.times(notice.SyncLoadBalancerFailed)-failures, 12)
			// Each attempt reads what a resync does, the balancers and the certificates, and the list that lacks something.
			atMost(t, "requests in an hour", len(sent), 3*12)
		})
	}
}

func TestHeldSettingIsAppliedOnceItsCertificateExists(t *testing.T) {
	w := start(t)
	shop := w.uploadCertificate("shop")
	web := w.create("web", fixtures.Ports(443), fixtures.Annotations("lb-protocol", "https", "lb-certificates", "shop"))
	web.edit(fixtures.Annotations("lb-certificates", "shop,blog", "lb-retries", "1"))
	equal(t, "retries", web.listener(443).HealthCheck.Retries, 1)

	blog := w.uploadCertificate("blog")
	w.wait(time.Minute)
	web.wantReady()
	equal(t, "certificates", slices.Sorted(slices.Values(web.listener(443).HTTP.Certificates)), []int64{shop, blog})
}

// notDefault gives each annotation a value other than its default, in sets that go together.
var notDefault = []map[string]string{
	{
		"balancer": "edge", "balancer-type": "lb21", "lb-location": "fsn1", "lb-algorithm": "round-robin", "lb-labels": "env=prod",
		"lb-network": network, "lb-private-ip": "10.2.0.9", "lb-publish-private-ip": "true", "lb-ipv6": "true", "lb-reverse-dns": "lb.example.com",
		"ip-mode": "VIP", "node-selector": "!spare", "deletion-policy": "retain", "lb-delete-protection": "true", "reconcile-at": "1",
		"ignore-source-ranges": "true", "allow-interruption": "true",
		"lb-protocol": "https", "lb-proxy-mode": "true", "lb-certificates": "shop", "lb-certificate-domains": "example.com", "lb-redirect-http": "true",
		"lb-sticky-sessions": "true", "lb-cookie-name": "route", "lb-cookie-lifetime": "600", "lb-idle-timeout": "120",
		"lb-check-interval": "30", "lb-timeout": "4", "lb-retries": "5", "lb-check-port": "10256", "lb-check-path": "/ready",
		"lb-check-host": "example.com", "lb-check-status-codes": "204", "lb-check-response": "ok", "lb-check-tls": "true",
	},
	{"lb-network": network, "lb-subnet": spareSubnet, "lb-public-interface": "false", "lb-network-zone": "eu-central", "lb-check-local-endpoints": "true"},
	{"lb-network": network, "graceful": "true"},
	{"lb-network": network, "shared-balancer": "edge", "allow-address-change": "true"},
	{"lb-network": network, "lb-private-targets": "false", "lb-reverse-dns-ipv4": "four.example.com", "lb-reverse-dns-ipv6": "six.example.com", "ignore": "false"},
	// The last one has no effect on a live balancer.
	{"lb-network": network, "lb-hostname": "lb.example.com", "lb-check-protocol": "https", "guest-of": "", "lb-primary-ip": ""},
}

func TestEachAnnotationHoldsOnlyItsOwnPart(t *testing.T) {
	w := startWithDNS(t)
	w.addSpareSubnet()
	w.uploadCertificate("shop")
	// No annotation takes a value that is this long.
	invalid := strings.Repeat("x", annotation.MaxValueBytes+1)
	tested := map[string]bool{}
	for _, set := range notDefault {
		web := w.create("web", fixtures.Local, fixtures.Ports(443), fixtures.Namespace(w.addNamespace()), func(s *corev1.Service) {
			for key, value := range set {
				fixtures.Annotations(key, value)(s)
			}
		})
		node := 1
		web.runsOn(node)
		w.wait(issuedAndSeen)
		web.wantReady()
		was, status := web.apartFromTargets(), web.get().Status.LoadBalancer

		for _, key := range slices.Sorted(maps.Keys(set)) {
			tested[key] = true
			web.edit(fixtures.Annotations(key, invalid))
			node = 3 - node
			web.runsOn(node)
			web.wantCondition(notice.InvalidAnnotation, "robotlb/"+key)
			equal(t, "the rest of the balancer", web.apartFromTargets(), was)
			equal(t, "status", web.get().Status.LoadBalancer, status)
			switch {
			case key == "node-selector":
				web.wantTargets(private(3 - node))
			case set["lb-private-targets"] == "false":
				web.wantTargets(public(1, 2))
			case set["lb-check-port"] == "" && set["lb-check-protocol"] == "":
				// Without a check of its own, the Service is graceful.
				web.wantTargets(private(1, 2))
			default:
				web.wantTargets(private(node))
			}
			if web.edit(fixtures.Annotations(key, set[key])); t.Failed() {
				t.Fatalf("with a broken %s", key)
			}
		}
		web.wantReady()
	}
	for _, key := range annotation.Table {
		// A broken robotlb/paused holds everything, and has a test of its own.
		if !tested[string(key.Name)] && key.Name != annotation.Paused {
			t.Errorf("%s is not tested", key.Name)
		}
	}
}

func TestBrokenSettingOfOnePortLeavesTheOthersAlone(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Ports(22, 80))
	web.edit(fixtures.Annotations("lb-proxy-mode", "true", "lb-proxy-mode.22", "maybe", "lb-retries", "1", "lb-algorithm", "round-robin"))
	equal(t, "PROXY protocol", []bool{web.listener(22).ProxyProtocol, web.listener(80).ProxyProtocol}, []bool{false, true})
	equal(t, "retries", web.listener(22).HealthCheck.Retries, 1)
	equal(t, "algorithm", web.balancer().Algorithm, hetznersim.RoundRobin)

	// A held listener must not forward to a nodePort that another Service may get.
	web.edit(fixtures.NodePorts(30022))
	web.wantListeners(22, 80)
	web.edit(fixtures.Ports(80))
	web.wantListeners(80)
}

func TestBrokenSettingExposesNothing(t *testing.T) {
	t.Parallel()
	for name, broken := range map[string][]string{
		"misspelt none":             {"lb-protocol.443", "nome"},
		"no certificate":            {"lb-protocol.443", "https"},
		"missing certificate":       {"lb-protocol.443", "https", "lb-certificates", "shop"},
		"misspelt public interface": {"lb-public-interface", "fasle"},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, onNetwork)
			web, db := w.create("web"), w.create("db", fixtures.Ports(443), fixtures.Annotations("lb-public-interface", "false"))

			web.edit(fixtures.Ports(80, 443), fixtures.Annotations(broken...))
			web.wantListeners(80)
			db.edit(fixtures.WithoutAnnotations("lb-public-interface"), fixtures.Annotations(broken...))
			equal(t, "private-only", db.balancer().PrivateOnly, true)
			db.wantIngress(db.balancer().PrivateIP.String())

			w.addNode(3)
			web.wantTargets(private(1, 2, 3))
			db.wantTargets(private(1, 2, 3))
		})
	}
}

func TestHeldNetworkDecidesWhichNodesHaveAnAddress(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Annotations("lb-network", network))
	web.edit(fixtures.Annotations("lb-network", "a\tb"))
	w.addNode(3, fixtures.ProviderID("hrobot://3"), func(n *corev1.Node) { n.Status.Addresses = nil }, fixtures.InternalIPs(private(3)...))
	web.wantTargets(private(1, 2, 3))
	web.wantNoEvent(notice.NodeWithoutAddress)
}

func TestTargetsFollowThePodWhileTheNewNetworkCannotBeUsed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		before        []string
		attachRefused bool
		reason        notice.Reason
		address       func(...int) []string
	}{
		"Hetzner refuses to attach": {nil, true, notice.HetznerRefused, public},
		"no node is in it":          {nil, false, notice.TargetRefused, public},
		"the move is held back":     {[]string{"lb-network", network, "lb-public-interface", "false"}, false, notice.ChangeHeldBack, private},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			_, err := w.sim.AddNetwork(hetznersim.Network{
				Name: "other", Range: netip.MustParsePrefix("10.0.0.0/16"), Subnets: []hetznersim.Subnet{{Range: netip.MustParsePrefix("10.0.0.0/24"), Zone: "eu-central"}},
			})
			w.must(err)
			web := w.create("web", fixtures.Local, notGraceful, fixtures.Annotations(c.before...))
			web.runsOn(1)
			lift := func() {}
			if c.attachRefused {
				lift = w.answerWith(hetznersim.CodeNoSubnetAvailable, hetznersim.Ops(hetznersim.OpAttachToNetwork))
			}
			web.edit(fixtures.Annotations("lb-network", "other"))
			web.runsOn(2)
			web.wantTargets(c.address(2))
			web.wantCondition(c.reason)

			lift()
			web.edit(fixtures.Annotations("lb-network", network))
			w.awaitNewTargets()
			web.wantTargets(private(2))
			web.wantReady()
		})
	}
}

func TestNewServiceWithABrokenSettingGetsNoBalancer(t *testing.T) {
	w := start(t)
	w.wantNoRequests(func() {
		web := w.create("web", fixtures.Annotations("lb-retries", "10"))
		w.addNode(3)
		w.advance(time.Minute)
		web.wantFailure(notice.InvalidAnnotation, "robotlb/lb-retries")
		equal(t, "finalizers", web.get().Finalizers, nil)
	})
	w.create("shop", fixtures.Ports(80, 443), fixtures.Annotations("lb-protocol.443", "https", "lb-certificates", "shop")).wantFailure(notice.CertificateNotFound)
	w.wantBalancers(0)
}

func TestUnreadableWishToKeepTheBalancerRetainsIt(t *testing.T) {
	w := start(t)
	w.allowNoTargets()
	for i, key := range []string{"deletion-policy", "lb-delete-protection"} {
		web := w.create(key)
		web.edit(fixtures.Annotations(key, "ture"))
		web.delete()
		web.wantGone()
		w.wantBalancers(i + 1)
	}
}
