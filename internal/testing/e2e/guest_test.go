package e2e

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func TestAGuestComesAndGoesWithoutATrace(t *testing.T) {
	w, h := startWithHost(t, 2, 1, 2)
	h.grant("web", 80, 443)
	web := w.create("web", guestOfAPI, fixtures.Ports(80, 443), fixtures.Annotations("lb-proxy-mode.443", "true"))
	w.wait(time.Minute)
	h.wantServed(web, 80, 443)
	web.wantHealth(notice.TargetsHealthy)
	web.wantTargetMetric(map[string]float64{"healthy": 2, "idle": 1})
	web.wantNoWarnings()
	listener, _ := h.now().Service(443)
	equal(t, "PROXY protocol", listener.ProxyProtocol, true)
	equal(t, "ipMode", *web.get().Status.LoadBalancer.Ingress[0].IPMode, corev1.LoadBalancerIPModeProxy)
	w.wantBalancers(1)

	w.wantNoRequests(func() { w.addNode(3) })
	w.wantNoWrites(func() {
		w.restart(namedProd)
		w.wait(2 * resync)
	})
	for _, command := range []string{"status", "plan"} {
		if output := w.command(command, "-o", "json"); !containsAll(output, []string{addressOf(h.owned), `"name": "api"`}) {
			t.Errorf("robotlb %s does not show the host:\n%s", command, output)
		}
	}

	web.edit(fixtures.Annotations("lb-protocol.80", "none"))
	h.wantPorts(443)
	web.delete()
	web.wantGone()
	h.wantAsItsOwnerMadeIt()
}

func TestAGuestGetsOnlyThePortsThatAreGranted(t *testing.T) {
	w, h := startWithHost(t, 2, 1, 2)
	web := w.create("web", fixtures.Annotations("guest-of", strconv.FormatInt(h.owned.ID, 10)), fixtures.Ports(443, 6443))
	web.wantCondition(notice.PortNotGranted, "robotlb/guest-cluster=prod", "robotlb/port-443="+w.namespace+".web")
	web.wantEvent(notice.PortNotGranted)
	web.wantIngress()
	w.wantBalancers(1)
	h.wantAsItsOwnerMadeIt()

	h.grant("web", 443)
	w.wait(resync + time.Minute)
	web.wantCondition(notice.PortNotGranted, "port 6443")
	web.wantIngress(addressOf(h.owned))
	h.wantPorts(443)
}

func TestAWithdrawnGrantLeavesTheHostAsItsOwnerMadeIt(t *testing.T) {
	t.Parallel()
	for name, withdraw := range map[string]func(*host){
		"the port":        func(h *host) { h.grant("", 443) },
		"the cluster":     func(h *host) { h.label(guestClusterLabel, "") },
		"another cluster": func(h *host) { h.label(guestClusterLabel, "staging") },
		"every label":     func(h *host) { h.apply(func(b *hetznersim.Balancer) { clear(b.Labels) }) },
	} {
		t.Run(name, func(t *testing.T) {
			w, h := startWithHost(t, 2)
			h.label(guestTargetsLabel, "true")
			web := h.guest("web", 443)
			w.wait(time.Minute)
			h.wantAdded(public(1, 2))

			// Nothing but the Service's status tells the next process what was robotlb's.
			w.stop()
			withdraw(h)
			web.edit(fixtures.NodePorts(int32(web.nodePort(443) ^ 1)))
			w.start(namedProd)
			h.wantAsItsOwnerMadeIt()
			web.wantCondition(notice.PortNotGranted)
			web.wantIngress()

			// The owner goes back to a listener of its own.
			own := hetznersim.Service{Protocol: hetznersim.TCP, ListenPort: 443, DestinationPort: web.nodePort(443)}
			h.apply(func(b *hetznersim.Balancer) { b.Services = append(b.Services, own) })
			w.wantNoWrites(func() {
				w.wait(2 * resync)
				web.delete()
			})
		})
	}
}

