package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func TestTighteningARuleTakesNothingFromALiveBalancer(t *testing.T) {
	w := newTenantWorld(t)
	w.sim.AddDNSZone("example.com")
	w.uploadCertificate("shop")
	w.addPrimaryIP(hetznersim.PrimaryIP{Name: "shop-ip", Location: "fsn1", Labels: openToServices})
	w.startWithPolicy(openPool)
	web := w.create("web", fixtures.Ports(443, 8443), managedFor("example.com"), retained, fixtures.Annotations(
		"balancer-type", "lb21", "lb-network", network, "lb-primary-ip", "shop-ip", "lb-protocol.8443", "https", "lb-certificates.8443", "shop"))
	w.wait(issuedAndSeen)
	web.wantReady()
	address := web.address()

	for rule, says := range map[string]string{
		"types: [lb11]": `"lb21"`, "locations: [hel1]": `"fsn1"`, "networks: []": `"` + network + `"`, "certificates: []": `"shop"`,
		"certificateDomains: []": `"example.com"`, "primaryIPs: []": `"shop-ip"`, "public: false": "a public balancer",
		"retain: false": "kept after its Service", "maxBalancers: 0": "Allowed: 0",
	} {
		w.wantNoWrites(func() {
			w.setRule(rule)
			w.restart()
		})
		web.wantDenied(says)
		web.wantIngress(address)
		w.addNode(3)
		web.wantTargets(private(1, 2, 3))
		w.deleteNode(3)
		web.wantTargets(private(1, 2))

		w.setRule()
		web.wantReady()
	}

	w.setRule("retain: false")
	w.allowNoTargets()
	web.delete()
	web.wantGone()
	w.wantBalancers(1)
}

func TestAViolationCostsNoMoreThanABalancerInOrder(t *testing.T) {
	w := startWithRule(t)
	w.createMany(5, fixtures.Annotations("balancer-type", "lb21"))
	w.setRule("types: [lb11]")
	w.wait(time.Hour)
	atMost(t, "requests in an hour", len(w.requests(func() { w.wait(time.Hour) })), 15)
}

func TestAViolationNeitherHidesNorSlowsARetry(t *testing.T) {
	w := startWithRule(t)
	web := w.create("web", fixtures.Annotations("balancer-type", "lb21"))
	w.setRule("types: [lb11]")
	w.wait(time.Hour)
	lift := w.answerWith(hetznersim.CodeResourceLimitExceeded, onAddTarget)
	w.addNode(3)
	web.wantEvent(notice.SyncLoadBalancerFailed, "resource_limit_exceeded")
	lift()
	w.wait(10 * time.Second)
	web.wantTargets(public(1, 2, 3))
	web.wantDenied(`"lb21"`)
	if output := w.command("plan"); !strings.Contains(output, "error PolicyDenied") {
		t.Errorf("plan shows no error:\n%s", output)
	}
}

func TestARestoredServiceKeepsWhatItsRuleNowDenies(t *testing.T) {
	w := startWithRule(t)
	asks := fixtures.Annotations("balancer-type", "lb21", "lb-network", network, "deletion-policy", "retain")
	web := w.create("web", asks)
	was := web.balancer()
	w.setRule("types: [lb11]", "networks: []", "public: false", "retain: false")
	w.together(func() {
		web.vanish()
		web = w.create("web", asks)
	})
	w.addNode(3)
	web.wantDenied()
	web.wantSameBalancer(was)
	web.wantIngress(was.IPv4.Addr.String())
	web.wantListeners(80)
	web.wantTargets(private(1, 2, 3))
}

func TestWhatOutlastsItsAnnotationIsStillReported(t *testing.T) {
	w := newTenantWorld(t)
	w.addPrimaryIP(hetznersim.PrimaryIP{Name: "shop-ip", Labels: openToServices})
	w.startWithPolicy(openPool)
	ip := w.create("ip", fixtures.Annotations("lb-primary-ip", "shop-ip"))
	protected := w.create("protected", fixtures.Annotations("lb-delete-protection", "true"))
	plain := w.create("plain")
	w.setRule("primaryIPs: []", "retain: false")
	ip.edit(fixtures.WithoutAnnotations("lb-primary-ip"))
	protected.edit(fixtures.WithoutAnnotations("lb-delete-protection"))
	ip.wantDenied(`"shop-ip"`)
	protected.wantDenied("disable-protection")
	plain.wantReady()
}

func TestTheLastGoodPolicyStays(t *testing.T) {
	const failing = "robotlb_policy_reload_failing"
	w := startWithRule(t, "types: [lb11]")
	web := w.create("web", fixtures.Annotations("balancer-type", "lb21"))
	equal(t, "the metric at first", w.series(failing), []float64{0})

	w.must(os.Remove(w.policyFile))
	w.wait(time.Minute)
	web.force()
	web.wantDenied(`"lb21"`)
	equal(t, "the metric", w.metric(failing), 1)
	equal(t, "errors in the log", strings.Count(w.logs(), "no such file"), 1)

	w.setRule("types: [lb21]")
	web.wantServed(public(1, 2))
	equal(t, "the metric once the file is good", w.series(failing), []float64{0})
}

func TestARuleFollowsTheLabelsOfANamespace(t *testing.T) {
	t.Parallel()
	const rules = "rules: [{namespaceSelector: {matchLabels: {plan: free}}, types: [lb11]}]"
	for name, begin := range map[string]func(*world){
		"from the start": func(w *world) { w.writePolicy(rules); w.startWithPolicy() },
		"after a reload": func(w *world) { w.startWithPolicy(); w.reload(rules) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newTenantWorld(t)
			setPlan := func(plan string) {
				namespace := &corev1.Namespace{}
				namespace.Name = w.namespace
				w.must(w.kube.Patch(w.ctx, namespace, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"plan":"`+plan+`"}}}`))))
			}
			setPlan("free")
			begin(w)
			web := w.create("web", fixtures.Annotations("balancer-type", "lb21"))
			web.wantDenied(`"lb21"`)

			setPlan("paid")
			w.until("the Service is served", func() bool {
				w.settle()
				return web.condition().Reason == string(notice.BalancerReady)
			})
		})
	}
}
