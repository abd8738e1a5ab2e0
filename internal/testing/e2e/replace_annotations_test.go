package e2e

import (
	"net/netip"
	"testing"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

func setCheckTiming(listener *hetznersim.Service, interval, timeout, retries int) {
	check := &listener.HealthCheck
	check.Interval, check.Timeout, check.Retries = interval, timeout, retries
}

func TestReplaceFollowsEditsOfHCCMsAnnotations(t *testing.T) {
	_, api := takenOver(t, hccmclusters.Defaults, "api")
	api.wantEffects(api.balancer().ID, []balancerEdit{
		{"type", edits(hccm("type", "lb31")), func(b *hetznersim.Balancer) { b.Type = "lb31" }},
		{"algorithm", edits(hccm("algorithm-type", "Least_Connections")), func(b *hetznersim.Balancer) { b.Algorithm = hetznersim.LeastConnections }},
		{"name", edits(hccm("name", "edge")), func(b *hetznersim.Balancer) { b.Name = "edge" }},
		{"reverse DNS", edits(hccm("ipv6-rdns", "six.example.com")), func(b *hetznersim.Balancer) { b.IPv6.DNSPtr = "six.example.com" }},
		{"sessions", edits(hccm("http-cookie-name", "shop", "http-cookie-lifetime", "10m", "http-timeout-idle", "2m")), func(b *hetznersim.Balancer) {
			b.Services[0].HTTP = &hetznersim.ServiceHTTP{StickySessions: true, CookieName: "shop", CookieLifetime: 600, TimeoutIdle: 120}
		}},
		{"PROXY protocol", edits(hccm("uses-proxyprotocol", "1")), func(b *hetznersim.Balancer) { b.Services[0].ProxyProtocol = true }},
		{
			"settings that HCCM keeps are removed",
			edits(withoutHCCM("type", "algorithm-type", "name", "ipv6-rdns", "http-sticky-sessions", "http-cookie-name", "http-cookie-lifetime",
				"http-timeout-idle", "uses-proxyprotocol")),
			noEffect,
		},
		{
			"with any timing, the check has the listener's protocol",
			edits(hccm("health-check-interval", "5s", "health-check-timeout", "3s", "health-check-retries", "2")),
			func(b *hetznersim.Balancer) {
				setCheckTiming(&b.Services[0], 5, 3, 2)
				check := &b.Services[0].HealthCheck
				check.Protocol, check.HTTP = hetznersim.HTTP, &hetznersim.HealthCheckHTTP{Path: "/ready", StatusCodes: []string{"2??", "3??"}}
			},
		},
		{
			"the check's request",
			edits(hccm("health-check-http-domain", "example.com", "http-status-codes", "200,204", "health-check-http-validate-certificate", "true")),
			func(b *hetznersim.Balancer) {
				b.Services[0].HealthCheck.HTTP = &hetznersim.HealthCheckHTTP{Domain: "example.com", Path: "/ready", StatusCodes: []string{"200", "204"}, TLS: true}
			},
		},
		{"the check's protocol and port", edits(hccm("health-check-protocol", "tcp", "health-check-port", "10256")), func(b *hetznersim.Balancer) {
			check := &b.Services[0].HealthCheck
			check.Protocol, check.Port, check.HTTP = hetznersim.TCP, kubeProxyPort, nil
		}},
		{"without a protocol, TCP", edits(withoutHCCM("protocol")), func(b *hetznersim.Balancer) {
			b.Services[0].Protocol, b.Services[0].HTTP = hetznersim.TCP, nil
		}},
		{"node selector", edits(hccm("node-selector", "pool=work")), func(b *hetznersim.Balancer) { b.Targets = serverTargets(false, vm1, vm2) }},
		{"private address", edits(hccm("private-ipv4", "10.0.0.50")), func(b *hetznersim.Balancer) { b.PrivateIP = netip.MustParseAddr("10.0.0.50") }},
		{"private targets", edits(hccm("use-private-ip", "true")), func(b *hetznersim.Balancer) { b.Targets = serverTargets(true, vm1, vm2) }},
		{"private only", edits(hccm("disable-public-network", "true")), func(b *hetznersim.Balancer) { b.PrivateOnly = true }},
	}...)
}

func TestReplacePublishesWhatHCCMsAnnotationsAskFor(t *testing.T) {
	w, web := takenOver(t, hccmclusters.Defaults, "web")
	all := allAddresses(web.balancer())
	w.wantNoWrites(func() {
		for _, step := range []stage[[]string]{
			{"no IPv6", edits(hccm("ipv6-disabled", "true")), []string{all[0], all[2]}},
			{"no private address", edits(hccm("disable-private-ingress", "true")), all[:1]},
			{"hostname", edits(hccm("hostname", "lb.example.com")), []string{"lb.example.com"}},
			{"all again", edits(withoutHCCM("ipv6-disabled", "disable-private-ingress", "hostname")), all},
		} {
			web.edit(step.edit...)
			equal(t, step.name, web.ingress(), step.want)
		}
	})
}

func TestReplaceLeavesWhatNoAnnotationSets(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		recording hccmclusters.Name
		service   string
		unset     []string
		console   func(*hetznersim.Balancer)
	}{
		{hccmclusters.Defaults, "web", nil, func(b *hetznersim.Balancer) {
			b.Type, b.Algorithm, b.Protected = "lb21", hetznersim.LeastConnections, true
			b.IPv4.DNSPtr, b.IPv6.DNSPtr = "four.example.com", "six.example.com"
			b.Services[0].ProxyProtocol = true
			setCheckTiming(&b.Services[1], 7, 6, 5)
		}},
		{hccmclusters.Defaults, "api", []string{"type", "http-sticky-sessions"}, func(b *hetznersim.Balancer) {
			b.Name = "renamed"
			b.Services[0].HTTP = &hetznersim.ServiceHTTP{StickySessions: true, CookieName: "shop", CookieLifetime: 900, TimeoutIdle: 90}
		}},
		{hccmclusters.RobotPrivate, "postgres", []string{"disable-public-network", "private-ipv4"}, noEffect},
		{hccmclusters.RobotPrivate, "grpc", []string{"health-check-http-path", "http-status-codes"}, func(b *hetznersim.Balancer) {
			b.Services[0].HealthCheck.HTTP = &hetznersim.HealthCheckHTTP{Domain: "example.com", Path: "/up", Response: "ok", StatusCodes: []string{"204"}, TLS: true}
		}},
	} {
		t.Run(c.service, func(t *testing.T) {
			w, s := takenOver(t, c.recording, c.service)
			wantSameStatus := s.keepsStatus()
			w.wantNoWrites(func() { s.edit(withoutHCCM(c.unset...)) })
			s.editInConsole(c.console)
			w.wantOnlyLabelWrites(func() {
				w.restart()
				w.wait(resync)
			})
			s.wantReplaced()
			wantSameStatus()
		})
	}
}

