package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"robotlb/internal/testing/fixtures"
)

func TestStatusSeesTheServersOfAHostsLabelSelector(t *testing.T) {
	w, h := startWithSelector(t)
	w.addNode(4)
	web := h.guest("web", 80, fixtures.Local)
	web.runsOn(1, 4)
	w.wait(resync + checkTime)
	web.wantTargetMetric(map[string]float64{"healthy": 1, "idle": 2})
	w.wantOutput("status", "1/1 (+2 idle)")
	web.wantFindings("degraded endpoints-off-target", nothingBroken)
	web.wantPathText("endpoints on node-4 get no traffic", "node-4 - 1 ready not a target: the balancer's owner has not added it")
}

func TestStatusGivesAHostsPriceOnceAndDoesNotCallItsTargetsStray(t *testing.T) {
	w, h := startWithHost(t, 2)
	h.guest("git", 22)
	web := h.guest("web", 443)
	web.runsOn(1)
	w.wait(checkTime)
	services := w.reportOf("status").Services
	equal(t, "which are free", []bool{services[0].Balancer.MonthlyPrice == "0.00", services[1].Balancer.MonthlyPrice == "0.00"}, []bool{false, true})
	equal(t, "fixes", web.path().fixes(), "Owner's target")
}

func TestAnOfflinePlanDoesNotTakeAHostForPublicOrShared(t *testing.T) {
	w := startWithRule(t, "public: false")
	var manifests []byte
	for _, name := range []string{"one", "two"} {
		manifests = fmt.Appendf(manifests, `---
{apiVersion: v1, kind: Service, metadata: {name: %s, namespace: %s, annotations: {robotlb/guest-of: api}}, spec: {type: LoadBalancer, ports: [{port: 80}]}}
`, name, w.namespace)
	}
	file := filepath.Join(t.TempDir(), "guests.yaml")
	w.must(os.WriteFile(file, manifests, 0o600))
	output := w.command("plan", "--offline", "-f", file)
	if !strings.Contains(output, "2 valid") || !strings.Contains(output, `port 80 of another tool's balancer "api"`) {
		t.Errorf("want two valid Services, and a warning of the port:\n%s", output)
	}
}