func TestAPortPassesToTheServiceThatItIsGrantedToNext(t *testing.T) {
	w, h := startWithHost(t, 2, 1, 2)
	old, next := h.guest("old", 443), w.create("next", guestOfAPI, fixtures.Ports(443))
	h.grant("next", 443)
	w.wait(2 * resync)
	h.wantServed(next, 443)
	old.wantIngress()
	old.delete()
	h.wantServed(next, 443)
}

func TestTheAnnotationAloneTellsATenantNothing(t *testing.T) {
	w := startWithRule(t, "maxBalancers: 0")
	theirs := handMade("api")
	theirs.Labels["caph-cluster-prod"] = "owned"
	w.seed(theirs)
	w.seed(handMade("other"))
	var messages []string
	for i, name := range []string{"api", "other", "missing"} {
		web := w.create("web", fixtures.Annotations("guest-of", name))
		web.wantCondition(notice.PortNotGranted)
		messages = append(messages, web.condition().Message)
		equal(t, "message for "+name, messages[i], messages[0])
		w.wantNoWrites(web.delete)
	}
}

func TestSomeBalancersTakeNoGuests(t *testing.T) {
	w := start(t, namedProd)
	w.create("own", fixtures.Annotations("balancer", "robotlbs"))
	for name, label := range map[string]string{"hccms": hccmLabel, "caphs": "caph-cluster-prod"} {
		b := handMade(name)
		b.Labels[label] = "x"
		w.seed(b)
	}
	for name, why := range map[string]string{"robotlbs": "robotlb/shared-balancer", "hccms": "cloud controller manager", "caphs": "Cluster API", "missing": "has no balancer"} {
		if b, exists := w.sim.BalancerNamed(name); exists {
			w.must(w.sim.EditBalancer(b.ID, func(b *hetznersim.Balancer) {
				b.Labels[guestClusterLabel], b.Labels["robotlb/port-443"] = "prod", w.namespace+".web"
			}))
		}
		w.wantNoWrites(func() {
			web := w.create("web", fixtures.Annotations("guest-of", name), fixtures.Ports(443))
			web.wantFailure(notice.SharingRefused, why)
			web.wantIngress()
			web.delete()
		})
	}
}

func TestALiveServiceBecomesAGuestOnlyWithConsent(t *testing.T) {
	w, h := startWithHost(t, 2, 1, 2)
	w.allowNoTargets()
	web := w.create("web")
	w.wait(time.Minute)
	own := web.balancer()
	h.grant("web", 80)
	web.edit(guestOfAPI)
	w.wait(resync)
	web.wantCondition(notice.ChangeHeldBack, "allow-address-change")
	h.wantAsItsOwnerMadeIt()

	web.edit(fixtures.Annotations("allow-address-change", "true"))
	w.wait(2 * time.Minute)
	h.wantServed(web, 80)
	w.wantUntouched(own)
	w.wait(time.Hour)
	w.wantBalancers(1)

	// And back, which is another new address.
	web.edit(fixtures.WithoutAnnotations("guest-of", "allow-address-change"))
	web.wantCondition(notice.ChangeHeldBack, "allow-address-change")
	web.edit(fixtures.Annotations("allow-address-change", "true"))
	w.wait(2 * time.Minute)
	web.wantServed(public(1, 2))
	h.wantPorts(80)
	w.wait(time.Hour)
	h.wantAsItsOwnerMadeIt()
}

func TestAGuestTakesOverAListenerThatLeadsToItAlready(t *testing.T) {
	w, h := startWithHost(t, 2, 1, 2)
	web := w.create("web", fixtures.Type(corev1.ServiceTypeNodePort))
	w.must(w.sim.EditBalancer(h.owned.ID, func(b *hetznersim.Balancer) {
		b.Services = append(b.Services, hetznersim.Service{Protocol: hetznersim.TCP, ListenPort: 80, DestinationPort: web.nodePort(80)})
	}))
	w.guardTraffic(h.owned.ID)
	h.grant("web", 80)
	h.guest("other", 22)
	w.wait(resync)
	web.edit(guestOfAPI, fixtures.Type(corev1.ServiceTypeLoadBalancer))
	h.wantServed(web, 80)
}

