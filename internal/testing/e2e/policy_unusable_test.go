package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

const brokenPolicy = "rules: [{namespaces: [secret-team], maxBalancers: many}]"

// restartWithoutPolicy returns what mends the file.
func (w *world) restartWithoutPolicy() (mend func()) {
	w.t.Helper()
	good, err := os.ReadFile(w.policyFile)
	w.must(err)
	w.writePolicy(brokenPolicy)
	w.wantNoWrites(func() {
		w.restart()
		w.wait(resync)
	})
	return func() { w.reload(string(good)) }
}

// commandWithoutPolicy runs a command as a user does who has no copy of the operator's file.
func (w *world) commandWithoutPolicy(command string) string {
	w.t.Helper()
	settings := w.settings
	defer func() { w.settings = settings }()
	w.settings = nil
	return w.command(command)
}

func TestWithoutAUsablePolicyOnlyTheTargetsChange(t *testing.T) {
	const failing = "robotlb_policy_reload_failing"
	w := startWithRule(t, "sharedBalancers: [edge]",
		`defaults: {lb-network: `+network+`, lb-public-interface: "false", balancer-type: lb21, lb-algorithm: round-robin, lb-proxy-mode: "true", lb-retries: "5", lb-labels: team=a}`)
	web, local := w.create("web"), w.create("local", fixtures.Local)
	local.runsOn(1, 2)
	a, b := w.member("a", 80, sharing("cluster:edge")), w.member("b", 81, sharing("cluster:edge"))
	all, addresses := []*service{web, local, a, b}, map[*service][]string{}
	w.wait(resync)
	for _, s := range all {
		addresses[s] = s.ingress()
	}

	mend := w.restartWithoutPolicy()
	equal(t, "the metric", w.metric(failing), 1)
	equal(t, "errors in the log", strings.Count(w.logs(), "ROBOTLB_POLICY_FILE"), 1)
	for _, command := range []string{"plan", "status"} {
		if output := w.commandWithoutPolicy(command); strings.Count(output, "PolicyUnusable") < len(all) || strings.Contains(output, "detach") {
			t.Errorf("%s does not show what the operator does:\n%s", command, output)
		}
	}
	var fresh, joiner *service
	w.wantNoWrites(func() {
		web.edit(fixtures.AddPort("admin", 8443, "TCP"), fixtures.Annotations("balancer-type", "lb31", "lb-public-interface", "true", "lb-retries", "2"))
		local.edit(sharing("mine"))
		b.edit(unshared, mayMove)
		fresh, joiner = w.create("fresh"), w.member("joiner", 82, sharing("cluster:edge"))
	})
	for _, s := range append(all, fresh, joiner) {
		s.wantCondition(notice.PolicyUnusable)
		s.wantUnsaid("secret-team", "many")
		s.wantIngress(addresses[s]...)
	}
	w.addNode(3)
	local.runsOn(1, 2, 3)
	for _, s := range all {
		s.wantTargets(private(1, 2, 3))
	}

	mend()
	w.wait(resync)
	equal(t, "the metric once the file is good", w.series(failing), []float64{0})
	for _, s := range append(all, fresh, joiner) {
		s.wantReady()
	}
	web.wantListeners(80, 8443)
}

func TestADeletionWaitsForAUsablePolicy(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		rule    string
		options []fixtures.ServiceOption
		left    int
	}{
		"the rule retains":            {"defaults: {deletion-policy: retain}", nil, 1},
		"the rule retains for groups": {"defaults: {deletion-policy: retain}", edits(sharing("edge")), 1},
		"the rule forbids retaining":  {"retain: false", nil, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := startWithRule(t, c.rule)
			w.allowNoTargets()
			web := w.create("web", c.options...)
			mend := w.restartWithoutPolicy()
			w.wantNoWrites(func() {
				if c.left == 0 {
					web.edit(retained)
				}
				web.delete()
				w.wait(resync)
			})
			web.wantCondition(notice.PolicyUnusable)
			equal(t, "paused Services", w.metric("robotlb_service_paused"), 0)

			mend()
			web.wantGone()
			w.wantBalancers(c.left)
		})
	}
}

func TestWithoutAUsablePolicyHCCMsBalancersFollowTheNodes(t *testing.T) {
	w, web := takenOver(t, hccmclusters.Defaults, "web")
	w.policyFile = t.TempDir() + "/missing.yaml"
	wantSameStatus := web.keepsStatus()
	w.wantNoWrites(func() {
		w.replace("ROBOTLB_POLICY_FILE=" + w.policyFile)
		web.edit(hccm("algorithm-type", "least_connections"))
	})
	web.wantCondition(notice.PolicyUnusable)
	w.removeNode("vm2")
	web.wantAllTargets(serverTargets(false, vm0, vm1)...)
	wantSameStatus()

	w.setRule()
	web.wantReplaced()
	equal(t, "algorithm", web.balancer().Algorithm, hetznersim.LeastConnections)
}

func TestNoDefaultIsUndoneWithoutAUsablePolicy(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		defaults string
		targets  []string
	}{
		"HTTPS":          {`lb-protocol: https, lb-certificates: shop, lb-redirect-http: "true", lb-sticky-sessions: "true", lb-idle-timeout: "90"`, private(1, 2, 3)},
		"public targets": {`lb-private-targets: "false", lb-ipv6: "true", lb-publish-private-ip: "true", lb-delete-protection: "true"`, public(1, 2, 3)},
		"no network":     {`lb-network: none, ip-mode: VIP, graceful: "true"`, public(1, 2, 3)},
		"a check":        {`lb-check-protocol: http, lb-check-path: /ready, graceful: "false"`, private(1, 2, 3)},
	} {
		t.Run(name, func(t *testing.T) {
			w := newTenantWorld(t, "defaults: {"+c.defaults+"}")
			w.sim.AddDNSZone("example.com")
			w.uploadCertificate("shop")
			w.startWithPolicy(onNetwork)
			local := w.create("local", fixtures.Ports(443), fixtures.Local)
			local.runsOn(1, 2)
			all := []*service{local, w.create("managed", fixtures.Ports(443), managedFor("example.com")), w.member("a", 443)}
			w.wait(issuedAndSeen + resync)
			var checks []func()
			for _, s := range all {
				s.wantReady()
				checks = append(checks, s.keepsStatus())
			}

			w.restartWithoutPolicy()
			writes := w.requests(func() {
				w.addNode(3)
				local.runsOn(1, 2, 3)
				w.wait(resync)
			}, hetznersim.Writes)
			equal(t, "writes", len(writes), len(all))
			for i, s := range all {
				s.wantTargets(c.targets)
				checks[i]()
			}
		})
	}
}

func TestWithoutAUsablePolicyAGuestKeepsItsPortsAndGetsNone(t *testing.T) {
	w, h := startWithHost(t, 2, 1, 2)
	web := h.guest("web", 80)
	w.wait(time.Minute)
	w.policyFile = t.TempDir() + "/missing.yaml"
	h.grant("db", 5432)
	var db *service
	w.wantNoWrites(func() {
		w.restart("ROBOTLB_POLICY_FILE=" + w.policyFile)
		db = w.create("db", guestOfAPI, fixtures.Ports(5432))
		w.wait(resync)
	})
	web.wantCondition(notice.PolicyUnusable)
	web.wantIngress(addressOf(h.owned))
	db.wantCondition(notice.PolicyUnusable)

	w.setRule()
	web.wantReady()
	db.wantReady()
}
