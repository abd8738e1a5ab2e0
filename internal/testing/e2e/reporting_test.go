package e2e

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/controlplane"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func TestKubectlCanWaitForTheConditionAndDescribeTheCause(t *testing.T) {
	w := start(t)
	program, err := controlplane.Tool("kubectl")
	w.must(err)
	cache := t.TempDir()
	kubectl := func(args ...string) (string, error) {
		args = append(args, "service/web", "--kubeconfig", w.plane.Kubeconfig, "--cache-dir", cache, "--namespace", w.namespace)
		output, err := exec.Command(program, args...).CombinedOutput()
		return string(output), err
	}

	web := w.create("web", fixtures.Annotations("lb-retries", "8"))
	web.edit(fixtures.Annotations("lb-retries", "9"))
	if output, err := kubectl("describe"); !containsAll(output, []string{"Warning", "SyncLoadBalancerFailed", `"8"`, `"9"`}) {
		t.Errorf("kubectl describe lacks a cause: %v\n%s", err, output)
	}
	if _, err := kubectl("wait", "--for=condition="+conditionType, "--timeout=0"); err == nil {
		t.Error("kubectl wait succeeded on a failing Service")
	}

	web.edit(fixtures.WithoutAnnotations("lb-retries"))
	if output, err := kubectl("wait", "--for=condition="+conditionType, "--timeout=0"); err != nil {
		t.Errorf("kubectl wait: %v\n%s", err, output)
	}
}

func TestTwoConditionsFollowTheServicesLife(t *testing.T) {
	w := start(t)
	var web *service
	w.instantly(func() { web = w.create("web") })
	web.wantCondition(notice.Progressing)
	w.settle()
	web.wantReady()

	w.advance(time.Minute)
	web.edit(fixtures.Annotations("lb-retries", "9"))
	web.wantCondition(notice.InvalidAnnotation)
	equal(t, "time of the transition", web.condition().LastTransitionTime.Unix(), w.now().Unix())
	equal(t, "conditions", len(web.get().Status.Conditions), 2)
	web.wantHealth(notice.TargetsHealthy)

	version := web.get().ResourceVersion
	w.advance(time.Minute)
	equal(t, "version after more failures of one cause", web.get().ResourceVersion, version)

	web.edit(fixtures.Type(corev1.ServiceTypeClusterIP))
	web.wantReleased()
}

func TestCreateChangeAndDeleteAreEachOneNormalEvent(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.wait(resync)
	w.together(func() {
		w.addNode(3)
		web.edit(fixtures.Ports(80, 443))
	})
	w.wait(resync)
	web.delete()

	var got []event
	for _, e := range web.events() {
		got = append(got, event{Type: e.Type, Reason: e.Reason, Count: e.Count})
	}
	equal(t, "events", got, []event{
		{Type: "Normal", Reason: "BalancerCreated", Count: 1},
		{Type: "Normal", Reason: "BalancerChanged", Count: 1},
		{Type: "Normal", Reason: "BalancerDeleted", Count: 1},
	})
	web.wantEvent(notice.BalancerChanged, public(3)[0], "443")
}

func TestMetricsCountRequestsReconcilesAndTheBudget(t *testing.T) {
	const requests = "robotlb_hetzner_requests_total"
	w := start(t)
	w.sim.Spend(1000)
	w.answerOnceWith(hetznersim.CodeServerError, onCreate)
	w.sim.Inject(hetznersim.Fault{Kind: hetznersim.DropRequest, Match: onCreate, Times: 1})
	w.answerOnceWith(hetznersim.CodeRateLimitExceeded, onCreate)
	web := w.create("web")
	w.wait(lateWrites)
	web.wantReady()

	equal(t, "requests", int(w.metric(requests)), w.sim.Count())
	for _, status := range []string{"500", "error", "429", "201"} {
		equal(t, "creates with status "+status, w.metric(requests, "create_load_balancer", status), 1)
	}
	equal(t, "failed reconciles", w.metric(reconcilesTotal, "failed"), 2)
	for _, outcome := range []string{"skipped", "backed_off", "gated"} {
		if w.metric(reconcilesTotal, outcome) == 0 {
			t.Errorf("no reconcile is counted as %s", outcome)
		}
	}
	// The gauge is as of the last answer, whose headers round down to whole requests.
	applied := w.metric(reconcilesTotal, "applied")
	web.edit(fixtures.Ports(443))
	equal(t, "applied reconciles for an edit", w.metric(reconcilesTotal, "applied")-applied, 1)
	off := w.metric("robotlb_hetzner_budget_remaining") - float64(w.sim.Remaining())
	atMost(t, "error of the budget gauge", max(off, -off), 1)
}

