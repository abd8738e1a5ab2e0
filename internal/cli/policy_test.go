package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func (w *world) setPolicy(text string) {
	w.Helper()
	file := filepath.Join(w.TempDir(), "policy.yaml")
	w.must(os.WriteFile(file, []byte(text), 0o600))
	w.env = append(w.env, "ROBOTLB_POLICY_FILE="+file)
}

func shopManifest(name, annotations string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: %s, annotations: {%s}}, spec: {type: LoadBalancer, ports: [{port: 443}]}}\n", name, annotations)
}

// eachWayToPlanFiles calls check with the result of planning standard input, with the project and without.
func (w *world) eachWayToPlanFiles(check func(result)) {
	w.Helper()
	check(w.run("plan", "-f", "-"))
	check(w.run("plan", "-f", "-", "--offline"))
}

func TestPlanAppliesThePolicyToManifests(t *testing.T) {
	w := newWorld(t)
	w.addNetwork(hetznersim.RobotNetwork("management"))
	w.setPolicy("rules: [{namespaces: [sh*], types: [lb11], locations: [hel1], networks: [], certificates: [], certificateDomains: [], retain: false}]")
	for annotations, says := range map[string]string{
		"robotlb/Balancer-Type: LB31":                                             `"lb31". Allowed types: lb11`,
		"robotlb/lb-location: fsn1":                                               `"fsn1". Allowed locations: hel1`,
		"robotlb/lb-network: management":                                          `"management". Allowed networks: none`,
		"robotlb/lb-protocol: https, robotlb/lb-certificates.443: theirs":         `"theirs". Allowed certificates: none`,
		"robotlb/lb-protocol: https, robotlb/lb-certificate-domains: example.com": `"example.com". Allowed domains: none`,
		"robotlb/deletion-policy: retain":                                         "Allowed: delete",
	} {
		w.stdin = shopManifest("web", annotations)
		w.eachWayToPlanFiles(func(r result) { r.expect(t, exitError, "error PolicyDenied", says) })
	}
	w.stdin = shopManifest("web", "robotlb/balancer-type: auto")
	w.eachWayToPlanFiles(func(r result) { r.expect(t, exitOK).lacks(t, "PolicyDenied") })
}

func TestPlanAppliesThePolicyToTheCluster(t *testing.T) {
	w := newWorld(t)
	w.setPolicy("rules: [{namespaces: [shop], defaults: {lb-location: fsn1}, types: [lb11], maxBalancers: 1}]")
	w.addService("a", fixtures.Annotations("balancer-type", "lb21"))
	w.addService("b")
	w.addService("c")
	w.addService("free", fixtures.Namespace("default"), fixtures.Annotations("balancer-type", "lb31"))
	w.run("plan").expect(t, exitError, "shop/a: error", "shop/b: create", "in fsn1", "shop/c: error", "balancer number 2", "default/free: create")
	w.run("status").expect(t, exitOK, "PolicyDenied")
}

func TestPlanCountsBalancers(t *testing.T) {
	w := newWorld(t)
	w.setPolicy("rules: [{namespaces: [shop], maxBalancers: 2}]")
	w.stdin = shopManifest("a", "") + shopManifest("b", "") + shopManifest("c", "")
	w.eachWayToPlanFiles(func(r result) { r.expect(t, exitError, "shop/c: error", "balancer number 3").lacks(t, "shop/b: error") })

	// Only the Service in the cluster shows that this balancer is the namespace's.
	ignored := w.addService("theirs", fixtures.Annotations("ignore", "true"))
	w.addBalancer(hetznersim.Balancer{Name: "theirs", Labels: map[string]string{"hcloud-ccm/service-uid": string(ignored.UID)}})
	w.run("plan", "-f", "-").expect(t, exitError, "shop/a: create", "shop/b: error")
}

func TestOfflinePlanSaysWhatOnlyTheProjectCanTell(t *testing.T) {
	w := newWorld(t)
	w.setPolicy("rules: [{namespaces: [shop], networks: [tenants]}]")
	w.stdin = shopManifest("web", `robotlb/lb-network: "4711"`)
	w.run("plan", "-f", "-", "--offline").expect(t, exitOK, "warning PolicyDenied", "without --offline")
	w.run("plan", "-f", "-").expect(t, exitError, "error PolicyDenied")
}

func TestPlanFindsARuleByTheLabelsOfANamespace(t *testing.T) {
	w := newWorld(t)
	w.setPolicy("rules: [{namespaceSelector: {matchLabels: {plan: free}}, types: [lb11]}]")
	w.stdin = shopManifest("web", "robotlb/balancer-type: lb21")
	asAdmin := func() result { return w.run("plan", "-f", "-", "--kubeconfig", w.plane.Kubeconfig) }
	w.run("plan", "-f", "-", "--offline").expect(t, exitOK, "warning PolicyDenied", "Add its Namespace")
	w.run("plan", "-f", "-").expect(t, exitError, "cannot list the cluster's Namespaces")
	asAdmin().expect(t, exitOK).lacks(t, "PolicyDenied")

	w.stdin += "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {plan: free}}}"
	w.run("plan", "-f", "-", "--offline").expect(t, exitError, "error PolicyDenied")
	asAdmin().expect(t, exitError, "error PolicyDenied")
}

func TestABadPolicyStopsACommand(t *testing.T) {
	w := newWorld(t)
	w.setPolicy("rules:\n  - namespaces: [shop]\n    maxBalancer: 2\n")
	w.stdin = shopManifest("web", "")
	w.eachWayToPlanFiles(func(r result) { r.expect(t, exitError, "ROBOTLB_POLICY_FILE", "line 3", "maxBalancers") })
	w.run("status").expect(t, exitError, "line 3")
}