func TestAGuestsListenerNeverLeadsToAnotherService(t *testing.T) {
	t.Parallel()
	for name, abandon := range map[string]func(*service){
		"the guest vanished": func(s *service) {
			s.w.stop()
			s.vanish()
			s.w.start(namedProd)
		},
		"the guest is paused": func(s *service) {
			s.edit(fixtures.Annotations("paused", "true"))
			s.edit(fixtures.NodePorts(int32(s.nodePort(443) ^ 1)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, h := startWithHost(t, 2, 1, 2)
			web := h.guest("web", 443)
			nodePort := web.nodePort(443)
			abandon(web)
			h.wantPorts(443)
			database := w.create("database", fixtures.Type(corev1.ServiceTypeNodePort), fixtures.Ports(5432), fixtures.NodePorts(int32(nodePort)))
			database.wantEvent(notice.OrphanListenerClosed)
			h.wantAsItsOwnerMadeIt()
		})
	}
}

func TestAnotherGuestClosesThePortOfOneThatVanished(t *testing.T) {
	w, h := startWithHost(t, 2, 1, 2)
	h.guest("git", 22)
	web := h.guest("web", 443)
	w.stop()
	web.vanish()
	w.start(namedProd)
	w.wait(resync + time.Minute)
	h.wantPorts(22)
}

func TestAPrivateGuestStaysPrivate(t *testing.T) {
	w := start(t, namedProd)
	b := handMade("api")
	b.PrivateOnly, b.Network, b.Targets, b.Labels[guestClusterLabel] = true, w.networkID, ipTargets(private(1, 2)), "prod"
	h := w.addHost(b)
	silent, explicit := h.guest("silent", 80), h.guest("explicit", 443, fixtures.Annotations("lb-public-interface", "false"))
	h.wantServed(silent, 80)
	h.wantServed(explicit, 443)

	h.apply(func(b *hetznersim.Balancer) { b.PrivateOnly = false })
	w.wait(resync + time.Minute)
	h.wantPorts()
	for _, s := range []*service{silent, explicit} {
		s.wantCondition(notice.SharingRefused, "is public")
		s.wantIngress()
	}
	silent.edit(fixtures.Annotations("lb-public-interface", "true"))
	h.wantServed(silent, 80)

	restricted := h.guest("restricted", 22, fixtures.SourceRanges("192.0.2.0/24"))
	restricted.wantCondition(notice.SourceRangesUnsupported)
	h.wantPorts(80)
}

func TestThePolicyLimitsAGuest(t *testing.T) {
	w := newTenantWorld(t, "public: false", "maxBalancers: 0", "certificates: [shop]")
	w.startWithPolicy(namedProd)
	b := handMade("api")
	b.Labels[guestClusterLabel] = "prod"
	h := w.addHost(b)
	for _, name := range []string{"shop", "bank"} {
		_, err := w.sim.AddCertificate(hetznersim.Certificate{Name: name})
		w.must(err)
	}
	web := h.guest("web", 443, fixtures.Annotations("lb-public-interface", "true", "lb-protocol", "https", "lb-certificates", "bank"))
	web.wantDenied("public")
	w.setRule("maxBalancers: 0", "certificates: [shop]")
	web.wantDenied("bank")
	h.wantAsItsOwnerMadeIt()
	web.edit(fixtures.Annotations("lb-certificates", "shop"))
	h.wantServed(web, 443)
}

func TestAGuestIsToldWhatIsForTheOwnerToChoose(t *testing.T) {
	w, h := startWithHost(t, 2, 1, 2)
	web := h.guest("web", 443, fixtures.Annotations("balancer-type", "lb21", "lb-network", network, "lb-delete-protection", "true", "lb-labels", "a=b", "node-selector", "a=b"))
	h.wantServed(web, 443)
	web.wantEvent(notice.SharedSettingIgnored, "robotlb/balancer-type", "robotlb/lb-network")

	w.wantNoWrites(func() {
		web.edit(fixtures.Annotations("lb-protocol", "https", "lb-certificate-domains", "example.com"))
		web.wantFailure(notice.ConflictingSettings, "robotlb/lb-certificates")
		web.edit(fixtures.WithoutAnnotations("lb-protocol", "lb-certificate-domains"), sharing("edge"))
		web.wantCondition(notice.ConflictingSettings, "robotlb/shared-balancer")
	})
	web.delete()
	h.wantAsItsOwnerMadeIt()
}

func TestPauseAndIgnoreLeaveAGuestsListenerAlone(t *testing.T) {
	w, h := startWithHost(t, 2, 1, 2)
	web := h.guest("web", 443)
	for i, key := range []string{"paused", "ignore"} {
		w.wantNoWrites(func() {
			web.edit(fixtures.Annotations(key, "true", "lb-check-interval", fmt.Sprint(20+i)))
			w.wait(2 * resync)
		})
		web.edit(fixtures.WithoutAnnotations(key))
		h.wantServed(web, 443)
		listener, _ := h.now().Service(443)
		equal(t, "interval after "+key, listener.HealthCheck.Interval, 20+i)
	}
	web.edit(fixtures.Type(corev1.ServiceTypeClusterIP))
	h.wantAsItsOwnerMadeIt()
}

func TestAGuestNeverTakesItsHostForABalancerOfTheRustRobotlb(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]fixtures.ServiceOption{"api": nil, "web": {fixtures.Annotations("balancer", "api")}} {
		t.Run(name, func(t *testing.T) {
			w, h := startWithHost(t, 2, 1, 2)
			guest := h.guest(name, 443, options...)
			w.wait(2 * resync)
			h.wantServed(guest, 443)

			w.stop()
			h.apply(func(b *hetznersim.Balancer) { clear(b.Labels) })
			guest.edit(fixtures.WithoutAnnotations("guest-of"))
			w.start(namedProd)
			w.wait(2 * resync)
			guest.delete()
			h.wantAsItsOwnerMadeIt()
		})
	}
}