func TestReplaceLetsRobotlbsAnnotationsWinKeyByKey(t *testing.T) {
	_, ingress := takenOver(t, hccmclusters.RobotPrivate, "ingress")
	ingress.wantEffects(ingress.balancer().ID, []balancerEdit{
		{"algorithm", edits(fixtures.Annotations("lb-algorithm", "round-robin")), func(b *hetznersim.Balancer) { b.Algorithm = hetznersim.RoundRobin }},
		{"interval, and not the timeout", edits(fixtures.Annotations("lb-check-interval", "20")), func(b *hetznersim.Balancer) {
			b.Services[0].HealthCheck.Interval, b.Services[1].HealthCheck.Interval = 20, 20
		}},
		{"PROXY protocol on one port", edits(fixtures.Annotations("lb-proxy-mode.80", "false")), func(b *hetznersim.Balancer) { b.Services[0].ProxyProtocol = false }},
		{"hostname", edits(fixtures.Annotations("lb-hostname", "edge.example.com")), noEffect},
		{"HCCM's algorithm again", edits(fixtures.WithoutAnnotations("lb-algorithm")), func(b *hetznersim.Balancer) { b.Algorithm = hetznersim.LeastConnections }},
	}...)
	ingress.wantIngress("edge.example.com")
	ingress.wantReplaced()
}

func TestReplaceLetsAServiceBecomeGraceful(t *testing.T) {
	w, local := takenOver(t, hccmclusters.Defaults, "local")
	wantSameStatus := local.keepsStatus()
	local.edit(graceful)
	w.wait(checkTime)
	equal(t, "check", local.check(443), localCheck)
	local.wantAllTargets(serverTargets(false, vm0, vm1, vm2)...)
	local.wantReplaced()
	wantSameStatus()

	local.edit(fixtures.WithoutAnnotations("graceful"))
	w.wait(checkTime)
	check := local.listener(443).HealthCheck
	equal(t, "check without it", []any{check.Protocol, check.Port}, []any{hetznersim.TCP, local.nodePort(443)})
	local.wantAllTargets(serverTargets(false, vm0, vm1, vm2)...)
}

func TestReplaceChangesNothingThatAnUnreadableValueCovers(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		recording hccmclusters.Name
		service   string
		values    map[string]string
	}{
		{hccmclusters.RobotPrivate, "ingress", map[string]string{
			"uses-proxyprotocol": "yes", "algorithm-type": "fastest", "health-check-interval": "15", "use-private-ip": "on",
		}},
		{hccmclusters.RobotPrivate, "postgres", map[string]string{"disable-public-network": "yes", "private-ipv4": "10.0.0"}},
		{hccmclusters.RobotPrivate, "grpc", map[string]string{
			"health-check-port": "kube-proxy", "health-check-protocol": "grpc", "ipv6-disabled": "yes", "disable-private-ingress": "no",
		}},
		{hccmclusters.Defaults, "api", map[string]string{"protocol": "htp", "http-sticky-sessions": "yes"}},
		{hccmclusters.Defaults, "mail", map[string]string{"node-selector": "pool in edge"}},
	} {
		t.Run(c.service, func(t *testing.T) {
			w, s := takenOver(t, c.recording, c.service)
			wantSameStatus, readable := s.keepsStatus(), s.get().Annotations
			for key, value := range c.values {
				w.wantNoWrites(func() { s.edit(hccm(key, value)) })
				s.wantWarning(hccmPrefix+key, value)
				wantSameStatus()
				if was, set := readable[hccmPrefix+key]; set {
					s.edit(hccm(key, was))
				} else {
					s.edit(withoutHCCM(key))
				}
				s.wantReady()
			}
		})
	}
}

func TestReplaceRenamesOnlyAsHCCMWould(t *testing.T) {
	w, web := takenOver(t, hccmclusters.Defaults, "web")
	theirs := w.seed(handMade("taken"))
	w.wantNoWrites(func() { web.edit(hccm("name", theirs.Name)) })
	web.wantEvent(notice.NameTaken, theirs.Name)
	web.wantReplaced()

	// That annotation names only a new balancer.
	w.wantNoWrites(func() { web.edit(hccm("name", "edge"), fixtures.Annotations("balancer", "own")) })
	web.edit(fixtures.WithoutAnnotations("balancer"))
	equal(t, "name", web.balancer().Name, "edge")
	w.wantUntouched(theirs)
}