func TestServiceMetricsShowReadinessAndHealthAndGoWithTheService(t *testing.T) {
	const ready, targets = "robotlb_service_ready", "robotlb_service_targets"
	w := start(t)
	w.addNode(3)
	web := w.create("web")
	w.create("invalid", fixtures.Annotations("lb-retries", "9"))
	equal(t, "ready", w.series(ready, w.namespace, "web"), []float64{1})
	equal(t, "not ready", w.series(ready, w.namespace, "invalid"), []float64{0})

	w.sim.SetHealth(0, hetznersim.IPTarget(public(2)[0]), hetznersim.Health{Status: hetznersim.Unhealthy})
	sent := w.requests(func() {
		w.advance(resync)
		equal(t, "healthy", w.metric(targets, "web", "healthy"), 2)
		equal(t, "unhealthy", w.metric(targets, "web", "unhealthy"), 1)
	})
	equal(t, "requests", operations(sent), []hetznersim.Op{hetznersim.OpListBalancers})

	web.delete()
	equal(t, "readiness of a deleted Service", w.series(ready, "web"), nil)
	equal(t, "targets of a deleted Service", w.series(targets, "web"), nil)
}

func TestBalancersThatOutliveTheirServicesAreCounted(t *testing.T) {
	w := start(t)
	w.allowNoTargets()
	w.seed(handMade("foreign"))
	w.create("served")
	w.create("retained", fixtures.Annotations("deletion-policy", "retain")).delete()
	w.together(w.create("orphaned").vanish)
	equal(t, "retained", w.metric("robotlb_retained_balancers"), 1)
	equal(t, "orphaned", w.metric("robotlb_orphaned_balancers"), 1)
}

func TestLogIsJSONOrConsoleAndNamesTheService(t *testing.T) {
	w := start(t)
	w.create("web")
	var changed []string
	for line := range strings.Lines(w.logs()) {
		var entry struct{ Msg, Namespace, Name string }
		w.must(json.Unmarshal([]byte(line), &entry))
		if entry.Msg == "Changed Hetzner" {
			changed = append(changed, entry.Namespace+"/"+entry.Name)
		}
	}
	equal(t, "Services whose change is logged", changed, []string{w.namespace + "/web"})

	w.restart("ROBOTLB_LOG_FORMAT=console")
	w.addNode(3)
	if !strings.Contains(w.logs(), "\tINFO\tChanged Hetzner\t") {
		t.Errorf("no console line in:\n%s", w.logs())
	}
}

func TestBalancerOfARestoredServiceThatIsInvalidIsNoOrphan(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.together(func() {
		web.vanish()
		web = w.create("web", fixtures.Annotations("lb-algorithm", "fastest"))
	})
	web.wantCondition(notice.InvalidAnnotation)
	equal(t, "orphaned", w.series("robotlb_orphaned_balancers"), []float64{0})
}

func TestWarningThatReturnsIsRaisedAgainWhileTheServiceKeepsFailing(t *testing.T) {
	w := start(t)
	unknown := fixtures.Annotations("colour", "red")
	web := w.create("web", fixtures.Annotations("lb-algorithm", "fastest"), unknown)
	web.edit(fixtures.WithoutAnnotations("colour"))
	web.edit(unknown)
	equal(t, "warnings", web.times(notice.UnknownAnnotation), 2)
}