func TestAGuestMayStillNameItsHostInHCCMsAnnotation(t *testing.T) {
	w, h := startWithHost(t, 2, 1, 2)
	w.restart(namedProd, "ROBOTLB_REPLACE_HCCM=true")
	web := w.create("web", guestOfAPI, hccm("name", "api"), func(s *corev1.Service) { s.Spec.LoadBalancerClass = nil })
	web.wantCondition(notice.PortNotGranted)
	h.grant("web", 80)
	w.wait(resync + time.Minute)
	web.wantReady()
	h.wantPorts(80)
	web.delete()
	h.wantAsItsOwnerMadeIt()
}

func TestAGuestsRedirectReplacesTheListenerOnItsGrantedPort(t *testing.T) {
	w, h := startWithHost(t, 2, 1, 2)
	w.uploadCertificate("shop")
	w.must(w.sim.EditBalancer(h.owned.ID, func(b *hetznersim.Balancer) {
		b.Services = append(b.Services, hetznersim.Service{Protocol: hetznersim.TCP, ListenPort: 80, DestinationPort: 6443})
	}))
	web := h.guest("web", 443, fixtures.Annotations("lb-protocol", "https", "lb-certificates", "shop", "lb-redirect-http", "true"))
	web.wantCondition(notice.PortNotGranted, "port 80")
	h.wantPorts(80, 443)

	h.grant("web", 80)
	w.wait(resync + time.Minute)
	h.wantServed(web, 443)
	h.wantPorts(443)
}

func TestAGuestIsReferredToTheOwnerForALargerType(t *testing.T) {
	w, h := startWithHost(t, 26)
	h.label(guestTargetsLabel, "true")
	web := h.guest("web", 443)
	w.wait(2 * time.Minute)
	web.wantEvent(notice.TooManyTargets, "ask the balancer's owner")
}
